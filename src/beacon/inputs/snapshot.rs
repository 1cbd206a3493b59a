//! The inputs of one binary at one moment, and how two such moments differ.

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

const FILES_NAMED: usize = 3;

/// All that a build of one binary reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildInputs {
    pub sources: BuildInputFiles,
    /// The folders of the sources.
    #[serde(skip)]
    pub folders: BTreeMap<String, FileStamp>,
    /// `None` for a collector that we have no command for.
    pub command: Option<String>,
    /// The files that the command names, which may be sources too.
    pub named: BuildInputFiles,
}

impl BuildInputs {
    /// `earlier` saves reading the files that have not been touched since.
    pub fn read(
        checkout: &BeaconCheckout,
        part: BeaconProgram,
        recipe: Option<&BuildRecipe>,
        earlier: &Self,
    ) -> Result<Self> {
        let walk =
            SourceWalk::run(checkout, part, &earlier.sources).context("cannot read the sources")?;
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

    /// Adds a recipe's command, and the files that it names.
    pub fn with_recipe(
        mut self,
        checkout: &BeaconCheckout,
        recipe: &BuildRecipe,
        earlier: &Self,
    ) -> Result<Self> {
        self.command = Some(recipe.script.clone());
        for path in files_named_by(&recipe.script, &recipe.folder, &checkout.root) {
            let key = input_key(&checkout.root, &path);
            match BuildInputFile::read(&path, self.sources.get(&key).or(earlier.named.get(&key))) {
                Ok(file) => drop(self.named.insert(key, file)),
                // The build cannot read it either.
                Err(error)
                    if [ErrorKind::NotFound, ErrorKind::PermissionDenied]
                        .contains(&error.kind()) => {}
                Err(error) => return Err(error).context(format!("cannot read {}", path.display())),
            }
        }
        Ok(self)
    }

    pub fn files(&self) -> impl Iterator<Item = (&String, &BuildInputFile)> {
        self.sources.iter().chain(&self.named)
    }

    /// Changes with the command, and with the name or the content of any file.
    pub fn digest(&self) -> String {
        let lines: String = self
            .files()
            .map(|(path, file)| format!("{path} {}\n", file.sha256))
            .collect();
        cache::sha256(format!("{:?}\n{lines}", self.command))
    }

    /// The sources that were added, removed or given another content.
    pub fn sources_changed_since(&self, earlier: &Self) -> BTreeSet<String> {
        differing(&earlier.sources, &self.sources, |old, new| {
            old.sha256 == new.sha256
        })
    }

    /// The same of the named files, and the command itself. With no command now, only the sources can be compared.
    pub fn recipe_changed_since(&self, earlier: &Self) -> BTreeSet<String> {
        match &self.command {
            None => BTreeSet::new(),
            now if *now != earlier.command => BTreeSet::from(["the build command".to_owned()]),
            Some(_) => differing(&earlier.named, &self.named, |old, new| {
                old.sha256 == new.sha256
            }),
        }
    }

    /// The files that were written at all, even if that was undone, and the folders in which a file came or went.
    pub fn touched_since(&self, earlier: &Self) -> BTreeSet<String> {
        let mut touched = differing(&earlier.sources, &self.sources, |old, new| {
            old.stamp == new.stamp
        });
        touched.extend(differing(&earlier.named, &self.named, |old, new| {
            old.stamp == new.stamp
        }));
        let folders = differing(&earlier.folders, &self.folders, |old, new| old == new);
        touched.extend(
            folders
                .into_iter()
                .filter(|folder| !OUTPUT_FOLDERS.contains(&folder.as_str())),
        );
        touched
    }

    /// Whether a source or a script has another content. Any other named file may be one that the build writes.
    pub fn has_code_changed_since(&self, earlier: &Self, root: &Path) -> bool {
        !self.sources_changed_since(earlier).is_empty()
            || self
                .recipe_changed_since(earlier)
                .iter()
                .any(|path| is_script(&root.join(path)))
    }

    /// The folders of the Go packages.
    pub fn go_package_folders(&self) -> Vec<String> {
        let go_files = self.sources.keys().filter(|path| path.ends_with(".go"));
        go_files
            .filter_map(|path| Some(path.rsplit_once('/')?.0.to_owned()))
            .collect()
    }
}

/// The paths that only one side has, or that are not alike on both.
fn differing<T>(
    earlier: &BTreeMap<String, T>,
    now: &BTreeMap<String, T>,
    are_alike: impl Fn(&T, &T) -> bool,
) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for path in earlier.keys().chain(now.keys()) {
        if !earlier
            .get(path)
            .zip(now.get(path))
            .is_some_and(|(old, new)| are_alike(old, new))
        {
            paths.insert(path.clone());
        }
    }
    paths
}

/// Such as `a.go, b.go, c.go and 4 more`.
pub fn summarize_paths(paths: &BTreeSet<String>) -> String {
    let first: Vec<&str> = paths.iter().take(FILES_NAMED).map(String::as_str).collect();
    match paths.len().saturating_sub(FILES_NAMED) {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::user_file;

    #[test]
    fn sources_are_what_go_compiles_or_embeds_and_what_git_does_not_ignore() {
        let folder = tempfile::tempdir().unwrap();
        let checkout = BeaconCheckout {
            root: folder.path().canonicalize().unwrap(),
        };
        let sources = [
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
        let others = [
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
        for (path, text) in sources
            .into_iter()
            .chain(others.map(|path| (path, "*.log\nignored.go\ngo.work\n")))
        {
            user_file::create(&checkout.root.join(path), text.as_bytes()).unwrap();
        }
        std::os::unix::fs::symlink("..", checkout.root.join("cli/beacon/docs/loop")).unwrap();
        assert!(
            checkout
                .git_command(&["init", "--quiet"])
                .status()
                .unwrap()
                .success()
        );

        let inputs =
            BuildInputs::read(&checkout, BeaconProgram::Cli, None, &BuildInputs::default())
                .unwrap();
        let found: BTreeSet<&str> = inputs.sources.keys().map(String::as_str).collect();
        assert_eq!(found, sources.map(|(path, _)| path).into());
    }
}
