//! The `replay` job: gives a build of Beacon what the agent sent in some saved runs, without
//! running an agent. It does so once, or again whenever the user saves a file.

use std::path::PathBuf;

use super::context::JobContext;
use super::front_link::{FrontLink, JobError, JobResult};
use super::launch::load_recordings;
use super::request::ReplayRequest;
use super::watch::FileSaveWatcher;
use crate::analysis::diff::RunSetDiff;
use crate::base::error::UserError;
use crate::engine::events::{
    BatchResult, EngineEvent, FinishedBatch, RequestOutcome, WatchEvent, WatchStage,
};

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
        return replay_on_every_save(&request.run_dirs, &context, link).await;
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

/// Builds and replays in rounds until the user stops it. An error ends only its own round.
async fn replay_on_every_save(
    run_dirs: &[PathBuf],
    context: &JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    let launcher = &context.launcher;
    let suite_path = context.environment.suite_path.as_deref();
    let mut watcher = link
        .unless_stopped(FileSaveWatcher::start(launcher, suite_path))
        .await??;
    if !watcher.has_build_files {
        let error =
            UserError::new("--watch needs a Beacon whose files can change, such as a checkout")
                .with_fix("give --beacon a checkout or a folder");
        return Err(error.into());
    }

    let mut saved_files = Vec::new();
    for number in 1.. {
        link.wait_for_approval(|approval| {
            EngineEvent::Watch(WatchEvent::RoundStarting {
                number,
                saved_files,
                approval,
            })
        })
        .await?;

        let mut build_result = Ok(());
        if !launcher.choices.no_build {
            build_result = link
                .unless_stopped(launcher.build_if_stale(&link.progress()))
                .await?;
        }
        // The binaries' file metadata is read after the build, so that only a later build by the
        // user starts another round.
        let tested_binaries = watcher.binary_stamps();
        let round_result = match build_result {
            Ok(()) => replay_with_current_suite(run_dirs, context, link).await,
            Err(error) => Err(error.into()),
        };
        let event = match round_result {
            Ok(batch) => WatchEvent::StageFinished {
                stage: WatchStage::Replay,
                batch,
                changes: RunSetDiff::default(),
            },
            Err(JobError::Failed(error)) => WatchEvent::Failed(error),
            Err(JobError::Stopped) => break,
        };
        link.send_watch_event(event).await;
        if link.is_stopped() {
            break;
        }

        link.send_watch_event(WatchEvent::WaitingForSave).await;
        let saved = link
            .unless_stopped(watcher.wait_for_save_or_rebuild(&tested_binaries))
            .await??;
        saved_files = saved
            .iter()
            .map(|path| launcher.directories.abbreviate_path(path))
            .collect();
    }
    Ok(RequestOutcome::Stopped)
}

/// Reads the scenario suite again, and replays the runs. The user may have saved a file that
/// changes how they are judged, such as a known gap (an excused fault).
async fn replay_with_current_suite(
    run_dirs: &[PathBuf],
    first_context: &JobContext,
    link: &FrontLink,
) -> JobResult<FinishedBatch> {
    let context = first_context.reload()?;
    let recordings = load_recordings(&context.verifier()?, run_dirs)?;
    let progress = link.progress();
    let planned = link
        .unless_stopped(context.launcher.plan_replays(&recordings, &progress))
        .await??;
    link.run_batch(planned).await
}
