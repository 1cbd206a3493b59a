//! One scenario of a suite, with its file and what lies beside that.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::files::{SHIPPED_SCENARIOS_DIR, shipped_yaml_files};
use super::{ResolvedScript, Scenario, StandInPayloads, StandInSettings, WORKDIR, stand_in, yaml};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::file::{FileError, read_text};

/// Ends the id of a shipped scenario that runs beside a checkout's file of the same id.
pub(super) const SHIPPED_SUFFIX: &str = ".shipped";

/// Where a scenario comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScenarioSource {
    Shipped,
    /// An absolute path.
    File(PathBuf),
}

impl ScenarioSource {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Shipped => None,
            Self::File(path) => Some(path),
        }
    }

    /// `shipped`, or the path as people write it.
    pub fn label(&self, places: &AppDirectories) -> String {
        self.path()
            .map_or_else(|| "shipped".to_owned(), |path| places.abbreviate_path(path))
    }
}

/// A scenario, with the text that it was read from.
#[derive(Clone, Debug, PartialEq)]
pub struct ScenarioEntry {
    pub scenario: Scenario,
    pub source: ScenarioSource,
    /// The file's text, as a run saves it.
    pub text: String,
}

fn first_flaw(flaws: Vec<FileError>) -> UserError {
    flaws
        .into_iter()
        .next()
        .map_or_else(|| UserError::new("unreadable"), UserError::from)
}

impl ScenarioEntry {
    pub fn read(path: &Path) -> Result<Self, Vec<FileError>> {
        let text = read_text(path).map_err(|flaw| vec![flaw])?;
        Ok(Self {
            scenario: Scenario::parse(path, &text)?,
            source: ScenarioSource::File(path.to_owned()),
            text,
        })
    }

    /// A scenario that the program has written, and that is in no file.
    pub fn from_generated(document: &serde_json::Value) -> Result<Self> {
        let text = yaml::to_string(document)?;
        let scenario =
            Scenario::parse(Path::new("a generated scenario"), &text).map_err(first_flaw)?;
        Ok(Self {
            scenario,
            source: ScenarioSource::Shipped,
            text,
        })
    }

    /// [`Self::read`], with the first flaw as the error.
    pub fn read_or_first_error(path: &Path) -> Result<Self> {
        Self::read(path).map_err(first_flaw)
    }

    /// Whether running this makes every check that `other` makes, on the same session.
    pub(super) fn includes_checks_of(&self, other: &Self) -> bool {
        let (own, other) = (&self.scenario, &other.scenario);
        let session = |scenario: &Scenario| {
            let Scenario {
                prompt,
                sentinel,
                setup,
                tools,
                disallowed_tools,
                cwd,
                env,
                script,
                install,
                via,
                ..
            } = scenario.clone();
            Scenario {
                prompt,
                sentinel,
                setup,
                tools,
                disallowed_tools,
                cwd,
                env,
                script,
                install,
                via,
                ..Scenario::default()
            }
        };
        (own.platform, session(own)) == (other.platform, session(other))
            && other
                .expect
                .iter()
                .all(|expectation| own.expect.contains(expectation))
            && other
                .never_logged
                .iter()
                .all(|value| own.never_logged.contains(value))
            && other.detects.iter().all(|rule| own.detects.contains(rule))
            && other
                .never_detects
                .iter()
                .all(|rule| own.never_detects.contains(rule))
    }

    /// The same shipped scenario, under an id that no file has taken.
    pub(super) fn with_shipped_suffix(mut self) -> Self {
        let id = self.scenario.id.clone();
        self.text = self.text.replacen(
            &format!("id: {id}\n"),
            &format!("id: {id}{SHIPPED_SUFFIX}\n"),
            1,
        );
        self.scenario.id += SHIPPED_SUFFIX;
        self
    }

