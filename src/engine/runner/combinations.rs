//! Which paths a scenario takes with an agent, and which of those that were asked for cannot exist.

use std::collections::BTreeSet;

use super::batch_environment::BatchEnvironment;
use crate::agent::AgentName;
use crate::base::text::pluralize;
use crate::format::record::CollectionMode;
use crate::format::scenario::Scenario;

/// How many scenarios for other agents are named, before they are only counted.
const NAMED: usize = 3;

/// The combinations that were asked for and cannot exist.
#[derive(Default)]
pub(super) struct ImpossibleCombinations {
    /// Each is a scenario or an agent, and a path that it lacks.
    paths: BTreeSet<String>,
    /// The ids of the scenarios that are for none of the chosen agents.
    pub for_other_agents: Vec<String>,
}

impl ImpossibleCombinations {
    /// One line for all of them.
    pub fn to_note(&self) -> Option<String> {
        let paths = self.paths.iter().cloned().collect::<Vec<_>>().join(", ");
        let others = match self.for_other_agents.as_slice() {
            ids if ids.len() > NAMED => pluralize(ids.len(), "scenario"),
            ids => ids.join(", "),
        };
        let parts = [(paths, "no such path"), (others, "for other agents")];
        let parts: Vec<String> = parts
            .iter()
            .filter(|(what, _)| !what.is_empty())
            .map(|(what, why)| format!("{what} ({why})"))
            .collect();
        (!parts.is_empty()).then(|| format!("left out: {}", parts.join("; ")))
    }
}

/// Those that were asked for, or else the scenario's own, or else the first that the agent has.
pub(super) fn collection_modes_for(
    testbed: &BatchEnvironment,
    agent: AgentName,
    scenario: &Scenario,
    left_out: &mut ImpossibleCombinations,
) -> Vec<CollectionMode> {
    // The reference collector has one path, for every agent. It will do for a scenario that merely prefers another.
    let is_reference = testbed.build.binaries().is_none();
    let agent_has = |via: &CollectionMode| {
        agent.adapter().collection_modes().contains(via)
            || (is_reference && *via == CollectionMode::Ci)
    };
    let usual = || {
        let of_reference =
            (is_reference && scenario.install.is_none()).then_some(CollectionMode::Ci);
        let mut ranked = of_reference
            .into_iter()
            .chain([scenario.default_mode()])
            .chain(agent.adapter().collection_modes().iter().copied());
        ranked
            .find(|via| agent_has(via) && scenario.supports_mode(*via))
            .unwrap_or(scenario.default_mode())
    };
    let mut paths = if testbed.collection_modes.is_empty() {
        vec![usual()]
    } else {
        testbed.collection_modes.clone()
    };
    paths.retain(|via| {
        let lacking = [
            (agent_has(via), agent.as_str()),
            (scenario.supports_mode(*via), &scenario.id),
        ]
        .into_iter()
        .find(|(has, _)| !has);
        left_out
            .paths
            .extend(lacking.map(|(_, who)| format!("{who} by {via}")));
        lacking.is_none()
    });
    paths
}
