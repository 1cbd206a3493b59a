//! The state of the History screen: the saved runs, the filters on them, and the user's marks.

use std::collections::{BTreeMap, HashMap};

use super::{JobDisplayState, ListCursor, RunListState, TextInputState};
use crate::base::error::{Result, UserError};
use crate::format::record::CollectionMode;
use crate::store::history::{self, RunHistoryEntry, SavedRunStatus};
use crate::store::verdict::VerdictOutcome;
use crate::tui::styling::StyleRole;

/// How many of the newest runs are searched for an identical entry before one is added. The running
/// batch and the file watcher both report each run, one soon after the other, and finding the
/// duplicate saves rebuilding the list. One that is missed merely replaces the first entry.
const DUPLICATE_SEARCH_LENGTH: usize = 64;

/// The name of a run or of a whole batch that the user has marked, for example to diff it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HistoryMark {
    Run(String),
    Batch(String),
}

impl HistoryMark {
    /// Whether `run` is the marked run, or belongs to the marked batch.
    pub fn covers(&self, run: &RunHistoryEntry) -> bool {
        match self {
            Self::Run(name) => run.name == *name,
            Self::Batch(name) => run.batch.as_ref() == Some(name),
        }
    }
}

/// How a run's outcome compares with other runs of the same scenario, agent and collection mode
/// (how Beacon is set up: `ci`, `user` or `system`).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HistoryAnnotation {
    /// The scenario both passed and failed in this run's batch. Runs of different batches are not
    /// compared, because the scenario or the known gaps (excused faults) may have been edited in
    /// between.
    Flaky,
    /// The previous run tested another Beacon build and had this other outcome.
    ChangedFrom(VerdictOutcome),
}

/// The list of saved runs and the user's place in it.
#[derive(Default)]
pub struct HistoryScreenState {
    /// All the saved runs, newest first. The next four fields are derived from this one.
    runs: Vec<RunHistoryEntry>,
    /// The indices in `runs` of the runs that pass the filters.
    visible_indices: Vec<usize>,
    /// The indices in `runs` of each scenario's judged runs, which are those with a verdict.
    judged_indices_by_scenario: HashMap<String, Vec<usize>>,
    /// The annotation of each run that has one, by its index in `runs`.
    annotations: HashMap<usize, HistoryAnnotation>,
    /// For each batch, how many of its runs have each outcome.
    outcome_counts_by_batch: HashMap<String, BTreeMap<VerdictOutcome, usize>>,

    /// Whether the first attempt to read the saved runs has finished.
    pub is_loaded: bool,
    /// Why the saved runs could not be read, if they could not.
    pub error: Option<UserError>,
    /// The words that a run must all match to be visible.
    pub filter: TextInputState,
    /// The only outcome that is visible, or `None` to show every run.
    pub outcome_filter: Option<VerdictOutcome>,
    /// The marks, in the order in which the user set them.
    pub marks: Vec<HistoryMark>,
    /// The position among the visible runs.
    pub cursor: ListCursor,
    /// The verdict of the run that the cursor last rested on, or `None` until one has been read.
    pub verdict_preview: Option<Box<RunListState>>,
}

/// Returns the style and the word for a saved run's outcome, or for its status if it has none.
pub fn run_status_label(run: &RunHistoryEntry) -> (StyleRole, &'static str) {
    match run.status {
        SavedRunStatus::Judged(outcome) => {
            let word = match outcome {
                VerdictOutcome::Pass => "PASS",
                VerdictOutcome::Inconclusive => "INCONCLUSIVE",
                VerdictOutcome::Error => "ERROR",
                VerdictOutcome::Fail => "FAIL",
            };
            (outcome.into(), word)
        }
        SavedRunStatus::InProgress => (StyleRole::Accent, "running"),
        SavedRunStatus::Unjudged => (StyleRole::Muted, "unjudged"),
        SavedRunStatus::Damaged(_) => (StyleRole::Warn, "damaged"),
    }
}

