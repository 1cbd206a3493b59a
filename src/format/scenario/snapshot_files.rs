//! Reads the files of a snapshot scenario: its settings, its known log and its recorded payloads.
//! Each is the shipped one, unless the scenario names its own.

use std::path::{Path, PathBuf};

use super::entry::{ScenarioEntry, shipped_payload_text};
use super::snapshot::{SnapshotInputs, SnapshotScope, SnapshotSettings};
use super::yaml;
use crate::base::file::{FileError, spelling_suggestion};

const SHIPPED_SETTINGS: &str = "payloads/snapshot-settings.yaml";
const SHIPPED_LOG: &str = "payloads/known-log.jsonl";
const SHIPPED_PAYLOADS: &str = "payloads/recorded-hooks.jsonl";

impl ScenarioEntry {
    /// Reads and checks the files of this scenario, whose `snapshot` key is `scope`.
    pub fn load_snapshot_inputs(&self, scope: &SnapshotScope) -> Result<SnapshotInputs, FileError> {
        let (path, text) = self.read_own_or_shipped(&scope.settings, SHIPPED_SETTINGS)?;
        let settings: SnapshotSettings = yaml::parse(&path, &text)?;
        check_settings(&settings, &path, &text)?;
        self.check_home_names(scope, &settings)?;

        let (path, text) = self.read_own_or_shipped(&scope.payloads, SHIPPED_PAYLOADS)?;
        let recorded_payloads = serde_json::Deserializer::from_str(&text)
            .into_iter()
            .collect::<Result<_, serde_json::Error>>()
            .map_err(|error| {
                FileError::new(&path, Some(error.line()), error.to_string())
                    .with_fix("write one JSON object for each payload, with `hook` and `input`")
            })?;

        let (_, known_log) = self.read_own_or_shipped(&scope.log, SHIPPED_LOG)?;
        Ok(SnapshotInputs {
            settings,
            known_log: known_log.lines().flat_map(|line| [line, "\n"]).collect(),
            recorded_payloads,
        })
    }

    /// Returns the path to show for a file, and its text.
    fn read_own_or_shipped(
        &self,
        own_name: &Option<String>,
        shipped_name: &str,
    ) -> Result<(PathBuf, String), FileError> {
        match own_name {
            Some(name) => Ok((self.payload_path(name), self.read_payload_file(name)?)),
            None => Ok((shipped_name.into(), shipped_payload_text(shipped_name))),
        }
    }

    fn check_home_names(
        &self,
        scope: &SnapshotScope,
        settings: &SnapshotSettings,
    ) -> Result<(), FileError> {
        let known_names: Vec<&str> = settings.homes.keys().map(String::as_str).collect();
        for (index, case) in scope.cases.iter().enumerate() {
            if let Some(home) = &case.home
                && !settings.homes.contains_key(home)
            {
                let path = self.source.path().unwrap_or(Path::new(&self.scenario.id));
                let key = format!("snapshot.cases[{index}].home");
                let message =
                    format!("the snapshot's settings define no home directory called `{home}`");
                let error = yaml::error_at_key(path, &self.text, &key, message);
                return Err(error.with_fix(spelling_suggestion(home, &known_names)));
            }
        }
        Ok(())
    }
}

/// Checks what the types cannot: the steps of each home, and the regular expressions.
fn check_settings(settings: &SnapshotSettings, path: &Path, text: &str) -> Result<(), FileError> {
    for (name, steps) in &settings.homes {
        for (index, step) in steps.iter().enumerate() {
            if let Err(message) = step.action() {
                let key = format!("homes.{name}[{index}]");
                let error = yaml::error_at_key(path, text, &key, message);
                return Err(error.with_fix("write it as `beacon: endpoint status`"));
            }
        }
    }
    let Some(web) = &settings.web else {
        return Ok(());
    };
    for (key, pattern) in [
        ("web.route_pattern", &web.route_pattern),
        ("web.parameter_pattern", &web.parameter_pattern),
        ("web.link_pattern", &web.link_pattern),
    ] {
        if !regex::Regex::new(pattern).is_ok_and(|regex| regex.captures_len() > 1) {
            let message = format!("`{key}` is not a regular expression with a capture group");
            let error = yaml::error_at_key(path, text, key, message);
            return Err(error.with_fix("put parentheses around the part to extract"));
        }
    }
    Ok(())
}
