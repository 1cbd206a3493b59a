//! Detects changes to files, for `run --watch`, `replay --watch` and the dashboard.
//!
//! An event from the operating system only triggers a rescan. The changes are found by listing the
//! files again and comparing the two lists. A folder that appears, moves or comes back therefore
//! needs no special handling, and a lost event does not lose a change.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use notify_debouncer_mini::notify::{self, RecommendedWatcher, RecursiveMode};
use notify_debouncer_mini::{Debouncer, new_debouncer};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::cache::{FileStamp, sha256};
use super::error::{ErrorContext, Result, SuggestFix, UserError};
use super::file::open_regular_file;

/// How long to wait after an event before rescanning. An editor saves in several steps, between
/// which the file is missing or empty.
const DEBOUNCE_DELAY: Duration = Duration::from_millis(60);
const WATCH_LIMIT_ADVICE: &str =
    "raise the system's limits on watched files, such as fs.inotify.max_user_watches";

/// The state of the watched files at one moment, and the folders in which they can change.
#[derive(Default)]
pub struct WatchList {
    /// The version of each file that exists. A version is any text that changes when the file does.
    versions: BTreeMap<PathBuf, String>,
    /// The folders whose events trigger a rescan.
    folders: BTreeSet<PathBuf>,
}

impl WatchList {
    /// Watches the direct entries of a folder. If the folder does not exist, its nearest existing
    /// ancestor is watched instead, so that its creation is noticed.
    pub fn add_folder(&mut self, folder: &Path) {
        if self.folders.contains(folder) {
            return;
        }
        if let Some(existing) = folder.ancestors().find(|ancestor| ancestor.is_dir()) {
            self.folders.insert(existing.to_owned());
        }
    }

    /// Watches an existing file. `version` is any text that changes when the file does.
    pub fn add_file_with_version(&mut self, path: PathBuf, version: String) {
        self.add_parent_folder(&path);
        self.versions.insert(path, version);
    }

    /// Watches a small file, which need not exist. Saving the same content again is not a change.
    pub fn add_file_by_content(&mut self, path: &Path) {
        self.add_file(path, hash_content(path).ok());
    }

    /// Watches a large file, which need not exist, by its metadata. Any write is a change.
    pub fn add_file_by_stamp(&mut self, path: &Path) {
        let version = path
            .metadata()
            .map(|metadata| format!("{:?}", FileStamp::from_metadata(&metadata)));
        self.add_file(path, version.ok());
    }

    /// Watches a file, and its target if it is a link. `version` is `None` if it cannot be read.
    fn add_file(&mut self, path: &Path, version: Option<String>) {
        self.add_parent_folder(path);
        if path.is_symlink()
            && let Ok(target) = path.canonicalize()
        {
            self.add_parent_folder(&target);
        }
        if let Some(version) = version {
            self.versions.insert(path.to_owned(), version);
        }
    }

    fn add_parent_folder(&mut self, path: &Path) {
        self.add_folder(path.parent().unwrap_or(path));
    }

    /// Returns the files that were added, removed or changed since the `previous` list.
    fn changed_since(&self, previous: &Self) -> BTreeSet<PathBuf> {
        let all_paths = self.versions.keys().chain(previous.versions.keys());
        all_paths
            .filter(|path| self.versions.get(*path) != previous.versions.get(*path))
            .cloned()
            .collect()
    }
}

fn hash_content(path: &Path) -> io::Result<String> {
    let mut content = Vec::new();
    io::copy(&mut open_regular_file(path)?, &mut content)?;
    Ok(sha256(content))
}

/// A message to the thread that watches the files.
enum FileWatchMessage {
    /// Something may have changed, so the files must be listed again.
    Rescan,
    /// The [`FileWatcher`] was dropped, so the thread must end.
    Stop,
}

/// A running watch that reports which files were saved, added or removed. Dropping it ends it.
pub struct FileWatcher {
    /// The changed files from each rescan, or the error that ended the watch.
    changes: UnboundedReceiver<Result<BTreeSet<PathBuf>>>,
    worker_messages: mpsc::Sender<FileWatchMessage>,
}

impl FileWatcher {
    /// Starts watching on a background thread. `list_files` is called once immediately, and again
    /// after each event. Every change that happens after this function returns is reported.
    pub fn start(list_files: impl FnMut() -> WatchList + Send + 'static) -> Result<Self> {
        let (worker_messages, message_receiver) = mpsc::channel();
        let (change_sender, changes) = unbounded_channel();
        let mut worker = FileWatchWorker {
            list_files,
            message_sender: worker_messages.clone(),
            debouncer: None,
        };
        // The folders are not known until the files are listed, so this first scan watches none. It
        // queues a second scan, which does.
        let initial_list = worker.rescan(&BTreeSet::new())?;

        let run_worker = move || {
            let result = worker.report_changes(initial_list, &message_receiver, &change_sender);
            if let Err(error) = result {
                let _ = change_sender.send(Err(error));
            }
        };
        std::thread::Builder::new()
            .spawn(run_worker)
            .context("cannot watch files for changes")?;
        Ok(Self {
            changes,
            worker_messages,
        })
    }