impl HistoryScreenState {
    /// Returns every saved run, newest first, whatever the filters are.
    pub fn all_runs(&self) -> &[RunHistoryEntry] {
        &self.runs
    }

    /// Returns the number of runs that pass the filters.
    pub fn visible_count(&self) -> usize {
        self.visible_indices.len()
    }

    /// Returns the run in a row of the filtered list, or `None` if there is no such row.
    pub fn visible_run(&self, row: usize) -> Option<&RunHistoryEntry> {
        self.runs.get(*self.visible_indices.get(row)?)
    }

    /// Returns the annotation of the run in a row of the filtered list, if it has one.
    pub fn annotation(&self, row: usize) -> Option<&HistoryAnnotation> {
        self.annotations.get(self.visible_indices.get(row)?)
    }

    /// Returns how many of a batch's runs have each outcome, or `None` if none of them is judged.
    pub fn batch_outcome_counts(&self, batch: &str) -> Option<&BTreeMap<VerdictOutcome, usize>> {
        self.outcome_counts_by_batch.get(batch)
    }

    pub fn selected(&self) -> Option<&RunHistoryEntry> {
        self.visible_run(self.cursor.index)
    }

    /// Returns a scenario's judged runs, newest first.
    pub fn judged_runs_of(
        &self,
        scenario: &str,
    ) -> impl Iterator<Item = &RunHistoryEntry> + use<'_> {
        let indices: &[usize] = match self.judged_indices_by_scenario.get(scenario) {
            Some(indices) => indices,
            None => &[],
        };
        indices.iter().map(|index| &self.runs[*index])
    }

    /// Returns the worst run of these scenarios in each batch, newest first. A run that is in no batch counts
    /// as a batch of its own. From best to worst, the outcomes are PASS, INCONCLUSIVE, ERROR and
    /// FAIL, and they compare in that order.
    ///
    /// Only adjacent runs are grouped, so batches that overlapped in time can appear more than
    /// once.
    pub fn worst_run_per_batch(
        &self,
        scenario_ids: &[String],
    ) -> impl Iterator<Item = &RunHistoryEntry> + use<'_> {
        let mut indices = Vec::new();
        for id in scenario_ids {
            indices.extend(
                self.judged_indices_by_scenario
                    .get(id)
                    .into_iter()
                    .flatten(),
            );
        }
        indices.sort_unstable();
        let mut runs = indices
            .into_iter()
            .map(|index: usize| &self.runs[index])
            .peekable();
        std::iter::from_fn(move || {
            let mut worst = runs.next()?;
            while let Some(run) =
                runs.next_if(|run| run.batch.is_some() && run.batch == worst.batch)
            {
                if run.outcome() > worst.outcome() {
                    worst = run;
                }
            }
            Some(worst)
        })
    }

    /// Returns the runs that a mark stands for. For a batch, runs that were retried are left out.
    pub fn runs_for_mark(&self, mark: &HistoryMark) -> Vec<&RunHistoryEntry> {
        match mark {
            HistoryMark::Run(_) => self.runs.iter().filter(|run| mark.covers(run)).collect(),
            HistoryMark::Batch(name) => history::runs_in_batch(&self.runs, name),
        }
    }

    pub fn toggle_mark(&mut self, mark: HistoryMark) {
        if let Some(index) = self.marks.iter().position(|other| *other == mark) {
            self.marks.remove(index);
        } else {
            self.marks.push(mark);
        }
    }

    /// Replaces all the runs, and removes the marks on runs that are gone. An error empties the
    /// list, and is kept to be shown.
    pub fn load(&mut self, runs: Result<Vec<RunHistoryEntry>>) {
        self.is_loaded = true;
        self.error = runs.as_ref().err().cloned();

        let selected_name = self.name_to_keep_selected();
        self.runs = runs.unwrap_or_default();
        self.rebuild_derived_fields(selected_name.as_deref());
        self.marks
            .retain(|mark| self.runs.iter().any(|run| mark.covers(run)));
    }

    /// Adds a run in its place by start time, replacing any entry with the same name.
    pub fn insert_or_replace(&mut self, run: RunHistoryEntry) {
        let mut newest_runs = self.runs.iter().take(DUPLICATE_SEARCH_LENGTH);
        if newest_runs.any(|other| *other == run) {
            return;
        }

        let selected_name = self.name_to_keep_selected();
        self.runs.retain(|other| other.name != run.name);
        let index = self
            .runs
            .partition_point(|other| other.started > run.started);
        self.runs.insert(index, run);
        self.rebuild_derived_fields(selected_name.as_deref());
    }

    /// Shows a saved run's verdict in the preview. The run is wrapped in a list of one, because the
    /// tree of a verdict is built from a [`RunListState`].
    pub fn set_verdict_preview(&mut self, job: JobDisplayState) {
        self.verdict_preview = Some(Box::new(RunListState::from_saved_jobs(vec![job])));
    }

    /// Applies the filters after they have changed. The cursor follows the selected run if that is
    /// still visible, and otherwise goes to the first row. A cursor that is in the first row stays
    /// there, even if newer runs appear above the selected one.
    pub fn refilter(&mut self) {
        let selected_name = self.name_to_keep_selected();
        self.cursor.index = 0;
        self.apply_filters(selected_name.as_deref());
    }

    /// Returns the name of the run that the cursor should follow when the list changes. It is
    /// `None` in the first row, where the cursor stays on whichever run is newest.
    fn name_to_keep_selected(&self) -> Option<String> {
        if self.cursor.index == 0 {
            return None;
        }
        self.selected().map(|run| run.name.clone())
    }

    /// Brings everything that is derived from `runs` up to date, and selects the named run.
    fn rebuild_derived_fields(&mut self, selected_name: Option<&str>) {
        self.index_runs_by_scenario();
        self.outcome_counts_by_batch = count_outcomes_by_batch(&self.runs);
        self.annotations = annotate_runs(&self.runs);
        self.apply_filters(selected_name);
    }

    fn index_runs_by_scenario(&mut self) {
        // The keys and vectors are reused, because this runs each time that a run is added.
        let indices_by_scenario = &mut self.judged_indices_by_scenario;
        for indices in indices_by_scenario.values_mut() {
            indices.clear();
        }
        for (index, run) in self.runs.iter().enumerate() {
            if run.outcome().is_none() {
                continue;
            }
            if let Some(indices) = indices_by_scenario.get_mut(&run.scenario) {
                indices.push(index);
            } else {
                indices_by_scenario.insert(run.scenario.clone(), vec![index]);
            }
        }
    }

    /// Finds the visible runs, and moves the cursor to the named one if it is among them.
    fn apply_filters(&mut self, selected_name: Option<&str>) {
        let matches_words = self.filter.word_matcher();
        self.visible_indices.clear();
        for (index, run) in self.runs.iter().enumerate() {
            let has_wanted_outcome =
                self.outcome_filter.is_none() || run.outcome() == self.outcome_filter;
            if has_wanted_outcome && matches_search(run, &matches_words) {
                self.visible_indices.push(index);
            }
        }

        let selected_row = self
            .visible_indices
            .iter()
            .position(|index| Some(self.runs[*index].name.as_str()) == selected_name);
        self.cursor
            .restore_selection(selected_row, self.visible_indices.len());
    }
}

