//! Collects the errors and warnings that the `check` command reports about scenario, gap and
//! mapping files.
//!
//! A gap is a confirmed fault that does not fail a run. A mapping declares that Beacon logs
//! something differently on purpose. A suite is a set of scenarios with their gaps and mappings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::agent_file::{AgentFile, is_copy_of_shipped_file};
use super::entry::shipped_entries;
use super::files::{AGENTS_FOLDER, GAPS_FOLDER, MAPPINGS_FOLDER, list_yaml_files};
use super::validate_absence::find_unmeetable_optional_expectations;
use super::{
    EventMapping, JudgeRule, KnownGap, ResolvedScript, Scenario, ScenarioEntry, ScenarioSuite, yaml,
};
use crate::base::app_directories::AppDirectories;
use crate::base::error::UserError;
use crate::base::file::{FileError, read_text};

/// What the `check` command found in the files that it was given.
#[derive(Debug, Default)]
pub struct SuiteCheckReport {
    /// The number of known gaps that parsed, counting each id once.
    pub valid_gap_count: usize,
    /// The valid agent files.
    pub agent_files: Vec<AgentFile>,
    pub errors: Vec<UserError>,
    /// Warnings about valid files that may not do what their author meant.
    pub warnings: Vec<FileError>,
    /// Messages that tell the user which scenarios are disabled, and how a gaps folder in the older
    /// format was interpreted.
    pub notes: BTreeSet<String>,
    /// The valid scenarios. They are kept so that the caller can check them further with
    /// [`Self::reject_invalid`], for example for unknown agent names.
    pub valid_entries: Vec<ScenarioEntry>,
}

impl SuiteCheckReport {
    /// Checks each target, which is a file, a folder, or `None` for the default suite. A folder
    /// named `agents`, `gaps` or `mappings`, or a file in one, is checked as that kind of file.
    pub fn check_targets(directories: &AppDirectories, targets: &[Option<&Path>]) -> Self {
        let mut report = Self::default();
        let mut gap_ids = BTreeSet::new();
        for target in targets {
            let gaps = match *target {
                Some(path) if is_folder_or_file_in(path, MAPPINGS_FOLDER) => {
                    report.check_mapping_files(path);
                    continue;
                }
                Some(path) if is_folder_or_file_in(path, AGENTS_FOLDER) => {
                    report.check_agent_files(path);
                    continue;
                }
                Some(path) if is_folder_or_file_in(path, GAPS_FOLDER) => {
                    report.check_gap_files(path)
                }
                suite_path => report.check_suite(directories, suite_path),
            };
            gap_ids.extend(gaps.into_iter().map(|gap| gap.id));
        }
        report.valid_gap_count = gap_ids.len();
        report
    }

    /// Runs a further check on each valid scenario. `find_errors` returns a `(YAML key, message)`
    /// pair for each error. Those are reported, and the scenario is removed from `valid_entries`.
    pub fn reject_invalid(&mut self, find_errors: impl Fn(&Scenario) -> Vec<(String, String)>) {
        for entry in std::mem::take(&mut self.valid_entries) {
            let errors = find_errors(&entry.scenario);
            if errors.is_empty() {
                self.valid_entries.push(entry);
                continue;
            }
            let path = entry.source.path().unwrap_or(Path::new(""));
            for (key, message) in errors {
                self.add_error(yaml::error_at_key(path, &entry.text, &key, message));
            }
        }
    }

    /// Adds an error unless it is already reported. Scenario files of one folder share their gaps,
    /// whose errors would otherwise appear once for each file.
    fn add_error(&mut self, error: impl Into<UserError>) {
        let error = error.into();
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }

    /// Returns `path` itself if it is a file, and otherwise the YAML files in it. A folder that
    /// cannot be listed is reported as an error.
    fn list_target_files(&mut self, path: &Path) -> Vec<PathBuf> {
        if path.is_file() {
            return vec![path.to_owned()];
        }
        match list_yaml_files(path) {
            Ok(files) => files,
            Err(error) => {
                self.add_error(error);
                Vec::new()
            }
        }
    }

    fn check_mapping_files(&mut self, path: &Path) {
        for file in self.list_target_files(path) {
            if let Err(error) = EventMapping::read_all(&file) {
                self.add_error(error);
            }
        }
    }

    fn check_agent_files(&mut self, path: &Path) {
        for path in self.list_target_files(path) {
            if is_copy_of_shipped_file(&path) {
                continue;
            }
            match AgentFile::read(&path) {
                Ok(file) => self.agent_files.push(file),
                Err(errors) => errors.into_iter().for_each(|error| self.add_error(error)),
            }
        }
    }

