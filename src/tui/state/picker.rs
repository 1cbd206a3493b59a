//! The scenarios to choose from.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::{Awaited, Cursor, Field};
use crate::agent::AgentName;
use crate::base::problem::Result;
use crate::format::record::Via;
use crate::format::scenario::{Broken, Entry, Install, Suite};

/// Where the cursor starts: the quickest way to a first verdict.
const FIRST: &str = "s01-hello";

/// The Scenarios pane.
#[derive(Default)]
pub struct Picker {
    pub suite: Awaited<Arc<Suite>>,
    pub filter: Field,
    pub marked: BTreeSet<String>,
    pub cursor: Cursor,
    /// Indices into the suite's entries, followed by its broken files.
    shown: Vec<usize>,
    /// All of those in the list's order, and the text by which each is found.
    order: Vec<usize>,
    texts: Vec<String>,
}

/// A scenario, or a file that should have been one.
#[derive(Clone, Copy)]
pub enum Item<'a> {
    Scenario(&'a Entry),
    Broken(&'a Broken),
}

/// The headings of the list, in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Group {
    #[strum(serialize = "Broken files")]
    Broken,
    #[strum(serialize = "Your own")]
    Own,
    Sessions,
    Conversations,
    Hooks,
    Installs,
    #[strum(serialize = "Commands and forwarding")]
    Commands,
    #[strum(serialize = "Other agents")]
    OtherAgents,
}

impl<'a> Item<'a> {
    pub fn group(self) -> Group {
        let Self::Scenario(Entry {
            scenario, source, ..
        }) = self
        else {
            return Group::Broken;
        };
        let is_for_others = !scenario.agents.is_empty()
            && !scenario
                .agents
                .iter()
                .any(|name| name == AgentName::default().as_str());
        let groups = [
            (source.path().is_some(), Group::Own),
            (
                scenario.stand_in.is_some() || is_for_others,
                Group::OtherAgents,
            ),
            (
                scenario.needs_beacon() || scenario.operations().next().is_some(),
                Group::Commands,
            ),
            (
                scenario.install.as_ref().is_some_and(Install::has_probes),
                Group::Installs,
            ),
            (
                scenario.conversation().needs_the_user(),
                Group::Conversations,
            ),
            (scenario.own_via() == Via::System, Group::Hooks),
        ];
        groups
            .into_iter()
            .find(|(fits, _)| *fits)
            .map_or(Group::Sessions, |(_, group)| group)
    }

    fn at(suite: &'a Suite, index: usize) -> Option<Self> {
        let broken = || {
            suite
                .broken
                .get(index - suite.entries.len())
                .map(Self::Broken)
        };
        suite.entries.get(index).map(Self::Scenario).or_else(broken)
    }

    pub fn id(self) -> Cow<'a, str> {
        match self {
            Self::Scenario(entry) => Cow::from(&entry.scenario.id),
            Self::Broken(Broken { id: Some(id), .. }) => Cow::from(id),
            Self::Broken(broken) => broken
                .path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy(),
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
        self.shown
            .iter()
            .filter_map(|index| Item::at(self.suite()?, *index))
            .collect()
    }

    pub fn selected(&self) -> Option<Item<'_>> {
        Item::at(self.suite()?, *self.shown.get(self.cursor.index)?)
    }

    pub fn load(&mut self, suite: Result<Suite>) {
        let selected = self
            .selected()
            .map_or_else(|| FIRST.to_owned(), |item| item.id().into_owned());
        if let Ok(suite) = &suite {
            let is_broken = |id: &String| {
                suite
                    .broken
                    .iter()
                    .any(|broken| broken.id.as_ref() == Some(id))
            };
            self.marked
                .retain(|id| suite.get(id).is_some() || is_broken(id));
        }
        self.suite = Some(suite.map(Arc::new));
        let mut all: Vec<_> = (0..)
            .map_while(|index| Some((index, Item::at(self.suite()?, index)?)))
            .collect();
        all.sort_by_cached_key(|(_, item)| (item.group(), item.id()));
        (self.order, self.texts) = all
            .into_iter()
            .map(|(index, item)| (index, format!("{} {}", item.id(), item.description())))
            .unzip();
        self.show(&selected);
    }

    pub fn refilter(&mut self) {
        let selected = self
            .selected()
            .map(|item| item.id().into_owned())
            .unwrap_or_default();
        self.cursor.index = 0;
        self.show(&selected);
    }

    /// Moves to a scenario, if the filter shows it.
    pub fn go_to(&mut self, id: &str) {
        if self.selected().is_none_or(|item| item.id() != id) {
            let found = self.items().iter().position(|item| item.id() == id);
            self.cursor.keep(found, self.shown.len());
        }
    }

    /// The scenarios that the user has singled out: the marked ones, or else those of a filter. None means all.
    pub fn singled_out(&self) -> Vec<String> {
        match (self.marked.is_empty(), self.filter.is_empty()) {
            (false, _) => self.marked.iter().cloned().collect(),
            (true, false) => self
                .items()
                .into_iter()
                .map(|item| item.id().into_owned())
                .collect(),
            (true, true) => Vec::new(),
        }
    }

    fn show(&mut self, selected: &str) {
        self.shown = self
            .filter
            .find_in(&self.texts)
            .into_iter()
            .map(|found| self.order[found])
            .collect();
        self.cursor.keep(None, self.shown.len());
        self.go_to(selected);
    }
}
