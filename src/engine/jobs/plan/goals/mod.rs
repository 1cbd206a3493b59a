//! Turns a change into *goals*. A goal is a set of runs, any one of which would show one aspect of
//! the change, such as one branch of a changed function or what one agent makes of it.
//!
//! What each kind of change calls for:
//!
//! - A Go function: the fewest runs that execute the changed lines with each agent and collection
//!   mode that can, and take each branch and each call of the function. Scenarios with a word of a
//!   changed string come first.
//! - A constant, variable or type: the same, for the lines that use it.
//! - Code that no run executes, or a file outside the build: nothing.
//! - Only comments: one run of each agent and mode that executes the file.
//! - An embedded file: enough of the runs that use it to execute all the code that only they do.
//! - Another source, such as a `go.mod`: one run of each agent and mode.
//! - A threat rule: the scenarios that say whether it must fire, and `snapshot-rules`.
//! - A scenario: itself, with each of its agents. A gap: its `scenario`. A mapping: one run that
//!   meets its `when`.
//!
//! A scenario whose `paths` name a changed file without a wildcard is chosen too. `compare`
//! replaces a run that one build cannot make, and adds one more round if new lines did not run in a
//! function that did.

mod agent_goals;
mod snapshot_goals;
mod source_goals;
mod suite_goals;

use std::collections::{BTreeMap, BTreeSet};

use super::reach_estimate::ReachEstimator;
use super::reach_index::ReachIndex;
use super::run_numbers::RunNumbers;
use crate::agent::AgentName;
use crate::engine::settings::batch_options::RunCombination;
use crate::format::coverage::SourceChange;
use crate::format::record::CollectionMode;
use crate::format::scenario::ScenarioEntry;
use crate::format::scenario::condition::{ConditionKey, ConditionSet};

/// A run that could be made here.
pub(super) struct CandidateRun<'a> {
    pub entry: &'a ScenarioEntry,
    pub combination: RunCombination,
    /// Whether it is in the collection mode that its agent would use without `--via`.
    pub is_default_mode: bool,
    /// Its number in the index. `None` if it was never measured, or if a shipped namesake stands for it.
    pub number: Option<u16>,
}

impl CandidateRun<'_> {
    pub fn agent(&self) -> AgentName {
        self.combination.1
    }

    pub fn mode(&self) -> CollectionMode {
        self.combination.2
    }

    /// Whether a gap's or a mapping's conditions could hold in this run.
    fn can_meet(&self, conditions: &ConditionSet) -> bool {
        let scenario = &self.entry.scenario;
        let agent = match &scenario.stand_in {
            Some(stand_in) => &stand_in.harness,
            None => self.combination.1.as_str(),
        };
        conditions.can_match_value(&ConditionKey::Agent, agent)
            && conditions.can_match_value(&ConditionKey::Via, &self.mode().to_string())
            && conditions.can_match_value(&ConditionKey::Scenario, &scenario.id)
    }
}

/// The positions of some runs in the list of candidates.
pub(super) type Goal = BTreeSet<usize>;

/// Collects the goals for one change.
pub(super) struct GoalFinder<'a> {
    candidates: &'a [CandidateRun<'a>],
    index: &'a ReachIndex,
    before: ReachEstimator<'a>,
    after: ReachEstimator<'a>,
    pub goals: BTreeSet<Goal>,
}

impl<'a> GoalFinder<'a> {
    pub fn new(
        candidates: &'a [CandidateRun<'a>],
        index: &'a ReachIndex,
        change: &'a SourceChange,
    ) -> Self {
        Self {
            candidates,
            index,
            before: ReachEstimator::new(index, &change.base_tree),
            after: ReachEstimator::new(index, &change.tree),
            goals: BTreeSet::new(),
        }
    }

    /// Returns the candidates that `is_wanted`. A run that few builds can make is left to
    /// [`Self::add_declared_agents`], unless it has been measured or its scenario names its agent.
    fn select(&self, is_wanted: impl Fn(&CandidateRun<'_>) -> bool) -> Goal {
        let is_usual = |run: &CandidateRun<'_>| {
            run.agent().is_built_in()
                || run.number.is_some()
                || !run.entry.scenario.agents.is_empty()
        };
        let positions = 0..self.candidates.len();
        positions
            .filter(|position| is_usual(&self.candidates[*position]))
            .filter(|position| is_wanted(&self.candidates[*position]))
            .collect()
    }

    fn candidates_among(&self, runs: &RunNumbers) -> Goal {
        self.select(|run| run.number.is_some_and(|number| runs.0.contains(&number)))
    }

    /// Returns the runs that use an embedded file, before or after the change.
    fn runs_using_embedded_file(&self, path: &str) -> RunNumbers {
        let mut using_runs = RunNumbers::default();
        for estimator in [&self.before, &self.after] {
            for embedder in estimator.tree.embedders_of(path) {
                using_runs.add_all(&estimator.runs_reaching(embedder));
            }
        }
        using_runs
    }

    fn add_goal(&mut self, goal: Goal) {
        if !goal.is_empty() {
            self.goals.insert(goal);
        }
    }

    /// Splits `runs` into groups with the same key, and makes a goal of each.
    fn add_goal_for_each<K: Ord>(&mut self, runs: &Goal, key_of: impl Fn(&CandidateRun<'a>) -> K) {
        let mut groups: BTreeMap<K, Goal> = BTreeMap::new();
        for &position in runs {
            groups
                .entry(key_of(&self.candidates[position]))
                .or_default()
                .insert(position);
        }
        self.goals.extend(groups.into_values());
    }

    fn add_each_agent_and_mode(&mut self, runs: &Goal) {
        // A stand-in has no agent, and is listed under the default one.
        self.add_goal_for_each(runs, |run| {
            let harness = run
                .entry
                .scenario
                .stand_in
                .as_ref()
                .map(|stand_in| &stand_in.harness);
            (run.agent(), run.mode(), harness)
        });
    }

    /// Makes a goal of the usual ones among `runs`: those in their default mode if there are any,
    /// and of those, the ones of the first agent.
    fn add_usual_run(&mut self, runs: Goal) {
        let rank = |position: &usize| {
            let run = &self.candidates[*position];
            (!run.is_default_mode, run.agent())
        };
        let best_rank = runs.iter().map(rank).min();
        let usual_runs = runs
            .iter()
            .copied()
            .filter(|position| Some(rank(position)) == best_rank);
        self.add_goal(usual_runs.collect());
    }
}
