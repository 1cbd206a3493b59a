//! What one Beacon build captures of each agent, by each path, as saved runs show it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use strum::VariantArray;

use super::markdown_escape::{escape_inline, markdown_table};
use crate::agent::AgentName;
use crate::format::record::CollectionMode;
use crate::store::JudgedRun;
use crate::store::capability::{CapabilityResult, CaptureCapability, CaptureLevel};
use crate::store::history::TestedConfiguration;

/// One capability of one agent by one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CapabilityMatrixCell {
    pub agent: AgentName,
    pub via: CollectionMode,
    pub capability: CaptureCapability,
    pub status: CaptureLevel,
    pub gaps: BTreeSet<String>,
    /// The checks that failed for it, with no gap to excuse them.
    pub failures: BTreeSet<String>,
    /// The directory of the run that shows it best.
    #[serde(serialize_with = "lossy")]
    pub run: Option<PathBuf>,
}

/// Every agent, path and capability.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CapabilityMatrix {
    /// The build that the runs tested.
    pub beacon: Option<String>,
    /// How many runs it is made from.
    pub runs: usize,
    /// By agent, then by path, then by capability.
    pub cells: Vec<CapabilityMatrixCell>,
}

fn lossy<S: serde::Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_ref()
        .map(|path| path.to_string_lossy())
        .serialize(serializer)
}

impl CapabilityMatrixCell {
    fn of(
        agent: AgentName,
        via: CollectionMode,
        capability: CaptureCapability,
        runs: &[JudgedRun],
    ) -> Self {
        let own = runs
            .iter()
            .filter(|run| (run.meta.agent(), run.meta.collection_mode()) == (agent, via));
        let showings: Vec<(&JudgedRun, &CapabilityResult)> = own
            .filter_map(|run| Some((run, run.verdict.capabilities.get(&capability)?)))
            .collect();
        let mut sum = CapabilityResult::default();
        showings.iter().for_each(|(_, showing)| sum.merge(showing));
        let best = showings.iter().max_by_key(|(run, showing)| {
            (
                !showing.failures.is_empty(),
                showing.capture_level(),
                std::cmp::Reverse(run.verdict.event_count),
            )
        });
        let status = if showings.is_empty() {
            CaptureLevel::NotTested
        } else {
            sum.capture_level()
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

impl CapabilityMatrix {
    /// `runs` are sessions of real agents under one build.
    pub fn from_runs(runs: &[JudgedRun]) -> Self {
        let routes = AgentName::all().flat_map(|agent| {
            agent
                .adapter()
                .collection_modes()
                .iter()
                .map(move |via| (agent, *via))
        });
        let cells = routes.flat_map(|(agent, via)| {
            CaptureCapability::VARIANTS
                .iter()
                .map(move |one| CapabilityMatrixCell::of(agent, via, *one, runs))
        });
        Self {
            beacon: runs
                .first()
                .and_then(|run| TestedConfiguration::from_meta(&run.meta).beacon),
            runs: runs.len(),
            cells: cells.collect(),
        }
    }

    /// The cells of each agent and path, one for each capability.
    pub fn columns(&self) -> std::slice::Chunks<'_, CapabilityMatrixCell> {
        self.cells.chunks(CaptureCapability::VARIANTS.len())
    }

    /// For each agent, its rows: the cells of one capability, one for each path.
    pub fn rows_by_agent(
        &self,
    ) -> impl Iterator<Item = (AgentName, Vec<Vec<&CapabilityMatrixCell>>)> {
        AgentName::all().map(|agent| {
            let row = |one: &CaptureCapability| {
                self.cells
                    .iter()
                    .filter(|cell| (cell.agent, cell.capability) == (agent, *one))
                    .collect()
            };
            (agent, CaptureCapability::VARIANTS.iter().map(row).collect())
        })
    }

    /// Such as `Beacon 0f3a369, from 12 runs`.
    pub fn title(&self) -> String {
        match &self.beacon {
            Some(beacon) => format!(
                "Beacon {beacon}, from {}",
                crate::base::text::pluralize(self.runs, "run")
            ),
            None => "No saved run has tested a Beacon build".to_owned(),
        }
    }

    pub fn to_markdown(&self) -> String {
        let mut parts = vec![format!("## {}", escape_inline(&self.title()))];
        for (agent, rows) in self.rows_by_agent() {
            let paths: Vec<String> = agent
                .adapter()
                .collection_modes()
                .iter()
                .map(CollectionMode::to_string)
                .collect();
            let head: Vec<&str> = [agent.adapter().display_name()]
                .into_iter()
                .chain(paths.iter().map(String::as_str))
                .chain(["Why"])
                .collect();
            parts.push(markdown_table(&head, rows.iter().map(|row| row_texts(row))));
        }
        parts.join("\n\n") + "\n"
    }
}

/// A row of [`Matrix::by_agent`]: its capability, the status by each path, and the causes.
pub fn row_texts(row: &[&CapabilityMatrixCell]) -> Vec<String> {
    let causes: BTreeSet<String> = row.iter().flat_map(|cell| cell.causes()).collect();
    let capability = row.first().map(|cell| cell.capability.to_string());
    let statuses = row.iter().map(|cell| cell.status.to_string());
    capability
        .into_iter()
        .chain(statuses)
        .chain([Vec::from_iter(causes).join(", ")])
        .collect()
}
