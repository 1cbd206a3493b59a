//! One of the two builds of a comparison, with the runs that have been made with it.

use std::collections::{BTreeMap, BTreeSet};

use super::base_cache::BaseRunCache;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::temp_folder::TempFolder;
use crate::beacon::coverage_counters::InstrumentedBuild;
use crate::beacon::origin::BuildOrigin;
use crate::engine::events::RunPlan;
use crate::engine::jobs::change_coverage::remember_reach;
use crate::engine::jobs::front_link::{FrontLink, JobError, JobResult};
use crate::engine::jobs::launch::{BatchLauncher, LoadedRecordings};
use crate::engine::runner::{BatchEnvironment, PlannedBatch, RunIdentity};
use crate::engine::settings::batch_options::{BatchOptions, RunCombination};
use crate::engine::snapshot::SnapshotTask;
use crate::format::coverage::GoSourceTree;
use crate::format::scenario::{Scenario, ScenarioEntry};
use crate::store::{JudgedRun, SkippedScenario};

/// How many more times a run is tried while it cannot be judged.
const MAX_RETRIES: usize = 2;

/// What both sides are given.
#[derive(Clone, Copy)]
pub enum SideInput<'a> {
    Scenarios(&'a [ScenarioEntry]),
    Recordings(&'a LoadedRecordings),
}

/// A further run of a snapshot, which is removed when this value is dropped.
pub struct FollowUpRun {
    pub run: JudgedRun,
    _folder: TempFolder,
}

/// A build that is ready, and its runs so far.
pub struct ComparisonSide<'a> {
    launcher: BatchLauncher,
    /// Prepared once, so that every batch tests the same binaries.
    environment: BatchEnvironment,
    input: SideInput<'a>,
    /// Where the runs are kept for later comparisons. Only the base has one.
    cache: Option<BaseRunCache>,
    is_base: bool,
    /// The tests that have been tried, whether or not they could be made.
    planned: BTreeSet<RunIdentity>,
    runs: BTreeMap<RunIdentity, Vec<JudgedRun>>,
    /// The names of the runs that were made now, and did not come from the cache.
    new_run_names: BTreeSet<String>,
    pub follow_ups: Vec<FollowUpRun>,
    pub skipped: Vec<SkippedScenario>,
    /// Why the build has no coverage counters, if it was meant to.
    pub coverage_error: Option<UserError>,
}

impl<'a> ComparisonSide<'a> {
    /// Builds or downloads the launcher's Beacon. `should_rebuild` applies to a checkout's own binaries.
    pub async fn prepare(
        launcher: BatchLauncher,
        input: SideInput<'a>,
        should_rebuild: bool,
        link: &FrontLink,
    ) -> JobResult<Self> {
        let progress = link.progress();
        let origin = launcher.choices.beacon_origin(&launcher.directories)?;
        if should_rebuild && matches!(origin, BuildOrigin::Checkout(_)) {
            link.unless_stopped(launcher.rebuild(&progress)).await??;
        }
        let preparing =
            BatchEnvironment::for_replays(&launcher.choices, &launcher.directories, &progress);
        let environment = link.unless_stopped(preparing).await??;
        Ok(Self {
            launcher,
            environment,
            input,
            cache: None,
            is_base: false,
            planned: BTreeSet::new(),
            runs: BTreeMap::new(),
            new_run_names: BTreeSet::new(),
            follow_ups: Vec::new(),
            skipped: Vec::new(),
            coverage_error: None,
        })
    }

    /// Makes this side the base, whose sessions are cached.
    #[must_use]
    pub fn into_base(mut self) -> Self {
        self.is_base = true;
        if let SideInput::Scenarios(entries) = self.input {
            self.cache = Some(BaseRunCache::open(
                &self.launcher,
                &self.environment,
                entries,
            ));
        }
        self
    }

    pub fn instrumented_build(&self) -> Option<&InstrumentedBuild> {
        self.environment.instrumented_build.as_deref()
    }

    pub fn identities(&self) -> BTreeSet<RunIdentity> {
        self.runs.keys().cloned().collect()
    }

