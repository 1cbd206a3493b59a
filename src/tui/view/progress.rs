//! Draws the Progress pane: the runs of a batch with the phase that each is in, and the agent's
//! session in the selected run. While a batch is being prepared, the pane shows the output of the
//! builds and downloads instead.
//!
//! A "job" here is one run of the batch, from the time that it is queued.

use std::cmp::Ordering;
use std::iter;

use jiff::Timestamp;
use ratatui::layout::{Constraint, Layout, Rect};
use unicode_width::UnicodeWidthStr;

use super::bars::progress_bar;
use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, saturating_u16, split_off_top};
use super::output_tail::output_tail_lines;
use crate::base::text::{format_duration, pluralize, truncate_to_width};
use crate::engine::events::RunPhase;
use crate::store::history::TestedConfiguration;
use crate::tui::state::{
    DashboardBatchStatus, DashboardState, JobDisplayState, JobDisplayStatus, OutputTailState,
    RunListState, RunScreenPane,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// In a pane at least this wide, the session is beside the list of runs instead of under it.
const MIN_WIDTH_FOR_SIDE_BY_SIDE: u16 = 90;
/// The number of rows that the session asks for when it is beside the list.
const SIDE_SESSION_HEIGHT: usize = 12;
/// The number of rows that the session asks for when it is under the list.
const STACKED_SESSION_HEIGHT: usize = 8;
/// In a pane with fewer rows than this, the list of runs may take them all, and leave none for the
/// session under it.
const MIN_HEIGHT_TO_SHARE: usize = 5;
/// A session under the list gives up a row for a divider if it has at least this many.
const MIN_HEIGHT_FOR_DIVIDER: u16 = 4;
/// A session gets a heading only if that leaves room for this many of its lines, or for all of
/// them.
const MIN_SESSION_LINES: usize = 6;

const MAX_RUN_LIST_WIDTH: u16 = 88;
const MAX_BATCH_BAR_WIDTH: usize = 24;
/// The number of columns that a long run name tries to leave for the status and the duration.
const MIN_STATUS_WIDTH: usize = 24;
/// A verdict's caveats, such as `(2 known gaps)`, are shown if at least this many columns are free
/// beside the run's name.
const MIN_STATUS_WIDTH_FOR_CAVEATS: usize = 30;
/// The number of columns that a running job's phases leave for its duration and for spacing.
const DURATION_WIDTH: usize = 8;
const MIN_SCENARIO_ID_WIDTH: usize = 4;

/// Returns the number of rows that the pane would like inside its border, given its outer `width`.
pub fn preferred_content_height(state: &DashboardState, width: u16) -> usize {
    let run_count = state.shown_runs().jobs.len();
    if width >= MIN_WIDTH_FOR_SIDE_BY_SIDE {
        run_count.max(SIDE_SESSION_HEIGHT)
    } else if run_count == 0 && !state.is_busy() {
        1
    } else {
        run_count + STACKED_SESSION_HEIGHT
    }
}

/// Draws the preparation of a batch while that is going on, and the runs otherwise.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let mut border = PaneBorder::new("Progress", canvas.has_focus(RunScreenPane::Progress));
    if let Some(task) = state.task {
        border = border.with_subtitle(StyledLine::new(StyleRole::Accent, task));
    }

    if let DashboardBatchStatus::Preparing { since, output } = &state.batch_status
        && state.opened_runs.is_none()
    {
        // A task such as a bisection runs several batches. Between two of them, the previous batch
        // stays on the screen until the preparation has printed something.
        let keeps_previous_batch = state.has_started_batch && output.rows.is_empty();
        if !keeps_previous_batch {
            let elapsed = StyledLine::new(StyleRole::Muted, format_elapsed(*since, state.now));
            let content_area = canvas.draw_pane(area, border.with_status(elapsed));
            draw_preparation(canvas, content_area, output);
            return;
        }
    }
    draw_batch(canvas, area, border);
}

