//! The runs that the dashboard's Run screen shows, and the user's selection among them.
//!
//! Each run is called a job here, because it may still be queued or running. A finished job has a
//! verdict, which lists *findings* (what is wrong or worth knowing) and *known gaps* (faults of
//! Beacon or of the agent that do not fail the run).

use std::collections::HashMap;

use jiff::Timestamp;

use super::{JobDisplayState, ListCursor};
use crate::analysis::report::ChangeCoverageReport;
use crate::base::error::UserError;
use crate::store::SkippedScenario;
use crate::store::verdict::VerdictOutcome;
use crate::tui::styling::{StyleRole, StyledLine};

/// A batch as it runs, or saved runs that the user has opened, with the state of their panes.
#[derive(Default)]
pub struct RunListState {
    /// The batch's name, or `None` if the jobs do not all belong to one named batch.
    pub batch_name: Option<String>,
    pub jobs: Vec<JobDisplayState>,
    /// The scenarios that were skipped before they became jobs.
    pub skipped: Vec<SkippedScenario>,
    /// Remarks on the whole batch, which are shown above the jobs.
    pub notes: Vec<String>,
    /// Whether the jobs are replays, which send a saved run's telemetry again without an agent.
    pub is_replay: bool,
    /// When the batch started, or `None` if the dashboard did not start it.
    pub started: Option<Timestamp>,
    /// When the batch ended, or `None` if the dashboard has not seen it end.
    pub ended: Option<Timestamp>,
    /// Whether the saved runs are still being read.
    pub is_loading: bool,
    /// An error to show in place of the jobs, such as why they could not be read.
    pub error: Option<UserError>,
    /// Why a request to build Beacon and run scenarios failed, such as a compile error. In that
    /// case the list has no jobs.
    pub build_failure: Option<UserError>,
    /// How much of the user's change to Beacon the runs exercised.
    pub change_coverage: ChangeCoverageReport,
    /// Whether the histogram groups Beacon's events by their time, and not by their action (their
    /// type, such as `command.executed`).
    pub histogram_by_time: bool,

    /// The position of the selected job.
    pub cursor: ListCursor,
    /// Whether the user has chosen a job. If so, the selection no longer moves by itself.
    pub is_selection_pinned: bool,
    /// Whether the histogram counts all the jobs, and not only the selected one.
    pub histogram_counts_all_jobs: bool,
    /// The action whose bar is selected in the histogram. `None` selects the first bar.
    pub selected_action: Option<String>,
    pub histogram_cursor: ListCursor,
    /// The selected node of the Verdict pane's tree. The path is empty until one is selected.
    pub selected_node: VerdictNodePath,
    pub tree_cursor: ListCursor,
    /// The nodes that the user has expanded (`true`) or collapsed (`false`).
    pub expanded_nodes: HashMap<VerdictNodePath, bool>,
}

/// The way from the top of the Verdict pane's tree to one node. Unlike a row number, it keeps
/// naming the same node while the tree grows.
pub type VerdictNodePath = Vec<VerdictNodeSegment>;

/// One step of a [`VerdictNodePath`]. A number is an index into the list of that kind of item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VerdictNodeSegment {
    /// The first row, which stands for all the jobs.
    Batch,
    /// The warning that the logs of several jobs differ from the conventions in the mappings.
    Conventions,
    Job(usize),
    /// A scenario that the batch skipped.
    Skipped(usize),
    Finding(usize),
    /// A known gap that occurred.
    Gap(usize),
    /// A known gap that could have occurred and did not.
    FixedGap(usize),
    /// The steps of installing Beacon, the probes that tested the install, and the install checks
    /// that passed.
    Install,
    /// The other checks that passed.
    Passed,
    /// The explanation of why a finding matters.
    Why,
    /// A finding's evidence after the first piece.
    MoreEvidence,
    /// What changed since the scenario's last run.
    Changes,
    /// A node with no children, numbered among the leaves of its parent.
    Leaf(usize),
}

