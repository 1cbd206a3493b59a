//! The last lines of something that is still being written.

use std::collections::VecDeque;

use super::cursor::index_after_motion;
use crate::base::progress::ProgressUpdate;
use crate::base::text::truncate_to_width;
use crate::tui::keys::CursorMotion;
use crate::tui::styling::{StyleRole, StyledLine};

const KEPT: usize = 1000;
const PAGE: usize = 10;

/// The latest lines of a build or a session.
#[derive(Clone, Debug, Default)]
pub struct OutputTailState {
    pub rows: VecDeque<StyledLine>,
    /// How many earlier rows are no longer held.
    pub dropped_rows: usize,
    /// How far the user has scrolled from the end. At 0 the end is followed.
    pub rows_from_end: usize,
    pub download: Option<DownloadProgressState>,
}

/// A download that is under way.
#[derive(Clone, Debug)]
pub struct DownloadProgressState {
    pub label: String,
    pub done_bytes: u64,
    pub total_bytes: Option<u64>,
}

impl OutputTailState {
    pub fn push(&mut self, row: StyledLine) {
        if self.rows.len() == KEPT {
            self.rows.pop_front();
            self.dropped_rows += 1;
        }
        self.rows.push_back(row);
        self.download = None;
        if self.rows_from_end > 0 {
            self.scroll_by(CursorMotion::Up);
        }
    }

    pub fn apply_progress(&mut self, update: ProgressUpdate) {
        match update {
            ProgressUpdate::Line { text } => self.push(StyledLine::new(
                StyleRole::Muted,
                truncate_to_width(&text, 1000),
            )),
            ProgressUpdate::Transfer { what, done, total } => {
                self.download = Some(DownloadProgressState {
                    label: what,
                    done_bytes: done,
                    total_bytes: total,
                })
            }
        }
    }

    pub fn scroll_by(&mut self, motion: CursorMotion) {
        let last = self.rows.len().saturating_sub(1);
        self.rows_from_end =
            last - index_after_motion(last.saturating_sub(self.rows_from_end), motion, PAGE, last);
    }

    pub fn all_rows(&self) -> Vec<StyledLine> {
        let note = (self.dropped_rows > 0).then(|| {
            StyledLine::new(
                StyleRole::Muted,
                format!("… {} earlier lines", self.dropped_rows),
            )
        });
        note.into_iter().chain(self.rows.iter().cloned()).collect()
    }
}