    /// Returns the ids of the scenarios that have assertions of the branch's own, and no run.
    pub fn scenarios_with_unchecked_assertions(&self) -> Vec<String> {
        let SideInput::Scenarios(entries) = self.input else {
            return Vec::new();
        };
        let runs = self.all_runs();
        let mut ids = Vec::new();
        for entry in entries
            .iter()
            .filter(|entry| !entry.own_assertions.is_empty())
        {
            if runs
                .iter()
                .all(|run| run.verdict.scenario != entry.scenario.id)
            {
                ids.push(entry.scenario.id.clone());
            }
        }
        ids
    }

    /// Returns the scenario, agent and collection mode of each run.
    pub fn combinations(&self) -> BTreeSet<RunCombination> {
        let runs = self.all_runs().into_iter();
        runs.map(JudgedRun::combination).collect()
    }

    /// Returns the runs of one test in the order in which they were made, those that could be judged first.
    pub fn runs_of(&self, identity: &RunIdentity) -> Vec<&JudgedRun> {
        let mut runs = Vec::from_iter(self.runs.get(identity).into_iter().flatten());
        runs.sort_by_key(|run| !run.verdict.outcome.is_conclusive());
        runs
    }

    pub fn all_runs(&self) -> Vec<&JudgedRun> {
        self.runs.values().flatten().collect()
    }

    /// Returns every run of the tests that `is_wanted`, for measuring what they reached.
    pub fn runs_with_follow_ups(
        &self,
        is_wanted: impl Fn(&RunIdentity) -> bool,
    ) -> Vec<&JudgedRun> {
        let mut runs = self.all_runs();
        runs.extend(self.follow_ups.iter().map(|follow_up| &follow_up.run));
        runs.retain(|run| is_wanted(&RunIdentity::of_run(&run.meta)));
        runs
    }

