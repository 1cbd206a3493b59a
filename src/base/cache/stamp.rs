//! Detects that a file has changed from its metadata alone, without reading its content.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// The resolution that we assume for file system timestamps.
const FILE_CLOCK_TICK: Duration = Duration::from_millis(10);

/// The metadata that identifies one version of a file.
///
/// The stamp changes whenever the file does, because it includes `ctime`, which no program can set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStamp {
    inode: u64,
    size: u64,
    /// The file's `ctime`, as seconds and nanoseconds since 1970. Cache files store this pair.
    changed: (i64, i64),
}

impl FileStamp {
    pub fn from_metadata(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Returns when the file was last written, moved or linked.
    pub fn changed_at(self) -> SystemTime {
        let (seconds, nanoseconds) = self.changed;
        let since_1970 = Duration::new(
            seconds.try_into().unwrap_or(0),
            nanoseconds.try_into().unwrap_or(0),
        );
        SystemTime::UNIX_EPOCH + since_1970
    }

    /// Sleeps until the file system's clock has ticked since the file last changed.
    ///
    /// Call this before reading the file: a second write within the same tick would change the
    /// content but not the stamp.
    pub fn wait_for_next_tick(self) {
        if let Ok(age) = self.changed_at().elapsed() {
            std::thread::sleep(FILE_CLOCK_TICK.saturating_sub(age));
        }
    }
}

/// A file's hash, which stays valid for as long as the file has this stamp.
#[derive(Serialize, Deserialize)]
pub(super) struct StampedDigest {
    pub stamp: FileStamp,
    pub sha256: String,
}
