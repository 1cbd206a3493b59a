//! What the dashboard knows about one job. A job is one run of a scenario, from the time it is
//! queued until the judge has checked Beacon's log and given its verdict.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::OutputTailState;
use crate::agent::AgentRelease;
use crate::analysis::diff::{ChangeDirection, DiffChange};
use crate::analysis::judge::LiveLogProgress;
use crate::base::error::UserError;
use crate::engine::events::{LiveLogBuffer, RunEvent, RunPhase, SessionActivity, SessionTotals};
use crate::format::record::CollectionMode;
use crate::format::record::user_action::PermissionAnswer;
use crate::store::verdict::VerdictOutcome;
use crate::store::{JudgedRun, SkippedScenario};
use crate::tui::styling::{StyleRole, StyledLine};

/// The width of the label that starts each line of a job's session output.
const SESSION_LABEL_WIDTH: usize = 7;

/// How far a job has got, or how it ended.
#[derive(Clone, Debug, Default)]
pub enum JobDisplayStatus {
    #[default]
    Queued,
    Running {
        /// When the job started.
        since: Timestamp,
        phase: RunPhase,
        /// When the current phase started.
        phase_since: Timestamp,
    },
    /// The run was opened from the history while it was in progress, so no [`RunEvent`] arrives for
    /// it.
    RunningElsewhere,
    /// The job finished and has a verdict.
    Judged(Box<JudgedRun>),
    Skipped(SkippedScenario),
    /// The job was cancelled before it started.
    Cancelled,
    /// The run could not be saved or read, so it has no verdict.
    Lost(UserError),
}

/// Everything that the dashboard shows of one job.
#[derive(Clone, Debug, Default)]
pub struct JobDisplayState {
    /// The scenario's id.
    pub scenario: String,
    pub agent: AgentRelease,
    pub mode: CollectionMode,
    pub status: JobDisplayStatus,
    /// The folder in which the run is saved, or `None` until the job has started.
    pub dir: Option<PathBuf>,
    /// The phases that the job will pass through.
    pub phases: &'static [RunPhase],
    /// The steps that have started, as `(phase, name)`. Each is a step of installing Beacon, or a
    /// probe (a test of that install after the agent's session).
    pub steps: Vec<(RunPhase, &'static str)>,
    /// The latest lines on what the scenario's user and the agent did, and the output of the
    /// provider (such as Docker) that starts the run's machine.
    pub session_output: OutputTailState,
    /// The agent's running totals, such as its cost.
    pub totals: SessionTotals,
    /// The number of events that the agent's telemetry should become, or `None` if it is not known.
    pub sent_count: Option<u64>,
    /// The counts of Beacon's log so far, and how many of the scenario's expected events it has.
    pub log_progress: LiveLogProgress,
    /// Beacon's log so far. It is `None` until some is reported, and once the job has its verdict.
    pub live_log: Option<LiveLogBuffer>,
    /// What got better or worse since the scenario last ran. It is filled in only for requests that
    /// compare with that run, such as watch mode.
    pub changes: Vec<DiffChange>,
}

impl JobDisplayState {
    pub fn from_saved_run(run: JudgedRun) -> Self {
        Self {
            scenario: run.verdict.scenario.clone(),
            agent: run.meta.agent_release(),
            mode: run.meta.collection_mode(),
            dir: Some(run.dir.clone()),
            status: JobDisplayStatus::Judged(Box::new(run)),
            ..Self::default()
        }
    }

