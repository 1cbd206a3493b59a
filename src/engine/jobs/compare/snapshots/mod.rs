//! Compares the snapshots of two builds.
//!
//! Each build first records the cases that it discovers, and the base does so twice to show its noise.
//! Each then searches for inputs that reach the change. A case that only one build has is given
//! to the other. Last, what differs is confirmed by more runs, and its input is shrunk.

mod search_target;
mod shrink;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use self::search_target::find_search_target;
use super::side::{ComparisonSide, FollowUpRun};
use crate::analysis::diff::RunPairDiff;
use crate::analysis::diff::snapshots::{
    SnapshotCause, SnapshotSamples, SnapshotSide, group_by_cause, read_snapshot,
};
use crate::base::error::Result;
use crate::base::host::cpu_count;
use crate::engine::jobs::front_link::{FrontLink, JobResult};
use crate::engine::runner::RunIdentity;
use crate::engine::snapshot::SnapshotTask;
use crate::format::coverage::SourceChange;
use crate::format::scenario::Scenario;
use crate::format::scenario::snapshot::{RecordedCase, SnapshotCase, SnapshotScope};
use crate::store::{JudgedRun, SavedRun};

/// How many runs of the base show what varies by itself.
const BASE_RUN_COUNT: usize = 2;
/// How many times a case is repeated in one run that confirms it, on each side.
const REPEATS_TO_CONFIRM: usize = 3;
/// How many such runs confirm a case. Repeats within one run share its load, and so may agree by chance.
const RUNS_TO_CONFIRM: usize = 2;
/// How many cases of one cause are repeated in one round.
const CASES_TO_CONFIRM: usize = 4;
/// After this many rounds, a difference that has not been repeated is reported as it is.
const MAX_CONFIRMING_ROUNDS: u32 = 5;
/// The least time between two runs of the base, so that a time in seconds is seen to vary.
const MIN_TIME_BETWEEN_RUNS: Duration = Duration::from_millis(1100);

/// Compares each snapshot that both sides have recorded. `change` is the difference between their sources,
/// and `changed_side` the side that has its new lines.
pub async fn compare_snapshots(
    sides: &mut [ComparisonSide<'_>; 2],
    change: &SourceChange,
    changed_side: usize,
    link: &FrontLink,
) -> JobResult<BTreeMap<RunIdentity, RunPairDiff>> {
    let mut identities = &sides[0].identities() & &sides[1].identities();
    identities.retain(RunIdentity::is_snapshot);
    sides[0]
        .make_runs(&identities, BASE_RUN_COUNT, link)
        .await?;

    let mut runners = Vec::new();
    for identity in &identities {
        runners.extend(
            sides[1]
                .scenario_of(identity)
                .map(|scenario| FollowUpRunner {
                    sides,
                    identity,
                    scenario,
                    link,
                    runs: Default::default(),
                }),
        );
    }
    let mut pairs = BTreeMap::new();
    for group in runners.chunks_mut(cpu_count().get()) {
        // All of them are awaited even if one fails, so that no guest is left.
        let results = join_all(
            group
                .iter_mut()
                .map(|runner| runner.compare(change, changed_side)),
        )
        .await;
        for (runner, result) in group.iter().zip(results) {
            pairs.extend(result?.map(|pair| (runner.identity.clone(), pair)));
        }
    }

    let follow_ups: Vec<_> = runners.into_iter().map(|runner| runner.runs).collect();
    for runs in follow_ups {
        for (side, runs_of_side) in sides.iter_mut().zip(runs) {
            side.follow_ups.extend(runs_of_side);
        }
    }
    Ok(pairs)
}

fn cases_of(run: &JudgedRun) -> Result<Vec<RecordedCase>> {
    read_snapshot(&SavedRun::open(&run.dir)?)
}

/// Compares one snapshot scenario, and makes the further runs that this takes.
struct FollowUpRunner<'a, 'i> {
    sides: &'a [ComparisonSide<'i>; 2],
    identity: &'a RunIdentity,
    scenario: &'a Scenario,
    link: &'a FrontLink,
    /// The further runs of each side so far.
    runs: [Vec<FollowUpRun>; 2],
}

impl FollowUpRunner<'_, '_> {
    /// Returns `None` if a side has no run of the scenario.
    async fn compare(
        &mut self,
        change: &SourceChange,
        changed_side: usize,
    ) -> JobResult<Option<RunPairDiff>> {
        let [before, after] = self
            .sides
            .each_ref()
            .map(|side| side.runs_of(self.identity));
        let (Some(first_before), Some(first_after)) = (before.first(), after.first()) else {
            return Ok(None);
        };
        let mut pair = RunPairDiff::of_outcomes(&first_before.dir, &first_after.dir)?;
        if !pair.is_conclusive() {
            return Ok(Some(pair));
        }

        let mut samples = self.new_samples();
        for (side, mut runs) in [(SnapshotSide::Base, before), (SnapshotSide::Changed, after)] {
            runs.retain(|run| run.verdict.outcome.is_conclusive());
            for run in runs {
                samples.add(side, cases_of(run)?);
            }
        }
        self.search(change, changed_side, &mut samples).await?;
        self.exchange_cases(&mut samples).await?;
        let mut causes = self.confirm(&mut samples).await?;
        shrink::shrink_examples(self, &mut causes).await?;

        pair.changes = causes.iter().flat_map(SnapshotCause::to_changes).collect();
        pair.changes.sort_by_key(|change| change.key.direction);
        pair.inherited = samples.inherited_faults()?;
        Ok(Some(pair))
    }

