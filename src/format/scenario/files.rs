//! Finds the YAML files of a suite: the "shipped" ones, which are compiled into the binary, and
//! those in a user's folder.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::file::read_text;

/// The repository's `scenarios` folder, embedded at compile time.
pub(super) static SHIPPED_SCENARIOS_DIR: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

/// The subfolder of a scenario folder that holds its known gaps (confirmed faults that do not fail
/// a run).
pub const GAPS_FOLDER: &str = "gaps";

/// The subfolder of a scenario folder that holds its mappings (descriptions of Beacon's
/// conventions).
pub const MAPPINGS_FOLDER: &str = "mappings";

/// The subfolder of a scenario folder that holds its agent files.
pub const AGENTS_FOLDER: &str = "agents";

/// The usual subfolder for the files that scenarios name.
const PAYLOADS_FOLDER: &str = "payloads";

/// Returns the YAML files directly inside `folder`, sorted by name.
pub(super) fn list_yaml_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = listing
        .context(format!("cannot list {}", folder.display()))
        .suggest_fix("check its permissions")?;
    files.retain(|path| has_yaml_file_name(path) && !path.is_dir());
    files.sort();
    Ok(files)
}

/// Returns the path and the text of each YAML file directly inside an embedded folder.
pub(super) fn shipped_yaml_files(
    folder: &'static Dir<'static>,
) -> impl Iterator<Item = (&'static Path, &'static str)> {
    folder
        .files()
        .filter(|file| has_yaml_file_name(file.path()))
        .filter_map(|file| Some((file.path(), file.contents_utf8()?)))
}

/// Returns the subfolders of a scenario folder that hold YAML files at any depth, sorted by name.
/// A suite does not read them, so the user is warned. Hidden folders, `agents`, `gaps`,
/// `mappings` and `payloads` are not listed.
pub(super) fn ignored_subfolders(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = folder.read_dir() else {
        return Vec::new();
    };

    let mut subfolders = Vec::new();
    for entry in entries.flatten() {
        let path = entry.path();
        let is_read_by_suite = [AGENTS_FOLDER, GAPS_FOLDER, MAPPINGS_FOLDER, PAYLOADS_FOLDER]
            .iter()
            .any(|name| path.ends_with(name));
        let is_hidden = has_name_prefix(&path, ".");
        if path.is_dir() && !is_read_by_suite && !is_hidden && has_yaml_files_at_any_depth(&path) {
            subfolders.push(path);
        }
    }
    subfolders.sort();
    subfolders
}

/// Finds the scenario file or folder that the user named, and fails if it does not exist.
///
/// A relative path is tried from the current directory, and then from the root of the Beacon
/// checkout, which is where the Go version of beacon-sandbox looks for it.
pub(super) fn resolve_suite_path(directories: &AppDirectories, path: &Path) -> Result<PathBuf> {
    let bases = [Some(&directories.cwd), directories.checkout.as_ref()];
    for base in bases.into_iter().flatten() {
        let candidate = base.join(path);
        if candidate.exists() {
            // Collecting the components removes any `.` and a trailing slash.
            return Ok(candidate.components().collect());
        }
    }
    let message = format!("{} does not exist", path.display());
    Err(UserError::new(message).with_fix("name a folder of scenario files"))
}

/// Returns the likely id of an invalid scenario file: the value on its `id:` line, or else the
/// file's stem.
pub(super) fn guess_scenario_id(path: &Path) -> Option<String> {
    if let Some(id) = read_id_line(path) {
        return Some(id);
    }
    Some(path.file_stem()?.to_string_lossy().into_owned())
}

/// Reads the value of a file's `id:` line as plain text, since the file may not be valid YAML.
fn read_id_line(path: &Path) -> Option<String> {
    let text = read_text(path).ok()?;
    let after_key = text.lines().find_map(|line| line.strip_prefix("id:"))?;
    let value = after_key.split_whitespace().next()?;
    Some(value.trim_matches(['"', '\'']).to_owned())
}

fn has_yaml_files_at_any_depth(folder: &Path) -> bool {
    if list_yaml_files(folder).is_ok_and(|files| !files.is_empty()) {
        return true;
    }
    // A symbolic link may lead back up the tree, so the search does not go deeper through one.
    !folder.is_symlink() && !ignored_subfolders(folder).is_empty()
}

fn has_yaml_file_name(path: &Path) -> bool {
    let is_editor_lock_file = has_name_prefix(path, ".#");
    let is_macos_resource_fork = has_name_prefix(path, "._");
    if is_editor_lock_file || is_macos_resource_fork {
        return false;
    }
    path.extension().is_some_and(|extension| {
        extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
    })
}

fn has_name_prefix(path: &Path, prefix: &str) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}
