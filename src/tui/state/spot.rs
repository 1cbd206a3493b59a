//! What the last frame has where, for the mouse.

use std::cell::RefCell;

use ratatui::layout::{Position, Rect};

use super::Pane;
use crate::tui::keys::Action;

/// Something that can be clicked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    Pane(Pane),
    Item { index: usize, is_selected: bool },
    Command(Action),
}

/// Only drawing knows the places, so it keeps these.
#[derive(Default)]
pub struct Spots(RefCell<Vec<(Rect, Spot)>>);

impl Spots {
    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    pub fn add(&self, area: Rect, spot: Spot) {
        self.0.borrow_mut().push((area, spot));
    }

    /// The outermost first.
    pub fn at(&self, position: Position) -> Vec<Spot> {
        self.0
            .borrow()
            .iter()
            .filter(|(area, _)| area.contains(position))
            .map(|(_, spot)| *spot)
            .collect()
    }
}
