//! One run, from the queue to its verdict.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::Output;
use crate::agent::Release;
use crate::analysis::diff::{Change, Direction};
use crate::analysis::judge::Tally;
use crate::base::problem::Problem;
use crate::engine::runner::{Activity, LiveLog, Phase, RunEvent, Totals};
use crate::format::record::Via;
use crate::format::record::user::Answer;
use crate::store::verdict::Outcome;
use crate::store::{Judged, Skipped};
use crate::tui::look::{Role, Row};

/// How far a run has got.
#[derive(Clone, Debug, Default)]
pub enum Stage {
    #[default]
    Queued,
    Running {
        since: Timestamp,
        phase: Phase,
        phase_since: Timestamp,
    },
    /// Opened from the history while it is being made.
    Elsewhere,
    Judged(Box<Judged>),
    Skipped(Skipped),
    Cancelled,
    Lost(Problem),
}

/// All that is shown of one run.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub scenario: String,
    pub agent: Release,
    pub via: Via,
    pub stage: Stage,
    pub dir: Option<PathBuf>,
    /// The phases that it will pass through.
    pub phases: &'static [Phase],
    /// The install steps and probes so far.
    pub steps: Vec<(Phase, &'static str)>,
    pub session: Output,
    pub totals: Totals,
    pub sent: Option<u64>,
    pub tally: Tally,
    /// Its log so far, until it has ended.
    pub live: Option<LiveLog>,
    /// In a round, what got better and worse since its scenario last ran.
    pub changes: Vec<Change>,
}

impl Job {
    pub fn saved(run: Judged) -> Self {
        Self {
            scenario: run.verdict.scenario.clone(),
            agent: run.meta.release(),
            via: run.meta.via(),
            dir: Some(run.dir.clone()),
            stage: Stage::Judged(Box::new(run)),
            ..Self::default()
        }
    }

    pub fn take(&mut self, event: RunEvent, now: Timestamp) {
        match event {
            RunEvent::Started { dir, .. } => {
                self.dir = Some(dir);
                self.stage = Stage::Running {
                    since: now,
                    phase: Phase::Start,
                    phase_since: now,
                };
            }
            RunEvent::Phase {
                phase: next, step, ..
            } => {
                if let Stage::Running {
                    phase, phase_since, ..
                } = &mut self.stage
                    && *phase != next
                {
                    (*phase, *phase_since) = (next, now);
                }
                self.session.transfer = None;
                if let Some(step) = step {
                    self.steps.push((next, step));
                    self.session.push(
                        entry(
                            Role::Gap,
                            if next == Phase::Probes {
                                "probe"
                            } else {
                                "beacon"
                            },
                        )
                        .and(Role::Text, step),
                    );
                }
            }
            RunEvent::Provider { update, .. } => self.session.take(update),
            RunEvent::Agent {
                activity, totals, ..
            } => {
                self.totals = totals;
                self.note(&activity);
            }
            RunEvent::Sent { events, .. } => self.sent = Some(events),
            RunEvent::Logged { tally, log, .. } => {
                (self.tally, self.live) = (tally, log.or(self.live.take()))
            }
            RunEvent::Finished { run, .. } => (self.stage, self.live) = (Stage::Judged(run), None),
            RunEvent::Skipped { skipped, .. } => self.stage = Stage::Skipped(skipped),
            RunEvent::Cancelled { .. } => self.stage = Stage::Cancelled,
            RunEvent::Lost { problem, .. } => self.stage = Stage::Lost(problem),
            RunEvent::Queued { .. } | RunEvent::Kept { .. } | RunEvent::Ended { .. } => {}
        }
    }

