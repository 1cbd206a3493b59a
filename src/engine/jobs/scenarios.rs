//! Writing scenario files: a new one, one drafted from a run, or a copy of a shipped one. None overwrites a file.

use std::path::{Path, PathBuf};

use super::scenario_draft::draft_scenario;
use super::verify::RunVerifier;
use crate::analysis::judge::JudgeOptions;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::user_file;
use crate::format::scenario::{ScenarioEntry, ScenarioSuite, is_safe_id, scenario_template};

/// Writes the template, or a draft from a saved run. Without a `folder` it goes where `run` will find it.
pub fn create(
    id: &str,
    from: Option<&Path>,
    folder: Option<&Path>,
    places: &AppDirectories,
) -> Result<PathBuf> {
    if !is_safe_id(id) {
        return Err(UserError::new(format!("{id:?} is no safe file name"))
            .with_fix("use letters, digits, `.`, `_` and `-`"));
    }
    let usual = || {
        places
            .scenario_folders()
            .pop()
            .unwrap_or_else(|| places.cwd.join("scenarios"))
    };
    let folder = folder.map_or_else(usual, Path::to_owned);
    if let Some(taken) = ScenarioSuite::load(places, Some(&folder))
        .unwrap_or_default()
        .get(id)
    {
        let what = format!("{} already has the id `{id}`", taken.source.label(places));
        return Err(UserError::new(what).with_fix("choose another id"));
    }
    let Some(run) = from else {
        return write_scenario(&folder, id, &scenario_template(id), None);
    };
    let verifier = RunVerifier::new(places, None, JudgeOptions::default())?;
    let text = draft_scenario(&verifier, run, id)?;
    write_scenario(
        &folder,
        id,
        &text,
        Some(&verifier.open_with_scenario(run)?.entry),
    )
}

/// The file of a scenario. A shipped one is first copied to ./scenarios, where it stands in for itself.
pub fn ensure_editable_file(
    suite: &ScenarioSuite,
    id: &str,
    places: &AppDirectories,
) -> Result<PathBuf> {
    let entry = suite.find_by_prefix(id)?;
    match entry.source.path() {
        Some(path) => Ok(path.to_owned()),
        None => write_scenario(&places.cwd.join("scenarios"), id, &entry.text, Some(entry)),
    }
}

/// Also copies the payload files of the scenario that it is made from. A payload that is already there stays.
fn write_scenario(
    folder: &Path,
    id: &str,
    text: &str,
    original: Option<&ScenarioEntry>,
) -> Result<PathBuf> {
    let mut payloads = Vec::new();
    if let Some(original) = original {
        for name in original.payload_file_names() {
            // A saved run has no copy of a payload that is gone, and its draft is still worth having.
            if let Ok(payload) = original.read_payload_file(name) {
                payloads.push((folder.join(name), payload));
            }
        }
    }
    // First, since a scenario without its payloads is broken, and hides the shipped one.
    let files: Vec<(PathBuf, &[u8])> = payloads
        .iter()
        .map(|(path, text)| (path.clone(), text.as_bytes()))
        .collect();
    user_file::create_missing(&files)?;
    let path = folder.join(format!("{id}.yaml"));
    user_file::create(&path, text.as_bytes())?;
    Ok(path)
}
