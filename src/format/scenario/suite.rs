//! Loads a suite: the scenarios that a command can run, and the known gaps and mappings that apply
//! to all of them. A known gap is a confirmed fault that does not fail a run. A mapping describes
//! one of Beacon's conventions, such as the name of an action.
//!
//! The default suite is the shipped scenarios, which are compiled into the binary, plus those in
//! the user's scenario folders. A user can instead name one folder or one file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::agent_file::{AgentFile, LoadedAgentFiles};
use super::entry::{SHIPPED_SUFFIX, ScenarioEntry, parse_shipped, shipped_entries};
use super::files::{
    MAPPINGS_FOLDER, SHIPPED_SCENARIOS_DIR, guess_scenario_id, ignored_subfolders, list_yaml_files,
    resolve_suite_path, shipped_yaml_files,
};
use super::gap_folder_migration::was_shipped_in_format_1;
use super::inactive::{
    DisablingFile, InactiveScenario, InactivityCause, is_unsupported_checkout_file,
};
use super::known_gaps::{self, LoadedGaps};
use super::mapping::MappingSet;
use super::{EventMapping, KnownGap, validate_absence, yaml};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::file::{FileError, spelling_suggestion};
use crate::base::text::pluralize;

/// A scenario, gap, mapping or agent file that was left out of a suite because it has errors.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidSuiteFile {
    pub path: PathBuf,
    /// The scenario's id, or the file's stem if no id can be read. `None` for any other kind
    /// of file, whose errors affect every run.
    pub id: Option<String>,
    pub errors: Vec<FileError>,
}

impl InvalidSuiteFile {
    /// Succeeds if `files` is empty, and otherwise returns one error that lists all their errors.
    pub fn require_none<'a>(files: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let files: Vec<&Self> = files.into_iter().collect();
        let errors: Vec<&FileError> = files.iter().flat_map(|file| &file.errors).collect();
        match errors[..] {
            [] => Ok(()),
            [error] => Err(error.clone().into()),
            _ => {
                let list: String = errors.iter().map(|error| format!("\n{error}")).collect();
                Err(UserError::new(format!(
                    "{} in {}{list}",
                    pluralize(errors.len(), "problem"),
                    pluralize(files.len(), "file")
                )))
            }
        }
    }
}

/// The known gaps and mappings of a suite. They apply to every run, whatever its scenario.
#[derive(Clone, Debug)]
pub struct GapsAndMappings {
    /// The confirmed faults that do not fail a run.
    pub gaps: Vec<KnownGap>,
    /// The ids of the gaps that the user has dropped because they are fixed.
    pub fixed_gap_ids: BTreeSet<String>,
    /// The descriptions of Beacon's conventions.
    pub mappings: Arc<MappingSet>,
    /// Messages that tell the user how a gaps folder in the older format was interpreted.
    pub notes: Vec<String>,
}

impl Default for GapsAndMappings {
    /// Returns no gaps, and the shipped mappings, without which no run can be judged.
    fn default() -> Self {
        Self {
            gaps: Vec::new(),
            fixed_gap_ids: BTreeSet::new(),
            mappings: Arc::clone(MappingSet::shipped()),
            notes: Vec::new(),
        }
    }
}

/// Parsing the shipped files takes most of a short command's time, so another thread parses and
/// caches the gaps while this one parses the scenarios and the mappings. If that thread cannot be
/// started, the gaps are simply parsed when they are needed.
fn start_parsing_shipped_gaps() {
    let _ = std::thread::Builder::new().spawn(known_gaps::shipped_gaps);
}

/// The scenarios that a command can choose from, with their known gaps and mappings.
#[derive(Clone, Debug, Default)]
pub struct ScenarioSuite {
    /// The valid scenarios. [`Self::load`] sorts them by id.
    pub entries: Vec<ScenarioEntry>,
    pub gaps_and_mappings: GapsAndMappings,
    /// The valid agent files in the user's scenario folders.
    pub agent_files: Vec<AgentFile>,
    pub invalid_files: Vec<InvalidSuiteFile>,
    /// The scenarios that are disabled, or that use a key which we do not know.
    pub inactive: Vec<InactiveScenario>,
    /// The user's scenario folders that were read.
    pub folders: Vec<PathBuf>,
    /// The subfolders of `folders` that hold YAML files and were not read.
    pub ignored_subfolders: Vec<PathBuf>,
    /// Whether this is the default suite, the only one that includes the shipped scenarios.
    pub is_default: bool,
}

