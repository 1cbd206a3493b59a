//! A place in a list.

use std::cell::Cell;

use crate::tui::keys::CursorMotion;

/// The selected row of a list, and how far the list is scrolled.
#[derive(Clone, Debug, Default)]
pub struct ListCursor {
    pub index: usize,
    /// The first item shown, and how many were. Only drawing knows the size, so it keeps these.
    pub first_visible: Cell<usize>,
    pub visible_count: Cell<usize>,
}

impl ListCursor {
    pub fn move_by(&mut self, motion: CursorMotion, length: usize) {
        self.index = index_after_motion(
            self.index,
            motion,
            self.visible_count.get(),
            length.saturating_sub(1),
        );
    }

    /// After the list has changed: to where the selected item now is, else nearby.
    pub fn restore_selection(&mut self, found: Option<usize>, length: usize) {
        self.index = found.unwrap_or(self.index).min(length.saturating_sub(1));
    }
}

/// A place in text that is laid out anew for each frame.
#[derive(Clone, Debug, Default)]
pub struct ScrollState {
    top: Cell<usize>,
    /// The height of the window and the last `top`, as last drawn.
    limits: Cell<(usize, usize)>,
}

impl ScrollState {
    pub fn scroll_by(&mut self, motion: CursorMotion) {
        let (height, last) = self.limits.get();
        self.top
            .set(index_after_motion(self.top.get(), motion, height, last));
    }

    /// The first line to draw.
    pub fn first_visible_line(&self, height: usize, length: usize) -> usize {
        let last = length.saturating_sub(height);
        self.limits.set((height, last));
        self.top.update(|top| top.min(last));
        self.top.get()
    }
}

pub fn index_after_motion(from: usize, motion: CursorMotion, page: usize, last: usize) -> usize {
    let page = page.saturating_sub(1).max(1);
    let to = match motion {
        CursorMotion::To(index) => index,
        CursorMotion::Up => from.saturating_sub(1),
        CursorMotion::Down => from + 1,
        CursorMotion::PageUp => from.saturating_sub(page),
        CursorMotion::PageDown => from + page,
        CursorMotion::First => 0,
        CursorMotion::Last => last,
    };
    to.min(last)
}
