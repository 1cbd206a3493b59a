//! Executables in the cache folder: written atomically, checked when they change, and safe with two processes.

use std::fs::{File, Metadata, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::host::{create_temp_file_beside, write_atomically};
use crate::base::lock::FolderLock;
use crate::base::progress::ProgressReporter;

/// Beyond so many copies, those go that have been idle for so long. One used more recently may belong to a batch that
/// is still running.
const KEPT: [(usize, Duration); 2] = [(12, Duration::from_hours(6)), (30, Duration::from_mins(30))];

const CLOCK_TICK: Duration = Duration::from_millis(10);

/// An executable that nothing changes while we use it.
#[derive(Clone, Debug)]
pub struct CachedExecutable {
    pub path: PathBuf,
    pub sha256: String,
}

pub fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

/// A note that we can do without: a missing or broken one is made again.
pub fn read_cached_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

pub fn write_cached_json(path: &Path, note: &impl Serialize) -> Result<()> {
    write_atomically(
        path,
        &serde_json::to_vec(note).context("cannot encode a note")?,
    )
}

/// Runs file work off the async threads.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .context("a background task failed")?
}

/// Waits for any other process that is filling this folder, and clears what a killed one left.
pub async fn lock_and_clean_folder(
    folder: &Path,
    progress: &ProgressReporter,
) -> Result<FolderLock> {
    let lock = FolderLock::acquire_for_long_work(folder, progress)
        .await
        .suggest_fix("make it writable, or set BEACON_SANDBOX_CACHE to another folder")?;
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(".partial-") {
            let _ = std::fs::remove_file(entry.path());
        }
    }
    Ok(lock)
}

/// Copies `content` to an executable draft beside `destination`, and gives its SHA-256.
pub fn write_temp_executable(
    content: &mut impl Read,
    destination: &Path,
) -> Result<(NamedTempFile, String)> {
    let mut draft = create_temp_file_beside(destination)?;
    let mut digest = Sha256::new();
    let mut copy = || {
        let mut buffer = vec![0; 1 << 20];
        while let length @ 1.. = content.read(&mut buffer)? {
            digest.update(&buffer[..length]);
            draft.write_all(&buffer[..length])?;
        }
        draft
            .as_file()
            .set_permissions(Permissions::from_mode(0o755))
    };
    copy().context(format!("cannot write {}", destination.display()))?;
    Ok((draft, hex::encode(digest.finalize())))
}

fn publish(draft: NamedTempFile, destination: &Path, sha256: &str) -> Result<()> {
    let file = draft
        .persist(destination)
        .context(format!("cannot write {}", destination.display()))?;
    seal(destination, &file, sha256)
}

pub fn store_executable(content: &mut impl Read, path: &Path) -> Result<CachedExecutable> {
    let (draft, sha256) = write_temp_executable(content, path)?;
    publish(draft, path, &sha256)?;
    Ok(CachedExecutable {
        path: path.to_owned(),
        sha256,
    })
}

/// The note that says what an executable held when it was last hashed. Its date is that of the last use.
fn seal_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(
        ".{}.seal",
        path.file_name().unwrap_or_default().display()
    ))
}

fn seal(path: &Path, file: &File, sha256: &str) -> Result<()> {
    let stamp = FileStamp::from_metadata(
        &file
            .metadata()
            .context(format!("cannot read {}", path.display()))?,
    );
    write_cached_json(
        &seal_of(path),
        &StampedDigest {
            stamp,
            sha256: sha256.to_owned(),
        },
    )
}

/// Whether a cached executable is still what was written. It is hashed again only if the file has been touched, and
/// gets back a run bit that it has lost.
pub fn is_intact(path: &Path, sha256: Option<&str>) -> bool {
    let check = || {
        let (mut file, sealed) = (
            File::open(path).ok()?,
            read_cached_json::<StampedDigest>(&seal_of(path)),
        );
        let now = file.metadata().ok().filter(Metadata::is_file)?;
        let wanted = sha256.or(sealed.as_ref().map(|seen| seen.sha256.as_str()))?;
        if sealed.as_ref().is_some_and(|seen| {
            seen.stamp == FileStamp::from_metadata(&now) && seen.sha256 == wanted
        }) {
            return Some(());
        }
        let mut digest = Sha256::new();
        std::io::copy(&mut file, &mut digest).ok()?;
        (hex::encode(digest.finalize()) == wanted).then_some(())?;
        if now.mode() & 0o555 != 0o555 {
            file.set_permissions(Permissions::from_mode(0o755)).ok()?;
        }
        let _ = seal(path, &file, wanted);
        Some(())
    };
    let is_intact = check().is_some();
    if !is_intact && path.exists() {
        tracing::warn!(path = %path.display(), "a cached program is damaged, and will be replaced");
    }
    is_intact
}

/// Takes out of a `.tar.gz` each file to which `destination` gives a place.
pub fn unpack_executables(
    archive: &File,
    destination: impl Fn(&Path) -> Option<PathBuf>,
) -> Result<Vec<CachedExecutable>> {
    let (mut archive, mut unpacked) = (
        tar::Archive::new(flate2::read::GzDecoder::new(archive)),
        Vec::new(),
    );
    for entry in archive.entries().context("cannot unpack it")? {
        let mut entry = entry.context("cannot unpack it")?;
        let path = entry
            .path()
            .ok()
            .filter(|_| entry.header().entry_type().is_file());
        if let Some(path) = path.and_then(|path| destination(&path)) {
            unpacked.push(store_executable(&mut entry, &path)?);
        }
    }
    Ok(unpacked)
}

