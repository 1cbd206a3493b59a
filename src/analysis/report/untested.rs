//! How far a result reaches: the agents and paths that its runs left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::agent::AgentName;
use crate::format::record::CollectionMode;
use crate::store::JudgedRun;

/// What no run of a batch tried.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct UntestedCombinations {
    pub agents: Vec<AgentName>,
    /// For each agent that ran, the paths that none of its runs took.
    pub paths: BTreeMap<AgentName, Vec<CollectionMode>>,
    /// Each scenario ran by one path only.
    #[serde(skip)]
    one_path_each: bool,
}

impl UntestedCombinations {
    /// `None` for runs that are no sessions, such as replays.
    pub fn from_runs(runs: &[JudgedRun]) -> Option<Self> {
        let sessions = runs
            .iter()
            .filter(|run| run.meta.run.replay_of.is_none() && run.meta.run.batch.is_some());
        let ran: BTreeSet<(AgentName, CollectionMode, &str)> = sessions
            .clone()
            .filter_map(|run| {
                Some((
                    run.meta.agent_release().real_agent()?,
                    run.meta.collection_mode(),
                    run.verdict.scenario.as_str(),
                ))
            })
            .collect();
        let unused_paths = |agent: AgentName| -> Vec<CollectionMode> {
            let is_unused =
                |via: &CollectionMode| !ran.iter().any(|run| (run.0, run.1) == (agent, *via));
            agent
                .adapter()
                .collection_modes()
                .iter()
                .copied()
                .filter(is_unused)
                .collect()
        };
        let (tested, agents): (Vec<_>, Vec<_>) =
            AgentName::all().partition(|agent| ran.iter().any(|run| run.0 == *agent));
        let paths = tested
            .iter()
            .map(|agent| (*agent, unused_paths(*agent)))
            .filter(|(_, paths)| !paths.is_empty());
        let scenarios: BTreeSet<_> = ran
            .iter()
            .map(|(agent, _, scenario)| (agent, scenario))
            .collect();
        let one_path_each = !ran.is_empty() && scenarios.len() == ran.len();
        (sessions.count() > 0).then(|| Self {
            agents,
            paths: paths.collect(),
            one_path_each,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.agents.is_empty() && self.paths.is_empty() && !self.one_path_each
    }
}

/// Such as `codex, gemini (--agent all); claude by user or system (--via all)`.
impl fmt::Display for UntestedCombinations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let agents: Vec<&str> = self.agents.iter().map(|agent| agent.as_str()).collect();
        let of_agent = |(agent, paths): (&AgentName, &Vec<CollectionMode>)| {
            format!(
                "{agent} by {}",
                paths
                    .iter()
                    .map(CollectionMode::to_string)
                    .collect::<Vec<_>>()
                    .join(" or ")
            )
        };
        let mut paths: Vec<String> = self.paths.iter().map(of_agent).collect();
        paths.extend(
            (paths.is_empty() && self.one_path_each)
                .then(|| "each scenario's other paths".to_owned()),
        );
        let parts = [
            (agents.join(", "), "--agent all"),
            (paths.join(", "), "--via all"),
        ];
        let parts = parts
            .iter()
            .filter(|(what, _)| !what.is_empty())
            .map(|(what, flag)| format!("{what} ({flag})"));
        f.write_str(&parts.collect::<Vec<_>>().join("; "))
    }
}
