//! Choosing scenarios by their ids, by globs and by filters.

use std::borrow::Cow;
use std::path::Path;

use globset::Glob;

use crate::agent::{AgentName, ScenarioCompatibility};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::engine::runner::skip_reason;
use crate::engine::settings::choices::RunChoices;
use crate::format::record::CollectionMode;
use crate::format::scenario::{
    InvalidSuiteFile, ResolvedScript, Scenario, ScenarioEntry, ScenarioSuite,
};
use crate::store::meta::ModelKind;
use crate::store::{JudgedRun, SkippedScenario};

/// The scenarios that a request is for.
pub enum ScenarioSelection {
    /// The scenarios that match what the user typed.
    Query(ScenarioQuery),
    /// Exactly these ids, as [`listed_id`] and the saved runs give them; an empty list means every
    /// valid scenario. Of several, one that is broken or gone is skipped.
    Listed(Vec<String>),
}

impl ScenarioSelection {
    /// Whether the user named particular scenarios by their ids.
    pub fn names_scenarios(&self) -> bool {
        match self {
            Self::Query(query) => !query.ids.is_empty(),
            Self::Listed(ids) => !ids.is_empty(),
        }
    }

    pub fn select(
        &self,
        suite: &ScenarioSuite,
        directories: &AppDirectories,
    ) -> Result<SelectedScenarios> {
        let ids = match self {
            Self::Query(query) => return query.select(suite, directories),
            Self::Listed(ids) => ids,
        };
        let mut selected = SelectedScenarios::default();
        if ids.is_empty() {
            selected.entries.clone_from(&suite.entries);
        }
        for id in ids {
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
}

/// Returns the name under which a broken scenario file is listed: its id, or else its file name.
pub fn listed_id(file: &InvalidSuiteFile) -> Cow<'_, str> {
    match &file.id {
        Some(id) => Cow::from(id),
        None => file.path.file_stem().unwrap_or_default().to_string_lossy(),
    }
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
            .with_fix("start where its file is")),
    }
}

/// What the user has asked for. An empty one asks for all.
#[derive(Clone, Debug, Default)]
pub struct ScenarioQuery {
    /// Ids, starts of ids, and globs. Any may match.
    pub ids: Vec<String>,
    /// All must match.
    pub filters: Vec<ScenarioFilter>,
}

/// One thing that a scenario must have.
#[derive(Clone, Debug)]
pub enum ScenarioFilter {
    /// This agent can play it, or it stands in for that one.
    Agent(String),
    /// Its own path.
    Mode(CollectionMode),
    /// It lists this file or folder of Beacon's in its `paths`.
    SourcePath(String),
    /// In its id or its description, in any case.
    Keyword(String),
}

/// What a query gives.
#[derive(Default)]
pub struct SelectedScenarios {
    pub entries: Vec<ScenarioEntry>,
    /// The broken files that were asked for too, each as a run in error.
    pub broken: Vec<JudgedRun>,
    /// The listed scenarios that are broken or gone.
    pub skipped: Vec<SkippedScenario>,
    /// On files that were not read, or are broken and were not asked for.
    pub notes: Vec<String>,
}

impl SelectedScenarios {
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

/// Why a scenario would be left out or skipped with these choices; `None` if some chosen agent and path will do.
pub fn skip_reason(
    entry: &ScenarioEntry,
    choices: &RunChoices,
    has_beacon: bool,
) -> Option<String> {
    let scenario = &entry.scenario;
    let fitnesses: Vec<ScenarioCompatibility> = choices
        .agent_releases()
        .into_iter()
        .map(|(agent, _)| agent.compatibility_with(scenario))
        .collect();
    if scenario.stand_in.is_none() && !fitnesses.contains(&ScenarioCompatibility::Compatible) {
        let fitting: Vec<&str> = AgentName::compatible_with(scenario)
            .map(AgentName::as_str)
            .collect();
        let lack = fitnesses.into_iter().find_map(|one| {
            if let ScenarioCompatibility::Unsupported(lack) = one {
                Some(lack)
            } else {
                None
            }
        });
        return Some(lack.map_or_else(
            || format!("it is for {}", fitting.join(", ")),
            |lack| format!("the agent {lack}"),
        ));
    }
    if matches!(entry.resolve_script(), ResolvedScript::Missing(_))
        && choices.model() == ModelKind::Scripted
        && scenario.stand_in.is_none()
    {
        return Some("it has no script for the scripted model".to_owned());
    }
    // The reference collector has one path, and will do for a scenario that merely prefers another.
    let prefers_another = !has_beacon
        && scenario.install.is_none()
        && scenario.stand_in.is_none()
        && scenario.supports_mode(CollectionMode::Ci);
    let mut paths = if choices.modes.is_empty() {
        vec![if prefers_another {
            CollectionMode::Ci
        } else {
            scenario.default_mode()
        }]
    } else {
        choices.unique_modes()
    };
    paths.retain(|via| scenario.supports_mode(*via));
    let obstacles: Option<Vec<UserError>> = paths
        .iter()
        .map(|via| skip_reason::find_skip_reason(scenario, *via, choices.model(), has_beacon))
        .collect();
    Some(obstacles?.into_iter().next().map_or_else(
        || "it has none of the chosen paths".to_owned(),
        |problem| problem.what,
    ))
}

impl std::str::FromStr for ScenarioFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.split_once(':') {
            Some(("agent", name)) => Self::Agent(name.to_owned()),
            Some(("via", path)) => Self::Mode(
                path.parse()
                    .map_err(|_| "the paths are ci, user and system")?,
            ),
            Some(("path", path)) => path
                .parse()
                .map_or_else(|_| Self::SourcePath(path.to_owned()), Self::Mode),
            _ => Self::Keyword(text.to_lowercase()),
        })
    }
}

