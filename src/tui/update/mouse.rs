//! Clicks and the wheel, each as the keys that would do the same.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::context::Update;
use super::input;
use crate::tui::keys::{Action, Motion};
use crate::tui::state::{Page, Pane, Screen, Spot};

pub(super) fn on_event(update: &mut Update<'_>, event: MouseEvent) {
    let wheel = match event.kind {
        MouseEventKind::ScrollUp => Some(Motion::Up),
        MouseEventKind::ScrollDown => Some(Motion::Down),
        MouseEventKind::Down(MouseButton::Left) => None,
        _ => return,
    };
    (update.state.toast, update.state.typing) = (None, false);
    for spot in update
        .state
        .spots
        .at(Position::new(event.column, event.row))
    {
        match (spot, wheel) {
            (Spot::Pane(pane), _) => update.state.focus = pane,
            (Spot::Command(action), None) => input::perform(update, action),
            (Spot::Item { index, is_selected }, None) => click_item(update, index, is_selected),
            _ => {}
        }
    }
    wheel
        .into_iter()
        .for_each(|motion| input::perform(update, Action::Move(motion)));
}

/// A click selects, and a second one opens. In the verdict the first one folds, and no click starts a run.
fn click_item(update: &mut Update<'_>, index: usize, was_selected: bool) {
    if let Some(Page::Log(log)) = update.state.pages.last_mut() {
        log.reading = false;
    }
    input::perform(update, Action::Move(Motion::To(index)));
    let state = &*update.state;
    let place =
        (state.pages.is_empty() && state.dialog().is_none()).then_some((state.screen, state.focus));
    let opens = match place {
        Some((Screen::Run, Pane::Scenarios) | (Screen::Gaps | Screen::Rules, _)) => false,
        Some((Screen::Run, Pane::Verdict)) => {
            was_selected
                || state
                    .board()
                    .nodes()
                    .get(index)
                    .is_some_and(|node| node.unfolded.is_some())
        }
        _ => was_selected,
    };
    if opens {
        input::perform(update, Action::Enter);
    }
}
