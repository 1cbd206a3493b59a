//! The Diff screen: opening it, and its keys.

use std::path::PathBuf;

use super::context::UpdateContext;
use super::dialog;
use crate::analysis::diff::RunSetDiff;
use crate::tui::keys::KeyAction;
use crate::tui::message::BackgroundWork;
use crate::tui::state::{DashboardScreen, DiffScreenState, ScrollState};

pub(super) fn open_diff(update: &mut UpdateContext<'_>, sides: [Vec<PathBuf>; 2]) {
    let earlier = update
        .state
        .diff
        .take()
        .filter(|_| update.state.screen == DashboardScreen::Diff);
    let (from, unchanged) = earlier.map_or((update.state.screen, false), |earlier| {
        (earlier.return_screen, earlier.show_unchanged)
    });
    update.start_work(BackgroundWork::DiffRuns(sides.clone()));
    update.state.diff = Some(DiffScreenState {
        context: Default::default(),
        sides,
        diff: None,
        show_unchanged: unchanged,
        scroll: ScrollState::default(),
        return_screen: from,
    });
    update.show_screen(DashboardScreen::Diff);
}

pub(super) fn on_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    match (action, &mut update.state.diff) {
        (KeyAction::Back, diff) => {
            update.state.screen = diff
                .as_ref()
                .map_or(DashboardScreen::Run, |diff| diff.return_screen)
        }
        (KeyAction::Move(motion), Some(diff)) => diff.scroll.scroll_by(motion),
        (KeyAction::Unchanged, Some(diff)) => diff.show_unchanged = !diff.show_unchanged,
        (KeyAction::Swap, Some(diff)) => {
            let [before, after] = diff.sides.clone();
            open_diff(update, [after, before]);
        }
        (
            KeyAction::Copy,
            Some(DiffScreenState {
                diff: Some(Ok(diff)),
                ..
            }),
        ) => {
            let text = diff_text(diff);
            dialog::copy_and_show(update, text);
        }
        _ => {}
    }
}

fn diff_text(diff: &RunSetDiff) -> String {
    let mut lines = Vec::new();
    for one in &diff.scenarios {
        lines.push(format!(
            "{}: {} → {}",
            one.scenario, one.before.outcome, one.after.outcome
        ));
        lines.extend(
            one.changes
                .iter()
                .map(|change| format!("  {} {change}", change.direction)),
        );
    }
    crate::base::text::printable(&lines.join("\n"))
}
