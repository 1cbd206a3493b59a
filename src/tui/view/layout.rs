//! Where the panes of the Run screen go. Space goes where the news is.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{columns, cut_top};
use super::{doctor, progress};
use crate::tui::state::{Batch, Pane, State};

/// Below this, only the focused pane is shown.
const SMALLEST: (u16, u16) = (70, 16);
/// Below this width, a failure has the screen's whole width.
const NARROW: u16 = 120;
/// With this much for the runs, Events stands beside Verdict.
const WIDE: u16 = 116;
const BORDERS: usize = 2;

/// What stands in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Pane(Pane),
    Preview,
}

pub fn run_screen(state: &State, mut area: Rect) -> Vec<(Slot, Rect)> {
    if state.zoomed || area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        return vec![(Slot::Pane(state.focus), area)];
    }
    let doctor_height = doctor::wanted_height(state).min(usize::from(area.height) * 2 / 3);
    let mut slots = vec![(Slot::Pane(Pane::Doctor), cut_top(&mut area, doctor_height))];
    let is_building = matches!(&state.batch, Batch::Preparing { output, .. } if !output.rows.is_empty())
        && state.visit.is_none();
    if state.focus == Pane::Verdict
        && area.width < NARROW
        && state.board().has_bad_news()
        && !is_building
    {
        let runs = state.board().jobs.len();
        slots.extend((runs > 0).then(|| {
            (
                Slot::Pane(Pane::Progress),
                cut_top(&mut area, runs.min(3) + BORDERS),
            )
        }));
        slots.push((Slot::Pane(Pane::Verdict), area));
        return slots;
    }
    let left_width = Constraint::Length((area.width * 2 / 5).clamp(32, 72));
    let [mut left, right] = Layout::horizontal([left_width, Constraint::Fill(1)]).areas(area);
    let shows_runs = state.is_on_board() || state.is_busy();
    if shows_runs && left.height >= 36 {
        let rows = usize::from(left.height) * 3 / 5;
        slots.extend([
            (Slot::Pane(Pane::Scenarios), cut_top(&mut left, rows)),
            (Slot::Preview, left),
        ]);
    } else {
        slots.push((Slot::Pane(Pane::Scenarios), left));
    }
    if is_building
        && matches!(
            state.focus,
            Pane::Progress | Pane::Verdict | Pane::Scenarios
        )
    {
        slots.push((Slot::Pane(Pane::Progress), right));
    } else if shows_runs {
        slots.extend(runs(state, right));
    } else {
        slots.extend(preview(state, right));
    }
    slots
}

/// Until something has run, the first steps stand under it.
fn preview(state: &State, mut area: Rect) -> Vec<(Slot, Rect)> {
    if !state.board().is_empty() {
        return vec![(Slot::Preview, area)];
    }
    let rows = usize::from(area.height).saturating_sub(if area.height > 30 { 12 } else { 7 });
    vec![
        (Slot::Preview, cut_top(&mut area, rows)),
        (Slot::Pane(Pane::Verdict), area),
    ]
}

fn runs(state: &State, mut area: Rect) -> Vec<(Slot, Rect)> {
    let (room, least) = (usize::from(area.height), 1 + BORDERS);
    let share = |pane, focused: usize, otherwise: usize| {
        room * if state.focus == pane {
            focused
        } else {
            otherwise
        } / 100
    };
    let wanted = progress::wanted_height(state, area.width) + BORDERS;
    let mut slots = vec![(
        Slot::Pane(Pane::Progress),
        cut_top(
            &mut area,
            wanted.min(share(Pane::Progress, 45, 25)).max(least),
        ),
    )];
    if area.width >= WIDE {
        let events_width =
            Constraint::Length(columns(usize::from(area.width) * 2 / 5).clamp(46, 64));
        let [events, verdict] = Layout::horizontal([events_width, Constraint::Fill(1)]).areas(area);
        slots.extend([
            (Slot::Pane(Pane::Events), events),
            (Slot::Pane(Pane::Verdict), verdict),
        ]);
        return slots;
    }
    let board = state.board();
    let wanted = if board.over_time {
        room
    } else {
        board.bars().len() + 1 + BORDERS
    };
    let most = share(Pane::Events, 55, if board.has_bad_news() { 14 } else { 28 });
    let rows = if board.is_empty() {
        least
    } else {
        wanted.min(most).max(least)
    };
    slots.extend([
        (Slot::Pane(Pane::Events), cut_top(&mut area, rows)),
        (Slot::Pane(Pane::Verdict), area),
    ]);
    slots
}
