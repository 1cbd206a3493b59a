//! A bounded buffer of the latest lines of some output that is still growing, like `tail -f`.

use std::collections::VecDeque;

use super::cursor::index_after_motion;
use crate::base::progress::ProgressUpdate;
use crate::base::text::truncate_to_width;
use crate::tui::keys::CursorMotion;
use crate::tui::styling::{StyleRole, StyledLine};

/// The most rows that are kept.
const MAX_ROWS: usize = 1000;
/// The width at which a line of progress output is cut.
const MAX_LINE_WIDTH: usize = 1000;
/// The size of a page for scrolling, in rows.
const PAGE_SIZE: usize = 10;

/// The latest output of a build, a fix or an agent's session.
#[derive(Clone, Debug, Default)]
pub struct OutputTailState {
    /// The latest rows, oldest first.
    pub rows: VecDeque<StyledLine>,
    /// How many earlier rows were discarded to make room.
    pub dropped_rows: usize,
    /// How far the user has scrolled back from the last row. At 0, the view follows new rows.
    pub rows_from_end: usize,
    /// The download to show as a progress bar. The next row of output removes it.
    pub download: Option<DownloadProgressState>,
}

/// How far a download has got.
#[derive(Clone, Debug)]
pub struct DownloadProgressState {
    /// The name of what is being downloaded.
    pub label: String,
    pub done_bytes: u64,
    /// The size of the download, or `None` if it is not known.
    pub total_bytes: Option<u64>,
}

impl OutputTailState {
    /// Adds a row at the end, and discards the oldest row if the buffer is full.
    pub fn push(&mut self, row: StyledLine) {
        if self.rows.len() == MAX_ROWS {
            self.rows.pop_front();
            self.dropped_rows += 1;
        }
        self.rows.push_back(row);
        self.download = None;

        // A user who has scrolled back keeps seeing the same rows.
        if self.rows_from_end > 0 {
            self.scroll_by(CursorMotion::Up);
        }
    }

    /// Adds a line of output, or updates the download's progress bar.
    pub fn apply_progress(&mut self, update: ProgressUpdate) {
        match update {
            ProgressUpdate::Line { text } => {
                let text = truncate_to_width(&text, MAX_LINE_WIDTH);
                self.push(StyledLine::new(StyleRole::Muted, text));
            }
            ProgressUpdate::Transfer { what, done, total } => {
                self.download = Some(DownloadProgressState {
                    label: what,
                    done_bytes: done,
                    total_bytes: total,
                });
            }
        }
    }

    pub fn scroll_by(&mut self, motion: CursorMotion) {
        let last_row = self.rows.len().saturating_sub(1);
        let bottom_row = last_row.saturating_sub(self.rows_from_end);
        let new_bottom_row = index_after_motion(bottom_row, motion, PAGE_SIZE, last_row);
        self.rows_from_end = last_row - new_bottom_row;
    }

    /// Returns a copy of the rows, preceded by a note on the discarded ones if there were any.
    pub fn all_rows(&self) -> Vec<StyledLine> {
        let mut rows = Vec::new();
        if self.dropped_rows > 0 {
            let note = format!("… {} earlier lines", self.dropped_rows);
            rows.push(StyledLine::new(StyleRole::Muted, note));
        }
        rows.extend(self.rows.iter().cloned());
        rows
    }
}
