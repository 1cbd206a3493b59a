//! Stores executables in the cache folder, and verifies them before they are used again.
//!
//! Each executable has a *seal*: a hidden JSON file beside it that records its hash and its
//! metadata at the time of hashing. While the metadata is unchanged, the file is not hashed again.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::stamp::{FileStamp, StampedDigest};
use super::{read_cached_json, write_cached_json};
use crate::base::error::{ErrorContext, Result};
use crate::base::host::create_temp_file_beside;

pub(super) const SEAL_EXTENSION: &str = "seal";
const EXECUTABLE_MODE: u32 = 0o755;
/// The permission bits that let every user read and execute a file.
const READ_AND_EXECUTE_BITS: u32 = 0o555;
const COPY_BUFFER_BYTES: usize = 1 << 20;

/// An executable in the cache folder. Nothing changes the file while we use it.
#[derive(Clone, Debug)]
pub struct CachedExecutable {
    pub path: PathBuf,
    /// The hash of the file's content, in lower-case hex.
    pub sha256: String,
}

/// Writes `content` to an executable at `path` atomically, and records its hash in a seal.
pub fn store_executable(content: &mut impl Read, path: &Path) -> Result<CachedExecutable> {
    let (temp_file, sha256) = write_temp_executable(content, path)?;
    persist_and_seal(temp_file, path, &sha256)?;
    Ok(CachedExecutable {
        path: path.to_owned(),
        sha256,
    })
}

/// Copies `content` to an executable temporary file in the folder of `destination`. Returns that
/// file and its SHA-256.
pub fn write_temp_executable(
    content: &mut impl Read,
    destination: &Path,
) -> Result<(NamedTempFile, String)> {
    let mut temp_file = create_temp_file_beside(destination)?;
    let sha256 = copy_as_executable(content, &mut temp_file)
        .context(format!("cannot write {}", destination.display()))?;
    Ok((temp_file, sha256))
}

/// Copies `content` into `file` and makes the file executable. Returns the content's SHA-256.
fn copy_as_executable(content: &mut impl Read, file: &mut NamedTempFile) -> io::Result<String> {
    let mut digest = Sha256::new();
    let mut buffer = vec![0; COPY_BUFFER_BYTES];
    loop {
        let length = content.read(&mut buffer)?;
        if length == 0 {
            break;
        }
        digest.update(&buffer[..length]);
        file.write_all(&buffer[..length])?;
    }

    file.as_file()
        .set_permissions(Permissions::from_mode(EXECUTABLE_MODE))?;
    Ok(hex::encode(digest.finalize()))
}

/// Renames a temporary file to `destination`, and writes the seal for it.
pub(super) fn persist_and_seal(
    temp_file: NamedTempFile,
    destination: &Path,
    sha256: &str,
) -> Result<()> {
    let file = temp_file
        .persist(destination)
        .context(format!("cannot write {}", destination.display()))?;
    write_seal(destination, &file, sha256)
}

/// Returns the path of an executable's seal, such as `.beacon.seal` for `beacon`.
pub(super) fn seal_path(executable: &Path) -> PathBuf {
    let name = executable.file_name().unwrap_or_default();
    executable.with_file_name(format!(".{}.{SEAL_EXTENSION}", name.display()))
}

/// Records that `file`, which is open at `path`, has this hash in its current state.
fn write_seal(path: &Path, file: &File, sha256: &str) -> Result<()> {
    let metadata = file
        .metadata()
        .context(format!("cannot read {}", path.display()))?;
    let seal = StampedDigest {
        stamp: FileStamp::from_metadata(&metadata),
        sha256: sha256.to_owned(),
    };
    write_cached_json(&seal_path(path), &seal)
}

/// Returns whether a cached executable exists and has the expected content.
///
/// If `expected_sha256` is `None`, the hash in the seal is expected, and a file with no seal is not
/// intact. The file is hashed only if its metadata has changed. If it is intact but has lost its
/// execute permission, that permission is restored.
pub fn is_intact(path: &Path, expected_sha256: Option<&str>) -> bool {
    let is_intact = verify_and_reseal(path, expected_sha256).unwrap_or(false);
    if !is_intact && path.exists() {
        tracing::warn!(path = %path.display(), "a cached program is damaged, and will be replaced");
    }
    is_intact
}

/// Returns whether the file has the expected hash. If the file had to be hashed and the hash
/// matches, this also repairs its permissions and renews its seal.
fn verify_and_reseal(path: &Path, expected_sha256: Option<&str>) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let seal = read_cached_json::<StampedDigest>(&seal_path(path));
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok(false);
    }

    let sealed_sha256 = seal.as_ref().map(|seal| seal.sha256.as_str());
    let Some(expected_sha256) = expected_sha256.or(sealed_sha256) else {
        return Ok(false);
    };
    if let Some(seal) = &seal
        && seal.stamp == FileStamp::from_metadata(&metadata)
        && seal.sha256 == expected_sha256
    {
        return Ok(true);
    }

    let mut digest = Sha256::new();
    io::copy(&mut file, &mut digest)?;
    if hex::encode(digest.finalize()) != expected_sha256 {
        return Ok(false);
    }

    if metadata.mode() & READ_AND_EXECUTE_BITS != READ_AND_EXECUTE_BITS {
        file.set_permissions(Permissions::from_mode(EXECUTABLE_MODE))?;
    }
    // If the seal cannot be renewed, the file is only hashed again next time.
    let _ = write_seal(path, &file, expected_sha256);
    Ok(true)
}

/// Extracts regular files from a `.tar.gz` archive, and stores them as cached executables.
///
/// `destination_for` receives each file's path in the archive, and returns where to store the file,
/// or `None` to skip it.
pub fn unpack_executables(
    archive: &File,
    destination_for: impl Fn(&Path) -> Option<PathBuf>,
) -> Result<Vec<CachedExecutable>> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(archive));
    let mut executables = Vec::new();
    for entry in archive.entries().context("cannot unpack it")? {
        let mut entry = entry.context("cannot unpack it")?;
        if !entry.header().entry_type().is_file() {
            continue;
        }
        let destination = entry.path().ok().and_then(|path| destination_for(&path));
        if let Some(destination) = destination {
            executables.push(store_executable(&mut entry, &destination)?);
        }
    }
    Ok(executables)
}
