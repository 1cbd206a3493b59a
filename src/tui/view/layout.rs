//! Decides which panes the Run screen shows, and where.
//!
//! The Doctor pane, which shows whether this machine is ready for a run, is at the top. Under it
//! the scenarios are on the left, and on the right is either the selected scenario's preview or the
//! Progress, Events and Verdict panes of its run. Extra space goes to whatever needs attention: the
//! focused pane, a running build, or a failure.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{PANE_FRAME_HEIGHT, saturating_u16, split_off_top};
use super::{doctor, histogram, progress};
use crate::tui::state::{DashboardBatchStatus, DashboardState, RunScreenPane};

/// On a screen narrower than this, only the focused pane is shown.
const MIN_WIDTH_FOR_SEVERAL_PANES: u16 = 70;
/// On a screen shorter than this, only the focused pane is shown.
const MIN_HEIGHT_FOR_SEVERAL_PANES: u16 = 16;
/// On a screen narrower than this, the Verdict pane takes the whole width while it has the focus
/// and shows a failure.
const MIN_WIDTH_FOR_SCENARIOS_BESIDE_FAILURE: u16 = 120;
/// The largest number of runs that are listed above such a full-width verdict.
const MAX_RUNS_ABOVE_FAILURE: usize = 3;

const MIN_LEFT_COLUMN_WIDTH: u16 = 32;
const MAX_LEFT_COLUMN_WIDTH: u16 = 72;
/// The preview fits under the scenarios if the left column is at least this tall.
const MIN_HEIGHT_FOR_PREVIEW_UNDER_SCENARIOS: u16 = 36;

/// If the right column is at least this wide, Events is beside Verdict instead of above it.
const MIN_WIDTH_FOR_EVENTS_BESIDE_VERDICT: u16 = 116;
const MIN_SIDE_EVENTS_WIDTH: u16 = 46;
const MAX_SIDE_EVENTS_WIDTH: u16 = 64;
/// The height of a pane with one row of content.
const MIN_PANE_HEIGHT: usize = 1 + PANE_FRAME_HEIGHT;

/// The getting-started help gets its full height if the right column is at least this tall.
const MIN_HEIGHT_FOR_FULL_HELP: u16 = 31;
const FULL_HELP_HEIGHT: usize = 12;
const SHORT_HELP_HEIGHT: usize = 7;

/// One of the things that the Run screen can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunScreenRegion {
    /// A pane that can take the focus.
    Pane(RunScreenPane),
    /// The preview of the selected scenario, which cannot take the focus.
    Preview,
}

/// A region of the Run screen, and the area in which to draw it.
pub struct PlacedRegion {
    pub region: RunScreenRegion,
    pub area: Rect,
}

impl PlacedRegion {
    fn pane(pane: RunScreenPane, area: Rect) -> Self {
        Self {
            region: RunScreenRegion::Pane(pane),
            area,
        }
    }

    fn preview(area: Rect) -> Self {
        Self {
            region: RunScreenRegion::Preview,
            area,
        }
    }
}

/// Divides `area` among the regions that the Run screen shows in this state.
pub fn run_screen_layout(state: &DashboardState, mut area: Rect) -> Vec<PlacedRegion> {
    let is_too_small =
        area.width < MIN_WIDTH_FOR_SEVERAL_PANES || area.height < MIN_HEIGHT_FOR_SEVERAL_PANES;
    if state.is_zoomed || is_too_small {
        return vec![PlacedRegion::pane(state.focus, area)];
    }

    let doctor_height = doctor::preferred_height(state).min(usize::from(area.height) * 2 / 3);
    let doctor_area = split_off_top(&mut area, doctor_height);
    let mut regions = vec![PlacedRegion::pane(RunScreenPane::Doctor, doctor_area)];

    let needs_full_width_verdict = state.focus == RunScreenPane::Verdict
        && area.width < MIN_WIDTH_FOR_SCENARIOS_BESIDE_FAILURE
        && state.shown_runs().has_failure_to_explain()
        && !has_build_output(state);
    if needs_full_width_verdict {
        place_full_width_verdict(&mut regions, state, area);
    } else {
        place_two_columns(&mut regions, state, area);
    }
    regions
}

/// Whether a batch is being prepared and has printed something, and no saved run is open over it.
fn has_build_output(state: &DashboardState) -> bool {
    match &state.batch_status {
        DashboardBatchStatus::Preparing { output, .. } => {
            !output.rows.is_empty() && state.opened_runs.is_none()
        }
        _ => false,
    }
}

/// Gives `area` to the Verdict pane, except for a short list of any runs at the top.
fn place_full_width_verdict(
    regions: &mut Vec<PlacedRegion>,
    state: &DashboardState,
    mut area: Rect,
) {
    let run_count = state.shown_runs().jobs.len();
    if run_count > 0 {
        let height = run_count.min(MAX_RUNS_ABOVE_FAILURE) + PANE_FRAME_HEIGHT;
        let progress_area = split_off_top(&mut area, height);
        regions.push(PlacedRegion::pane(RunScreenPane::Progress, progress_area));
    }
    regions.push(PlacedRegion::pane(RunScreenPane::Verdict, area));
}

