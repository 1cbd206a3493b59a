//! The state of the two screens that generate their own sessions instead of running scenarios.
//!
//! The Rules screen has a real agent act out the test fixtures of Beacon's threat rules (its
//! detection rules). The Explore screen runs random sessions in search of failures.

use super::ListCursor;
use crate::engine::events::{ExploreFinding, ExploreProgress};
use crate::engine::jobs::request::ExplorePlan;
use crate::engine::rules::{RuleResultsCell, ThreatRulesReport};

/// The table of results for the threat rules, and the cell that is selected in it.
#[derive(Default)]
pub struct RulesScreenState {
    /// The results, or `None` if the fixtures have not run or the last attempt ended in an error.
    pub report: Option<ThreatRulesReport>,
    /// The selected row. Each row is one rule.
    pub row: ListCursor,
    /// The index of the selected column. Each column is one agent in one collection mode (how
    /// Beacon is set up: `ci`, `user` or `system`).
    pub column: usize,
    /// The latest progress message. It is `None` unless the fixtures are running.
    pub progress_message: Option<String>,
}

impl RulesScreenState {
    /// Returns the selected cell, or `None` if there are no results.
    pub fn selected(&self) -> Option<RuleResultsCell<'_>> {
        let columns = self.report.as_ref()?.columns();
        let (_agent, _mode, cells) = columns.get(self.column)?;
        cells.get(self.row.index).copied()
    }
}

/// The current or latest exploration, and the user's position among its findings.
pub struct ExploreScreenState {
    /// How many sessions the next exploration will run.
    pub session_count: u64,
    /// The seed and the size of the exploration, or `None` if none has been started.
    pub plan: Option<ExplorePlan>,
    /// How many sessions have run, and what they have found.
    pub progress: ExploreProgress,
    pub cursor: ListCursor,
    pub is_running: bool,
    /// The latest line from a build or a download. It is `None` once the sessions have started.
    pub preparation_message: Option<String>,
}

impl Default for ExploreScreenState {
    fn default() -> Self {
        Self {
            session_count: ExplorePlan::DEFAULT_SESSION_COUNT,
            plan: None,
            progress: ExploreProgress::default(),
            cursor: ListCursor::default(),
            is_running: false,
            preparation_message: None,
        }
    }
}

impl ExploreScreenState {
    pub fn selected(&self) -> Option<&ExploreFinding> {
        self.progress.findings.get(self.cursor.index)
    }
}
