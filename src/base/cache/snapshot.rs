//! Keeps private copies, called snapshots, of the executables under test, so that a rebuild cannot
//! change a program while runs are using it.
//!
//! Each snapshot is named after its hash. Snapshots that have not been used recently are deleted.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::executable::{
    CachedExecutable, SEAL_EXTENSION, is_intact, persist_and_seal, seal_path, write_temp_executable,
};
use super::stamp::{FileStamp, StampedDigest};
use super::{read_cached_json, sha256, write_cached_json};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};

/// The folder in the cache that holds the snapshots.
const SNAPSHOT_FOLDER: &str = "builds";
/// The folder in the cache that records the last known hash of each original executable, so that an
/// unchanged one is not copied again.
const SOURCE_DIGEST_FOLDER: &str = "seen";

/// A condition under which snapshots are deleted.
struct SnapshotPruneRule {
    /// How many of the most recently used snapshots the rule leaves alone.
    keep_count: usize,
    /// How long any other snapshot may go unused. One that was used more recently may belong to a
    /// command that is still running.
    max_idle_time: Duration,
}

/// A snapshot is deleted if either rule applies to it. The second rule limits the disk space when
/// many builds are tested within a few hours.
const PRUNE_RULES: [SnapshotPruneRule; 2] = [
    SnapshotPruneRule {
        keep_count: 12,
        max_idle_time: Duration::from_hours(6),
    },
    SnapshotPruneRule {
        keep_count: 30,
        max_idle_time: Duration::from_mins(30),
    },
];

/// Returns a snapshot of the executable at `source`, copying the file unless it is unchanged since
/// its last snapshot. Fails if the file changes while it is being copied. After a copy, old
/// snapshots are deleted.
pub fn snapshot_executable(cache: &Path, source: &Path) -> Result<CachedExecutable> {
    let cannot_read = format!("cannot read {}", source.display());
    let mut file = File::open(source).context(&cannot_read)?;
    let stamp = FileStamp::from_metadata(&file.metadata().context(&cannot_read)?);

    let source_digest_path = cache
        .join(SOURCE_DIGEST_FOLDER)
        .join(sha256(source.as_os_str().as_encoded_bytes()));
    if let Some(last_digest) = read_cached_json::<StampedDigest>(&source_digest_path)
        && last_digest.stamp == stamp
        && let Some(snapshot) = find_snapshot_by_hash(cache, &last_digest.sha256)
    {
        return Ok(snapshot);
    }

    let snapshot_folder = cache.join(SNAPSHOT_FOLDER);
    // The hash is not known yet. `new` is a dummy name, of which only the folder is used.
    let (temp_file, sha256) = write_temp_executable(&mut file, &snapshot_folder.join("new"))
        .suggest_fix("free some space there, or set BEACON_SANDBOX_CACHE to another folder")?;
    let stamp_after_copy = FileStamp::from_metadata(&file.metadata().context(&cannot_read)?);
    if stamp_after_copy != stamp {
        let message = format!("{} changed while it was being read", source.display());
        return Err(UserError::new(message).with_fix("wait for its build to finish, and try again"));
    }

    let path = snapshot_folder.join(&sha256);
    // Replacing an intact file would detach it from the guests (the disposable machines of runs in
    // progress) that have it mounted.
    if !is_intact(&path, Some(&sha256)) {
        persist_and_seal(temp_file, &path, &sha256)?;
    }
    mark_used(&path);

    let source_digest = StampedDigest {
        stamp,
        sha256: sha256.clone(),
    };
    write_cached_json(&source_digest_path, &source_digest)?;
    prune_snapshots(&snapshot_folder);
    Ok(CachedExecutable { path, sha256 })
}

/// Returns the snapshot that has this hash, and marks it as used. Returns `None` if there is no
/// such snapshot, or if it is damaged.
pub fn find_snapshot_by_hash(cache: &Path, sha256: &str) -> Option<CachedExecutable> {
    let path = cache.join(SNAPSHOT_FOLDER).join(sha256);
    if !is_intact(&path, Some(sha256)) {
        return None;
    }
    mark_used(&path);
    Some(CachedExecutable {
        path,
        sha256: sha256.to_owned(),
    })
}

/// Records that a snapshot was used now, by setting the modification time of its seal. The seal is
/// the hidden file beside it that holds its hash.
fn mark_used(snapshot: &Path) {
    if let Ok(seal) = File::open(seal_path(snapshot)) {
        let _ = seal.set_modified(SystemTime::now());
    }
}

/// Returns how long ago a snapshot was last used, or `None` if that cannot be determined. A
/// snapshot that has no seal counts as last used when it was written.
fn idle_time(snapshot: &Path) -> Option<Duration> {
    let metadata = seal_path(snapshot)
        .metadata()
        .or_else(|_| snapshot.metadata())
        .ok()?;
    metadata.modified().ok()?.elapsed().ok()
}

/// Deletes the snapshots to which one of [`PRUNE_RULES`] applies. Errors are ignored.
fn prune_snapshots(snapshot_folder: &Path) {
    let Ok(entries) = std::fs::read_dir(snapshot_folder) else {
        return;
    };
    let mut by_idle_time: Vec<(Duration, PathBuf)> = Vec::new();
    for entry in entries.flatten() {
        let path = entry.path();
        let is_seal = path
            .extension()
            .is_some_and(|extension| extension == SEAL_EXTENSION);
        if !is_seal && let Some(idle_time) = idle_time(&path) {
            by_idle_time.push((idle_time, path));
        }
    }
    by_idle_time.sort();

    for rule in &PRUNE_RULES {
        for (idle_time, path) in by_idle_time.iter().skip(rule.keep_count) {
            if *idle_time > rule.max_idle_time {
                let _ = std::fs::remove_file(path);
                let _ = std::fs::remove_file(seal_path(path));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    use super::*;

    /// Waits long enough for the next change to a file to get a different timestamp.
    fn wait_for_file_clock_tick() {
        std::thread::sleep(Duration::from_millis(20));
    }

    #[test]
    fn a_snapshot_that_is_damaged_at_the_same_size_or_not_executable_is_repaired() {
        let cache = tempfile::tempdir().unwrap();
        let source = cache.path().join("beacon");
        fs::write(&source, "one").unwrap();
        let snapshot = snapshot_executable(cache.path(), &source).unwrap().path;

        wait_for_file_clock_tick();
        fs::write(&snapshot, "two").unwrap();
        let repaired = snapshot_executable(cache.path(), &source).unwrap().path;
        assert_eq!(fs::read(repaired).unwrap(), b"one");

        wait_for_file_clock_tick();
        fs::set_permissions(&snapshot, Permissions::from_mode(0o644)).unwrap();
        let repaired = snapshot_executable(cache.path(), &source).unwrap().path;
        assert_eq!(repaired.metadata().unwrap().mode() & 0o777, 0o755);
    }

    #[test]
    fn a_rebuild_of_the_same_size_and_date_is_noticed() {
        let cache = tempfile::tempdir().unwrap();
        let source = cache.path().join("beacon");
        fs::write(&source, "one").unwrap();
        let date = source.metadata().unwrap().modified().unwrap();
        let first = snapshot_executable(cache.path(), &source).unwrap();

        let rebuilt = cache.path().join("next");
        fs::write(&rebuilt, "two").unwrap();
        File::open(&rebuilt).unwrap().set_modified(date).unwrap();
        fs::rename(rebuilt, &source).unwrap();

        let second = snapshot_executable(cache.path(), &source).unwrap();
        assert_eq!(second.sha256, sha256("two"));
        assert_eq!(fs::read(first.path).unwrap(), b"one");
    }
}
