//! Resolves a command-line argument, such as a path or `latest`, to the saved runs that it names.
//!
//! An argument can also name a batch, which is all the runs that one command started.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::entry::{RunHistoryEntry, SavedRunStatus};
use super::listing::{list_runs, runs_in_batch};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::store::archive;
use crate::store::files::{ALL_RUN_FILES, LOG, META};

/// The most names that are listed in the error for an ambiguous argument.
const MAX_LISTED_NAMES: usize = 4;

/// Returns the paths of the runs that `argument` names. It may be:
///
/// - a run's directory, or one of the files in it;
/// - an archive, or `ARCHIVE/RUN_NAME`;
/// - a folder of runs;
/// - `latest` or `latest-batch`, for the newest run in `runs_dir` that has ended, or its batch;
/// - the start of the name of a run or batch in `runs_dir`, or the digits that end a run's name.
///
/// Fails if it names nothing, or matches more than one name.
pub fn resolve_runs(runs_dir: &Path, argument: &Path) -> Result<Vec<PathBuf>> {
    if argument.is_file() {
        return Ok(resolve_file(argument));
    }
    let is_inside_archive = argument.parent().is_some_and(Path::is_file);
    if has_run_files(argument) || is_inside_archive {
        return Ok(vec![argument.to_owned()]);
    }
    if argument.is_dir() {
        return resolve_folder_of_runs(argument);
    }

    let name = argument.to_string_lossy();
    let run_dir = runs_dir.join(argument);
    if !name.is_empty() && has_run_files(&run_dir) {
        return Ok(vec![run_dir]);
    }
    resolve_partial_name(runs_dir, &name)
}

/// Returns the path of the one run that `argument` names. Fails if it names none or several.
pub fn resolve_single_run(runs_dir: &Path, argument: &Path) -> Result<PathBuf> {
    let mut run_paths = resolve_runs(runs_dir, argument)?;
    if run_paths.len() != 1 {
        let message = format!("`{}` matches {} runs", argument.display(), run_paths.len());
        return Err(UserError::new(message).with_fix("name one of them"));
    }
    Ok(run_paths.remove(0))
}

/// Whether a directory looks like a run. A damaged run counts too, so that it is reported and not
/// silently skipped.
fn has_run_files(dir: &Path) -> bool {
    dir.join(META).exists() || dir.join(LOG).exists()
}

/// Resolves one of a run's own files to the run's directory. Any other file is taken as an archive.
fn resolve_file(file: &Path) -> Vec<PathBuf> {
    let is_run_file = ALL_RUN_FILES.iter().any(|name| file.ends_with(name));
    if !is_run_file {
        return archive::list_runs(file);
    }
    match file.parent() {
        Some(run_dir) if run_dir != Path::new("") => vec![run_dir.to_owned()],
        _ => vec![PathBuf::from(".")],
    }
}

/// Returns the runs that are directly in `folder`, sorted by name. Fails if there are none.
fn resolve_folder_of_runs(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder
        .read_dir()
        .context(format!("cannot list {}", folder.display()))?;
    let mut run_dirs: Vec<PathBuf> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|dir| has_run_files(dir))
        .collect();
    if run_dirs.is_empty() {
        let message = format!(
            "{} contains no run: there is no {META} in it or its subfolders",
            folder.display()
        );
        return Err(UserError::new(message).with_fix("see `beacon-sandbox runs`"));
    }

    run_dirs.sort();
    Ok(run_dirs)
}

/// Resolves `latest`, `latest-batch` or part of a name, which must match exactly one run or batch.
fn resolve_partial_name(runs_dir: &Path, name: &str) -> Result<Vec<PathBuf>> {
    let history = list_runs(runs_dir)?;
    let matching_runs = find_matching_runs(&history, name);
    let matching_batches = find_matching_batches(&history, name);

    let mut matching_names: Vec<&str> = matching_runs.iter().map(|run| run.name.as_str()).collect();
    matching_names.extend(&matching_batches);
    if matching_names.is_empty() {
        let message = format!(
            "`{name}` is not a file, and is not the name of a run or batch in {}",
            runs_dir.display()
        );
        return Err(UserError::new(message).with_fix("see `beacon-sandbox runs`"));
    }
    if matching_names.len() > 1 {
        return Err(ambiguous_name_error(name, &matching_names));
    }

    let runs = match matching_batches.first() {
        Some(batch_name) => runs_in_batch(&history, batch_name),
        None => matching_runs,
    };
    Ok(runs.into_iter().map(|run| run.dir.clone()).collect())
}

fn find_matching_runs<'a>(history: &'a [RunHistoryEntry], name: &str) -> Vec<&'a RunHistoryEntry> {
    match name {
        "" | "latest-batch" => Vec::new(),
        "latest" => ended_runs(history).take(1).collect(),
        _ => {
            let suffix = format!("-{name}");
            history
                .iter()
                .filter(|run| run.name.starts_with(name) || run.name.ends_with(&suffix))
                .collect()
        }
    }
}

/// Returns the names of the batches that `name` could mean.
fn find_matching_batches<'a>(history: &'a [RunHistoryEntry], name: &str) -> BTreeSet<&'a str> {
    match name {
        "" | "latest" => BTreeSet::new(),
        "latest-batch" => ended_runs(history)
            .filter_map(|run| run.batch.as_deref())
            .take(1)
            .collect(),
        _ => history
            .iter()
            .filter_map(|run| run.batch.as_deref())
            .filter(|batch_name| batch_name.starts_with(name))
            .collect(),
    }
}

fn ended_runs(history: &[RunHistoryEntry]) -> impl Iterator<Item = &RunHistoryEntry> {
    history
        .iter()
        .filter(|run| run.status != SavedRunStatus::InProgress)
}

fn ambiguous_name_error(name: &str, matching_names: &[&str]) -> UserError {
    let listed_count = matching_names.len().min(MAX_LISTED_NAMES);
    let (listed, unlisted) = matching_names.split_at(listed_count);
    let mut message = format!("`{name}` is ambiguous: it matches {}", listed.join(", "));
    if !unlisted.is_empty() {
        message += &format!(" and {} more", unlisted.len());
    }
    UserError::new(message).with_fix("give more of the name")
}
