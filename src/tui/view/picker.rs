//! Draws the Scenarios pane: the list of scenarios to run, each with its recent outcomes.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder};
use crate::base::text::one_line;
use crate::store::history::RunHistoryEntry;
use crate::store::verdict::VerdictOutcome;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{
    DashboardState, RunScreenPane, ScenarioPickerGroup, ScenarioPickerItem, ScenarioPickerState,
    run_status_label,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// The groups get headings only if the list is at least this tall.
const MIN_HEIGHT_FOR_HEADINGS: u16 = 7;
/// The number of columns that must be free beside the ids for descriptions to be shown.
const MIN_SPARE_WIDTH_FOR_DESCRIPTIONS: usize = 28;
/// The number of columns that are kept for a scenario's mark, its latest outcome and spacing.
const RESERVED_WIDTH: usize = 8;
/// The number of earlier outcomes that are shown beside a description.
const PAST_OUTCOMES_WITH_DESCRIPTION: usize = 4;
const MIN_PAST_OUTCOMES: usize = 3;
const MAX_PAST_OUTCOMES: usize = 10;

/// Draws the scenarios that match the filter, under the headings of their groups.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let picker = &state.picker;
    let is_focused = canvas.has_focus(RunScreenPane::Scenarios);
    let content_area = canvas.draw_pane(area, picker_border(state, is_focused));

    let suite =
        canvas.loaded_or_draw_placeholder(content_area, &picker.suite, "Reading the scenarios…");
    if suite.is_none() {
        return;
    }
    let items = picker.visible_items();
    if items.is_empty() {
        let lines = [
            StyledLine::new(StyleRole::Muted, "No scenario matches."),
            state.key_hint(KeyScope::Field, KeyAction::Back, "clears the filter"),
        ];
        canvas.draw_wrapped(content_area, &lines);
        return;
    }

    let layout = ScenarioListLayout::new(&items, content_area.width.into());
    let spinner = canvas.spinner_glyph();
    let has_heading = |index: usize| {
        content_area.height >= MIN_HEIGHT_FOR_HEADINGS && is_first_of_group(picker, &items, index)
    };
    let list = ListWidget {
        is_selection_shared: true,
        has_heading: &has_heading,
        ..ListWidget::new(&picker.cursor, items.len(), is_focused)
    };
    canvas.draw_list(content_area, &list, |index| {
        let Some(item) = items[index] else {
            return vec![fold_line(picker)];
        };
        let is_selected = index == picker.cursor.index;
        let line = item_line(state, &layout, item, is_selected, spinner);
        if has_heading(index) {
            vec![
                StyledLine::new(StyleRole::Strong, picker.group_of(item)),
                line,
            ]
        } else {
            vec![line]
        }
    });
}

/// Returns the line that stands for the scenarios that cannot run.
fn fold_line(picker: &ScenarioPickerState) -> StyledLine {
    let marker = if picker.is_unfolded { "▾" } else { "▸" };
    let text = format!("{marker} {} cannot run here", picker.folded_count());
    StyledLine::new(StyleRole::Muted, text)
}

/// Returns a border with the filter, the number of marked scenarios, and any repeat count.
fn picker_border(state: &DashboardState, is_focused: bool) -> PaneBorder {
    let picker = &state.picker;
    let mut border = PaneBorder::new("Scenarios", is_focused).with_filter(&picker.filter);
    if !picker.marked_ids.is_empty() {
        let marked = format!("{} marked", picker.marked_ids.len());
        border = border.with_status(StyledLine::new(StyleRole::Accent, marked));
    }
    if state.options.repeat > 1 {
        let repeat = format!("repeat ×{}", state.options.repeat);
        border = border.with_note(StyledLine::new(StyleRole::Warn, repeat));
    }
    border
}

