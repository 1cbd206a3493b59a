//! The events of a watch, which builds and tests again (one "round") whenever a file is saved.

use super::approval::StartApproval;
use super::batch::FinishedBatch;
use super::comparison::ComparisonResult;
use crate::analysis::diff::RunSetDiff;
use crate::base::error::UserError;

/// Which of the two batches of a round is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchStage {
    /// Replays, which give Beacon what the agent sent in earlier sessions. They need no agent, and
    /// so give a quick first result.
    Replay,
    /// Sessions with the real agent.
    Sessions,
}

/// One step of a watch.
pub enum WatchEvent {
    /// A round is due. It begins once `approval` is granted, so that the dashboard can finish
    /// other work first.
    RoundStarting {
        /// Counted from 1.
        number: usize,
        /// The files whose saves caused the round. The first round has none.
        saved_files: Vec<String>,
        approval: StartApproval,
    },
    /// Explains how the round's scenarios were selected.
    SelectionNote(String),
    StageFinished {
        stage: WatchStage,
        batch: FinishedBatch,
        /// How each run differs from the watch's previous run of the same scenario, with the same
        /// agent and the same way of collecting.
        changes: RunSetDiff,
    },
    /// The result of a round of a watch that compares.
    Compared(Box<ComparisonResult>),
    /// A newer save cancelled the round.
    Superseded,
    /// The round ended in an error, such as a failed build. The watch continues.
    Failed(UserError),
    WaitingForSave,
}
