//! Lets a user's files disable any scenario of a suite, or replace a shipped (built-in) one. Both
//! take checks away, so both need a reason, which reports show.

use std::collections::BTreeSet;
use std::path::Path;

use super::entry::SHIPPED_SUFFIX;
use super::files::{SHIPPED_SCENARIOS_DIR, guess_scenario_id, list_yaml_files, shipped_yaml_files};
use super::inactive::{DisablingFile, InactiveScenario, InactivityCause};
use super::{ScenarioEntry, ScenarioSuite, lenient, yaml};
use crate::base::app_directories::AppDirectories;
use crate::base::file::{FileError, closest_match};
use crate::base::text::one_line;

impl ScenarioSuite {
    /// Records that `file`, which is at `path`, disables a scenario. Fails if it gives no reason,
    /// or if no scenario has its id.
    pub(super) fn add_disabling_file(
        &mut self,
        file: &DisablingFile,
        path: &Path,
        directories: &AppDirectories,
    ) -> Result<(), FileError> {
        require_reason("disabled", &file.reason, path, &file.text)?;
        if !file.is_whole_scenario() {
            let known_ids = self.ids_that_can_be_disabled(directories);
            require_known_id(&file.id, &known_ids, "scenario", path, &file.text)?;
        }

        self.inactive.retain(|earlier| earlier.id != file.id);
        self.inactive.push(InactiveScenario {
            id: file.id.clone(),
            path: path.to_owned(),
            cause: InactivityCause::Disabled(one_line(&file.reason)),
        });
        Ok(())
    }

    /// Removes every scenario whose id is disabled, with its shipped counterpart.
    pub(super) fn remove_disabled_scenarios(&mut self) {
        for inactive in &self.inactive {
            if inactive.is_disabled() {
                let id = &inactive.id;
                let ids = [id.clone(), format!("{id}{SHIPPED_SUFFIX}")];
                self.entries
                    .retain(|entry| !ids.contains(&entry.scenario.id));
                self.invalid_files
                    .retain(|file| file.id.as_ref() != Some(id));
            }
        }
    }

    /// Returns the ids of the shipped scenarios and of the user's own. It looks beyond this suite,
    /// because a disabling file is no less valid when the user names it alone.
    fn ids_that_can_be_disabled(&self, directories: &AppDirectories) -> BTreeSet<String> {
        let mut ids = shipped_ids();
        ids.extend(self.entries.iter().map(|entry| entry.scenario.id.clone()));
        for folder in self.folders.iter().chain(&directories.scenario_folders()) {
            for path in list_yaml_files(folder).unwrap_or_default() {
                if DisablingFile::read(&path).is_none_or(|file| file.is_whole_scenario()) {
                    ids.extend(guess_scenario_id(&path));
                }
            }
        }
        ids
    }
}

impl ScenarioEntry {
    /// Fails if this scenario, which is at `path`, has `replaces_shipped` but gives no reason or
    /// replaces nothing.
    pub(super) fn check_replacement(&self, path: &Path) -> Result<(), FileError> {
        let Some(reason) = &self.scenario.replaces_shipped else {
            return Ok(());
        };
        require_reason("replaces_shipped", reason, path, &self.text)?;
        let id = &self.scenario.id;
        require_known_id(id, &shipped_ids(), "shipped scenario", path, &self.text)
    }
}

/// Returns the ids of the shipped scenarios, after which their files are named.
fn shipped_ids() -> BTreeSet<String> {
    shipped_yaml_files(&SHIPPED_SCENARIOS_DIR)
        .filter_map(|(path, _)| Some(path.file_stem()?.to_str()?.to_owned()))
        .collect()
}

/// Fails if the value of `key` is blank or a boolean. `disabled: false` must not disable anything.
fn require_reason(key: &str, reason: &str, path: &Path, text: &str) -> Result<(), FileError> {
    if !reason.is_empty() && lenient::parse_flag(reason).is_none() {
        return Ok(());
    }
    let error = yaml::error_at_key(path, text, key, format!("`{key}` gives no reason"));
    Err(error.with_fix("say why in a sentence, which reports will show, or remove the key"))
}

/// Fails unless `id` is among `known_ids`. `noun` says what those are the ids of.
fn require_known_id(
    id: &str,
    known_ids: &BTreeSet<String>,
    noun: &str,
    path: &Path,
    text: &str,
) -> Result<(), FileError> {
    if known_ids.contains(id) {
        return Ok(());
    }
    let fix = if let Some(base_id) = id.strip_suffix(SHIPPED_SUFFIX) {
        format!("to run only your own `{base_id}`, add `replaces_shipped: REASON` to its file")
    } else if let Some(known_id) = closest_match(id, known_ids.iter().map(String::as_str)) {
        format!("did you mean `{known_id}`?")
    } else {
        "give a full id from `beacon-sandbox list`".to_owned()
    };
    let error = yaml::error_at_key(path, text, "id", format!("no {noun} is called `{id}`"));
    Err(error.with_fix(fix))
}
