//! What one Beacon build captures of each agent, by each path, as saved runs show it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use strum::VariantArray;

use super::escape::{inline, table};
use crate::agent::AgentName;
use crate::format::record::Via;
use crate::store::Judged;
use crate::store::capability::{Capability, Captured, Showing};
use crate::store::history::Tested;

/// One capability of one agent by one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cell {
    pub agent: AgentName,
    pub via: Via,
    pub capability: Capability,
    pub status: Captured,
    pub gaps: BTreeSet<String>,
    /// The checks that failed for it, with no gap to excuse them.
    pub failures: BTreeSet<String>,
    /// The directory of the run that shows it best.
    #[serde(serialize_with = "lossy")]
    pub run: Option<PathBuf>,
}

/// Every agent, path and capability.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Matrix {
    /// The build that the runs tested.
    pub beacon: Option<String>,
    /// How many runs it is made from.
    pub runs: usize,
    /// By agent, then by path, then by capability.
    pub cells: Vec<Cell>,
}

fn lossy<S: serde::Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_ref()
        .map(|path| path.to_string_lossy())
        .serialize(serializer)
}

impl Cell {
    fn of(agent: AgentName, via: Via, capability: Capability, runs: &[Judged]) -> Self {
        let own = runs
            .iter()
            .filter(|run| (run.meta.agent(), run.meta.via()) == (agent, via));
        let showings: Vec<(&Judged, &Showing)> = own
            .filter_map(|run| Some((run, run.verdict.capabilities.get(&capability)?)))
            .collect();
        let mut sum = Showing::default();
        showings.iter().for_each(|(_, showing)| sum.add(showing));
        let best = showings.iter().max_by_key(|(run, showing)| {
            (
                !showing.failures.is_empty(),
                showing.captured(),
                std::cmp::Reverse(run.verdict.event_count),
            )
        });
        let status = if showings.is_empty() {
            Captured::NotTested
        } else {
            sum.captured()
        };
        let run = best.map(|(run, _)| run.dir.clone());
        Self {
            agent,
            via,
            capability,
            status,
            gaps: sum.gaps,
            failures: sum.failures,
            run,
        }
    }

    /// The ids of its gaps, and its failed checks.
    pub fn causes(&self) -> impl Iterator<Item = String> {
        self.failures
            .iter()
            .map(|check| format!("FAIL {check}"))
            .chain(self.gaps.iter().cloned())
    }
}

impl Matrix {
    /// `runs` are sessions of real agents under one build.
    pub fn of(runs: &[Judged]) -> Self {
        let routes = AgentName::all()
            .flat_map(|agent| agent.get().paths().iter().map(move |via| (agent, *via)));
        let cells = routes.flat_map(|(agent, via)| {
            Capability::VARIANTS
                .iter()
                .map(move |one| Cell::of(agent, via, *one, runs))
        });
        Self {
            beacon: runs.first().and_then(|run| Tested::of(&run.meta).beacon),
            runs: runs.len(),
            cells: cells.collect(),
        }
    }

    /// The cells of each agent and path, one for each capability.
    pub fn routes(&self) -> std::slice::Chunks<'_, Cell> {
        self.cells.chunks(Capability::VARIANTS.len())
    }

    /// For each agent, its rows: the cells of one capability, one for each path.
    pub fn by_agent(&self) -> impl Iterator<Item = (AgentName, Vec<Vec<&Cell>>)> {
        AgentName::all().map(|agent| {
            let row = |one: &Capability| {
                self.cells
                    .iter()
                    .filter(|cell| (cell.agent, cell.capability) == (agent, *one))
                    .collect()
            };
            (agent, Capability::VARIANTS.iter().map(row).collect())
        })
    }

    /// Such as `Beacon 0f3a369, from 12 runs`.
    pub fn title(&self) -> String {
        match &self.beacon {
            Some(beacon) => format!(
                "Beacon {beacon}, from {}",
                crate::base::text::count(self.runs, "run")
            ),
            None => "No saved run has tested a Beacon build".to_owned(),
        }
    }

    pub fn markdown(&self) -> String {
        let mut parts = vec![format!("## {}", inline(&self.title()))];
        for (agent, rows) in self.by_agent() {
            let paths: Vec<String> = agent.get().paths().iter().map(Via::to_string).collect();
            let head: Vec<&str> = [agent.get().title()]
                .into_iter()
                .chain(paths.iter().map(String::as_str))
                .chain(["Why"])
                .collect();
            parts.push(table(&head, rows.iter().map(|row| words(row))));
        }
        parts.join("\n\n") + "\n"
    }
}

/// A row of [`Matrix::by_agent`]: its capability, the status by each path, and the causes.
pub fn words(row: &[&Cell]) -> Vec<String> {
    let causes: BTreeSet<String> = row.iter().flat_map(|cell| cell.causes()).collect();
    let capability = row.first().map(|cell| cell.capability.to_string());
    let statuses = row.iter().map(|cell| cell.status.to_string());
    capability
        .into_iter()
        .chain(statuses)
        .chain([Vec::from_iter(causes).join(", ")])
        .collect()
}
