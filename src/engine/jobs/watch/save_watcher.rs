//! Waiting for a save that calls for another round.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::watched_files::{WatchedBuildFiles, add_suite_files};
use crate::base::cache::FileStamp;
use crate::base::error::Result;
use crate::base::watcher::{FileWatcher, WatchList};
use crate::engine::jobs::launch::BatchLauncher;

/// The watch over a build's files and a suite's.
pub struct FileSaveWatcher {
    watcher: FileWatcher,
    head_file: Option<PathBuf>,
    /// The binaries that a round may build itself. Their changes count only between rounds.
    own_builds: Vec<PathBuf>,
    /// Whether the build is one whose files can change at all.
    pub has_build_files: bool,
}

/// How the binaries stood once a round had built what it could.
#[derive(Clone, PartialEq, Eq)]
pub struct BinaryStamps(Vec<(PathBuf, Option<FileStamp>)>);

impl BinaryStamps {
    /// Of the same binaries, as they are now.
    #[must_use]
    pub fn reread(&self) -> Self {
        Self::of(self.0.iter().map(|(path, _)| path))
    }

    fn of<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Self {
        Self(
            paths
                .map(|path| {
                    (
                        path.clone(),
                        path.metadata()
                            .ok()
                            .map(|file| FileStamp::from_metadata(&file)),
                    )
                })
                .collect(),
        )
    }

    fn changed(&self) -> BTreeSet<PathBuf> {
        let now = self.reread().0;
        now.into_iter()
            .filter(|binary| !self.0.contains(binary))
            .map(|(path, _)| path)
            .collect()
    }
}

impl FileSaveWatcher {
    /// `suite` is the folder that `--suite` names.
    pub async fn start(launcher: &BatchLauncher, suite: Option<&Path>) -> Result<Self> {
        let BatchLauncher {
            choices,
            directories: places,
            ..
        } = launcher;
        let origin = choices.beacon_origin(places)?;
        let mut build = WatchedBuildFiles::new(
            &origin,
            launcher.arch().await?,
            choices.collector_build_command.as_deref(),
        );
        let own_builds = if choices.no_build {
            Vec::new()
        } else {
            build.buildable_binaries()
        };
        let (head_file, has_build_files) =
            (build.git_head_file.clone(), !build.binaries.is_empty());
        let (places, suite) = (places.clone(), suite.map(Path::to_owned));
        let watcher = FileWatcher::start(move || {
            let mut list = WatchList::default();
            build.add_to(&mut list);
            add_suite_files(&mut list, &places, suite.as_deref());
            list
        })?;
        Ok(Self {
            watcher,
            head_file,
            own_builds,
            has_build_files,
        })
    }

    /// The file that changes when the branch is switched.
    pub fn git_head_file(&self) -> Option<&Path> {
        self.head_file.as_deref()
    }

    pub fn binary_stamps(&self) -> BinaryStamps {
        BinaryStamps::of(self.own_builds.iter())
    }

    /// Waits for files that were saved together. If it is dropped, none is lost.
    pub async fn wait_for_save(&mut self) -> Result<BTreeSet<PathBuf>> {
        loop {
            let saved = self.next_saves().await?;
            if !saved.is_empty() {
                return Ok(saved);
            }
        }
    }

    /// The same, or for a binary that the user has built by hand since `tested`.
    pub async fn wait_for_save_or_rebuild(
        &mut self,
        tested: &BinaryStamps,
    ) -> Result<BTreeSet<PathBuf>> {
        let mut changed = tested.changed();
        while changed.is_empty() {
            changed = self.next_saves().await?;
            changed.extend(tested.changed());
        }
        Ok(changed)
    }

    async fn next_saves(&mut self) -> Result<BTreeSet<PathBuf>> {
        let mut saved = self.watcher.next_changes().await?;
        saved.retain(|path| !self.own_builds.contains(path));
        Ok(saved)
    }
}
