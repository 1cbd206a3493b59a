//! Walks a Beacon checkout to find and hash the source files of one program.
//!
//! The walk starts at the program's source folders. It also follows `go:embed` lines, and the
//! `replace` directives of `go.mod` and `go.work` that name local folders.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::layout;
use crate::base::cache::{self, FileStamp};
use crate::beacon::BeaconProgram;
use crate::beacon::checkout::BeaconCheckout;

/// The files of a Go workspace, at the checkout's root. Go reads them even if git ignores them.
const WORKSPACE_FILES: [&str; 2] = ["go.work", "go.work.sum"];

/// One file that a build reads, as it was when we read it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildInputFile {
    /// A value that changes whenever the file is written or moved.
    pub stamp: FileStamp,
    pub sha256: String,
    /// The files and folders that its `go:embed` lines name, relative to its own folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    embedded: Vec<String>,
}

/// Input files by their paths, in the form that [`input_key`] returns.
pub type BuildInputFiles = BTreeMap<String, BuildInputFile>;

impl BuildInputFile {
    /// Reads and hashes a file. If the file is untouched since `earlier`, that is returned instead.
    pub fn read(path: &Path, earlier: Option<&Self>) -> io::Result<Self> {
        let stamp = FileStamp::from_metadata(&path.metadata()?);
        if let Some(earlier) = earlier
            && earlier.stamp == stamp
        {
            return Ok(earlier.clone());
        }

        // Another write within the same tick of the clock would not change the stamp.
        stamp.wait_for_next_tick();
        let content = std::fs::read(path)?;
        let is_go_code = path.extension().is_some_and(|extension| extension == "go");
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

/// Returns the paths that the `go:embed` lines of a Go file name.
///
/// A pattern is cut off at the folder before its first wildcard, so `pack/*.md` becomes `pack`.
/// That may include files which are not embedded, but never misses one that is.
fn embedded_paths(go_code: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for line in go_code.lines() {
        let Some(arguments) = line.trim_start().strip_prefix("//go:embed ") else {
            continue;
        };
        // Go's backquotes act like a shell's single quotes.
        let patterns = shlex::split(&arguments.replace('`', "'")).unwrap_or_default();
        for pattern in patterns {
            let literal_components: Vec<&str> = pattern
                .trim_start_matches("all:")
                .split('/')
                .take_while(|component| !component.contains(['*', '?', '[']))
                .collect();
            paths.push(literal_components.join("/"));
        }
    }
    paths
}

/// Returns a path as a key of [`BuildInputFiles`]: relative to the checkout if it is inside it, and
/// otherwise unchanged.
pub fn input_key(checkout_root: &Path, path: &Path) -> String {
    let relative_path = path.strip_prefix(checkout_root).unwrap_or(path);
    relative_path.to_string_lossy().into_owned()
}

/// Why the walk visits a path. This decides which files it skips there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SourceVisitReason {
    /// The path is in a Go module. Documents, test data and most files that git ignores are
    /// skipped.
    InModule,
    /// A `go:embed` line includes the path, so such files count too.
    Embedded,
}

/// A file or folder that the walk has yet to visit.
struct PendingSourceVisit {
    path: PathBuf,
    reason: SourceVisitReason,
}

/// A folder that the walk has entered. It is identified by its device and inode and not by its
/// path, because symbolic links can form a loop.
#[derive(PartialEq, Eq, Hash)]
struct VisitedSourceFolder {
    device: u64,
    inode: u64,
    reason: SourceVisitReason,
}

/// A walk over the sources of one program, with what it has found.
pub struct SourceWalk<'a> {
    checkout_root: &'a Path,
    /// The files of an earlier walk, whose hashes are reused if the files are untouched.
    earlier_files: &'a BuildInputFiles,
    /// The files and folders that git ignores, relative to the checkout.
    ignored_by_git: Vec<PathBuf>,
    /// The paths still to visit, as a stack: the last entry is visited next.
    pending: Vec<PendingSourceVisit>,
    visited_folders: HashSet<VisitedSourceFolder>,
    /// The source files that were found.
    pub files: BuildInputFiles,
    /// The stamp of each source folder, which changes when a file is added, moved or removed there.
    pub folders: BTreeMap<String, FileStamp>,
}

impl<'a> SourceWalk<'a> {
    /// Visits all the sources of a program, and returns the finished walk.
    pub fn run(
        checkout: &'a BeaconCheckout,
        program: BeaconProgram,
        earlier_files: &'a BuildInputFiles,
    ) -> io::Result<Self> {
        let source_folders = layout::source_folders(program);
        let mut walk = Self {
            checkout_root: &checkout.root,
            earlier_files,
            ignored_by_git: checkout.ignored_paths_in(source_folders),
            pending: Vec::new(),
            visited_folders: HashSet::new(),
            files: BuildInputFiles::new(),
            folders: BTreeMap::new(),
        };
        for start in source_folders.iter().chain(&WORKSPACE_FILES) {
            walk.schedule(checkout.root.join(start), SourceVisitReason::InModule);
        }

        // If a parent folder such as `pkg` is replaced by moving another into its place, no date
        // inside it changes. Only the parent's own date shows that, so it is recorded too.
        for folder in source_folders {
            if let Some((parent, _)) = folder.rsplit_once('/') {
                walk.record_folder(&checkout.root.join(parent));
            }
        }

        while let Some(PendingSourceVisit { path, reason }) = walk.pending.pop() {
            let Err(error) = walk.visit(&path, reason) else {
                continue;
            };
            // A path may be a dangling link, or may be removed by a switch of branch as we walk.
            let is_gone = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
            if !is_gone {
                let message = format!("{}: {error}", path.display());
                return Err(io::Error::new(error.kind(), message));
            }
        }
        Ok(walk)
    }

