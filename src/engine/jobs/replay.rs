//! The `replay` job: gives a build of Beacon what the agent sent in some saved runs, without
//! running an agent. It does so once, or again whenever the user saves a file.

use super::context::JobContext;
use super::front_link::{FrontLink, JobResult};
use super::launch::load_recordings;
use super::request::ReplayRequest;
use super::watch::watch_and_replay;
use crate::engine::events::{BatchResult, RequestOutcome};

/// Replays the saved runs as one batch, or with `--watch` once for each save.
pub async fn replay_runs(
    request: ReplayRequest,
    context: JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    // A run that cannot be replayed is reported before anything is built or watched.
    let recordings = load_recordings(&context.verifier()?, &request.run_dirs)?;
    let progress = link.progress();
    link.unless_stopped(context.launcher.build_first(request.build, &progress))
        .await??;
    if request.watch {
        return watch_and_replay(&request.run_dirs, &context, link).await;
    }

    let planned = link
        .unless_stopped(context.launcher.plan_replays(&recordings, &progress))
        .await??;
    let batch = link.run_batch(planned).await?;
    Ok(RequestOutcome::Batch(Box::new(BatchResult {
        batch,
        ..BatchResult::default()
    })))
}
