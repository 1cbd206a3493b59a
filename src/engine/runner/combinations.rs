//! Decides in which collection modes a scenario runs with an agent, and keeps track of the
//! requested combinations that are impossible. A collection mode is a way of running Beacon: under
//! `beacon ci exec`, or installed for a user or for the system.

use std::collections::BTreeSet;

use super::batch_environment::BatchEnvironment;
use crate::agent::AgentName;
use crate::base::text::{list_first, pluralize};
use crate::format::record::CollectionMode;
use crate::format::scenario::Scenario;

/// The most scenarios or combinations that a note lists. If there are more, it counts them.
const MAX_LISTED_SCENARIOS: usize = 3;

/// The combinations of scenario, agent and collection mode that were requested but cannot run.
#[derive(Default)]
pub(super) struct ImpossibleCombinations {
    /// A text of the form `NAME by MODE` for each agent or scenario that does not support a mode.
    unsupported_modes: BTreeSet<String>,
    /// The ids of the scenarios that are written for none of the chosen agents.
    pub for_other_agents: Vec<String>,
}

impl ImpossibleCombinations {
    /// Returns one line that tells the user what was left out, or `None` if nothing was.
    pub fn to_note(&self) -> Option<String> {
        let mut parts = Vec::new();

        if !self.unsupported_modes.is_empty() {
            let combinations = Vec::from_iter(self.unsupported_modes.iter().cloned());
            let combinations = list_first(&combinations, MAX_LISTED_SCENARIOS);
            parts.push(format!("{combinations} (collection mode not supported)"));
        }

        let scenarios = if self.for_other_agents.len() > MAX_LISTED_SCENARIOS {
            pluralize(self.for_other_agents.len(), "scenario")
        } else {
            self.for_other_agents.join(", ")
        };
        if !scenarios.is_empty() {
            parts.push(format!("{scenarios} (only for other agents)"));
        }

        if parts.is_empty() {
            return None;
        }
        Some(format!("left out: {}", parts.join("; ")))
    }
}

/// Returns the modes in which `scenario` runs with `agent`: those that the user asked for, or else
/// one default. A mode that the agent or the scenario does not support is added to `impossible`
/// instead.
pub(super) fn collection_modes_for(
    environment: &BatchEnvironment,
    agent: AgentName,
    scenario: &Scenario,
    impossible: &mut ImpossibleCombinations,
) -> Vec<CollectionMode> {
    let requested_modes = if environment.collection_modes.is_empty() {
        vec![choose_default_mode(environment, agent, scenario)]
    } else {
        environment.collection_modes.clone()
    };

    let mut supported_modes = Vec::new();
    for mode in requested_modes {
        if !can_agent_use_mode(environment, agent, mode) {
            let combination = format!("{} via {mode}", agent.as_str());
            impossible.unsupported_modes.insert(combination);
        } else if !scenario.supports_mode(mode) {
            let combination = format!("{} via {mode}", scenario.id);
            impossible.unsupported_modes.insert(combination);
        } else {
            supported_modes.push(mode);
        }
    }
    supported_modes
}

/// Returns the most preferred mode that both the agent and the scenario support. If they share
/// none, returns the scenario's default mode.
fn choose_default_mode(
    environment: &BatchEnvironment,
    agent: AgentName,
    scenario: &Scenario,
) -> CollectionMode {
    let mut by_preference = Vec::new();
    // The reference collector, our own small substitute for Beacon, has only the `ci` mode. That
    // will do for any scenario without an `install` section, even if its default is another mode.
    if !environment.has_beacon() && scenario.install.is_none() {
        by_preference.push(CollectionMode::Ci);
    }
    by_preference.push(scenario.default_mode());
    by_preference.extend(agent.adapter().collection_modes());

    by_preference
        .into_iter()
        .find(|&mode| can_agent_use_mode(environment, agent, mode) && scenario.supports_mode(mode))
        .unwrap_or(scenario.default_mode())
}

fn can_agent_use_mode(
    environment: &BatchEnvironment,
    agent: AgentName,
    mode: CollectionMode,
) -> bool {
    // The reference collector's only mode works with every agent.
    let is_reference_mode = !environment.has_beacon() && mode == CollectionMode::Ci;
    is_reference_mode || agent.adapter().collection_modes().contains(&mode)
}
