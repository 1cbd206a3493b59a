//! Planning a batch of sessions or of replays.

use std::path::PathBuf;
use std::sync::Arc;

use super::verify::RunVerifier;
use crate::agent::{AgentChoice, AgentName};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::beacon::coverage_counters::InstrumentedBuild;
use crate::beacon::freshness;
use crate::beacon::origin::{BeaconChoice, BuildOrigin};
use crate::engine::runner::{BatchEnvironment, PlannedBatch, ReplayRecording};
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::choices::RunChoices;
use crate::format::scenario::{GapsAndMappings, ScenarioEntry, ScenarioSuite};
use crate::guest::provider::CpuArchitecture;
use crate::store::history::RunHistoryEntry;
use crate::store::{JudgedRun, SkippedScenario, history};

/// What could be loaded, and why the rest could not.
pub struct LoadedItems<T> {
    pub items: Vec<T>,
    pub skipped: Vec<SkippedScenario>,
}

impl<T> LoadedItems<T> {
    /// Of several, one that cannot be loaded is skipped and does not stop the rest.
    pub fn load_each<K>(
        keys: &[K],
        name: impl Fn(&K) -> String,
        load: impl Fn(&K) -> Result<T>,
    ) -> Result<Self> {
        let mut loaded = Self::from_items(Vec::new());
        for key in keys {
            match load(key) {
                Ok(item) => loaded.items.push(item),
                Err(problem) if keys.len() == 1 => return Err(problem),
                Err(problem) => loaded
                    .skipped
                    .push(SkippedScenario::new(name(key), problem)),
            }
        }
        Ok(loaded)
    }

    pub fn from_items(items: Vec<T>) -> Self {
        Self {
            items,
            skipped: Vec::new(),
        }
    }
}

/// The saved runs in `dirs`, as input for replays.
pub fn load_recordings(
    verifier: &RunVerifier,
    dirs: &[PathBuf],
) -> Result<LoadedItems<Arc<ReplayRecording>>> {
    LoadedItems::load_each(
        dirs,
        |dir| history::run_name(dir),
        |dir| verifier.load_recording(dir).map(Arc::new),
    )
}

/// Makes the choices that were left open as these runs had them, so that running their scenarios again tests the
/// same thing.
pub fn fill_choices_from_runs(
    runs: &[RunHistoryEntry],
    choices: &mut RunChoices,
    suite: &ScenarioSuite,
) {
    let sessions = || {
        runs.iter()
            .filter_map(|run| Some((run, run.tested.agent.real_agent()?)))
    };
    let was_moved = |(run, _): (&RunHistoryEntry, AgentName)| {
        suite
            .get(&run.scenario)
            .is_some_and(|entry| entry.scenario.default_mode() != run.tested.via)
    };
    if choices.modes.is_empty() && sessions().any(was_moved) {
        choices.modes = sessions().map(|(run, _)| run.tested.via).collect();
    }
    if choices.agents.is_empty() && sessions().any(|(_, agent)| !agent.is_default()) {
        let choice = |(run, agent): (&RunHistoryEntry, AgentName)| {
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
pub struct FinishedBatch {
    pub runs: Vec<JudgedRun>,
    pub skipped: Vec<SkippedScenario>,
    /// With coverage, what its build counts.
    pub coverage_instrumentation: Option<Arc<InstrumentedBuild>>,
}

/// A front's way of showing a batch while it runs.
pub trait BatchFrontend {
    /// Where the preparation of a batch is shown.
    fn progress(&self) -> ProgressReporter;

    /// `None` if the user stopped the work, which is then dropped.
    async fn run_unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T>;

    /// Plans a batch and runs it. `None` if the user stopped it.
    async fn run_batch(
        &mut self,
        plan: impl Future<Output = Result<PlannedBatch>>,
    ) -> Result<Option<FinishedBatch>>;
}

/// All that a batch is planned with, besides what it runs.
#[derive(Clone)]
pub struct BatchLauncher {
    pub directories: AppDirectories,
    pub choices: RunChoices,
    pub standards: GapsAndMappings,
    pub options: BatchOptions,
}

impl BatchLauncher {
    /// The same, for another build.
    #[must_use]
    pub fn with_build(&self, build: BeaconChoice) -> Self {
        Self {
            choices: RunChoices {
                beacon: Some(build),
                ..self.choices.clone()
            },
            ..self.clone()
        }
    }

    pub async fn arch(&self) -> Result<CpuArchitecture> {
        Ok(self.choices.beacon_origin(&self.directories)?.choose_arch(
            &self
                .choices
                .open_provider(&self.directories)
                .await?
                .provider
                .architectures(),
        ))
    }

    /// `--build`: makes the checkout's own binaries anew, fresh or not. What is built apart needs no such step.
    pub async fn rebuild(&self, progress: &ProgressReporter) -> Result<()> {
        match self.choices.beacon_origin(&self.directories)? {
            BuildOrigin::Checkout(checkout) => {
                let binaries = self.choices.checkout_binaries(
                    &checkout,
                    self.arch().await?,
                    &self.directories,
                );
                freshness::rebuild_all(&binaries, progress).await
            }
            BuildOrigin::SeparateBuild(_) => Ok(()),
            _ => Err(UserError::new("--build needs a Beacon checkout")
                .with_fix("run this inside one, or name one with --beacon")),
        }
    }

    /// Builds what is stale in a checkout. Planning a batch does that too, unless `--no-build` is given.
    pub async fn build_if_stale(&self, progress: &ProgressReporter) -> Result<()> {
        let BuildOrigin::Checkout(checkout) = self.choices.beacon_origin(&self.directories)? else {
            return Ok(());
        };
        let binaries =
            self.choices
                .checkout_binaries(&checkout, self.arch().await?, &self.directories);
        freshness::build_if_stale(&binaries, progress)
            .await
            .map(drop)
    }

    /// Builds what is stale, downloads what is missing, and spends nothing.
    pub async fn plan_sessions(
        &self,
        entries: &LoadedItems<ScenarioEntry>,
        progress: &ProgressReporter,
    ) -> Result<PlannedBatch> {
        let testbed =
            BatchEnvironment::for_sessions(&self.choices, &self.directories, progress).await?;
        let mut batch = PlannedBatch::plan_scenarios(
            testbed,
            &entries.items,
            &self.standards,
            self.options.clone(),
        )
        .await?;
        batch.skipped.extend(entries.skipped.clone());
        Ok(batch)
    }

    pub async fn plan_replays(
        &self,
        recordings: &LoadedItems<Arc<ReplayRecording>>,
        progress: &ProgressReporter,
    ) -> Result<PlannedBatch> {
        let testbed =
            BatchEnvironment::for_replays(&self.choices, &self.directories, progress).await?;
        let mut batch = PlannedBatch::plan_replays(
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
