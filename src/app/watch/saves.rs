//! Noticing that a source, a rule or a scenario was saved.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc;

use crate::base::cache;
use crate::base::problem::{Advise, Context, Result};
use crate::beacon::checkout::Checkout;
use crate::beacon::origin::Origin;
use crate::beacon::{Part, freshness};

/// An editor saves in several steps, between which the file is missing or empty.
const SETTLING: Duration = Duration::from_millis(60);
const RULES: &str = "rules";

/// The watch over a build's sources and a suite's folders.
pub struct Saves {
    watcher: RecommendedWatcher,
    /// The folders that are watched with all that is in them.
    folders: BTreeSet<PathBuf>,
    /// Suite folders that are not there yet.
    awaited: Vec<PathBuf>,
    touched: mpsc::UnboundedReceiver<PathBuf>,
    /// Touched, and not yet reported.
    pending: BTreeSet<PathBuf>,
    /// The hash of each file when it was last reported, so that a build which rewrites one starts no round.
    contents: HashMap<PathBuf, Option<String>>,
}

impl Saves {
    pub fn watch(origin: &Origin, suite_folders: &[PathBuf]) -> Result<Self> {
        let root = origin.sources().filter(|(_, commit)| commit.is_none()).map(|(checkout, _)| checkout.root.clone());
        let binaries = if let Origin::Folder(folder) = origin { Some(folder.clone()) } else { None };
        let sources = Part::BOTH.iter().flat_map(|part| Checkout::source_folders(*part)).chain([&RULES]);
        let sources = sources.filter_map(|folder| Some(root.as_ref()?.join(folder)));
        let folders: BTreeSet<PathBuf> =
            sources.chain(suite_folders.to_vec()).chain(binaries.clone()).filter(|folder| folder.is_dir()).collect();

        let (suites, (sender, touched)) = (suite_folders.to_vec(), mpsc::unbounded_channel());
        let matters = move |path: &PathBuf| {
            let inside = root.as_ref().and_then(|root| path.strip_prefix(root).ok()?.to_str());
            let is_data = suites.iter().any(|folder| path.starts_with(folder))
                || inside.is_some_and(|file| Path::new(file).starts_with(RULES));
            (is_data && is_data_file(path))
                || suites.iter().any(|folder| folder.starts_with(path))
                || inside.is_some_and(|file| Part::BOTH.iter().any(|part| freshness::is_source(*part, file)))
                || binaries
                    .as_ref()
                    .is_some_and(|folder| Part::BOTH.iter().any(|part| *path == folder.join(part.file_name())))
        };
        let handler = move |event: notify::Result<notify::Event>| {
            // Reading a file is an event too.
            let paths = event
                .into_iter()
                .filter(|event| !matches!(event.kind, EventKind::Access(_)))
                .flat_map(|event| event.paths);
            paths.filter(&matters).for_each(|path| _ = sender.send(path));
        };
        let advice = "raise the system's limit on watched files, such as fs.inotify.max_user_watches";
        let mut watcher = notify::recommended_watcher(handler).context("cannot watch for saves").advise(advice)?;
        for folder in &folders {
            watcher
                .watch(folder, RecursiveMode::Recursive)
                .context(format!("cannot watch {}", folder.display()))
                .advise(advice)?;
        }
        let awaited = suite_folders.iter().filter(|folder| !folders.contains(*folder)).cloned().collect();
        let mut saves = Self { watcher, folders, awaited, touched, pending: BTreeSet::new(), contents: HashMap::new() };
        saves.look_for_awaited();
        Ok(saves)
    }

    /// Watches each awaited folder that has come, and for the others the nearest folder around them.
    fn look_for_awaited(&mut self) {
        for folder in std::mem::take(&mut self.awaited) {
            let around = folder.ancestors().skip(1).find(|around| around.is_dir());
            if let Some(around) = around.filter(|around| !self.folders.iter().any(|whole| around.starts_with(whole))) {
                let _ = self.watcher.watch(around, RecursiveMode::NonRecursive);
            }
            if folder.is_dir() && self.watcher.watch(&folder, RecursiveMode::Recursive).is_ok() {
                self.pending.extend(data_files_in(&folder));
                self.folders.insert(folder);
            } else {
                self.awaited.push(folder);
            }
        }
    }

    /// Waits for the next files that are saved together. If it is dropped, none is lost.
    pub async fn next(&mut self) -> BTreeSet<PathBuf> {
        loop {
            let wait = if self.pending.is_empty() { Duration::MAX } else { SETTLING };
            match tokio::time::timeout(wait, self.touched.recv()).await {
                Ok(Some(path)) if path.is_dir() => self.look_for_awaited(),
                Ok(Some(path)) => _ = self.pending.insert(path),
                Ok(None) => std::future::pending().await,
                Err(_) => {
                    let mut saved = std::mem::take(&mut self.pending);
                    saved.retain(|path| {
                        let content = std::fs::read(path).ok().map(cache::sha256);
                        self.contents.insert(path.clone(), content.clone()) != Some(content)
                    });
                    if !saved.is_empty() {
                        return saved;
                    }
                }
            }
        }
    }
}

/// Of a suite's folder, and of its folders for gaps and mappings.
fn data_files_in(suite: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    entries(suite).flat_map(move |path| entries(&path).chain([path.clone()])).filter(|path| is_data_file(path))
}

fn is_data_file(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden
        && path.extension().is_some_and(|ending| {
            ["yaml", "yml", "json", "jsonl", "txt"].iter().any(|known| ending.eq_ignore_ascii_case(known))
        })
}
