//! Picks runs until every goal of a change has one, and says how long they should take.

use std::collections::{BTreeMap, BTreeSet};

use super::goals::{CandidateRun, Goal, GoalFinder};
use super::reach_index::{ReachIndex, package_prefix};
use crate::agent::{AgentChoice, AgentName};
use crate::base::error::Result;
use crate::base::host::cpu_count;
use crate::beacon::changes::CheckoutChanges;
use crate::engine::events::{PlannedRun, RunPlan};
use crate::engine::jobs::launch::BatchLauncher;
use crate::engine::runner::list_possible_runs;
use crate::engine::settings::batch_options::RunCombination;
use crate::format::coverage::{ChangedFileRole, ChangedLineRange, SourceChange, SourceLine};
use crate::format::scenario::{SHIPPED_SUFFIX, ScenarioEntry};
use crate::store::meta::ModelKind;

/// The time that is assumed for a run which was never measured.
const UNMEASURED_RUN_SECONDS: u64 = 6;

/// Added to each run's time when runs are weighed, so that fewer runs win over quicker ones.
const SECONDS_FOR_ONE_MORE_RUN: u64 = 6;

/// How many runs share a core on average, since one that only waits holds none.
const RUNS_PER_CORE: f64 = 1.5;

/// Chooses among the runs that can be made of some scenarios.
pub struct RunPlanner<'a> {
    launcher: &'a BatchLauncher,
    index: ReachIndex,
    candidates: Vec<CandidateRun<'a>>,
    /// Snapshots show other things than sessions do, so neither kind can meet the other's goals.
    snapshots: Vec<CandidateRun<'a>>,
}

impl<'a> RunPlanner<'a> {
    /// Lists the runs to choose from. Where the user has chosen no agents or collection modes, all of
    /// them are open. The live model costs money and drives one agent, so it keeps the defaults.
    pub async fn new(entries: &'a [ScenarioEntry], launcher: &'a BatchLauncher) -> Result<Self> {
        let mut choices = launcher.choices.clone();
        let is_scripted = choices.model() == ModelKind::Scripted;
        if choices.agents.is_empty() && is_scripted {
            choices.agents.push(AgentChoice::All);
        }
        let provider = choices.open_provider(&launcher.directories).await?;
        let index = ReachIndex::load(&launcher.directories);

        let mut candidates = Vec::new();
        for entry in entries {
            let shipped_id = format!("{}{SHIPPED_SUFFIX}", entry.scenario.id);
            let has_shipped_namesake = entries.iter().any(|other| other.scenario.id == shipped_id);
            for possible in list_possible_runs(&entry.scenario, &choices, &provider).await {
                if is_scripted || possible.is_default_mode || !choices.modes.is_empty() {
                    let number = index.number_of(&possible.combination);
                    candidates.push(CandidateRun {
                        entry,
                        number: number.filter(|_| !has_shipped_namesake),
                        combination: possible.combination,
                        is_default_mode: possible.is_default_mode,
                    });
                }
            }
        }
        let (snapshots, candidates) = candidates
            .into_iter()
            .partition(|run| run.entry.scenario.snapshot.is_some());
        Ok(Self {
            launcher,
            index,
            candidates,
            snapshots,
        })
    }

    /// Takes the `refused` runs out of the choice, and with them each collection mode in which no run
    /// is among the `made` ones. An older Beacon cannot be installed at all, for example.
    pub fn leave_out(
        &mut self,
        refused: &BTreeSet<RunCombination>,
        made: &BTreeSet<RunCombination>,
    ) {
        let has_mode =
            |runs: &BTreeSet<RunCombination>, mode| runs.iter().any(|(_, _, other)| *other == mode);
        self.candidates.retain(|run| {
            let is_mode_refused = has_mode(refused, run.mode()) && !has_mode(made, run.mode());
            !refused.contains(&run.combination) && !is_mode_refused
        });
    }

