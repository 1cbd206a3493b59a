//! Locks that keep two instances of this program from changing the same folder at once.
//!
//! The lock is taken on the folder itself, so it leaves no file behind and needs no free space.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use super::error::{ErrorContext, Result, UserError};
use super::progress::ProgressReporter;

const EDIT_TIMEOUT: Duration = Duration::from_secs(30);
const EDIT_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// How long to wait for an instance that may be downloading, or building both of Beacon's programs.
const LONG_WORK_TIMEOUT: Duration = Duration::from_hours(2);
const LONG_WORK_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long to wait for a lock before telling the user about the wait.
const WAIT_NOTICE_DELAY: Duration = Duration::from_secs(1);

/// An exclusive lock on a folder, which is held until it is dropped or the process ends.
pub struct FolderLock(File);

impl FolderLock {
    /// Locks a folder for a brief change, creating the folder if necessary. Blocks the thread while
    /// the lock is held elsewhere, and fails after [`EDIT_TIMEOUT`].
    pub fn acquire_for_edit(folder: &Path) -> Result<Self> {
        let lock = Self::open_unlocked(folder)?;
        let started = Instant::now();
        while !lock.try_acquire() {
            if started.elapsed() > EDIT_TIMEOUT {
                return Err(timeout_error(folder));
            }
            std::thread::sleep(EDIT_POLL_INTERVAL);
        }
        Ok(lock)
    }

    /// Locks a folder for a download or a build, creating the folder if necessary. Fails after
    /// [`LONG_WORK_TIMEOUT`]. The lock is polled, so that dropping the future ends the wait.
    pub async fn acquire_for_long_work(folder: &Path, progress: &ProgressReporter) -> Result<Self> {
        let lock = Self::open_unlocked(folder)?;
        let started = Instant::now();
        let mut has_reported_wait = false;
        while !lock.try_acquire() {
            if started.elapsed() > LONG_WORK_TIMEOUT {
                return Err(timeout_error(folder));
            }
            if started.elapsed() > WAIT_NOTICE_DELAY && !has_reported_wait {
                progress.report_line(format!(
                    "waiting for another beacon-sandbox, which is working in {}",
                    folder.display()
                ));
                has_reported_wait = true;
            }
            tokio::time::sleep(LONG_WORK_POLL_INTERVAL).await;
        }
        Ok(lock)
    }

    fn open_unlocked(folder: &Path) -> Result<Self> {
        let handle = std::fs::create_dir_all(folder)
            .and_then(|()| File::open(folder))
            .context(format!("cannot write in {}", folder.display()))?;
        Ok(Self(handle))
    }

    /// Takes the lock if it is free, and returns false only if it is held elsewhere.
    ///
    /// Other errors count as success, because some network file systems have no locks, and work
    /// there must continue without one.
    fn try_acquire(&self) -> bool {
        !matches!(self.0.try_lock(), Err(TryLockError::WouldBlock))
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // A newly forked child shares the descriptor, so closing it may not release the lock.
        let _ = self.0.unlock();
    }
}

fn timeout_error(folder: &Path) -> UserError {
    UserError::new(format!(
        "another process has kept {} locked for too long",
        folder.display()
    ))
    .with_fix("let the other beacon-sandbox finish, or stop it")
}
