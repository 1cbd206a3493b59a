//! The runs that the Run screen shows: a batch as it happens, or saved runs.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{JobDisplayState, ListCursor};
use crate::analysis::report::ChangeCoverageReport;
use crate::base::error::UserError;
use crate::store::SkippedScenario;
use crate::store::verdict::VerdictOutcome;
use crate::tui::styling::{StyleRole, StyledLine};

/// The runs on the Run screen: a batch that is live, or saved ones.
#[derive(Default)]
pub struct RunListState {
    /// The batch's name.
    pub batch_name: Option<String>,
    pub jobs: Vec<JobDisplayState>,
    pub skipped: Vec<SkippedScenario>,
    pub notes: Vec<String>,
    pub is_replay: bool,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// Its runs are still being read.
    pub is_loading: bool,
    pub error: Option<UserError>,
    /// Why a round has no runs, as when Beacon does not compile.
    pub build_failure: Option<UserError>,
    /// Whether its runs have tested the user's change.
    pub change_coverage: ChangeCoverageReport,
    /// The events are counted by their time, not by their action.
    pub histogram_by_time: bool,

    /// The selected job.
    pub cursor: ListCursor,
    /// The user has chosen a job, so the selection no longer follows the action.
    pub is_selection_pinned: bool,
    /// The histogram counts all the jobs.
    pub histogram_counts_all_jobs: bool,
    /// The selected action; the first one until the user moves.
    pub selected_action: Option<String>,
    pub histogram_cursor: ListCursor,
    pub selected_node: VerdictNodePath,
    pub tree_cursor: ListCursor,
    /// The nodes that the user has folded or unfolded.
    pub expanded_nodes: HashMap<VerdictNodePath, bool>,
}

impl RunListState {
    pub fn from_saved_jobs(jobs: Vec<JobDisplayState>) -> Self {
        let batch = |job: &JobDisplayState| job.judged_run()?.meta.run.batch.clone();
        let name = jobs
            .first()
            .and_then(batch)
            .filter(|name| jobs.iter().all(|job| batch(job).as_ref() == Some(name)));
        let mut board = Self {
            batch_name: name,
            jobs,
            ..Self::default()
        };
        board.select(0);
        board.select_most_severe();
        board
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.skipped.is_empty()
    }

    pub fn selected(&self) -> Option<&JobDisplayState> {
        self.jobs.get(self.cursor.index)
    }

    /// The selected job; or all, if `by_tree` and the tree's cursor is on the batch.
    pub fn selected_jobs(&self, by_tree: bool) -> &[JobDisplayState] {
        match self.selected() {
            Some(job) if !(by_tree && self.selected_node == [VerdictNodeSegment::Batch]) => {
                std::slice::from_ref(job)
            }
            _ => &self.jobs,
        }
    }

    /// The jobs that the histogram counts.
    pub fn histogram_jobs(&self) -> &[JobDisplayState] {
        if self.histogram_counts_all_jobs {
            &self.jobs
        } else {
            self.selected_jobs(false)
        }
    }

    pub fn select(&mut self, job: usize) {
        self.cursor.index = job;
        self.selected_node = vec![VerdictNodeSegment::Job(job)];
    }

    /// Moves on to a running job, once the selected one is not. From the first failure on, it stays with that.
    pub fn follow_running_job(&mut self) {
        if self.is_selection_pinned {
            return;
        }
        if self
            .worst_outcome()
            .is_some_and(|outcome| outcome != VerdictOutcome::Pass)
        {
            self.select_most_severe();
        } else if (self.selected_node.is_empty()
            || !self.selected().is_some_and(JobDisplayState::is_running))
            && let Some(job) = self.jobs.iter().position(JobDisplayState::is_running)
        {
            self.select(job);
        }
    }

    /// Goes to the first of the worst runs. If all passed, to one that has changed, or else to the batch.
    pub fn select_most_severe(&mut self) {
        let worst = self
            .worst_outcome()
            .filter(|outcome| *outcome != VerdictOutcome::Pass);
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
            None if self.has_batch_node() => self.selected_node = vec![VerdictNodeSegment::Batch],
            None => {}
        }
    }

    pub fn worst_outcome(&self) -> Option<VerdictOutcome> {
        self.jobs.iter().filter_map(JobDisplayState::outcome).max()
    }

    /// Whether the selected run, or the build, has something to explain.
    pub fn has_failure_to_explain(&self) -> bool {
        self.build_failure.is_some()
            || self
                .selected()
                .and_then(JobDisplayState::outcome)
                .is_some_and(|outcome| outcome != VerdictOutcome::Pass)
    }

    pub fn cost(&self) -> Option<f64> {
        self.jobs
            .iter()
            .filter_map(JobDisplayState::cost)
            .reduce(|sum, cost| sum + cost)
    }

    /// The scenario's id, with the agent, its version and the path where the jobs differ in those.
    pub fn job_labeller(&self) -> impl Fn(&JobDisplayState) -> String + use<> {
        let sessions = || self.jobs.iter().filter(|job| job.agent.version.is_some());
        let has_agents = sessions().any(|job| !job.agent.name.is_default());
        let (mut versions, mut paths) = (HashMap::new(), HashMap::new());
        let has_versions = sessions()
            .any(|job| *versions.entry(job.agent.label()).or_insert(&job.agent) != &job.agent);
        let has_paths = sessions().any(|job| {
            *paths
                .entry((&job.scenario, job.agent.label()))
                .or_insert(job.mode)
                != job.mode
        });
        move |job| {
            let agent = has_agents.then(|| job.agent.label().to_owned());
            let version = job.agent.version.clone().filter(|_| has_versions);
            let words = [
                Some(job.scenario.clone()),
                agent,
                version,
                has_paths.then(|| job.mode.to_string()),
            ];
            words.into_iter().flatten().collect::<Vec<_>>().join(" ")
        }
    }

    /// Such as `7 passed · 1 failed`.
    pub fn totals_row(&self) -> StyledLine {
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
            (with(VerdictOutcome::Fail), StyleRole::Fail, "failed"),
            (with(VerdictOutcome::Error), StyleRole::Fail, "in error"),
            (
                with(VerdictOutcome::Inconclusive),
                StyleRole::Inconclusive,
                "inconclusive",
            ),
            (with(VerdictOutcome::Pass), StyleRole::Pass, "passed"),
            (self.skipped.len(), StyleRole::Warn, "skipped"),
            (not_run, StyleRole::Muted, "not run"),
            (
                self.jobs.iter().filter(|job| !job.has_ended()).count(),
                StyleRole::Muted,
                "to go",
            ),
        ];
        let parts = counts
            .into_iter()
            .filter(|(n, ..)| *n > 0)
            .map(|(n, role, word)| StyledLine::new(role, format!("{n} {word}")));
        parts
            .reduce(|row, part| row.append(StyleRole::Muted, " · ").concat(part))
            .unwrap_or_default()
    }
}

/// One step of the path to a node of the verdict's tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VerdictNodeSegment {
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
pub type VerdictNodePath = Vec<VerdictNodeSegment>;