/// Places the scenarios on the left, and a build's output, the runs or the preview on the right.
fn place_two_columns(regions: &mut Vec<PlacedRegion>, state: &DashboardState, area: Rect) {
    let left_width = (area.width * 2 / 5).clamp(MIN_LEFT_COLUMN_WIDTH, MAX_LEFT_COLUMN_WIDTH);
    let [mut left_area, right_area] =
        Layout::horizontal([Constraint::Length(left_width), Constraint::Fill(1)]).areas(area);
    let has_runs_to_show = state.is_shown_run_selected() || state.is_busy();

    if has_runs_to_show && left_area.height >= MIN_HEIGHT_FOR_PREVIEW_UNDER_SCENARIOS {
        let scenarios_height = usize::from(left_area.height) * 3 / 5;
        let scenarios_area = split_off_top(&mut left_area, scenarios_height);
        regions.push(PlacedRegion::pane(RunScreenPane::Scenarios, scenarios_area));
        regions.push(PlacedRegion::preview(left_area));
    } else {
        regions.push(PlacedRegion::pane(RunScreenPane::Scenarios, left_area));
    }

    // A build's output takes the whole column, unless the focus is on Events or Doctor.
    let can_progress_fill_column = matches!(
        state.focus,
        RunScreenPane::Progress | RunScreenPane::Verdict | RunScreenPane::Scenarios
    );
    if has_build_output(state) && can_progress_fill_column {
        regions.push(PlacedRegion::pane(RunScreenPane::Progress, right_area));
    } else if has_runs_to_show {
        place_run_panes(regions, state, right_area);
    } else {
        place_preview(regions, state, right_area);
    }
}

/// Places the preview in `area`. Until something has run, the Verdict pane goes under it, because
/// that pane then shows the getting-started help.
fn place_preview(regions: &mut Vec<PlacedRegion>, state: &DashboardState, mut area: Rect) {
    if !state.shown_runs().is_empty() {
        regions.push(PlacedRegion::preview(area));
        return;
    }

    let help_height = if area.height >= MIN_HEIGHT_FOR_FULL_HELP {
        FULL_HELP_HEIGHT
    } else {
        SHORT_HELP_HEIGHT
    };
    let preview_height = usize::from(area.height).saturating_sub(help_height);
    regions.push(PlacedRegion::preview(split_off_top(
        &mut area,
        preview_height,
    )));
    regions.push(PlacedRegion::pane(RunScreenPane::Verdict, area));
}

/// Places Progress at the top of `area`, and Events and Verdict under it.
fn place_run_panes(regions: &mut Vec<PlacedRegion>, state: &DashboardState, mut area: Rect) {
    let column_height = usize::from(area.height);
    let progress_height = progress_height(state, area.width, column_height);
    let progress_area = split_off_top(&mut area, progress_height);

    let [events_area, verdict_area] = if area.width >= MIN_WIDTH_FOR_EVENTS_BESIDE_VERDICT {
        let events_width = saturating_u16(usize::from(area.width) * 2 / 5)
            .clamp(MIN_SIDE_EVENTS_WIDTH, MAX_SIDE_EVENTS_WIDTH);
        Layout::horizontal([Constraint::Length(events_width), Constraint::Fill(1)]).areas(area)
    } else {
        let events_area = split_off_top(&mut area, stacked_events_height(state, column_height));
        [events_area, area]
    };

    regions.push(PlacedRegion::pane(RunScreenPane::Progress, progress_area));
    regions.push(PlacedRegion::pane(RunScreenPane::Events, events_area));
    regions.push(PlacedRegion::pane(RunScreenPane::Verdict, verdict_area));
}

/// Returns the height of the Progress pane, which may take more of the column while it is focused.
fn progress_height(state: &DashboardState, width: u16, column_height: usize) -> usize {
    let preferred_height = progress::preferred_content_height(state, width) + PANE_FRAME_HEIGHT;
    let max_percent = if state.focus == RunScreenPane::Progress {
        45
    } else {
        25
    };
    limit_pane_height(preferred_height, column_height, max_percent)
}

/// Returns the height of the Events pane when it is above Verdict. It may take more of the column
/// while it is focused, and less while the verdict has a failure to explain.
fn stacked_events_height(state: &DashboardState, column_height: usize) -> usize {
    let runs = state.shown_runs();
    if runs.is_empty() {
        return MIN_PANE_HEIGHT;
    }

    // The chart by time makes as many intervals as it has rows, so it takes all that it can get.
    let preferred_height = if runs.histogram_by_time {
        column_height
    } else {
        runs.histogram_bars().len() + histogram::TITLE_ROW_HEIGHT + PANE_FRAME_HEIGHT
    };
    let max_percent = if state.focus == RunScreenPane::Events {
        55
    } else if runs.has_failure_to_explain() {
        14
    } else {
        28
    };
    limit_pane_height(preferred_height, column_height, max_percent)
}

/// Limits a pane to `max_percent` of its column, but always leaves it one row of content.
fn limit_pane_height(preferred_height: usize, column_height: usize, max_percent: usize) -> usize {
    let max_height = column_height * max_percent / 100;
    preferred_height.min(max_height).max(MIN_PANE_HEIGHT)
}
