//! A watch that replays some saved runs again on every save.

use std::path::PathBuf;

use super::round_loop::{RoundInterruption, WatchRound, run_rounds, start_watcher};
use crate::analysis::diff::RunSetDiff;
use crate::base::error::UserError;
use crate::engine::events::{RequestOutcome, WatchEvent, WatchStage};
use crate::engine::jobs::context::JobContext;
use crate::engine::jobs::front_link::{FrontLink, JobResult};
use crate::engine::jobs::launch::load_recordings;

/// Builds and replays in rounds until the user stops the watch.
pub async fn watch_and_replay(
    run_dirs: &[PathBuf],
    context: &JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    let watcher = start_watcher(context, link).await?;
    if !watcher.has_build_files {
        let error =
            UserError::new("--watch needs a Beacon whose files can change, such as a checkout")
                .with_fix("give --beacon a checkout or a folder");
        return Err(error.into());
    }
    let run_round =
        async |round: &mut WatchRound| replay_once(run_dirs, context, round, link).await;
    run_rounds(watcher, context, link, run_round).await
}

async fn replay_once(
    run_dirs: &[PathBuf],
    first_context: &JobContext,
    round: &mut WatchRound,
    link: &FrontLink,
) -> Result<(), RoundInterruption> {
    // The user may have saved a file that changes how runs are judged, such as a known gap.
    let mut context = first_context.reload()?;
    context.launcher.options.cancel = round.cancel.clone();
    round.build_if_stale(&context.launcher, link).await?;

    let recordings = load_recordings(&context.verifier()?, run_dirs)?;
    let progress = link.progress();
    let planning = context.launcher.plan_replays(&recordings, &progress);
    let round_link = link.for_round(&round.cancel);
    let batch = round_link.run_whole_batch(planning).await;
    if round.cancel.is_cancelled() {
        return Err(RoundInterruption::of_cancelled_round(link));
    }

    link.send_watch_event(WatchEvent::StageFinished {
        stage: WatchStage::Replay,
        batch: batch?,
        changes: RunSetDiff::default(),
    })
    .await;
    Ok(())
}