impl RunListState {
    /// Returns a list of saved runs, in which the one that most needs attention is selected.
    pub fn from_saved_jobs(jobs: Vec<JobDisplayState>) -> Self {
        let mut list = Self {
            batch_name: common_batch_name(&jobs),
            jobs,
            ..Self::default()
        };
        list.select_job(0);
        list.select_most_severe();
        list
    }

    /// Whether there are neither jobs nor skipped scenarios.
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.skipped.is_empty()
    }

    /// Whether the tree starts with a row for the batch. A single run with no notes needs none.
    pub(super) fn has_batch_node(&self) -> bool {
        self.jobs.len() + self.skipped.len() > 1
            || !self.notes.is_empty()
            || self.change_coverage != ChangeCoverageReport::default()
    }

    pub fn selected_job(&self) -> Option<&JobDisplayState> {
        self.jobs.get(self.cursor.index)
    }

    /// Returns the selected job, or all the jobs if none is selected. With `use_tree_selection`,
    /// selecting the batch's row in the tree also selects all the jobs.
    pub fn selected_jobs(&self, use_tree_selection: bool) -> &[JobDisplayState] {
        if use_tree_selection && self.selected_node == [VerdictNodeSegment::Batch] {
            return &self.jobs;
        }
        match self.selected_job() {
            Some(job) => std::slice::from_ref(job),
            None => &self.jobs,
        }
    }

    /// Returns the jobs whose events the histogram counts.
    pub fn histogram_jobs(&self) -> &[JobDisplayState] {
        if self.histogram_counts_all_jobs {
            &self.jobs
        } else {
            self.selected_jobs(false)
        }
    }

    /// Selects a job, both in the list and in the tree.
    pub fn select_job(&mut self, job_index: usize) {
        self.cursor.index = job_index;
        self.selected_node = vec![VerdictNodeSegment::Job(job_index)];
    }

    /// Moves the selection to a running job once the selected one has ended. As soon as any job
    /// does not pass, the worst job is selected instead. A pinned selection does not move.
    pub fn follow_running_job(&mut self) {
        if self.is_selection_pinned {
            return;
        }
        if self.worst_outcome_unless_passed().is_some() {
            self.select_most_severe();
            return;
        }

        // The cursor starts on the first job, but nothing is selected while the path is empty.
        let is_on_running_job = !self.selected_node.is_empty()
            && self.selected_job().is_some_and(JobDisplayState::is_running);
        if !is_on_running_job
            && let Some(index) = self.jobs.iter().position(JobDisplayState::is_running)
        {
            self.select_job(index);
        }
    }

    /// Selects the first job with the worst outcome. If all passed, selects the first that fixed a
    /// gap or has changed, or else the batch's row.
    pub fn select_most_severe(&mut self) {
        let mut jobs = self.jobs.iter();
        let job_index = match self.worst_outcome_unless_passed() {
            Some(worst) => jobs.position(|job| job.outcome() == Some(worst)),
            None => jobs.position(|job| job.has_fixed_a_gap() || !job.changes.is_empty()),
        };
        if let Some(index) = job_index {
            self.select_job(index);
        } else if self.has_batch_node() {
            self.selected_node = vec![VerdictNodeSegment::Batch];
        }
    }

    /// Returns the most severe outcome so far, or `None` if no job has one yet.
    pub fn worst_outcome(&self) -> Option<VerdictOutcome> {
        self.jobs.iter().filter_map(JobDisplayState::outcome).max()
    }

    fn worst_outcome_unless_passed(&self) -> Option<VerdictOutcome> {
        self.worst_outcome()
            .filter(|outcome| *outcome != VerdictOutcome::Pass)
    }

    /// Whether the build failed, or the selected job ended with an outcome other than PASS.
    pub fn has_failure_to_explain(&self) -> bool {
        let selected_outcome = self.selected_job().and_then(JobDisplayState::outcome);
        self.build_failure.is_some()
            || selected_outcome.is_some_and(|outcome| outcome != VerdictOutcome::Pass)
    }

    /// Returns the US dollars that the jobs have spent, or `None` if no job reports a cost.
    pub fn cost(&self) -> Option<f64> {
        self.jobs
            .iter()
            .filter_map(JobDisplayState::cost)
            .reduce(|total, cost| total + cost)
    }

    /// Returns a function that labels a job with its scenario's id. The label adds the agent, its
    /// version and the collection mode (`ci`, `user` or `system`) where they are needed to tell
    /// these jobs apart.
    pub fn job_labeller(&self) -> impl Fn(&JobDisplayState) -> String + use<> {
        let shows_agent = self
            .agent_sessions()
            .any(|job| !job.agent.name.is_default());
        let shows_version = self.has_several_versions_of_an_agent();
        let shows_mode = self.has_several_modes_for_a_scenario();
        move |job| {
            let mut words = vec![job.scenario.clone()];
            if shows_agent {
                words.push(job.agent.label().to_owned());
            }
            if shows_version && let Some(version) = &job.agent.version {
                words.push(version.clone());
            }
            if shows_mode {
                words.push(job.mode.to_string());
            }
            words.join(" ")
        }
    }

    /// Returns the jobs that run a real agent. Only those have an agent version.
    fn agent_sessions(&self) -> impl Iterator<Item = &JobDisplayState> {
        self.jobs.iter().filter(|job| job.agent.version.is_some())
    }

    fn has_several_versions_of_an_agent(&self) -> bool {
        let mut first_releases = HashMap::new();
        self.agent_sessions().any(|job| {
            let first_release = *first_releases
                .entry(job.agent.label())
                .or_insert(&job.agent);
            *first_release != job.agent
        })
    }

    /// Whether some scenario runs in more than one collection mode with the same agent.
    fn has_several_modes_for_a_scenario(&self) -> bool {
        let mut first_modes = HashMap::new();
        self.agent_sessions().any(|job| {
            let scenario_and_agent = (&job.scenario, job.agent.label());
            *first_modes.entry(scenario_and_agent).or_insert(job.mode) != job.mode
        })
    }

    /// Returns the counts that are not zero, such as `1 failed · 7 passed`.
    pub fn totals_row(&self) -> StyledLine {
        use VerdictOutcome::{Error, Fail, Inconclusive, Pass};

        let count_with = |outcome| self.count_jobs(|job| job.outcome() == Some(outcome));
        let not_run = self.count_jobs(|job| job.has_ended() && job.outcome().is_none());
        let unfinished = self.count_jobs(|job| !job.has_ended());

        let mut row = StyledLine::default();
        for (count, role, label) in [
            (count_with(Fail), Fail.into(), "failed"),
            (count_with(Error), Error.into(), "in error"),
            (
                count_with(Inconclusive),
                Inconclusive.into(),
                "inconclusive",
            ),
            (count_with(Pass), Pass.into(), "passed"),
            (self.skipped.len(), StyleRole::Warn, "skipped"),
            (not_run, StyleRole::Muted, "not run"),
            (unfinished, StyleRole::Muted, "to go"),
        ] {
            if count == 0 {
                continue;
            }
            if row.width() > 0 {
                row = row.append(StyleRole::Muted, " · ");
            }
            row = row.append(role, format!("{count} {label}"));
        }
        row
    }

    fn count_jobs(&self, is_counted: impl Fn(&JobDisplayState) -> bool) -> usize {
        self.jobs.iter().filter(|job| is_counted(job)).count()
    }
}

/// Returns the name of the batch that all the jobs were judged in, or `None` if there is none.
fn common_batch_name(jobs: &[JobDisplayState]) -> Option<String> {
    let mut names = jobs
        .iter()
        .map(|job| job.judged_run()?.meta.run.batch.as_ref());
    let first = names.next()??;
    names.all(|name| name == Some(first)).then(|| first.clone())
}
