//! Reading the scenarios, and noticing when their files change.

use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::{EventKind, RecursiveMode, Watcher as _};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::mailbox::{Mailbox, spawn};
use crate::base::problem::Result;
use crate::doctor::Environment;
use crate::scenario::Suite;
use crate::tui::message::Message;
use crate::tui::state::State;

/// An editor saves in several steps, between which the file is missing or empty.
const SETTLING: Duration = Duration::from_millis(60);

pub fn load(environment: &Environment) -> Result<Suite> {
    Suite::load(&environment.places, environment.suite.as_deref())
}

/// Watches folders, not files, since editors save by replacing the file.
#[derive(Default)]
pub struct Watcher {
    folders: Vec<PathBuf>,
    task: Option<AbortOnDropHandle<()>>,
}

impl Watcher {
    pub fn watch(&mut self, state: &State, mailbox: Mailbox) {
        let folders = state.picker.suite().map(|suite| suite.folders.clone());
        // While the suite cannot be read, the folders that it last had are where it will be mended.
        if self.task.is_none() || folders.as_ref().is_some_and(|folders| *folders != self.folders) {
            self.folders = folders.unwrap_or_default();
            self.task = Some(spawn(watch(self.folders.clone(), state.environment.places.cwd.clone(), mailbox)));
        }
    }
}

async fn watch(folders: Vec<PathBuf>, cwd: PathBuf, mailbox: Mailbox) {
    let (sender, mut changes) = mpsc::channel(1);
    let (own, inside) = (cwd.join("scenarios"), folders.clone());
    let matters = move |path: &Path| {
        let is_yaml = path
            .extension()
            .is_some_and(|ending| ["yaml", "yml", "txt"].iter().any(|yaml| ending.eq_ignore_ascii_case(yaml)));
        path == own || ((is_yaml || path.extension().is_none()) && inside.iter().any(|folder| path.starts_with(folder)))
    };
    let handler = move |event: notify::Result<notify::Event>| {
        // Reading the files is an event too.
        if event.is_ok_and(|event| {
            !matches!(event.kind, EventKind::Access(_)) && event.paths.iter().any(|path| matters(path))
        }) {
            let _ = sender.try_send(());
        }
    };
    // Without a watcher, files are still read again after the editor and before each batch.
    let Ok(mut watcher) = notify::recommended_watcher(handler) else { return };
    let with_subfolders = |folder: &PathBuf| [folder.clone(), folder.join("gaps"), folder.join("mappings")];
    let all: Vec<PathBuf> = folders.iter().flat_map(with_subfolders).chain([cwd]).collect();
    let mut watch_all = || all.iter().for_each(|folder| _ = watcher.watch(folder, RecursiveMode::NonRecursive));
    watch_all();
    while changes.recv().await.is_some() {
        tokio::time::sleep(SETTLING).await;
        // A subfolder may be new.
        watch_all();
        let _ = changes.try_recv();
        mailbox.send(Message::SuiteChanged).await;
    }
}
