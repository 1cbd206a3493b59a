//! The scenarios, and the preview of the selected one.

use std::collections::BTreeMap;

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, Chrome, List};
use crate::base::text::one_line;
use crate::engine::jobs::select;
use crate::format::record::Via;
use crate::format::scenario::Entry;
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
    let repeat = (state.options.repeat > 1)
        .then(|| Row::of(Role::Warn, format!("repeat ×{}", state.options.repeat)));
    let chrome = Chrome::new("Scenarios", focused)
        .filtered(&picker.filter)
        .status(status);
    let inside = canvas.pane(area, chrome.note(repeat.unwrap_or_default()));
    if canvas
        .awaited(inside, &picker.suite, "Reading them…")
        .is_some()
        && items.is_empty()
    {
        return canvas.wrapped(
            inside,
            &[
                Row::of(Role::Muted, "None matches."),
                canvas
                    .state
                    .hint(Scope::Field, Action::Back, "clears the filter"),
            ],
        );
    }
    let (width, spinner) = (usize::from(inside.width), canvas.spinner());
    let longest = items
        .iter()
        .map(|item| item.id().width())
        .max()
        .unwrap_or(0)
        .min(width * 2 / 3);
    let has_room_for_descriptions = width >= longest + 28;
    let past = if has_room_for_descriptions {
        4
    } else {
        width.saturating_sub(longest + 8).clamp(3, 10)
    };
    let is_headed = |index: usize| {
        inside.height > 6 && (index == 0 || items[index - 1].group() != items[index].group())
    };
    let list = List {
        is_shared: true,
        is_headed: &is_headed,
        ..List::new(&picker.cursor, items.len(), focused)
    };
    canvas.list(inside, &list, |index| {
        let (item, id, is_selected) = (
            items[index],
            items[index].id(),
            index == picker.cursor.index,
        );
        let mark = match picker.marked.contains(&*id) {
            _ if picker.marked.is_empty() => "",
            true => "● ",
            false => "  ",
        };
        let cannot_run = matches!(item, Item::Scenario(entry) if why_not(state, entry).is_some());
        let role = if is_selected {
            Role::Accent
        } else if cannot_run {
            Role::Muted
        } else {
            Role::Text
        };
        let mut name = Row::of(Role::Accent, mark).and(role, &id);
        if has_room_for_descriptions {
            name = name
                .fit(longest + mark.width() + 1)
                .and(Role::Muted, one_line(item.description()));
        }
        let end = match item {
            Item::Broken(_) => Row::of(Role::Fail, "broken"),
            Item::Scenario(_) if cannot_run => Row::of(Role::Muted, "n/a"),
            Item::Scenario(_) => outcomes(state, &id, past, spinner),
        };
        let heading = is_headed(index).then(|| Row::of(Role::Strong, item.group()));
        heading
            .into_iter()
            .chain([name.spread(end, width)])
            .collect()
    });
}

fn why_not(state: &State, entry: &Entry) -> Option<String> {
    select::why_not(
        entry,
        &state.environment.choices,
        state.setup.beacon.as_deref() != Some("reference"),
    )
}

/// For each agent that has run a scenario, the last outcome by each path.
fn outcomes_by_route(state: &State, id: &str) -> Vec<Row> {
    let mut last: BTreeMap<&str, BTreeMap<Via, &Listed>> = BTreeMap::new();
    for run in state
        .history
        .recent(id)
        .filter(|run| run.replay_of.is_none())
    {
        last.entry(run.tested.agent.word())
            .or_default()
            .entry(run.tested.via)
            .or_insert(run);
    }
    let labels = ["last"].into_iter().chain(std::iter::repeat(""));
    let row = |(label, (agent, paths)): (&str, (&str, BTreeMap<Via, &Listed>))| {
        let head = Row::of(Role::Accent, label)
            .fit(8)
            .hang()
            .join(Row::of(Role::Text, agent).fit(9));
        paths.into_iter().fold(head, |row, (via, run)| {
            row.and(Role::Muted, via)
                .gap(1)
                .and(standing(run).0, standing(run).1)
                .gap(2)
        })
    };
    labels.zip(last).map(row).collect()
}

/// The batches before the last as a glyph each, oldest first, then the last as a word.
fn outcomes(state: &State, id: &str, past: usize, spinner: &str) -> Row {
    let mut recent = state.history.worst_by_batch(id);
    let jobs = || {
        state
            .live
            .jobs
            .iter()
            .filter(|job| job.scenario == id && state.is_busy())
    };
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
    let row = before.iter().rev().fold(Row::default(), |row, outcome| {
        row.and(*outcome, glyph(*outcome))
    });
    row.gap(usize::from(!before.is_empty())).join(last)
}

pub fn draw_preview(canvas: &mut Canvas<'_>, area: Rect) {
    let (places, item) = (
        &canvas.state.environment.places,
        canvas.state.picker.selected(),
    );
    let source = item.map(|item| {
        item.path()
            .map_or("shipped".to_owned(), |path| places.short(path))
    });
    let mut rows = item.map(|item| item.preview(places)).unwrap_or_default();
    if let Some(Item::Scenario(entry)) = item {
        let obstacle = why_not(canvas.state, entry)
            .map(|why| Row::of(Role::Warn, "not run ").hang().and(Role::Warn, why));
        let after_description = usize::from(entry.scenario.description.is_some());
        rows.splice(
            after_description..after_description,
            obstacle
                .into_iter()
                .chain(outcomes_by_route(canvas.state, &entry.scenario.id)),
        );
    }
    let (width, height) = (
        area.width.saturating_sub(4).into(),
        area.height.saturating_sub(2).into(),
    );
    let cut = rows
        .iter()
        .flat_map(|row| row.wrap(width))
        .nth(height)
        .is_some()
        && canvas.has_focus(Pane::Scenarios);
    let note = if cut {
        canvas.state.hint(Scope::Scenarios, Action::Preview, "more")
    } else {
        Row::default()
    };
    let chrome = Chrome::new("Preview", false)
        .about(Row::of(Role::Muted, source.unwrap_or_default()))
        .note(note);
    let inside = canvas.pane(area, chrome);
    canvas.wrapped(inside, &rows);
}
