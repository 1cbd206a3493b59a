//! The bottom line: the keys that apply, or the text being typed. Also the news just above it.

use ratatui::layout::{Margin, Rect};

use super::canvas::{DashboardCanvas, saturating_u16};
use crate::store::history::last_failed_scenario_ids;
use crate::tui::keys::{KeyAction, KeyBinding, KeyPress, KeyScope};
use crate::tui::state::{DashboardScreen, DashboardState, OverlayPage, RunScreenPane};
use crate::tui::styling::{StyleRole, StyledLine};

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let (area, scopes) = (area.inner(Margin::new(1, 0)), state.active_scopes());
    if state.pending_exit_code.is_some() {
        let waiting = StyledLine::new(
            StyleRole::Warn,
            format!("{} Removing the guests…  ", canvas.spinner_glyph()),
        );
        return canvas.draw_row(
            area,
            waiting.concat(state.key_hint(KeyScope::Always, KeyAction::Interrupt, "quit at once")),
        );
    }
    let bindings = scopes
        .iter()
        .flat_map(|scope| state.keymap.bindings_in_scope(*scope));
    let useful =
        bindings.filter(|binding| !binding.footer_hint.is_empty() && is_useful(state, binding));
    let mut hints: Vec<(KeyPress, &KeyBinding)> = useful
        .filter_map(|binding| Some((state.keymap.effective_key(binding, &scopes)?, binding)))
        .collect();
    // The way out, and the way to stop, must not be what is cut off.
    hints.sort_by_key(|(_, binding)| match (binding.scope, binding.action) {
        (_, KeyAction::Enter | KeyAction::Cancel) => 0,
        (_, KeyAction::CancelAll | KeyAction::Fix | KeyAction::CopyMarkdown)
        | (KeyScope::Anywhere, KeyAction::Back) => 1,
        (KeyScope::Work, _) | (_, KeyAction::Timeline | KeyAction::Filter) => 2,
        _ => 3,
    });
    let (pinned, others): (Vec<_>, Vec<_>) = hints
        .into_iter()
        .partition(|(_, binding)| matches!(binding.action, KeyAction::Palette | KeyAction::Help));
    let width = usize::from(area.width);
    match state.active_filter().filter(|_| state.is_typing) {
        Some(field) => {
            let hints = joined(&others, width / 2);
            canvas.draw_row(area, StyledLine::new(StyleRole::Key, "/"));
            canvas.draw_text_field(
                Rect {
                    x: area.x + 1,
                    width: area.width.saturating_sub(saturating_u16(hints.width() + 2)),
                    ..area
                },
                field,
            );
            canvas.draw_row_right_aligned(area, hints);
        }
        None => {
            let pinned = joined(&pinned, width);
            canvas.draw_row(
                area,
                joined(&others, width.saturating_sub(pinned.width() + 2)),
            );
            canvas.draw_row_right_aligned(area, pinned);
        }
    }
}

/// As many whole hints as fit.
fn joined(hints: &[(KeyPress, &KeyBinding)], width: usize) -> StyledLine {
    let mut row = StyledLine::default();
    for (key, binding) in hints {
        let space = if row.width() == 0 { 0 } else { 2 };
        let hint = StyledLine::default()
            .append_spaces(space)
            .append(StyleRole::Key, key)
            .append_spaces(1)
            .append(StyleRole::Muted, binding.footer_hint);
        if row.width() + hint.width() > width {
            break;
        }
        row = row.concat(hint);
    }
    row
}

fn is_useful(state: &DashboardState, binding: &KeyBinding) -> bool {
    let at_home = state.screen == DashboardScreen::Run
        && state.pages.is_empty()
        && state.opened_runs.is_none()
        && !state.zoomed;
    match (binding.scope, binding.action) {
        (_, KeyAction::CopyMarkdown) => {
            state.screen == DashboardScreen::Diff && state.diff.is_some()
        }
        (KeyScope::Work, KeyAction::BuildAndRun) => {
            at_home && !state.is_busy() && state.watch.is_none()
        }
        (KeyScope::Work, _) => at_home && (!state.is_busy() || state.watch.is_some()),
        (KeyScope::Gaps, KeyAction::DropFixed) => {
            state.gaps.all().iter().any(|gap| gap.can_be_dropped())
        }
        (KeyScope::Rules, KeyAction::Cancel) => state.rules.progress_message.is_some(),
        (KeyScope::Explore, KeyAction::Cancel) => state.exploration.is_running,
        (KeyScope::Rules | KeyScope::Explore, KeyAction::RunAll) => {
            !state.is_running_generated_sessions()
        }
        (KeyScope::Rules, _) => state.rules.report.is_some(),
        (KeyScope::Explore, KeyAction::Enter | KeyAction::Edit) => {
            state.exploration.selected().is_some()
        }
        (_, KeyAction::Cancel | KeyAction::CancelAll) => state.is_busy(),
        (_, KeyAction::Fix) => {
            state.has_gap_to_drop() || state.doctor.first_urgent_index().is_some()
        }
        (_, KeyAction::RunFailed) => {
            state.focus == RunScreenPane::Scenarios
                && !state.is_busy()
                && !last_failed_scenario_ids(state.history.all_runs()).is_empty()
        }
        (KeyScope::Anywhere, KeyAction::Back) => {
            !at_home || state.active_filter().is_some_and(|field| !field.is_empty())
        }
        (KeyScope::Selected, _) => {
            (state.screen == DashboardScreen::History || state.focus != RunScreenPane::Scenarios)
                && !state.selected_runs().is_empty()
        }
        (KeyScope::Progress | KeyScope::Events | KeyScope::Verdict, _) => {
            !state.shown_runs().is_empty()
        }
        (KeyScope::Diff, _) => state.diff.is_some(),
        (_, KeyAction::NextMatch) => {
            matches!(state.pages.last(), Some(OverlayPage::Log(log)) if !log.search.is_empty())
        }
        _ => true,
    }
}

/// On the bottom border of the body, so that it hides no key.
pub fn draw_toast(canvas: &mut DashboardCanvas<'_>, body: Rect) {
    if let Some(toast) = canvas.state.toast.clone().filter(|_| !body.is_empty()) {
        let line = Rect {
            y: body.bottom() - 1,
            height: 1,
            ..body
        }
        .inner(Margin::new(1, 0));
        let toast = StyledLine::new(StyleRole::Tab, " ! ")
            .append_spaces(1)
            .concat(toast)
            .append_spaces(1);
        canvas.clear(Rect {
            width: saturating_u16(toast.width()).min(line.width),
            ..line
        });
        canvas.draw_row(line, toast);
    }
}
