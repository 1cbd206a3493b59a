//! Which agents and paths go through a file of Beacon's. It follows from where the file is, and what it is called.

use std::collections::BTreeSet;

use crate::agent::AgentName;
use crate::format::record::Via;
use crate::format::record::habits::Hooking;
use crate::format::scenario::Scenario;

/// What a part of Beacon does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Job {
    Hooks,
    Collector,
    CiExec,
    Install,
    /// It reads the log, or is no code, so one agent by one path will do.
    Apart,
    Anything,
}

/// By how a file's path starts. The first that fits counts.
const JOBS: [(&str, Job); 18] = [
    ("cli/beacon-hooks/", Job::Hooks),
    ("cli/beacon/internal/embedded/", Job::Hooks),
    ("cli/beacon/internal/endpoint/hooks/", Job::Hooks),
    ("plugins/", Job::Hooks),
    ("collector-builder/", Job::Collector),
    ("cli/beacon/cmd/ci", Job::CiExec),
    ("cli/beacon/internal/ci/", Job::CiExec),
    ("cli/beacon/cmd/endpoint", Job::Install),
    ("cli/beacon/internal/endpoint/lifecycle/", Job::Install),
    ("cli/beacon/internal/endpoint/service/", Job::Install),
    ("cli/beacon/cmd/scan", Job::Apart),
    ("cli/beacon/internal/endpoint/dashboard/", Job::Apart),
    ("cli/beacon/internal/endpoint/detect/", Job::Apart),
    ("pkg/asymptoteobserve/rulestore/", Job::Apart),
    ("pkg/asymptoteobserve/threatrules/", Job::Apart),
    ("cli/", Job::Anything),
    ("pkg/", Job::Anything),
    ("", Job::Apart),
];

/// The agents and paths that some changes call for. An empty one asks for nothing but the usual.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    pub agents: BTreeSet<AgentName>,
    paths: BTreeSet<Via>,
    /// Some change is reached by each scenario's own path, which may be any.
    needs_own_paths: bool,
}

impl Reach {
    pub(super) fn add_file(&mut self, file: &str) {
        let job = JOBS
            .iter()
            .find(|(start, _)| file.starts_with(start))
            .map_or(Job::Anything, |(_, job)| *job);
        let is_involved = |agent: &AgentName| match job {
            Job::Hooks => agent.get().habits().hooks != Hooking::Never,
            Job::Collector => agent.get().habits().exports,
            Job::CiExec => agent.get().paths().contains(&Via::Ci),
            Job::Install | Job::Anything => true,
            Job::Apart => agent.is_default(),
        };
        let is_named =
            |agent: &AgentName| job != Job::Apart && file.to_lowercase().contains(agent.as_str());
        let named: Vec<AgentName> = AgentName::all().filter(is_named).collect();
        let agents = if named.is_empty() {
            AgentName::all().filter(is_involved).collect()
        } else {
            named
        };
        match job {
            Job::Hooks => self.paths.extend(
                agents
                    .iter()
                    .flat_map(|agent| agent.get().habits().hooks_by)
                    .chain([&Via::System]),
            ),
            Job::CiExec => self.paths.extend([Via::Ci]),
            Job::Install => self.paths.extend([Via::User, Via::System]),
            Job::Anything => self.paths.extend(Via::ALL),
            Job::Collector | Job::Apart => self.needs_own_paths = true,
        }
        self.agents.extend(agents);
    }

    pub(super) fn add_scenario(&mut self, scenario: &Scenario) {
        self.agents.extend(AgentName::fitting(scenario));
        self.needs_own_paths = true;
    }

    /// Adds an agent, and the path by which it was seen to reach a change. `None` stands for a scenario's own.
    pub fn add_run(&mut self, agent: AgentName, via: Option<Via>) {
        self.agents.insert(agent);
        self.needs_own_paths |= via.is_none();
        self.paths.extend(via);
    }

    /// None leaves each scenario its own.
    pub fn paths(&self) -> Vec<Via> {
        match self.needs_own_paths {
            true if !self.paths.is_empty() => Via::ALL.into(),
            _ => self.paths.iter().copied().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reach(files: &[&str]) -> String {
        let mut reach = Reach::default();
        files.iter().for_each(|file| reach.add_file(file));
        format!("{:?} {}", reach.agents, Via::name_of(&reach.paths()))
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
