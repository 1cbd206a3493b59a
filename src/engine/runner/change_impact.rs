//! Which agents and paths go through a file of Beacon's. It follows from where the file is, and what it is called.

use std::collections::BTreeSet;

use crate::agent::AgentName;
use crate::format::record::CollectionMode;
use crate::format::record::telemetry_profile::HookMechanism;
use crate::format::scenario::Scenario;

/// What a part of Beacon does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BeaconComponentRole {
    Hooks,
    Collector,
    CiExec,
    Install,
    /// It reads the log, or is no code, so one agent by one path will do.
    Standalone,
    Shared,
}

/// By how a file's path starts. The first that fits counts.
const JOBS: [(&str, BeaconComponentRole); 18] = [
    ("cli/beacon-hooks/", BeaconComponentRole::Hooks),
    ("cli/beacon/internal/embedded/", BeaconComponentRole::Hooks),
    (
        "cli/beacon/internal/endpoint/hooks/",
        BeaconComponentRole::Hooks,
    ),
    ("plugins/", BeaconComponentRole::Hooks),
    ("collector-builder/", BeaconComponentRole::Collector),
    ("cli/beacon/cmd/ci", BeaconComponentRole::CiExec),
    ("cli/beacon/internal/ci/", BeaconComponentRole::CiExec),
    ("cli/beacon/cmd/endpoint", BeaconComponentRole::Install),
    (
        "cli/beacon/internal/endpoint/lifecycle/",
        BeaconComponentRole::Install,
    ),
    (
        "cli/beacon/internal/endpoint/service/",
        BeaconComponentRole::Install,
    ),
    ("cli/beacon/cmd/scan", BeaconComponentRole::Standalone),
    (
        "cli/beacon/internal/endpoint/dashboard/",
        BeaconComponentRole::Standalone,
    ),
    (
        "cli/beacon/internal/endpoint/detect/",
        BeaconComponentRole::Standalone,
    ),
    (
        "pkg/asymptoteobserve/rulestore/",
        BeaconComponentRole::Standalone,
    ),
    (
        "pkg/asymptoteobserve/threatrules/",
        BeaconComponentRole::Standalone,
    ),
    ("cli/", BeaconComponentRole::Shared),
    ("pkg/", BeaconComponentRole::Shared),
    ("", BeaconComponentRole::Standalone),
];

/// The agents and paths that some changes call for. An empty one asks for nothing but the usual.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChangeImpact {
    pub agents: BTreeSet<AgentName>,
    paths: BTreeSet<CollectionMode>,
    /// Some change is reached by each scenario's own path, which may be any.
    needs_own_paths: bool,
}

impl ChangeImpact {
    pub(super) fn add_file(&mut self, file: &str) {
        let job = JOBS
            .iter()
            .find(|(start, _)| file.starts_with(start))
            .map_or(BeaconComponentRole::Shared, |(_, job)| *job);
        let is_involved = |agent: &AgentName| match job {
            BeaconComponentRole::Hooks => {
                agent.adapter().telemetry_profile().hook_mechanism != HookMechanism::NoHooks
            }
            BeaconComponentRole::Collector => agent.adapter().telemetry_profile().exports_otlp,
            BeaconComponentRole::CiExec => agent
                .adapter()
                .collection_modes()
                .contains(&CollectionMode::Ci),
            BeaconComponentRole::Install | BeaconComponentRole::Shared => true,
            BeaconComponentRole::Standalone => agent.is_default(),
        };
        let is_named = |agent: &AgentName| {
            job != BeaconComponentRole::Standalone && file.to_lowercase().contains(agent.as_str())
        };
        let named: Vec<AgentName> = AgentName::all().filter(is_named).collect();
        let agents = if named.is_empty() {
            AgentName::all().filter(is_involved).collect()
        } else {
            named
        };
        match job {
            BeaconComponentRole::Hooks => self.paths.extend(
                agents
                    .iter()
                    .flat_map(|agent| agent.adapter().telemetry_profile().modes_with_hooks)
                    .chain([&CollectionMode::System]),
            ),
            BeaconComponentRole::CiExec => self.paths.extend([CollectionMode::Ci]),
            BeaconComponentRole::Install => self
                .paths
                .extend([CollectionMode::User, CollectionMode::System]),
            BeaconComponentRole::Shared => self.paths.extend(CollectionMode::ALL),
            BeaconComponentRole::Collector | BeaconComponentRole::Standalone => {
                self.needs_own_paths = true
            }
        }
        self.agents.extend(agents);
    }

    pub(super) fn add_scenario(&mut self, scenario: &Scenario) {
        self.agents.extend(AgentName::compatible_with(scenario));
        self.needs_own_paths = true;
    }

    /// Adds an agent, and the path by which it was seen to reach a change. `None` stands for a scenario's own.
    pub fn add_run(&mut self, agent: AgentName, via: Option<CollectionMode>) {
        self.agents.insert(agent);
        self.needs_own_paths |= via.is_none();
        self.paths.extend(via);
    }

    /// None leaves each scenario its own.
    pub fn collection_modes(&self) -> Vec<CollectionMode> {
        match self.needs_own_paths {
            true if !self.paths.is_empty() => CollectionMode::ALL.into(),
            _ => self.paths.iter().copied().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reach(files: &[&str]) -> String {
        let mut reach = ChangeImpact::default();
        files.iter().for_each(|file| reach.add_file(file));
        format!(
            "{:?} {}",
            reach.agents,
            CollectionMode::format_list(&reach.collection_modes())
        )
    }

    #[test]
    fn a_file_calls_for_the_agent_that_it_names_or_else_for_all_that_reach_it() {
        assert_eq!(
            reach(&["cli/beacon-hooks/cmd/opencode_event.go"]),
            "{opencode} user,system"
        );
        assert_eq!(
            reach(&["cli/beacon-hooks/cmd/post_tool.go"]),
            "{claude, opencode} user,system"
        );
        assert_eq!(
            reach(&["cli/beacon/internal/endpoint/harness/gemini.go"]),
            "{gemini} all"
        );
        assert_eq!(
            reach(&["cli/beacon/internal/ci/exec.go"]),
            "{claude, codex} ci"
        );
        assert_eq!(reach(&["rules/codex/one.yaml"]), "{claude} own");
        assert_eq!(
            reach(&["rules/one.yaml", "cli/beacon/cmd/ci.go"]),
            "{claude, codex} all"
        );
        assert!(reach(&["collector-builder/exporter/a.go"]).starts_with("{claude, codex, gemini"));
    }
}
