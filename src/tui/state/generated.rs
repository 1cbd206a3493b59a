//! The two screens whose sessions the program writes: the rules' fixtures, and exploring.

use super::Cursor;
use crate::engine::jobs::explore::{Find, Log, Plan};
use crate::engine::rules::{Cell, Report};

/// Each rule is a row, and each agent's path a column.
#[derive(Default)]
pub struct RuleTable {
    pub report: Option<Report>,
    pub row: Cursor,
    pub column: usize,
    /// While the fixtures are being acted out, the latest news of that.
    pub news: Option<String>,
}

impl RuleTable {
    pub fn selected(&self) -> Option<Cell<'_>> {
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
pub struct Exploration {
    /// How many sessions the next one will have.
    pub size: u64,
    /// `None` before the first.
    pub plan: Option<Plan>,
    pub log: Log,
    pub cursor: Cursor,
    pub is_running: bool,
    /// Before the first session, the latest line of the build or the download.
    pub preparing: Option<String>,
}

impl Default for Exploration {
    fn default() -> Self {
        Self {
            size: Plan::USUAL_SESSIONS,
            plan: None,
            log: Log::default(),
            cursor: Cursor::default(),
            is_running: false,
            preparing: None,
        }
    }
}

impl Exploration {
    pub fn selected(&self) -> Option<&Find> {
        self.log.finds.get(self.cursor.index)
    }
}
