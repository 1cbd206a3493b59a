//! Text that wraps and scrolls.

use std::cell::RefCell;

use super::cursor::moved;
use crate::tui::keys::Motion;
use crate::tui::look::Row;

/// Text that wraps and scrolls.
#[derive(Clone, Debug, Default)]
pub struct Pager {
    rows: Vec<Row>,
    /// Only drawing knows the size, so it keeps this.
    layout: RefCell<Layout>,
}

/// A pager's text as it was last wrapped.
#[derive(Clone, Debug, Default)]
struct Layout {
    width: Option<usize>,
    height: usize,
    /// Each with the index of its row.
    lines: Vec<(usize, Row)>,
    top: usize,
    /// A row to bring into view.
    wanted: Option<usize>,
}

/// What shows of a pager.
pub struct Window {
    /// Each with the index of its row.
    pub lines: Vec<(usize, Row)>,
    pub top: usize,
    pub length: usize,
}

impl Pager {
    pub fn new(rows: Vec<Row>) -> Self {
        Self {
            rows,
            layout: RefCell::default(),
        }
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn text(&self) -> String {
        self.rows
            .iter()
            .map(|row| row.plain().trim_end().to_owned())
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn step(&mut self, motion: Motion) {
        let layout = self.layout.get_mut();
        layout.top = moved(
            layout.top,
            motion,
            layout.height,
            layout.lines.len().saturating_sub(layout.height),
        );
    }

    pub fn reveal(&mut self, row: usize) {
        self.layout.get_mut().wanted = Some(row);
    }

    pub fn window(&self, width: usize, height: usize) -> Window {
        let layout = &mut *self.layout.borrow_mut();
        let start_of =
            |lines: &[(usize, Row)], row| lines.partition_point(|(index, _)| *index < row);
        if layout.width.replace(width) != Some(width) {
            let first = layout.lines.get(layout.top).map_or(0, |(index, _)| *index);
            let wrap = |(index, row): (usize, &Row)| {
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
        Window {
            lines,
            top: layout.top,
            length: layout.lines.len(),
        }
    }

    pub fn height_at(&self, width: usize) -> usize {
        self.rows.iter().map(|row| row.wrap(width).len()).sum()
    }
}
