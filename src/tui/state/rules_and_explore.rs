//! The two screens whose sessions the program writes: the rules' fixtures, and exploring.

use super::ListCursor;
use crate::engine::events::{ExploreFinding, ExploreProgress};
use crate::engine::jobs::request::ExplorePlan;
use crate::engine::rules::{RuleResultsCell, ThreatRulesReport};

/// Each rule is a row, and each agent's path a column.
#[derive(Default)]
pub struct RulesScreenState {
    pub report: Option<ThreatRulesReport>,
    pub row: ListCursor,
    pub column: usize,
    /// While the fixtures are being acted out, the latest news of that.
    pub progress_message: Option<String>,
}

impl RulesScreenState {
    pub fn selected(&self) -> Option<RuleResultsCell<'_>> {
        self.report
            .as_ref()?
            .columns()
            .get(self.column)?
            .2
            .get(self.row.index)
            .copied()
    }
}

/// The latest exploration.
pub struct ExploreScreenState {
    /// How many sessions the next one will have.
    pub session_count: u64,
    /// `None` before the first.
    pub plan: Option<ExplorePlan>,
    pub log: ExploreProgress,
    pub cursor: ListCursor,
    pub is_running: bool,
    /// Before the first session, the latest line of the build or the download.
    pub preparation_message: Option<String>,
}

impl Default for ExploreScreenState {
    fn default() -> Self {
        Self {
            session_count: ExplorePlan::DEFAULT_SESSION_COUNT,
            plan: None,
            log: ExploreProgress::default(),
            cursor: ListCursor::default(),
            is_running: false,
            preparation_message: None,
        }
    }
}

impl ExploreScreenState {
    pub fn selected(&self) -> Option<&ExploreFinding> {
        self.log.findings.get(self.cursor.index)
    }
}
