//! The status of the work that the dashboard's Run screen is carrying out.

use jiff::Timestamp;

use super::OutputTailState;

/// How far the current batch of runs has got. The dashboard runs one batch at a time.
pub enum DashboardBatchStatus {
    Idle,
    /// The batch is being planned, and what it needs is being built or downloaded. This is also the
    /// status while the user is asked about its cost, and between the batches of a task.
    Preparing {
        since: Timestamp,
        /// The output of the builds and downloads.
        output: OutputTailState,
    },
    Running,
    /// The user has cancelled, and the work has not stopped yet.
    Cancelling,
}

impl DashboardBatchStatus {
    /// Returns the status of a preparation that starts at `now`, and has no output yet.
    pub fn preparing_since(now: Timestamp) -> Self {
        Self::Preparing {
            since: now,
            output: OutputTailState::default(),
        }
    }
}

/// The purpose of a request that does more than run one batch: it also builds Beacon, or runs
/// several batches. `Display` returns the label that the dashboard shows for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum DashboardTask {
    /// Building Beacon, and then running scenarios.
    Build,
    /// One round of building and running in watch mode, counted from 1.
    #[strum(to_string = "round {0}")]
    Round(usize),
    /// Running the scenarios that cover what the user's git branch has changed.
    #[strum(serialize = "what changed")]
    Changed,
    /// Measuring which changed lines of Beacon the scenarios execute.
    Coverage,
    /// Comparing the logs of two Beacon builds.
    Compare,
    /// Searching for the commit that broke a scenario.
    Bisect,
}
