//! The capability matrix: how much of each agent's activity one Beacon build captures in each
//! collection mode, as saved runs show it.
//!
//! A capability is a kind of activity, such as a command or a file edit. A collection mode is how
//! Beacon collects: under `beacon ci exec`, or installed for a user or the system. This module adds
//! up the runs, and its types are the document that `matrix --json` prints.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::slice::Chunks;

use serde::{Deserialize, Serialize, Serializer};
use strum::VariantArray;

use crate::agent::AgentName;
use crate::format::record::CollectionMode;
use crate::store::JudgedRun;
use crate::store::capability::{CapabilityResult, CaptureCapability, CaptureLevel};
use crate::store::history::TestedConfiguration;

/// A cell for every combination of agent, collection mode and capability.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CapabilityMatrix {
    /// The Beacon build that the runs tested, or `None` if no run names one.
    pub beacon: Option<String>,
    /// The number of runs that were added up.
    pub runs: usize,
    /// The version of each agent in those runs.
    pub agent_versions: BTreeMap<AgentName, String>,
    /// What the cells' shipped results were recorded with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shipped: Option<ShippedVersions>,
    /// The cells, ordered by agent, then by collection mode, then by capability.
    pub cells: Vec<CapabilityMatrixCell>,
}

/// The versions behind the results that ship with this program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShippedVersions {
    pub beacon: String,
    pub agent_versions: BTreeMap<AgentName, String>,
}

/// One cell of the results that ship with this program. It says nothing about the user's build.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShippedCell {
    pub status: CaptureLevel,
    pub gaps: BTreeSet<String>,
}

/// How well Beacon captures one capability of one agent in one collection mode.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CapabilityMatrixCell {
    pub agent: AgentName,
    /// The collection mode, named after the `--via` flag.
    pub via: CollectionMode,
    pub capability: CaptureCapability,
    pub status: CaptureLevel,
    /// The ids of the known gaps (documented faults that do not fail a run) that excuse faults in
    /// this capability.
    pub gaps: BTreeSet<String>,
    /// The checks that failed for this capability, with no gap to excuse them.
    pub failures: BTreeSet<String>,
    /// The directory of the run that best illustrates the status, or `None` if no run tested it.
    #[serde(serialize_with = "serialize_optional_path")]
    pub run: Option<PathBuf>,
    /// The ids of the scenarios whose runs tested the cell.
    pub scenarios: BTreeSet<String>,
    /// The ids of the scenarios that may also test it, and have not run.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub scenarios_not_run: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shipped: Option<ShippedCell>,
    /// The ids of all the scenarios that ran with this agent in this collection mode.
    #[serde(skip)]
    pub scenarios_in_column: BTreeSet<String>,
}

impl CapabilityMatrix {
    /// Adds up `runs`, which must all be sessions of real agents under one Beacon build.
    pub fn from_runs(runs: &[JudgedRun]) -> Self {
        let mut cells = Vec::new();
        // An agent that is only a file is listed once it has run. That file may be gone by now.
        let mut columns: BTreeSet<(AgentName, CollectionMode)> = BTreeSet::new();
        let mut agents = BTreeSet::from_iter(AgentName::built_in());
        for run in runs.iter().filter(|run| !run.meta.agent().is_built_in()) {
            agents.insert(run.meta.agent());
            columns.insert((run.meta.agent(), run.meta.collection_mode()));
        }
        for agent in agents {
            let modes = agent.adapter().collection_modes().iter();
            columns.extend(modes.map(|&mode| (agent, mode)));
        }

        for (agent, mode) in columns {
            for &capability in CaptureCapability::VARIANTS {
                cells.push(CapabilityMatrixCell::from_runs(
                    agent, mode, capability, runs,
                ));
            }
        }

        // All of the runs tested the same build, so the first can name it.
        let beacon = runs
            .first()
            .and_then(|run| TestedConfiguration::from_meta(&run.meta).beacon);
        let mut agent_versions = BTreeMap::new();
        for run in runs {
            let agent = TestedConfiguration::from_meta(&run.meta).agent;
            agent_versions.extend(agent.version.map(|version| (agent.name, version)));
        }
        Self {
            beacon,
            runs: runs.len(),
            agent_versions,
            shipped: None,
            cells,
        }
    }

    /// Returns the cell with the same agent, collection mode and capability as `other`.
    pub fn matching_cell(&self, other: &CapabilityMatrixCell) -> Option<&CapabilityMatrixCell> {
        self.cells.iter().find(|cell| {
            cell.agent == other.agent
                && cell.via == other.via
                && cell.capability == other.capability
        })
    }

    /// Returns a column for each agent and collection mode, with a cell for each capability.
    pub fn columns(&self) -> Chunks<'_, CapabilityMatrixCell> {
        self.cells.chunks(CaptureCapability::VARIANTS.len())
    }
}

impl CapabilityMatrixCell {
    /// Adds up those of `runs` in which `agent` used `capability` in this collection mode.
    fn from_runs(
        agent: AgentName,
        mode: CollectionMode,
        capability: CaptureCapability,
        runs: &[JudgedRun],
    ) -> Self {
        let column_runs = runs
            .iter()
            .filter(|run| run.meta.agent() == agent && run.meta.collection_mode() == mode);
        let scenario_of = |run: &JudgedRun| run.verdict.scenario.clone();
        let results: Vec<(&JudgedRun, &CapabilityResult)> = column_runs
            .clone()
            .filter_map(|run| Some((run, run.verdict.capabilities.get(&capability)?)))
            .collect();

        let mut total = CapabilityResult::default();
        for (_, result) in &results {
            total.merge(result);
        }
        let status = if results.is_empty() {
            CaptureLevel::NotTested
        } else {
            total.capture_level()
        };

        // A run with a failure makes the best example. Ties go to the worst capture level (greater
        // is worse), and then to the shortest log, which is the easiest to read.
        let example = results.iter().max_by_key(|(run, result)| {
            let has_failure = !result.failures.is_empty();
            (
                has_failure,
                result.capture_level(),
                Reverse(run.verdict.event_count),
            )
        });
        Self {
            agent,
            via: mode,
            capability,
            status,
            gaps: total.gaps,
            failures: total.failures,
            run: example.map(|(run, _)| run.dir.clone()),
            scenarios: results.iter().map(|(run, _)| scenario_of(run)).collect(),
            scenarios_not_run: BTreeSet::new(),
            shipped: None,
            scenarios_in_column: column_runs.map(scenario_of).collect(),
        }
    }

    /// Notes which of the scenarios that may test this cell have not run. While any is left, the
    /// cell cannot be called captured.
    pub fn require_scenarios(&mut self, scenario_ids: &BTreeSet<String>) {
        self.scenarios_not_run = scenario_ids - &self.scenarios_in_column;
        if self.status == CaptureLevel::Whole && !self.scenarios_not_run.is_empty() {
            self.status = CaptureLevel::Incomplete;
        }
    }
}

/// Writes a path as text even if it is not UTF-8, which serde would otherwise refuse.
fn serialize_optional_path<S: Serializer>(
    path: &Option<PathBuf>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let text = path.as_ref().map(|path| path.to_string_lossy());
    text.serialize(serializer)
}
