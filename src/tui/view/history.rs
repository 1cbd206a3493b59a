//! Draws the History screen: a table of the saved runs, grouped by batch. On a wide terminal, the
//! selected run's verdict and event counts are shown beside it.

use std::fmt::Display;
use std::time::Duration;

use jiff::tz::TimeZone;
use ratatui::layout::{Constraint, Layout, Rect};

use super::build_label::short_build_label;
use super::canvas::{
    DashboardCanvas, ListWidget, PANE_FRAME_HEIGHT, PaneBorder, saturating_u16, split_off_top,
};
use super::{histogram, verdict};
use crate::base::text::{format_duration, pluralize};
use crate::store::history::{RunHistoryEntry, run_name};
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{HistoryAnnotation, HistoryScreenState, RunListState, run_status_label};
use crate::tui::styling::{StyleRole, StyledLine};

/// The selected run's verdict is shown beside the table if the screen is at least this wide.
const MIN_WIDTH_FOR_PREVIEW: u16 = 150;
const MAX_PREVIEW_WIDTH: u16 = 80;
/// Batches get headings only if the list of runs is at least this tall.
const MIN_HEIGHT_FOR_HEADINGS: u16 = 7;
/// The width of the column at the far left that shows which runs are marked.
const MARK_COLUMN_WIDTH: usize = 1;
const MAX_FLEXIBLE_COLUMN_WIDTH: usize = 40;

/// One column of the table of runs.
struct HistoryTableColumn {
    title: &'static str,
    /// The width, including the space before the column. `None` takes what the others leave.
    width: Option<usize>,
    /// The column is left out if the table is narrower than this.
    min_table_width: usize,
}

const COLUMN_COUNT: usize = 11;

/// The columns from left to right. [`run_cells`] returns its cells in the same order. `MODE` is how
/// Beacon collected (`ci`, `user` or `system`), `VERSION` is the agent's version, and `PROVIDER` is
/// what started the run's disposable machine, such as Docker.
#[rustfmt::skip]
const COLUMNS: [HistoryTableColumn; COLUMN_COUNT] = [
    HistoryTableColumn { title: "STARTED",  width: Some(15), min_table_width: 50 },
    HistoryTableColumn { title: "OUTCOME",  width: Some(14), min_table_width: 0 },
    HistoryTableColumn { title: "SCENARIO", width: None,     min_table_width: 0 },
    HistoryTableColumn { title: "MODE",     width: Some(7),  min_table_width: 60 },
    HistoryTableColumn { title: "BEACON",   width: Some(11), min_table_width: 76 },
    HistoryTableColumn { title: "TOOK",     width: Some(7),  min_table_width: 91 },
    HistoryTableColumn { title: "AGENT",    width: Some(9),  min_table_width: 68 },
    HistoryTableColumn { title: "VERSION",  width: Some(9),  min_table_width: 109 },
    HistoryTableColumn { title: "MODEL",    width: Some(10), min_table_width: 121 },
    HistoryTableColumn { title: "BATCH",    width: Some(7),  min_table_width: 101 },
    HistoryTableColumn { title: "PROVIDER", width: Some(9),  min_table_width: 133 },
];

/// Draws the table of runs, and the selected run's verdict if there is room.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let history = &canvas.state.history;
    let has_preview = area.width >= MIN_WIDTH_FOR_PREVIEW && history.visible_count() > 0;
    let preview_width = if has_preview {
        (area.width * 3 / 8).min(MAX_PREVIEW_WIDTH)
    } else {
        0
    };
    let [table_area, preview_area] =
        Layout::horizontal([Constraint::Fill(1), Constraint::Length(preview_width)]).areas(area);

    draw_table_pane(canvas, table_area, history);
    if has_preview {
        let not_loaded = RunListState::default();
        let preview = history.verdict_preview.as_deref().unwrap_or(&not_loaded);
        draw_verdict_preview(canvas, preview_area, preview);
    }
}

/// Draws the History pane, which holds either the table or the reason why there is none.
fn draw_table_pane(canvas: &mut DashboardCanvas<'_>, area: Rect, history: &HistoryScreenState) {
    let state = canvas.state;
    let content_area = canvas.draw_pane(area, table_border(history));

    if let Some(error) = &history.error {
        canvas.draw_wrapped(content_area, &StyledLine::from_error(error));
    } else if !history.is_loaded {
        canvas.draw_placeholder(content_area, "Reading the saved runs…");
    } else if history.all_runs().is_empty() {
        let environment = &state.environment;
        let directory = environment
            .directories
            .abbreviate_path(&environment.runs_dir);
        let message = format!("No run is saved in {directory} yet.");
        let hint = state.key_hint(
            KeyScope::Anywhere,
            KeyAction::ShowRun,
            "shows the scenarios that you can run.",
        );
        draw_message_with_hint(canvas, content_area, &message, hint);
    } else if history.visible_count() == 0 {
        let hint = state.key_hint(KeyScope::Anywhere, KeyAction::Back, "shows all.");
        draw_message_with_hint(canvas, content_area, "No run matches.", hint);
    } else {
        draw_table(canvas, content_area, history);
    }
}

