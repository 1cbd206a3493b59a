//! The state of the Scenarios pane, in which the user filters, marks and selects scenarios to run.
//!
//! The list shows the *suite*: the scenarios that are shipped in this program, and the user's own.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::{ListCursor, PendingResult, TextInputState};
use crate::agent::AgentName;
use crate::base::error::Result;
use crate::engine::jobs::select::{self, listed_id};
use crate::engine::settings::choices::RunChoices;
use crate::format::record::CollectionMode;
use crate::format::scenario::{
    InactiveScenario, InstallSettings, InvalidSuiteFile, SHIPPED_SUFFIX, ScenarioEntry,
    ScenarioSuite,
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
    /// Whether the scenarios that cannot run are listed under their line.
    pub is_unfolded: bool,
    /// The settings for which `skip_reasons` were worked out.
    settings: PickerSettings,
    /// Why each scenario cannot run with those settings, by its id.
    skip_reasons: BTreeMap<String, String>,
    /// The rows of the list, in the order shown.
    rows: Vec<PickerRow>,
    /// The item index of everything that is listed, sorted by group and then by id. A shipped scenario
    /// that runs along with the checkout's own of the same id shares that one's row.
    sorted_indices: Vec<usize>,
    /// The text that the filter searches for each item, in the order of `sorted_indices`.
    searchable_texts: Vec<String>,
}

/// What decides whether a scenario can run.
#[derive(Default)]
struct PickerSettings {
    choices: RunChoices,
    is_reference_collector: bool,
}

/// One row of the list.
#[derive(Clone, Copy)]
enum PickerRow {
    /// The item with this item index.
    Item(usize),
    /// The line that stands for this many scenarios that cannot run.
    Fold(usize),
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
    /// Scenarios that are disabled or unsupported, or that the current settings rule out.
    #[strum(serialize = "Cannot run")]
    CannotRun,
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
    fn group(self, suite: &ScenarioSuite) -> ScenarioPickerGroup {
        let entry = match self {
            Self::Scenario(entry) => entry,
            Self::Broken(_) => return ScenarioPickerGroup::Broken,
            Self::Inactive(_) => return ScenarioPickerGroup::CannotRun,
        };
        let scenario = &entry.scenario;
        let default_agent = AgentName::default().as_str();
        let supports_default_agent =
            scenario.agents.is_empty() || scenario.agents.iter().any(|name| name == default_agent);

        // Only the user's own scenarios have a path. `stand_in` holds payloads that replace the
        // agent, and `operations` are things done to Beacon before or after the session.
        let extends_shipped = suite.shipped_counterpart(&scenario.id).is_some();
        if entry.source.path().is_some() && !extends_shipped {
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

    /// Returns the item of each row, which is `None` for the line that folds what cannot run.
    pub fn visible_items(&self) -> Vec<Option<ScenarioPickerItem<'_>>> {
        self.rows.iter().map(|row| self.item_of_row(*row)).collect()
    }

    fn item_of_row(&self, row: PickerRow) -> Option<ScenarioPickerItem<'_>> {
        match row {
            PickerRow::Item(index) => self.item(index),
            PickerRow::Fold(_) => None,
        }
    }

    /// Returns how many scenarios the folded line stands for.
    pub fn folded_count(&self) -> usize {
        for row in &self.rows {
            if let PickerRow::Fold(count) = row {
                return *count;
            }
        }
        0
    }