    /// Checks the gap files at `path`, and returns the valid gaps.
    fn check_gap_files(&mut self, path: &Path) -> Vec<KnownGap> {
        let mut gaps = Vec::new();
        for file in self.list_target_files(path) {
            match read_text(&file).and_then(|text| KnownGap::parse(&file, &text)) {
                Ok(gap) => gaps.push(gap),
                Err(error) => self.add_error(error),
            }
        }
        gaps
    }

    /// Loads and checks a suite, and returns the gaps that apply to it.
    fn check_suite(
        &mut self,
        directories: &AppDirectories,
        suite_path: Option<&Path>,
    ) -> Vec<KnownGap> {
        let suite = match ScenarioSuite::load(directories, suite_path) {
            Ok(suite) => suite,
            Err(error) => {
                self.add_error(error);
                return Vec::new();
            }
        };

        for file in &suite.agent_files {
            if !self.agent_files.contains(file) {
                self.agent_files.push(file.clone());
            }
        }
        for error in suite.invalid_files.iter().flat_map(|file| &file.errors) {
            self.add_error(error.clone());
        }
        for inactive in &suite.inactive {
            match inactive.unsupported_error() {
                Some(error) => self.add_error(error.clone()),
                None => {
                    let explanation = inactive.explain(directories).what;
                    self.notes.insert(format!(
                        "`{}` does not run, because {explanation}",
                        inactive.id
                    ));
                }
            }
        }
        self.valid_entries.extend(suite.entries.iter().cloned());
        self.notes
            .extend(suite.gaps_and_mappings.notes.iter().cloned());

        for folder in &suite.ignored_subfolders {
            let warning = FileError::new(folder, None, "scenarios in a subfolder are ignored");
            self.warnings
                .push(warning.with_fix("to use them, name the subfolder with --suite"));
        }
        for entry in &suite.entries {
            self.warn_if_script_is_missing(entry);
            if let Some(path) = entry.source.path() {
                let mappings = &suite.gaps_and_mappings.mappings;
                self.warnings
                    .extend(find_unmeetable_optional_expectations(entry, mappings, path));
            }
        }

        // Each gap names a scenario that reproduces it. If only one file was given, the other
        // scenarios of its folder are not loaded, so those names cannot be checked.
        if !suite_path.is_some_and(Path::is_file) {
            for gap in &suite.gaps_and_mappings.gaps {
                self.check_gap_scenario_exists(gap, &suite);
            }
        }
        suite.gaps_and_mappings.gaps
    }

    fn warn_if_script_is_missing(&mut self, entry: &ScenarioEntry) {
        if let Some(path) = entry.source.path()
            && let ResolvedScript::Missing(example) = entry.resolve_script()
        {
            let message = "there is no `script`, so this runs only with --model live";
            let warning = yaml::error_at_key(path, &entry.text, "prompt", message);
            self.warnings
                .push(warning.with_fix(format!("add lines like these\n{example}")));
        }
    }

    /// Reports an error if the scenario that is meant to reproduce `gap` does not exist.
    fn check_gap_scenario_exists(&mut self, gap: &KnownGap, suite: &ScenarioSuite) {
        // A gap about a fixture (a test case in one of Beacon's threat rules) is reproduced by the
        // `rules` command, not a scenario.
        if gap.rules.contains(&JudgeRule::Fixture) {
            return;
        }

        let id = &gap.scenario_id;
        let exists = suite.get(id).is_some()
            || suite.has_invalid_scenario(id)
            || suite.get_inactive(id).is_some()
            || shipped_entries()
                .flatten()
                .any(|entry| entry.scenario.id == *id);
        if exists {
            return;
        }

        let line = read_text(&gap.path)
            .ok()
            .and_then(|text| yaml::line_of_key(&text, "scenario"));
        let error = FileError::new(&gap.path, line, format!("no scenario is called `{id}`"));
        self.add_error(error.with_fix("name a scenario that shows the gap"));
    }
}

/// Whether `path` is a folder called `folder_name`, or a file directly inside one.
fn is_folder_or_file_in(path: &Path, folder_name: &str) -> bool {
    let has_matching_parent = path
        .parent()
        .is_some_and(|parent| parent.ends_with(folder_name));
    path.ends_with(folder_name) || (path.is_file() && has_matching_parent)
}
