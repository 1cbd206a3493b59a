//! A snapshot of everything that the build of one binary reads, and comparisons of two snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::layout::OUTPUT_FOLDERS;
use super::named_files::{files_named_by, is_script};
use super::sources::{BuildInputFile, BuildInputFiles, SourceWalk, input_key};
use crate::base::cache::{self, FileStamp};
use crate::base::error::{ErrorContext, Result};
use crate::beacon::BeaconProgram;
use crate::beacon::checkout::BeaconCheckout;
use crate::beacon::recipe::BuildRecipe;

/// The most paths that [`summarize_paths`] spells out.
const MAX_LISTED_PATHS: usize = 3;

/// Everything that the build of one binary reads, as it was at one moment.
///
/// The cache saves this as JSON, to record what a binary was built from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildInputs {
    /// The files that are compiled or embedded into the binary.
    pub sources: BuildInputFiles,
    /// The stamp (inode, size and ctime) of each source folder. It changes when a file is added,
    /// moved or removed there.
    #[serde(skip)]
    pub folders: BTreeMap<String, FileStamp>,
    /// The build command. It is `None` for the collector if the user has not set
    /// `collector_build_command`.
    pub command: Option<String>,
    /// The scripts and other files that the command names. Some of them may also be in `sources`.
    pub named: BuildInputFiles,
}

impl BuildInputs {
    /// Reads the current inputs of a program. Files that are untouched since `earlier` are not
    /// hashed again.
    pub fn read(
        checkout: &BeaconCheckout,
        program: BeaconProgram,
        recipe: Option<&BuildRecipe>,
        earlier: &Self,
    ) -> Result<Self> {
        let walk = SourceWalk::run(checkout, program, &earlier.sources)
            .context("cannot read the sources")?;
        let inputs = Self {
            sources: walk.files,
            folders: walk.folders,
            ..Self::default()
        };
        match recipe {
            Some(recipe) => inputs.with_recipe(checkout, recipe, earlier),
            None => Ok(inputs),
        }
    }

    /// Adds the build command in `recipe`, and the files that the command names.
    pub fn with_recipe(
        mut self,
        checkout: &BeaconCheckout,
        recipe: &BuildRecipe,
        earlier: &Self,
    ) -> Result<Self> {
        self.command = Some(recipe.script.clone());
        for path in files_named_by(&recipe.script, &recipe.folder, &checkout.root) {
            let key = input_key(&checkout.root, &path);
            let already_read = self.sources.get(&key).or(earlier.named.get(&key));
            match BuildInputFile::read(&path, already_read) {
                Ok(file) => {
                    self.named.insert(key, file);
                }
                Err(error) => match error.kind() {
                    // The build cannot read such a file either, so it is not an input.
                    ErrorKind::NotFound | ErrorKind::PermissionDenied => {}
                    _ => return Err(error).context(format!("cannot read {}", path.display())),
                },
            }
        }
        Ok(self)
    }

    /// Returns each file with its path: first the sources, and then the files that the command
    /// names.
    pub fn files(&self) -> impl Iterator<Item = (&String, &BuildInputFile)> {
        self.sources.iter().chain(&self.named)
    }

    /// Returns a hash of the command and of every file's path and content. It is used in cache
    /// keys, so changing how it is computed discards the cached builds.
    pub fn digest(&self) -> String {
        let file_lines: String = self
            .files()
            .map(|(path, file)| format!("{path} {}\n", file.sha256))
            .collect();
        cache::sha256(format!("{:?}\n{file_lines}", self.command))
    }

    /// Returns the sources that were added or removed, or whose content has changed.
    pub fn sources_changed_since(&self, earlier: &Self) -> BTreeSet<String> {
        differing_paths(&earlier.sources, &self.sources, has_same_content)
    }

    /// Returns the named files that were added, removed or changed. If the command itself differs,
    /// the only entry is the words "the build command". If this snapshot has no command, there is
    /// nothing to compare and the result is empty.
    pub fn recipe_changed_since(&self, earlier: &Self) -> BTreeSet<String> {
        if self.command.is_none() {
            return BTreeSet::new();
        }
        if self.command != earlier.command {
            return BTreeSet::from(["the build command".to_owned()]);
        }
        differing_paths(&earlier.named, &self.named, has_same_content)
    }

    /// Returns the files that were written at all, even if their content is the same again. The
    /// result also has each folder in which a file was added or removed, unless a build writes to
    /// that folder.
    pub fn touched_since(&self, earlier: &Self) -> BTreeSet<String> {
        let mut touched = differing_paths(&earlier.sources, &self.sources, has_same_stamp);
        touched.extend(differing_paths(&earlier.named, &self.named, has_same_stamp));
        for folder in differing_paths(&earlier.folders, &self.folders, FileStamp::eq) {
            if !OUTPUT_FOLDERS.contains(&folder.as_str()) {
                touched.insert(folder);
            }
        }
        touched
    }

