//! The saved runs.

use std::collections::{BTreeMap, HashMap};

use super::{JobDisplayState, ListCursor, RunListState, TextInputState};
use crate::base::error::{Result, UserError};
use crate::store::history::{self, RunHistoryEntry, SavedRunStatus};
use crate::store::verdict::VerdictOutcome;
use crate::tui::styling::StyleRole;

/// The batch and the disk both tell of a run, which is then among this many of the newest.
const RECENT: usize = 64;

/// What the user has marked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HistoryMark {
    Run(String),
    Batch(String),
}

impl HistoryMark {
    pub fn covers(&self, run: &RunHistoryEntry) -> bool {
        match self {
            Self::Run(name) => run.name == *name,
            Self::Batch(name) => run.batch.as_ref() == Some(name),
        }
    }
}

/// What a run's outcome means beside the others of its scenario, agent and path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HistoryAnnotation {
    /// In one batch it has both passed and failed. Between batches, the scenario or its gaps may have been edited.
    Flaky,
    /// The run before it, with another build, had this outcome.
    ChangedFrom(VerdictOutcome),
}

/// The list of saved runs, and the user's place in it.
#[derive(Default)]
pub struct HistoryScreenState {
    /// By the index of a run.
    remarks: HashMap<usize, HistoryAnnotation>,
    /// How many runs of each batch have each outcome.
    batches: HashMap<String, BTreeMap<VerdictOutcome, usize>>,
    /// Newest first.
    runs: Vec<RunHistoryEntry>,
    pub is_loaded: bool,
    pub error: Option<UserError>,
    pub filter: TextInputState,
    pub outcome_filter: Option<VerdictOutcome>,
    pub marks: Vec<HistoryMark>,
    pub cursor: ListCursor,
    /// The verdict of the run that the cursor last rested on.
    pub verdict_preview: Option<Box<RunListState>>,
    shown: Vec<usize>,
    by_scenario: HashMap<String, Vec<usize>>,
}

pub fn run_status_label(run: &RunHistoryEntry) -> (StyleRole, &'static str) {
    match run.status {
        SavedRunStatus::Judged(VerdictOutcome::Pass) => (StyleRole::Pass, "PASS"),
        SavedRunStatus::Judged(VerdictOutcome::Inconclusive) => {
            (StyleRole::Inconclusive, "INCONCLUSIVE")
        }
        SavedRunStatus::Judged(VerdictOutcome::Error) => (StyleRole::Fail, "ERROR"),
        SavedRunStatus::Judged(VerdictOutcome::Fail) => (StyleRole::Fail, "FAIL"),
        SavedRunStatus::InProgress => (StyleRole::Accent, "running"),
        SavedRunStatus::Unjudged => (StyleRole::Muted, "unjudged"),
        SavedRunStatus::Damaged(_) => (StyleRole::Warn, "damaged"),
    }
}

impl HistoryScreenState {
    pub fn all_runs(&self) -> &[RunHistoryEntry] {
        &self.runs
    }

    /// How many the filters let through.
    pub fn visible_count(&self) -> usize {
        self.shown.len()
    }

    pub fn get(&self, index: usize) -> Option<&RunHistoryEntry> {
        self.runs.get(*self.shown.get(index)?)
    }

    pub fn annotation(&self, index: usize) -> Option<&HistoryAnnotation> {
        self.remarks.get(self.shown.get(index)?)
    }

    pub fn batch_outcome_counts(&self, batch: &str) -> Option<&BTreeMap<VerdictOutcome, usize>> {
        self.batches.get(batch)
    }

    pub fn selected(&self) -> Option<&RunHistoryEntry> {
        self.get(self.cursor.index)
    }

