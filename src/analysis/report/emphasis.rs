//! How the views of a result mark their items as good or bad, and as more or less important.
//!
//! Neither scale names a colour or a layout. Each output chooses its own from them.

use crate::store::verdict::{FindingSeverity, VerdictOutcome};

/// The kind of news that an item is. The terminal and the dashboard each map it to a colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DisplayTone {
    Good,
    Bad,
    /// Something is incomplete or could not be checked.
    Caution,
    /// The run proves nothing either way.
    Inconclusive,
    /// A fault that is already known, and so does not fail the run.
    KnownGap,
    /// Background information that is neither good nor bad.
    Muted,
}

impl From<VerdictOutcome> for DisplayTone {
    fn from(outcome: VerdictOutcome) -> Self {
        match outcome {
            VerdictOutcome::Pass => Self::Good,
            VerdictOutcome::Inconclusive => Self::Inconclusive,
            VerdictOutcome::Error | VerdictOutcome::Fail => Self::Bad,
        }
    }
}

impl From<FindingSeverity> for DisplayTone {
    fn from(severity: FindingSeverity) -> Self {
        match severity {
            FindingSeverity::Fail => Self::Bad,
            FindingSeverity::Warn => Self::Caution,
            FindingSeverity::Info => Self::Muted,
        }
    }
}

/// How important it is that the reader sees an item. A greater value is more important.
///
/// An output picks a threshold, and leaves out or folds the items below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DisplayProminence {
    /// Shown only when the user asks for everything, such as the checks that passed.
    OnRequest,
    /// Part of a full account of a run, but not of a brief one.
    Supporting,
    /// Part of even a brief account of a run, though the dashboard may fold it.
    Notable,
    /// Shown unfolded by every output, such as a failure or a warning.
    Essential,
}
