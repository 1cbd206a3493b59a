//! Builds Beacon and plans batches. A batch consists either of sessions, in which a real agent
//! plays a scenario, or of replays, which send the recorded input of a saved run to a build.

use std::path::PathBuf;
use std::sync::Arc;

use super::request::BuildStep;
use super::verifier::RunVerifier;
use crate::agent::AgentChoice;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::beacon::freshness;
use crate::beacon::origin::{BeaconChoice, BuildOrigin};
use crate::engine::events::RunPlan;
use crate::engine::runner::{BatchEnvironment, PlannedBatch, ReplayRecording};
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::choices::RunChoices;
use crate::format::scenario::{GapsAndMappings, ScenarioEntry};
use crate::guest::provider::CpuArchitecture;
use crate::store::{SkippedScenario, history};

/// The saved runs that can be replayed, and why the others cannot.
#[derive(Default)]
pub struct LoadedRecordings {
    pub items: Vec<Arc<ReplayRecording>>,
    pub skipped: Vec<SkippedScenario>,
}

/// Loads saved runs as input for replays. A run that cannot be loaded is an error if it is the
/// only one, and is otherwise skipped.
pub fn load_recordings(verifier: &RunVerifier, dirs: &[PathBuf]) -> Result<LoadedRecordings> {
    let mut loaded = LoadedRecordings::default();
    for dir in dirs {
        match verifier.load_recording(dir) {
            Ok(recording) => loaded.items.push(Arc::new(recording)),
            Err(error) if dirs.len() == 1 => return Err(error),
            Err(error) => loaded
                .skipped
                .push(SkippedScenario::new(history::run_name(dir), error)),
        }
    }
    Ok(loaded)
}

/// Plans batches for one Beacon build, with the user's choices, gaps and limits.
#[derive(Clone)]
pub struct BatchLauncher {
    pub directories: AppDirectories,
    pub choices: RunChoices,
    /// The known faults and the intended changes of fields that are allowed for when a run is
    /// checked.
    pub gaps_and_mappings: GapsAndMappings,
    pub options: BatchOptions,
}

impl BatchLauncher {
    /// Returns a copy that tests another build.
    #[must_use]
    pub fn with_build(&self, build: BeaconChoice) -> Self {
        let mut launcher = self.clone();
        launcher.choices.beacon = Some(build);
        launcher
    }

    /// Limits the launcher to the runs of `plan`, and of any plan that it was given before. Where the
    /// user has chosen no agents or collection modes, it gets those of the plans.
    pub fn add_planned_runs(&mut self, plan: &RunPlan) {
        let combinations = self.options.only_combinations.get_or_insert_default();
        combinations.extend(plan.combinations());
        for run in plan.runs.iter().filter(|run| !run.is_snapshot) {
            let releases = self.choices.agent_releases();
            let is_chosen = !self.choices.agents.is_empty()
                && releases.iter().any(|(agent, _)| *agent == run.agent);
            if !is_chosen {
                self.choices.agents.push(AgentChoice::One(run.agent, None));
            }
            if !self.choices.modes.contains(&run.via) {
                self.choices.modes.push(run.via);
            }
        }
    }

    /// Returns the processor architecture that the guests (the runs' disposable machines) will
    /// have.
    pub async fn arch(&self) -> Result<CpuArchitecture> {
        let origin = self.choices.beacon_origin(&self.directories)?;
        let chosen = self.choices.open_provider(&self.directories).await?;
        Ok(origin.choose_arch(&chosen.provider.architectures()))
    }

    /// Builds Beacon if `step` asks for it. `Automatic` needs nothing here, because planning a
    /// batch builds stale binaries anyway.
    pub async fn build_first(&self, step: BuildStep, progress: &ProgressReporter) -> Result<()> {
        match step {
            BuildStep::Automatic => Ok(()),
            BuildStep::IfStale => self.build_if_stale(progress).await,
            BuildStep::Always => self.rebuild(progress).await,
        }
    }

    /// Builds the checkout's binaries even if they are fresh. A build in a separate copy of the
    /// sources is cached by their content, so it is never stale and is not built again.
    pub async fn rebuild(&self, progress: &ProgressReporter) -> Result<()> {
        match self.choices.beacon_origin(&self.directories)? {
            BuildOrigin::Checkout(checkout) => {
                let arch = self.arch().await?;
                let binaries = self
                    .choices
                    .checkout_binaries(&checkout, arch, &self.directories);
                freshness::rebuild_all(&binaries, progress).await
            }
            BuildOrigin::SeparateBuild(_) => Ok(()),
            _ => Err(UserError::new("--build needs a Beacon checkout")
                .with_fix("run this inside a Beacon checkout, or name one with --beacon")),
        }
    }

    /// Builds the checkout's binaries if they are stale, even with `--no-build`.
    pub async fn build_if_stale(&self, progress: &ProgressReporter) -> Result<()> {
        if let BuildOrigin::Checkout(checkout) = self.choices.beacon_origin(&self.directories)? {
            let arch = self.arch().await?;
            let binaries = self
                .choices
                .checkout_binaries(&checkout, arch, &self.directories);
            freshness::build_if_stale(&binaries, progress).await?;
        }
        Ok(())
    }

    /// Plans sessions with real agents. This builds what is stale and downloads what is missing,
    /// but costs no money.
    pub async fn plan_sessions(
        &self,
        entries: &[ScenarioEntry],
        progress: &ProgressReporter,
    ) -> Result<PlannedBatch> {
        let environment =
            BatchEnvironment::for_sessions(&self.choices, &self.directories, progress).await?;
        PlannedBatch::plan_scenarios(
            environment,
            entries,
            &self.gaps_and_mappings,
            self.options.clone(),
        )
        .await
    }

    /// Plans replays of saved runs, building what is stale.
    pub async fn plan_replays(
        &self,
        recordings: &LoadedRecordings,
        progress: &ProgressReporter,
    ) -> Result<PlannedBatch> {
        let environment =
            BatchEnvironment::for_replays(&self.choices, &self.directories, progress).await?;
        let mut batch = PlannedBatch::plan_replays(
            environment,
            &recordings.items,
            &self.gaps_and_mappings,
            self.options.clone(),
        )
        .await?;
        batch.skipped.extend(recordings.skipped.clone());
        Ok(batch)
    }
}
