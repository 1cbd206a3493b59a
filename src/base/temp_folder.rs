//! Temporary files and folders that go even when a signal ends the process.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// Another thread may still be filling a folder while it is removed.
const REMOVALS: usize = 20;

static IN_USE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn in_use() -> MutexGuard<'static, Vec<PathBuf>> {
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A temporary folder, which is removed when dropped.
#[derive(Debug)]
pub struct TempFolder(PathBuf);

impl TempFolder {
    pub fn new() -> io::Result<Self> {
        Self::new_in(&std::env::temp_dir(), "beacon-sandbox-")
    }

    /// For what is then renamed into `folder`.
    pub fn new_in(folder: &Path, prefix: &str) -> io::Result<Self> {
        let mut in_use = in_use();
        let path = tempfile::Builder::new()
            .prefix(prefix)
            .tempdir_in(folder)?
            .keep();
        in_use.push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
        in_use().retain(|path| *path != self.0);
    }
}

/// Removes every folder, as the last thing that the process does. Any thread that makes or drops one then waits.
pub fn remove_all_before_exit() {
    let in_use = in_use();
    for path in in_use.iter() {
        (0..REMOVALS).any(|_| std::fs::remove_dir_all(path).is_ok() || !path.exists());
    }
    std::mem::forget(in_use);
}

/// For a command that has nothing else to tidy: a signal sweeps, and then ends the process as it would have.
pub fn remove_all_on_signal() -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let wait = move || {
        if let Some(signal) = signals.forever().next() {
            remove_all_before_exit();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().spawn(wait).map(drop)
}
