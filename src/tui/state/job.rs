//! One run, from the queue to its verdict.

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

/// How far a run has got.
#[derive(Clone, Debug, Default)]
pub enum JobDisplayStatus {
    #[default]
    Queued,
    Running {
        since: Timestamp,
        phase: RunPhase,
        phase_since: Timestamp,
    },
    /// Opened from the history while it is being made.
    RunningElsewhere,
    Judged(Box<JudgedRun>),
    Skipped(SkippedScenario),
    Cancelled,
    Lost(UserError),
}

/// All that is shown of one run.
#[derive(Clone, Debug, Default)]
pub struct JobDisplayState {
    pub scenario: String,
    pub agent: AgentRelease,
    pub mode: CollectionMode,
    pub status: JobDisplayStatus,
    pub dir: Option<PathBuf>,
    /// The phases that it will pass through.
    pub phases: &'static [RunPhase],
    /// The install steps and probes so far.
    pub steps: Vec<(RunPhase, &'static str)>,
    pub session_output: OutputTailState,
    pub totals: SessionTotals,
    pub sent_count: Option<u64>,
    pub tally: LiveLogProgress,
    /// Its log so far, until it has ended.
    pub live_log: Option<LiveLogBuffer>,
    /// In a round, what got better and worse since its scenario last ran.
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
            RunEvent::Phase {
                phase: next, step, ..
            } => {
                if let JobDisplayStatus::Running {
                    phase, phase_since, ..
                } = &mut self.status
                    && *phase != next
                {
                    (*phase, *phase_since) = (next, now);
                }
                self.session_output.download = None;
                if let Some(step) = step {
                    self.steps.push((next, step));
                    self.session_output.push(
                        entry(
                            StyleRole::Gap,
                            if next == RunPhase::Probes {
                                "probe"
                            } else {
                                "beacon"
                            },
                        )
                        .append(StyleRole::Text, step),
                    );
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
            RunEvent::Logged { tally, log, .. } => {
                (self.tally, self.live_log) = (tally, log.or(self.live_log.take()))
            }
            RunEvent::Finished { run, .. } => {
                (self.status, self.live_log) = (JobDisplayStatus::Judged(run), None)
            }
            RunEvent::Skipped { skipped, .. } => self.status = JobDisplayStatus::Skipped(skipped),
            RunEvent::Cancelled { .. } => self.status = JobDisplayStatus::Cancelled,
            RunEvent::Lost { problem, .. } => self.status = JobDisplayStatus::Lost(problem),
            RunEvent::Queued { .. } | RunEvent::Kept { .. } | RunEvent::Ended { .. } => {}
        }
    }

    pub fn append_activity(&mut self, activity: &SessionActivity) {
        self.session_output.push(match activity {
            SessionActivity::Prompted { text, resumed } => {
                entry(StyleRole::Strong, if *resumed { "resume" } else { "user" })
                    .append(StyleRole::Text, text)
            }
            SessionActivity::Asked { tool, subject } => entry(StyleRole::Warn, "  asks")
                .append(StyleRole::Text, format!("{tool} {subject}?")),
            SessionActivity::Answered {
                answer: PermissionAnswer::Allow,
            } => entry(StyleRole::Strong, "  user").append(StyleRole::Pass, "allows"),
            SessionActivity::Answered {
                answer: PermissionAnswer::Deny,
            } => entry(StyleRole::Strong, "  user").append(StyleRole::Warn, "denies"),
            SessionActivity::Interrupted => {
                entry(StyleRole::Strong, "  user").append(StyleRole::Warn, "interrupts")
            }
            SessionActivity::Compacted => entry(StyleRole::Muted, "compact")
                .append(StyleRole::Muted, "the conversation was summarised"),
            SessionActivity::Thought { text } => {
                entry(StyleRole::Muted, "thinks").append(StyleRole::Muted, text)
            }
            SessionActivity::Said { text } => {
                entry(StyleRole::Muted, "says").append(StyleRole::Text, text)
            }
            SessionActivity::Called {
                tool,
                subject,
                by_subagent,
            } => {
                let who = if *by_subagent { "subagent " } else { "" };
                entry(StyleRole::Accent, tool)
                    .append(StyleRole::Gap, who)
                    .append(StyleRole::Text, subject)
            }
            SessionActivity::Returned { failed: true, text } => {
                entry(StyleRole::Fail, "  ✗").append(StyleRole::Muted, text)
            }
            SessionActivity::Returned {
                failed: false,
                text,
            } => entry(StyleRole::Muted, "  ✓").append(StyleRole::Muted, text),
            SessionActivity::Retried { attempt, status } => {
                let cause = status
                    .map(|status| format!(", after status {status}"))
                    .unwrap_or_default();
                entry(StyleRole::Warn, "retry")
                    .append(StyleRole::Text, format!("attempt {attempt}{cause}"))
            }
            SessionActivity::Ended => return,
        });
    }

    pub fn judged_run(&self) -> Option<&JudgedRun> {
        if let JobDisplayStatus::Judged(run) = &self.status {
            Some(run)
        } else {
            None
        }
    }

    pub fn skipped(&self) -> Option<&SkippedScenario> {
        if let JobDisplayStatus::Skipped(skipped) = &self.status {
            Some(skipped)
        } else {
            None
        }
    }

    pub fn outcome(&self) -> Option<VerdictOutcome> {
        match &self.status {
            JobDisplayStatus::Judged(run) => Some(run.verdict.outcome),
            JobDisplayStatus::Lost(_) => Some(VerdictOutcome::Error),
            _ => None,
        }
    }

    pub fn has_fixed_a_gap(&self) -> bool {
        self.judged_run()
            .is_some_and(|run| !run.verdict.fixed_gaps.is_empty())
    }

    pub fn is_running(&self) -> bool {
        matches!(self.status, JobDisplayStatus::Running { .. })
    }

    pub fn has_ended(&self) -> bool {
        !matches!(
            self.status,
            JobDisplayStatus::Queued
                | JobDisplayStatus::Running { .. }
                | JobDisplayStatus::RunningElsewhere
        )
    }

    /// One word for how it stands.
    pub fn status_label(&self) -> StyledLine {
        match &self.status {
            JobDisplayStatus::Queued => StyledLine::new(StyleRole::Muted, "queued"),
            JobDisplayStatus::Running { .. } | JobDisplayStatus::RunningElsewhere => {
                StyledLine::new(StyleRole::Accent, "running")
            }
            JobDisplayStatus::Judged(run) => {
                StyledLine::new(run.verdict.outcome, run.verdict.outcome)
            }
            JobDisplayStatus::Skipped(_) => StyledLine::new(StyleRole::Warn, "SKIPPED"),
            JobDisplayStatus::Cancelled => StyledLine::new(StyleRole::Muted, "cancelled"),
            JobDisplayStatus::Lost(_) => {
                StyledLine::new(VerdictOutcome::Error, VerdictOutcome::Error)
            }
        }
    }

    /// One word for how it has changed, if it has.
    pub fn trend_label(&self) -> StyledLine {
        match self.changes.iter().map(|change| change.direction).min() {
            Some(ChangeDirection::Regression) => StyledLine::new(StyleRole::Fail, " ↓ worse"),
            Some(ChangeDirection::Improvement) => StyledLine::new(StyleRole::Pass, " ↑ better"),
            Some(ChangeDirection::Neutral) | None => StyledLine::default(),
        }
    }

    pub fn elapsed(&self, now: Timestamp) -> Option<Duration> {
        match &self.status {
            JobDisplayStatus::Running { since, .. } => {
                Some(now.duration_since(*since).unsigned_abs())
            }
            JobDisplayStatus::Judged(run) => run.meta.run.duration_ms.map(Duration::from_millis),
            _ => None,
        }
    }

    /// Money really spent so far.
    pub fn cost(&self) -> Option<f64> {
        self.judged_run()
            .map_or(self.totals.cost_usd, |run| run.meta.session.cost_usd)
    }

    /// The events in the log, by action. The verdict's count is the final one.
    pub fn logged_counts(&self) -> &BTreeMap<String, u64> {
        self.judged_run()
            .map_or(&self.tally.actions, |run| &run.verdict.action_histogram)
    }
}

/// The start of a line of the session.
fn entry(role: StyleRole, label: impl std::fmt::Display) -> StyledLine {
    StyledLine::new(role, format!("{:<7} ", label.to_string())).indent_wrapped_here()
}