/// Draws the output of the builds and downloads that come before a batch, under a heading.
fn draw_preparation(canvas: &mut DashboardCanvas<'_>, mut area: Rect, output: &OutputTailState) {
    // A download's progress takes two rows, and matters more than the heading.
    if area.height > 2 || output.download.is_none() {
        let heading = StyledLine::new(StyleRole::Accent, canvas.spinner_glyph())
            .append(StyleRole::Text, " Getting Beacon and the agent ready");
        canvas.draw_row(split_off_top(&mut area, 1), heading);
    }
    let lines = output_tail_lines(output, area.width.into(), area.height.into());
    canvas.draw_rows(area, lines);
}

/// Draws the pane with the list of runs and the selected run's session. Adds labels to `border`.
fn draw_batch(canvas: &mut DashboardCanvas<'_>, area: Rect, border: PaneBorder) {
    let state = canvas.state;
    let runs = state.shown_runs();
    let border = border
        .with_subtitle(batch_kind_label(state))
        .with_status(batch_progress_label(runs, state.now, area.width))
        .with_note(
            runs.selected_job()
                .map(session_totals_label)
                .unwrap_or_default(),
        );
    let mut content_area = canvas.draw_pane(area, border);

    let Some(selected_job) = runs.selected_job() else {
        let placeholder = if runs.is_loading {
            "Reading…"
        } else {
            "A run shows here as it happens."
        };
        canvas.draw_placeholder(content_area, placeholder);
        return;
    };

    let list_area = if area.width >= MIN_WIDTH_FOR_SIDE_BY_SIDE {
        split_off_list_at_left(canvas, &mut content_area)
    } else {
        split_off_list_at_top(canvas, &mut content_area, runs.jobs.len())
    };
    draw_run_list(canvas, list_area, runs);
    draw_session(canvas, content_area, selected_job);
}

/// Removes the area for the list of runs from the left of `area` and returns it. Draws a divider
/// between the two.
fn split_off_list_at_left(canvas: &mut DashboardCanvas<'_>, area: &mut Rect) -> Rect {
    // The three columns between the two areas are a space, the divider and another space.
    let list_width = (area.width / 2).min(MAX_RUN_LIST_WIDTH);
    let [list_area, remaining_area] =
        Layout::horizontal([Constraint::Length(list_width), Constraint::Fill(1)])
            .spacing(3)
            .areas(*area);
    *area = remaining_area;

    let divider_area = Rect {
        x: list_area.right() + 1,
        width: 1,
        ..list_area
    };
    let divider = StyledLine::new(StyleRole::Border, "│");
    canvas.draw_rows(divider_area, iter::repeat(divider));
    list_area
}

/// Removes the area for the list of runs from the top of `area` and returns it. Draws a divider
/// between the two if there is room.
fn split_off_list_at_top(
    canvas: &mut DashboardCanvas<'_>,
    area: &mut Rect,
    run_count: usize,
) -> Rect {
    let height = usize::from(area.height);
    let max_list_height = if height < MIN_HEIGHT_TO_SHARE {
        height
    } else {
        height / 2
    };
    let list_area = split_off_top(area, run_count.min(max_list_height));

    if area.height >= MIN_HEIGHT_FOR_DIVIDER {
        let divider = StyledLine::new(StyleRole::Border, "─".repeat(area.width.into()));
        canvas.draw_row(split_off_top(area, 1), divider);
    }
    list_area
}

/// Returns `saved`, `cancelling` or `replay`, or an empty line for an ordinary live batch.
fn batch_kind_label(state: &DashboardState) -> StyledLine {
    if state.opened_runs.is_some() {
        StyledLine::new(StyleRole::Gap, "saved")
    } else if matches!(state.batch_status, DashboardBatchStatus::Cancelling) {
        StyledLine::new(StyleRole::Warn, "cancelling")
    } else if state.shown_runs().is_replay {
        StyledLine::new(StyleRole::Gap, "replay")
    } else {
        StyledLine::default()
    }
}