    pub fn scenario_of(&self, identity: &RunIdentity) -> Option<&'a Scenario> {
        let (SideInput::Scenarios(entries), RunIdentity::Session { scenario: id, .. }) =
            (self.input, identity)
        else {
            return None;
        };
        entries
            .iter()
            .map(|entry| &entry.scenario)
            .find(|scenario| scenario.id == *id)
    }

    /// Runs a snapshot scenario once more, with another task. The run is not shown, and is not kept
    /// after the comparison.
    pub async fn make_follow_up_run(
        &self,
        identity: &RunIdentity,
        task: SnapshotTask,
        link: &FrontLink,
    ) -> JobResult<FollowUpRun> {
        let folder = TempFolder::new().context("cannot make a temporary folder")?;
        let options = BatchOptions {
            output_dir: folder.path().to_owned(),
            snapshot_task: task,
            keep_sandbox: false,
            ..self.launcher.options.clone()
        };
        let mut batch = link.unless_stopped(self.plan_batch(options)).await??;
        batch.set_run_counts(&BTreeMap::from([(identity.clone(), 1)]));
        let finished = link.drive_batch(batch, async |_| {}).await;
        if finished.was_stopped {
            return Err(JobError::Stopped);
        }
        if let Some(error) = finished.cleanup_error {
            return Err(error.into());
        }

        let run = finished.runs.into_iter().next();
        let reason = run.as_ref().and_then(|run| run.verdict.reason.clone());
        let Some(run) = run.filter(|run| run.verdict.outcome.is_conclusive()) else {
            let reason = reason.unwrap_or_default();
            return Err(
                UserError::new(format!("a further run of {identity} failed: {reason}")).into(),
            );
        };
        Ok(FollowUpRun {
            run,
            _folder: folder,
        })
    }

    /// Makes one run of each test in `plan`, or with `None` of every test of the input.
    pub async fn make_planned_runs(
        &mut self,
        plan: Option<&RunPlan>,
        link: &FrontLink,
    ) -> JobResult<()> {
        if let Some(plan) = plan {
            self.launcher.add_planned_runs(plan);
        }
        let batch = link
            .unless_stopped(self.plan_batch(self.launcher.options.clone()))
            .await??;
        let mut identities = batch.run_identities();
        identities.retain(|identity| self.planned.insert(identity.clone()));
        self.add_skipped(batch.skipped);
        self.make_runs(&identities, 1, link).await
    }

    /// Makes runs until each of these tests has `wanted_count` that could be judged, or too many tries.
    pub async fn make_runs(
        &mut self,
        identities: &BTreeSet<RunIdentity>,
        wanted_count: usize,
        link: &FrontLink,
    ) -> JobResult<()> {
        for identity in identities {
            if let Some(cache) = &self.cache
                && !self.runs.contains_key(identity)
            {
                self.runs.insert(identity.clone(), cache.load(identity));
            }
        }

        let mut missing_counts = self.count_missing_runs(identities, wanted_count);
        for _ in 0..=MAX_RETRIES {
            if missing_counts.is_empty() {
                break;
            }
            let mut batch = link
                .unless_stopped(self.plan_batch(self.launcher.options.clone()))
                .await??;
            batch.set_run_counts(&missing_counts);
            batch.skipped.clear();
            let finished = link.run_whole_batch(async { Ok(batch) }).await?;

            // A run that was skipped once it had begun would be skipped again.
            let mut tried = BTreeSet::new();
            self.add_skipped(finished.skipped);
            for run in finished.runs {
                tried.insert(self.add_run(run)?);
            }
            missing_counts = self.count_missing_runs(&tried, wanted_count);
        }
        self.runs.retain(|_, runs| !runs.is_empty());
        Ok(())
    }

    fn add_skipped(&mut self, skipped: Vec<SkippedScenario>) {
        for scenario in skipped {
            if !self.skipped.contains(&scenario) {
                self.skipped.push(scenario);
            }
        }
    }

    fn count_missing_runs(
        &self,
        identities: &BTreeSet<RunIdentity>,
        wanted_count: usize,
    ) -> BTreeMap<RunIdentity, usize> {
        let mut missing_counts = BTreeMap::new();
        for identity in identities {
            let runs = self.runs_of(identity);
            let judged_count = runs
                .iter()
                .filter(|run| run.verdict.outcome.is_conclusive())
                .count();
            let has_tries_left = runs.len() - judged_count <= MAX_RETRIES;
            if judged_count < wanted_count && has_tries_left {
                missing_counts.insert(identity.clone(), wanted_count - judged_count);
            }
        }
        missing_counts
    }

    /// Keeps a run that has ended, and returns its identity. Fails for a run that could not be saved.
    fn add_run(&mut self, run: JudgedRun) -> Result<RunIdentity> {
        if run.meta.run.state.is_none() {
            let reason = run
                .verdict
                .reason
                .as_deref()
                .unwrap_or("it could not be run");
            return Err(UserError::new(format!(
                "{}: {reason}",
                run.verdict.scenario
            )));
        }
        let identity = RunIdentity::of_run(&run.meta);
        if let Some(cache) = self
            .cache
            .as_ref()
            .filter(|_| run.verdict.outcome.is_conclusive())
        {
            cache.store(&identity, &run);
        }
        self.new_run_names.insert(run.name());
        self.runs.entry(identity.clone()).or_default().push(run);
        Ok(identity)
    }

    async fn plan_batch(&self, options: BatchOptions) -> Result<PlannedBatch> {
        let launcher = &self.launcher;
        let gaps_and_mappings = &launcher.gaps_and_mappings;
        match self.input {
            SideInput::Recordings(recordings) => {
                let environment = self.environment.clone();
                let mut batch = PlannedBatch::plan_replays(
                    environment,
                    &recordings.items,
                    gaps_and_mappings,
                    options,
                )
                .await?;
                batch.skipped.extend(recordings.skipped.clone());
                Ok(batch)
            }
            SideInput::Scenarios(entries) => {
                let mut entries = entries.to_vec();
                // The base makes no claim to meet them.
                if self.is_base {
                    for entry in &mut entries {
                        entry.own_assertions.clear();
                    }
                }
                let environment = self
                    .environment
                    .clone()
                    .with_agents(&launcher.choices)
                    .await?;
                PlannedBatch::plan_scenarios(environment, &entries, gaps_and_mappings, options)
                    .await
            }
        }
    }

    /// Notes for later plans which lines the new runs reached. `tree` is the code of this side.
    pub fn remember_reach(&self, tree: &GoSourceTree) {
        let mut new_runs = self.all_runs();
        new_runs.retain(|run| self.new_run_names.contains(&run.name()));
        if let Some(build) = self.instrumented_build() {
            remember_reach(build, tree, &new_runs, &self.launcher.directories);
        }
    }
}