/// Whether a row starts a group. The folded line is itself the heading of what follows it.
fn is_first_of_group(
    picker: &ScenarioPickerState,
    items: &[Option<ScenarioPickerItem<'_>>],
    index: usize,
) -> bool {
    let group_at = |index: usize| match items[index] {
        Some(item) => picker.group_of(item),
        None => ScenarioPickerGroup::CannotRun,
    };
    items[index].is_some() && (index == 0 || group_at(index - 1) != group_at(index))
}

/// How the width of the scenario list is divided among ids, descriptions and outcomes.
struct ScenarioListLayout {
    /// The width of the whole list.
    width: usize,
    id_width: usize,
    has_descriptions: bool,
    /// The largest number of earlier outcomes to show before the latest one.
    past_outcome_count: usize,
}

impl ScenarioListLayout {
    fn new(items: &[Option<ScenarioPickerItem<'_>>], width: usize) -> Self {
        let longest_id = items
            .iter()
            .flatten()
            .map(|item| item.id().width())
            .max()
            .unwrap_or(0);
        let id_width = longest_id.min(width * 2 / 3);
        let has_descriptions = width >= id_width + MIN_SPARE_WIDTH_FOR_DESCRIPTIONS;
        let past_outcome_count = if has_descriptions {
            PAST_OUTCOMES_WITH_DESCRIPTION
        } else {
            let spare_width = width.saturating_sub(id_width + RESERVED_WIDTH);
            spare_width.clamp(MIN_PAST_OUTCOMES, MAX_PAST_OUTCOMES)
        };
        Self {
            width,
            id_width,
            has_descriptions,
            past_outcome_count,
        }
    }
}

/// Returns an item's mark, id and description, with its outcomes or why it has none on the right.
fn item_line(
    state: &DashboardState,
    layout: &ScenarioListLayout,
    item: ScenarioPickerItem<'_>,
    is_selected: bool,
    spinner: &str,
) -> StyledLine {
    let id = item.id();
    let is_skipped = state.picker.skip_reason(&id).is_some();

    let marked_ids = &state.picker.marked_ids;
    // The column for marks appears only once some scenario is marked.
    let mark = if marked_ids.is_empty() {
        ""
    } else if marked_ids.contains(&*id) {
        "● "
    } else {
        "  "
    };
    let id_role = if is_selected {
        StyleRole::Accent
    } else if is_skipped {
        StyleRole::Muted
    } else {
        StyleRole::Text
    };
    let mut line = StyledLine::new(StyleRole::Accent, mark).append(id_role, &id);
    if layout.has_descriptions {
        line = line
            .fit_to_width(mark.width() + layout.id_width + 1)
            .append(
                StyleRole::Muted,
                one_line(state.picker.description_of(item)),
            );
    }

    let status = match item {
        ScenarioPickerItem::Broken(_) => StyledLine::new(StyleRole::Fail, "broken"),
        ScenarioPickerItem::Inactive(inactive) => {
            StyledLine::new(StyleRole::Warn, inactive.label())
        }
        ScenarioPickerItem::Scenario(_) if is_skipped => StyledLine::default(),
        ScenarioPickerItem::Scenario(_) => {
            recent_outcomes(state, &id, layout.past_outcome_count, spinner)
        }
    };
    if status.width() == 0 {
        return line;
    }
    line.append_right_aligned(status, layout.width)
}

/// Returns a scenario's worst outcome in each recent batch, such as `✓✓✗ PASS`. Earlier batches
/// are a glyph each, oldest first. The latest is a word, or a progress glyph until it has ended.
fn recent_outcomes(
    state: &DashboardState,
    scenario_id: &str,
    past_outcome_count: usize,
    spinner: &str,
) -> StyledLine {
    let ids = state
        .picker
        .with_shipped_counterparts(vec![scenario_id.to_owned()]);
    let mut newest_first = state.history.worst_run_per_batch(&ids);
    let latest = match unfinished_run_label(state, scenario_id, spinner) {
        Some(label) => label,
        None => newest_first
            .next()
            .map(short_status_label)
            .unwrap_or_default(),
    };
    let past_outcomes: Vec<VerdictOutcome> = newest_first
        .take(past_outcome_count)
        .filter_map(RunHistoryEntry::outcome)
        .collect();
    if past_outcomes.is_empty() {
        return latest;
    }

    let mut line = StyledLine::default();
    for outcome in past_outcomes.into_iter().rev() {
        line = line.append(outcome, outcome_glyph(outcome));
    }
    line.append_spaces(1).concat(latest)
}

/// Returns the spinner if the current batch is running the scenario, a circle if it has yet to,
/// and `None` otherwise. The label is as wide as a [`short_status_label`].
fn unfinished_run_label(
    state: &DashboardState,
    scenario_id: &str,
    spinner: &str,
) -> Option<StyledLine> {
    if !state.is_busy() {
        return None;
    }

    let all_jobs = state.live_runs.jobs.iter();
    let mut jobs = all_jobs.filter(|job| state.picker.row_id(&job.scenario) == scenario_id);
    if jobs.clone().any(|job| job.is_running()) {
        Some(StyledLine::new(StyleRole::Accent, format!("   {spinner}")))
    } else if jobs.any(|job| !job.has_ended()) {
        Some(StyledLine::new(StyleRole::Muted, "   ○"))
    } else {
        None
    }
}

/// Returns a judged run's outcome in four columns.
fn short_status_label(run: &RunHistoryEntry) -> StyledLine {
    let (role, status) = run_status_label(run);
    let short_status = match status {
        "INCONCLUSIVE" => "INC.",
        "ERROR" => "ERR.",
        _ => status,
    };
    StyledLine::new(role, short_status)
}

fn outcome_glyph(outcome: VerdictOutcome) -> &'static str {
    match outcome {
        VerdictOutcome::Pass => "✓",
        VerdictOutcome::Inconclusive => "?",
        VerdictOutcome::Error => "!",
        VerdictOutcome::Fail => "✗",
    }
}
