//! Records where the last frame drew each clickable thing, so that the position of a mouse event
//! can be traced back to it.

use std::cell::RefCell;

use ratatui::layout::{Position, Rect};

use super::RunScreenPane;
use crate::tui::keys::KeyAction;

/// Something on the screen that responds to a click.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClickTarget {
    /// A pane of the Run screen, which a click focuses.
    Pane(RunScreenPane),
    /// An item of a list, with whether it was selected when it was drawn.
    Item { index: usize, is_selected: bool },
    /// A label, such as a tab or a key hint, that triggers this action.
    Command(KeyAction),
}

/// The area of each click target in the last frame. Only the drawing code knows the areas, and it
/// cannot borrow the state mutably, so the list is in a `RefCell`.
#[derive(Default)]
pub struct ClickTargetMap(RefCell<Vec<(Rect, ClickTarget)>>);

impl ClickTargetMap {
    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    pub fn add(&self, area: Rect, target: ClickTarget) {
        self.0.borrow_mut().push((area, target));
    }

    /// Returns the targets at a position in the order in which they were added. That is outermost
    /// first, so that a pane comes before its item.
    pub fn targets_at(&self, position: Position) -> Vec<ClickTarget> {
        self.0
            .borrow()
            .iter()
            .filter(|(area, _)| area.contains(position))
            .map(|(_, target)| *target)
            .collect()
    }
}
