//! Notices that the config, the scenarios, the Beacon under test or the saved runs have changed on disk.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use super::DashboardSender;
use crate::base::cache::run_blocking;
use crate::base::error::Result;
use crate::base::watcher::{FileWatcher, WatchList};
use crate::engine::jobs::{WatchedBuildFiles, add_suite_files};
use crate::engine::settings::config::UserConfigFile;
use crate::engine::settings::environment::RunEnvironment;
use crate::store;
use crate::tui::message::DashboardMessage;

/// With more, listing all runs again is the quicker.
const MOST_NAMED_RUNS: usize = 16;
/// A run with no verdict that has been still for this long is not watched.
const LONGEST_RUN: Duration = Duration::from_hours(24);

/// Each kind of file has a watcher of its own, so that a batch's runs do not make us list the sources.
pub async fn watch_for_changes(environment: RunEnvironment, mailbox: DashboardSender) {
    let watched = tokio::try_join!(
        follow(config_files, &environment, &mailbox, |_| {
            DashboardMessage::ConfigChanged
        }),
        follow(suite_files, &environment, &mailbox, |_| {
            DashboardMessage::SuiteChanged
        }),
        follow(build_files, &environment, &mailbox, |_| {
            DashboardMessage::BuildChanged
        }),
        follow(saved_runs, &environment, &mailbox, |runs| runs_changed(
            runs,
            &environment
        )),
    );
    if let Err(problem) = watched {
        mailbox
            .send(DashboardMessage::BackgroundError(
                problem.with_context("changes on disk will not show"),
            ))
            .await;
    }
}

async fn follow<List: FnMut() -> WatchList + Send + 'static>(
    files_of: fn(RunEnvironment) -> List,
    environment: &RunEnvironment,
    mailbox: &DashboardSender,
    message_for: impl Fn(BTreeSet<PathBuf>) -> DashboardMessage,
) -> Result<()> {
    let environment = environment.clone();
    let mut watcher = run_blocking(move || FileWatcher::start(files_of(environment))).await?;
    loop {
        mailbox
            .send(message_for(watcher.next_changes().await?))
            .await;
    }
}

fn config_files(environment: RunEnvironment) -> impl FnMut() -> WatchList {
    move || {
        let mut list = WatchList::default();
        list.add_file_by_content(&UserConfigFile::path(&environment.directories));
        list
    }
}

fn suite_files(environment: RunEnvironment) -> impl FnMut() -> WatchList {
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

fn build_files(environment: RunEnvironment) -> impl FnMut() -> WatchList {
    let mut build = WatchedBuildFiles::for_this_machine(&environment).ok();
    move || {
        let mut list = WatchList::default();
        build.iter_mut().for_each(|build| build.add_to(&mut list));
        list
    }
}

/// A run changes when it appears, when its `meta.json` is written, when it gets its verdict, and when it goes.
fn saved_runs(environment: RunEnvironment) -> impl FnMut() -> WatchList {
    let folder = environment.directories.expand_path(&environment.runs_dir);
    let mut judged = HashSet::new();
    move || {
        let mut list = WatchList::default();
        list.add_folder(&folder);
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let run = entry.path();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                continue;
            }
            if judged.contains(&run) || run.join(store::VERDICT).exists() {
                judged.insert(run.clone());
                list.add_file_with_version(run, store::VERDICT.to_owned());
                continue;
            }
            let age = entry
                .metadata()
                .and_then(|folder| folder.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            if age.is_none_or(|age| age < LONGEST_RUN) {
                list.add_folder(&run);
            }
            let meta_written = run
                .join(store::META)
                .metadata()
                .and_then(|meta| meta.modified())
                .ok();
            list.add_file_with_version(run, format!("{meta_written:?}"));
        }
        list
    }
}

fn runs_changed(runs: BTreeSet<PathBuf>, environment: &RunEnvironment) -> DashboardMessage {
    let are_few = runs.len() <= MOST_NAMED_RUNS && runs.iter().all(|run| run.is_dir());
    let as_listed = |run: &PathBuf| {
        environment
            .runs_dir
            .join(run.file_name().unwrap_or_default())
    };
    DashboardMessage::RunsChanged(are_few.then(|| runs.iter().map(as_listed).collect()))
}
