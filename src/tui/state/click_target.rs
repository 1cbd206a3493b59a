//! What the last frame has where, for the mouse.

use std::cell::RefCell;

use ratatui::layout::{Position, Rect};

use super::RunScreenPane;
use crate::tui::keys::KeyAction;

/// Something that can be clicked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClickTarget {
    Pane(RunScreenPane),
    Item { index: usize, is_selected: bool },
    Command(KeyAction),
}

/// Only drawing knows the places, so it keeps these.
#[derive(Default)]
pub struct ClickTargetMap(RefCell<Vec<(Rect, ClickTarget)>>);

impl ClickTargetMap {
    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    pub fn add(&self, area: Rect, spot: ClickTarget) {
        self.0.borrow_mut().push((area, spot));
    }

    /// The outermost first.
    pub fn targets_at(&self, position: Position) -> Vec<ClickTarget> {
        self.0
            .borrow()
            .iter()
            .filter(|(area, _)| area.contains(position))
            .map(|(_, spot)| *spot)
            .collect()
    }
}
