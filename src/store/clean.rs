//! Chooses and deletes old saved runs, taking care to delete nothing that is not part of a run.

use std::collections::HashSet;
use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::files::ALL_RUN_FILES;
use super::history::{RunHistoryEntry, SavedRunStatus};
use super::new_run::is_in_progress;
use crate::base::error::{ErrorContext, Result, UserError};

/// Which saved runs to keep. A run is deleted only if neither limit keeps it.
#[derive(Clone, Copy, Debug, Default)]
pub struct RetentionPolicy {
    /// How many of the newest runs that have ended are kept.
    pub newest_count: usize,
    /// Runs that started less than this long ago are kept. `None` keeps no run for its age.
    pub younger_than: Option<Duration>,
}

impl RetentionPolicy {
    fn is_young_enough_to_keep(self, run: &RunHistoryEntry, now: Timestamp) -> bool {
        // A run that starts in the future counts as having just started.
        let age = Duration::try_from(now.duration_since(run.started)).unwrap_or_default();
        self.younger_than.is_some_and(|limit| age < limit)
    }
}

/// Returns the runs that have ended and that `policy` does not keep. `history` is newest first.
pub fn deletable_runs(
    history: &[RunHistoryEntry],
    policy: RetentionPolicy,
    now: Timestamp,
) -> Vec<&RunHistoryEntry> {
    history
        .iter()
        .filter(|run| run.status != SavedRunStatus::InProgress)
        .skip(policy.newest_count)
        .filter(|run| !policy.is_young_enough_to_keep(run, now))
        .collect()
}

/// Returns the folders in `runs_dir` that are not among the runs of `history`, sorted by name.
pub fn non_run_folders(runs_dir: &Path, history: &[RunHistoryEntry]) -> Vec<PathBuf> {
    let Ok(entries) = runs_dir.read_dir() else {
        return Vec::new();
    };
    let run_dirs: HashSet<&Path> = history.iter().map(|run| run.dir.as_path()).collect();
    let mut folders: Vec<PathBuf> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.is_dir() && !run_dirs.contains(path.as_path()))
        .collect();
    folders.sort();
    folders
}

/// Deletes a run's own files, and then its directory if nothing else is in it. Returns the paths of
/// anything that somebody else put there, which is left in place.
///
/// Fails if `dir` is a symbolic link, might not be a run, or is a run in progress.
pub fn delete_run(dir: &Path) -> Result<Vec<PathBuf>> {
    let is_real_directory = dir
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir());
    if !is_real_directory || RunHistoryEntry::read(dir).is_none() {
        let message = format!(
            "{} is not a run directory, so it was not deleted",
            dir.display()
        );
        return Err(UserError::new(message));
    }
    if is_in_progress(dir) {
        let message = format!("{} is still running", dir.display());
        return Err(UserError::new(message).with_fix("wait for it to end"));
    }

    delete_run_files(dir).context(format!("cannot delete {}", dir.display()))
}

/// Does the deleting for [`delete_run`], and returns the paths that were left.
fn delete_run_files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let entries: Vec<DirEntry> = dir.read_dir()?.collect::<io::Result<_>>()?;
    let (deletable, foreign): (Vec<_>, Vec<_>) = entries.into_iter().partition(can_delete_with_run);

    for entry in &deletable {
        std::fs::remove_file(entry.path())?;
    }
    if foreign.is_empty() {
        std::fs::remove_dir(dir)?;
    }
    Ok(foreign.iter().map(DirEntry::path).collect())
}

/// Whether an entry of a run's directory is deleted with the run. Any symbolic link is, because it
/// holds no data and is not followed.
fn can_delete_with_run(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().into_owned();
    // A `.partial-` file is left by an interrupted write, and `.DS_Store` by the macOS Finder.
    let has_known_name = ALL_RUN_FILES.contains(&name.as_str())
        || name.starts_with(".partial-")
        || name == ".DS_Store";
    entry
        .file_type()
        .is_ok_and(|file_type| file_type.is_symlink() || (file_type.is_file() && has_known_name))
}
