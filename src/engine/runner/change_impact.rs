//! Works out which agents and collection modes exercise a changed file in Beacon's sources, judging
//! only by the file's folder and name. A collection mode is a way of running Beacon: under `beacon
//! ci exec`, or installed for a user or for the system.

use std::collections::BTreeSet;

use crate::agent::AgentName;
use crate::format::record::CollectionMode;
use crate::format::record::telemetry_profile::HookMechanism;
use crate::format::scenario::Scenario;

/// The job that a part of Beacon's sources does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BeaconComponentRole {
    /// The programs that an agent calls around each step, and their installation.
    Hooks,
    /// The server that turns an agent's OTLP telemetry into events.
    Collector,
    /// The `beacon ci` commands.
    CiExec,
    /// The `beacon endpoint` commands and the services that they install.
    Install,
    /// Code that only reads the log, and files that are not code. One agent in one mode is enough
    /// to test these.
    Standalone,
    /// Code that any agent may reach in any mode.
    Shared,
}

/// The role of a file, by the prefix of its path. The first match wins, and a file that matches
/// nothing is `Standalone`.
const ROLE_BY_PATH_PREFIX: &[(&str, BeaconComponentRole)] = {
    use BeaconComponentRole::{CiExec, Collector, Hooks, Install, Shared, Standalone};
    &[
        ("cli/beacon-hooks/", Hooks),
        ("cli/beacon/internal/embedded/", Hooks),
        ("cli/beacon/internal/endpoint/hooks/", Hooks),
        ("plugins/", Hooks),
        ("collector-builder/", Collector),
        ("cli/beacon/cmd/ci", CiExec),
        ("cli/beacon/internal/ci/", CiExec),
        ("cli/beacon/cmd/endpoint", Install),
        ("cli/beacon/internal/endpoint/lifecycle/", Install),
        ("cli/beacon/internal/endpoint/service/", Install),
        ("cli/beacon/cmd/scan", Standalone),
        ("cli/beacon/internal/endpoint/dashboard/", Standalone),
        ("cli/beacon/internal/endpoint/detect/", Standalone),
        ("pkg/asymptoteobserve/rulestore/", Standalone),
        ("pkg/asymptoteobserve/threatrules/", Standalone),
        ("cli/", Shared),
        ("pkg/", Shared),
    ]
};

impl BeaconComponentRole {
    fn from_path(file: &str) -> Self {
        ROLE_BY_PATH_PREFIX
            .iter()
            .find(|(prefix, _)| file.starts_with(prefix))
            .map_or(Self::Standalone, |(_, role)| *role)
    }

    /// Whether a change to this component should be tested with `agent`.
    fn is_tested_with(self, agent: AgentName) -> bool {
        let adapter = agent.adapter();
        match self {
            Self::Hooks => matches!(
                adapter.telemetry_profile().hook_mechanism,
                HookMechanism::Lifecycle | HookMechanism::Plugin
            ),
            Self::Collector => adapter.telemetry_profile().exports_otlp,
            Self::CiExec => adapter.collection_modes().contains(&CollectionMode::Ci),
            Self::Install | Self::Shared => true,
            Self::Standalone => agent.is_default(),
        }
    }
}

/// The agents and collection modes that are needed to test a set of changes. An empty impact
/// leaves both at their defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChangeImpact {
    pub agents: BTreeSet<AgentName>,
    /// The modes that some change specifically needs.
    modes: BTreeSet<CollectionMode>,
    /// Whether some change needs each scenario to run in its default mode, which can be any mode.
    needs_default_modes: bool,
}

impl ChangeImpact {
    /// Adds what is needed to test a changed source file, given relative to Beacon's checkout.
    pub(super) fn add_file(&mut self, file: &str) {
        let role = BeaconComponentRole::from_path(file);
        let agents = agents_affected_by(file, role);

        match role {
            BeaconComponentRole::CiExec => {
                self.modes.insert(CollectionMode::Ci);
            }
            BeaconComponentRole::Hooks | BeaconComponentRole::Install => {
                self.modes.insert(CollectionMode::User);
                self.modes.insert(CollectionMode::System);
            }
            BeaconComponentRole::Shared => self.modes.extend(CollectionMode::ALL),
            BeaconComponentRole::Collector | BeaconComponentRole::Standalone => {
                self.needs_default_modes = true;
            }
        }
        self.agents.extend(agents);
    }

    /// Adds what is needed to test a scenario whose own files have changed.
    pub(super) fn add_scenario(&mut self, scenario: &Scenario) {
        self.agents.extend(AgentName::compatible_with(scenario));
        self.needs_default_modes = true;
    }

    /// Adds the agent and mode of an earlier run that is known to have reached the changed code.
    /// A `mode` of `None` means the scenario's default mode.
    pub fn add_run(&mut self, agent: AgentName, mode: Option<CollectionMode>) {
        self.agents.insert(agent);
        match mode {
            Some(mode) => {
                self.modes.insert(mode);
            }
            None => self.needs_default_modes = true,
        }
    }

    /// Returns the modes to run in. An empty list means that each scenario uses its default mode.
    pub fn collection_modes(&self) -> Vec<CollectionMode> {
        // A list cannot say "these modes, and also each scenario's default". If both are needed,
        // only running in all modes is sure to cover them.
        if self.needs_default_modes && !self.modes.is_empty() {
            return CollectionMode::ALL.into();
        }
        self.modes.iter().copied().collect()
    }
}

/// Returns the agents that the file's path names, or else all agents that its component affects.
/// Names in the path of a `Standalone` file are ignored, because one agent is enough to test it.
fn agents_affected_by(file: &str, role: BeaconComponentRole) -> Vec<AgentName> {
    if role != BeaconComponentRole::Standalone {
        let lowercase_path = file.to_lowercase();
        let named_agents: Vec<AgentName> = AgentName::all()
            .filter(|agent| lowercase_path.contains(agent.as_str()))
            .collect();
        if !named_agents.is_empty() {
            return named_agents;
        }
    }

    AgentName::all()
        .filter(|agent| role.is_tested_with(*agent))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the agents and then the modes that these changed files need.
    fn describe_impact(files: &[&str]) -> String {
        let mut impact = ChangeImpact::default();
        for file in files {
            impact.add_file(file);
        }
        let modes = CollectionMode::format_list(&impact.collection_modes());
        format!("{:?} {modes}", impact.agents)
    }

    #[test]
    fn a_file_affects_the_agent_that_it_names_or_else_all_agents_that_reach_it() {
        assert_eq!(
            describe_impact(&["cli/beacon-hooks/cmd/opencode_event.go"]),
            "{opencode} user,system"
        );
        assert_eq!(
            describe_impact(&["cli/beacon-hooks/cmd/post_tool.go"]),
            "{claude, opencode} user,system"
        );
        assert_eq!(
            describe_impact(&["cli/beacon/internal/endpoint/harness/gemini.go"]),
            "{gemini} all"
        );
        assert_eq!(
            describe_impact(&["cli/beacon/internal/ci/exec.go"]),
            "{claude, codex} ci"
        );
        assert_eq!(describe_impact(&["rules/codex/one.yaml"]), "{claude} own");
        assert_eq!(
            describe_impact(&["rules/one.yaml", "cli/beacon/cmd/ci.go"]),
            "{claude, codex} all"
        );
        let collector_impact = describe_impact(&["collector-builder/exporter/a.go"]);
        assert!(collector_impact.starts_with("{claude, codex, gemini"));
    }
}