/// Whether `matches_words` accepts the texts by which the user can search for `run`.
fn matches_search(run: &RunHistoryEntry, matches_words: impl Fn(&[&str]) -> bool) -> bool {
    // `tested` is the run's configuration. In it, `beacon` says where Beacon came from, `build` is
    // a hash of that Beacon, and `via` is the collection mode.
    let tested = &run.tested;
    let (_role, status_word) = run_status_label(run);
    let replay_word = if run.replay_of.is_some() {
        "replay"
    } else {
        ""
    };
    matches_words(&[
        &run.name,
        &run.scenario,
        status_word,
        tested.beacon.as_deref().unwrap_or_default(),
        tested.build.as_deref().unwrap_or_default(),
        tested.agent.version.as_deref().unwrap_or_default(),
        tested.provider.as_deref().unwrap_or_default(),
        run.batch.as_deref().unwrap_or_default(),
        replay_word,
        &tested.via.to_string(),
        tested.agent.label(),
    ])
}

fn count_outcomes_by_batch(
    runs: &[RunHistoryEntry],
) -> HashMap<String, BTreeMap<VerdictOutcome, usize>> {
    let mut counts_by_batch: HashMap<_, BTreeMap<_, usize>> = HashMap::new();
    for run in runs {
        if let Some(batch) = &run.batch
            && let Some(outcome) = run.outcome()
        {
            let counts = counts_by_batch.entry(batch.clone()).or_default();
            *counts.entry(outcome).or_default() += 1;
        }
    }
    counts_by_batch
}