impl ScenarioFilter {
    fn matches(&self, scenario: &Scenario) -> bool {
        match self {
            Self::Agent(name) => match &scenario.stand_in {
                Some(stand_in) => stand_in.harness == *name,
                None => AgentName::all().any(|agent| {
                    agent.as_str() == name
                        && agent.compatibility_with(scenario) == ScenarioCompatibility::Compatible
                }),
            },
            Self::Mode(via) => scenario.default_mode() == *via,
            Self::SourcePath(path) => [
                path.clone(),
                format!("{}/any.go", path.trim_end_matches('/')),
            ]
            .iter()
            .any(|file| scenario.covers_source_file(file)),
            Self::Keyword(word) => [Some(&scenario.id), scenario.description.as_ref()]
                .into_iter()
                .flatten()
                .any(|text| text.to_lowercase().contains(word)),
        }
    }
}

impl ScenarioQuery {
    pub fn from_ids(ids: Vec<String>) -> Self {
        Self {
            ids,
            filters: Vec::new(),
        }
    }

    /// Fails if nothing that was asked for can run.
    pub fn select(
        &self,
        suite: &ScenarioSuite,
        places: &AppDirectories,
    ) -> Result<SelectedScenarios> {
        let ids = self.expanded_ids(suite)?;
        let is_asked_for = |broken: &&InvalidSuiteFile| {
            self.ids.is_empty() || broken.id.as_ref().is_some_and(|id| ids.contains(id))
        };
        let (wanted, others): (Vec<&InvalidSuiteFile>, Vec<&InvalidSuiteFile>) =
            suite.invalid_files.iter().partition(is_asked_for);
        let sound: Vec<String> = ids
            .iter()
            .filter(|id| wanted.iter().all(|broken| broken.id.as_ref() != Some(id)))
            .cloned()
            .collect();
        let mut entries = if sound.is_empty() && !self.ids.is_empty() {
            Vec::new()
        } else {
            suite.select_by_ids(&sound)?
        };
        entries.retain(|entry| {
            self.filters
                .iter()
                .all(|filter| filter.matches(&entry.scenario))
        });
        if entries.is_empty() {
            InvalidSuiteFile::require_none(wanted)?;
            return Err(UserError::new("no scenario passes the filters")
                .with_fix("see `beacon-sandbox list`"));
        }
        let in_error = |broken: &InvalidSuiteFile| {
            let problem = InvalidSuiteFile::require_none([broken]).err()?;
            Some(JudgedRun::from_error(
                Path::new(""),
                broken.id.as_deref()?,
                &problem,
            ))
        };
        let unread = suite.ignored_subfolders.iter().map(|folder| {
            format!(
                "{} is not read; to run it, name it with --suite",
                places.abbreviate_path(folder)
            )
        });
        let unneeded = others.iter().map(|broken| {
            format!(
                "{} is broken, and not needed here; `check` says more",
                places.abbreviate_path(&broken.path)
            )
        });
        Ok(SelectedScenarios {
            entries,
            broken: wanted.into_iter().filter_map(in_error).collect(),
            skipped: Vec::new(),
            notes: unread.chain(unneeded).collect(),
        })
    }

    /// With each glob written out, and each start of a broken file's id made whole.
    fn expanded_ids(&self, suite: &ScenarioSuite) -> Result<Vec<String>> {
        let broken = || {
            suite
                .invalid_files
                .iter()
                .filter_map(|broken| broken.id.as_ref())
        };
        let mut ids = Vec::new();
        for id in &self.ids {
            let found: Vec<&String> = if id.contains(['*', '?', '[', '{']) {
                let glob = Glob::new(id)
                    .context(format!("`{id}` is no glob"))?
                    .compile_matcher();
                let all = suite
                    .entries
                    .iter()
                    .map(|entry| &entry.scenario.id)
                    .chain(broken());
                let found: Vec<&String> = all.filter(|known| glob.is_match(known)).collect();
                found.first().ok_or_else(|| {
                    UserError::new(format!("no scenario matches `{id}`"))
                        .with_fix("see `beacon-sandbox list`")
                })?;
                found
            } else {
                let starting =
                    broken().filter(|known| known.starts_with(id) && suite.get(id).is_none());
                let starting: Vec<&String> = starting.collect();
                if starting.is_empty() {
                    vec![id]
                } else {
                    starting
                }
            };
            ids.extend(found.into_iter().cloned());
        }
        Ok(ids)
    }
}
