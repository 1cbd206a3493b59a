//! The scenarios, and the preview of the selected one.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, Chrome, List, hint};
use crate::store::history::Listed;
use crate::store::verdict::Outcome;
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::state::{Item, Pane, State, standing};

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let (state, focused) = (canvas.state, canvas.has_focus(Pane::Scenarios));
    let (picker, items) = (&state.picker, state.picker.items());
    let mut status = Row::default();
    if !picker.marked.is_empty() {
        status = status.and(Role::Accent, format!("{} marked", picker.marked.len()));
    }
    let repeat = (state.options.repeat > 1).then(|| Row::of(Role::Warn, format!("repeat ×{}", state.options.repeat)));
    let chrome = Chrome::new("Scenarios", focused).filtered(&picker.filter).status(status);
    let inside = canvas.pane(area, chrome.note(repeat.unwrap_or_default()));
    if canvas.awaited(inside, &picker.suite, "Reading them…").is_some() && items.is_empty() {
        return canvas.wrapped(
            inside,
            &[Row::of(Role::Muted, "None matches."), hint(Scope::Field, Action::Back, "clears the filter")],
        );
    }
    let width = usize::from(inside.width);
    let longest = items.iter().map(|item| item.id().width()).max().unwrap_or(0);
    let past = width.saturating_sub(longest + 8).clamp(3, 10);
    let spinner = canvas.spinner();
    canvas.list(inside, &List::new(&picker.cursor, items.len(), focused), |index| {
        let (item, id) = (items[index], items[index].id());
        let mark = if picker.marked.is_empty() {
            ""
        } else if picker.marked.contains(&*id) {
            "● "
        } else {
            "  "
        };
        let name = Row::of(Role::Accent, mark).and(Role::Text, &id);
        vec![match item {
            Item::Broken(_) => {
                let name = Row::of(Role::Fail, "✗ ").and(Role::Text, &id).gap(1).and(Role::Muted, item.description());
                name.spread(Row::of(Role::Fail, "broken"), width)
            }
            Item::Scenario(_) => name.spread(outcomes(state, &id, past, spinner), width),
        }]
    });
}

/// The runs before the last as a glyph each, oldest first, then the last as a word.
fn outcomes(state: &State, id: &str, past: usize, spinner: &str) -> Row {
    let mut recent = state.history.recent(id);
    let jobs = || state.live.jobs.iter().filter(|job| job.scenario == id && state.is_busy());
    let last = if jobs().any(|job| job.is_running()) {
        Row::of(Role::Accent, format!("   {spinner}"))
    } else if jobs().any(|job| !job.has_ended()) {
        Row::of(Role::Muted, "   ○")
    } else {
        let word = |run: &Listed| match standing(run) {
            (role, "INCONCLUSIVE") => Row::of(role, "INC."),
            (role, "ERROR") => Row::of(role, "ERR."),
            (role, word) => Row::of(role, word),
        };
        recent.next().map(word).unwrap_or_default()
    };
    let glyph = |outcome| match outcome {
        Outcome::Pass => "✓",
        Outcome::Inconclusive => "?",
        Outcome::Error => "!",
        Outcome::Fail => "✗",
    };
    let before: Vec<Outcome> = recent.take(past).filter_map(Listed::outcome).collect();
    let row = before.iter().rev().fold(Row::default(), |row, outcome| row.and(*outcome, glyph(*outcome)));
    row.gap(usize::from(!before.is_empty())).join(last)
}

pub fn draw_preview(canvas: &mut Canvas<'_>, area: Rect) {
    let (places, item) = (&canvas.state.patient.places, canvas.state.picker.selected());
    let source = item.map(|item| item.path().map_or("shipped".to_owned(), |path| places.short(path)));
    let rows = item.map(|item| item.preview(places)).unwrap_or_default();
    let (width, height) = (area.width.saturating_sub(4).into(), area.height.saturating_sub(2).into());
    let cut = rows.iter().flat_map(|row| row.wrap(width)).nth(height).is_some() && canvas.has_focus(Pane::Scenarios);
    let note = if cut { hint(Scope::Scenarios, Action::Preview, "more") } else { Row::default() };
    let chrome = Chrome::new("Preview", false).about(Row::of(Role::Muted, source.unwrap_or_default())).note(note);
    let inside = canvas.pane(area, chrome);
    canvas.wrapped(inside, &rows);
}