    /// Waits until files have changed, and returns their paths. Dropping the future loses no
    /// changes. An error means that the watch has ended.
    pub async fn next_changes(&mut self) -> Result<BTreeSet<PathBuf>> {
        let Some(first_changes) = self.changes.recv().await else {
            return Err(UserError::new("the file watcher stopped unexpectedly"));
        };
        let mut changed_paths = first_changes?;
        while let Ok(further_changes) = self.changes.try_recv() {
            changed_paths.extend(further_changes?);
        }
        Ok(changed_paths)
    }
}

impl Drop for FileWatcher {
    fn drop(&mut self) {
        let _ = self.worker_messages.send(FileWatchMessage::Stop);
    }
}

/// The state of the background thread behind a [`FileWatcher`].
struct FileWatchWorker<F> {
    list_files: F,
    /// The sender for this worker's own message queue, through which rescans are requested.
    message_sender: mpsc::Sender<FileWatchMessage>,
    /// The current subscription to the operating system's events, which lasts until it is dropped.
    debouncer: Option<Debouncer<RecommendedWatcher>>,
}

impl<F: FnMut() -> WatchList> FileWatchWorker<F> {
    /// Rescans on each request and sends the files that changed, until it is told to stop.
    fn report_changes(
        &mut self,
        mut previous: WatchList,
        messages: &mpsc::Receiver<FileWatchMessage>,
        changes: &UnboundedSender<Result<BTreeSet<PathBuf>>>,
    ) -> Result<()> {
        while let Ok(FileWatchMessage::Rescan) = messages.recv() {
            // This empties the queue, because one rescan serves all the requests in it.
            let must_stop = messages
                .try_iter()
                .any(|message| matches!(message, FileWatchMessage::Stop));
            if must_stop {
                break;
            }

            let current = self.rescan(&previous.folders)?;
            let changed_paths = current.changed_since(&previous);
            if !changed_paths.is_empty() {
                let _ = changes.send(Ok(changed_paths));
            }
            previous = current;
        }
        Ok(())
    }

    /// Watches `folders` and then lists the files. In that order, a change between the two steps
    /// cannot be missed.
    fn rescan(&mut self, folders: &BTreeSet<PathBuf>) -> Result<WatchList> {
        self.replace_watches(folders)?;
        let list = (self.list_files)();
        if list.folders != *folders {
            // A new folder is not watched yet, and may change again before it is.
            let _ = self.message_sender.send(FileWatchMessage::Rescan);
        }
        Ok(list)
    }

    /// Subscribes to the events of exactly these folders. Every watch is recreated, because a
    /// folder that was replaced has the same path but has lost its watch.
    fn replace_watches(&mut self, folders: &BTreeSet<PathBuf>) -> Result<()> {
        let message_sender = self.message_sender.clone();
        let request_rescan = move |_events| {
            let _ = message_sender.send(FileWatchMessage::Rescan);
        };
        let mut debouncer = new_debouncer(DEBOUNCE_DELAY, request_rescan)
            .context("cannot watch files for changes")
            .suggest_fix(WATCH_LIMIT_ADVICE)?;

        for folder in folders {
            let result = debouncer
                .watcher()
                .watch(folder, RecursiveMode::NonRecursive);
            // Any other error means that the folder is gone or unreadable, which the list shows.
            if let Err(error) = result
                && matches!(error.kind, notify::ErrorKind::MaxFilesWatch)
            {
                return Err(error)
                    .context(format!("cannot watch {}", folder.display()))
                    .suggest_fix(WATCH_LIMIT_ADVICE);
            }
        }
        self.debouncer = Some(debouncer);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::base::user_file;

    #[tokio::test]
    async fn changes_are_reported_in_a_folder_that_appears_moves_or_comes_back() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("outer");
        let moved_folder = root.path().join("away");
        let file = folder.join("inner/file");

        let watched_folder = folder.clone();
        let watched_file = file.clone();
        let mut watcher = FileWatcher::start(move || {
            let mut list = WatchList::default();
            list.add_folder(&watched_folder);
            list.add_file_by_content(&watched_file);
            list
        })
        .unwrap();

        let save = |text: &str| user_file::replace(&file, text.as_bytes()).unwrap();
        let steps: [&dyn Fn(); 7] = [
            &|| save("appears"),
            &|| fs::rename(&folder, &moved_folder).unwrap(),
            &|| fs::rename(&moved_folder, &folder).unwrap(),
            &|| save("after it came back"),
            &|| fs::remove_dir_all(&folder).unwrap(),
            &|| save("restored"),
            &|| save("after it was restored"),
        ];
        for (number, step) in steps.iter().enumerate() {
            step();
            // The timeout is reached only if the change is missed.
            let changed =
                tokio::time::timeout(Duration::from_secs(60), watcher.next_changes()).await;
            assert_eq!(
                changed,
                Ok(Ok(BTreeSet::from([file.clone()]))),
                "step {number}"
            );
        }
    }
}
