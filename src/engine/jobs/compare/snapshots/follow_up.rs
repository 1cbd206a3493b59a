//! Makes the runs of a snapshot that follow its first ones: to search for inputs, to give each build the
//! other's cases, and to confirm a difference.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::search_target::find_search_target;
use crate::analysis::diff::snapshots::{
    SnapshotCause, SnapshotSamples, SnapshotSide, group_by_cause, read_snapshot,
};
use crate::base::error::Result;
use crate::engine::jobs::compare::side::{ComparisonSide, FollowUpRun};
use crate::engine::jobs::front_link::{FrontLink, JobResult};
use crate::engine::runner::RunIdentity;
use crate::engine::snapshot::SnapshotTask;
use crate::format::coverage::SourceChange;
use crate::format::scenario::Scenario;
use crate::format::scenario::snapshot::{RecordedCase, SnapshotCase, SnapshotScope};
use crate::store::{JudgedRun, SavedRun};

/// How many runs of the base show what varies by itself.
pub(super) const BASE_RUN_COUNT: usize = 2;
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

pub(super) fn cases_of(run: &JudgedRun) -> Result<Vec<RecordedCase>> {
    read_snapshot(&SavedRun::open(&run.dir)?)
}

/// Makes the further runs of one snapshot scenario.
pub(super) struct FollowUpRunner<'a, 'i> {
    pub sides: &'a [ComparisonSide<'i>; 2],
    pub identity: &'a RunIdentity,
    pub scenario: &'a Scenario,
    pub link: &'a FrontLink,
    /// The further runs of each side so far.
    pub runs: [Vec<FollowUpRun>; 2],
}

impl FollowUpRunner<'_, '_> {
    pub fn new_samples(&self) -> SnapshotSamples {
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
    pub async fn search(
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
    pub async fn exchange_cases(&mut self, samples: &mut SnapshotSamples) -> JobResult<()> {
        let for_base = samples.cases_with_too_few_runs(SnapshotSide::Base, 1);
        let for_changed = samples.cases_with_too_few_runs(SnapshotSide::Changed, 1);
        let for_noise = samples.cases_with_too_few_runs(SnapshotSide::Base, BASE_RUN_COUNT);
        self.run_in_turn([for_base, for_changed, for_noise], samples)
            .await
    }

    /// Runs cases on the base, on the changed build, and on the base again. So anything that depends on
    /// the time, such as a date, is seen to vary on the base if it has changed meanwhile.
    pub async fn run_in_turn(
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
    pub async fn confirm(
        &mut self,
        samples: &mut SnapshotSamples,
    ) -> JobResult<Vec<SnapshotCause>> {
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