impl ScenarioSuite {
    /// Loads the scenarios in the folder or file at `suite_path`, or the default suite for `None`.
    ///
    /// An invalid file does not fail the load, and is recorded in `invalid_files`. An error means
    /// that a folder is missing or cannot be listed, or that the named one has no YAML file.
    pub fn load(directories: &AppDirectories, suite_path: Option<&Path>) -> Result<Self> {
        start_parsing_shipped_gaps();
        let shipped = match suite_path {
            None => shipped_entries().collect(),
            Some(_) => Vec::new(),
        };

        let mut suite = Self::load_without_shipped(directories, suite_path)?;
        for parsed in shipped {
            suite.add_shipped(parsed, directories);
        }
        suite.remove_disabled_scenarios();
        suite
            .entries
            .sort_by(|left, right| left.scenario.id.cmp(&right.scenario.id));
        Ok(suite)
    }

    /// Loads a suite like [`Self::load`], but skips the cost of parsing the shipped scenarios. A
    /// caller that needs a few of them adds those with [`Self::with_shipped`]. Disabled scenarios
    /// are kept, so that their earlier runs can still be judged.
    pub fn load_without_shipped(
        directories: &AppDirectories,
        suite_path: Option<&Path>,
    ) -> Result<Self> {
        start_parsing_shipped_gaps();
        let mut suite = Self {
            is_default: suite_path.is_none(),
            ..Self::default()
        };

        let mut files_by_folder = Vec::new();
        if let Some(suite_path) = suite_path {
            let path = resolve_suite_path(directories, suite_path)?;
            if path.is_dir() {
                files_by_folder.push(list_required_yaml_files(&path)?);
                suite.folders.push(path);
            } else {
                if let Some(folder) = path.parent() {
                    suite.folders.push(folder.to_owned());
                }
                files_by_folder.push(vec![path]);
            }
        } else {
            suite.folders = directories.scenario_folders();
            for folder in &suite.folders {
                files_by_folder.push(list_yaml_files(folder)?);
            }
        }

        // A user who named one file does not expect its neighbouring folders to be read, and so
        // needs no warning about them.
        let is_single_file = suite_path.is_some_and(|path| directories.expand_path(path).is_file());
        if !is_single_file {
            for folder in &suite.folders {
                suite.ignored_subfolders.extend(ignored_subfolders(folder));
            }
        }

        // Scenarios are validated against the gaps and mappings, so those are loaded first.
        suite.load_gaps()?;
        suite.load_mappings()?;
        suite.load_agent_files()?;
        suite.add_files(files_by_folder, directories);
        Ok(suite)
    }

    /// Adds the shipped scenario with this id, as [`Self::load`] would. Does nothing if there is
    /// no such scenario, or if this is not the default suite.
    #[must_use]
    pub fn with_shipped(mut self, id: &str, directories: &AppDirectories) -> Self {
        if !self.is_default {
            return self;
        }
        let file_name = format!("{}.yaml", id.strip_suffix(SHIPPED_SUFFIX).unwrap_or(id));
        let file = shipped_yaml_files(&SHIPPED_SCENARIOS_DIR)
            .find(|(path, _)| *path == Path::new(&file_name));
        if let Some((path, text)) = file {
            self.add_shipped(parse_shipped(path, text), directories);
        }
        self
    }

    /// Fails if any file of the suite is invalid. The error lists everything that is wrong.
    pub fn require_valid(&self) -> Result<()> {
        InvalidSuiteFile::require_none(&self.invalid_files)
    }

    /// Fails if a gap, a mapping or an agent file is invalid. Invalid scenarios are tolerated.
    pub fn require_valid_gaps_and_mappings(&self) -> Result<()> {
        InvalidSuiteFile::require_none(self.invalid_files.iter().filter(|file| file.id.is_none()))
    }

    /// Returns the valid scenario with exactly this id.
    pub fn get(&self, id: &str) -> Option<&ScenarioEntry> {
        self.entries.iter().find(|entry| entry.scenario.id == id)
    }

    /// Returns the scenario with exactly this id if it is disabled or unsupported.
    pub fn get_inactive(&self, id: &str) -> Option<&InactiveScenario> {
        self.inactive.iter().find(|inactive| inactive.id == id)
    }

    /// Whether a scenario file with this id was left out because it is invalid.
    pub(super) fn has_invalid_scenario(&self, id: &str) -> bool {
        self.invalid_files
            .iter()
            .any(|file| file.id.as_deref() == Some(id))
    }

