//! Looks up the scenarios that a request asks for in a suite, and reports the broken files among
//! them.
//!
//! A suite is the set of scenarios that were loaded. A broken file is one that could not be loaded.
//! An inactive scenario is one that is disabled, or that a checkout wrote with a key that we lack.

use std::borrow::Cow;
use std::path::Path;

use globset::Glob;

use super::filter::ScenarioFilter;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::format::scenario::{InactiveScenario, InvalidSuiteFile, ScenarioEntry, ScenarioSuite};
use crate::store::{JudgedRun, SkippedScenario};

/// The characters that make an id a glob.
const GLOB_CHARACTERS: [char; 4] = ['*', '?', '[', '{'];

/// Which scenarios a request is for.
pub enum ScenarioSelection {
    /// The scenarios that match what the user typed.
    Query(ScenarioQuery),
    /// The scenarios with exactly these ids, which come from [`listed_id`] or from saved runs. An
    /// empty list means every valid scenario.
    Listed(Vec<String>),
}

/// The values of the `--scenario` and `--filter` flags. An empty query matches every scenario.
#[derive(Clone, Debug, Default)]
pub struct ScenarioQuery {
    /// Ids, prefixes of ids, and globs. A scenario must match at least one, if there are any.
    pub ids: Vec<String>,
    /// Conditions that a scenario must all meet.
    pub filters: Vec<ScenarioFilter>,
}

/// The result of looking up a [`ScenarioSelection`].
#[derive(Default)]
pub struct SelectedScenarios {
    /// The valid scenarios to run.
    pub entries: Vec<ScenarioEntry>,
    /// The broken files that a query asked for and the unsupported ones that it named, each as a run with the outcome ERROR.
    pub broken: Vec<JudgedRun>,
    /// The inactive scenarios, and those of a [`ScenarioSelection::Listed`] that are broken or no
    /// longer exist.
    pub skipped: Vec<SkippedScenario>,
    /// Notes for the user on folders that were not read, and broken files that were not asked for.
    pub notes: Vec<String>,
}

impl ScenarioSelection {
    /// Whether the user has left every scenario in.
    pub fn is_everything(&self) -> bool {
        match self {
            Self::Query(query) => query.is_empty(),
            Self::Listed(ids) => ids.is_empty(),
        }
    }

    /// Looks up the scenarios in `suite`. Snapshots are left out, unless they are named or there is
    /// nothing else.
    pub fn select(
        &self,
        suite: &ScenarioSuite,
        directories: &AppDirectories,
    ) -> Result<SelectedScenarios> {
        let (mut selected, ids) = match self {
            Self::Query(query) => (query.select(suite, directories)?, &query.ids),
            Self::Listed(ids) => (select_listed_scenarios(suite, ids, directories)?, ids),
        };
        let is_ordinary = |entry: &ScenarioEntry| entry.scenario.snapshot.is_none();
        if ids.is_empty() && selected.entries.iter().any(is_ordinary) {
            selected.entries.retain(is_ordinary);
        }
        Ok(selected)
    }
}

impl SelectedScenarios {
    /// Returns a note for each skipped scenario, for a command whose output does not list them.
    pub fn skip_notes(&self) -> Vec<String> {
        self.skipped
            .iter()
            .map(|skipped| format!("skipped {}: {}", skipped.scenario, skipped.reason))
            .collect()
    }

    /// Reports an inactive scenario. If the user named one that we cannot read, that is an error.
    fn add_inactive(
        &mut self,
        inactive: &InactiveScenario,
        is_named: bool,
        directories: &AppDirectories,
    ) {
        let explanation = inactive.explain(directories);
        if is_named && !inactive.is_disabled() {
            self.broken.push(JudgedRun::from_error(
                Path::new(""),
                &inactive.id,
                &explanation,
            ));
        } else {
            // To disable a scenario is a decision with a reason, so it does not fail `--strict`.
            self.skipped.push(SkippedScenario {
                strict: !inactive.is_disabled(),
                ..SkippedScenario::new(inactive.id.clone(), explanation)
            });
        }
    }

    /// Fails if a file that was asked for is broken.
    pub fn require_none_broken(&self) -> Result<()> {
        let reasons: Vec<&str> = self
            .broken
            .iter()
            .filter_map(|run| run.verdict.reason.as_deref())
            .collect();
        if reasons.is_empty() {
            Ok(())
        } else {
            Err(UserError::new(reasons.join("\n")))
        }
    }
}

