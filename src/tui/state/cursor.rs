//! A place in a list.

use std::cell::Cell;

use crate::tui::keys::Motion;

/// The selected row of a list, and how far the list is scrolled.
#[derive(Clone, Debug, Default)]
pub struct Cursor {
    pub index: usize,
    /// The first item shown, and how many were. Only drawing knows the size, so it keeps these.
    pub top: Cell<usize>,
    pub shown: Cell<usize>,
}

impl Cursor {
    pub fn step(&mut self, motion: Motion, length: usize) {
        self.index = moved(
            self.index,
            motion,
            self.shown.get(),
            length.saturating_sub(1),
        );
    }

    /// After the list has changed: to where the selected item now is, else nearby.
    pub fn keep(&mut self, found: Option<usize>, length: usize) {
        self.index = found.unwrap_or(self.index).min(length.saturating_sub(1));
    }
}

/// A place in text that is laid out anew for each frame.
#[derive(Clone, Debug, Default)]
pub struct Scroll {
    top: Cell<usize>,
    /// The height of the window and the last `top`, as last drawn.
    limits: Cell<(usize, usize)>,
}

impl Scroll {
    pub fn step(&mut self, motion: Motion) {
        let (height, last) = self.limits.get();
        self.top.set(moved(self.top.get(), motion, height, last));
    }

    /// The first line to draw.
    pub fn top(&self, height: usize, length: usize) -> usize {
        let last = length.saturating_sub(height);
        self.limits.set((height, last));
        self.top.update(|top| top.min(last));
        self.top.get()
    }
}

pub fn moved(from: usize, motion: Motion, page: usize, last: usize) -> usize {
    let page = page.saturating_sub(1).max(1);
    let to = match motion {
        Motion::To(index) => index,
        Motion::Up => from.saturating_sub(1),
        Motion::Down => from + 1,
        Motion::PageUp => from.saturating_sub(page),
        Motion::PageDown => from + page,
        Motion::First => 0,
        Motion::Last => last,
    };
    to.min(last)
}
