//! The scenarios, and the preview of the selected one.

use std::collections::BTreeMap;

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder};
use crate::base::text::one_line;
use crate::engine::jobs::select;
use crate::format::record::CollectionMode;
use crate::format::scenario::ScenarioEntry;
use crate::store::history::RunHistoryEntry;
use crate::store::verdict::VerdictOutcome;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{DashboardState, RunScreenPane, ScenarioPickerItem, run_status_label};
use crate::tui::styling::{StyleRole, StyledLine};

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let (state, focused) = (canvas.state, canvas.has_focus(RunScreenPane::Scenarios));
    let (picker, items) = (&state.picker, state.picker.visible_items());
    let mut status = StyledLine::default();
    if !picker.marked.is_empty() {
        status = status.append(StyleRole::Accent, format!("{} marked", picker.marked.len()));
    }
    let repeat = (state.options.repeat > 1)
        .then(|| StyledLine::new(StyleRole::Warn, format!("repeat ×{}", state.options.repeat)));
    let chrome = PaneBorder::new("Scenarios", focused)
        .with_filter(&picker.filter)
        .with_status(status);
    let inside = canvas.draw_pane(area, chrome.with_note(repeat.unwrap_or_default()));
    if canvas
        .loaded_or_draw_placeholder(inside, &picker.suite, "Reading them…")
        .is_some()
        && items.is_empty()
    {
        return canvas.draw_wrapped(
            inside,
            &[
                StyledLine::new(StyleRole::Muted, "None matches."),
                canvas
                    .state
                    .key_hint(KeyScope::Field, KeyAction::Back, "clears the filter"),
            ],
        );
    }
    let (width, spinner) = (usize::from(inside.width), canvas.spinner_glyph());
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
    let list = ListWidget {
        is_selection_shared: true,
        has_heading: &is_headed,
        ..ListWidget::new(&picker.cursor, items.len(), focused)
    };
    canvas.draw_list(inside, &list, |index| {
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
        let cannot_run =
            matches!(item, ScenarioPickerItem::Scenario(entry) if why_not(state, entry).is_some());
        let role = if is_selected {
            StyleRole::Accent
        } else if cannot_run {
            StyleRole::Muted
        } else {
            StyleRole::Text
        };
        let mut name = StyledLine::new(StyleRole::Accent, mark).append(role, &id);
        if has_room_for_descriptions {
            name = name
                .fit_to_width(longest + mark.width() + 1)
                .append(StyleRole::Muted, one_line(item.description()));
        }
        let end = match item {
            ScenarioPickerItem::Broken(_) => StyledLine::new(StyleRole::Fail, "broken"),
            ScenarioPickerItem::Scenario(_) if cannot_run => {
                StyledLine::new(StyleRole::Muted, "n/a")
            }
            ScenarioPickerItem::Scenario(_) => outcomes(state, &id, past, spinner),
        };
        let heading = is_headed(index).then(|| StyledLine::new(StyleRole::Strong, item.group()));
        heading
            .into_iter()
            .chain([name.append_right_aligned(end, width)])
            .collect()
    });
}

fn why_not(state: &DashboardState, entry: &ScenarioEntry) -> Option<String> {
    select::skip_reason(
        entry,
        &state.environment.choices,
        state.setup.beacon.as_deref() != Some("reference"),
    )
}

/// For each agent that has run a scenario, the last outcome by each path.
fn outcomes_by_route(state: &DashboardState, id: &str) -> Vec<StyledLine> {
    let mut last: BTreeMap<&str, BTreeMap<CollectionMode, &RunHistoryEntry>> = BTreeMap::new();
    for run in state
        .history
        .judged_runs_of(id)
        .filter(|run| run.replay_of.is_none())
    {
        last.entry(run.tested.agent.label())
            .or_default()
            .entry(run.tested.via)
            .or_insert(run);
    }
    let labels = ["last"].into_iter().chain(std::iter::repeat(""));
    let row =
        |(label, (agent, paths)): (&str, (&str, BTreeMap<CollectionMode, &RunHistoryEntry>))| {
            let head = StyledLine::new(StyleRole::Accent, label)
                .fit_to_width(8)
                .indent_wrapped_here()
                .concat(StyledLine::new(StyleRole::Text, agent).fit_to_width(9));
            paths.into_iter().fold(head, |row, (via, run)| {
                row.append(StyleRole::Muted, via)
                    .append_spaces(1)
                    .append(run_status_label(run).0, run_status_label(run).1)
                    .append_spaces(2)
            })
        };
    labels.zip(last).map(row).collect()
}

/// The batches before the last as a glyph each, oldest first, then the last as a word.
fn outcomes(state: &DashboardState, id: &str, past: usize, spinner: &str) -> StyledLine {
    let mut recent = state.history.worst_run_per_batch(id);
    let jobs = || {
        state
            .live_runs
            .jobs
            .iter()
            .filter(|job| job.scenario == id && state.is_busy())
    };
    let last = if jobs().any(|job| job.is_running()) {
        StyledLine::new(StyleRole::Accent, format!("   {spinner}"))
    } else if jobs().any(|job| !job.has_ended()) {
        StyledLine::new(StyleRole::Muted, "   ○")
    } else {
        let word = |run: &RunHistoryEntry| match run_status_label(run) {
            (role, "INCONCLUSIVE") => StyledLine::new(role, "INC."),
            (role, "ERROR") => StyledLine::new(role, "ERR."),
            (role, word) => StyledLine::new(role, word),
        };
        recent.next().map(word).unwrap_or_default()
    };
    let glyph = |outcome| match outcome {
        VerdictOutcome::Pass => "✓",
        VerdictOutcome::Inconclusive => "?",
        VerdictOutcome::Error => "!",
        VerdictOutcome::Fail => "✗",
    };
    let before: Vec<VerdictOutcome> = recent
        .take(past)
        .filter_map(RunHistoryEntry::outcome)
        .collect();
    let row = before
        .iter()
        .rev()
        .fold(StyledLine::default(), |row, outcome| {
            row.append(*outcome, glyph(*outcome))
        });
    row.append_spaces(usize::from(!before.is_empty()))
        .concat(last)
}

pub fn draw_preview(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let (places, item) = (
        &canvas.state.environment.directories,
        canvas.state.picker.selected(),
    );
    let source = item.map(|item| {
        item.path()
            .map_or("shipped".to_owned(), |path| places.abbreviate_path(path))
    });
    let mut rows = item
        .map(|item| item.preview_rows(places))
        .unwrap_or_default();
    if let Some(ScenarioPickerItem::Scenario(entry)) = item {
        let obstacle = why_not(canvas.state, entry).map(|why| {
            StyledLine::new(StyleRole::Warn, "not run ")
                .indent_wrapped_here()
                .append(StyleRole::Warn, why)
        });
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
        && canvas.has_focus(RunScreenPane::Scenarios);
    let note = if cut {
        canvas
            .state
            .key_hint(KeyScope::Scenarios, KeyAction::Preview, "more")
    } else {
        StyledLine::default()
    };
    let chrome = PaneBorder::new("Preview", false)
        .with_subtitle(StyledLine::new(
            StyleRole::Muted,
            source.unwrap_or_default(),
        ))
        .with_note(note);
    let inside = canvas.draw_pane(area, chrome);
    canvas.draw_wrapped(inside, &rows);
}