    pub fn note(&mut self, activity: &Activity) {
        self.session.push(match activity {
            Activity::Prompted { text, resumed } => {
                entry(Role::Strong, if *resumed { "resume" } else { "user" }).and(Role::Text, text)
            }
            Activity::Asked { tool, subject } => {
                entry(Role::Warn, "  asks").and(Role::Text, format!("{tool} {subject}?"))
            }
            Activity::Answered {
                answer: Answer::Allow,
            } => entry(Role::Strong, "  user").and(Role::Pass, "allows"),
            Activity::Answered {
                answer: Answer::Deny,
            } => entry(Role::Strong, "  user").and(Role::Warn, "denies"),
            Activity::Interrupted => entry(Role::Strong, "  user").and(Role::Warn, "interrupts"),
            Activity::Compacted => {
                entry(Role::Muted, "compact").and(Role::Muted, "the conversation was summarised")
            }
            Activity::Thought { text } => entry(Role::Muted, "thinks").and(Role::Muted, text),
            Activity::Said { text } => entry(Role::Muted, "says").and(Role::Text, text),
            Activity::Called {
                tool,
                subject,
                by_subagent,
            } => {
                let who = if *by_subagent { "subagent " } else { "" };
                entry(Role::Accent, tool)
                    .and(Role::Gap, who)
                    .and(Role::Text, subject)
            }
            Activity::Returned { failed: true, text } => {
                entry(Role::Fail, "  ✗").and(Role::Muted, text)
            }
            Activity::Returned {
                failed: false,
                text,
            } => entry(Role::Muted, "  ✓").and(Role::Muted, text),
            Activity::Retried { attempt, status } => {
                let cause = status
                    .map(|status| format!(", after status {status}"))
                    .unwrap_or_default();
                entry(Role::Warn, "retry").and(Role::Text, format!("attempt {attempt}{cause}"))
            }
            Activity::Ended => return,
        });
    }

    pub fn judged(&self) -> Option<&Judged> {
        if let Stage::Judged(run) = &self.stage {
            Some(run)
        } else {
            None
        }
    }

    pub fn skipped(&self) -> Option<&Skipped> {
        if let Stage::Skipped(skipped) = &self.stage {
            Some(skipped)
        } else {
            None
        }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        match &self.stage {
            Stage::Judged(run) => Some(run.verdict.outcome),
            Stage::Lost(_) => Some(Outcome::Error),
            _ => None,
        }
    }

    pub fn has_fixed_a_gap(&self) -> bool {
        self.judged()
            .is_some_and(|run| !run.verdict.fixed_gaps.is_empty())
    }

    pub fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running { .. })
    }

    pub fn has_ended(&self) -> bool {
        !matches!(
            self.stage,
            Stage::Queued | Stage::Running { .. } | Stage::Elsewhere
        )
    }

    /// One word for how it stands.
    pub fn standing(&self) -> Row {
        match &self.stage {
            Stage::Queued => Row::of(Role::Muted, "queued"),
            Stage::Running { .. } | Stage::Elsewhere => Row::of(Role::Accent, "running"),
            Stage::Judged(run) => Row::of(run.verdict.outcome, run.verdict.outcome),
            Stage::Skipped(_) => Row::of(Role::Warn, "SKIPPED"),
            Stage::Cancelled => Row::of(Role::Muted, "cancelled"),
            Stage::Lost(_) => Row::of(Outcome::Error, Outcome::Error),
        }
    }

    /// One word for how it has changed, if it has.
    pub fn trend(&self) -> Row {
        match self.changes.iter().map(|change| change.direction).min() {
            Some(Direction::Regression) => Row::of(Role::Fail, " ↓ worse"),
            Some(Direction::Improvement) => Row::of(Role::Pass, " ↑ better"),
            Some(Direction::Neutral) | None => Row::default(),
        }
    }

    pub fn took(&self, now: Timestamp) -> Option<Duration> {
        match &self.stage {
            Stage::Running { since, .. } => Some(now.duration_since(*since).unsigned_abs()),
            Stage::Judged(run) => run.meta.run.duration_ms.map(Duration::from_millis),
            _ => None,
        }
    }

    /// Money really spent so far.
    pub fn cost(&self) -> Option<f64> {
        self.judged()
            .map_or(self.totals.cost_usd, |run| run.meta.session.cost_usd)
    }

    /// The events in the log, by action. The verdict's count is the final one.
    pub fn logged(&self) -> &BTreeMap<String, u64> {
        self.judged()
            .map_or(&self.tally.actions, |run| &run.verdict.action_histogram)
    }
}

/// The start of a line of the session.
fn entry(role: Role, label: impl std::fmt::Display) -> Row {
    Row::of(role, format!("{:<7} ", label.to_string())).hang()
}