/// Returns how many of a batch's runs have ended, and its duration and cost so far. A batch without
/// runs or a start time, such as a saved one, gets its name instead.
fn batch_progress_label(runs: &RunListState, now: Timestamp, pane_width: u16) -> StyledLine {
    let total_count = runs.jobs.len();
    let started = match runs.started {
        Some(started) if total_count > 0 => started,
        _ => {
            let name = runs.batch_name.as_deref().unwrap_or_default();
            return StyledLine::new(StyleRole::Muted, name);
        }
    };
    let ended_count = runs.jobs.iter().filter(|job| job.has_ended()).count();

    let mut label = StyledLine::default();
    if runs.ended.is_none() && total_count > 1 {
        let bar_width = usize::from(pane_width / 6).min(MAX_BATCH_BAR_WIDTH);
        label = progress_bar(ended_count as u64, total_count as u64, bar_width).append_spaces(1);
    }
    label = label
        .append(StyleRole::Text, format!("{ended_count}/{total_count} "))
        .append(
            StyleRole::Muted,
            format_elapsed(started, runs.ended.unwrap_or(now)),
        );
    if let Some(dollars) = runs.cost() {
        label = label.append(StyleRole::Warn, format!(" ${dollars:.2}"));
    }
    label
}

/// Returns a summary such as `3 turns · 2 calls · 12k tokens · free`, or an empty line before the
/// session's first turn.
fn session_totals_label(job: &JobDisplayState) -> StyledLine {
    let totals = job.totals;
    if totals.turns == 0 {
        return StyledLine::default();
    }

    let turns = pluralize(totals.turns as usize, "turn");
    let calls = pluralize(totals.calls as usize, "call");
    let tokens = if totals.tokens < 10_000 {
        totals.tokens.to_string()
    } else {
        format!("{}k", totals.tokens / 1000)
    };
    let label = StyledLine::new(
        StyleRole::Muted,
        format!("{turns} · {calls} · {tokens} tokens · "),
    );
    match job.cost() {
        Some(dollars) => label.append(StyleRole::Warn, format!("${dollars:.4}")),
        None => label.append(StyleRole::Muted, "free"),
    }
}

/// Draws a line for each run, with its name, its status and its duration.
fn draw_run_list(canvas: &mut DashboardCanvas<'_>, area: Rect, runs: &RunListState) {
    let now = canvas.state.now;
    let spinner = canvas.spinner_glyph();
    let is_focused = canvas.has_focus(RunScreenPane::Progress);
    let job_label = runs.job_labeller();

    let width = usize::from(area.width);
    let longest_name = runs
        .jobs
        .iter()
        .map(|job| job_label(job).width())
        .max()
        .unwrap_or(0);
    let max_name_width = width.saturating_sub(MIN_STATUS_WIDTH).max(width / 3);
    let name_width = longest_name.min(max_name_width);
    // The highlight includes one space after the name.
    let highlight_width = name_width + 1;
    let status_width = width.saturating_sub(highlight_width);

    let list = ListWidget {
        highlight_width: saturating_u16(highlight_width),
        is_selection_shared: true,
        ..ListWidget::new(&runs.cursor, runs.jobs.len(), is_focused)
    };
    canvas.draw_list(area, &list, |index| {
        let job = &runs.jobs[index];
        let name_role = if index == runs.cursor.index {
            StyleRole::Accent
        } else {
            StyleRole::Text
        };
        let name = shorten_job_label(&job_label(job), &job.scenario, name_width);
        let duration = job.elapsed(now).map(format_duration).unwrap_or_default();
        let line = StyledLine::new(name_role, name)
            .fit_to_width(name_width)
            .append_spaces(2)
            .concat(job_status_label(job, now, spinner, status_width))
            .append_right_aligned(StyledLine::new(StyleRole::Muted, duration), width);
        vec![line]
    });
}

/// Shortens a run's label, which starts with `scenario_id`, towards `width`. Only the id is cut,
/// because the agent and the collection mode (such as `ci`) after it are what tell similar runs
/// apart.
fn shorten_job_label(label: &str, scenario_id: &str, width: usize) -> String {
    let suffix = &label[scenario_id.len()..];
    let id_width = width
        .saturating_sub(suffix.width())
        .max(MIN_SCENARIO_ID_WIDTH);
    truncate_to_width(scenario_id, id_width) + suffix
}

