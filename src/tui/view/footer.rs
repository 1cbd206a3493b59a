//! Draws the bottom line of the dashboard, which shows the keys that apply or the filter that is
//! being typed. Also draws the toast, a short message just above that line.

use ratatui::layout::{Margin, Rect};

use super::canvas::{DashboardCanvas, bottom_row, saturating_u16};
use crate::engine::jobs::review::ReviewItem;
use crate::store::history::last_failed_scenario_ids;
use crate::tui::keys::{KeyAction, KeyBinding, KeyPress, KeyScope};
use crate::tui::state::{
    DashboardScreen, DashboardState, OverlayPage, RunScreenPane, TextInputState,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// The number of spaces between two hints.
const HINT_SPACING: usize = 2;

/// A command that the footer offers, and the key that currently triggers it.
struct FooterKeyHint<'a> {
    key: KeyPress,
    binding: &'a KeyBinding,
}

impl FooterKeyHint<'_> {
    /// Returns the hint's rank from the left. Hints that do not fit are dropped from the right, so
    /// the keys that stop a run or go back have low ranks.
    fn rank(&self) -> u8 {
        match (self.binding.scope, self.binding.action) {
            (_, KeyAction::Enter | KeyAction::Cancel) => 0,
            (
                KeyScope::Review | KeyScope::Gaps,
                KeyAction::Accept | KeyAction::DropFixed | KeyAction::Copy | KeyAction::Filter,
            )
            | (
                _,
                KeyAction::CancelAll | KeyAction::Fix | KeyAction::CopyMarkdown | KeyAction::Undo,
            )
            | (KeyScope::Anywhere, KeyAction::Back) => 1,
            (KeyScope::Work, _) | (_, KeyAction::Timeline | KeyAction::Filter) => 2,
            _ => 3,
        }
    }

    /// Whether the hint has a fixed place at the right end of the footer.
    fn is_pinned(&self) -> bool {
        matches!(self.binding.action, KeyAction::Palette | KeyAction::Help)
    }
}

/// Draws the key hints, the filter while it is being typed, or a notice while the dashboard quits.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let area = area.inner(Margin::new(1, 0));
    if state.pending_exit_code.is_some() {
        draw_quitting_notice(canvas, area);
        return;
    }

    let (pinned_hints, other_hints): (Vec<_>, Vec<_>) = ranked_hints(state)
        .into_iter()
        .partition(FooterKeyHint::is_pinned);
    if state.is_typing
        && let Some(filter) = state.active_filter()
    {
        draw_filter_input(canvas, area, filter, &other_hints);
        return;
    }

    let width = usize::from(area.width);
    let pinned_line = join_hints(&pinned_hints, width);
    let remaining_width = width.saturating_sub(pinned_line.width() + HINT_SPACING);
    canvas.draw_row(area, join_hints(&other_hints, remaining_width));
    canvas.draw_row_right_aligned(area, pinned_line);
}

fn draw_quitting_notice(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let notice = format!("{} Removing the guests…  ", canvas.spinner_glyph());
    let hint = canvas
        .state
        .key_hint(KeyScope::Always, KeyAction::Interrupt, "quit at once");
    canvas.draw_row(area, StyledLine::new(StyleRole::Warn, notice).concat(hint));
}

/// Draws a slash and the filter's text on the left, and hints in up to half of the width.
fn draw_filter_input(
    canvas: &mut DashboardCanvas<'_>,
    area: Rect,
    filter: &TextInputState,
    hints: &[FooterKeyHint<'_>],
) {
    let hints_line = join_hints(hints, usize::from(area.width) / 2);
    // The slash takes one column, and another stays blank before the hints.
    let reserved_width = saturating_u16(hints_line.width() + 2);
    let input_area = Rect {
        x: area.x + 1,
        width: area.width.saturating_sub(reserved_width),
        ..area
    };

    canvas.draw_row(area, StyledLine::new(StyleRole::Key, "/"));
    canvas.draw_text_field(input_area, filter);
    canvas.draw_row_right_aligned(area, hints_line);
}

/// Returns a hint for each command that is useful in this state and has a key, in display order.
fn ranked_hints(state: &DashboardState) -> Vec<FooterKeyHint<'_>> {
    let scopes = state.active_scopes();
    let mut hints = Vec::new();
    for scope in &scopes {
        for binding in state.keymap.bindings_in_scope(*scope) {
            if binding.footer_hint.is_empty() || !is_useful(state, binding) {
                continue;
            }
            if let Some(key) = state.keymap.effective_key(binding, &scopes) {
                hints.push(FooterKeyHint { key, binding });
            }
        }
    }
    hints.sort_by_key(FooterKeyHint::rank);
    hints
}

