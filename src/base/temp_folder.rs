//! Temporary folders that are removed even when a signal ends the process.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// How many times to try to remove a folder at exit. Another thread may still be adding files to
/// it.
const MAX_REMOVAL_ATTEMPTS: usize = 20;

/// The path of every [`TempFolder`] that has not been dropped.
static LIVE_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn lock_live_folders() -> MutexGuard<'static, Vec<PathBuf>> {
    LIVE_FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A temporary folder, which is removed with its contents when this value is dropped.
#[derive(Debug)]
pub struct TempFolder(PathBuf);

impl TempFolder {
    /// Creates a folder in the system's temporary directory.
    pub fn new() -> io::Result<Self> {
        Self::new_in(&std::env::temp_dir(), "beacon-sandbox-")
    }

    /// Creates a folder in `parent`, with a name that starts with `prefix`. Use this for content
    /// that will be renamed into `parent`, because a rename cannot cross file systems.
    pub fn new_in(parent: &Path, prefix: &str) -> io::Result<Self> {
        // Locking first means that the cleanup at exit cannot miss the new folder.
        let mut live_folders = lock_live_folders();
        let path = tempfile::Builder::new()
            .prefix(prefix)
            .tempdir_in(parent)?
            .keep();
        live_folders.push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
        lock_live_folders().retain(|path| *path != self.0);
    }
}

/// Removes every temporary folder. This must be the last thing that the process does, because any
/// thread that creates or drops a [`TempFolder`] afterwards blocks for ever.
pub fn remove_all_before_exit() {
    let live_folders = lock_live_folders();
    for path in live_folders.iter() {
        for _ in 0..MAX_REMOVAL_ATTEMPTS {
            if std::fs::remove_dir_all(path).is_ok() || !path.exists() {
                break;
            }
        }
    }
    // The lock is never released, so that no other thread can create another folder.
    std::mem::forget(live_folders);
}

/// Makes SIGHUP, SIGINT and SIGTERM remove every temporary folder before they end the process in
/// the usual way. Use this in a command that has nothing else to clean up.
pub fn remove_all_on_signal() -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    std::thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().next() {
            remove_all_before_exit();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}
