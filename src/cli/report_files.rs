//! The files that a command is asked to write its report to.

use std::path::{Path, PathBuf};

use crate::analysis::report::junit;
use crate::base::error::{ErrorContext, Result};
use crate::base::user_file;

const NO_RESULT: &str =
    "The last command that was to write this report is still running, or ended without a result.";

/// A file that a flag names, by its format.
#[derive(Clone, Debug)]
pub enum ReportFile {
    Junit(PathBuf),
    Markdown(PathBuf),
    Lcov(PathBuf),
}

impl ReportFile {
    /// Those of `--junit` and `--markdown` that were given.
    pub fn from_flags(junit: Option<&Path>, markdown: Option<&Path>) -> Vec<Self> {
        let junit = junit.map(|path| Self::Junit(path.to_owned()));
        junit
            .into_iter()
            .chain(markdown.map(|path| Self::Markdown(path.to_owned())))
            .collect()
    }

    /// Makes sure that an earlier report is not taken for that of a command which then fails or is killed.
    fn withdraw(&self) -> Result<()> {
        let (path, notice) = match self {
            Self::Junit(path) => (path, junit::render_no_result(NO_RESULT)?),
            Self::Markdown(path) => (
                path,
                format!("## beacon-sandbox has no result\n\n{NO_RESULT}\n"),
            ),
            Self::Lcov(path) => (path, "TN:no_result\n".to_owned()),
        };
        let file = user_file::resolve_regular_file(path)
            .context(format!("cannot write {}", path.display()))?;
        let Some(earlier) = file.filter(|file| file.metadata().is_ok_and(|file| file.len() > 0))
        else {
            return Ok(());
        };
        let Err(mut problem) = user_file::replace(path, notice.as_bytes()) else {
            return Ok(());
        };
        // A full disk has no room for the notice, but a rename needs none.
        let endings = (1..).map(|number| {
            if number == 1 {
                "old".to_owned()
            } else {
                format!("old{number}")
            }
        });
        let free_name = endings
            .map(|ending| earlier.with_added_extension(ending))
            .find(|name| !name.exists());
        if let Some(kept) = free_name
            && std::fs::rename(&earlier, &kept).is_ok()
        {
            problem.what += &format!("; the earlier report is now {}", kept.display());
        }
        Err(problem)
    }
}

/// Withdraws every one of them, and then gives the first failure.
pub fn invalidate_earlier_reports(files: &[ReportFile]) -> Result<()> {
    let outcomes: Vec<Result<()>> = files.iter().map(ReportFile::withdraw).collect();
    outcomes.into_iter().collect()
}
