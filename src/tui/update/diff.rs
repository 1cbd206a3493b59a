//! The Diff screen: opening it, and its keys.

use std::path::PathBuf;

use super::context::Update;
use super::dialog;
use crate::analysis::diff::Diff;
use crate::tui::keys::Action;
use crate::tui::message::Work;
use crate::tui::state::{Screen, Scroll, Values};

pub(super) fn compare(update: &mut Update<'_>, sides: [Vec<PathBuf>; 2]) {
    let earlier = update
        .state
        .diff
        .take()
        .filter(|_| update.state.screen == Screen::Diff);
    let (from, unchanged) = earlier.map_or((update.state.screen, false), |earlier| {
        (earlier.from, earlier.unchanged)
    });
    update.ask_for(Work::Diff(sides.clone()));
    update.state.diff = Some(Values {
        around: Default::default(),
        sides,
        diff: None,
        unchanged,
        scroll: Scroll::default(),
        from,
    });
    update.show(Screen::Diff);
}

pub(super) fn on_action(update: &mut Update<'_>, action: Action) {
    match (action, &mut update.state.diff) {
        (Action::Back, diff) => {
            update.state.screen = diff.as_ref().map_or(Screen::Run, |diff| diff.from)
        }
        (Action::Move(motion), Some(diff)) => diff.scroll.step(motion),
        (Action::Unchanged, Some(diff)) => diff.unchanged = !diff.unchanged,
        (Action::Swap, Some(diff)) => {
            let [before, after] = diff.sides.clone();
            compare(update, [after, before]);
        }
        (
            Action::Copy,
            Some(Values {
                diff: Some(Ok(diff)),
                ..
            }),
        ) => {
            let text = diff_text(diff);
            dialog::copy(update, text);
        }
        _ => {}
    }
}

fn diff_text(diff: &Diff) -> String {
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
