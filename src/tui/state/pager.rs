//! Text that wraps and scrolls.

use std::cell::RefCell;

use super::cursor::index_after_motion;
use crate::tui::keys::CursorMotion;
use crate::tui::styling::StyledLine;

/// Text that wraps and scrolls.
#[derive(Clone, Debug, Default)]
pub struct PagerState {
    rows: Vec<StyledLine>,
    /// Only drawing knows the size, so it keeps this.
    layout: RefCell<PagerLayout>,
}

/// A pager's text as it was last wrapped.
#[derive(Clone, Debug, Default)]
struct PagerLayout {
    width: Option<usize>,
    height: usize,
    /// Each with the index of its row.
    lines: Vec<(usize, StyledLine)>,
    top: usize,
    /// A row to bring into view.
    wanted: Option<usize>,
}

/// What shows of a pager.
pub struct PagerViewport {
    /// Each with the index of its row.
    pub lines: Vec<(usize, StyledLine)>,
    pub top: usize,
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

    pub fn plain_text(&self) -> String {
        self.rows
            .iter()
            .map(|row| row.plain_text().trim_end().to_owned())
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn scroll_by(&mut self, motion: CursorMotion) {
        let layout = self.layout.get_mut();
        layout.top = index_after_motion(
            layout.top,
            motion,
            layout.height,
            layout.lines.len().saturating_sub(layout.height),
        );
    }

    pub fn scroll_to_row(&mut self, row: usize) {
        self.layout.get_mut().wanted = Some(row);
    }

    pub fn viewport(&self, width: usize, height: usize) -> PagerViewport {
        let layout = &mut *self.layout.borrow_mut();
        let start_of =
            |lines: &[(usize, StyledLine)], row| lines.partition_point(|(index, _)| *index < row);
        if layout.width.replace(width) != Some(width) {
            let first = layout.lines.get(layout.top).map_or(0, |(index, _)| *index);
            let wrap = |(index, row): (usize, &StyledLine)| {
                row.wrap(width).into_iter().map(move |line| (index, line))
            };
            layout.lines = self.rows.iter().enumerate().flat_map(wrap).collect();
            layout.top = start_of(&layout.lines, first);
        }
        if let Some(line) = layout.wanted.take().map(|row| start_of(&layout.lines, row))
            && !(layout.top..layout.top + height * 3 / 4).contains(&line)
        {
            layout.top = line.saturating_sub(height / 3);
        }
        (layout.height, layout.top) = (
            height,
            layout.top.min(layout.lines.len().saturating_sub(height)),
        );
        let lines = layout
            .lines
            .iter()
            .skip(layout.top)
            .take(height)
            .cloned()
            .collect();
        PagerViewport {
            lines,
            top: layout.top,
            total_lines: layout.lines.len(),
        }
    }

    pub fn wrapped_height(&self, width: usize) -> usize {
        self.rows.iter().map(|row| row.wrap(width).len()).sum()
    }
}
