//! Noticing that files have changed, for `run --watch`, `replay --watch` and the dashboard.
//!
//! The system's events only say that it is time to look. What changed is found by listing the files again and
//! comparing, so a folder that appears, moves or comes back needs no care of its own, and a lost event loses nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use notify_debouncer_mini::notify::{self, RecommendedWatcher, RecursiveMode};
use notify_debouncer_mini::{Debouncer, new_debouncer};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::cache::{FileStamp, sha256};
use super::error::{ErrorContext, Result, SuggestFix, UserError};
use super::file::open_regular_file;

/// An editor saves in several steps, between which the file is missing or empty.
const SETTLING: Duration = Duration::from_millis(60);
const LIMIT_ADVICE: &str =
    "raise the system's limits on watched files, such as fs.inotify.max_user_watches";

/// The files that matter at one moment, and the folders in which that can change.
#[derive(Default)]
pub struct WatchList {
    /// Each file that exists, with a text that changes when it does.
    versions: BTreeMap<PathBuf, String>,
    folders: BTreeSet<PathBuf>,
}

impl WatchList {
    /// Watches a folder's own entries. One that does not exist is awaited in the nearest folder that does.
    pub fn add_folder(&mut self, folder: &Path) {
        if !self.folders.contains(folder) {
            self.folders.extend(
                folder
                    .ancestors()
                    .find(|folder| folder.is_dir())
                    .map(Path::to_owned),
            );
        }
    }

    pub fn add_file_with_version(&mut self, path: PathBuf, version: String) {
        self.add_folder(path.parent().unwrap_or(&path));
        self.versions.insert(path, version);
    }

    /// For a small file, which may not exist. Saving it unchanged is no change.
    pub fn add_file_by_content(&mut self, path: &Path) {
        let mut content = Vec::new();
        let read =
            open_regular_file(path).and_then(|mut file| std::io::copy(&mut file, &mut content));
        self.add_file(path, read.ok().map(|_| sha256(content)));
    }

    /// For a large file, which may not exist. Any write is a change.
    pub fn add_file_by_stamp(&mut self, path: &Path) {
        self.add_file(
            path,
            path.metadata()
                .ok()
                .map(|metadata| format!("{:?}", FileStamp::from_metadata(&metadata))),
        );
    }

    fn add_file(&mut self, path: &Path, version: Option<String>) {
        self.add_folder(path.parent().unwrap_or(path));
        if path.is_symlink()
            && let Ok(target) = path.canonicalize()
        {
            self.add_folder(target.parent().unwrap_or(&target));
        }
        self.versions
            .extend(version.map(|version| (path.to_owned(), version)));
    }

    fn changed_since(&self, earlier: &Self) -> BTreeSet<PathBuf> {
        let paths = self.versions.keys().chain(earlier.versions.keys());
        paths
            .filter(|path| self.versions.get(*path) != earlier.versions.get(*path))
            .cloned()
            .collect()
    }
}

/// What wakes the watching thread.
enum FileWatchMessage {
    FileEvent,
    Stop,
}

/// Reports the files that were saved, added or removed. Dropping it ends the watch.
pub struct FileWatcher {
    changes: UnboundedReceiver<Result<BTreeSet<PathBuf>>>,
    wake: mpsc::Sender<FileWatchMessage>,
}

impl FileWatcher {
    /// `list_files` is called now and after each event. Every change after this returns is reported.
    pub fn start(list_files: impl FnMut() -> WatchList + Send + 'static) -> Result<Self> {
        let (wake, wakes) = mpsc::channel();
        let (sender, changes) = unbounded_channel();
        let mut lookout = FileWatchWorker {
            list_files,
            wake: wake.clone(),
            debouncer: None,
        };
        let first = lookout.look(BTreeSet::new())?;
        let watch = move || {
            if let Err(problem) = lookout.report_changes(first, &wakes, &sender) {
                let _ = sender.send(Err(problem));
            }
        };
        std::thread::Builder::new()
            .spawn(watch)
            .context("cannot watch for saves")?;
        Ok(Self { changes, wake })
    }

