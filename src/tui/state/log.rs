//! The lines of a run's file, and the one that is being read.

use std::path::PathBuf;

use super::{Awaited, Cursor, Field, Record, Target};
use crate::base::problem::Result;
use crate::engine::runner::LiveLog;
use crate::store::SavedRun;

/// Which lines of which runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub runs: Vec<PathBuf>,
    pub file: &'static str,
    pub action: Option<String>,
    pub target: Option<Target>,
    /// The log of a run that is still going on.
    pub live: Option<LiveLog>,
}

impl Excerpt {
    pub fn of(runs: Vec<PathBuf>, file: &'static str) -> Self {
        Self {
            runs,
            file,
            action: None,
            target: None,
            live: None,
        }
    }
}

/// The lines of some logs, without their text.
#[derive(Debug, Default)]
pub struct Index {
    pub runs: Vec<SavedRun>,
    pub lines: Vec<LogLine>,
    /// More than `lines` holds, of a huge file.
    pub total: usize,
}

/// One event in the list.
#[derive(Debug)]
pub struct LogLine {
    /// An index into [`Index::runs`].
    pub run: usize,
    pub number: usize,
    pub time: Box<str>,
    pub action: Box<str>,
    pub summary: Box<str>,
}

/// The list of events, and the one that is read.
pub struct LogPage {
    pub excerpt: Excerpt,
    pub index: Awaited<Index>,
    pub filter: Field,
    pub cursor: Cursor,
    /// The keys go to the event, not to the list.
    pub reading: bool,
    /// Going back from the event leads to the list, not out of the page.
    pub from_list: bool,
    pub record: Awaited<Record>,
    pub search: Field,
    shown: Vec<usize>,
}

impl LogPage {
    pub fn new(excerpt: Excerpt) -> Self {
        Self {
            reading: excerpt.target.is_some(),
            from_list: excerpt.target.is_none(),
            excerpt,
            index: None,
            filter: Field::default(),
            cursor: Cursor::default(),
            record: None,
            search: Field::default(),
            shown: Vec::new(),
        }
    }

    pub fn index(&self) -> Option<&Index> {
        self.index.as_ref()?.as_ref().ok()
    }

    pub fn record_mut(&mut self) -> Option<&mut Record> {
        self.record.as_mut()?.as_mut().ok()
    }

    pub fn count(&self) -> usize {
        self.shown.len()
    }

    pub fn get(&self, at: usize) -> Option<&LogLine> {
        self.index()?.lines.get(*self.shown.get(at)?)
    }

    pub fn selected(&self) -> Option<&LogLine> {
        self.get(self.cursor.index)
    }

    pub fn load(&mut self, index: Result<Index>) {
        self.index = Some(index);
        self.refilter();
        let target = self.excerpt.target.as_ref().map(|target| target.line);
        let found = (0..self.count()).find(|at| self.get(*at).map(|line| line.number) == target);
        self.cursor.keep(found, self.count());
    }

    pub fn refilter(&mut self) {
        let (matches, selected) = (
            self.filter.matcher(),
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
