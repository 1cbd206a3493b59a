//! Planning a batch of sessions or of replays.

use std::path::PathBuf;
use std::sync::Arc;

use super::verify::Verifier;
use crate::choices::Choices;
use crate::places::Places;
use crate::problem::Result;
use crate::progress::Progress;
use crate::runner::{Batch, Options, Recording, Rig};
use crate::scenario::{Entry, Standards, Suite};
use crate::store::history::Listed;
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

/// A scenario that failed by another path than its own must run by that path again, unless one was chosen.
pub fn keep_failed_paths(choices: &mut Choices, suite: &Suite, history: &[Listed]) {
    let failed = history::last_failed_runs(history);
    let was_moved =
        |run: &&Listed| suite.get(&run.scenario).is_some_and(|entry| entry.scenario.own_via() != run.tested.via);
    if choices.via.is_empty() && failed.iter().any(was_moved) {
        choices.via = failed.iter().map(|run| run.tested.via).collect();
    }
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
