//! Planning a batch of sessions or of replays.

use std::path::PathBuf;
use std::sync::Arc;

use super::verify::Verifier;
use crate::agent::{AgentChoice, AgentName};
use crate::base::places::Places;
use crate::base::problem::{Problem, Result};
use crate::base::progress::Progress;
use crate::beacon::counters::Gauges;
use crate::beacon::freshness;
use crate::beacon::origin::{BeaconChoice, Origin};
use crate::engine::runner::{Batch, Options, Recording, Testbed};
use crate::engine::settings::choices::Choices;
use crate::format::scenario::{Entry, Standards, Suite};
use crate::guest::provider::Arch;
use crate::store::history::Listed;
use crate::store::{Judged, Skipped, history};

/// What could be loaded, and why the rest could not.
pub struct Loaded<T> {
    pub items: Vec<T>,
    pub skipped: Vec<Skipped>,
}

impl<T> Loaded<T> {
    /// Of several, one that cannot be loaded is skipped and does not stop the rest.
    pub fn each<K>(
        keys: &[K],
        name: impl Fn(&K) -> String,
        load: impl Fn(&K) -> Result<T>,
    ) -> Result<Self> {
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
        Self {
            items,
            skipped: Vec::new(),
        }
    }
}

/// The saved runs in `dirs`, as input for replays.
pub fn recordings(verifier: &Verifier, dirs: &[PathBuf]) -> Result<Loaded<Arc<Recording>>> {
    Loaded::each(
        dirs,
        |dir| history::name_of(dir),
        |dir| verifier.recording(dir).map(Arc::new),
    )
}

/// Makes the choices that were left open as these runs had them, so that running their scenarios again tests the
/// same thing.
pub fn choose_as_in(runs: &[Listed], choices: &mut Choices, suite: &Suite) {
    let sessions = || {
        runs.iter()
            .filter_map(|run| Some((run, run.tested.agent.real()?)))
    };
    let was_moved = |(run, _): (&Listed, AgentName)| {
        suite
            .get(&run.scenario)
            .is_some_and(|entry| entry.scenario.own_via() != run.tested.via)
    };
    if choices.via.is_empty() && sessions().any(was_moved) {
        choices.via = sessions().map(|(run, _)| run.tested.via).collect();
    }
    if choices.agents.is_empty() && sessions().any(|(_, agent)| !agent.is_default()) {
        let choice = |(run, agent): (&Listed, AgentName)| {
            AgentChoice::One(
                agent,
                run.tested
                    .agent
                    .version
                    .as_ref()
                    .and_then(|version| version.parse().ok()),
            )
        };
        choices.agents = sessions().map(choice).collect();
    }
}

/// How a batch ended.
#[derive(Default)]
pub struct Ended {
    pub runs: Vec<Judged>,
    pub skipped: Vec<Skipped>,
    /// With coverage, what its build counts.
    pub gauges: Option<Arc<Gauges>>,
}

/// A front's way of showing a batch while it runs.
pub trait Viewer {
    /// Where the preparation of a batch is shown.
    fn progress(&self) -> Progress;

    /// `None` if the user stopped the work, which is then dropped.
    async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T>;

    /// Plans a batch and runs it. `None` if the user stopped it.
    async fn watch(&mut self, plan: impl Future<Output = Result<Batch>>) -> Result<Option<Ended>>;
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
    /// The same, for another build.
    #[must_use]
    pub fn with_build(&self, build: BeaconChoice) -> Self {
        Self {
            choices: Choices {
                beacon: Some(build),
                ..self.choices.clone()
            },
            ..self.clone()
        }
    }

    pub async fn arch(&self) -> Result<Arch> {
        Ok(self.choices.origin(&self.places)?.arch(
            &self
                .choices
                .chosen_provider(&self.places)
                .await?
                .provider
                .arches(),
        ))
    }

    /// `--build`: makes the checkout's own binaries anew, fresh or not. What is built apart needs no such step.
    pub async fn rebuild(&self, progress: &Progress) -> Result<()> {
        match self.choices.origin(&self.places)? {
            Origin::Checkout(checkout) => {
                let binaries =
                    self.choices
                        .binaries_of(&checkout, self.arch().await?, &self.places);
                freshness::rebuild_all(&binaries, progress).await
            }
            Origin::Apart(_) => Ok(()),
            _ => Err(Problem::new("--build needs a Beacon checkout")
                .fix("run this inside one, or name one with --beacon")),
        }
    }

    /// Builds what is stale in a checkout. Planning a batch does that too, unless `--no-build` is given.
    pub async fn build_if_stale(&self, progress: &Progress) -> Result<()> {
        let Origin::Checkout(checkout) = self.choices.origin(&self.places)? else {
            return Ok(());
        };
        let binaries = self
            .choices
            .binaries_of(&checkout, self.arch().await?, &self.places);
        freshness::build_if_stale(&binaries, progress)
            .await
            .map(drop)
    }

    /// Builds what is stale, downloads what is missing, and spends nothing.
    pub async fn sessions(&self, entries: &Loaded<Entry>, progress: &Progress) -> Result<Batch> {
        let testbed = Testbed::for_sessions(&self.choices, &self.places, progress).await?;
        let mut batch = Batch::of_scenarios(
            testbed,
            &entries.items,
            &self.standards,
            self.options.clone(),
        )
        .await?;
        batch.skipped.extend(entries.skipped.clone());
        Ok(batch)
    }

    pub async fn replays(
        &self,
        recordings: &Loaded<Arc<Recording>>,
        progress: &Progress,
    ) -> Result<Batch> {
        let testbed = Testbed::for_replays(&self.choices, &self.places, progress).await?;
        let mut batch = Batch::of_recordings(
            testbed,
            &recordings.items,
            &self.standards,
            self.options.clone(),
        )
        .await?;
        batch.skipped.extend(recordings.skipped.clone());
        Ok(batch)
    }
}