    /// A scenario's judged runs, newest first.
    pub fn judged_runs_of(
        &self,
        scenario: &str,
    ) -> impl Iterator<Item = &RunHistoryEntry> + use<'_> {
        self.by_scenario
            .get(scenario)
            .into_iter()
            .flatten()
            .map(|index| &self.runs[*index])
    }

    /// For each batch that has run a scenario, newest first, the run that went worst.
    pub fn worst_run_per_batch(
        &self,
        scenario: &str,
    ) -> impl Iterator<Item = &RunHistoryEntry> + use<'_> {
        let mut runs = self.judged_runs_of(scenario).peekable();
        std::iter::from_fn(move || {
            let mut worst = runs.next()?;
            while let Some(run) =
                runs.next_if(|run| run.batch.is_some() && run.batch == worst.batch)
            {
                worst = if run.outcome() > worst.outcome() {
                    run
                } else {
                    worst
                };
            }
            Some(worst)
        })
    }

    pub fn runs_for_mark(&self, mark: &HistoryMark) -> Vec<&RunHistoryEntry> {
        match mark {
            HistoryMark::Run(_) => self.runs.iter().filter(|run| mark.covers(run)).collect(),
            HistoryMark::Batch(name) => history::runs_in_batch(&self.runs, name),
        }
    }

    pub fn toggle_mark(&mut self, mark: HistoryMark) {
        match self.marks.iter().position(|other| *other == mark) {
            Some(at) => drop(self.marks.remove(at)),
            None => self.marks.push(mark),
        }
    }

    pub fn load(&mut self, runs: Result<Vec<RunHistoryEntry>>) {
        (self.is_loaded, self.error) = (true, runs.as_ref().err().cloned());
        self.change(|old| *old = runs.unwrap_or_default());
        let runs = &self.runs;
        self.marks
            .retain(|mark| runs.iter().any(|run| mark.covers(run)));
    }

    /// Adds a run, or replaces what was known of it.
    pub fn insert_or_replace(&mut self, run: RunHistoryEntry) {
        if self.runs.iter().take(RECENT).any(|other| *other == run) {
            return;
        }
        self.change(|runs| {
            runs.retain(|other| other.name != run.name);
            runs.insert(
                runs.partition_point(|other| other.started > run.started),
                run,
            );
        });
    }

    pub fn set_verdict_preview(&mut self, job: JobDisplayState) {
        self.verdict_preview = Some(Box::new(RunListState::from_saved_jobs(vec![job])));
    }

    pub fn refilter(&mut self) {
        let selected = self
            .selected()
            .map(|run| run.name.clone())
            .filter(|_| self.cursor.index > 0);
        self.cursor.index = 0;
        self.show(selected.as_ref());
    }

    fn change(&mut self, change: impl FnOnce(&mut Vec<RunHistoryEntry>)) {
        // At the top, the cursor stays with whatever is newest.
        let selected = self
            .selected()
            .map(|run| run.name.clone())
            .filter(|_| self.cursor.index > 0);
        change(&mut self.runs);
        self.by_scenario.values_mut().for_each(Vec::clear);
        for (index, run) in self
            .runs
            .iter()
            .enumerate()
            .filter(|(_, run)| run.outcome().is_some())
        {
            match self.by_scenario.get_mut(&run.scenario) {
                Some(indices) => indices.push(index),
                None => drop(self.by_scenario.insert(run.scenario.clone(), vec![index])),
            }
        }
        self.survey();
        self.show(selected.as_ref());
    }

    /// Counts the batches, and finds the flaky runs and the changes of outcome.
    fn survey(&mut self) {
        self.remarks.clear();
        self.batches.clear();
        let (mut latest, mut of_builds) = (HashMap::new(), HashMap::<_, Vec<usize>>::new());
        for (index, run) in self.runs.iter().enumerate().rev() {
            let Some(outcome) = run.outcome() else {
                continue;
            };
            if let Some(batch) = &run.batch {
                *self
                    .batches
                    .entry(batch.clone())
                    .or_default()
                    .entry(outcome)
                    .or_default() += 1;
            }
            if run.replay_of.is_some()
                || !matches!(outcome, VerdictOutcome::Pass | VerdictOutcome::Fail)
            {
                continue;
            }
            let (kind, build) = (
                (&run.scenario, run.tested.agent.label(), run.tested.via),
                (&run.tested.beacon, &run.tested.build),
            );
            let before = latest
                .insert(kind, (outcome, build))
                .filter(|before| before.0 != outcome && before.1 != build);
            self.remarks
                .extend(before.map(|(was, _)| (index, HistoryAnnotation::ChangedFrom(was))));
            of_builds
                .entry((kind, build, &run.tested.agent.version, &run.batch))
                .or_default()
                .push(index);
        }
        let outcome = |index: &usize| self.runs[*index].outcome();
        let flaky = of_builds
            .into_values()
            .filter(|runs| runs.iter().any(|other| outcome(other) != outcome(&runs[0])));
        self.remarks.extend(
            flaky
                .flatten()
                .map(|index| (index, HistoryAnnotation::Flaky)),
        );
    }

    fn show(&mut self, selected: Option<&String>) {
        let matches = self.filter.word_matcher();
        let wanted = |run: &RunHistoryEntry| {
            let tested = &run.tested;
            let known = [
                &tested.beacon,
                &tested.build,
                &tested.agent.version,
                &tested.provider,
                &run.batch,
            ];
            let [beacon, build, agent, provider, batch] =
                known.map(|text| text.as_deref().unwrap_or_default());
            let kind = if run.replay_of.is_some() {
                "replay"
            } else {
                ""
            };
            let via = tested.via.to_string();
            self.outcome_filter
                .is_none_or(|outcome| run.outcome() == Some(outcome))
                && matches(&[
                    &run.name,
                    &run.scenario,
                    run_status_label(run).1,
                    beacon,
                    build,
                    agent,
                    provider,
                    batch,
                    kind,
                    &via,
                    tested.agent.label(),
                ])
        };
        self.shown = (0..self.runs.len())
            .filter(|index| wanted(&self.runs[*index]))
            .collect();
        let found = self
            .shown
            .iter()
            .position(|index| Some(&self.runs[*index].name) == selected);
        self.cursor.restore_selection(found, self.shown.len());
    }
}