/// Returns a border with the active filters, the counts of marks and runs, and the selected run's
/// name.
fn table_border(history: &HistoryScreenState) -> PaneBorder {
    let visible_count = history.visible_count();
    let total_count = history.all_runs().len();
    let mut counts = StyledLine::default();
    if !history.marks.is_empty() {
        let marks = pluralize(history.marks.len(), "mark");
        counts = counts.append(StyleRole::Accent, format!("{marks} · "));
    }
    if visible_count < total_count {
        counts = counts.append(StyleRole::Muted, format!("{visible_count} of "));
    }
    counts = counts.append(StyleRole::Muted, pluralize(total_count, "run"));

    let mut border = PaneBorder::new("History", true);
    if let Some(outcome) = history.outcome_filter {
        border = border.with_subtitle(StyledLine::new(outcome, outcome));
    }
    if let Some(run) = history.selected() {
        border = border.with_note(StyledLine::new(StyleRole::Muted, &run.name));
    }
    border.with_filter(&history.filter).with_status(counts)
}

fn draw_message_with_hint(
    canvas: &mut DashboardCanvas<'_>,
    area: Rect,
    message: &str,
    hint: StyledLine,
) {
    let message = StyledLine::new(StyleRole::Muted, message);
    canvas.draw_wrapped(area, &[message, StyledLine::default(), hint]);
}

/// Draws the column titles, and under them the runs that match the filters.
fn draw_table(canvas: &mut DashboardCanvas<'_>, mut area: Rect, history: &HistoryScreenState) {
    let time_zone = &canvas.state.time_zone;
    let width = usize::from(area.width);
    let titles = COLUMNS.map(|column| StyledLine::new(StyleRole::Muted, column.title));
    canvas.draw_row(
        split_off_top(&mut area, 1),
        table_line(false, titles, width),
    );

    let has_heading =
        |index: usize| area.height >= MIN_HEIGHT_FOR_HEADINGS && is_first_of_batch(history, index);
    let list = ListWidget {
        has_heading: &has_heading,
        ..ListWidget::new(&history.cursor, history.visible_count(), true)
    };
    canvas.draw_list(area, &list, |index| {
        let Some(run) = history.visible_run(index) else {
            return Vec::new();
        };
        let is_marked = history.marks.iter().any(|mark| mark.covers(run));
        let cells = run_cells(run, history.annotation(index), time_zone);
        let line = table_line(is_marked, cells, width);
        if has_heading(index) {
            vec![batch_heading(history, run), line]
        } else {
            vec![line]
        }
    });
}

/// Whether the visible run at `index` is the first one, or is in another batch than the one above.
fn is_first_of_batch(history: &HistoryScreenState, index: usize) -> bool {
    let batch_at = |index: usize| {
        history
            .visible_run(index)
            .and_then(|run| run.batch.as_deref())
    };
    index == 0 || batch_at(index - 1) != batch_at(index)
}

/// Returns the name of `run`'s batch, the build that it tested, and the counts of its outcomes,
/// most severe first.
fn batch_heading(history: &HistoryScreenState, run: &RunHistoryEntry) -> StyledLine {
    let Some(batch) = &run.batch else {
        return StyledLine::new(StyleRole::Strong, "No batch");
    };

    let mut heading = StyledLine::new(StyleRole::Strong, format!("Batch {batch}"));
    if let Some(build) = short_build_label(&run.tested) {
        heading = heading.append(StyleRole::Accent, format!("  {build}"));
    }
    if let Some(outcome_counts) = history.batch_outcome_counts(batch) {
        for (outcome, count) in outcome_counts.iter().rev() {
            heading = heading
                .append_spaces(2)
                .append(*outcome, format!("{count} {outcome}"));
        }
    }
    heading
}

