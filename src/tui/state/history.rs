//! The saved runs.

use std::collections::{BTreeMap, HashMap};

use super::{Board, Cursor, Field, Job};
use crate::base::problem::{Problem, Result};
use crate::store::history::{self, Listed, Standing};
use crate::store::verdict::Outcome;
use crate::tui::look::Role;

/// The batch and the disk both tell of a run, which is then among this many of the newest.
const RECENT: usize = 64;

/// What the user has marked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    Run(String),
    Batch(String),
}

impl Mark {
    pub fn covers(&self, run: &Listed) -> bool {
        match self {
            Self::Run(name) => run.name == *name,
            Self::Batch(name) => run.batch.as_ref() == Some(name),
        }
    }
}

/// What a run's outcome means beside the others of its scenario, agent and path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remark {
    /// In one batch it has both passed and failed. Between batches, the scenario or its gaps may have been edited.
    Flaky,
    /// The run before it, with another build, had this outcome.
    Was(Outcome),
}

/// The list of saved runs, and the user's place in it.
#[derive(Default)]
pub struct History {
    /// By the index of a run.
    remarks: HashMap<usize, Remark>,
    /// How many runs of each batch have each outcome.
    batches: HashMap<String, BTreeMap<Outcome, usize>>,
    /// Newest first.
    runs: Vec<Listed>,
    pub loaded: bool,
    pub trouble: Option<Problem>,
    pub filter: Field,
    pub outcome: Option<Outcome>,
    pub marks: Vec<Mark>,
    pub cursor: Cursor,
    /// The verdict of the run that the cursor last rested on.
    pub peek: Option<Box<Board>>,
    shown: Vec<usize>,
    by_scenario: HashMap<String, Vec<usize>>,
}

pub fn standing(run: &Listed) -> (Role, &'static str) {
    match run.standing {
        Standing::Judged(Outcome::Pass) => (Role::Pass, "PASS"),
        Standing::Judged(Outcome::Inconclusive) => (Role::Inconclusive, "INCONCLUSIVE"),
        Standing::Judged(Outcome::Error) => (Role::Fail, "ERROR"),
        Standing::Judged(Outcome::Fail) => (Role::Fail, "FAIL"),
        Standing::InProgress => (Role::Accent, "running"),
        Standing::Unjudged => (Role::Muted, "unjudged"),
        Standing::Damaged(_) => (Role::Warn, "damaged"),
    }
}

impl History {
    pub fn all(&self) -> &[Listed] {
        &self.runs
    }

    /// How many the filters let through.
    pub fn count(&self) -> usize {
        self.shown.len()
    }

    pub fn get(&self, index: usize) -> Option<&Listed> {
        self.runs.get(*self.shown.get(index)?)
    }

    pub fn remark(&self, index: usize) -> Option<&Remark> {
        self.remarks.get(self.shown.get(index)?)
    }

    pub fn outcomes_of(&self, batch: &str) -> Option<&BTreeMap<Outcome, usize>> {
        self.batches.get(batch)
    }

    pub fn selected(&self) -> Option<&Listed> {
        self.get(self.cursor.index)
    }

    /// A scenario's judged runs, newest first.
    pub fn recent(&self, scenario: &str) -> impl Iterator<Item = &Listed> + use<'_> {
        self.by_scenario
            .get(scenario)
            .into_iter()
            .flatten()
            .map(|index| &self.runs[*index])
    }

    /// For each batch that has run a scenario, newest first, the run that went worst.
    pub fn worst_by_batch(&self, scenario: &str) -> impl Iterator<Item = &Listed> + use<'_> {
        let mut runs = self.recent(scenario).peekable();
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

    pub fn marked(&self, mark: &Mark) -> Vec<&Listed> {
        match mark {
            Mark::Run(_) => self.runs.iter().filter(|run| mark.covers(run)).collect(),
            Mark::Batch(name) => history::batch(&self.runs, name),
        }
    }

    pub fn toggle(&mut self, mark: Mark) {
        match self.marks.iter().position(|other| *other == mark) {
            Some(at) => drop(self.marks.remove(at)),
            None => self.marks.push(mark),
        }
    }

    pub fn load(&mut self, runs: Result<Vec<Listed>>) {
        (self.loaded, self.trouble) = (true, runs.as_ref().err().cloned());
        self.change(|old| *old = runs.unwrap_or_default());
        let runs = &self.runs;
        self.marks
            .retain(|mark| runs.iter().any(|run| mark.covers(run)));
    }

    /// Adds a run, or replaces what was known of it.
    pub fn put(&mut self, run: Listed) {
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

    pub fn show_verdict(&mut self, job: Job) {
        self.peek = Some(Box::new(Board::of_saved(vec![job])));
    }

    pub fn refilter(&mut self) {
        let selected = self
            .selected()
            .map(|run| run.name.clone())
            .filter(|_| self.cursor.index > 0);
        self.cursor.index = 0;
        self.show(selected.as_ref());
    }

    fn change(&mut self, change: impl FnOnce(&mut Vec<Listed>)) {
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
            if run.replay_of.is_some() || !matches!(outcome, Outcome::Pass | Outcome::Fail) {
                continue;
            }
            let (kind, build) = (
                (&run.scenario, run.tested.agent.word(), run.tested.via),
                (&run.tested.beacon, &run.tested.build),
            );
            let before = latest
                .insert(kind, (outcome, build))
                .filter(|before| before.0 != outcome && before.1 != build);
            self.remarks
                .extend(before.map(|(was, _)| (index, Remark::Was(was))));
            of_builds
                .entry((kind, build, &run.tested.agent.version, &run.batch))
                .or_default()
                .push(index);
        }
        let outcome = |index: &usize| self.runs[*index].outcome();
        let flaky = of_builds
            .into_values()
            .filter(|runs| runs.iter().any(|other| outcome(other) != outcome(&runs[0])));
        self.remarks
            .extend(flaky.flatten().map(|index| (index, Remark::Flaky)));
    }

    fn show(&mut self, selected: Option<&String>) {
        let matches = self.filter.matcher();
        let wanted = |run: &Listed| {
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
            self.outcome
                .is_none_or(|outcome| run.outcome() == Some(outcome))
                && matches(&[
                    &run.name,
                    &run.scenario,
                    standing(run).1,
                    beacon,
                    build,
                    agent,
                    provider,
                    batch,
                    kind,
                    &via,
                    tested.agent.word(),
                ])
        };
        self.shown = (0..self.runs.len())
            .filter(|index| wanted(&self.runs[*index]))
            .collect();
        let found = self
            .shown
            .iter()
            .position(|index| Some(&self.runs[*index].name) == selected);
        self.cursor.keep(found, self.shown.len());
    }
}
