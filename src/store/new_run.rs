//! Creates the directory of a new run, and keeps it locked while the run is in progress.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::files::META;
use super::json_file::write_json;
use super::meta::RunMeta;
use super::run_detection::{CANARY_PREFIX, RUN_NAME_DIGITS};
use crate::base::error::{ErrorContext, Result, SuggestFix};
use crate::base::host::write_atomically;
use crate::base::secret::random_hex;

/// How many random hex digits a canary has. The canary is the random word that marks one run's
/// prompt and commands.
const CANARY_DIGITS: usize = 12;
/// How many random hex digits end the name of a batch.
const BATCH_NAME_DIGITS: usize = 4;
/// The permissions of a run's directory, which only its owner may enter.
const OWNER_ONLY_MODE: u32 = 0o700;

/// The directory of a run in progress. It stays locked until this value is dropped, so that the
/// `clean` and `verify` commands leave it alone.
#[derive(Debug)]
pub struct ActiveRunDirectory {
    path: PathBuf,
    canary: String,
    /// The open directory, which holds the lock.
    _lock: File,
}

impl ActiveRunDirectory {
    /// Creates and locks a directory with a new name, such as `s02-bash-command-1a2b3c4d`, in
    /// `runs_dir`. That folder is created too if it does not exist.
    pub fn create(runs_dir: &Path, scenario_id: &str) -> Result<Self> {
        Self::create_with_unused_name(runs_dir, scenario_id)
            .context(format!("cannot create a run in {}", runs_dir.display()))
            .suggest_fix("choose another folder with --out")
    }

    fn create_with_unused_name(runs_dir: &Path, scenario_id: &str) -> io::Result<Self> {
        std::fs::create_dir_all(runs_dir)?;
        loop {
            let canary_digits = random_hex(CANARY_DIGITS);
            let name_digits = &canary_digits[CANARY_DIGITS - RUN_NAME_DIGITS..];
            let path = std::path::absolute(runs_dir)?.join(format!("{scenario_id}-{name_digits}"));
            match DirBuilder::new().mode(OWNER_ONLY_MODE).create(&path) {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                Err(error) => return Err(error),
            }

            let directory = File::open(&path)?;
            // Some network file systems have no locks, and a run there is still worth having.
            let _ = directory.lock();
            return Ok(Self {
                path,
                canary: format!("{CANARY_PREFIX}{canary_digits}"),
                _lock: directory,
            });
        }
    }

    /// Returns the absolute path of the directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the run's canary: a random word for its prompt and commands, which no other run's
    /// log can contain. The directory's name ends in the canary's last digits.
    pub fn canary(&self) -> &str {
        &self.canary
    }

    /// Writes one of the run's files atomically.
    pub fn write(&self, file_name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        write_atomically(&self.path.join(file_name), content.as_ref())
    }

    /// Writes or replaces the run's `meta.json`.
    pub fn write_meta(&self, meta: &RunMeta) -> Result<()> {
        write_json(&self.path.join(META), &meta.to_strings())
    }

    /// Removes the directory of a run that has saved nothing but its `meta.json`. Errors are
    /// ignored.
    pub fn discard(&self) {
        if std::fs::remove_file(self.path.join(META)).is_ok() {
            let _ = std::fs::remove_dir(&self.path);
        }
    }
}

/// Whether a live process holds the lock on a run's directory, and so is still writing the run.
pub(super) fn is_in_progress(dir: &Path) -> bool {
    let Ok(directory) = File::open(dir) else {
        return false;
    };
    matches!(directory.try_lock_shared(), Err(TryLockError::WouldBlock))
}

/// Returns a name for a new batch, which is all the runs that one command starts. The name is the
/// time in UTC and a few random digits, such as `20260102-150405-9f3a`.
pub fn new_batch_name() -> String {
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    format!("{time}-{}", random_hex(BATCH_NAME_DIGITS))
}