impl ScenarioQuery {
    /// Whether it has no id and no filter, and so matches every scenario.
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.filters.is_empty()
    }

    /// Returns a query with no filters.
    pub fn from_ids(ids: Vec<String>) -> Self {
        Self {
            ids,
            filters: Vec::new(),
        }
    }

    /// Returns the scenarios in `suite` that match. Fails if no valid scenario does.
    pub fn select(
        &self,
        suite: &ScenarioSuite,
        directories: &AppDirectories,
    ) -> Result<SelectedScenarios> {
        let mut ids = self.expand_ids(suite)?;
        let selects_all = self.ids.is_empty();
        let (requested_broken_files, other_broken_files): (Vec<_>, Vec<_>) = suite
            .invalid_files
            .iter()
            .partition(|file| selects_all || file.id.as_ref().is_some_and(|id| ids.contains(id)));
        ids.retain(|id| {
            requested_broken_files
                .iter()
                .all(|file| file.id.as_ref() != Some(id))
        });

        let inactive_scenarios: Vec<&InactiveScenario> = suite
            .inactive
            .iter()
            .filter(|inactive| selects_all || ids.contains(&inactive.id))
            .collect();
        ids.retain(|id| suite.get_inactive(id).is_none());
        if !selects_all {
            for inactive in &inactive_scenarios {
                let counterpart = suite.shipped_counterpart(&inactive.id);
                ids.extend(counterpart.map(|entry| entry.scenario.id.clone()));
            }
        }

        // `select_by_ids` takes an empty list to mean every scenario. That would be wrong if the
        // list is empty because the user named only scenarios that cannot run.
        let mut entries = Vec::new();
        if selects_all || !ids.is_empty() {
            entries = suite.select_by_ids(&ids)?;
        }
        if entries.is_empty()
            && requested_broken_files.is_empty()
            && let Some(inactive) = inactive_scenarios.first()
        {
            return Err(inactive_error(inactive, directories));
        }
        for filter in &self.filters {
            entries.retain(|entry| filter.matches(&entry.scenario));
        }
        if entries.is_empty() {
            InvalidSuiteFile::require_none(requested_broken_files)?;
            return Err(UserError::new("no scenario matches the filters")
                .with_fix("see `beacon-sandbox list`"));
        }

        let mut selected = SelectedScenarios {
            entries,
            broken: requested_broken_files
                .into_iter()
                .filter_map(broken_file_as_run)
                .collect(),
            skipped: Vec::new(),
            notes: unused_file_notes(suite, &other_broken_files, directories),
        };
        for inactive in inactive_scenarios {
            let is_named = self
                .ids
                .iter()
                .any(|id| suite.find_inactive_by_prefix(id) == Some(inactive));
            selected.add_inactive(inactive, is_named, directories);
        }
        Ok(selected)
    }

    /// Returns the query's ids, with each glob replaced by the ids that it matches. The suite
    /// resolves prefixes itself, but only among valid scenarios. So a prefix that matches broken
    /// files or an inactive scenario is replaced here by their ids.
    fn expand_ids(&self, suite: &ScenarioSuite) -> Result<Vec<String>> {
        let mut expanded_ids = Vec::new();
        for id in &self.ids {
            if id.contains(GLOB_CHARACTERS) {
                expanded_ids.extend(expand_glob(suite, id)?);
                continue;
            }
            if let Some(inactive) = suite.find_inactive_by_prefix(id) {
                expanded_ids.push(inactive.id.clone());
                continue;
            }
            let broken_matches: Vec<String> = broken_file_ids(suite)
                .filter(|broken_id| broken_id.starts_with(id))
                .cloned()
                .collect();
            if broken_matches.is_empty() || suite.get(id).is_some() {
                expanded_ids.push(id.clone());
            } else {
                expanded_ids.extend(broken_matches);
            }
        }
        Ok(expanded_ids)
    }
}

