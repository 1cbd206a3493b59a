//! The lines of a run's file, and the one that is being read.

use std::path::PathBuf;

use super::{JsonViewerState, ListCursor, LogJumpTarget, PendingResult, TextInputState};
use crate::base::error::Result;
use crate::engine::events::LiveLogBuffer;
use crate::store::SavedRun;

/// Which lines of which runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogPageQuery {
    pub runs: Vec<PathBuf>,
    pub file: &'static str,
    pub action: Option<String>,
    pub target: Option<LogJumpTarget>,
    /// The log of a run that is still going on.
    pub live_log: Option<LiveLogBuffer>,
}

impl LogPageQuery {
    pub fn new(runs: Vec<PathBuf>, file: &'static str) -> Self {
        Self {
            runs,
            file,
            action: None,
            target: None,
            live_log: None,
        }
    }
}

/// The lines of some logs, without their text.
#[derive(Debug, Default)]
pub struct LogPageIndex {
    pub runs: Vec<SavedRun>,
    pub lines: Vec<LogIndexEntry>,
    /// More than `lines` holds, of a huge file.
    pub total_lines: usize,
}

/// One event in the list.
#[derive(Debug)]
pub struct LogIndexEntry {
    /// An index into [`Index::runs`].
    pub run_index: usize,
    pub line_number: usize,
    pub time: Box<str>,
    pub action: Box<str>,
    pub summary: Box<str>,
}

/// The list of events, and the one that is read.
pub struct LogPageState {
    pub query: LogPageQuery,
    pub index: PendingResult<LogPageIndex>,
    pub filter: TextInputState,
    pub cursor: ListCursor,
    /// The keys go to the event, not to the list.
    pub is_viewer_focused: bool,
    /// Going back from the event leads to the list, not out of the page.
    pub returns_to_list: bool,
    pub viewer: PendingResult<JsonViewerState>,
    pub search: TextInputState,
    shown: Vec<usize>,
}

impl LogPageState {
    pub fn new(excerpt: LogPageQuery) -> Self {
        Self {
            is_viewer_focused: excerpt.target.is_some(),
            returns_to_list: excerpt.target.is_none(),
            query: excerpt,
            index: None,
            filter: TextInputState::default(),
            cursor: ListCursor::default(),
            viewer: None,
            search: TextInputState::default(),
            shown: Vec::new(),
        }
    }

    pub fn index(&self) -> Option<&LogPageIndex> {
        self.index.as_ref()?.as_ref().ok()
    }

    pub fn viewer_mut(&mut self) -> Option<&mut JsonViewerState> {
        self.viewer.as_mut()?.as_mut().ok()
    }

    pub fn visible_count(&self) -> usize {
        self.shown.len()
    }

    pub fn get(&self, at: usize) -> Option<&LogIndexEntry> {
        self.index()?.lines.get(*self.shown.get(at)?)
    }

    pub fn selected(&self) -> Option<&LogIndexEntry> {
        self.get(self.cursor.index)
    }

    pub fn load(&mut self, index: Result<LogPageIndex>) {
        self.index = Some(index);
        self.refilter();
        let target = self.query.target.as_ref().map(|target| target.line);
        let found = (0..self.visible_count())
            .find(|at| self.get(*at).map(|line| line.line_number) == target);
        self.cursor.restore_selection(found, self.visible_count());
    }

    pub fn refilter(&mut self) {
        let (matches, selected) = (
            self.filter.word_matcher(),
            self.shown.get(self.cursor.index).copied(),
        );
        let lines = self.index().map_or(&[][..], |index| &index.lines);
        self.shown = (0..lines.len())
            .filter(|at| matches(&[&lines[*at].action, &lines[*at].summary]))
            .collect();
        self.cursor.index = selected
            .and_then(|selected| self.shown.binary_search(&selected).ok())
            .unwrap_or(0);
    }
}