/// What runs must have in common for their outcomes to be compared over time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RunSeriesKey<'a> {
    scenario: &'a str,
    agent: &'a str,
    mode: CollectionMode,
}

/// What runs must have in common to be repeats, which ought to have the same outcome.
#[derive(PartialEq, Eq, Hash)]
struct HistoryRepeatKey<'a> {
    series: RunSeriesKey<'a>,
    /// Where Beacon came from, such as a commit or a release.
    beacon: Option<&'a str>,
    /// A hash of Beacon's binaries and threat rules.
    build: Option<&'a str>,
    agent_version: Option<&'a str>,
    batch: Option<&'a str>,
}

/// Finds the flaky runs and the changes of outcome, and returns them by index in `runs`, which has
/// the newest first. Only runs that passed or failed count. Replays, which reuse a saved run's
/// telemetry without an agent, do not.
fn annotate_runs(runs: &[RunHistoryEntry]) -> HashMap<usize, HistoryAnnotation> {
    let mut annotations = HashMap::new();
    let mut latest_in_series: HashMap<RunSeriesKey<'_>, &RunHistoryEntry> = HashMap::new();
    let mut repeats: HashMap<HistoryRepeatKey<'_>, Vec<usize>> = HashMap::new();

    for (index, run) in runs.iter().enumerate().rev() {
        let passed_or_failed = run.outcome().is_some_and(VerdictOutcome::is_conclusive);
        if !passed_or_failed || run.replay_of.is_some() {
            continue;
        }

        let series = RunSeriesKey {
            scenario: &run.scenario,
            agent: run.tested.agent.label(),
            mode: run.tested.via,
        };
        if let Some(previous) = latest_in_series.insert(series, run)
            && previous.outcome() != run.outcome()
            && !is_same_beacon_build(previous, run)
            && let Some(previous_outcome) = previous.outcome()
        {
            annotations.insert(index, HistoryAnnotation::ChangedFrom(previous_outcome));
        }

        let repeat_key = HistoryRepeatKey {
            series,
            beacon: run.tested.beacon.as_deref(),
            build: run.tested.build.as_deref(),
            agent_version: run.tested.agent.version.as_deref(),
            batch: run.batch.as_deref(),
        };
        repeats.entry(repeat_key).or_default().push(index);
    }

    // A flaky run's change of outcome may be mere chance, so `Flaky` overwrites `ChangedFrom`.
    for indices in repeats.into_values() {
        let first_outcome = runs[indices[0]].outcome();
        if indices
            .iter()
            .any(|index| runs[*index].outcome() != first_outcome)
        {
            for index in indices {
                annotations.insert(index, HistoryAnnotation::Flaky);
            }
        }
    }
    annotations
}

/// Whether two runs tested the same Beacon. `beacon` names its origin, such as a commit. `build` is
/// a hash of its binaries and threat rules, which tells apart two builds of an edited checkout.
fn is_same_beacon_build(left: &RunHistoryEntry, right: &RunHistoryEntry) -> bool {
    left.tested.beacon == right.tested.beacon && left.tested.build == right.tested.build
}
