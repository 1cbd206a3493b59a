//! A copy of a run that may be damaged.

use std::path::PathBuf;

use crate::base::problem::{Context, Result};
use crate::base::scratch::Scratch;
use crate::store::{Evidence, FILES, SavedRun};

/// Each file is a link to the run's own until it is replaced, so the run itself never changes.
pub struct RunCopy(Scratch);

impl RunCopy {
    pub fn of(run: &SavedRun) -> Result<Self> {
        let link_all = || {
            let folder = Scratch::new()?;
            for file in FILES.into_iter().filter(|file| run.has(file)) {
                std::os::unix::fs::symlink(
                    std::path::absolute(run.file(file))?,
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
    pub fn evidence(&self, original: &SavedRun) -> Result<Evidence> {
        Ok(Evidence {
            is_masked: original.is_archive(),
            ..Evidence::read(&original.moved_to(self.0.path()))?
        })
    }
}