    fn new_samples(&self) -> SnapshotSamples {
        SnapshotSamples::new(self.scenario.never_logged.clone(), None)
    }

    fn add_run(
        &mut self,
        side: SnapshotSide,
        follow_up: FollowUpRun,
        samples: &mut SnapshotSamples,
    ) -> Result<()> {
        samples.add(side, cases_of(&follow_up.run)?);
        self.runs[side as usize].push(follow_up);
        Ok(())
    }

    /// Searches on both sides, since a branch that the change removes is only in the base.
    async fn search(
        &mut self,
        change: &SourceChange,
        changed_side: usize,
        samples: &mut SnapshotSamples,
    ) -> JobResult<()> {
        let scope = self.scenario.snapshot.iter();
        let mut searches = Vec::new();
        for program in scope.flat_map(SnapshotScope::searched_programs) {
            for side in [SnapshotSide::Base, SnapshotSide::Changed] {
                let build = &self.sides[side as usize];
                let target = find_search_target(change, program, side as usize == changed_side);
                if !target.functions.is_empty() && build.instrumented_build().is_some() {
                    let task = SnapshotTask::Search(program, Arc::new(target));
                    let search = build.make_follow_up_run(self.identity, task, self.link);
                    searches.push(async move { (side, search.await) });
                }
            }
        }
        for (side, result) in join_all(searches).await {
            self.add_run(side, result?, samples)?;
        }
        Ok(())
    }

    /// Gives each side the cases that it has not discovered or found itself.
    async fn exchange_cases(&mut self, samples: &mut SnapshotSamples) -> JobResult<()> {
        let for_base = samples.cases_with_too_few_runs(SnapshotSide::Base, 1);
        let for_changed = samples.cases_with_too_few_runs(SnapshotSide::Changed, 1);
        let for_noise = samples.cases_with_too_few_runs(SnapshotSide::Base, BASE_RUN_COUNT);
        self.run_in_turn([for_base, for_changed, for_noise], samples)
            .await
    }

    /// Runs cases on the base, on the changed build, and on the base again. So anything that depends on
    /// the time, such as a date, is seen to vary on the base if it has changed meanwhile.
    async fn run_in_turn(
        &mut self,
        cases: [Vec<SnapshotCase>; 3],
        samples: &mut SnapshotSamples,
    ) -> JobResult<()> {
        let [first, second, third] = cases;
        self.repeat(SnapshotSide::Base, first, samples).await?;
        let pause = tokio::time::sleep(MIN_TIME_BETWEEN_RUNS);
        self.repeat(SnapshotSide::Changed, second, samples).await?;
        if !third.is_empty() {
            pause.await;
        }
        self.repeat(SnapshotSide::Base, third, samples).await
    }

    async fn repeat(
        &mut self,
        side: SnapshotSide,
        cases: Vec<SnapshotCase>,
        samples: &mut SnapshotSamples,
    ) -> JobResult<()> {
        if !cases.is_empty() {
            let task = SnapshotTask::Repeat(cases.into());
            let run = self.sides[side as usize]
                .make_follow_up_run(self.identity, task, self.link)
                .await?;
            self.add_run(side, run, samples)?;
        }
        Ok(())
    }

    /// Repeats some cases of each cause until every cause has one that still differs, and makes that
    /// its example.
    async fn confirm(&mut self, samples: &mut SnapshotSamples) -> JobResult<Vec<SnapshotCause>> {
        let mut repeated = BTreeSet::new();
        let mut round = 0;
        loop {
            let mut causes = group_by_cause(samples.find_differences()?);
            let mut cases = BTreeMap::new();
            for cause in &mut causes {
                // Each round that fails to confirm a difference tries more of its cases.
                for case in cause.cases_to_confirm(&repeated, CASES_TO_CONFIRM.pow(round + 1)) {
                    cases.insert(case.identity(), case.clone());
                }
                let mut steps = cause.steps.iter();
                if let Some(confirmed) = steps.find(|step| repeated.contains(&step.case.identity()))
                {
                    cause.example = confirmed.clone();
                }
            }
            if cases.is_empty() || round == MAX_CONFIRMING_ROUNDS {
                return Ok(causes);
            }
            let repeats = cases
                .values()
                .flat_map(|case| std::iter::repeat_n(case.clone(), REPEATS_TO_CONFIRM));
            let repeats: Vec<SnapshotCase> = repeats.collect();
            self.repeat(SnapshotSide::Base, repeats.clone(), samples)
                .await?;
            for _ in 0..RUNS_TO_CONFIRM {
                self.run_in_turn([Vec::new(), repeats.clone(), repeats.clone()], samples)
                    .await?;
            }
            repeated.extend(cases.into_keys());
            round += 1;
        }
    }
}
