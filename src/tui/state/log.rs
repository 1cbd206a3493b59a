//! The state of the Log page, which lists the lines of a run's JSON Lines file and shows the
//! selected line in a JSON viewer. The file is usually Beacon's log, whose lines are events.

use std::path::PathBuf;

use super::{JsonViewerState, ListCursor, LogJumpTarget, PendingResult, TextInputState};
use crate::base::error::Result;
use crate::engine::events::LiveLogBuffer;
use crate::store::SavedRun;

/// Which lines the Log page lists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogPageQuery {
    /// The folders of the runs.
    pub runs: Vec<PathBuf>,
    /// The name of the file to read in each of those folders.
    pub file: &'static str,
    /// The only type of event to list, such as `command.executed`, or `None` to list every line.
    pub action: Option<String>,
    /// The line to open in the viewer at once, or `None` to start in the list.
    pub target: Option<LogJumpTarget>,
    /// The log so far of a run that is in progress. If present, it is read instead of the file.
    pub live_log: Option<LiveLogBuffer>,
}

impl LogPageQuery {
    /// Returns a query for every line of `file` in each of `runs`.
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

/// The result of a [`LogPageQuery`]: a short summary of each line, without its full text.
#[derive(Debug, Default)]
pub struct LogPageIndex {
    /// The runs whose files were read.
    pub runs: Vec<SavedRun>,
    pub lines: Vec<LogIndexEntry>,
    /// The number of lines that matched the query. For a huge file, `lines` holds fewer.
    pub total_lines: usize,
}

/// The summary of one line, which is one row of the list.
#[derive(Debug)]
pub struct LogIndexEntry {
    /// The index of the line's run in [`LogPageIndex::runs`].
    pub run_index: usize,
    pub line_number: usize,
    /// The time of day as `HH:MM:SS`. It is empty for a line that is not a logged event.
    pub time: Box<str>,
    /// The type of the event or record.
    pub action: Box<str>,
    /// The start of the event's most informative field, or else of the line itself.
    pub summary: Box<str>,
}

/// The Log page's list and its JSON viewer.
pub struct LogPageState {
    pub query: LogPageQuery,
    pub index: PendingResult<LogPageIndex>,
    /// The words that a line's action or summary must contain for the line to be visible.
    pub filter: TextInputState,
    /// The position among the visible lines.
    pub cursor: ListCursor,
    /// Whether the keys go to the viewer and not to the list.
    pub is_viewer_focused: bool,
    /// Whether going back from the viewer focuses the list. Otherwise it closes the page.
    pub returns_to_list: bool,
    pub viewer: PendingResult<JsonViewerState>,
    /// The text to search for in the viewer.
    pub search: TextInputState,
    /// The indices in [`LogPageIndex::lines`] of the lines that pass the filter, in rising order.
    visible_indices: Vec<usize>,
}

impl LogPageState {
    /// Returns a page that is still loading. If the query has a target, the viewer has the focus.
    pub fn new(query: LogPageQuery) -> Self {
        let has_target = query.target.is_some();
        Self {
            query,
            index: None,
            filter: TextInputState::default(),
            cursor: ListCursor::default(),
            is_viewer_focused: has_target,
            returns_to_list: !has_target,
            viewer: None,
            search: TextInputState::default(),
            visible_indices: Vec::new(),
        }
    }

    /// Returns the index, or `None` if it is still loading or could not be built.
    pub fn loaded_index(&self) -> Option<&LogPageIndex> {
        self.index.as_ref()?.as_ref().ok()
    }

    /// Returns the number of lines that pass the filter.
    pub fn visible_count(&self) -> usize {
        self.visible_indices.len()
    }

    /// Returns the line in a row of the filtered list, or `None` if there is no such row.
    pub fn visible_entry(&self, row: usize) -> Option<&LogIndexEntry> {
        self.loaded_index()?
            .lines
            .get(*self.visible_indices.get(row)?)
    }

    pub fn selected(&self) -> Option<&LogIndexEntry> {
        self.visible_entry(self.cursor.index)
    }

    /// Returns the run that the selected line belongs to.
    pub fn selected_run(&self) -> Option<&SavedRun> {
        self.loaded_index()?.runs.get(self.selected()?.run_index)
    }

    /// Replaces the index, and selects the query's target line if it has one.
    pub fn load(&mut self, index: Result<LogPageIndex>) {
        self.index = Some(index);
        self.refilter();
        self.cursor
            .restore_selection(self.target_row(), self.visible_count());
    }

    /// Returns the row of the query's target line, or `None` if no such line is visible.
    fn target_row(&self) -> Option<usize> {
        let target = self.query.target.as_ref()?;
        (0..self.visible_count()).find(|row| {
            self.visible_entry(*row)
                .is_some_and(|entry| entry.line_number == target.line)
        })
    }

    /// Applies the filter. The cursor goes to the top unless the selected line is still visible.
    pub fn refilter(&mut self) {
        let selected_index = self.visible_indices.get(self.cursor.index).copied();

        let matches_words = self.filter.word_matcher();
        self.visible_indices.clear();
        if let Some(Ok(index)) = &self.index {
            for (line_index, entry) in index.lines.iter().enumerate() {
                if matches_words(&[&entry.action, &entry.summary]) {
                    self.visible_indices.push(line_index);
                }
            }
        }

        self.cursor.index = selected_index
            .and_then(|line_index| self.visible_indices.binary_search(&line_index).ok())
            .unwrap_or(0);
    }

    /// Moves the viewer to the first row that contains the search text.
    pub fn go_to_first_search_match(&mut self) {
        if let Some(Ok(viewer)) = &mut self.viewer {
            viewer.go_to_first_match(self.search.text());
        }
    }
}
