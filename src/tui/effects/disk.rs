//! Notices that the config, the Beacon under test or the saved runs have changed on disk.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc;

use super::Mailbox;
use crate::beacon::checkout::Checkout;
use crate::beacon::origin::Origin;
use crate::beacon::{Part, freshness};
use crate::doctor::Environment;
use crate::sandbox::Arch;
use crate::store;
use crate::tui::message::Message;

/// A save or a build touches its files in several steps.
const SETTLING: Duration = Duration::from_millis(120);
/// With more, listing all runs again is the quicker.
const MOST_NAMED_RUNS: usize = 16;

/// The places that matter.
struct Scene {
    config: PathBuf,
    runs: PathBuf,
    checkout: Option<PathBuf>,
    binaries: Vec<PathBuf>,
}

impl Scene {
    fn of(environment: &Environment) -> Self {
        let origin = environment.choices.origin(&environment.places).ok();
        let binaries =
            origin.iter().flat_map(|origin| Part::BOTH.map(|part| origin.binary(part, Arch::HOST))).flatten().collect();
        let checkout = if let Some(Origin::Checkout(checkout)) = origin { Some(checkout.root) } else { None };
        Self {
            config: environment.places.config.clone(),
            runs: environment.places.resolve(&environment.runs),
            checkout,
            binaries,
        }
    }

    fn is_config(&self, path: &Path) -> bool {
        self.config.starts_with(path) || ["config.yaml", "config.yml"].iter().any(|name| self.config.join(name) == path)
    }

    fn is_build(&self, path: &Path) -> bool {
        let inside = self.checkout.as_ref().and_then(|root| path.strip_prefix(root).ok()?.to_str());
        let is_source =
            |file: &str| file == ".git/HEAD" || Part::BOTH.iter().any(|part| freshness::is_source(*part, file));
        inside.is_some_and(is_source) || self.binaries.iter().any(|binary| binary.starts_with(path))
    }

    /// The run that a path is, or whose verdict it is.
    fn run_of<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let run = if path.ends_with(store::VERDICT) { path.parent()? } else { path };
        let is_hidden = run.file_name()?.as_encoded_bytes().starts_with(b".");
        (run.parent() == Some(&self.runs) && !is_hidden).then_some(run)
    }

    /// A folder that is not there yet is awaited in the nearest one that is. One that cannot be watched is read anew
    /// before each batch all the same.
    fn watch_folders(&self, watcher: &mut RecommendedWatcher) {
        let git = self.checkout.iter().map(|root| root.join(".git"));
        let binaries = self.binaries.iter().filter_map(|binary| binary.parent().map(Path::to_owned));
        let sources = self.source_folders();
        for folder in [self.config.clone(), self.runs.clone()].into_iter().chain(git).chain(binaries) {
            let nearest = folder.ancestors().find(|folder| folder.is_dir());
            let unwatched = nearest.filter(|folder| !sources.iter().any(|source| folder.starts_with(source)));
            unwatched.into_iter().for_each(|folder| _ = watcher.watch(folder, RecursiveMode::NonRecursive));
        }
    }

    fn source_folders(&self) -> Vec<PathBuf> {
        let folders = Part::BOTH.iter().flat_map(|part| Checkout::source_folders(*part));
        folders.filter_map(|folder| Some(self.checkout.as_ref()?.join(folder))).collect()
    }
}

pub async fn watch(environment: Environment, mailbox: Mailbox) {
    let (sender, mut touched) = mpsc::unbounded_channel();
    let handler = move |event: notify::Result<notify::Event>| {
        // Reading a file is an event too.
        let events = event.into_iter().filter(|event| !matches!(event.kind, EventKind::Access(_)));
        events.flat_map(|event| event.paths).for_each(|path| _ = sender.send(path));
    };
    let (scene, Ok(mut watcher)) = (Scene::of(&environment), notify::recommended_watcher(handler)) else { return };
    scene.source_folders().iter().for_each(|folder| _ = watcher.watch(folder, RecursiveMode::Recursive));
    scene.watch_folders(&mut watcher);
    while let Some(first) = touched.recv().await {
        tokio::time::sleep(SETTLING).await;
        let paths: BTreeSet<PathBuf> =
            [first].into_iter().chain(std::iter::from_fn(|| touched.try_recv().ok())).collect();
        scene.watch_folders(&mut watcher);
        if paths.iter().any(|path| scene.is_config(path)) {
            mailbox.send(Message::ConfigChanged).await;
        }
        if paths.iter().any(|path| scene.is_build(path)) {
            mailbox.send(Message::BuildChanged).await;
        }
        let mut runs: BTreeSet<PathBuf> =
            paths.iter().filter_map(|path| scene.run_of(path)).map(Path::to_owned).collect();
        let is_folder_new = paths.iter().any(|path| scene.runs.starts_with(path));
        runs.extend(
            scene.runs.read_dir().into_iter().filter(|_| is_folder_new).flatten().flatten().map(|entry| entry.path()),
        );
        // A run is watched until it has its verdict. It is read after this, so no verdict slips between the two.
        for run in &runs {
            let _ = if run.join(store::VERDICT).exists() {
                watcher.unwatch(run)
            } else {
                watcher.watch(run, RecursiveMode::NonRecursive)
            };
        }
        if is_folder_new || !runs.is_empty() {
            let are_few = !is_folder_new && runs.len() <= MOST_NAMED_RUNS && runs.iter().all(|run| run.is_dir());
            let as_listed = |run: &PathBuf| environment.runs.join(run.file_name().unwrap_or_default());
            mailbox.send(Message::RunsChanged(are_few.then(|| runs.iter().map(as_listed).collect()))).await;
        }
    }
}
