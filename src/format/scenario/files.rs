//! Finding the YAML files of a suite: those that ship, and those in a user's folder.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::base::error::{ErrorContext, Result, SuggestFix};

pub(super) static SHIPPED_SCENARIOS_DIR: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

fn is_yaml(path: &Path) -> bool {
    // An editor's lock file, and the resource fork that macOS leaves in archives.
    let litter = path.file_name().is_some_and(|name| {
        [b".#", b"._"]
            .iter()
            .any(|start| name.as_encoded_bytes().starts_with(*start))
    });
    !litter
        && path.extension().is_some_and(|ending| {
            ending.eq_ignore_ascii_case("yaml") || ending.eq_ignore_ascii_case("yml")
        })
}

pub(super) fn list_yaml_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = folder
        .read_dir()
        .and_then(|items| items.map(|item| Ok(item?.path())).collect());
    let mut files: Vec<PathBuf> = listing
        .context(format!("cannot list {}", folder.display()))
        .suggest_fix("check its permissions")?;
    files.retain(|path| is_yaml(path) && !path.is_dir());
    files.sort();
    Ok(files)
}

pub(super) fn shipped_yaml_files(
    folder: &'static Dir<'static>,
) -> impl Iterator<Item = (&'static Path, &'static str)> {
    folder
        .files()
        .filter(|file| is_yaml(file.path()))
        .filter_map(|file| Some((file.path(), file.contents_utf8()?)))
}

/// The folders inside a suite's that hold YAML files, which it does not read.
pub(super) fn ignored_subfolders(folder: &Path) -> Vec<PathBuf> {
    let is_ours = |path: &Path| ["gaps", "mappings"].iter().any(|name| path.ends_with(name));
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let holds_yaml = |path: &Path| {
        list_yaml_files(path).is_ok_and(|files| !files.is_empty())
            || (!path.is_symlink() && !ignored_subfolders(path).is_empty())
    };
    let inside = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut unread: Vec<PathBuf> = inside
        .filter(|path| path.is_dir() && !is_ours(path) && !is_hidden(path) && holds_yaml(path))
        .collect();
    unread.sort();
    unread
}
