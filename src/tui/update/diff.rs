//! Opens the Diff screen, which shows how two sets of runs differ, and handles its keys.

use std::path::PathBuf;

use super::context::UpdateContext;
use super::dialog;
use crate::analysis::diff::RunSetDiff;
use crate::analysis::report::DiffReportContext;
use crate::base::error::Result;
use crate::base::text::printable;
use crate::engine::events::ComparisonResult;
use crate::tui::keys::KeyAction;
use crate::tui::message::BackgroundWork;
use crate::tui::state::{DashboardScreen, DashboardState, DiffScreenState, ScrollState};

/// Shows the Diff screen, and starts comparing the saved runs in these folders.
pub(super) fn open_diff(
    context: &mut UpdateContext<'_>,
    before: Vec<PathBuf>,
    after: Vec<PathBuf>,
) {
    let state = &mut *context.state;
    let mut diff_screen = DiffScreenState {
        context: DiffReportContext::default(),
        sides: [before.clone(), after.clone()],
        diff: None,
        show_unchanged: false,
        scroll: ScrollState::default(),
        return_screen: state.screen,
    };
    // Replacing the diff that is on the screen, as swapping its sides does, keeps these two
    // settings.
    if state.screen == DashboardScreen::Diff
        && let Some(previous) = &state.diff
    {
        diff_screen.show_unchanged = previous.show_unchanged;
        diff_screen.return_screen = previous.return_screen;
    }
    state.diff = Some(diff_screen);

    context.start_work(BackgroundWork::DiffRuns { before, after });
    context.show_screen(DashboardScreen::Diff);
}

pub(super) fn on_diff_loaded(context: &mut UpdateContext<'_>, diff: Result<RunSetDiff>) {
    if let Some(diff_screen) = &mut context.state.diff {
        diff_screen.diff = Some(diff);
    }
}

/// Makes a comparison of two builds the last diff, unless the user is reading another.
pub(super) fn remember_comparison(state: &mut DashboardState, comparison: &ComparisonResult) {
    if state.screen != DashboardScreen::Diff || state.diff.is_none() {
        state.diff = Some(DiffScreenState::of_comparison(comparison));
    }
}

/// Shows the runs of the review on the Diff screen.
pub(super) fn show_comparison(context: &mut UpdateContext<'_>) {
    if let Some(review) = &context.state.review.review {
        context.state.diff = Some(DiffScreenState::of_comparison(&review.comparison));
        context.show_screen(DashboardScreen::Diff);
    }
}

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let Some(diff_screen) = &mut context.state.diff else {
        if action == KeyAction::Back {
            context.state.screen = DashboardScreen::Run;
        }
        return;
    };
    match action {
        KeyAction::Back => context.state.screen = diff_screen.return_screen,
        KeyAction::Move(motion) => diff_screen.scroll.scroll_by(motion),
        KeyAction::Unchanged => diff_screen.show_unchanged = !diff_screen.show_unchanged,
        KeyAction::Swap => {
            let [old_before, old_after] = diff_screen.sides.clone();
            open_diff(context, old_after, old_before);
        }
        KeyAction::Copy => {
            if let Some(Ok(diff)) = &diff_screen.diff {
                let text = clipboard_text(diff);
                dialog::copy_and_show(context, text);
            }
        }
        _ => {}
    }
}

/// Returns each scenario's two outcomes and its changes as plain text.
fn clipboard_text(diff: &RunSetDiff) -> String {
    let mut lines = Vec::new();
    for pair in &diff.scenarios {
        lines.push(format!(
            "{}: {} → {}",
            pair.scenario, pair.before.outcome, pair.after.outcome
        ));
        for change in &pair.changes {
            lines.push(format!("  {} {change}", change.key.direction));
        }
    }
    printable(&lines.join("\n"))
}