    /// Returns the fewest runs that reach a change, by each agent and collection mode that can, and every
    /// snapshot that does.
    pub fn plan_for_change(&self, changes: &CheckoutChanges, change: &SourceChange) -> RunPlan {
        let goals = self.find_goals(changes, change);
        let finder = GoalFinder::new(&self.snapshots, &self.index, change);
        let snapshots = finder.snapshots_reaching(changes, change);
        let reason = if goals.is_empty() && snapshots.is_empty() {
            "no scenario runs the changed code"
        } else {
            "the fewest that cover the changed code"
        };
        self.plan_with_snapshots(&self.cover(goals, change), &snapshots, reason)
    }

    /// Returns the runs that a change still needs, besides the `made_runs`.
    pub fn plan_replacements(
        &self,
        changes: &CheckoutChanges,
        change: &SourceChange,
        made_runs: &BTreeSet<RunCombination>,
    ) -> RunPlan {
        let goals = self.unmet_goals(self.find_goals(changes, change), made_runs);
        self.plan_of(
            &self.cover(goals, change),
            "to replace those that one of the builds cannot run",
        )
    }

    fn unmet_goals(
        &self,
        mut goals: BTreeSet<Goal>,
        made_runs: &BTreeSet<RunCombination>,
    ) -> BTreeSet<Goal> {
        goals.retain(|goal| {
            let mut combinations = goal
                .iter()
                .map(|position| &self.candidates[*position].combination);
            !combinations.any(|combination| made_runs.contains(combination))
        });
        goals
    }

    fn find_goals(&self, changes: &CheckoutChanges, change: &SourceChange) -> BTreeSet<Goal> {
        let mut finder = GoalFinder::new(&self.candidates, &self.index, change);
        finder.add_suite_changes(&self.launcher.gaps_and_mappings, changes);
        let mut named_agents = Vec::new();
        for choice in &self.launcher.choices.agents {
            if let AgentChoice::One(agent, _) = choice {
                named_agents.push(*agent);
            }
        }
        finder.add_declared_agents(changes, change, &named_agents);
        for file in &change.files {
            finder.add_file(file);
        }
        // Comments alone should change nothing, which is worth a few runs if there is no more to test.
        let has_changed_code = change.files.iter().any(|file| {
            file.hunks.iter().any(|hunk| {
                !change
                    .tree
                    .code_lines(&file.path, &hunk.new_lines)
                    .is_empty()
                    || !change
                        .base_tree
                        .code_lines(&file.path, &hunk.old_lines)
                        .is_empty()
            })
        });
        if !has_changed_code {
            for file in &change.files {
                finder.add_go_file_as_a_whole(&file.path);
            }
        }
        finder.goals
    }

    /// Returns further runs that may reach the new lines which the `made_runs` missed.
    pub fn plan_for_missed_lines(
        &self,
        change: &SourceChange,
        missed: &[ChangedLineRange],
        made_runs: &BTreeSet<RunCombination>,
    ) -> RunPlan {
        let mut finder = GoalFinder::new(&self.candidates, &self.index, change);
        for range in missed {
            if let Some([line, _]) = range.lines {
                finder.add_missed_line(SourceLine {
                    path: &range.file,
                    line,
                });
            }
        }
        let goals = self.unmet_goals(finder.goals, made_runs);
        self.plan_of(
            &self.cover(goals, change),
            "they may cover the changed lines that have not run yet",
        )
    }

    /// Returns the runs that `run` would make: every scenario, with the chosen or default agents and modes.
    pub fn plan_everything(&self, reason: &str) -> RunPlan {
        let choices = &self.launcher.choices;
        let mut positions = Goal::new();
        for (position, run) in self.candidates.iter().enumerate() {
            let has_agent = !choices.agents.is_empty() || run.agent() == AgentName::default();
            if has_agent && (run.is_default_mode || !choices.modes.is_empty()) {
                positions.insert(position);
            }
        }
        self.plan_with_snapshots(&positions, &(0..self.snapshots.len()).collect(), reason)
    }