    /// Whether the content of a source or of a build script has changed. Other named files do not
    /// count, because the build itself may write them.
    pub fn has_code_changed_since(&self, earlier: &Self, checkout_root: &Path) -> bool {
        if !self.sources_changed_since(earlier).is_empty() {
            return true;
        }
        self.recipe_changed_since(earlier)
            .iter()
            .any(|path| is_script(&checkout_root.join(path)))
    }

    /// Returns the folder of each Go source file. A folder is listed once for each of its files.
    pub fn go_package_folders(&self) -> Vec<String> {
        self.sources
            .keys()
            .filter(|path| path.ends_with(".go"))
            .filter_map(|path| path.rsplit_once('/'))
            .map(|(folder, _file_name)| folder.to_owned())
            .collect()
    }
}

fn has_same_content(old: &BuildInputFile, new: &BuildInputFile) -> bool {
    old.sha256 == new.sha256
}

fn has_same_stamp(old: &BuildInputFile, new: &BuildInputFile) -> bool {
    old.stamp == new.stamp
}

/// Returns the paths that only one of the maps has, and those whose two values fail `is_same`.
fn differing_paths<T>(
    earlier: &BTreeMap<String, T>,
    current: &BTreeMap<String, T>,
    is_same: impl Fn(&T, &T) -> bool,
) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for path in earlier.keys().chain(current.keys()) {
        let is_unchanged = match (earlier.get(path), current.get(path)) {
            (Some(old), Some(new)) => is_same(old, new),
            _ => false,
        };
        if !is_unchanged {
            paths.insert(path.clone());
        }
    }
    paths
}

/// Returns a short list of paths for a message, such as `a.go, b.go, c.go and 4 more`.
pub fn summarize_paths(paths: &BTreeSet<String>) -> String {
    let listed: Vec<&str> = paths
        .iter()
        .take(MAX_LISTED_PATHS)
        .map(String::as_str)
        .collect();
    match paths.len() - listed.len() {
        0 => listed.join(", "),
        unlisted_count => format!("{} and {unlisted_count} more", listed.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::user_file;

    /// The path and content of each file that must be found as a source of `beacon`.
    const SOURCES: [(&str, &str); 10] = [
        ("cli/beacon/Makefile", ""),
        (
            "cli/beacon/docs/embed.go",
            "//go:embed pack/* \"GUIDE.md\"\n",
        ),
        ("cli/beacon/docs/GUIDE.md", ""),
        ("cli/beacon/docs/pack/README.md", ""),
        ("cli/beacon/docs/pack/sample.log", ""),
        (
            "cli/beacon/go.mod",
            "replace example.invalid/shared => ../../shared // Ours.\n",
        ),
        ("cli/beacon/ignored.go", ""),
        (
            "cli/beacon/internal/embedded/embed.go",
            "//go:embed hooks.bin\n",
        ),
        ("go.work", ""),
        ("shared/shared.go", ""),
    ];

    /// The files that must not be found.
    const NON_SOURCES: [&str; 9] = [
        ".gitignore",
        "cli/beacon/.main.go.swp",
        "cli/beacon/README.md",
        "cli/beacon/beacon-linux-amd64",
        "cli/beacon/build.log",
        "cli/beacon/internal/embedded/hooks.bin",
        "cli/beacon/main_test.go",
        "cli/beacon/testdata/one.go",
        "collector-builder/one.go",
    ];

    #[test]
    fn sources_are_what_go_compiles_or_embeds_and_what_git_does_not_ignore() {
        let folder = tempfile::tempdir().unwrap();
        let checkout = BeaconCheckout {
            root: folder.path().canonicalize().unwrap(),
        };
        for (path, text) in SOURCES {
            user_file::create(&checkout.root.join(path), text.as_bytes()).unwrap();
        }
        // Of these files, only the content of `.gitignore` matters.
        for path in NON_SOURCES {
            user_file::create(&checkout.root.join(path), b"*.log\nignored.go\ngo.work\n").unwrap();
        }
        std::os::unix::fs::symlink("..", checkout.root.join("cli/beacon/docs/loop")).unwrap();
        let git_status = checkout.git_command(&["init", "--quiet"]).status().unwrap();
        assert!(git_status.success());

        let inputs =
            BuildInputs::read(&checkout, BeaconProgram::Cli, None, &BuildInputs::default())
                .unwrap();

        let found: BTreeSet<&str> = inputs.sources.keys().map(String::as_str).collect();
        assert_eq!(found, SOURCES.map(|(path, _)| path).into());
    }
}
