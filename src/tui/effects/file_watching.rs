//! Tells the dashboard when the config file, the scenarios, the Beacon under test or the saved runs
//! change on disk.
//!
//! A [`FileWatcher`] is given a *lister*: a function that it calls again and again to learn which
//! files there are to watch, and which version each one has. A file has changed when its version
//! differs from the last one.

use std::collections::{BTreeSet, HashSet};
use std::fs::{DirEntry, Metadata};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::DashboardSender;
use crate::base::cache::run_blocking;
use crate::base::error::Result;
use crate::base::watcher::{FileWatcher, WatchList};
use crate::engine::jobs::{WatchedBuildFiles, add_suite_files};
use crate::engine::settings::config::UserConfigFile;
use crate::engine::settings::environment::RunEnvironment;
use crate::store;
use crate::tui::message::DashboardMessage;

/// Up to this many changed runs are read one by one. With more, listing all runs again is quicker.
const MAX_RUNS_TO_RELOAD_SINGLY: usize = 16;
/// A run counts as abandoned if it has no verdict and its folder has not changed for this long.
/// Writes inside that folder then no longer wake the watcher.
const ABANDONED_RUN_AGE: Duration = Duration::from_hours(24);

/// Sends a message for each change, until the task is aborted or a watcher fails.
pub async fn watch_for_changes(environment: RunEnvironment, sender: DashboardSender) {
    // Each kind of file has its own watcher, so that saving a run does not list Beacon's sources.
    let result = tokio::try_join!(
        watch_files(config_lister, &environment, &sender, |_| {
            DashboardMessage::ConfigChanged
        }),
        watch_files(suite_lister, &environment, &sender, |_| {
            DashboardMessage::SuiteChanged
        }),
        watch_files(build_lister, &environment, &sender, |_| {
            DashboardMessage::BuildChanged
        }),
        watch_files(saved_run_lister, &environment, &sender, |run_dirs| {
            runs_changed_message(&run_dirs, &environment)
        }),
    );
    if let Err(error) = result {
        let error = error.with_context("the dashboard will not notice changed files");
        sender.send(DashboardMessage::BackgroundError(error)).await;
    }
}

/// Watches one kind of file, and sends a message for each set of changed paths. Returns only if the
/// watcher fails.
async fn watch_files<Lister: FnMut() -> WatchList + Send + 'static>(
    make_lister: fn(RunEnvironment) -> Lister,
    environment: &RunEnvironment,
    sender: &DashboardSender,
    to_message: impl Fn(BTreeSet<PathBuf>) -> DashboardMessage,
) -> Result<()> {
    let environment = environment.clone();
    let mut watcher = run_blocking(move || FileWatcher::start(make_lister(environment))).await?;
    loop {
        let changed_paths = watcher.next_changes().await?;
        sender.send(to_message(changed_paths)).await;
    }
}

/// Returns a lister of the user's config file.
fn config_lister(environment: RunEnvironment) -> impl FnMut() -> WatchList {
    move || {
        let mut list = WatchList::default();
        list.add_file_by_content(&UserConfigFile::path(&environment.directories));
        list
    }
}

/// Returns a lister of the suite's files: the scenarios, the known gaps (faults that do not fail a
/// run) and the mappings (fields that were changed on purpose).
fn suite_lister(environment: RunEnvironment) -> impl FnMut() -> WatchList {
    move || {
        let mut list = WatchList::default();
        add_suite_files(
            &mut list,
            &environment.directories,
            environment.suite_path.as_deref(),
        );
        list
    }
}

/// Returns a lister of the sources and binaries of the Beacon under test. It lists nothing if that
/// Beacon cannot be found.
fn build_lister(environment: RunEnvironment) -> impl FnMut() -> WatchList {
    let mut build_files = WatchedBuildFiles::for_this_machine(&environment).ok();
    move || {
        let mut list = WatchList::default();
        if let Some(build_files) = &mut build_files {
            build_files.add_to(&mut list);
        }
        list
    }
}

/// Returns a lister of the runs' folders. A run counts as changed when it appears, when its
/// `meta.json` is written, when it gets its verdict, and when it is deleted.
fn saved_run_lister(environment: RunEnvironment) -> impl FnMut() -> WatchList {
    let runs_dir = environment.directories.expand_path(&environment.runs_dir);
    // Remembering these saves looking for each run's verdict file every time.
    let mut judged_run_dirs = HashSet::new();
    move || {
        let mut list = WatchList::default();
        list.add_folder(&runs_dir);
        let Ok(entries) = runs_dir.read_dir() else {
            return list;
        };

        for entry in entries.flatten() {
            if !entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                continue;
            }
            let run_dir = entry.path();
            if judged_run_dirs.contains(&run_dir) || run_dir.join(store::VERDICT).exists() {
                judged_run_dirs.insert(run_dir.clone());
                // The version is a constant, so from here on only deletion is a change.
                list.add_file_with_version(run_dir, store::VERDICT.to_owned());
                continue;
            }

            if !is_abandoned(&entry) {
                list.add_folder(&run_dir);
            }
            let meta_written_at = modification_time(run_dir.join(store::META).metadata());
            list.add_file_with_version(run_dir, format!("{meta_written_at:?}"));
        }
        list
    }
}

/// Whether a run's folder is known to have been unchanged for [`ABANDONED_RUN_AGE`].
fn is_abandoned(run_dir: &DirEntry) -> bool {
    let Some(modified_at) = modification_time(run_dir.metadata()) else {
        return false;
    };
    modified_at
        .elapsed()
        .is_ok_and(|age| age >= ABANDONED_RUN_AGE)
}

fn modification_time(metadata: io::Result<Metadata>) -> Option<SystemTime> {
    metadata.ok()?.modified().ok()
}

/// Returns a message that names the changed runs. If there are many, or one was deleted, it names
/// none, so that the whole history is read again.
fn runs_changed_message(
    run_dirs: &BTreeSet<PathBuf>,
    environment: &RunEnvironment,
) -> DashboardMessage {
    if run_dirs.len() > MAX_RUNS_TO_RELOAD_SINGLY || run_dirs.iter().any(|dir| !dir.is_dir()) {
        return DashboardMessage::RunsChanged(None);
    }

    // The watcher reports expanded paths. The History screen's paths start with `runs_dir` as the
    // user wrote it, so the two would not match.
    let history_paths = run_dirs
        .iter()
        .map(|dir| {
            environment
                .runs_dir
                .join(dir.file_name().unwrap_or_default())
        })
        .collect();
    DashboardMessage::RunsChanged(Some(history_paths))
}
