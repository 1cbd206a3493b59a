//! Planning a batch of sessions or of replays.

use std::path::PathBuf;
use std::sync::Arc;

use super::verify::Verifier;
use crate::agent::{AgentChoice, AgentName};
use crate::choices::Choices;
use crate::places::Places;
use crate::problem::Result;
use crate::progress::Progress;
use crate::record::Via;
use crate::runner::changed::{self, Selection};
use crate::runner::{Batch, Options, Recording, Rig};
use crate::scenario::{Entry, Standards, Suite};
use crate::store::history::Listed;
use crate::store::meta::ModelKind;
use crate::store::{Skipped, history};

/// What could be loaded, and why the rest could not.
pub struct Loaded<T> {
    pub items: Vec<T>,
    pub skipped: Vec<Skipped>,
}

impl<T> Loaded<T> {
    /// Of several, one that cannot be loaded is skipped and does not stop the rest.
    pub fn each<K>(keys: &[K], name: impl Fn(&K) -> String, load: impl Fn(&K) -> Result<T>) -> Result<Self> {
        let mut loaded = Self::all(Vec::new());
        for key in keys {
            match load(key) {
                Ok(item) => loaded.items.push(item),
                Err(problem) if keys.len() == 1 => return Err(problem),
                Err(problem) => loaded.skipped.push(Skipped::new(name(key), problem)),
            }
        }
        Ok(loaded)
    }

    pub fn all(items: Vec<T>) -> Self {
        Self { items, skipped: Vec::new() }
    }
}

/// The saved runs in `dirs`, as input for replays.
pub fn recordings(verifier: &Verifier, dirs: &[PathBuf]) -> Result<Loaded<Arc<Recording>>> {
    Loaded::each(dirs, |dir| history::name_of(dir), |dir| verifier.recording(dir).map(Arc::new))
}

/// Makes the choices that were left open as these runs had them, so that running their scenarios again tests the
/// same thing.
pub fn choose_as_in(runs: &[Listed], choices: &mut Choices, suite: &Suite) {
    let sessions = || runs.iter().filter_map(|run| Some((run, run.tested.agent.real()?)));
    let was_moved = |(run, _): (&Listed, AgentName)| {
        suite.get(&run.scenario).is_some_and(|entry| entry.scenario.own_via() != run.tested.via)
    };
    if choices.via.is_empty() && sessions().any(was_moved) {
        choices.via = sessions().map(|(run, _)| run.tested.via).collect();
    }
    if choices.agents.is_empty() && sessions().any(|(_, agent)| !agent.is_default()) {
        let choice = |(run, agent): (&Listed, AgentName)| {
            AgentChoice::One(agent, run.tested.agent.version.as_ref().and_then(|version| version.parse().ok()))
        };
        choices.agents = sessions().map(choice).collect();
    }
}

/// `run --changed`: narrows the scenarios, and widens the choices that were left open. Says how it chose.
pub fn choose_for_changes(entries: Vec<Entry>, choices: &mut Choices, places: &Places) -> Result<(Vec<Entry>, String)> {
    let Selection { entries, reach, reason } = changed::select(entries, &choices.origin(places)?);
    let mut picked = vec![reason];
    // The live model costs money, and drives one agent.
    let is_free = choices.model() == ModelKind::Scripted;
    if is_free && choices.agents.is_empty() && !reach.agents.is_empty() {
        choices.agents = reach.agents.iter().map(|agent| AgentChoice::One(*agent, None)).collect();
        picked.push(format!("with {}", reach.agents.iter().map(|agent| agent.as_str()).collect::<Vec<_>>().join(", ")));
    }
    if is_free && choices.via.is_empty() && !reach.paths().is_empty() {
        choices.via = reach.paths();
        picked.push(format!("via {}", Via::name_of(&choices.via)));
    }
    Ok((entries, picked.join("; ")))
}

/// All that a batch is planned with, besides what it runs.
#[derive(Clone)]
pub struct Launcher {
    pub places: Places,
    pub choices: Choices,
    pub standards: Standards,
    pub options: Options,
}

impl Launcher {
    /// Downloads what is missing, and spends nothing.
    pub async fn sessions(&self, entries: &Loaded<Entry>, progress: &Progress) -> Result<Batch> {
        let rig = Rig::for_sessions(&self.choices, &self.places, progress).await?;
        let mut batch = Batch::of_scenarios(rig, &entries.items, &self.standards, self.options.clone()).await?;
        batch.skipped.extend(entries.skipped.clone());
        Ok(batch)
    }

    pub async fn replays(&self, recordings: &Loaded<Arc<Recording>>, progress: &Progress) -> Result<Batch> {
        let rig = Rig::for_replays(&self.choices, &self.places, progress).await?;
        let mut batch = Batch::of_recordings(rig, &recordings.items, &self.standards, self.options.clone()).await?;
        batch.skipped.extend(recordings.skipped.clone());
        Ok(batch)
    }
}
