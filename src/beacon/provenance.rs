//! A checkout's collector may have been downloaded instead of built. A marker file beside it then
//! names the release, so that `freshness` can compare the checkout's sources with that tag.
//!
//! The marker is `BINARY.provenance`, in the same format as the Go version of beacon-sandbox
//! writes. It holds the binary's size and date, so it stops matching once the binary is rebuilt.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::error::{ErrorContext, Result};
use crate::base::host::write_atomically;

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;

/// Records that `binary`, as it is at this moment, came from the release `tag`.
pub fn write_marker(binary: &Path, tag: &str) -> Result<()> {
    let text = marker_text(binary, tag).context(format!("cannot read {}", binary.display()))?;
    write_atomically(&marker_path(binary), text.as_bytes())
}

/// Returns the tag of the release that `binary` came from. Returns `None` if it has no marker, or
/// has been replaced since the marker was written.
pub fn read_release_tag(binary: &Path) -> Option<String> {
    let saved_text = std::fs::read_to_string(marker_path(binary)).ok()?;
    let tag = saved_text.lines().next()?.strip_prefix("release:")?;
    let expected_text = marker_text(binary, tag).ok()?;
    let is_same_binary = saved_text.lines().eq(expected_text.lines());
    is_same_binary.then(|| tag.to_owned())
}

fn marker_path(binary: &Path) -> PathBuf {
    binary.with_added_extension("provenance")
}

fn marker_text(binary: &Path, tag: &str) -> io::Result<String> {
    let metadata = binary.metadata()?;
    let size = metadata.len();
    let modified_nanoseconds =
        i128::from(metadata.mtime()) * NANOSECONDS_PER_SECOND + i128::from(metadata.mtime_nsec());
    Ok(format!(
        "release:{tag}\nsize:{size}\nmtime:{modified_nanoseconds}\n"
    ))
}
