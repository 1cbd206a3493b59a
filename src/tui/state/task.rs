//! The work that takes more than one batch, and the watch.

use jiff::Timestamp;

use super::{ListCursor, OutputTailState, PendingResult};
use crate::engine::jobs::gaps::GapListEntry;

/// Where the one batch of the moment stands.
pub enum DashboardBatchStatus {
    Idle,
    /// Also while the user is asked about its cost, and between the batches of a task.
    Preparing {
        since: Timestamp,
        output: OutputTailState,
    },
    Running,
    Cancelling,
}

/// A request that builds, or that runs several batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum DashboardTask {
    Build,
    #[strum(to_string = "round {0}")]
    Round(usize),
    #[strum(serialize = "what changed")]
    Changed,
    Coverage,
    Compare,
    Bisect,
}

/// The watch, while it is on.
#[derive(Clone, Debug, Default)]
pub struct WatchModeState {
    /// Its scenarios; none means all.
    pub scenario_ids: Vec<String>,
    /// The choices have changed, so it starts anew once nothing runs.
    pub is_outdated: bool,
}

/// The Gaps screen.
#[derive(Default)]
pub struct GapsScreenState {
    pub listings: PendingResult<Vec<GapListEntry>>,
    pub cursor: ListCursor,
}

impl GapsScreenState {
    pub fn all(&self) -> &[GapListEntry] {
        self.listings
            .as_ref()
            .and_then(|listings| listings.as_deref().ok())
            .unwrap_or_default()
    }

    pub fn selected(&self) -> Option<&GapListEntry> {
        self.all().get(self.cursor.index)
    }
}
