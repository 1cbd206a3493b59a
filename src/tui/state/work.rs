//! The work that takes more than one batch, and the watch.

use jiff::Timestamp;

use super::{Awaited, Cursor, Output};
use crate::engine::jobs::gaps::Listing;

/// Where the one batch of the moment stands.
pub enum Batch {
    Idle,
    /// Also while the user is asked about its cost, and between the batches of a task.
    Preparing {
        since: Timestamp,
        output: Output,
    },
    Running,
    Cancelling,
}

/// A request that builds, or that runs several batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Task {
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
pub struct Watch {
    /// Its scenarios; none means all.
    pub ids: Vec<String>,
    /// The choices have changed, so it starts anew once nothing runs.
    pub is_outdated: bool,
}

/// The Gaps screen.
#[derive(Default)]
pub struct Gaps {
    pub listings: Awaited<Vec<Listing>>,
    pub cursor: Cursor,
}

impl Gaps {
    pub fn all(&self) -> &[Listing] {
        self.listings
            .as_ref()
            .and_then(|listings| listings.as_deref().ok())
            .unwrap_or_default()
    }

    pub fn selected(&self) -> Option<&Listing> {
        self.all().get(self.cursor.index)
    }
}
