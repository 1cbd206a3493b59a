//! Makes a temporary copy of a saved run, whose files can be damaged without touching the run.
//! `verify --mutate` does this to test whether our checks notice the damage.

use std::io;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::base::error::{ErrorContext, Result};
use crate::base::temp_folder::TempFolder;
use crate::store::{ALL_RUN_FILES, RunEvidence, SavedRun};

/// A temporary copy of a run, which is deleted when this value is dropped.
///
/// Each file starts as a symbolic link to the original. To change one, first call
/// [`Self::remove_file`], because writing through the link would change the run itself.
pub struct MutableRunCopy {
    folder: TempFolder,
}

impl MutableRunCopy {
    pub fn from_run(run: &SavedRun) -> Result<Self> {
        let folder = link_run_files(run).context("cannot make a temporary copy of the run")?;
        Ok(Self { folder })
    }

    /// Removes a file from the copy, if it is there. Returns the path at which to write another.
    pub fn remove_file(&self, file_name: &str) -> PathBuf {
        let path = self.folder.path().join(file_name);
        // The error is ignored because the run may not have this file.
        let _ = std::fs::remove_file(&path);
        path
    }

    /// Reads the evidence from the copy's present files. The metadata is taken from `original.meta`
    /// in memory, and not from the copy's `meta.json`.
    pub fn read_evidence(&self, original: &SavedRun) -> Result<RunEvidence> {
        let mut evidence = RunEvidence::read(&original.with_directory(self.folder.path()))?;
        // The copy is a plain directory, but the secrets in its files are masked if they came from
        // an archive.
        evidence.is_masked = original.is_archive();
        Ok(evidence)
    }
}

/// Creates a temporary folder with a symbolic link to each of the run's files.
fn link_run_files(run: &SavedRun) -> io::Result<TempFolder> {
    let folder = TempFolder::new()?;
    for file_name in ALL_RUN_FILES {
        if run.has_file(file_name) {
            let original_path = std::path::absolute(run.file_path(file_name))?;
            symlink(original_path, folder.path().join(file_name))?;
        }
    }
    Ok(folder)
}