/// Returns the phases of a running job, and the status of any other. `width` is the number of
/// columns to the right of the job's name.
fn job_status_label(
    job: &JobDisplayState,
    now: Timestamp,
    spinner: &str,
    width: usize,
) -> StyledLine {
    if let JobDisplayStatus::Running {
        phase, phase_since, ..
    } = &job.status
    {
        let phase_duration = format_elapsed(*phase_since, now);
        return phase_label(job, *phase, &phase_duration, spinner, width);
    }

    let label = job.status_label().concat(job.trend_label());
    match job.judged_run() {
        Some(run) if width >= MIN_STATUS_WIDTH_FOR_CAVEATS => {
            label.append(StyleRole::Muted, run.verdict.caveats())
        }
        _ => label,
    }
}

/// Returns the most detailed description of a running job's phases that fits in `width` beside the
/// job's duration, or the shortest one if none fits.
fn phase_label(
    job: &JobDisplayState,
    current_phase: RunPhase,
    phase_duration: &str,
    spinner: &str,
    width: usize,
) -> StyledLine {
    let current_step = match job.steps.last() {
        Some((phase, step)) if *phase == current_phase => step,
        _ => "",
    };

    let shortest = phase_dots(job, current_phase, spinner)
        .append_spaces(1)
        .append(StyleRole::Accent, current_phase);
    let with_duration = shortest
        .clone()
        .append_spaces(1)
        .append(StyleRole::Muted, phase_duration);
    let with_step = with_duration
        .clone()
        .append_spaces(1)
        .append(StyleRole::Text, current_step);
    let with_all_names = phase_names(job, current_phase, phase_duration, spinner);

    [with_all_names, with_step, with_duration]
        .into_iter()
        .find(|label| label.width() + DURATION_WIDTH <= width)
        .unwrap_or(shortest)
}

/// Returns a glyph for each phase: a filled dot if it is done, the spinner if it is the current
/// one, and a hollow dot if it is still to come.
fn phase_dots(job: &JobDisplayState, current_phase: RunPhase, spinner: &str) -> StyledLine {
    let mut line = StyledLine::default();
    for phase in job.phases {
        line = match phase.cmp(&current_phase) {
            Ordering::Less => line.append(StyleRole::Pass, "●"),
            Ordering::Equal => line.append(StyleRole::Accent, spinner),
            Ordering::Greater => line.append(StyleRole::Muted, "○"),
        };
    }
    line
}

/// Returns a glyph and the name of each phase, with the duration so far after the current one.
fn phase_names(
    job: &JobDisplayState,
    current_phase: RunPhase,
    phase_duration: &str,
    spinner: &str,
) -> StyledLine {
    let mut line = StyledLine::default();
    for phase in job.phases {
        line = match phase.cmp(&current_phase) {
            Ordering::Less => line
                .append(StyleRole::Pass, "✓ ")
                .append(StyleRole::Muted, phase)
                .append_spaces(1),
            Ordering::Equal => line.append(
                StyleRole::Accent,
                format!("{spinner} {phase} {phase_duration} "),
            ),
            Ordering::Greater => line.append(StyleRole::Muted, format!("○ {phase} ")),
        };
    }
    line
}

/// Draws the latest lines of the agent's session. If there is room, a judged run gets a heading
/// with its name and what it tested.
fn draw_session(canvas: &mut DashboardCanvas<'_>, mut area: Rect, job: &JobDisplayState) {
    const HEADING_HEIGHT: usize = 2;
    let needed_rows = job.session_output.rows.len().min(MIN_SESSION_LINES);
    let has_room_for_heading = usize::from(area.height) >= needed_rows + HEADING_HEIGHT;
    if has_room_for_heading && let Some(run) = job.judged_run() {
        let heading = [
            StyledLine::new(StyleRole::Muted, run.name()),
            StyledLine::new(StyleRole::Muted, TestedConfiguration::from_meta(&run.meta)),
        ];
        canvas.draw_rows(split_off_top(&mut area, HEADING_HEIGHT), heading);
    }

    let lines = output_tail_lines(&job.session_output, area.width.into(), area.height.into());
    if !lines.is_empty() {
        canvas.draw_rows(area, lines);
    } else if job.has_ended() {
        canvas.draw_placeholder(area, "This run has no session to show.");
    } else {
        canvas.draw_placeholder(area, "Waiting for the agent…");
    }
}

fn format_elapsed(start: Timestamp, end: Timestamp) -> String {
    format_duration(end.duration_since(start).unsigned_abs())
}
