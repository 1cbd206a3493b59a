//! Invalidates the report files of an earlier command before a new one starts. If the new command
//! then fails or is killed, an old passing report cannot be mistaken for its result.

use std::path::{Path, PathBuf};

use crate::analysis::report::junit;
use crate::base::error::{ErrorContext, Result};
use crate::base::user_file;

/// The message that replaces an earlier report.
const NO_RESULT_MESSAGE: &str =
    "The last command that was to write this report is still running, or ended without a result.";

/// A file that `--junit`, `--markdown` or `--lcov` asks a command to write.
#[derive(Clone, Debug)]
pub enum ReportFile {
    Junit(PathBuf),
    Markdown(PathBuf),
    Lcov(PathBuf),
}

impl ReportFile {
    /// Returns a file for each of the flags `--junit` and `--markdown` that was given.
    pub fn from_flags(junit: Option<&Path>, markdown: Option<&Path>) -> Vec<Self> {
        let mut files = Vec::new();
        if let Some(path) = junit {
            files.push(Self::Junit(path.to_owned()));
        }
        if let Some(path) = markdown {
            files.push(Self::Markdown(path.to_owned()));
        }
        files
    }

    fn path(&self) -> &Path {
        match self {
            Self::Junit(path) | Self::Markdown(path) | Self::Lcov(path) => path,
        }
    }

    /// Returns a report in this file's format which says that there is no result.
    fn no_result_report(&self) -> Result<String> {
        match self {
            Self::Junit(_) => junit::render_no_result(NO_RESULT_MESSAGE),
            Self::Markdown(_) => Ok(format!(
                "## beacon-sandbox has no result\n\n{NO_RESULT_MESSAGE}\n"
            )),
            // An LCOV file with only a test name (`TN`), and no coverage.
            Self::Lcov(_) => Ok("TN:no_result\n".to_owned()),
        }
    }

    /// Replaces the file by a report that there is no result. A file that is missing, empty or not
    /// a regular file is left alone. If the replacement cannot be written, this tries to rename the
    /// file, and fails.
    fn invalidate(&self) -> Result<()> {
        let path = self.path();
        let replacement = self.no_result_report()?;
        let regular_file = user_file::resolve_regular_file(path)
            .context(format!("cannot write {}", path.display()))?;
        let Some(earlier_report) = regular_file else {
            return Ok(());
        };
        if !earlier_report.metadata().is_ok_and(|file| file.len() > 0) {
            return Ok(());
        }

        let Err(mut error) = user_file::replace(path, replacement.as_bytes()) else {
            return Ok(());
        };
        // A full disk has no room for the replacement, but a rename needs none.
        let backup_path = unused_backup_path(&earlier_report);
        if std::fs::rename(&earlier_report, &backup_path).is_ok() {
            error.what += &format!("; the earlier report is now {}", backup_path.display());
        }
        Err(error)
    }
}

/// Returns the first of `PATH.old`, `PATH.old2`, `PATH.old3` and so on that does not exist.
fn unused_backup_path(path: &Path) -> PathBuf {
    let mut backup_path = path.with_added_extension("old");
    let mut number = 1;
    while backup_path.exists() {
        number += 1;
        backup_path = path.with_added_extension(format!("old{number}"));
    }
    backup_path
}

/// Replaces each existing file by a report that there is no result. It tries every file even if one
/// fails, and then returns the first error.
pub fn invalidate_earlier_reports(files: &[ReportFile]) -> Result<()> {
    let mut first_error = None;
    for file in files {
        if let Err(error) = file.invalidate() {
            first_error.get_or_insert(error);
        }
    }
    match first_error {
        Some(error) => Err(error),
        None => Ok(()),
    }
}
