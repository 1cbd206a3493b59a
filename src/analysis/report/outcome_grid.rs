//! The table of outcomes for a batch (the runs of one command). It is shown when scenarios ran more
//! than once, or with several agents, agent versions or collection modes (`--via`).

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::store::JudgedRun;
use crate::store::history::TestedConfiguration;
use crate::store::verdict::VerdictOutcome;

/// A table with a row for each scenario and a column for each version of an agent.
#[derive(Default)]
pub struct OutcomeGrid {
    /// The column titles, such as `codex 1.2.3` or `codex 1.2.3 via user`.
    pub columns: BTreeSet<String>,
    /// The outcomes by scenario, then by column title. A combination that did not run is absent.
    pub rows: BTreeMap<String, BTreeMap<String, RepeatOutcomes>>,
}

impl OutcomeGrid {
    /// Arranges the runs of one batch. If `split_by_mode`, each collection mode gets its own
    /// column. Replays (which run no agent) and runs without an agent version are left out.
    ///
    /// Returns `None` if there is at most one column and no repeat, since a list says as much.
    pub(super) fn from_runs(runs: &[JudgedRun], split_by_mode: bool) -> Option<Self> {
        let mut grid = Self::default();
        for run in runs {
            let agent = TestedConfiguration::from_meta(&run.meta).agent;
            if run.meta.run.replay_of.is_some() || agent.version.is_none() {
                continue;
            }
            let column = if split_by_mode {
                format!("{agent} via {}", run.meta.collection_mode())
            } else {
                agent.to_string()
            };
            grid.columns.insert(column.clone());
            let row = grid.rows.entry(run.verdict.scenario.clone()).or_default();
            row.entry(column).or_default().push(run.verdict.outcome);
        }

        let mut cells = grid.rows.values().flat_map(BTreeMap::values);
        let has_repeats = cells.any(|repeats| repeats.outcomes.len() > 1);
        (has_repeats || grid.columns.len() > 1).then_some(grid)
    }
}

impl OutcomeGrid {
    /// Removes the scenarios whose runs all had one outcome, so that only the differences are left.
    pub fn keep_mixed_rows(&mut self) {
        self.rows.retain(|_, cells| {
            let outcomes = cells.values().flat_map(|repeats| &repeats.outcomes);
            BTreeSet::from_iter(outcomes).len() > 1
        });
    }
}

/// The outcomes of the repeats of one scenario, with one agent version and one collection mode.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RepeatOutcomes {
    outcomes: Vec<VerdictOutcome>,
}

impl RepeatOutcomes {
    pub(super) fn push(&mut self, outcome: VerdictOutcome) {
        self.outcomes.push(outcome);
    }

    /// Returns the most severe outcome, or ERROR if there is none.
    pub fn worst(&self) -> VerdictOutcome {
        // Outcomes are ordered by severity.
        let worst = self.outcomes.iter().copied().max();
        worst.unwrap_or(VerdictOutcome::Error)
    }

    /// Whether the repeats did not all have the same outcome.
    pub(super) fn is_flaky(&self) -> bool {
        let worst = self.worst();
        self.outcomes.iter().any(|outcome| *outcome != worst)
    }
}

/// Writes a single outcome as it is, and several like `2/3 passed (66%), flaky`.
impl fmt::Display for RepeatOutcomes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.outcomes.len();
        if total == 1 {
            return write!(f, "{}", self.worst());
        }

        let passes = self
            .outcomes
            .iter()
            .filter(|outcome| **outcome == VerdictOutcome::Pass)
            .count();
        let percent = passes * 100 / total.max(1);
        let flaky = if self.is_flaky() { ", flaky" } else { "" };
        write!(f, "{passes}/{total} passed ({percent}%){flaky}")
    }
}
