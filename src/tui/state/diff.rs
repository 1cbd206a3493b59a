//! The state of the Diff screen, which shows how two sets of runs differ.

use std::path::PathBuf;

use super::{DashboardScreen, PendingResult, ScrollState};
use crate::analysis::diff::RunSetDiff;
use crate::analysis::report::DiffReportContext;

/// A diff and the user's position in it.
pub struct DiffScreenState {
    /// Extra facts from comparing two Beacon builds: what was left out, and which changed lines of
    /// Beacon's source ran. It is empty for a diff of saved runs.
    pub context: DiffReportContext,
    /// The folders of the compared runs, as `[before, after]`.
    pub sides: [Vec<PathBuf>; 2],
    pub diff: PendingResult<RunSetDiff>,
    /// Whether the scenarios that did not change are also drawn in full.
    pub show_unchanged: bool,
    pub scroll: ScrollState,
    /// The screen to show when the user goes back.
    pub return_screen: DashboardScreen,
}
