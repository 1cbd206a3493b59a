//! Deleting saved runs, and nothing else.

use std::collections::HashSet;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::ALL_RUN_FILES;
use super::history::{RunHistoryEntry, SavedRunStatus};
use crate::base::error::{ErrorContext, Result, UserError};

/// A run goes only if neither limit keeps it.
#[derive(Clone, Copy, Debug, Default)]
pub struct RetentionPolicy {
    pub newest_count: usize,
    pub younger_than: Option<Duration>,
}

/// The runs of a history that may go.
pub fn deletable_runs(
    history: &[RunHistoryEntry],
    keep: RetentionPolicy,
    now: Timestamp,
) -> Vec<&RunHistoryEntry> {
    let age = |run: &RunHistoryEntry| {
        Duration::try_from(now.duration_since(run.started)).unwrap_or_default()
    };
    let ended = history
        .iter()
        .filter(|run| run.status != SavedRunStatus::InProgress);
    ended
        .skip(keep.newest_count)
        .filter(|run| keep.younger_than.is_none_or(|limit| age(run) >= limit))
        .collect()
}

/// The folders in `runs_dir` that are not among its runs, in order of name.
pub fn non_run_folders(runs_dir: &Path, history: &[RunHistoryEntry]) -> Vec<PathBuf> {
    let runs: HashSet<&Path> = history.iter().map(|run| run.dir.as_path()).collect();
    let inside = runs_dir
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|item| item.path());
    let mut others: Vec<PathBuf> = inside
        .filter(|path| path.is_dir() && !runs.contains(path.as_path()))
        .collect();
    others.sort();
    others
}

/// Whether deleting a run may take this entry of its directory. A link holds no data, and is not followed.
fn goes_with_run(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().into_owned();
    let is_ours = ALL_RUN_FILES.contains(&name.as_str())
        || name.starts_with(".partial-")
        || name == ".DS_Store";
    entry
        .file_type()
        .is_ok_and(|kind| kind.is_symlink() || (kind.is_file() && is_ours))
}

/// Deletes a run's own files, and its directory if that empties it. Returns what somebody else put there, which stays.
///
/// Refuses a link, a directory that is not surely a run, and a run in progress.
pub fn delete_run(dir: &Path) -> Result<Vec<PathBuf>> {
    let is_directory = dir.symlink_metadata().is_ok_and(|found| found.is_dir());
    if !is_directory || RunHistoryEntry::read(dir).is_none() {
        return Err(UserError::new(format!(
            "{} is not a run directory, so it was left",
            dir.display()
        )));
    }
    if super::new_run::is_in_progress(dir) {
        return Err(
            UserError::new(format!("{} is still running", dir.display()))
                .with_fix("wait for it to end"),
        );
    }
    let delete_own_files = || -> std::io::Result<Vec<PathBuf>> {
        let entries: Vec<DirEntry> = dir.read_dir()?.collect::<std::io::Result<_>>()?;
        let (own, foreign): (Vec<_>, Vec<_>) = entries.into_iter().partition(goes_with_run);
        own.iter()
            .try_for_each(|entry| std::fs::remove_file(entry.path()))?;
        if foreign.is_empty() {
            std::fs::remove_dir(dir)?;
        }
        Ok(foreign.iter().map(DirEntry::path).collect())
    };
    delete_own_files().context(format!("cannot delete {}", dir.display()))
}