    /// Updates the job with a progress report from the engine, which arrived at the time `now`.
    pub fn apply_event(&mut self, event: RunEvent, now: Timestamp) {
        match event {
            RunEvent::Started { dir, .. } => {
                self.dir = Some(dir);
                self.status = JobDisplayStatus::Running {
                    since: now,
                    phase: RunPhase::Start,
                    phase_since: now,
                };
            }
            RunEvent::Phase { phase, step, .. } => {
                self.enter_phase(phase, now);
                if let Some(step) = step {
                    self.record_step(phase, step);
                }
            }
            RunEvent::Provider { update, .. } => self.session_output.apply_progress(update),
            RunEvent::Agent {
                activity, totals, ..
            } => {
                self.totals = totals;
                self.append_activity(&activity);
            }
            RunEvent::Sent { events, .. } => self.sent_count = Some(events),
            // `tally` counts the events in Beacon's log so far, and `log` has the lines themselves.
            RunEvent::Logged { tally, log, .. } => {
                self.log_progress = tally;
                if log.is_some() {
                    self.live_log = log;
                }
            }
            RunEvent::Finished { run, .. } => {
                self.status = JobDisplayStatus::Judged(run);
                self.live_log = None;
            }
            RunEvent::Skipped { skipped, .. } => self.status = JobDisplayStatus::Skipped(skipped),
            RunEvent::Cancelled { .. } => self.status = JobDisplayStatus::Cancelled,
            RunEvent::Lost { problem: error, .. } => self.status = JobDisplayStatus::Lost(error),
            RunEvent::Queued { .. } | RunEvent::Kept { .. } | RunEvent::Ended { .. } => {}
        }
    }

    /// Moves a running job to `new_phase`, unless it is in it already, and hides any download bar.
    fn enter_phase(&mut self, new_phase: RunPhase, now: Timestamp) {
        if let JobDisplayStatus::Running {
            phase, phase_since, ..
        } = &mut self.status
            && *phase != new_phase
        {
            *phase = new_phase;
            *phase_since = now;
        }
        self.session_output.download = None;
    }

    /// Records that an install step or a probe has started.
    fn record_step(&mut self, phase: RunPhase, step: &'static str) {
        self.steps.push((phase, step));
        let label = if phase == RunPhase::Probes {
            "check"
        } else {
            "beacon"
        };
        let line = session_label(StyleRole::Gap, label).append(StyleRole::Text, step);
        self.session_output.push(line);
    }

    /// Adds a line on what the user or the agent did to the session output.
    pub fn append_activity(&mut self, activity: &SessionActivity) {
        if let Some(line) = activity_line(activity) {
            self.session_output.push(line);
        }
    }

    /// Returns the run with its verdict, or `None` if the job has no verdict.
    pub fn judged_run(&self) -> Option<&JudgedRun> {
        match &self.status {
            JobDisplayStatus::Judged(run) => Some(run),
            _ => None,
        }
    }

    /// Returns why the job was skipped, or `None` if it was not.
    pub fn skipped(&self) -> Option<&SkippedScenario> {
        match &self.status {
            JobDisplayStatus::Skipped(skipped) => Some(skipped),
            _ => None,
        }
    }

    /// Returns the verdict's outcome, or ERROR for a lost run. It is `None` for any other job.
    pub fn outcome(&self) -> Option<VerdictOutcome> {
        match &self.status {
            JobDisplayStatus::Judged(run) => Some(run.verdict.outcome),
            JobDisplayStatus::Lost(_) => Some(VerdictOutcome::Error),
            _ => None,
        }
    }

    /// Whether some known gap (an excused fault) could have occurred in this run and did not.
    pub fn has_fixed_a_gap(&self) -> bool {
        self.judged_run()
            .is_some_and(|run| !run.verdict.fixed_gaps.is_empty())
    }

    /// Whether the job is running and reporting its progress here, unlike one that runs elsewhere.
    pub fn is_running(&self) -> bool {
        matches!(self.status, JobDisplayStatus::Running { .. })
    }

    /// Whether the job was judged, skipped, cancelled or lost.
    pub fn has_ended(&self) -> bool {
        !matches!(
            self.status,
            JobDisplayStatus::Queued
                | JobDisplayStatus::Running { .. }
                | JobDisplayStatus::RunningElsewhere
        )
    }

    /// Returns one word for the job's status, such as `queued` or `PASS`.
    pub fn status_label(&self) -> StyledLine {
        let outcome_label = |outcome: VerdictOutcome| StyledLine::new(outcome, outcome);
        match &self.status {
            JobDisplayStatus::Queued => StyledLine::new(StyleRole::Muted, "queued"),
            JobDisplayStatus::Running { .. } | JobDisplayStatus::RunningElsewhere => {
                StyledLine::new(StyleRole::Accent, "running")
            }
            JobDisplayStatus::Judged(run) => outcome_label(run.verdict.outcome),
            JobDisplayStatus::Skipped(_) => StyledLine::new(StyleRole::Warn, "SKIPPED"),
            JobDisplayStatus::Cancelled => StyledLine::new(StyleRole::Muted, "cancelled"),
            JobDisplayStatus::Lost(_) => outcome_label(VerdictOutcome::Error),
        }
    }

