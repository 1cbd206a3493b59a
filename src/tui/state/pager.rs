//! Read-only text that wraps to the width of its area and scrolls.
//!
//! Here a *row* is a line of the original text, and a *line* is one screen line after wrapping.

use std::cell::RefCell;

use super::cursor::index_after_motion;
use crate::tui::keys::CursorMotion;
use crate::tui::styling::StyledLine;

/// Some text and the user's scroll position in it.
#[derive(Clone, Debug, Default)]
pub struct PagerState {
    rows: Vec<StyledLine>,
    /// Only the drawing code knows the size of the area, and it cannot borrow the state mutably,
    /// so the layout is in a `RefCell`.
    layout: RefCell<PagerLayout>,
}

/// One screen line, as `(index of its row, text)`.
type WrappedPagerLine = (usize, StyledLine);

/// A pager's text as it was wrapped and scrolled for the last frame.
#[derive(Clone, Debug, Default)]
struct PagerLayout {
    /// The width that `lines` were wrapped to, or `None` before the first frame.
    width: Option<usize>,
    height: usize,
    lines: Vec<WrappedPagerLine>,
    /// The index of the first visible line.
    top: usize,
    /// A row that the next frame must scroll into view.
    row_to_reveal: Option<usize>,
}

/// The part of a pager's text that is visible.
pub struct PagerViewport {
    pub lines: Vec<WrappedPagerLine>,
    /// The number of lines that are scrolled out of view above.
    pub top: usize,
    /// The number of lines in the whole text.
    pub total_lines: usize,
}

impl PagerState {
    pub fn new(rows: Vec<StyledLine>) -> Self {
        Self {
            rows,
            layout: RefCell::default(),
        }
    }

    pub fn rows(&self) -> &[StyledLine] {
        &self.rows
    }

    /// Returns the whole text without styles, wrapping or trailing spaces.
    pub fn plain_text(&self) -> String {
        let rows: Vec<String> = self
            .rows
            .iter()
            .map(|row| row.plain_text().trim_end().to_owned())
            .collect();
        rows.join("\n")
    }

    pub fn scroll_by(&mut self, motion: CursorMotion) {
        let layout = self.layout.get_mut();
        layout.top = index_after_motion(layout.top, motion, layout.height, layout.max_top());
    }

    /// Makes the next frame scroll a row into view.
    pub fn scroll_to_row(&mut self, row: usize) {
        self.layout.get_mut().row_to_reveal = Some(row);
    }

    /// Lays the text out for an area of this size, and returns the visible lines. The text is
    /// wrapped again only if the width has changed.
    pub fn viewport(&self, width: usize, height: usize) -> PagerViewport {
        let mut layout = self.layout.borrow_mut();
        layout.height = height;
        if layout.width != Some(width) {
            layout.rewrap(&self.rows, width);
        }
        if let Some(row) = layout.row_to_reveal.take() {
            layout.reveal_row(row);
        }
        layout.top = layout.top.min(layout.max_top());

        PagerViewport {
            lines: layout
                .lines
                .iter()
                .skip(layout.top)
                .take(height)
                .cloned()
                .collect(),
            top: layout.top,
            total_lines: layout.lines.len(),
        }
    }

    /// Returns the number of lines that the text takes when it is wrapped to `width`.
    pub fn wrapped_height(&self, width: usize) -> usize {
        self.rows.iter().map(|row| row.wrap(width).len()).sum()
    }
}

impl PagerLayout {
    /// Wraps the rows to a new width, and keeps the same row at the top.
    fn rewrap(&mut self, rows: &[StyledLine], width: usize) {
        let top_row = self
            .lines
            .get(self.top)
            .map_or(0, |(row_index, _)| *row_index);

        self.width = Some(width);
        self.lines.clear();
        for (row_index, row) in rows.iter().enumerate() {
            for line in row.wrap(width) {
                self.lines.push((row_index, line));
            }
        }
        self.top = self.first_line_of(top_row);
    }

    /// Scrolls a row to a third of the way down, unless it already starts in the upper three
    /// quarters of the area.
    fn reveal_row(&mut self, row: usize) {
        let line = self.first_line_of(row);
        let upper_lines = self.top..self.top + self.height * 3 / 4;
        if !upper_lines.contains(&line) {
            self.top = line.saturating_sub(self.height / 3);
        }
    }

    fn first_line_of(&self, row: usize) -> usize {
        self.lines
            .partition_point(|(row_index, _)| *row_index < row)
    }

    /// Returns the value of `top` at which the last line is at the bottom of the area.
    fn max_top(&self) -> usize {
        self.lines.len().saturating_sub(self.height)
    }
}