    /// Returns an error for each condition of `entry` that could never fail, because it forbids an
    /// action or a field that Beacon never logs. `path` is the file that the errors name.
    pub fn vacuous_expectation_errors(&self, entry: &ScenarioEntry, path: &Path) -> Vec<FileError> {
        validate_absence::find_vacuous_expectations(entry, &self.gaps_and_mappings.mappings, path)
    }

    fn load_gaps(&mut self) -> Result<()> {
        let loaded = LoadedGaps::load(&self.folders)?;
        self.gaps_and_mappings.gaps = loaded.gaps;
        self.gaps_and_mappings.fixed_gap_ids = loaded.fixed_ids;
        self.gaps_and_mappings.notes = loaded.notes;
        for error in loaded.errors {
            self.record_invalid_file(None, vec![error]);
        }
        Ok(())
    }

    fn load_mappings(&mut self) -> Result<()> {
        let mapping_folders: Vec<PathBuf> = self
            .folders
            .iter()
            .map(|folder| folder.join(MAPPINGS_FOLDER))
            .filter(|folder| folder.is_dir())
            .collect();
        let mut own_mappings = Vec::new();
        for folder in mapping_folders {
            for path in list_yaml_files(&folder)? {
                match EventMapping::read_all(&path) {
                    Ok(mappings) => own_mappings.extend(mappings),
                    Err(error) => self.record_invalid_file(None, vec![error]),
                }
            }
        }
        self.gaps_and_mappings.mappings = MappingSet::with_own(own_mappings);
        Ok(())
    }

    fn load_agent_files(&mut self) -> Result<()> {
        let loaded = LoadedAgentFiles::load(&self.folders)?;
        self.agent_files = loaded.files;
        for errors in loaded.errors {
            self.record_invalid_file(None, errors);
        }
        Ok(())
    }

    /// Adds the scenario files of each folder, and then the files that disable scenarios.
    fn add_files(&mut self, files_by_folder: Vec<Vec<PathBuf>>, directories: &AppDirectories) {
        let mut disabling_files = Vec::new();
        for files in files_by_folder {
            let mut scenario_files = Vec::new();
            for path in files {
                match DisablingFile::read(&path) {
                    Some(file) => disabling_files.push((file, path)),
                    None => scenario_files.push(path),
                }
            }
            self.add_scenario_files(&scenario_files);
        }

        for (file, path) in disabling_files {
            if let Err(error) = self.add_disabling_file(&file, &path, directories) {
                self.record_invalid_file(Some(file.id), vec![error]);
            }
        }
    }

    /// Adds the scenario files of one folder. Each replaces a scenario with the same id from an
    /// earlier folder, but two files of one folder may not share an id.
    fn add_scenario_files(&mut self, files: &[PathBuf]) {
        let mut paths_by_id: BTreeMap<String, &Path> = BTreeMap::new();
        for path in files {
            let entry = match ScenarioEntry::read(path) {
                Ok(entry) => entry,
                Err(errors) => {
                    let id = guess_scenario_id(path).unwrap_or_default();
                    let is_only_file_with_id = paths_by_id.insert(id.clone(), path).is_none();
                    match &errors[..] {
                        [error] if is_only_file_with_id && is_unsupported_checkout_file(path) => {
                            self.record_unsupported_file(id, error.clone());
                        }
                        _ => self.record_invalid_file(Some(id), errors),
                    }
                    continue;
                }
            };
            let id = entry.scenario.id.clone();

            let mut errors = self.unknown_gap_errors(&entry, path);
            errors.extend(self.vacuous_expectation_errors(&entry, path));
            errors.extend(entry.check_replacement(path).err());
            // This only checks that a `stand_in`'s files parse, so `{{canary}}` needs no value.
            if let Err(error) = entry.load_payloads("") {
                errors.push(error);
            }
            if let Some(scope) = &entry.scenario.snapshot {
                errors.extend(entry.load_snapshot_inputs(scope).err());
            }
            if let Some(other_path) = paths_by_id.insert(id.clone(), path) {
                let message = format!("the id `{id}` is already used by {}", other_path.display());
                let error = yaml::error_at_key(path, &entry.text, "id", message);
                errors.push(error.with_fix("rename one of them"));
            }

            if errors.is_empty() {
                self.add_or_replace(entry);
            } else {
                self.record_invalid_file(Some(id), errors);
            }
        }
    }