    fn schedule(&mut self, path: PathBuf, reason: SourceVisitReason) {
        self.pending.push(PendingSourceVisit { path, reason });
    }

    /// Records a file, or schedules the entries of a folder, unless the path cannot affect the
    /// build.
    fn visit(&mut self, path: &Path, reason: SourceVisitReason) -> io::Result<()> {
        let key = input_key(self.checkout_root, path);
        let name = key.rsplit('/').next().unwrap_or_default();
        let is_embedded = reason == SourceVisitReason::Embedded;
        let is_irrelevant = (!is_embedded && layout::is_built_only_if_embedded(name))
            || layout::is_never_built(name)
            || layout::is_build_output(&key);
        if is_irrelevant {
            return Ok(());
        }

        let is_ignored =
            !is_embedded && !WORKSPACE_FILES.contains(&name) && self.is_ignored_by_git(&key);
        let metadata = path.metadata()?;
        if metadata.is_dir() {
            if !self.mark_visited(&metadata, reason) {
                return Ok(());
            }
            if !is_ignored {
                self.folders
                    .insert(key, FileStamp::from_metadata(&metadata));
            }
            // An ignored folder is entered too, because Go compiles any code in it.
            for entry in path.read_dir()? {
                self.schedule(entry?.path(), reason);
            }
        } else if metadata.is_file() {
            let is_input = !is_ignored || layout::is_go_input(name);
            if is_input && !self.files.contains_key(&key) {
                self.record_file(path, key)?;
            }
        }
        Ok(())
    }

    fn is_ignored_by_git(&self, key: &str) -> bool {
        self.ignored_by_git
            .iter()
            .any(|ignored| Path::new(key).starts_with(ignored))
    }

    /// Marks a folder as visited for this reason. Returns false if it already was.
    fn mark_visited(&mut self, folder: &Metadata, reason: SourceVisitReason) -> bool {
        self.visited_folders.insert(VisitedSourceFolder {
            device: folder.dev(),
            inode: folder.ino(),
            reason,
        })
    }

    /// Records a folder's stamp without entering the folder.
    fn record_folder(&mut self, folder: &Path) {
        let Ok(metadata) = folder.metadata() else {
            return;
        };
        let key = if folder == self.checkout_root {
            ".".to_owned()
        } else {
            input_key(self.checkout_root, folder)
        };
        self.folders
            .insert(key, FileStamp::from_metadata(&metadata));
    }

    /// Records a source file, and schedules the further sources that it refers to.
    fn record_file(&mut self, path: &Path, key: String) -> io::Result<()> {
        let file = BuildInputFile::read(path, self.earlier_files.get(&key))?;
        let folder = path.parent().unwrap_or(self.checkout_root);

        for embedded in &file.embedded {
            // Collecting the components removes any `.` and a trailing slash.
            let embedded_path = folder.join(embedded).components().collect();
            self.schedule(embedded_path, SourceVisitReason::Embedded);
        }

        if path.ends_with("go.mod") || path.ends_with("go.work") {
            let manifest = std::fs::read(path)?;
            for module in local_replacements(&String::from_utf8_lossy(&manifest)) {
                self.follow_replacement(&folder.join(module));
            }
        }

        self.files.insert(key, file);
        Ok(())
    }

    /// Schedules the folder of a module that a `replace` directive names.
    fn follow_replacement(&mut self, module_folder: &Path) {
        if let Ok(path) = module_folder.canonicalize() {
            // The module is visited last, so that a folder which is also reached by its usual path
            // is recorded under that path.
            let reason = SourceVisitReason::InModule;
            self.pending.insert(0, PendingSourceVisit { path, reason });
            return;
        }

        // The module is missing. Only the date of the folder around it shows when it was removed.
        let mut ancestors = module_folder.ancestors();
        if let Some(existing) = ancestors.find_map(|ancestor| ancestor.canonicalize().ok()) {
            self.record_folder(&existing);
        }
    }
}

/// Returns the local folders that follow `=>` in the text of a `go.mod` or `go.work` file.
fn local_replacements(manifest: &str) -> Vec<&str> {
    let mut folders = Vec::new();
    for line in manifest.lines() {
        let without_comment = line.split("//").next().unwrap_or_default();
        let Some((_module, target)) = without_comment.split_once("=>") else {
            continue;
        };
        let target = target.trim().trim_matches('"');
        if target.starts_with(['.', '/']) {
            folders.push(target);
        }
    }
    folders
}
