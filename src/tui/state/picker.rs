//! The state of the Scenarios pane, in which the user filters, marks and selects scenarios to run.
//!
//! The list shows the *suite*: the scenarios that are shipped in this program, and the user's own.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::{ListCursor, PendingResult, TextInputState};
use crate::agent::AgentName;
use crate::base::error::Result;
use crate::engine::jobs::select::listed_id;
use crate::format::record::CollectionMode;
use crate::format::scenario::{
    InactiveScenario, InstallSettings, InvalidSuiteFile, ScenarioEntry, ScenarioSuite,
};

/// The scenario that is selected at startup, because it is the quickest way to a first verdict.
const INITIAL_SCENARIO_ID: &str = "s01-hello";

/// The list of scenarios, with the user's filter, marks and position.
///
/// An *item index* numbers the suite's scenarios first, then its invalid files, and then its
/// inactive scenarios. With 10 scenarios, index 10 is the first invalid file.
#[derive(Default)]
pub struct ScenarioPickerState {
    pub suite: PendingResult<Arc<ScenarioSuite>>,
    pub filter: TextInputState,
    /// The ids of the scenarios that the user has marked.
    pub marked_ids: BTreeSet<String>,
    /// The position among the visible items.
    pub cursor: ListCursor,
    /// The item indices of the items that pass the filter, in the order shown.
    visible_indices: Vec<usize>,
    /// Every item index, sorted by group and then by id.
    sorted_indices: Vec<usize>,
    /// The text that the filter searches for each item, in the order of `sorted_indices`.
    searchable_texts: Vec<String>,
}

/// One item of the list.
#[derive(Clone, Copy)]
pub enum ScenarioPickerItem<'a> {
    Scenario(&'a ScenarioEntry),
    /// A file of the suite that has errors, and so cannot run.
    Broken(&'a InvalidSuiteFile),
    /// A scenario that is disabled, or that has a key which we do not know.
    Inactive(&'a InactiveScenario),
}

/// A heading of the list. The variants are in the order in which the headings are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum ScenarioPickerGroup {
    #[strum(serialize = "Broken files")]
    Broken,
    #[strum(serialize = "Not run")]
    Inactive,
    /// Scenarios from the user's own files. The groups below hold only shipped scenarios.
    #[strum(serialize = "Your own")]
    Own,
    /// Scenarios that fit no other group.
    Sessions,
    /// Scenarios in which the user interacts with the agent after the first prompt.
    Conversations,
    /// Scenarios that install Beacon for the system by default. Only an installed Beacon has hooks,
    /// the programs that the agent calls around each step.
    Hooks,
    /// Scenarios with probes, which test Beacon's install after the agent's session.
    Installs,
    /// Scenarios that run Beacon's own commands or otherwise need a real Beacon and not our minimal
    /// substitute, the reference collector.
    #[strum(serialize = "Commands and forwarding")]
    Commands,
    /// Scenarios that are not for the default agent, or that send hand-written payloads instead of
    /// running any agent.
    #[strum(serialize = "Other agents")]
    OtherAgents,
    /// Scenarios that record what Beacon does, for a comparison. They run only if they are chosen.
    Snapshots,
}

impl<'a> ScenarioPickerItem<'a> {
    /// Returns the item with an item index, or `None` if the index is past the last item.
    fn from_index(suite: &'a ScenarioSuite, index: usize) -> Option<Self> {
        if let Some(entry) = suite.entries.get(index) {
            return Some(Self::Scenario(entry));
        }
        let index = index - suite.entries.len();
        if let Some(file) = suite.invalid_files.get(index) {
            return Some(Self::Broken(file));
        }
        let index = index - suite.invalid_files.len();
        suite.inactive.get(index).map(Self::Inactive)
    }

    /// Returns the heading under which the item is listed. If several fit, the first one that is
    /// tested below wins.
    pub fn group(self) -> ScenarioPickerGroup {
        let entry = match self {
            Self::Scenario(entry) => entry,
            Self::Broken(_) => return ScenarioPickerGroup::Broken,
            Self::Inactive(_) => return ScenarioPickerGroup::Inactive,
        };
        let scenario = &entry.scenario;
        let default_agent = AgentName::default().as_str();
        let supports_default_agent =
            scenario.agents.is_empty() || scenario.agents.iter().any(|name| name == default_agent);

        // Only the user's own scenarios have a path. `stand_in` holds payloads that replace the
        // agent, and `operations` are things done to Beacon before or after the session.
        if entry.source.path().is_some() {
            ScenarioPickerGroup::Own
        } else if scenario.snapshot.is_some() {
            ScenarioPickerGroup::Snapshots
        } else if scenario.stand_in.is_some() || !supports_default_agent {
            ScenarioPickerGroup::OtherAgents
        } else if scenario.needs_real_beacon() || scenario.operations().next().is_some() {
            ScenarioPickerGroup::Commands
        } else if scenario
            .install
            .as_ref()
            .is_some_and(InstallSettings::has_probes)
        {
            ScenarioPickerGroup::Installs
        } else if scenario.conversation().is_interactive() {
            ScenarioPickerGroup::Conversations
        } else if scenario.default_mode() == CollectionMode::System {
            ScenarioPickerGroup::Hooks
        } else {
            ScenarioPickerGroup::Sessions
        }
    }

    /// Returns the scenario's id, or the name under which a broken file is listed.
    pub fn id(self) -> Cow<'a, str> {
        match self {
            Self::Scenario(entry) => Cow::from(&entry.scenario.id),
            Self::Broken(file) => listed_id(file),
            Self::Inactive(inactive) => Cow::from(&inactive.id),
        }
    }

    /// Returns the scenario's description, a broken file's first error, or why it is inactive.
    pub fn description(self) -> &'a str {
        match self {
            Self::Scenario(entry) => entry.scenario.description.as_deref().unwrap_or_default(),
            Self::Broken(file) => file.errors.first().map_or("", |error| &error.message),
            Self::Inactive(inactive) => inactive.reason(),
        }
    }

    /// Returns the path of the item's file, or `None` for a scenario that ships in this program.
    pub fn path(self) -> Option<&'a Path> {
        match self {
            Self::Scenario(entry) => entry.source.path(),
            Self::Broken(file) => Some(&file.path),
            Self::Inactive(inactive) => Some(&inactive.path),
        }
    }
}