/// Changes whenever the file does: no program can set `ctime`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl FileStamp {
    pub fn from_metadata(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }

    /// When the file was last written, moved or linked.
    pub fn changed_at(self) -> SystemTime {
        let (seconds, nanoseconds) = self.changed;
        let since_1970 = Duration::new(
            seconds.try_into().unwrap_or(0),
            nanoseconds.try_into().unwrap_or(0),
        );
        SystemTime::UNIX_EPOCH + since_1970
    }

    /// A second write within one tick of the file system's clock keeps the stamp, so a file is read only after that.
    pub fn wait_for_next_tick(self) {
        if let Ok(age) = self.changed_at().elapsed() {
            std::thread::sleep(CLOCK_TICK.saturating_sub(age));
        }
    }
}

/// A file's digest, which holds as long as its stamp does.
#[derive(Serialize, Deserialize)]
struct StampedDigest {
    stamp: FileStamp,
    sha256: String,
}

/// A private copy of `source`, so that a rebuild cannot change what a batch is testing.
pub fn snapshot_executable(cache: &Path, source: &Path) -> Result<CachedExecutable> {
    let reading = format!("cannot read {}", source.display());
    let mut file = File::open(source).context(&reading)?;
    let stamp = FileStamp::from_metadata(&file.metadata().context(&reading)?);
    let copies = cache.join("builds");
    let note = cache
        .join("seen")
        .join(sha256(source.as_os_str().as_encoded_bytes()));
    if let Some(seen) = read_cached_json::<StampedDigest>(&note).filter(|seen| seen.stamp == stamp)
        && let path = copies.join(&seen.sha256)
        && is_intact(&path, Some(&seen.sha256))
    {
        mark_used(&path);
        return Ok(CachedExecutable {
            path,
            sha256: seen.sha256,
        });
    }
    let (draft, sha256) = write_temp_executable(&mut file, &copies.join("new"))
        .suggest_fix("free some space there, or set BEACON_SANDBOX_CACHE to another folder")?;
    if FileStamp::from_metadata(&file.metadata().context(&reading)?) != stamp {
        return Err(
            UserError::new(format!("{} changed while it was read", source.display()))
                .with_fix("let its build finish"),
        );
    }
    let path = copies.join(&sha256);
    // Replacing a file would detach it from the guests that have it mounted.
    if !is_intact(&path, Some(&sha256)) {
        publish(draft, &path, &sha256)?;
    }
    mark_used(&path);
    write_cached_json(
        &note,
        &StampedDigest {
            stamp,
            sha256: sha256.clone(),
        },
    )?;
    prune(&copies);
    Ok(CachedExecutable { path, sha256 })
}

/// The copy that [`snapshot`] once made of this content, if it is still there.
pub fn find_snapshot_by_hash(cache: &Path, sha256: &str) -> Option<CachedExecutable> {
    let path =
        Some(cache.join("builds").join(sha256)).filter(|path| is_intact(path, Some(sha256)))?;
    mark_used(&path);
    Some(CachedExecutable {
        path,
        sha256: sha256.to_owned(),
    })
}

fn mark_used(copy: &Path) {
    let _ = File::open(seal_of(copy)).and_then(|seal| seal.set_modified(SystemTime::now()));
}

fn prune(copies: &Path) {
    let idle_time = |copy: &Path| {
        seal_of(copy)
            .metadata()
            .or_else(|_| copy.metadata())
            .ok()?
            .modified()
            .ok()?
            .elapsed()
            .ok()
    };
    let paths = std::fs::read_dir(copies)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let programs = paths.filter(|path| path.extension().is_none_or(|ending| ending != "seal"));
    let mut idle: Vec<(Duration, PathBuf)> = programs
        .filter_map(|path| Some((idle_time(&path)?, path)))
        .collect();
    idle.sort();
    let surplus = KEPT.iter().flat_map(|(copies, time)| {
        idle.iter()
            .skip(*copies)
            .filter(move |(idle, _)| idle > time)
    });
    for (_, path) in surplus {
        let _ = (
            std::fs::remove_file(path),
            std::fs::remove_file(seal_of(path)),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_that_is_damaged_at_the_same_size_or_cannot_be_run_heals() {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("beacon");
        std::fs::write(&source, "one").unwrap();
        let copy = snapshot_executable(folder.path(), &source).unwrap().path;
        // The clock of a file system ticks coarsely.
        let after_a_tick = || std::thread::sleep(Duration::from_millis(20));

        after_a_tick();
        std::fs::write(&copy, "two").unwrap();
        assert_eq!(
            std::fs::read(snapshot_executable(folder.path(), &source).unwrap().path).unwrap(),
            b"one"
        );

        after_a_tick();
        std::fs::set_permissions(&copy, Permissions::from_mode(0o644)).unwrap();
        assert_eq!(
            snapshot_executable(folder.path(), &source)
                .unwrap()
                .path
                .metadata()
                .unwrap()
                .mode()
                & 0o777,
            0o755
        );
    }

    #[test]
    fn a_rebuild_of_the_same_size_and_date_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("beacon");
        std::fs::write(&source, "one").unwrap();
        let date = source.metadata().unwrap().modified().unwrap();
        let first = snapshot_executable(folder.path(), &source).unwrap();

        let rebuilt = folder.path().join("next");
        std::fs::write(&rebuilt, "two").unwrap();
        File::open(&rebuilt).unwrap().set_modified(date).unwrap();
        std::fs::rename(rebuilt, &source).unwrap();

        assert_eq!(
            snapshot_executable(folder.path(), &source).unwrap().sha256,
            sha256("two")
        );
        assert_eq!(std::fs::read(first.path).unwrap(), b"one");
    }
}
