//! Choosing scenarios by their ids, by globs and by filters.

use std::path::Path;

use globset::Glob;

use crate::agent::{AgentName, Fitness};
use crate::base::places::Places;
use crate::base::problem::{Context, Problem, Result};
use crate::engine::runner::obstacle;
use crate::engine::settings::choices::Choices;
use crate::format::record::Via;
use crate::format::scenario::{Broken, Entry, Scenario, ScriptChoice, Suite};
use crate::store::Judged;
use crate::store::meta::ModelKind;

/// What the user has asked for. An empty one asks for all.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Ids, starts of ids, and globs. Any may match.
    pub ids: Vec<String>,
    /// All must match.
    pub filters: Vec<Filter>,
}

/// One thing that a scenario must have.
#[derive(Clone, Debug)]
pub enum Filter {
    /// This agent can play it, or it stands in for that one.
    Agent(String),
    /// Its own path.
    Via(Via),
    /// It lists this file or folder of Beacon's in its `paths`.
    Source(String),
    /// In its id or its description, in any case.
    Word(String),
}

/// What a query gives.
pub struct Picked {
    pub entries: Vec<Entry>,
    /// The broken files that were asked for too, each as a run in error.
    pub broken: Vec<Judged>,
    /// On files that were not read, or are broken and were not asked for.
    pub notes: Vec<String>,
}

impl Picked {
    /// Fails if a file that was asked for is broken.
    pub fn require_whole(&self) -> Result<()> {
        let reasons: Vec<&str> = self
            .broken
            .iter()
            .filter_map(|run| run.verdict.reason.as_deref())
            .collect();
        if reasons.is_empty() {
            Ok(())
        } else {
            Err(Problem::new(reasons.join("\n")))
        }
    }
}

/// Why a scenario would be left out or skipped with these choices; `None` if some chosen agent and path will do.
pub fn why_not(entry: &Entry, choices: &Choices, has_beacon: bool) -> Option<String> {
    let scenario = &entry.scenario;
    let fitnesses: Vec<Fitness> = choices
        .releases()
        .into_iter()
        .map(|(agent, _)| agent.fitness(scenario))
        .collect();
    if scenario.stand_in.is_none() && !fitnesses.contains(&Fitness::Fits) {
        let fitting: Vec<&str> = AgentName::fitting(scenario)
            .map(AgentName::as_str)
            .collect();
        let lack = fitnesses.into_iter().find_map(|one| {
            if let Fitness::Cannot(lack) = one {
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
    if matches!(entry.script(), ScriptChoice::Missing(_))
        && choices.model() == ModelKind::Scripted
        && scenario.stand_in.is_none()
    {
        return Some("it has no script for the scripted model".to_owned());
    }
    // The reference collector has one path, and will do for a scenario that merely prefers another.
    let prefers_another = !has_beacon
        && scenario.install.is_none()
        && scenario.stand_in.is_none()
        && scenario.can_run_by(Via::Ci);
    let mut paths = if choices.via.is_empty() {
        vec![if prefers_another {
            Via::Ci
        } else {
            scenario.own_via()
        }]
    } else {
        choices.paths()
    };
    paths.retain(|via| scenario.can_run_by(*via));
    let obstacles: Option<Vec<Problem>> = paths
        .iter()
        .map(|via| obstacle::find(scenario, *via, choices.model(), has_beacon))
        .collect();
    Some(obstacles?.into_iter().next().map_or_else(
        || "it has none of the chosen paths".to_owned(),
        |problem| problem.what,
    ))
}

impl std::str::FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.split_once(':') {
            Some(("agent", name)) => Self::Agent(name.to_owned()),
            Some(("via", path)) => Self::Via(
                path.parse()
                    .map_err(|_| "the paths are ci, user and system")?,
            ),
            Some(("path", path)) => path
                .parse()
                .map_or_else(|_| Self::Source(path.to_owned()), Self::Via),
            _ => Self::Word(text.to_lowercase()),
        })
    }
}

impl Filter {
    fn matches(&self, scenario: &Scenario) -> bool {
        match self {
            Self::Agent(name) => match &scenario.stand_in {
                Some(stand_in) => stand_in.harness == *name,
                None => AgentName::all().any(|agent| {
                    agent.as_str() == name && agent.fitness(scenario) == Fitness::Fits
                }),
            },
            Self::Via(via) => scenario.own_via() == *via,
            Self::Source(path) => [
                path.clone(),
                format!("{}/any.go", path.trim_end_matches('/')),
            ]
            .iter()
            .any(|file| scenario.claims(file)),
            Self::Word(word) => [Some(&scenario.id), scenario.description.as_ref()]
                .into_iter()
                .flatten()
                .any(|text| text.to_lowercase().contains(word)),
        }
    }
}

impl Query {
    pub fn of_ids(ids: Vec<String>) -> Self {
        Self {
            ids,
            filters: Vec::new(),
        }
    }

    /// Fails if nothing that was asked for can run.
    pub fn pick(&self, suite: &Suite, places: &Places) -> Result<Picked> {
        let ids = self.expanded_ids(suite)?;
        let is_asked_for = |broken: &&Broken| {
            self.ids.is_empty() || broken.id.as_ref().is_some_and(|id| ids.contains(id))
        };
        let (wanted, others): (Vec<&Broken>, Vec<&Broken>) =
            suite.broken.iter().partition(is_asked_for);
        let sound: Vec<String> = ids
            .iter()
            .filter(|id| wanted.iter().all(|broken| broken.id.as_ref() != Some(id)))
            .cloned()
            .collect();
        let mut entries = if sound.is_empty() && !self.ids.is_empty() {
            Vec::new()
        } else {
            suite.named(&sound)?
        };
        entries.retain(|entry| {
            self.filters
                .iter()
                .all(|filter| filter.matches(&entry.scenario))
        });
        if entries.is_empty() {
            Broken::require_none(wanted)?;
            return Err(
                Problem::new("no scenario passes the filters").fix("see `beacon-sandbox list`")
            );
        }
        let in_error = |broken: &Broken| {
            let problem = Broken::require_none([broken]).err()?;
            Some(Judged::failed(
                Path::new(""),
                broken.id.as_deref()?,
                &problem,
            ))
        };
        let unread = suite.unread.iter().map(|folder| {
            format!(
                "{} is not read; to run it, name it with --suite",
                places.short(folder)
            )
        });
        let unneeded = others.iter().map(|broken| {
            format!(
                "{} is broken, and not needed here; `check` says more",
                places.short(&broken.path)
            )
        });
        Ok(Picked {
            entries,
            broken: wanted.into_iter().filter_map(in_error).collect(),
            notes: unread.chain(unneeded).collect(),
        })
    }

    /// With each glob written out, and each start of a broken file's id made whole.
    fn expanded_ids(&self, suite: &Suite) -> Result<Vec<String>> {
        let broken = || suite.broken.iter().filter_map(|broken| broken.id.as_ref());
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
                    Problem::new(format!("no scenario matches `{id}`"))
                        .fix("see `beacon-sandbox list`")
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
