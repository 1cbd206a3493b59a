//! Walking a checkout for the source files of one binary.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::layout;
use crate::base::cache::{self, FileStamp};
use crate::beacon::BeaconProgram;
use crate::beacon::checkout::BeaconCheckout;

const WORKSPACE_FILES: [&str; 2] = ["go.work", "go.work.sum"];

/// One file that a build reads, as it was when we read it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildInputFile {
    pub stamp: FileStamp,
    pub sha256: String,
    /// The files and folders that its `go:embed` lines name, relative to its own folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    embedded: Vec<String>,
}

/// Files by their paths, which are relative to the checkout unless they are outside it.
pub type BuildInputFiles = BTreeMap<String, BuildInputFile>;

impl BuildInputFile {
    /// `earlier` saves reading a file that has not been touched since.
    pub fn read(path: &Path, earlier: Option<&Self>) -> io::Result<Self> {
        let stamp = FileStamp::from_metadata(&path.metadata()?);
        if let Some(earlier) = earlier.filter(|earlier| earlier.stamp == stamp) {
            return Ok(earlier.clone());
        }
        stamp.wait_for_next_tick();
        let content = std::fs::read(path)?;
        let is_go_code = path.extension().is_some_and(|ending| ending == "go");
        let embedded = if is_go_code {
            embedded_paths(&String::from_utf8_lossy(&content))
        } else {
            Vec::new()
        };
        Ok(Self {
            stamp,
            sha256: cache::sha256(content),
            embedded,
        })
    }
}

/// Of a pattern, only the folders before its first wildcard are kept, which may take in too much but never too little.
fn embedded_paths(code: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for patterns in code
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix("//go:embed "))
    {
        for pattern in shlex::split(&patterns.replace('`', "'")).unwrap_or_default() {
            let names = pattern.trim_start_matches("all:").split('/');
            let literal_names: Vec<&str> = names
                .take_while(|name| !name.contains(['*', '?', '[']))
                .collect();
            paths.push(literal_names.join("/"));
        }
    }
    paths
}

/// How a path is written in [`InputFiles`].
pub fn input_key(root: &Path, path: &Path) -> String {
    path.strip_prefix(root)
        .unwrap_or(path)
        .to_string_lossy()
        .into_owned()
}

/// Why a walk visits a path, which decides what it leaves out there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SourceVisitReason {
    InModule,
    Embedded,
}

/// A walk over the sources, and what it has found.
pub struct SourceWalk<'a> {
    root: &'a Path,
    earlier: &'a BuildInputFiles,
    ignored_by_git: Vec<PathBuf>,
    pending: Vec<(PathBuf, SourceVisitReason)>,
    /// By device and inode, since links can form a loop.
    visited_folders: HashSet<(u64, u64, SourceVisitReason)>,
    pub files: BuildInputFiles,
    /// A folder's stamp changes when a file is added to it, moved or removed.
    pub folders: BTreeMap<String, FileStamp>,
}

impl<'a> SourceWalk<'a> {
    pub fn run(
        checkout: &'a BeaconCheckout,
        part: BeaconProgram,
        earlier: &'a BuildInputFiles,
    ) -> io::Result<Self> {
        let folders = layout::source_folders(part);
        let starts = folders.iter().chain(&WORKSPACE_FILES);
        let mut walk = Self {
            root: &checkout.root,
            earlier,
            ignored_by_git: checkout.ignored_paths_in(folders),
            pending: starts
                .map(|start| (checkout.root.join(start), SourceVisitReason::InModule))
                .collect(),
            visited_folders: HashSet::new(),
            files: BuildInputFiles::new(),
            folders: BTreeMap::new(),
        };
        // Moving `pkg` into place changes no date inside it.
        for (outer_folder, _) in folders.iter().filter_map(|folder| folder.rsplit_once('/')) {
            walk.note_folder(&checkout.root.join(outer_folder));
        }
        while let Some((path, reason)) = walk.pending.pop() {
            match walk.visit(&path, reason) {
                // A dangling link, or something that a switch of branch is removing.
                Err(error)
                    if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) => {}
                Err(error) => {
                    return Err(io::Error::new(
                        error.kind(),
                        format!("{}: {error}", path.display()),
                    ));
                }
                Ok(()) => {}
            }
        }
        Ok(walk)
    }

    fn visit(&mut self, path: &Path, reason: SourceVisitReason) -> io::Result<()> {
        let key = input_key(self.root, path);
        let name = key.rsplit('/').next().unwrap_or_default();
        let is_left_out =
            reason == SourceVisitReason::InModule && layout::is_built_only_if_embedded(name);
        if is_left_out || layout::is_never_built(name) || layout::is_build_output(&key) {
            return Ok(());
        }
        let is_ignored = reason == SourceVisitReason::InModule
            && !WORKSPACE_FILES.contains(&name)
            && self
                .ignored_by_git
                .iter()
                .any(|ignored| Path::new(&key).starts_with(ignored));
        let metadata = path.metadata()?;
        if metadata.is_dir()
            && self
                .visited_folders
                .insert((metadata.dev(), metadata.ino(), reason))
        {
            if !is_ignored {
                self.folders
                    .insert(key, FileStamp::from_metadata(&metadata));
            }
            for entry in path.read_dir()? {
                self.pending.push((entry?.path(), reason));
            }
        } else if metadata.is_file()
            && (!is_ignored || layout::is_go_input(name))
            && !self.files.contains_key(&key)
        {
            self.add_file(path, key)?;
        }
        Ok(())
    }

    fn note_folder(&mut self, folder: &Path) {
        if let Ok(metadata) = folder.metadata() {
            let key = if folder == self.root {
                ".".to_owned()
            } else {
                input_key(self.root, folder)
            };
            self.folders
                .insert(key, FileStamp::from_metadata(&metadata));
        }
    }

    fn note_folder_around(&mut self, missing: &Path) {
        if let Some(folder) = missing
            .ancestors()
            .find_map(|outer| outer.canonicalize().ok())
        {
            self.note_folder(&folder);
        }
    }

    fn add_file(&mut self, path: &Path, key: String) -> io::Result<()> {
        let file = BuildInputFile::read(path, self.earlier.get(&key))?;
        let folder = path.parent().unwrap_or(self.root);
        for embedded in &file.embedded {
            self.pending.push((
                folder.join(embedded).components().collect(),
                SourceVisitReason::Embedded,
            ));
        }
        if path.ends_with("go.mod") || path.ends_with("go.work") {
            let manifest = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
            for module in local_replacements(&manifest) {
                match folder.join(module).canonicalize() {
                    // Last, so that a folder which is also reached by its usual path goes by that.
                    Ok(module) => self
                        .pending
                        .insert(0, (module, SourceVisitReason::InModule)),
                    // Only the folder around it shows when it went.
                    Err(_) => self.note_folder_around(&folder.join(module)),
                }
            }
        }
        self.files.insert(key, file);
        Ok(())
    }
}

/// The folders after `=>` in a `go.mod`.
fn local_replacements(manifest: &str) -> impl Iterator<Item = &str> {
    let code_lines = manifest.lines().filter_map(|line| line.split("//").next());
    let targets = code_lines
        .filter_map(|line| line.split_once("=>"))
        .map(|(_, target)| target.trim().trim_matches('"'));
    targets.filter(|target| target.starts_with(['.', '/']))
}