impl ScenarioPickerState {
    /// Returns the suite, or `None` if it is still loading or could not be loaded.
    pub fn loaded_suite(&self) -> Option<&Arc<ScenarioSuite>> {
        self.suite.as_ref()?.as_ref().ok()
    }

    /// Returns the items that pass the filter, in the order shown.
    pub fn visible_items(&self) -> Vec<ScenarioPickerItem<'_>> {
        self.visible_indices
            .iter()
            .filter_map(|index| self.item(*index))
            .collect()
    }

    /// Returns the ids of the items that pass the filter, in the order shown.
    pub fn visible_ids(&self) -> Vec<String> {
        self.visible_items()
            .into_iter()
            .map(|item| item.id().into_owned())
            .collect()
    }

    pub fn selected(&self) -> Option<ScenarioPickerItem<'_>> {
        self.item(*self.visible_indices.get(self.cursor.index)?)
    }

    fn selected_id(&self) -> Option<String> {
        Some(self.selected()?.id().into_owned())
    }

    fn item(&self, item_index: usize) -> Option<ScenarioPickerItem<'_>> {
        ScenarioPickerItem::from_index(self.loaded_suite()?, item_index)
    }

    /// Returns the ids of the marked scenarios, or else of those that pass the filter. With neither
    /// marks nor a filter it returns an empty list, which a request takes to mean all scenarios.
    pub fn marked_or_filtered_ids(&self) -> Vec<String> {
        if !self.marked_ids.is_empty() {
            self.marked_ids.iter().cloned().collect()
        } else if !self.filter.is_empty() {
            self.visible_ids()
        } else {
            Vec::new()
        }
    }

    /// Replaces the suite. The selection and the marks stay on the scenarios that still exist, even
    /// if their files have become invalid.
    pub fn load(&mut self, suite: Result<ScenarioSuite>) {
        let selected_id = self
            .selected_id()
            .unwrap_or_else(|| INITIAL_SCENARIO_ID.to_owned());
        if let Ok(suite) = &suite {
            self.marked_ids.retain(|id| {
                suite.get(id).is_some()
                    || suite.get_inactive(id).is_some()
                    || suite
                        .invalid_files
                        .iter()
                        .any(|file| file.id.as_ref() == Some(id))
            });
        }

        self.suite = Some(suite.map(Arc::new));
        self.sort_items();
        self.apply_filter(&selected_id);
    }

    /// Rebuilds `sorted_indices` and `searchable_texts` from the suite.
    fn sort_items(&mut self) {
        let mut items: Vec<_> = (0..)
            .map_while(|index| self.item(index))
            .enumerate()
            .collect();
        items.sort_by_cached_key(|(_, item)| (item.group(), item.id()));

        let mut sorted_indices = Vec::new();
        let mut searchable_texts = Vec::new();
        for (index, item) in items {
            sorted_indices.push(index);
            searchable_texts.push(format!("{} {}", item.id(), item.description()));
        }
        self.sorted_indices = sorted_indices;
        self.searchable_texts = searchable_texts;
    }

    /// Applies the filter after it has changed. The cursor goes to the top unless the selected item
    /// is still visible.
    pub fn refilter(&mut self) {
        let selected_id = self.selected_id().unwrap_or_default();
        self.cursor.index = 0;
        self.apply_filter(&selected_id);
    }

    /// Finds the visible items, and selects the one with `selected_id` if it is among them.
    /// Otherwise the cursor stays in its row, or moves up to the last row if the list has shrunk.
    fn apply_filter(&mut self, selected_id: &str) {
        let matches = self.filter.matching_indices(&self.searchable_texts);
        self.visible_indices = matches
            .into_iter()
            .map(|position| self.sorted_indices[position])
            .collect();
        self.cursor
            .restore_selection(None, self.visible_indices.len());
        self.select_by_id(selected_id);
    }

    /// Moves the cursor to a scenario. If the filter hides that scenario, the cursor stays.
    pub fn select_by_id(&mut self, id: &str) {
        if self.selected().is_some_and(|item| item.id() == id) {
            return;
        }
        let row = self.visible_items().iter().position(|item| item.id() == id);
        self.cursor
            .restore_selection(row, self.visible_indices.len());
    }
}
