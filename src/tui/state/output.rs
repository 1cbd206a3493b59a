//! The last lines of something that is still being written.

use std::collections::VecDeque;

use super::cursor::moved;
use crate::base::progress::Update;
use crate::base::text::clip;
use crate::tui::keys::Motion;
use crate::tui::look::{Role, Row};

const KEPT: usize = 1000;
const PAGE: usize = 10;

/// The latest lines of a build or a session.
#[derive(Clone, Debug, Default)]
pub struct Output {
    pub rows: VecDeque<Row>,
    /// How many earlier rows are no longer held.
    pub dropped: usize,
    /// How far the user has scrolled from the end. At 0 the end is followed.
    pub back: usize,
    pub transfer: Option<Transfer>,
}

/// A download that is under way.
#[derive(Clone, Debug)]
pub struct Transfer {
    pub what: String,
    pub done: u64,
    pub total: Option<u64>,
}

impl Output {
    pub fn push(&mut self, row: Row) {
        if self.rows.len() == KEPT {
            self.rows.pop_front();
            self.dropped += 1;
        }
        self.rows.push_back(row);
        self.transfer = None;
        if self.back > 0 {
            self.step(Motion::Up);
        }
    }

    pub fn take(&mut self, update: Update) {
        match update {
            Update::Line { text } => self.push(Row::of(Role::Muted, clip(&text, 1000))),
            Update::Transfer { what, done, total } => {
                self.transfer = Some(Transfer { what, done, total })
            }
        }
    }

    pub fn step(&mut self, motion: Motion) {
        let last = self.rows.len().saturating_sub(1);
        self.back = last - moved(last.saturating_sub(self.back), motion, PAGE, last);
    }

    pub fn all(&self) -> Vec<Row> {
        let note = (self.dropped > 0)
            .then(|| Row::of(Role::Muted, format!("… {} earlier lines", self.dropped)));
        note.into_iter().chain(self.rows.iter().cloned()).collect()
    }
}