/// Lays out one line of the table, leaving out the cells whose columns `table_width` has no room
/// for.
fn table_line(
    is_marked: bool,
    cells: [StyledLine; COLUMN_COUNT],
    table_width: usize,
) -> StyledLine {
    let is_shown = |column: &HistoryTableColumn| table_width >= column.min_table_width;
    let fixed_width: usize = COLUMNS
        .iter()
        .filter(|column| is_shown(column))
        .filter_map(|column| column.width)
        .sum();
    let flexible_width = table_width
        .saturating_sub(MARK_COLUMN_WIDTH + fixed_width)
        .min(MAX_FLEXIBLE_COLUMN_WIDTH);

    let mark = if is_marked { "●" } else { "" };
    let mut line = StyledLine::new(StyleRole::Accent, mark).fit_to_width(MARK_COLUMN_WIDTH);
    for (cell, column) in cells.into_iter().zip(&COLUMNS) {
        if is_shown(column) {
            // One column of the width is the space before the cell.
            let text_width = column.width.unwrap_or(flexible_width).saturating_sub(1);
            line = line.append_spaces(1).concat(cell.fit_to_width(text_width));
        }
    }
    line
}

/// Returns a run's cell for each of the [`COLUMNS`].
fn run_cells(
    run: &RunHistoryEntry,
    annotation: Option<&HistoryAnnotation>,
    time_zone: &TimeZone,
) -> [StyledLine; COLUMN_COUNT] {
    // `tested` is the run's configuration: its build, agent, model, provider and collection mode.
    let tested = &run.tested;
    let started = time_zone.to_datetime(run.started);
    let build = short_build_label(tested).unwrap_or_default();
    // The hash that tells two builds of one commit apart is left to the batch's heading.
    let build = build.split(" (").next().unwrap_or_default();
    let duration = run.duration_ms.map(Duration::from_millis);
    // The column is narrow, so it shows only the last part of the batch's name.
    let batch_suffix = run
        .batch
        .as_deref()
        .and_then(|name| name.rsplit('-').next());
    [
        StyledLine::new(StyleRole::Muted, started.strftime("%m-%d %H:%M:%S")),
        outcome_cell(run, annotation),
        scenario_cell(run),
        StyledLine::new(StyleRole::Muted, tested.via),
        StyledLine::new(StyleRole::Accent, build),
        optional_cell(duration.map(format_duration)),
        StyledLine::new(StyleRole::Muted, tested.agent.label()),
        optional_cell(tested.agent.version.as_ref()),
        optional_cell(tested.model),
        optional_cell(batch_suffix),
        optional_cell(tested.provider.as_ref()),
    ]
}

/// Returns a run's status, followed by how it compares with other runs of its scenario, or else by
/// its number of known gaps (confirmed faults that do not fail a run).
fn outcome_cell(run: &RunHistoryEntry, annotation: Option<&HistoryAnnotation>) -> StyledLine {
    let (role, status) = run_status_label(run);
    let cell = StyledLine::new(role, status);
    match annotation {
        Some(HistoryAnnotation::Flaky) => cell.append(StyleRole::Warn, " flaky"),
        Some(HistoryAnnotation::ChangedFrom(outcome)) => {
            cell.append(StyleRole::Warn, format!(" was {outcome}"))
        }
        None if run.known_gap_count > 0 => {
            let gaps = pluralize(run.known_gap_count, "gap");
            cell.append(StyleRole::Gap, format!(" {gaps}"))
        }
        None => cell,
    }
}

/// Returns a run's scenario, or the run's own name if the scenario is unknown. A replay is
/// labelled as one.
fn scenario_cell(run: &RunHistoryEntry) -> StyledLine {
    let name = if run.scenario.is_empty() {
        &run.name
    } else {
        &run.scenario
    };
    let cell = StyledLine::new(StyleRole::Text, name);
    if run.replay_of.is_some() {
        cell.append(StyleRole::Gap, " replay")
    } else {
        cell
    }
}

/// Returns a muted cell, which is empty for `None`.
fn optional_cell(value: Option<impl Display>) -> StyledLine {
    match value {
        Some(value) => StyledLine::new(StyleRole::Muted, value),
        None => StyledLine::default(),
    }
}

/// Draws the read-only verdict of the one run in `preview`, with its event counts under it.
fn draw_verdict_preview(canvas: &mut DashboardCanvas<'_>, area: Rect, preview: &RunListState) {
    let chart_height = preview.histogram_bars().len().max(1) + histogram::TITLE_ROW_HEIGHT;
    let events_height = saturating_u16(chart_height + PANE_FRAME_HEIGHT).min(area.height / 2);
    let [verdict_area, events_area] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(events_height)]).areas(area);

    let mut border = PaneBorder::new("Verdict", false);
    if let Some(run_directory) = preview.selected_job().and_then(|job| job.dir.as_deref()) {
        border = border.with_subtitle(StyledLine::new(StyleRole::Muted, run_name(run_directory)));
    }
    let content_area = canvas.draw_pane(verdict_area, border);
    verdict::draw_tree(canvas, content_area, preview, None);
    histogram::draw(canvas, events_area, preview, false);
}
