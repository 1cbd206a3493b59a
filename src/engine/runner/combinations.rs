//! Which paths a scenario takes with an agent, and which of those that were asked for cannot exist.

use std::collections::BTreeSet;

use super::testbed::Testbed;
use crate::agent::AgentName;
use crate::base::text::count;
use crate::format::record::Via;
use crate::format::scenario::Scenario;

/// How many scenarios for other agents are named, before they are only counted.
const NAMED: usize = 3;

/// The combinations that were asked for and cannot exist.
#[derive(Default)]
pub(super) struct LeftOut {
    /// Each is a scenario or an agent, and a path that it lacks.
    paths: BTreeSet<String>,
    /// The ids of the scenarios that are for none of the chosen agents.
    pub for_other_agents: Vec<String>,
}

impl LeftOut {
    /// One line for all of them.
    pub fn note(&self) -> Option<String> {
        let paths = self.paths.iter().cloned().collect::<Vec<_>>().join(", ");
        let others = match self.for_other_agents.as_slice() {
            ids if ids.len() > NAMED => count(ids.len(), "scenario"),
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
pub(super) fn paths(
    testbed: &Testbed,
    agent: AgentName,
    scenario: &Scenario,
    left_out: &mut LeftOut,
) -> Vec<Via> {
    // The reference collector has one path, for every agent. It will do for a scenario that merely prefers another.
    let is_reference = testbed.build.binaries().is_none();
    let agent_has =
        |via: &Via| agent.get().paths().contains(via) || (is_reference && *via == Via::Ci);
    let usual = || {
        let of_reference = (is_reference && scenario.install.is_none()).then_some(Via::Ci);
        let mut ranked = of_reference
            .into_iter()
            .chain([scenario.own_via()])
            .chain(agent.get().paths().iter().copied());
        ranked
            .find(|via| agent_has(via) && scenario.can_run_by(*via))
            .unwrap_or(scenario.own_via())
    };
    let mut paths = if testbed.via.is_empty() {
        vec![usual()]
    } else {
        testbed.via.clone()
    };
    paths.retain(|via| {
        let lacking = [
            (agent_has(via), agent.as_str()),
            (scenario.can_run_by(*via), &scenario.id),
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