    /// Returns ` ↓ worse` or ` ↑ better` than the scenario's last run, or else an empty line.
    pub fn trend_label(&self) -> StyledLine {
        // Regressions sort first, so one regression outweighs any number of improvements.
        match self.changes.iter().map(|change| change.key.direction).min() {
            Some(ChangeDirection::Regression) => StyledLine::new(StyleRole::Fail, " ↓ worse"),
            Some(ChangeDirection::Improvement) => StyledLine::new(StyleRole::Pass, " ↑ better"),
            Some(ChangeDirection::Neutral) | None => StyledLine::default(),
        }
    }

    /// Returns how long the job has been running or how long it took, if that is known.
    pub fn elapsed(&self, now: Timestamp) -> Option<Duration> {
        match &self.status {
            JobDisplayStatus::Running { since, .. } => {
                Some(now.duration_since(*since).unsigned_abs())
            }
            JobDisplayStatus::Judged(run) => run.meta.run.duration_ms.map(Duration::from_millis),
            _ => None,
        }
    }

    /// Returns the US dollars really spent so far, or `None` if no cost has been reported.
    pub fn cost(&self) -> Option<f64> {
        match self.judged_run() {
            Some(run) => run.meta.session.cost_usd,
            None => self.totals.cost_usd,
        }
    }

    /// Returns the number of events in Beacon's log by action, such as `command.executed`. Once
    /// there is a verdict, its final counts replace the live ones.
    pub fn logged_counts(&self) -> &BTreeMap<String, u64> {
        match self.judged_run() {
            Some(run) => &run.verdict.action_histogram,
            None => &self.log_progress.actions,
        }
    }
}

/// Returns the line of session output for an activity, or `None` for the end of the session.
fn activity_line(activity: &SessionActivity) -> Option<StyledLine> {
    use StyleRole::{Accent, Fail, Gap, Muted, Pass, Strong, Text, Warn};

    let line = match activity {
        SessionActivity::Prompted { text, resumed } => {
            let label = if *resumed { "resume" } else { "user" };
            session_label(Strong, label).append(Text, text)
        }
        SessionActivity::Asked { tool, subject } => {
            session_label(Warn, "  asks").append(Text, format!("{tool} {subject}?"))
        }
        SessionActivity::Answered { answer } => match answer {
            PermissionAnswer::Allow => session_label(Strong, "  user").append(Pass, "allows"),
            PermissionAnswer::Deny => session_label(Strong, "  user").append(Warn, "denies"),
        },
        SessionActivity::Interrupted => session_label(Strong, "  user").append(Warn, "interrupts"),
        SessionActivity::Compacted => {
            session_label(Muted, "compact").append(Muted, "the conversation was summarised")
        }
        SessionActivity::Thought { text } => session_label(Muted, "thinks").append(Muted, text),
        SessionActivity::Said { text } => session_label(Muted, "says").append(Text, text),
        SessionActivity::Called {
            tool,
            subject,
            by_subagent,
        } => {
            let caller = if *by_subagent { "subagent " } else { "" };
            session_label(Accent, tool)
                .append(Gap, caller)
                .append(Text, subject)
        }
        SessionActivity::Returned { failed, text } => {
            let label = if *failed {
                session_label(Fail, "  ✗")
            } else {
                session_label(Muted, "  ✓")
            };
            label.append(Muted, text)
        }
        SessionActivity::Retried { attempt, status } => {
            let text = match status {
                Some(status) => format!("attempt {attempt}, after status {status}"),
                None => format!("attempt {attempt}"),
            };
            session_label(Warn, "retry").append(Text, text)
        }
        SessionActivity::Ended => return None,
    };
    Some(line)
}

/// Returns the padded label that starts a line of session output. The rest wraps to its right.
fn session_label(role: StyleRole, label: &str) -> StyledLine {
    StyledLine::new(role, format!("{label:<SESSION_LABEL_WIDTH$} ")).indent_wrapped_here()
}
