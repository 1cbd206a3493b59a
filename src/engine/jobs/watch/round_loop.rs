//! The loop that every watch shares: one round at the start and one after each save. A newer save
//! cancels the round that is running.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::pin::pin;

use tokio_util::sync::CancellationToken;

use super::save_watcher::{BinaryStamps, FileSaveWatcher};
use crate::base::error::{Result, UserError};
use crate::engine::events::{EngineEvent, RequestOutcome, WatchEvent};
use crate::engine::jobs::context::JobContext;
use crate::engine::jobs::front_link::{FrontLink, JobError, JobResult};
use crate::engine::jobs::launch::BatchLauncher;

/// One round of a watch.
pub struct WatchRound {
    /// The saved files that the round has to test. The first round has none.
    pub saved_files: BTreeSet<PathBuf>,
    /// Whether the user has switched to another git branch since the last round.
    pub is_new_branch: bool,
    /// Cancelled by a newer save, or by a stop.
    pub cancel: CancellationToken,
    /// The file metadata of the binaries after the round's build. If it changes later, the user has
    /// built them by hand, which starts another round.
    pub tested_binaries: BinaryStamps,
}

impl WatchRound {
    /// Builds whatever is out of date, unless the user chose `--no-build`. `link` is that of the whole
    /// watch.
    pub async fn build_if_stale(
        &mut self,
        launcher: &BatchLauncher,
        link: &FrontLink,
    ) -> Result<(), RoundInterruption> {
        if launcher.choices.no_build {
            return Ok(());
        }
        let progress = link.progress();
        let building = self
            .cancel
            .run_until_cancelled(launcher.build_if_stale(&progress));
        let build_result = link.unless_stopped(building).await?;
        self.tested_binaries = self.tested_binaries.reread();
        match build_result {
            Some(result) => Ok(result?),
            None => Err(RoundInterruption::of_cancelled_round(link)),
        }
    }
}

/// Why a round ended early.
pub enum RoundInterruption {
    /// The user stopped the watch.
    Stopped,
    /// A newer save made the round pointless.
    Superseded,
    Failed(UserError),
}

impl RoundInterruption {
    /// Returns why a round's token was cancelled. `link` is that of the whole watch.
    pub fn of_cancelled_round(link: &FrontLink) -> Self {
        if link.is_stopped() {
            Self::Stopped
        } else {
            Self::Superseded
        }
    }
}

impl From<UserError> for RoundInterruption {
    fn from(error: UserError) -> Self {
        Self::Failed(error)
    }
}

impl From<JobError> for RoundInterruption {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Stopped => Self::Stopped,
            JobError::Failed(error) => Self::Failed(error),
        }
    }
}

/// Starts watching the files of the build and of the scenario suite.
pub async fn start_watcher(context: &JobContext, link: &FrontLink) -> JobResult<FileSaveWatcher> {
    let suite_path = context.environment.suite_path.as_deref();
    let starting = FileSaveWatcher::start(&context.launcher, suite_path);
    Ok(link.unless_stopped(starting).await??)
}

/// Calls `run_round` until the user stops the watch. An error ends only its own round.
pub async fn run_rounds(
    mut watcher: FileSaveWatcher,
    context: &JobContext,
    link: &FrontLink,
    mut run_round: impl AsyncFnMut(&mut WatchRound) -> Result<(), RoundInterruption>,
) -> JobResult<RequestOutcome> {
    let directories = &context.environment.directories;

    // A file stays here until a round that tests it has run to its end.
    let mut untested_files: BTreeSet<PathBuf> = BTreeSet::new();
    for number in 1.. {
        let saved_files = untested_files
            .iter()
            .map(|path| directories.abbreviate_path(path))
            .collect();
        link.wait_for_approval(|approval| {
            EngineEvent::Watch(WatchEvent::RoundStarting {
                number,
                saved_files,
                approval,
            })
        })
        .await?;

        let cancel = link.control.stop_token.child_token();
        let mut round = WatchRound {
            saved_files: untested_files.clone(),
            is_new_branch: watcher
                .git_head_file()
                .is_some_and(|head| untested_files.contains(head)),
            cancel: cancel.clone(),
            tested_binaries: watcher.binary_stamps(),
        };
        let (round_result, newer_saves) =
            run_until_saved(run_round(&mut round), &cancel, &mut watcher).await;
        let mut newer_saves = newer_saves?;
        match round_result {
            Ok(()) => untested_files.clear(),
            Err(RoundInterruption::Stopped) => break,
            Err(RoundInterruption::Superseded) => {
                link.send_watch_event(WatchEvent::Superseded).await
            }
            Err(RoundInterruption::Failed(error)) => {
                link.send_watch_event(WatchEvent::Failed(error)).await
            }
        }
        if link.is_stopped() {
            break;
        }

        if newer_saves.is_empty() {
            link.send_watch_event(WatchEvent::WaitingForSave).await;
            newer_saves = link
                .unless_stopped(watcher.wait_for_save_or_rebuild(&round.tested_binaries))
                .await??;
        }
        untested_files.extend(newer_saves);
    }
    Ok(RequestOutcome::Stopped)
}

/// Runs a round, and cancels it if a file is saved meanwhile. Returns the round's result, and the
/// files that were saved during it.
async fn run_until_saved<T>(
    round: impl Future<Output = T>,
    cancel: &CancellationToken,
    watcher: &mut FileSaveWatcher,
) -> (T, Result<BTreeSet<PathBuf>>) {
    let mut round = pin!(round);
    tokio::select! {
        round_result = &mut round => (round_result, Ok(BTreeSet::new())),
        newer_saves = watcher.wait_for_save() => {
            cancel.cancel();
            (round.await, newer_saves)
        }
    }
}
