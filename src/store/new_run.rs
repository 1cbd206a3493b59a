//! The directory of a run in progress.

use std::fs::{DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::files::META;
use super::json_file::write_json;
use super::meta::RunMeta;
use super::run_detection::CANARY_PREFIX;
use crate::base::error::{ErrorContext, Result, SuggestFix};
use crate::base::host::write_atomically;
use crate::base::secret::random_hex;

/// While this lives the directory is locked, so that `clean` and `verify` leave it alone.
#[derive(Debug)]
pub struct ActiveRunDirectory {
    path: PathBuf,
    canary: String,
    _lock: File,
}

impl ActiveRunDirectory {
    pub fn create(runs_dir: &Path, scenario_id: &str) -> Result<Self> {
        let create = || -> std::io::Result<Self> {
            std::fs::create_dir_all(runs_dir)?;
            loop {
                let digits = random_hex(12);
                let path =
                    std::path::absolute(runs_dir)?.join(format!("{scenario_id}-{}", &digits[4..]));
                match DirBuilder::new().mode(0o700).create(&path) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                    made => made?,
                }
                let lock = File::open(&path)?;
                // Some network file systems have no locks, and a run there is still worth having.
                let _ = lock.lock();
                return Ok(Self {
                    path,
                    canary: format!("{CANARY_PREFIX}{digits}"),
                    _lock: lock,
                });
            }
        };
        create()
            .context(format!("cannot create a run in {}", runs_dir.display()))
            .suggest_fix("choose another folder with --out")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A fresh canary, whose last digits end the directory's name.
    pub fn canary(&self) -> &str {
        &self.canary
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        write_atomically(&self.path.join(name), content.as_ref())
    }

    /// Removes the directory of a run that has saved nothing but its `meta.json`.
    pub fn discard(&self) {
        let _ = std::fs::remove_file(self.path.join(META))
            .and_then(|()| std::fs::remove_dir(&self.path));
    }

    pub fn write_meta(&self, meta: &RunMeta) -> Result<()> {
        write_json(&self.path.join(META), &meta.to_strings())
    }
}

/// Whether a live process is still writing this run.
pub(super) fn is_in_progress(dir: &Path) -> bool {
    File::open(dir).is_ok_and(|dir| {
        matches!(
            dir.try_lock_shared(),
            Err(std::fs::TryLockError::WouldBlock)
        )
    })
}

/// Such as `20260102-150405-9f3a`, in UTC.
pub fn new_batch_name() -> String {
    format!(
        "{}-{}",
        jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"),
        random_hex(4)
    )
}
