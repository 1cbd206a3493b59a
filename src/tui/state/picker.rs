//! The scenarios to choose from.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::{Awaited, Cursor, Field};
use crate::problem::Result;
use crate::scenario::{Broken, Entry, Suite};

/// Where the cursor starts: the quickest way to a first verdict.
const FIRST: &str = "s01-hello";

#[derive(Default)]
pub struct Picker {
    pub suite: Awaited<Arc<Suite>>,
    pub filter: Field,
    pub marked: BTreeSet<String>,
    pub cursor: Cursor,
    /// Indices into the suite's entries, followed by its broken files.
    shown: Vec<usize>,
}

#[derive(Clone, Copy)]
pub enum Item<'a> {
    Scenario(&'a Entry),
    Broken(&'a Broken),
}

impl<'a> Item<'a> {
    fn at(suite: &'a Suite, index: usize) -> Option<Self> {
        let broken = || suite.broken.get(index - suite.entries.len()).map(Self::Broken);
        suite.entries.get(index).map(Self::Scenario).or_else(broken)
    }

    pub fn id(self) -> Cow<'a, str> {
        match self {
            Self::Scenario(entry) => Cow::from(&entry.scenario.id),
            Self::Broken(Broken { id: Some(id), .. }) => Cow::from(id),
            Self::Broken(broken) => broken.path.file_stem().unwrap_or_default().to_string_lossy(),
        }
    }

    /// A broken file's is its first flaw.
    pub fn description(self) -> &'a str {
        match self {
            Self::Scenario(entry) => entry.scenario.description.as_deref().unwrap_or_default(),
            Self::Broken(broken) => broken.flaws.first().map_or("", |flaw| &flaw.what),
        }
    }

    /// `None` for a shipped scenario.
    pub fn path(self) -> Option<&'a Path> {
        match self {
            Self::Scenario(entry) => entry.source.path(),
            Self::Broken(broken) => Some(&broken.path),
        }
    }
}

impl Picker {
    pub fn suite(&self) -> Option<&Arc<Suite>> {
        self.suite.as_ref()?.as_ref().ok()
    }

    pub fn items(&self) -> Vec<Item<'_>> {
        self.shown.iter().filter_map(|index| Item::at(self.suite()?, *index)).collect()
    }

    pub fn selected(&self) -> Option<Item<'_>> {
        Item::at(self.suite()?, *self.shown.get(self.cursor.index)?)
    }

    pub fn load(&mut self, suite: Result<Suite>) {
        let selected = self.selected().map_or_else(|| FIRST.to_owned(), |item| item.id().into_owned());
        if let Ok(suite) = &suite {
            let is_broken = |id: &String| suite.broken.iter().any(|broken| broken.id.as_ref() == Some(id));
            self.marked.retain(|id| suite.get(id).is_some() || is_broken(id));
        }
        self.suite = Some(suite.map(Arc::new));
        self.show(&selected);
    }

    pub fn refilter(&mut self) {
        let selected = self.selected().map(|item| item.id().into_owned()).unwrap_or_default();
        self.cursor.index = 0;
        self.show(&selected);
    }

    fn show(&mut self, selected: &str) {
        let matches = self.filter.matcher();
        let all = (0..).map_while(|index| Some((index, Item::at(self.suite()?, index)?)));
        let mut items: Vec<_> = all.filter(|(_, item)| matches(&[&item.id(), item.description()])).collect();
        items.sort_by_key(|(_, item)| item.id());
        let found = items.iter().position(|(_, item)| item.id() == selected);
        self.shown = items.into_iter().map(|(index, _)| index).collect();
        self.cursor.keep(found, self.shown.len());
    }
}
