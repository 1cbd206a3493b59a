//! A copy of a run that may be damaged.

use std::path::PathBuf;

use crate::base::error::{ErrorContext, Result};
use crate::base::temp_folder::TempFolder;
use crate::store::{ALL_RUN_FILES, RunEvidence, SavedRun};

/// Each file is a link to the run's own until it is replaced, so the run itself never changes.
pub struct MutableRunCopy(TempFolder);

impl MutableRunCopy {
    pub fn from_run(run: &SavedRun) -> Result<Self> {
        let link_all = || {
            let folder = TempFolder::new()?;
            for file in ALL_RUN_FILES.into_iter().filter(|file| run.has_file(file)) {
                std::os::unix::fs::symlink(
                    std::path::absolute(run.file_path(file))?,
                    folder.path().join(file),
                )?;
            }
            std::io::Result::Ok(Self(folder))
        };
        link_all().context("cannot make a temporary copy of the run")
    }

    /// Removes a file, and gives the place where another can be written in its stead.
    pub fn remove(&self, file: &str) -> PathBuf {
        let path = self.0.path().join(file);
        let _ = std::fs::remove_file(&path);
        path
    }

    /// As it is now, with the `meta.json` that `original` had.
    pub fn read_evidence(&self, original: &SavedRun) -> Result<RunEvidence> {
        Ok(RunEvidence {
            is_masked: original.is_archive(),
            ..RunEvidence::read(&original.with_directory(self.0.path()))?
        })
    }
}
