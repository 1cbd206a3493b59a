//! Finds the agents and collection modes that a batch (the runs of one command) left out, so that a
//! report can say what was not tested. A collection mode is how Beacon collects, as chosen by
//! `--via`. JSON calls it a "path".

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::agent::AgentName;
use crate::format::record::CollectionMode;
use crate::store::JudgedRun;

/// The agents and collection modes that no run of a batch tried.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct UntestedCombinations {
    /// The agents that did not run at all.
    pub agents: Vec<AgentName>,
    /// For each agent that ran, the collection modes that none of its runs used. An agent that
    /// used all of its modes is absent.
    pub paths: BTreeMap<AgentName, Vec<CollectionMode>>,
    /// Whether each scenario ran in only one collection mode for each agent.
    #[serde(skip)]
    has_one_mode_per_scenario: bool,
}

/// A scenario that ran with a real agent in one collection mode.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TestedScenarioCombination<'a> {
    agent: AgentName,
    mode: CollectionMode,
    scenario: &'a str,
}

impl UntestedCombinations {
    /// Returns what `runs` left out, or `None` if each of them is outside any batch or is a replay
    /// or a snapshot, which run no agent.
    pub fn from_runs(runs: &[JudgedRun]) -> Option<Self> {
        if !runs.iter().any(is_session_in_batch) {
            return None;
        }
        let tested = tested_combinations(runs);

        let mut untested = Self::default();
        for agent in AgentName::built_in() {
            let used_modes: BTreeSet<CollectionMode> = tested
                .iter()
                .filter(|combination| combination.agent == agent)
                .map(|combination| combination.mode)
                .collect();
            if used_modes.is_empty() {
                untested.agents.push(agent);
                continue;
            }

            let mut unused_modes = agent.adapter().collection_modes().to_vec();
            unused_modes.retain(|mode| !used_modes.contains(mode));
            if !unused_modes.is_empty() {
                untested.paths.insert(agent, unused_modes);
            }
        }

        // If leaving out the mode merges no combinations, no scenario ran in two modes.
        let agent_scenarios: BTreeSet<(AgentName, &str)> = tested
            .iter()
            .map(|combination| (combination.agent, combination.scenario))
            .collect();
        untested.has_one_mode_per_scenario =
            !tested.is_empty() && agent_scenarios.len() == tested.len();
        Some(untested)
    }

    /// Whether there is nothing to report as untested.
    pub fn is_empty(&self) -> bool {
        self.agents.is_empty() && self.paths.is_empty() && !self.has_one_mode_per_scenario
    }

    /// Returns a phrase for each agent's unused modes, such as `codex in collection mode user`. If every
    /// mode was used, but each scenario ran in only one, a single phrase says so.
    fn untested_mode_phrases(&self) -> Vec<String> {
        if self.paths.is_empty() && self.has_one_mode_per_scenario {
            return vec!["each scenario's other collection modes".to_owned()];
        }
        let mut phrases = Vec::new();
        for (agent, modes) in &self.paths {
            let mode_names: Vec<String> = modes.iter().map(CollectionMode::to_string).collect();
            phrases.push(format!(
                "{agent} in collection mode {}",
                mode_names.join(" or ")
            ));
        }
        phrases
    }
}

/// Names what was left out and the flag that would include it, such as
/// `codex, gemini (--agent all); claude in collection mode user (--via all)`.
impl fmt::Display for UntestedCombinations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if !self.agents.is_empty() {
            let names: Vec<&str> = self.agents.iter().map(|agent| agent.as_str()).collect();
            parts.push(format!("{} (--agent all)", names.join(", ")));
        }
        let mode_phrases = self.untested_mode_phrases();
        if !mode_phrases.is_empty() {
            parts.push(format!("{} (--via all)", mode_phrases.join(", ")));
        }
        f.write_str(&parts.join("; "))
    }
}

/// Whether the run belongs to a batch and is not a replay.
fn is_session_in_batch(run: &JudgedRun) -> bool {
    !run.meta.is_snapshot() && run.meta.run.replay_of.is_none() && run.meta.run.batch.is_some()
}

fn tested_combinations(runs: &[JudgedRun]) -> BTreeSet<TestedScenarioCombination<'_>> {
    let mut tested = BTreeSet::new();
    for run in runs.iter().filter(|run| is_session_in_batch(run)) {
        if let Some(agent) = run.meta.agent_release().real_agent() {
            tested.insert(TestedScenarioCombination {
                agent,
                mode: run.meta.collection_mode(),
                scenario: &run.verdict.scenario,
            });
        }
    }
    tested
}