/// Returns the ids of the scenarios that match a glob, valid or not. Fails if none does. A glob
/// that matches other scenarios too, such as `s*`, is not meant for snapshots.
fn expand_glob(suite: &ScenarioSuite, pattern: &str) -> Result<Vec<String>> {
    let glob = Glob::new(pattern)
        .context(format!("`{pattern}` is not a valid glob pattern"))?
        .compile_matcher();
    let valid_ids = suite.entries.iter().map(|entry| &entry.scenario.id);
    let mut matching_ids: Vec<String> = valid_ids
        .chain(broken_file_ids(suite))
        .chain(suite.inactive.iter().map(|inactive| &inactive.id))
        .filter(|id| glob.is_match(id))
        .cloned()
        .collect();
    if matching_ids.is_empty() {
        return Err(UserError::new(format!("no scenario matches `{pattern}`"))
            .with_fix("see `beacon-sandbox list`"));
    }
    let is_ordinary = |id: &String| {
        suite
            .get(id)
            .is_none_or(|entry| entry.scenario.snapshot.is_none())
    };
    if matching_ids.iter().any(is_ordinary) {
        matching_ids.retain(is_ordinary);
    }
    Ok(matching_ids)
}

/// Returns the error for a request that has nothing to run but this inactive scenario.
fn inactive_error(inactive: &InactiveScenario, directories: &AppDirectories) -> UserError {
    let error = inactive
        .explain(directories)
        .with_context(format!("`{}` cannot run", inactive.id));
    if inactive.is_disabled() {
        error.with_fix("to run it, remove that file or its `disabled` key")
    } else {
        error
    }
}

fn broken_file_ids(suite: &ScenarioSuite) -> impl Iterator<Item = &String> {
    suite
        .invalid_files
        .iter()
        .filter_map(|file| file.id.as_ref())
}

/// Returns a run with the outcome ERROR that reports a broken file, or `None` if the file has no
/// scenario id or no error.
fn broken_file_as_run(file: &InvalidSuiteFile) -> Option<JudgedRun> {
    let error = InvalidSuiteFile::require_none([file]).err()?;
    let id = file.id.as_deref()?;
    Some(JudgedRun::from_error(Path::new(""), id, &error))
}

/// Returns a note for each subfolder that the suite ignores, and for each of `broken_files`.
fn unused_file_notes(
    suite: &ScenarioSuite,
    broken_files: &[&InvalidSuiteFile],
    directories: &AppDirectories,
) -> Vec<String> {
    let mut notes = Vec::new();
    for folder in &suite.ignored_subfolders {
        notes.push(format!(
            "the subfolder {} is ignored; to run its scenarios, name it with --suite",
            directories.abbreviate_path(folder)
        ));
    }
    for file in broken_files {
        notes.push(format!(
            "{} has errors, but is not needed for this run; `beacon-sandbox check` lists them",
            directories.abbreviate_path(&file.path)
        ));
    }
    notes
}

/// Returns the name under which a broken scenario file is listed: its id, or else its file name.
pub fn listed_id(file: &InvalidSuiteFile) -> Cow<'_, str> {
    match &file.id {
        Some(id) => Cow::from(id),
        None => file.path.file_stem().unwrap_or_default().to_string_lossy(),
    }
}

/// Looks up scenarios by their exact ids. One that is broken, inactive or missing is an error if it
/// is the only one, and is otherwise skipped.
fn select_listed_scenarios(
    suite: &ScenarioSuite,
    ids: &[String],
    directories: &AppDirectories,
) -> Result<SelectedScenarios> {
    let mut selected = SelectedScenarios::default();
    if ids.is_empty() {
        selected.entries.clone_from(&suite.entries);
    }
    for inactive in &suite.inactive {
        if ids == [inactive.id.as_str()] {
            return Err(inactive_error(inactive, directories));
        }
        if ids.is_empty() || ids.contains(&inactive.id) {
            selected.add_inactive(inactive, false, directories);
        }
    }
    for id in ids.iter().filter(|id| suite.get_inactive(id).is_none()) {
        match find_listed_scenario(suite, id) {
            Ok(entry) => selected.entries.push(entry.clone()),
            Err(error) if ids.len() == 1 => return Err(error),
            Err(error) => selected
                .skipped
                .push(SkippedScenario::new(id.clone(), error)),
        }
    }
    Ok(selected)
}

fn find_listed_scenario<'a>(suite: &'a ScenarioSuite, id: &str) -> Result<&'a ScenarioEntry> {
    if let Some(entry) = suite.get(id) {
        return Ok(entry);
    }
    let broken_file = suite
        .invalid_files
        .iter()
        .find(|file| listed_id(file) == id);
    match broken_file.and_then(|file| file.errors.first()) {
        Some(error) => Err(error.clone().into()),
        None => Err(UserError::new(format!("no scenario is called `{id}`"))
            .with_fix("run this from the folder where that scenario was found")),
    }
}
