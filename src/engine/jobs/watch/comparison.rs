//! A watch that compares the work tree with its base again on every save.

use super::round_loop::{RoundInterruption, WatchRound, run_rounds, start_watcher};
use crate::engine::events::{RequestOutcome, WatchEvent};
use crate::engine::jobs::compare::{compare_builds, missing_checkout_error};
use crate::engine::jobs::context::JobContext;
use crate::engine::jobs::front_link::{FrontLink, JobError, JobResult};
use crate::engine::jobs::request::CompareRequest;
use crate::store::meta::ModelKind;

/// Sends each round's result as [`WatchEvent::Compared`], until the user stops the watch.
pub async fn watch_and_compare(
    request: CompareRequest,
    mut context: JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    // A comparison never uses a live model, so a choice of one is no reason to refuse the watch.
    context.launcher.choices.model = Some(ModelKind::Scripted);
    context.launcher.choices.require_no_cost("--watch")?;
    let watcher = start_watcher(&context, link).await?;
    let run_round =
        async |round: &mut WatchRound| compare_once(&request, &context, round, link).await;
    run_rounds(watcher, &context, link, run_round).await
}

async fn compare_once(
    request: &CompareRequest,
    first_context: &JobContext,
    round: &WatchRound,
    link: &FrontLink,
) -> Result<(), RoundInterruption> {
    let mut context = first_context.reload()?;
    context.launcher.options.cancel = round.cancel.clone();
    let result = compare_builds(request, context, &link.for_round(&round.cancel)).await;

    match result {
        // Whatever such a round found is about sources that are gone.
        _ if round.cancel.is_cancelled() => Err(RoundInterruption::of_cancelled_round(link)),
        Ok(RequestOutcome::Compared(comparison)) => {
            link.send_watch_event(WatchEvent::Compared(comparison))
                .await;
            Ok(())
        }
        Ok(RequestOutcome::MissingBuildToCompare) => Err(missing_checkout_error().into()),
        Ok(_) | Err(JobError::Stopped) => Err(RoundInterruption::Stopped),
        Err(JobError::Failed(error)) => Err(error.into()),
    }
}
