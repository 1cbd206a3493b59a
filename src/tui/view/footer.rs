//! The bottom line: the keys that apply, or the text being typed. Also the news just above it.

use ratatui::layout::{Margin, Rect};

use super::canvas::{Canvas, columns};
use crate::store::history::last_failures;
use crate::tui::keys::{Action, Binding, Key, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::state::{Page, Pane, Screen, State};

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let state = canvas.state;
    let (area, scopes) = (area.inner(Margin::new(1, 0)), state.scopes());
    if state.leaving.is_some() {
        let waiting = Row::of(
            Role::Warn,
            format!("{} Removing the guests…  ", canvas.spinner()),
        );
        return canvas.row(
            area,
            waiting.join(state.hint(Scope::Always, Action::Interrupt, "quit at once")),
        );
    }
    let bindings = scopes.iter().flat_map(|scope| state.keys.of_scope(*scope));
    let useful = bindings.filter(|binding| !binding.hint.is_empty() && is_useful(state, binding));
    let mut hints: Vec<(Key, &Binding)> = useful
        .filter_map(|binding| Some((state.keys.key_in_force(binding, &scopes)?, binding)))
        .collect();
    // The way out, and the way to stop, must not be what is cut off.
    hints.sort_by_key(|(_, binding)| match (binding.scope, binding.action) {
        (_, Action::Enter | Action::Cancel) => 0,
        (_, Action::CancelAll | Action::Fix | Action::CopyMarkdown)
        | (Scope::Anywhere, Action::Back) => 1,
        (Scope::Work, _) | (_, Action::Timeline | Action::Filter) => 2,
        _ => 3,
    });
    let (pinned, others): (Vec<_>, Vec<_>) = hints
        .into_iter()
        .partition(|(_, binding)| matches!(binding.action, Action::Palette | Action::Help));
    let width = usize::from(area.width);
    match state.field().filter(|_| state.typing) {
        Some(field) => {
            let hints = joined(&others, width / 2);
            canvas.row(area, Row::of(Role::Key, "/"));
            canvas.field(
                Rect {
                    x: area.x + 1,
                    width: area.width.saturating_sub(columns(hints.width() + 2)),
                    ..area
                },
                field,
            );
            canvas.row_at_right(area, hints);
        }
        None => {
            let pinned = joined(&pinned, width);
            canvas.row(
                area,
                joined(&others, width.saturating_sub(pinned.width() + 2)),
            );
            canvas.row_at_right(area, pinned);
        }
    }
}

/// As many whole hints as fit.
fn joined(hints: &[(Key, &Binding)], width: usize) -> Row {
    let mut row = Row::default();
    for (key, binding) in hints {
        let space = if row.width() == 0 { 0 } else { 2 };
        let hint = Row::default()
            .gap(space)
            .and(Role::Key, key)
            .gap(1)
            .and(Role::Muted, binding.hint);
        if row.width() + hint.width() > width {
            break;
        }
        row = row.join(hint);
    }
    row
}

fn is_useful(state: &State, binding: &Binding) -> bool {
    let at_home = state.screen == Screen::Run
        && state.pages.is_empty()
        && state.visit.is_none()
        && !state.zoomed;
    match (binding.scope, binding.action) {
        (_, Action::CopyMarkdown) => state.screen == Screen::Diff && state.diff.is_some(),
        (Scope::Work, Action::BuildAndRun) => at_home && !state.is_busy() && state.watch.is_none(),
        (Scope::Work, _) => at_home && (!state.is_busy() || state.watch.is_some()),
        (Scope::Gaps, Action::DropFixed) => state.gaps.all().iter().any(|gap| gap.can_be_dropped()),
        (Scope::Rules, Action::Cancel) => state.rules.news.is_some(),
        (Scope::Explore, Action::Cancel) => state.exploration.is_running,
        (Scope::Rules | Scope::Explore, Action::RunAll) => !state.is_generating(),
        (Scope::Rules, _) => state.rules.report.is_some(),
        (Scope::Explore, Action::Enter | Action::Edit) => state.exploration.selected().is_some(),
        (_, Action::Cancel | Action::CancelAll) => state.is_busy(),
        (_, Action::Fix) => state.has_gap_to_drop() || state.doctor.urgent().is_some(),
        (_, Action::RunFailed) => {
            state.focus == Pane::Scenarios
                && !state.is_busy()
                && !last_failures(state.history.all()).is_empty()
        }
        (Scope::Anywhere, Action::Back) => {
            !at_home || state.field().is_some_and(|field| !field.is_empty())
        }
        (Scope::Selected, _) => {
            (state.screen == Screen::History || state.focus != Pane::Scenarios)
                && !state.selected_runs().is_empty()
        }
        (Scope::Progress | Scope::Events | Scope::Verdict, _) => !state.board().is_empty(),
        (Scope::Diff, _) => state.diff.is_some(),
        (_, Action::NextMatch) => {
            matches!(state.pages.last(), Some(Page::Log(log)) if !log.search.is_empty())
        }
        _ => true,
    }
}

/// On the bottom border of the body, so that it hides no key.
pub fn draw_toast(canvas: &mut Canvas<'_>, body: Rect) {
    if let Some(toast) = canvas.state.toast.clone().filter(|_| !body.is_empty()) {
        let line = Rect {
            y: body.bottom() - 1,
            height: 1,
            ..body
        }
        .inner(Margin::new(1, 0));
        let toast = Row::of(Role::Tab, " ! ").gap(1).join(toast).gap(1);
        canvas.clear(Rect {
            width: columns(toast.width()).min(line.width),
            ..line
        });
        canvas.row(line, toast);
    }
}