    /// Waits for the next changes. If it is dropped, none is lost. After an error the watch is over.
    pub async fn next_changes(&mut self) -> Result<BTreeSet<PathBuf>> {
        let ended = || UserError::new("the watch over the files has ended");
        let mut changed = self.changes.recv().await.ok_or_else(ended)??;
        while let Ok(more) = self.changes.try_recv() {
            changed.extend(more?);
        }
        Ok(changed)
    }
}

impl Drop for FileWatcher {
    fn drop(&mut self) {
        let _ = self.wake.send(FileWatchMessage::Stop);
    }
}

/// The watching thread's side of a [`Watcher`].
struct FileWatchWorker<F> {
    list_files: F,
    wake: mpsc::Sender<FileWatchMessage>,
    debouncer: Option<Debouncer<RecommendedWatcher>>,
}

impl<F: FnMut() -> WatchList> FileWatchWorker<F> {
    fn report_changes(
        &mut self,
        mut earlier: WatchList,
        wakes: &mpsc::Receiver<FileWatchMessage>,
        changes: &UnboundedSender<Result<BTreeSet<PathBuf>>>,
    ) -> Result<()> {
        while let Ok(FileWatchMessage::FileEvent) = wakes.recv() {
            if wakes
                .try_iter()
                .any(|wake| matches!(wake, FileWatchMessage::Stop))
            {
                break;
            }
            let now = self.look(earlier.folders.clone())?;
            let changed = now.changed_since(&earlier);
            if !changed.is_empty() {
                let _ = changes.send(Ok(changed));
            }
            earlier = now;
        }
        Ok(())
    }

    /// Watches first and lists second, so that nothing can change unseen between the two.
    fn look(&mut self, folders: BTreeSet<PathBuf>) -> Result<WatchList> {
        self.watch_only(&folders)?;
        let list = (self.list_files)();
        if list.folders != folders {
            // A new folder may have changed again before it was watched.
            let _ = self.wake.send(FileWatchMessage::FileEvent);
        }
        Ok(list)
    }

    /// Starts afresh each time: a folder that was replaced has the same path, and has lost its watch.
    fn watch_only(&mut self, folders: &BTreeSet<PathBuf>) -> Result<()> {
        let wake = self.wake.clone();
        let mut debouncer = new_debouncer(SETTLING, move |_| {
            drop(wake.send(FileWatchMessage::FileEvent))
        })
        .context("cannot watch for saves")
        .suggest_fix(LIMIT_ADVICE)?;
        for folder in folders {
            // Any other error is of a folder that is gone or unreadable, which the next list shows.
            if let Err(error) = debouncer
                .watcher()
                .watch(folder, RecursiveMode::NonRecursive)
                && matches!(error.kind, notify::ErrorKind::MaxFilesWatch)
            {
                return Err(error)
                    .context(format!("cannot watch {}", folder.display()))
                    .suggest_fix(LIMIT_ADVICE);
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

    #[tokio::test]
    async fn a_folder_that_appears_moves_or_comes_back_is_seen_with_later_saves_in_it() {
        let root = tempfile::tempdir().unwrap();
        let (outer, away) = (root.path().join("outer"), root.path().join("away"));
        let file = outer.join("inner/file");
        let (watched_folder, watched_file) = (outer.clone(), file.clone());
        let mut watcher = FileWatcher::start(move || {
            let mut list = WatchList::default();
            list.add_folder(&watched_folder);
            list.add_file_by_content(&watched_file);
            list
        })
        .unwrap();
        let save = |text: &str| super::super::user_file::replace(&file, text.as_bytes()).unwrap();
        let steps: [&dyn Fn(); 7] = [
            &|| save("appears"),
            &|| fs::rename(&outer, &away).unwrap(),
            &|| fs::rename(&away, &outer).unwrap(),
            &|| save("after it came back"),
            &|| fs::remove_dir_all(&outer).unwrap(),
            &|| save("restored"),
            &|| save("after it was restored"),
        ];
        for (number, step) in steps.iter().enumerate() {
            step();
            // Only a change that is missed reaches the limit.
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