    /// The files of its `stand_in`, with their placeholders filled.
    pub fn load_payloads(&self, canary: &str) -> Result<StandInPayloads, FileError> {
        let Some(StandInSettings { hooks, otlp, .. }) = &self.scenario.stand_in else {
            return Ok(StandInPayloads::default());
        };
        Ok(StandInPayloads {
            hook_inputs: self.payloads_in(hooks.as_deref(), canary, stand_in::parse_hook_inputs)?,
            exports: self.payloads_in(otlp.as_deref(), canary, stand_in::parse_exports)?,
        })
    }

    /// The files that its `stand_in` names, relative to its own folder.
    pub fn payload_file_names(&self) -> Vec<&str> {
        let stand_in = self.scenario.stand_in.iter();
        stand_in
            .flat_map(|stand_in| stand_in.hooks.iter().chain(&stand_in.otlp))
            .map(String::as_str)
            .collect()
    }

    /// One of those files, as it is written.
    pub fn read_payload_file(&self, name: &str) -> Result<String, FileError> {
        match self.source.path() {
            Some(own) => read_text(&own.with_file_name(name)),
            None => Ok(SHIPPED_SCENARIOS_DIR
                .get_file(name)
                .and_then(|file| file.contents_utf8())
                .unwrap_or_default()
                .to_owned()),
        }
    }

    fn payloads_in<T>(
        &self,
        file: Option<&str>,
        canary: &str,
        read: fn(&str) -> Result<Vec<T>, String>,
    ) -> Result<Vec<T>, FileError> {
        let Some(file) = file else {
            return Ok(Vec::new());
        };
        let path = self
            .source
            .path()
            .map_or_else(|| file.into(), |own| own.with_file_name(file));
        let text = self
            .read_payload_file(file)?
            .replace("{{canary}}", canary)
            .replace("{{workdir}}", WORKDIR);
        read(&text).map_err(|what| {
            FileError::new(&path, None, what).with_fix("write one JSON object for each payload")
        })
    }

    pub fn resolve_script(&self) -> ResolvedScript {
        if self.scenario.stand_in.is_some() {
            return ResolvedScript::FromScenario(Vec::new());
        }
        if let Some(steps) = &self.scenario.script {
            return ResolvedScript::FromScenario(steps.clone());
        }
        let namesake = shipped_entries()
            .flatten()
            .find(|shipped| shipped.scenario.id == self.scenario.id);
        match namesake.and_then(|shipped| shipped.scenario.script) {
            Some(steps) => ResolvedScript::FromShippedScenario(steps),
            None => ResolvedScript::from_prompt(&self.scenario.prompt),
        }
    }
}

pub(super) fn shipped_entries() -> impl Iterator<Item = Result<ScenarioEntry, Vec<FileError>>> {
    static PARSED: LazyLock<Vec<Result<ScenarioEntry, Vec<FileError>>>> = LazyLock::new(|| {
        shipped_yaml_files(&SHIPPED_SCENARIOS_DIR)
            .map(parse_shipped)
            .collect()
    });
    PARSED.iter().cloned()
}

/// Without the checks that a user's file gets, which every command would pay for. A test runs those.
pub(super) fn parse_shipped((path, text): (&Path, &str)) -> Result<ScenarioEntry, Vec<FileError>> {
    let scenario = yaml::parse(path, text).map_err(|flaw| vec![flaw])?;
    Ok(ScenarioEntry {
        scenario,
        source: ScenarioSource::Shipped,
        text: text.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shipped_scenarios_pass_every_check_and_read_the_same_with_them() {
        let checked = shipped_yaml_files(&SHIPPED_SCENARIOS_DIR)
            .map(|(path, text)| Scenario::parse(path, text).unwrap());
        let unchecked = shipped_entries().map(|entry| entry.unwrap().scenario);
        assert_eq!(Vec::from_iter(checked), Vec::from_iter(unchecked));
    }

    #[test]
    fn each_shipped_scenario_is_named_as_its_file() {
        for file in shipped_yaml_files(&SHIPPED_SCENARIOS_DIR) {
            assert_eq!(
                Path::new(&format!(
                    "{}.yaml",
                    parse_shipped(file).unwrap().scenario.id
                )),
                file.0
            );
        }
    }
}