/// Joins hints into one line, stopping at the first that does not fit whole in `width`.
fn join_hints(hints: &[FooterKeyHint<'_>], width: usize) -> StyledLine {
    let mut line = StyledLine::default();
    for hint in hints {
        let spacing = if line.width() == 0 { 0 } else { HINT_SPACING };
        let hint_text = StyledLine::default()
            .append_spaces(spacing)
            .append(StyleRole::Key, hint.key)
            .append_spaces(1)
            .append(StyleRole::Muted, hint.binding.footer_hint);
        if line.width() + hint_text.width() > width {
            break;
        }
        line = line.concat(hint_text);
    }
    line
}

/// Whether a command is worth a hint in this state. Its key is bound either way.
fn is_useful(state: &DashboardState, binding: &KeyBinding) -> bool {
    let is_at_home = is_at_home_view(state);
    match (binding.scope, binding.action) {
        (_, KeyAction::CopyMarkdown) => {
            state.screen == DashboardScreen::Diff && state.diff.is_some()
        }
        (_, KeyAction::Undo) => {
            !state.undo_steps.is_empty()
                && matches!(
                    state.screen,
                    DashboardScreen::Review | DashboardScreen::Gaps
                )
        }
        (KeyScope::Review | KeyScope::Work, action) if state.screen == DashboardScreen::Review => {
            is_useful_in_review(state, action)
        }
        (KeyScope::Anywhere, KeyAction::Back) if state.screen == DashboardScreen::Review => {
            state.review.is_item_open
        }
        // `Work` holds the commands for testing one's own change. In watch mode, each save already
        // builds and runs, and the other commands stay on offer even during a batch.
        (KeyScope::Work, KeyAction::BuildAndRun) => {
            is_at_home && !state.is_busy() && state.watch.is_none()
        }
        (KeyScope::Work, _) => is_at_home && (!state.is_busy() || state.watch.is_some()),
        (KeyScope::Gaps, KeyAction::DropFixed) => state
            .gaps
            .loaded_entries()
            .iter()
            .any(|gap| gap.can_be_dropped()),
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
            !is_at_home
                || state
                    .active_filter()
                    .is_some_and(|filter| !filter.is_empty())
        }
        // These commands act on the selected run.
        (KeyScope::Selected, _) => {
            let is_looking_at_runs =
                state.screen == DashboardScreen::History || state.focus != RunScreenPane::Scenarios;
            is_looking_at_runs && !state.selected_runs().is_empty()
        }
        (KeyScope::Progress | KeyScope::Events | KeyScope::Verdict, _) => {
            !state.shown_runs().is_empty()
        }
        (KeyScope::Diff, _) => state.diff.is_some(),
        (_, KeyAction::NextMatch) => {
            matches!(state.pages.last(), Some(OverlayPage::Log(page)) if !page.search.is_empty())
        }
        _ => true,
    }
}

fn is_useful_in_review(state: &DashboardState, action: KeyAction) -> bool {
    let screen = &state.review;
    let usable_review = screen.usable_review();
    let assessment = usable_review.map(|review| &review.assessment);
    match action {
        KeyAction::Enter => {
            screen.selected().is_some() && !screen.is_item_open && screen.error.is_none()
        }
        KeyAction::Next => screen.is_item_open,
        KeyAction::Accept => {
            usable_review.is_some() && screen.selected().is_some_and(ReviewItem::can_be_accepted)
        }
        KeyAction::AcceptAll => {
            let items = usable_review.iter().flat_map(|review| &review.items);
            items.filter(|item| item.can_be_accepted()).count() > 1
        }
        KeyAction::DropFixed => assessment.is_some_and(|found| !found.fixed_gap_ids.is_empty()),
        KeyAction::Copy => usable_review.is_some(),
        KeyAction::CancelAll => state.is_busy(),
        KeyAction::Review => !state.is_busy() && !state.is_watching_comparison(),
        KeyAction::Watch => true,
        _ => false,
    }
}

/// Whether the plain Run screen is shown, with no overlay page, opened saved run or zoomed pane to
/// go back from.
fn is_at_home_view(state: &DashboardState) -> bool {
    state.screen == DashboardScreen::Run
        && state.pages.is_empty()
        && state.opened_runs.is_none()
        && !state.is_zoomed
}

/// Draws the toast, if there is one, over the bottom border of the body, where it hides no hint.
pub fn draw_toast(canvas: &mut DashboardCanvas<'_>, body_area: Rect) {
    let Some(message) = &canvas.state.toast else {
        return;
    };
    if body_area.is_empty() {
        return;
    }

    let toast = StyledLine::new(StyleRole::Tab, " ! ")
        .append_spaces(1)
        .concat(message.clone())
        .append_spaces(1);
    let toast_row = bottom_row(body_area).inner(Margin::new(1, 0));
    canvas.clear(Rect {
        width: saturating_u16(toast.width()).min(toast_row.width),
        ..toast_row
    });
    canvas.draw_row(toast_row, toast);
}
