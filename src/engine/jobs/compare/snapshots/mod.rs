//! Compares the snapshots of two builds.
//!
//! Each build first records the cases that it discovers, and the base does so twice to show its noise.
//! Each then searches for inputs that reach the change. A case that only one build has is given
//! to the other. Last, what differs is confirmed by more runs, and its input is shrunk.

mod follow_up;
mod search_target;
mod shrink;

use std::collections::BTreeMap;

use futures_util::future::join_all;

use self::follow_up::{BASE_RUN_COUNT, FollowUpRunner, cases_of};
use super::side::ComparisonSide;
use crate::analysis::diff::RunPairDiff;
use crate::analysis::diff::snapshots::SnapshotSide;
use crate::base::host::cpu_count;
use crate::engine::jobs::front_link::{FrontLink, JobResult};
use crate::engine::runner::RunIdentity;
use crate::format::coverage::SourceChange;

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
                .map(|runner| compare_scenario(runner, change, changed_side)),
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

/// Compares one snapshot. Returns `None` if a side has no run of the scenario.
async fn compare_scenario(
    runner: &mut FollowUpRunner<'_, '_>,
    change: &SourceChange,
    changed_side: usize,
) -> JobResult<Option<RunPairDiff>> {
    let [before, after] = runner
        .sides
        .each_ref()
        .map(|side| side.runs_of(runner.identity));
    let (Some(first_before), Some(first_after)) = (before.first(), after.first()) else {
        return Ok(None);
    };
    let mut pair = RunPairDiff::of_outcomes(&first_before.dir, &first_after.dir)?;
    if !pair.is_conclusive() {
        return Ok(Some(pair));
    }

    let mut samples = runner.new_samples();
    for (side, mut runs) in [(SnapshotSide::Base, before), (SnapshotSide::Changed, after)] {
        runs.retain(|run| run.verdict.outcome.is_conclusive());
        for run in runs {
            samples.add(side, cases_of(run)?);
        }
    }
    runner.search(change, changed_side, &mut samples).await?;
    runner.exchange_cases(&mut samples).await?;
    let mut causes = runner.confirm(&mut samples).await?;
    shrink::shrink_examples(runner, &mut causes).await?;

    // The steps say why the outcomes differ, if they do.
    pair.changes.clear();
    pair.add_snapshot_causes(&causes, &samples)?;
    Ok(Some(pair))
}
