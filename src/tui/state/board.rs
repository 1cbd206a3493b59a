//! The runs that the Run screen shows: a batch as it happens, or saved runs.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{Cursor, Job};
use crate::analysis::report::Exercise;
use crate::base::problem::Problem;
use crate::store::Skipped;
use crate::store::verdict::Outcome;
use crate::tui::look::{Role, Row};

/// The runs on the Run screen: a batch that is live, or saved ones.
#[derive(Default)]
pub struct Board {
    /// The batch's name.
    pub name: Option<String>,
    pub jobs: Vec<Job>,
    pub skipped: Vec<Skipped>,
    pub notes: Vec<String>,
    pub is_replay: bool,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// Its runs are still being read.
    pub loading: bool,
    pub trouble: Option<Problem>,
    /// Why a round has no runs, as when Beacon does not compile.
    pub failure: Option<Problem>,
    /// Whether its runs have tested the user's change.
    pub exercise: Exercise,
    /// The events are counted by their time, not by their action.
    pub over_time: bool,

    /// The selected job.
    pub cursor: Cursor,
    /// The user has chosen a job, so the selection no longer follows the action.
    pub pinned: bool,
    /// The histogram counts all the jobs.
    pub whole_batch: bool,
    /// The selected action; the first one until the user moves.
    pub action: Option<String>,
    pub bars_cursor: Cursor,
    pub node: NodeId,
    pub tree_cursor: Cursor,
    /// The nodes that the user has folded or unfolded.
    pub unfolded: HashMap<NodeId, bool>,
}

impl Board {
    pub fn of_saved(jobs: Vec<Job>) -> Self {
        let batch = |job: &Job| job.judged()?.meta.run.batch.clone();
        let name = jobs
            .first()
            .and_then(batch)
            .filter(|name| jobs.iter().all(|job| batch(job).as_ref() == Some(name)));
        let mut board = Self {
            name,
            jobs,
            ..Self::default()
        };
        board.select(0);
        board.select_gravest();
        board
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.skipped.is_empty()
    }

    pub fn selected(&self) -> Option<&Job> {
        self.jobs.get(self.cursor.index)
    }

    /// The selected job; or all, if `by_tree` and the tree's cursor is on the batch.
    pub fn chosen(&self, by_tree: bool) -> &[Job] {
        match self.selected() {
            Some(job) if !(by_tree && self.node == [Step::Batch]) => std::slice::from_ref(job),
            _ => &self.jobs,
        }
    }

    /// The jobs that the histogram counts.
    pub fn counted(&self) -> &[Job] {
        if self.whole_batch {
            &self.jobs
        } else {
            self.chosen(false)
        }
    }

    pub fn select(&mut self, job: usize) {
        self.cursor.index = job;
        self.node = vec![Step::Job(job)];
    }

    /// Moves on to a running job, once the selected one is not. From the first failure on, it stays with that.
    pub fn follow(&mut self) {
        if self.pinned {
            return;
        }
        if self.worst().is_some_and(|outcome| outcome != Outcome::Pass) {
            self.select_gravest();
        } else if (self.node.is_empty() || !self.selected().is_some_and(Job::is_running))
            && let Some(job) = self.jobs.iter().position(Job::is_running)
        {
            self.select(job);
        }
    }

    /// Goes to the first of the worst runs. If all passed, to one that has changed, or else to the batch.
    pub fn select_gravest(&mut self) {
        let worst = self.worst().filter(|outcome| *outcome != Outcome::Pass);
        let has_news = || {
            self.jobs
                .iter()
                .position(|job| job.has_fixed_a_gap() || !job.changes.is_empty())
        };
        match self
            .jobs
            .iter()
            .position(|job| worst.is_some() && job.outcome() == worst)
            .or_else(has_news)
        {
            Some(job) => self.select(job),
            None if self.has_root() => self.node = vec![Step::Batch],
            None => {}
        }
    }

    pub fn worst(&self) -> Option<Outcome> {
        self.jobs.iter().filter_map(Job::outcome).max()
    }

    /// Whether the selected run, or the build, has something to explain.
    pub fn has_bad_news(&self) -> bool {
        self.failure.is_some()
            || self
                .selected()
                .and_then(Job::outcome)
                .is_some_and(|outcome| outcome != Outcome::Pass)
    }

    pub fn cost(&self) -> Option<f64> {
        self.jobs
            .iter()
            .filter_map(Job::cost)
            .reduce(|sum, cost| sum + cost)
    }

    /// The scenario's id, with the agent, its version and the path where the jobs differ in those.
    pub fn labeller(&self) -> impl Fn(&Job) -> String + use<> {
        let sessions = || self.jobs.iter().filter(|job| job.agent.version.is_some());
        let has_agents = sessions().any(|job| !job.agent.name.is_default());
        let (mut versions, mut paths) = (HashMap::new(), HashMap::new());
        let has_versions = sessions()
            .any(|job| *versions.entry(job.agent.word()).or_insert(&job.agent) != &job.agent);
        let has_paths = sessions().any(|job| {
            *paths
                .entry((&job.scenario, job.agent.word()))
                .or_insert(job.via)
                != job.via
        });
        move |job| {
            let agent = has_agents.then(|| job.agent.word().to_owned());
            let version = job.agent.version.clone().filter(|_| has_versions);
            let words = [
                Some(job.scenario.clone()),
                agent,
                version,
                has_paths.then(|| job.via.to_string()),
            ];
            words.into_iter().flatten().collect::<Vec<_>>().join(" ")
        }
    }

    /// Such as `7 passed · 1 failed`.
    pub fn totals(&self) -> Row {
        let with = |outcome| {
            self.jobs
                .iter()
                .filter(|job| job.outcome() == Some(outcome))
                .count()
        };
        let not_run = self
            .jobs
            .iter()
            .filter(|job| job.has_ended() && job.outcome().is_none())
            .count();
        let counts = [
            (with(Outcome::Fail), Role::Fail, "failed"),
            (with(Outcome::Error), Role::Fail, "in error"),
            (
                with(Outcome::Inconclusive),
                Role::Inconclusive,
                "inconclusive",
            ),
            (with(Outcome::Pass), Role::Pass, "passed"),
            (self.skipped.len(), Role::Warn, "skipped"),
            (not_run, Role::Muted, "not run"),
            (
                self.jobs.iter().filter(|job| !job.has_ended()).count(),
                Role::Muted,
                "to go",
            ),
        ];
        let parts = counts
            .into_iter()
            .filter(|(n, ..)| *n > 0)
            .map(|(n, role, word)| Row::of(role, format!("{n} {word}")));
        parts
            .reduce(|row, part| row.and(Role::Muted, " · ").join(part))
            .unwrap_or_default()
    }
}

/// One step of the path to a node of the verdict's tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Batch,
    Job(usize),
    Skipped(usize),
    Finding(usize),
    Gap(usize),
    FixedGap(usize),
    Install,
    Passed,
    Why,
    MoreEvidence,
    Changes,
    /// A node with no children, numbered within its parent.
    Leaf(usize),
}

/// The way to a node, by which it stays selected while the tree grows.
pub type NodeId = Vec<Step>;
