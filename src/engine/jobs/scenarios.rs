//! Creates scenario files for the user: from a template, from a saved run, or as a copy of a
//! shipped scenario (one built into this program). An existing file is never overwritten.

use std::path::{Path, PathBuf};

use super::scenario_draft::draft_scenario;
use super::verifier::RunVerifier;
use crate::analysis::judge::JudgeOptions;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::user_file;
use crate::format::scenario::{ScenarioEntry, ScenarioSuite, is_safe_id, scenario_template};

/// Writes a new scenario with this `id`, and returns the path of its file.
///
/// The scenario is drafted from `source_run` if that is given, and is otherwise the template.
/// Without a `folder`, it goes where the `run` command will find it.
pub fn create(
    id: &str,
    source_run: Option<&Path>,
    folder: Option<&Path>,
    directories: &AppDirectories,
) -> Result<PathBuf> {
    if !is_safe_id(id) {
        return Err(
            UserError::new(format!("{id:?} cannot be used as a file name"))
                .with_fix("use letters, digits, `.`, `_` and `-`"),
        );
    }
    let folder = match folder {
        Some(folder) => folder.to_owned(),
        None => default_scenario_folder(directories),
    };
    // Loading fails if the folder is missing or has no YAML file, as is normal before its first
    // scenario is written. It then counts as empty.
    let suite = ScenarioSuite::load(directories, Some(&folder)).unwrap_or_default();
    if let Some(existing) = suite.get(id) {
        let source = existing.source.label(directories);
        return Err(
            UserError::new(format!("{source} already has the id `{id}`"))
                .with_fix("choose another id"),
        );
    }

    let Some(source_run) = source_run else {
        return write_scenario(&folder, id, &scenario_template(id), None);
    };
    let verifier = RunVerifier::new(directories, None, JudgeOptions::default())?;
    let text = draft_scenario(&verifier, source_run, id)?;
    let original = verifier.open_with_scenario(source_run)?.entry;
    write_scenario(&folder, id, &text, Some(&original))
}

/// Returns the last folder that scenarios are loaded from, or `./scenarios` if there is none.
fn default_scenario_folder(directories: &AppDirectories) -> PathBuf {
    match directories.scenario_folders().pop() {
        Some(folder) => folder,
        None => directories.cwd.join("scenarios"),
    }
}

/// Returns the path of a scenario's file. `id` may also be a prefix that only one id has.
///
/// A shipped scenario has no file, so it is first copied to `./scenarios`. By default that folder
/// takes precedence over all others, so the copy replaces the shipped scenario.
pub fn ensure_editable_file(
    suite: &ScenarioSuite,
    id: &str,
    directories: &AppDirectories,
) -> Result<PathBuf> {
    let entry = suite.find_by_prefix(id)?;
    if let Some(path) = entry.source.path() {
        return Ok(path.to_owned());
    }
    let folder = directories.cwd.join("scenarios");
    write_scenario(&folder, id, &entry.text, Some(entry))
}

/// Writes `text` to a new scenario file in `folder`, and returns its path. `original` is the
/// scenario that it was made from, if any, whose payload files are copied too. Those hold the input
/// that the scenario gives to Beacon's hooks.
fn write_scenario(
    folder: &Path,
    id: &str,
    text: &str,
    original: Option<&ScenarioEntry>,
) -> Result<PathBuf> {
    // The payloads are written first. A scenario file without them would be broken, and would still
    // hide the shipped scenario with the same id.
    if let Some(original) = original {
        copy_payload_files(original, folder)?;
    }
    let path = folder.join(format!("{id}.yaml"));
    user_file::create(&path, text.as_bytes())?;
    Ok(path)
}

/// Copies the files with the hook payloads that a scenario refers to, unless `folder` has them.
fn copy_payload_files(original: &ScenarioEntry, folder: &Path) -> Result<()> {
    let mut payloads = Vec::new();
    for name in original.payload_file_names() {
        // A saved run keeps no copy of its payload files, so one may be gone. A file that cannot be
        // read, for that or any other reason, is skipped because the new scenario is still useful
        // as a draft.
        if let Ok(payload) = original.read_payload_file(name) {
            payloads.push((name, payload));
        }
    }
    let files: Vec<(PathBuf, &[u8])> = payloads
        .iter()
        .map(|(name, payload)| (folder.join(name), payload.as_bytes()))
        .collect();
    user_file::create_missing(&files)?;
    Ok(())
}
