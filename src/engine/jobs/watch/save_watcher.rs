//! Waits until the user saves a file, or builds a binary by hand, so that a watch can start its
//! next round of building and testing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::watched_files::{WatchedBuildFiles, add_suite_files};
use crate::base::cache::FileStamp;
use crate::base::error::Result;
use crate::base::watcher::{FileWatcher, WatchList};
use crate::engine::jobs::launch::BatchLauncher;

/// Watches the files of the Beacon build under test, and those of the scenario suite.
pub struct FileSaveWatcher {
    watcher: FileWatcher,
    git_head_file: Option<PathBuf>,
    /// The binaries that a round may build itself. A change to one of them counts only between
    /// rounds. Otherwise a round would be cancelled by its own build.
    buildable_binaries: Vec<PathBuf>,
    /// Whether the build has files that can change. A release, for example, has none.
    pub has_build_files: bool,
}

/// The file metadata of some binaries at one moment, for noticing that they were rebuilt since.
#[derive(Clone, PartialEq, Eq)]
pub struct BinaryStamps {
    /// A binary that does not exist has the stamp `None`.
    stamps_by_path: BTreeMap<PathBuf, Option<FileStamp>>,
}

impl BinaryStamps {
    fn read<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let stamps_by_path = paths
            .into_iter()
            .map(|path| (path.clone(), read_stamp(path)))
            .collect();
        Self { stamps_by_path }
    }

    /// Returns the current stamps of the same binaries.
    #[must_use]
    pub fn reread(&self) -> Self {
        Self::read(self.stamps_by_path.keys())
    }

    /// Returns the binaries that have changed since the stamps were read.
    fn changed_binaries(&self) -> BTreeSet<PathBuf> {
        self.stamps_by_path
            .iter()
            .filter(|(path, stamp)| read_stamp(path) != **stamp)
            .map(|(path, _)| path.clone())
            .collect()
    }
}

fn read_stamp(path: &Path) -> Option<FileStamp> {
    let metadata = path.metadata().ok()?;
    Some(FileStamp::from_metadata(&metadata))
}

impl FileSaveWatcher {
    /// Starts watching the launcher's build. `suite_path` is the folder that `--suite` names.
    pub async fn start(launcher: &BatchLauncher, suite_path: Option<&Path>) -> Result<Self> {
        let choices = &launcher.choices;
        let origin = choices.beacon_origin(&launcher.directories)?;
        let mut build_files = WatchedBuildFiles::new(
            &origin,
            launcher.arch().await?,
            choices.collector_build_command.as_deref(),
        );
        let buildable_binaries = if choices.no_build {
            Vec::new()
        } else {
            build_files.buildable_binaries()
        };
        let git_head_file = build_files.git_head_file.clone();
        let has_build_files = build_files.has_binaries();

        let directories = launcher.directories.clone();
        let suite_path = suite_path.map(Path::to_owned);
        let watcher = FileWatcher::start(move || {
            let mut list = WatchList::default();
            build_files.add_to(&mut list);
            add_suite_files(&mut list, &directories, suite_path.as_deref());
            list
        })?;
        Ok(Self {
            watcher,
            git_head_file,
            buildable_binaries,
            has_build_files,
        })
    }

    /// Returns git's `HEAD` file, which changes when the user switches branches. Returns `None` if
    /// the build is not from a git checkout.
    pub fn git_head_file(&self) -> Option<&Path> {
        self.git_head_file.as_deref()
    }

    /// Returns the current stamps of the binaries that a round may build.
    pub fn binary_stamps(&self) -> BinaryStamps {
        BinaryStamps::read(&self.buildable_binaries)
    }

    /// Waits for a save, and returns the files that were saved together. No save is lost if this
    /// future is dropped.
    pub async fn wait_for_save(&mut self) -> Result<BTreeSet<PathBuf>> {
        loop {
            let saved_files = self.next_saved_files().await?;
            if !saved_files.is_empty() {
                return Ok(saved_files);
            }
        }
    }

    /// Like [`Self::wait_for_save`], but also returns any binary that the user has built by hand
    /// since the stamps of the `tested_binaries` were read.
    pub async fn wait_for_save_or_rebuild(
        &mut self,
        tested_binaries: &BinaryStamps,
    ) -> Result<BTreeSet<PathBuf>> {
        let mut changed_files = tested_binaries.changed_binaries();
        while changed_files.is_empty() {
            changed_files = self.next_saved_files().await?;
            changed_files.extend(tested_binaries.changed_binaries());
        }
        Ok(changed_files)
    }

    /// Waits for any change, and returns the changed files other than the buildable binaries. The
    /// result may be empty.
    async fn next_saved_files(&mut self) -> Result<BTreeSet<PathBuf>> {
        let mut changed_files = self.watcher.next_changes().await?;
        changed_files.retain(|path| !self.buildable_binaries.contains(path));
        Ok(changed_files)
    }
}
