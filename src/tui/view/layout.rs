//! Where the panes of the Run screen go.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{columns, cut_top};
use super::{doctor, progress};
use crate::tui::state::{Pane, State};

/// Below this, only the focused pane is shown.
const SMALLEST: (u16, u16) = (70, 16);
/// From this width, Events stands beside Verdict.
const WIDE: u16 = 140;
const BORDERS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Pane(Pane),
    Preview,
}

pub fn run_screen(state: &State, area: Rect) -> Vec<(Slot, Rect)> {
    if state.zoomed || area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        return vec![(Slot::Pane(state.focus), area)];
    }
    let left_width = Constraint::Length((area.width * 3 / 10).clamp(32, 62));
    let [mut left, mut right] = Layout::horizontal([left_width, Constraint::Fill(1)]).areas(area);
    let height = usize::from(area.height);
    let mut slots = Vec::new();

    let roomy = state.focus == Pane::Doctor || height >= 36;
    let checks = if roomy { state.doctor.checks.len() } else { doctor::brief_height(&state.doctor).min(height / 4) };
    slots.push((Slot::Pane(Pane::Doctor), cut_top(&mut left, (checks.max(1) + BORDERS).min(height * 2 / 3))));
    let scenarios = state.picker.suite().map_or(0, |suite| suite.entries.len() + suite.broken.len());
    if left.height >= 28 {
        let rows = (scenarios.max(5) + BORDERS).min(usize::from(left.height) * 3 / 5);
        slots.extend([(Slot::Pane(Pane::Scenarios), cut_top(&mut left, rows)), (Slot::Preview, left)]);
    } else {
        slots.push((Slot::Pane(Pane::Scenarios), left));
        if state.focus == Pane::Scenarios && !state.is_busy() {
            let rows = if state.board().is_empty() { height / 2 } else { height * 2 / 5 };
            slots.push((Slot::Preview, cut_top(&mut right, rows)));
        }
    }

    let room = usize::from(right.height);
    let share =
        |pane, focused: usize, otherwise: usize| room * if state.focus == pane { focused } else { otherwise } / 100;
    let least = 1 + BORDERS;
    let wide = area.width >= WIDE;
    let most = if wide { share(Pane::Progress, 45, 30) } else { share(Pane::Progress, 42, 23) };
    let wanted = progress::wanted_height(state, right.width) + BORDERS;
    slots.push((Slot::Pane(Pane::Progress), cut_top(&mut right, wanted.min(most).max(least))));
    if wide {
        let events_width = Constraint::Length(columns(usize::from(right.width) * 2 / 5).clamp(46, 64));
        let [events, verdict] = Layout::horizontal([events_width, Constraint::Fill(1)]).areas(right);
        slots.extend([(Slot::Pane(Pane::Events), events), (Slot::Pane(Pane::Verdict), verdict)]);
    } else {
        let rows = if state.board().is_empty() { least } else { share(Pane::Events, 55, 28).max(least) };
        slots.extend([(Slot::Pane(Pane::Events), cut_top(&mut right, rows)), (Slot::Pane(Pane::Verdict), right)]);
    }
    slots
}
