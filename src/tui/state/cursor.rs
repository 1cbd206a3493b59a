//! The user's position in a list or in scrolling text, and how the movement keys change it.
//!
//! Only the drawing code knows how much fits on the screen, and it cannot borrow the state mutably.
//! The fields that it fills in are therefore `Cell`s.

use std::cell::Cell;

use crate::tui::keys::CursorMotion;

/// The selected item of a list, and how far the list is scrolled.
#[derive(Clone, Debug, Default)]
pub struct ListCursor {
    /// The index of the selected item.
    pub index: usize,
    /// The index of the first item that the last frame showed.
    pub first_visible: Cell<usize>,
    /// The number of items that the last frame showed, which is the size of a page.
    pub visible_count: Cell<usize>,
}

impl ListCursor {
    /// Moves the selection within a list of `item_count` items.
    pub fn move_by(&mut self, motion: CursorMotion, item_count: usize) {
        let last_index = item_count.saturating_sub(1);
        self.index = index_after_motion(self.index, motion, self.visible_count.get(), last_index);
    }

    /// Follows the selected item to `new_index` after the list has changed. `None` means that the
    /// item is gone, and the cursor then stays in its row. It never goes past the last row.
    pub fn restore_selection(&mut self, new_index: Option<usize>, item_count: usize) {
        let last_index = item_count.saturating_sub(1);
        self.index = new_index.unwrap_or(self.index).min(last_index);
    }
}

/// The scroll position in text that is laid out afresh for each frame.
#[derive(Clone, Debug, Default)]
pub struct ScrollState {
    /// The index of the first visible line.
    top: Cell<usize>,
    /// The largest `top` that the last frame allowed.
    max_top: Cell<usize>,
    /// The number of lines that the last frame had room for.
    viewport_height: Cell<usize>,
}

impl ScrollState {
    pub fn scroll_by(&mut self, motion: CursorMotion) {
        let height = self.viewport_height.get();
        let top = index_after_motion(self.top.get(), motion, height, self.max_top.get());
        self.top.set(top);
    }

    /// Returns the index of the first line to draw, when `height` of `line_count` lines fit. It
    /// also records those sizes as the limits for scrolling.
    pub fn first_visible_line(&self, height: usize, line_count: usize) -> usize {
        let max_top = line_count.saturating_sub(height);
        self.viewport_height.set(height);
        self.max_top.set(max_top);
        self.top.update(|top| top.min(max_top));
        self.top.get()
    }
}

/// Returns the index that a motion leads to from `index`. The result is at most `last_index`.
pub fn index_after_motion(
    index: usize,
    motion: CursorMotion,
    page_size: usize,
    last_index: usize,
) -> usize {
    // Consecutive pages overlap by one row.
    let page_step = page_size.saturating_sub(1).max(1);
    let new_index = match motion {
        CursorMotion::To(target) => target,
        CursorMotion::Up => index.saturating_sub(1),
        CursorMotion::Down => index + 1,
        CursorMotion::PageUp => index.saturating_sub(page_step),
        CursorMotion::PageDown => index + page_step,
        CursorMotion::First => 0,
        CursorMotion::Last => last_index,
    };
    new_index.min(last_index)
}

/// Returns the value that follows or precedes `current` in `values`, wrapping around at the ends.
/// A value that is not in the list counts as the first. The list must not be empty.
pub fn cycle_value<T: Copy + PartialEq>(values: &[T], current: T, forward: bool) -> T {
    let index = values
        .iter()
        .position(|value| *value == current)
        .unwrap_or(0);
    let step = if forward { 1 } else { values.len() - 1 };
    values[(index + step) % values.len()]
}
