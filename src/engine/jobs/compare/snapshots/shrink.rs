//! Shrinks the payload in the example of each cause, so that a report shows only the fields that matter.

use super::follow_up::FollowUpRunner;
use crate::analysis::diff::snapshots::{SnapshotCause, StepDifference};
use crate::engine::jobs::front_link::JobResult;
use crate::engine::snapshot::{field_paths, without_fields};
use crate::format::scenario::snapshot::SnapshotCase;

/// The most causes whose examples are shrunk. A report shows no more at first.
const MAX_SHRUNK_CAUSES: usize = 6;
const MAX_FIELDS_TRIED: usize = 40;

/// Tries each example without each of its fields, and then without more and more of those that did
/// not matter. Each round is one run on each side, whatever the number of causes.
pub(super) async fn shrink_examples(
    runner: &mut FollowUpRunner<'_, '_>,
    causes: &mut [SnapshotCause],
) -> JobResult<()> {
    let mut shrinking = Vec::new();
    for cause in causes.iter_mut().take(MAX_SHRUNK_CAUSES) {
        if let [step] = cause.example.case.steps.as_slice()
            && let Some(payload) = &step.input
        {
            let mut paths = field_paths(payload);
            paths.truncate(MAX_FIELDS_TRIED);
            shrinking.push((cause, paths));
        }
    }

    let mut cases = Vec::new();
    for (cause, paths) in &shrinking {
        cases.extend(paths.chunks(1).map(|path| example_without(cause, path)));
    }
    let differences = try_cases(runner, cases).await?;

    let mut cases = Vec::new();
    for (cause, paths) in &mut shrinking {
        paths
            .retain(|path| find_showing(cause, std::slice::from_ref(path), &differences).is_some());
        cases.extend((1..=paths.len()).map(|count| example_without(cause, &paths[..count])));
    }
    let differences = try_cases(runner, cases).await?;

    for (cause, paths) in shrinking {
        let mut counts = (1..=paths.len()).rev();
        if let Some(smallest) =
            counts.find_map(|count| find_showing(cause, &paths[..count], &differences))
        {
            cause.example = smallest.clone();
        }
    }
    Ok(())
}

fn example_without(cause: &SnapshotCause, paths: &[String]) -> SnapshotCase {
    let mut case = cause.example.case.clone();
    for payload in case.steps.iter_mut().filter_map(|step| step.input.as_mut()) {
        *payload = without_fields(payload, paths);
    }
    case
}

/// Returns the difference of the example without these fields, if it still shows the cause.
fn find_showing<'a>(
    cause: &SnapshotCause,
    paths: &[String],
    differences: &'a [StepDifference],
) -> Option<&'a StepDifference> {
    let case = example_without(cause, paths);
    differences
        .iter()
        .find(|difference| difference.case == case && cause.shows_in(difference))
}

/// These cases have samples of their own, so that they add nothing to the report's counts.
async fn try_cases(
    runner: &mut FollowUpRunner<'_, '_>,
    cases: Vec<SnapshotCase>,
) -> JobResult<Vec<StepDifference>> {
    let mut samples = runner.new_samples();
    runner
        .run_in_turn([cases.clone(), cases.clone(), cases], &mut samples)
        .await?;
    Ok(samples.find_differences()?)
}