    /// Returns the items that cannot run with the current settings.
    pub fn items_that_cannot_run(&self) -> impl Iterator<Item = ScenarioPickerItem<'_>> {
        self.listed_items()
            .filter(|item| self.group_of(*item) == ScenarioPickerGroup::CannotRun)
    }

    fn listed_items(&self) -> impl Iterator<Item = ScenarioPickerItem<'_>> {
        self.sorted_indices
            .iter()
            .filter_map(|index| self.item(*index))
    }

    /// Returns why a scenario cannot run with the current settings, or `None` if it can.
    pub fn skip_reason(&self, id: &str) -> Option<&str> {
        self.skip_reasons.get(id).map(String::as_str)
    }

    /// Returns the heading under which an item is listed.
    pub fn group_of(&self, item: ScenarioPickerItem<'_>) -> ScenarioPickerGroup {
        let is_skipped = matches!(item, ScenarioPickerItem::Scenario(entry)
            if self.skip_reasons.contains_key(&entry.scenario.id));
        match self.loaded_suite() {
            Some(suite) if !is_skipped => item.group(suite),
            _ => ScenarioPickerGroup::CannotRun,
        }
    }

    /// Returns an item's description, or that of its shipped counterpart if it has none.
    pub fn description_of<'a>(&'a self, item: ScenarioPickerItem<'a>) -> &'a str {
        if !item.description().is_empty() {
            return item.description();
        }
        let suite = self.loaded_suite();
        let counterpart = suite.and_then(|suite| suite.shipped_counterpart(&item.id()));
        counterpart.map_or("", |entry| {
            ScenarioPickerItem::Scenario(entry).description()
        })
    }

    /// Returns the id of the row that stands for a scenario.
    pub fn row_id<'i>(&self, scenario_id: &'i str) -> &'i str {
        let own_id = scenario_id.strip_suffix(SHIPPED_SUFFIX);
        let has_row = |id: &&str| {
            let suite = self.loaded_suite();
            suite.is_some_and(|suite| suite.get(id).is_some()) && self.skip_reason(id).is_none()
        };
        own_id.filter(has_row).unwrap_or(scenario_id)
    }

    /// Returns the ids of the scenarios that these rows stand for.
    pub fn with_shipped_counterparts(&self, row_ids: Vec<String>) -> Vec<String> {
        let mut ids = Vec::new();
        for row_id in row_ids {
            let counterpart = self
                .loaded_suite()
                .and_then(|suite| suite.shipped_counterpart(&row_id))
                .map(|entry| entry.scenario.id.clone())
                .filter(|id| self.row_id(id) == row_id);
            ids.push(row_id);
            ids.extend(counterpart);
        }
        ids
    }

    /// Returns the ids of the scenarios that pass the filter. With no filter that is all of them, even
    /// the folded ones, so that a report says what was skipped.
    pub fn visible_ids(&self) -> Vec<String> {
        let items: Vec<ScenarioPickerItem<'_>> = if self.filter.is_empty() {
            self.listed_items().collect()
        } else {
            self.visible_items().into_iter().flatten().collect()
        };
        let row_ids = items.into_iter().map(|item| item.id().into_owned());
        self.with_shipped_counterparts(row_ids.collect())
    }

    /// Returns `None` if the list is empty, or the folded line is selected.
    pub fn selected(&self) -> Option<ScenarioPickerItem<'_>> {
        self.item_of_row(*self.rows.get(self.cursor.index)?)
    }

    pub fn is_fold_selected(&self) -> bool {
        matches!(self.rows.get(self.cursor.index), Some(PickerRow::Fold(_)))
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Shows or hides the scenarios that cannot run.
    pub fn toggle_fold(&mut self) {
        self.is_unfolded = !self.is_unfolded;
        self.apply_filter("");
    }

    /// Sorts the list again if the settings that decide what can run have changed.
    pub fn apply_settings(&mut self, choices: &RunChoices, is_reference_collector: bool) {
        let settings = &self.settings;
        if settings.choices == *choices && settings.is_reference_collector == is_reference_collector
        {
            return;
        }
        self.settings = PickerSettings {
            choices: choices.clone(),
            is_reference_collector,
        };
        let selected_id = self.selected_id().unwrap_or_default();
        self.sort_items();
        self.apply_filter(&selected_id);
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
            self.with_shipped_counterparts(self.marked_ids.iter().cloned().collect())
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

    /// Rebuilds `skip_reasons`, `sorted_indices` and `searchable_texts` from the suite.
    fn sort_items(&mut self) {
        let has_beacon = !self.settings.is_reference_collector;
        let mut skip_reasons = BTreeMap::new();
        for entry in self.loaded_suite().iter().flat_map(|suite| &suite.entries) {
            if let Some(reason) = select::skip_reason(entry, &self.settings.choices, has_beacon) {
                skip_reasons.insert(entry.scenario.id.clone(), reason);
            }
        }
        self.skip_reasons = skip_reasons;

        let mut items: Vec<_> = (0..)
            .map_while(|index| self.item(index))
            .enumerate()
            .collect();
        items.retain(|(_, item)| self.row_id(&item.id()) == item.id());
        items.sort_by_cached_key(|(_, item)| (self.group_of(*item), item.id()));

        let mut sorted_indices = Vec::new();
        let mut searchable_texts = Vec::new();
        for (index, item) in items {
            sorted_indices.push(index);
            searchable_texts.push(format!("{} {}", item.id(), self.description_of(item)));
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
        self.rows = matches
            .into_iter()
            .map(|position| PickerRow::Item(self.sorted_indices[position]))
            .collect();
        // What the user searches for is never folded away. Otherwise what cannot run comes last.
        let folded_count = self.items_that_cannot_run().count();
        if self.filter.is_empty() && folded_count > 0 {
            let fold_index = self.rows.len() - folded_count;
            self.rows.insert(fold_index, PickerRow::Fold(folded_count));
            if !self.is_unfolded {
                self.rows.truncate(fold_index + 1);
            }
        }
        self.cursor.restore_selection(None, self.rows.len());
        self.select_by_id(selected_id);
    }

    /// Moves the cursor to a scenario. If the filter hides that scenario, the cursor stays.
    pub fn select_by_id(&mut self, id: &str) {
        let id = self.row_id(id);
        if self.selected().is_some_and(|item| item.id() == id) {
            return;
        }
        let row = self
            .visible_items()
            .iter()
            .position(|item| item.is_some_and(|item| item.id() == id));
        self.cursor.restore_selection(row, self.rows.len());
    }
}