    /// Adds a shipped scenario, unless a user's file with the same id replaces it.
    ///
    /// A scenario file in the Beacon checkout may add checks to a shipped scenario, but takes one
    /// away only with `replaces_shipped`. Otherwise, if it lacks a check of the shipped scenario or
    /// is unsupported, both are kept, and the shipped one gets a suffix on its id.
    ///
    /// An invalid file with the same id also keeps the shipped scenario out, so that it does not
    /// run in place of the one that the user meant.
    fn add_shipped(
        &mut self,
        parsed: Result<ScenarioEntry, Vec<FileError>>,
        directories: &AppDirectories,
    ) {
        let shipped = match parsed {
            Ok(shipped) => shipped,
            Err(errors) => {
                // With no id, the error affects every run, like that of a gap file.
                self.record_invalid_file(None, errors);
                return;
            }
        };

        let id = &shipped.scenario.id;
        if let Some(replacement) = self.get(id) {
            let is_replaced = replacement.scenario.replaces_shipped.is_some()
                || !is_in_checkout(replacement, directories)
                || replacement.includes_checks_of(&shipped);
            if !is_replaced {
                self.add_or_replace(shipped.with_shipped_suffix());
            }
        } else if self
            .get_inactive(id)
            .is_some_and(|inactive| !inactive.is_disabled())
        {
            self.add_or_replace(shipped.with_shipped_suffix());
        } else if !self.has_invalid_scenario(id) {
            self.entries.push(shipped);
        }
    }

    fn add_or_replace(&mut self, entry: ScenarioEntry) {
        self.remove_scenario(&entry.scenario.id);
        self.entries.push(entry);
    }

    fn remove_scenario(&mut self, id: &str) {
        self.entries.retain(|earlier| earlier.scenario.id != id);
        self.inactive.retain(|earlier| earlier.id != id);
    }

    /// Records a checkout's scenario that has a key or a value which we do not know.
    fn record_unsupported_file(&mut self, id: String, error: FileError) {
        self.remove_scenario(&id);
        self.inactive.push(InactiveScenario {
            id,
            path: error.path.clone(),
            cause: InactivityCause::Unsupported(error),
        });
    }

    /// Records an invalid file, and removes any scenario that the file was meant to replace, so
    /// that the wrong scenario cannot run under its id.
    fn record_invalid_file(&mut self, id: Option<String>, errors: Vec<FileError>) {
        if let Some(id) = &id {
            self.remove_scenario(id);
        }
        let path = errors
            .first()
            .map(|error| error.path.clone())
            .unwrap_or_default();
        self.invalid_files
            .push(InvalidSuiteFile { path, id, errors });
    }

    /// Returns an error for each `known_gap` in `entry` that names neither a gap of the suite nor
    /// one that the user or a later release has dropped.
    fn unknown_gap_errors(&self, entry: &ScenarioEntry, path: &Path) -> Vec<FileError> {
        let gaps = &self.gaps_and_mappings.gaps;
        let known_ids: Vec<&str> = gaps.iter().map(|gap| gap.id.as_str()).collect();

        let mut errors = Vec::new();
        for (index, expectation) in entry.scenario.expect.iter().enumerate() {
            let Some(id) = expectation.known_gap.as_deref() else {
                continue;
            };
            let is_known = known_ids.contains(&id)
                || self.gaps_and_mappings.fixed_gap_ids.contains(id)
                || was_shipped_in_format_1(id);
            if is_known {
                continue;
            }
            let key = format!("expect[{index}].known_gap");
            let message = format!("no known gap is called `{id}`");
            let fix = if known_ids.is_empty() {
                "remove `known_gap`".to_owned()
            } else {
                spelling_suggestion(id, &known_ids)
            };
            errors.push(yaml::error_at_key(path, &entry.text, &key, message).with_fix(fix));
        }
        errors
    }
}

/// Lists the YAML files of a folder that the user named, and fails if there are none.
fn list_required_yaml_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = list_yaml_files(folder)?;
    if !files.is_empty() {
        return Ok(files);
    }
    let fix = match ignored_subfolders(folder).first() {
        Some(subfolder) => format!(
            "subfolders are not searched, so name one directly, such as {}",
            subfolder.display()
        ),
        None => "write one with `beacon-sandbox new ID`".to_owned(),
    };
    Err(UserError::new(format!("{} contains no .yaml file", folder.display())).with_fix(fix))
}

fn is_in_checkout(entry: &ScenarioEntry, directories: &AppDirectories) -> bool {
    match (entry.source.path(), &directories.checkout) {
        (Some(path), Some(checkout)) => path.starts_with(checkout),
        _ => false,
    }
}
