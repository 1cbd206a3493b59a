//! Taking turns with other instances. The lock is on a folder itself, so it leaves no file and needs no free space.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use super::error::{ErrorContext, Result, UserError};
use super::progress::ProgressReporter;

const EDIT_TIMEOUT: Duration = Duration::from_secs(30);
const EDIT_POLL: Duration = Duration::from_millis(5);
/// The other instance may be downloading, or building both programs.
const LONG_WORK_TIMEOUT: Duration = Duration::from_hours(2);
const LONG_WORK_POLL: Duration = Duration::from_millis(50);
/// A shorter wait is not worth a message.
const QUIET_WAIT: Duration = Duration::from_secs(1);

/// The right to change a folder, until it is dropped or the process ends.
pub struct FolderLock(File);

impl FolderLock {
    /// For a change that takes a moment. It creates the folder if need be.
    pub fn acquire_for_edit(folder: &Path) -> Result<Self> {
        let lock = Self::open(folder)?;
        let began = Instant::now();
        while lock.is_held_elsewhere() {
            if began.elapsed() > EDIT_TIMEOUT {
                return Err(gave_up(folder));
            }
            std::thread::sleep(EDIT_POLL);
        }
        Ok(lock)
    }

    /// For a download or a build. It polls, so that dropping the future ends the wait.
    pub async fn acquire_for_long_work(folder: &Path, progress: &ProgressReporter) -> Result<Self> {
        let lock = Self::open(folder)?;
        let began = Instant::now();
        let mut has_told = false;
        while lock.is_held_elsewhere() {
            if began.elapsed() > LONG_WORK_TIMEOUT {
                return Err(gave_up(folder));
            }
            if began.elapsed() > QUIET_WAIT && !has_told {
                progress.report_line(format!(
                    "waiting for another beacon-sandbox, which is working in {}",
                    folder.display()
                ));
                has_told = true;
            }
            tokio::time::sleep(LONG_WORK_POLL).await;
        }
        Ok(lock)
    }

    fn open(folder: &Path) -> Result<Self> {
        let opened = std::fs::create_dir_all(folder).and_then(|()| File::open(folder));
        opened
            .map(Self)
            .context(format!("cannot write in {}", folder.display()))
    }

    /// Takes the lock if it is free. Some network file systems have no locks, and work there goes on without one.
    fn is_held_elsewhere(&self) -> bool {
        matches!(self.0.try_lock(), Err(TryLockError::WouldBlock))
    }
}

impl Drop for FolderLock {
    /// A child that was just forked shares the descriptor, so closing it may not be enough.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn gave_up(folder: &Path) -> UserError {
    UserError::new(format!(
        "another process has kept {} locked for too long",
        folder.display()
    ))
    .with_fix("let the other beacon-sandbox finish, or stop it")
}
