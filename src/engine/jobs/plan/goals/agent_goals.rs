//! The goals for the agents that are only files. The shipped index has no run of theirs, since the
//! Beacon that it was measured on knows none of them.

use std::collections::{BTreeMap, BTreeSet};

use super::{CandidateRun, Goal, GoalFinder};
use crate::agent::AgentName;
use crate::beacon::changes::CheckoutChanges;
use crate::engine::jobs::plan::branch_scenarios::changed_file_at;
use crate::format::coverage::SourceChange;
use crate::format::scenario::{AgentFeature, ScriptAction};

impl GoalFinder<'_> {
    /// Adds the goals for each such agent that the change is about, or that is among `named_agents`.
    pub fn add_declared_agents(
        &mut self,
        changes: &CheckoutChanges,
        change: &SourceChange,
        named_agents: &[AgentName],
    ) {
        let agents: BTreeSet<AgentName> = self.candidates.iter().map(CandidateRun::agent).collect();
        for agent in agents.into_iter().filter(|agent| !agent.is_built_in()) {
            if named_agents.contains(&agent) || is_change_about(agent, changes, change) {
                self.add_each_kind_of_step(agent);
            }
        }
    }

    /// Adds the shortest scenario with a command, the shortest with a read, and so on. `None` stands
    /// for a command, which is not a feature because every agent has it.
    fn add_each_kind_of_step(&mut self, agent: AgentName) {
        let mut shortest_by_kind: BTreeMap<Option<AgentFeature>, (usize, usize)> = BTreeMap::new();
        for (position, run) in self.candidates.iter().enumerate() {
            if run.agent() != agent || !run.is_default_mode {
                continue;
            }
            let scenario = run.entry.scenario.expand("");
            let calls = scenario.calls();
            let mut kinds =
                Vec::from_iter(AgentFeature::required_by(&scenario).into_iter().map(Some));
            if calls
                .iter()
                .any(|call| matches!(call.action, ScriptAction::Shell(_)))
            {
                kinds.push(None);
            }

            let candidate = (calls.len() + scenario.operations().count(), position);
            for kind in kinds {
                let shortest = shortest_by_kind.entry(kind).or_insert(candidate);
                *shortest = candidate.min(*shortest);
            }
        }
        for (_, position) in shortest_by_kind.into_values() {
            self.add_goal(Goal::from([position]));
        }
    }
}

/// Whether the agent's own file has changed, or a source file that has the agent's name in its path
/// or as a string on a changed line.
fn is_change_about(agent: AgentName, changes: &CheckoutChanges, change: &SourceChange) -> bool {
    let agent_file = agent.adapter().file();
    if agent_file
        .path
        .as_ref()
        .is_some_and(|path| changed_file_at(changes, path).is_some())
    {
        return true;
    }

    let name = agent_file.harness.as_deref().unwrap_or(agent.as_str());
    let words_of = |text: &str| format!(" {} ", text.replace(|c: char| !c.is_alphanumeric(), " "));
    let quoted_names = [
        format!("\"{name}\""),
        format!("\"{}\"", agent_file.logged_as),
    ];
    for file in &change.files {
        if words_of(&file.path).contains(&words_of(name)) {
            return true;
        }
        let versions = [
            changes.read_base_file(&file.path),
            changes.read_tested_file(&file.path),
        ];
        let [lines_before, lines_after] = versions.each_ref().map(|text| {
            let lines = text.as_deref().unwrap_or_default().lines();
            Vec::from_iter(
                lines.filter(|line| quoted_names.iter().any(|quoted| line.contains(quoted))),
            )
        });
        if lines_before != lines_after {
            return true;
        }
    }
    false
}
