//! Clicks and the wheel, each as the keys that would do the same.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::context::Update;
use crate::tui::keys::{Action, Motion};
use crate::tui::state::{Page, Pane, Screen, Spot};

impl Update<'_> {
    pub(super) fn mouse(&mut self, event: MouseEvent) {
        let wheel = match event.kind {
            MouseEventKind::ScrollUp => Some(Motion::Up),
            MouseEventKind::ScrollDown => Some(Motion::Down),
            MouseEventKind::Down(MouseButton::Left) => None,
            _ => return,
        };
        (self.state.toast, self.state.typing) = (None, false);
        for spot in self.state.spots.at(Position::new(event.column, event.row)) {
            match (spot, wheel) {
                (Spot::Pane(pane), _) => self.state.focus = pane,
                (Spot::Command(action), None) => self.perform(action),
                (Spot::Item { index, is_selected }, None) => self.click_item(index, is_selected),
                _ => {}
            }
        }
        wheel.into_iter().for_each(|motion| self.perform(Action::Move(motion)));
    }

    /// A click selects, and a second one opens. In the verdict the first one folds, and no click starts a run.
    fn click_item(&mut self, index: usize, was_selected: bool) {
        if let Some(Page::Log(log)) = self.state.pages.last_mut() {
            log.reading = false;
        }
        self.perform(Action::Move(Motion::To(index)));
        let state = &*self.state;
        let place = (state.pages.is_empty() && state.dialog().is_none()).then_some((state.screen, state.focus));
        let opens = match place {
            Some((Screen::Run, Pane::Scenarios) | (Screen::Gaps | Screen::Rules, _)) => false,
            Some((Screen::Run, Pane::Verdict)) => {
                was_selected || state.board().nodes().get(index).is_some_and(|node| node.unfolded.is_some())
            }
            _ => was_selected,
        };
        if opens {
            self.perform(Action::Enter);
        }
    }
}
