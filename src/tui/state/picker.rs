//! The scenarios to choose from.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::{ListCursor, PendingResult, TextInputState};
use crate::agent::AgentName;
use crate::base::error::Result;
use crate::format::record::CollectionMode;
use crate::format::scenario::{InstallSettings, InvalidSuiteFile, ScenarioEntry, ScenarioSuite};

/// Where the cursor starts: the quickest way to a first verdict.
const FIRST: &str = "s01-hello";

/// The Scenarios pane.
#[derive(Default)]
pub struct ScenarioPickerState {
    pub suite: PendingResult<Arc<ScenarioSuite>>,
    pub filter: TextInputState,
    pub marked: BTreeSet<String>,
    pub cursor: ListCursor,
    /// Indices into the suite's entries, followed by its broken files.
    shown: Vec<usize>,
    /// All of those in the list's order, and the text by which each is found.
    order: Vec<usize>,
    texts: Vec<String>,
}

/// A scenario, or a file that should have been one.
#[derive(Clone, Copy)]
pub enum ScenarioPickerItem<'a> {
    Scenario(&'a ScenarioEntry),
    Broken(&'a InvalidSuiteFile),
}

/// The headings of the list, in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum ScenarioPickerGroup {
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

impl<'a> ScenarioPickerItem<'a> {
    pub fn group(self) -> ScenarioPickerGroup {
        let Self::Scenario(ScenarioEntry {
            scenario, source, ..
        }) = self
        else {
            return ScenarioPickerGroup::Broken;
        };
        let is_for_others = !scenario.agents.is_empty()
            && !scenario
                .agents
                .iter()
                .any(|name| name == AgentName::default().as_str());
        let groups = [
            (source.path().is_some(), ScenarioPickerGroup::Own),
            (
                scenario.stand_in.is_some() || is_for_others,
                ScenarioPickerGroup::OtherAgents,
            ),
            (
                scenario.needs_real_beacon() || scenario.operations().next().is_some(),
                ScenarioPickerGroup::Commands,
            ),
            (
                scenario
                    .install
                    .as_ref()
                    .is_some_and(InstallSettings::has_probes),
                ScenarioPickerGroup::Installs,
            ),
            (
                scenario.conversation().is_interactive(),
                ScenarioPickerGroup::Conversations,
            ),
            (
                scenario.default_mode() == CollectionMode::System,
                ScenarioPickerGroup::Hooks,
            ),
        ];
        groups
            .into_iter()
            .find(|(fits, _)| *fits)
            .map_or(ScenarioPickerGroup::Sessions, |(_, group)| group)
    }

    fn at(suite: &'a ScenarioSuite, index: usize) -> Option<Self> {
        let broken = || {
            suite
                .invalid_files
                .get(index - suite.entries.len())
                .map(Self::Broken)
        };
        suite.entries.get(index).map(Self::Scenario).or_else(broken)
    }

    pub fn id(self) -> Cow<'a, str> {
        match self {
            Self::Scenario(entry) => Cow::from(&entry.scenario.id),
            Self::Broken(broken) => crate::engine::jobs::select::listed_id(broken),
        }
    }

    /// A broken file's is its first flaw.
    pub fn description(self) -> &'a str {
        match self {
            Self::Scenario(entry) => entry.scenario.description.as_deref().unwrap_or_default(),
            Self::Broken(broken) => broken.errors.first().map_or("", |flaw| &flaw.message),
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

impl ScenarioPickerState {
    pub fn suite(&self) -> Option<&Arc<ScenarioSuite>> {
        self.suite.as_ref()?.as_ref().ok()
    }

    pub fn visible_items(&self) -> Vec<ScenarioPickerItem<'_>> {
        self.shown
            .iter()
            .filter_map(|index| ScenarioPickerItem::at(self.suite()?, *index))
            .collect()
    }

    pub fn selected(&self) -> Option<ScenarioPickerItem<'_>> {
        ScenarioPickerItem::at(self.suite()?, *self.shown.get(self.cursor.index)?)
    }

    pub fn load(&mut self, suite: Result<ScenarioSuite>) {
        let selected = self
            .selected()
            .map_or_else(|| FIRST.to_owned(), |item| item.id().into_owned());
        if let Ok(suite) = &suite {
            let is_broken = |id: &String| {
                suite
                    .invalid_files
                    .iter()
                    .any(|broken| broken.id.as_ref() == Some(id))
            };
            self.marked
                .retain(|id| suite.get(id).is_some() || is_broken(id));
        }
        self.suite = Some(suite.map(Arc::new));
        let mut all: Vec<_> = (0..)
            .map_while(|index| Some((index, ScenarioPickerItem::at(self.suite()?, index)?)))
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
    pub fn select_by_id(&mut self, id: &str) {
        if self.selected().is_none_or(|item| item.id() != id) {
            let found = self.visible_items().iter().position(|item| item.id() == id);
            self.cursor.restore_selection(found, self.shown.len());
        }
    }

    /// The scenarios that the user has singled out: the marked ones, or else those of a filter. None means all.
    pub fn marked_or_filtered_ids(&self) -> Vec<String> {
        match (self.marked.is_empty(), self.filter.is_empty()) {
            (false, _) => self.marked.iter().cloned().collect(),
            (true, false) => self
                .visible_items()
                .into_iter()
                .map(|item| item.id().into_owned())
                .collect(),
            (true, true) => Vec::new(),
        }
    }

    fn show(&mut self, selected: &str) {
        self.shown = self
            .filter
            .matching_indices(&self.texts)
            .into_iter()
            .map(|found| self.order[found])
            .collect();
        self.cursor.restore_selection(None, self.shown.len());
        self.select_by_id(selected);
    }
}