    /// Picks one run after another, each time the one that is worth most for its time, and then
    /// leaves out those that the later ones made needless.
    fn cover(&self, goals: BTreeSet<Goal>, change: &SourceChange) -> Goal {
        let line_counts = self.count_nearby_lines(change);
        let mut open_goals: Vec<&Goal> = goals.iter().collect();
        let mut picked = Vec::new();
        loop {
            let mut goal_counts: BTreeMap<usize, u64> = BTreeMap::new();
            for &position in open_goals.iter().copied().flatten() {
                *goal_counts.entry(position).or_default() += 1;
            }
            // Of two runs that meet the same goals, the one that does more nearby shows more.
            let worth = |(position, goal_count): &(usize, u64)| {
                let run = &self.candidates[*position];
                let line_count = run
                    .number
                    .and_then(|number| line_counts.get(&number))
                    .unwrap_or(&0);
                1000 * goal_count * (line_count + 1)
                    / (self.seconds_of(run) + SECONDS_FOR_ONE_MORE_RUN)
            };
            let Some((best, _)) = goal_counts.into_iter().max_by_key(worth) else {
                break;
            };
            picked.push(best);
            open_goals.retain(|goal| !goal.contains(&best));
        }

        let mut chosen = Goal::from_iter(picked.iter().copied());
        for position in picked {
            chosen.remove(&position);
            if goals.iter().any(|goal| goal.is_disjoint(&chosen)) {
                chosen.insert(position);
            }
        }
        chosen
    }

    /// Returns how many lines each run reaches in the changed packages, or in all of Beacon if no Go
    /// code has changed.
    fn count_nearby_lines(&self, change: &SourceChange) -> BTreeMap<u16, u64> {
        let go_files = change
            .files
            .iter()
            .filter(|file| file.role == ChangedFileRole::GoCode);
        let mut prefixes: BTreeSet<String> = go_files
            .map(|file| {
                package_prefix(SourceLine {
                    path: &file.path,
                    line: 1,
                })
            })
            .collect();
        if prefixes.is_empty() {
            prefixes.insert(String::new());
        }

        let mut line_counts = BTreeMap::new();
        for prefix in &prefixes {
            for &number in self.index.line_sets(prefix).flat_map(|set| &set.0) {
                *line_counts.entry(number).or_default() += 1;
            }
        }
        line_counts
    }

    fn seconds_of(&self, run: &CandidateRun<'_>) -> u64 {
        let number = self.index.number_of(&run.combination);
        let measured = number.and_then(|number| self.index.runs.get(usize::from(number)));
        measured.map_or(UNMEASURED_RUN_SECONDS, |measured| measured.seconds)
    }

    fn plan_of(&self, positions: &Goal, reason: &str) -> RunPlan {
        self.plan_with_snapshots(positions, &Goal::new(), reason)
    }

    fn plan_with_snapshots(
        &self,
        positions: &Goal,
        snapshot_positions: &Goal,
        reason: &str,
    ) -> RunPlan {
        let sessions = positions.iter().map(|position| &self.candidates[*position]);
        let snapshots = snapshot_positions
            .iter()
            .map(|position| &self.snapshots[*position]);
        let mut runs = Vec::new();
        for run in sessions.chain(snapshots) {
            let (scenario, agent, via): RunCombination = run.combination.clone();
            let seconds = self.seconds_of(run);
            runs.push(PlannedRun {
                scenario,
                agent,
                via,
                seconds,
                is_snapshot: run.entry.scenario.snapshot.is_some(),
            });
        }
        let job_count = match self.launcher.options.max_parallel_jobs {
            Some(limit) => limit.get() as f64,
            None => cpu_count().get() as f64 * RUNS_PER_CORE,
        };
        RunPlan::new(runs, reason, job_count)
    }
}
