//! Where the panes of the Run screen go. Space goes where the news is.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{saturating_u16, split_off_top};
use super::{doctor, progress};
use crate::tui::state::{DashboardBatchStatus, DashboardState, RunScreenPane};

/// Below this, only the focused pane is shown.
const SMALLEST: (u16, u16) = (70, 16);
/// Below this width, a failure has the screen's whole width.
const NARROW: u16 = 120;
/// With this much for the runs, Events stands beside Verdict.
const WIDE: u16 = 116;
const BORDERS: usize = 2;

/// What stands in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunScreenRegion {
    Pane(RunScreenPane),
    Preview,
}

pub fn run_screen_layout(state: &DashboardState, mut area: Rect) -> Vec<(RunScreenRegion, Rect)> {
    if state.zoomed || area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        return vec![(RunScreenRegion::Pane(state.focus), area)];
    }
    let doctor_height = doctor::preferred_height(state).min(usize::from(area.height) * 2 / 3);
    let mut slots = vec![(
        RunScreenRegion::Pane(RunScreenPane::Doctor),
        split_off_top(&mut area, doctor_height),
    )];
    let is_building = matches!(&state.batch_status, DashboardBatchStatus::Preparing { output, .. } if !output.rows.is_empty())
        && state.opened_runs.is_none();
    if state.focus == RunScreenPane::Verdict
        && area.width < NARROW
        && state.shown_runs().has_failure_to_explain()
        && !is_building
    {
        let runs = state.shown_runs().jobs.len();
        slots.extend((runs > 0).then(|| {
            (
                RunScreenRegion::Pane(RunScreenPane::Progress),
                split_off_top(&mut area, runs.min(3) + BORDERS),
            )
        }));
        slots.push((RunScreenRegion::Pane(RunScreenPane::Verdict), area));
        return slots;
    }
    let left_width = Constraint::Length((area.width * 2 / 5).clamp(32, 72));
    let [mut left, right] = Layout::horizontal([left_width, Constraint::Fill(1)]).areas(area);
    let shows_runs = state.is_shown_run_selected() || state.is_busy();
    if shows_runs && left.height >= 36 {
        let rows = usize::from(left.height) * 3 / 5;
        slots.extend([
            (
                RunScreenRegion::Pane(RunScreenPane::Scenarios),
                split_off_top(&mut left, rows),
            ),
            (RunScreenRegion::Preview, left),
        ]);
    } else {
        slots.push((RunScreenRegion::Pane(RunScreenPane::Scenarios), left));
    }
    if is_building
        && matches!(
            state.focus,
            RunScreenPane::Progress | RunScreenPane::Verdict | RunScreenPane::Scenarios
        )
    {
        slots.push((RunScreenRegion::Pane(RunScreenPane::Progress), right));
    } else if shows_runs {
        slots.extend(runs(state, right));
    } else {
        slots.extend(preview(state, right));
    }
    slots
}

/// Until something has run, the first steps stand under it.
fn preview(state: &DashboardState, mut area: Rect) -> Vec<(RunScreenRegion, Rect)> {
    if !state.shown_runs().is_empty() {
        return vec![(RunScreenRegion::Preview, area)];
    }
    let rows = usize::from(area.height).saturating_sub(if area.height > 30 { 12 } else { 7 });
    vec![
        (RunScreenRegion::Preview, split_off_top(&mut area, rows)),
        (RunScreenRegion::Pane(RunScreenPane::Verdict), area),
    ]
}

fn runs(state: &DashboardState, mut area: Rect) -> Vec<(RunScreenRegion, Rect)> {
    let (room, least) = (usize::from(area.height), 1 + BORDERS);
    let share = |pane, focused: usize, otherwise: usize| {
        room * if state.focus == pane {
            focused
        } else {
            otherwise
        } / 100
    };
    let wanted = progress::preferred_height(state, area.width) + BORDERS;
    let mut slots = vec![(
        RunScreenRegion::Pane(RunScreenPane::Progress),
        split_off_top(
            &mut area,
            wanted
                .min(share(RunScreenPane::Progress, 45, 25))
                .max(least),
        ),
    )];
    if area.width >= WIDE {
        let events_width =
            Constraint::Length(saturating_u16(usize::from(area.width) * 2 / 5).clamp(46, 64));
        let [events, verdict] = Layout::horizontal([events_width, Constraint::Fill(1)]).areas(area);
        slots.extend([
            (RunScreenRegion::Pane(RunScreenPane::Events), events),
            (RunScreenRegion::Pane(RunScreenPane::Verdict), verdict),
        ]);
        return slots;
    }
    let board = state.shown_runs();
    let wanted = if board.histogram_by_time {
        room
    } else {
        board.histogram_bars().len() + 1 + BORDERS
    };
    let most = share(
        RunScreenPane::Events,
        55,
        if board.has_failure_to_explain() {
            14
        } else {
            28
        },
    );
    let rows = if board.is_empty() {
        least
    } else {
        wanted.min(most).max(least)
    };
    slots.extend([
        (
            RunScreenRegion::Pane(RunScreenPane::Events),
            split_off_top(&mut area, rows),
        ),
        (RunScreenRegion::Pane(RunScreenPane::Verdict), area),
    ]);
    slots
}
