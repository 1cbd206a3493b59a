//! The runs that were chosen for a change, as they are shown before any of them is made.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::agent::AgentName;
use crate::base::text::pluralize;
use crate::engine::settings::batch_options::RunCombination;
use crate::format::record::CollectionMode;

/// One run of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PlannedRun {
    pub scenario: String,
    pub agent: AgentName,
    pub via: CollectionMode,
    /// How long it took when it was last measured.
    pub seconds: u64,
    /// Whether it is a snapshot, for which `agent` and `via` mean nothing.
    #[serde(rename = "snapshot", skip_serializing_if = "std::ops::Not::not")]
    pub is_snapshot: bool,
}

/// The runs that were chosen for a change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct RunPlan {
    pub runs: Vec<PlannedRun>,
    /// Why these runs were chosen, in words that complete a sentence.
    pub reason: String,
    /// How long the runs should take on one build, without building it.
    pub expected_seconds: u64,
    /// Whether they are made on the base too, unless they are in the cache.
    #[serde(skip)]
    includes_base: bool,
}

impl RunPlan {
    /// Returns the plan for making `runs`, about `job_count` at a time.
    pub fn new(runs: Vec<PlannedRun>, reason: &str, job_count: f64) -> Self {
        let total_seconds: u64 = runs.iter().map(|run| run.seconds).sum();
        let longest_seconds = runs.iter().map(|run| run.seconds).max().unwrap_or(0);
        let shared_seconds = (total_seconds as f64 / job_count).ceil() as u64;
        Self {
            runs,
            reason: reason.to_owned(),
            expected_seconds: shared_seconds.max(longest_seconds),
            includes_base: false,
        }
    }

    /// Returns the same plan for a comparison, whose time includes that of the base.
    pub fn for_both_builds(&self) -> Self {
        Self {
            includes_base: true,
            ..self.clone()
        }
    }

    pub fn combinations(&self) -> BTreeSet<RunCombination> {
        let runs = self.runs.iter();
        runs.map(|run| (run.scenario.clone(), run.agent, run.via))
            .collect()
    }

    /// Returns a line such as `Plan: 3 runs (the fewest that reach the change). About 12 s, plus compiling.`
    pub fn headline(&self) -> String {
        if self.runs.is_empty() {
            return format!("Plan: nothing to run, because {}.", self.reason);
        }
        let mut time = format!("{} s", self.expected_seconds);
        if self.includes_base {
            time += " for each build";
        }
        let runs = pluralize(self.runs.len(), "run");
        format!(
            "Plan: {runs} ({}). About {time}, plus compiling.",
            self.reason
        )
    }

    /// Returns the headline, and then a line of scenarios for each agent and collection mode.
    pub fn lines(&self) -> Vec<String> {
        let mut scenarios_by_agent: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        let (snapshots, sessions): (Vec<_>, Vec<_>) =
            self.runs.iter().partition(|run| run.is_snapshot);
        for run in sessions {
            scenarios_by_agent
                .entry((run.agent, run.via))
                .or_default()
                .push(&run.scenario);
        }
        let mut lines = vec![self.headline()];
        for ((agent, mode), scenarios) in scenarios_by_agent {
            lines.push(format!("  {agent} via {mode}: {}", scenarios.join(", ")));
        }
        if !snapshots.is_empty() {
            let ids: Vec<&str> = snapshots.iter().map(|run| run.scenario.as_str()).collect();
            lines.push(format!("  snapshots: {}", ids.join(", ")));
        }
        lines
    }
}
