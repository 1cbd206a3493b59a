//! The cache folder, which holds downloaded programs and copies of the builds under test.
//!
//! Files in it are written atomically and verified again when they change, and several processes
//! can share the folder safely.

mod executable;
mod snapshot;
mod stamp;

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

pub use self::executable::{
    CachedExecutable, is_intact, store_executable, unpack_executables, write_temp_executable,
};
pub use self::snapshot::{find_snapshot_by_hash, snapshot_executable};
pub use self::stamp::FileStamp;
use crate::base::error::{ErrorContext, Result, SuggestFix};
use crate::base::host::{TEMP_FILE_PREFIX, write_atomically};
use crate::base::lock::FolderLock;
use crate::base::progress::ProgressReporter;

/// Returns the SHA-256 of `content` in lower-case hex.
pub fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

/// Reads a JSON file whose content can be computed or fetched again. Returns `None` if the file is
/// missing or malformed.
pub fn read_cached_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let json = std::fs::read(path).ok()?;
    serde_json::from_slice(&json).ok()
}

/// Writes `value` to a JSON file atomically, creating the folder if necessary.
pub fn write_cached_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec(value).context("cannot encode a cache record as JSON")?;
    write_atomically(path, &json)
}

/// Runs blocking file work on a separate thread, so that it does not stall async tasks.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .unexpected("a background task failed")?
}

/// Locks a cache folder, waiting for any other process that is filling it, and then deletes the
/// temporary files that a killed process left there.
pub async fn lock_and_clean_folder(
    folder: &Path,
    progress: &ProgressReporter,
) -> Result<FolderLock> {
    let lock = FolderLock::acquire_for_long_work(folder, progress)
        .await
        .suggest_fix("make it writable, or set BEACON_SANDBOX_CACHE to another folder")?;

    // Errors are ignored, because a leftover file only wastes space.
    if let Ok(entries) = std::fs::read_dir(folder) {
        for entry in entries.flatten() {
            let name = entry.file_name();
            if name.to_string_lossy().starts_with(TEMP_FILE_PREFIX) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }
    Ok(lock)
}
