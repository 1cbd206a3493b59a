//! Deleting saved runs, and nothing else.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::history::{Listed, Standing};
use crate::problem::{Context, Problem, Result};

/// A run goes only if neither limit keeps it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    pub newest: usize,
    pub younger_than: Option<Duration>,
}

/// The runs of a history that may go.
pub fn surplus(history: &[Listed], keep: Retention, now: Timestamp) -> Vec<&Listed> {
    let age = |run: &Listed| Duration::try_from(now.duration_since(run.started)).unwrap_or_default();
    let ended = history.iter().filter(|run| run.standing != Standing::InProgress);
    ended.skip(keep.newest).filter(|run| keep.younger_than.is_none_or(|limit| age(run) >= limit)).collect()
}

/// Refuses a link, a directory that is no run, and a run in progress. Links inside are not followed.
pub fn delete(dir: &Path) -> Result<()> {
    let is_directory = dir.symlink_metadata().is_ok_and(|found| found.is_dir());
    if !is_directory || Listed::read(dir).is_none() {
        return Err(Problem::new(format!("{} is not a run directory", dir.display())));
    }
    if super::new_run::in_progress(dir) {
        return Err(Problem::new(format!("{} is still running", dir.display())).fix("wait for it to end"));
    }
    std::fs::remove_dir_all(dir).context(format!("cannot delete {}", dir.display()))
}
