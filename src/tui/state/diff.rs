//! The state of the Diff screen, which shows how two sets of runs differ.

use std::path::PathBuf;

use super::{DashboardScreen, PendingResult, ScrollState};
use crate::analysis::diff::RunSetDiff;
use crate::analysis::report::DiffReportContext;
use crate::engine::events::ComparisonResult;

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

impl DiffScreenState {
    /// Returns the diff of the runs that two builds made for a review.
    pub fn of_comparison(comparison: &ComparisonResult) -> Self {
        let pairs = || comparison.diff.scenarios.iter();
        let before = pairs().map(|pair| PathBuf::from(&pair.before.dir));
        let after = pairs().map(|pair| PathBuf::from(&pair.after.dir));
        Self {
            context: comparison.context.clone(),
            sides: [before.collect(), after.collect()],
            diff: Some(Ok(comparison.diff.clone())),
            show_unchanged: false,
            scroll: ScrollState::default(),
            return_screen: DashboardScreen::Review,
        }
    }
}
