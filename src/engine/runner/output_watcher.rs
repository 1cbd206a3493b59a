//! Follows an agent's output while its session runs, to build the transcript, report progress, and
//! notice when the session has finished or cannot succeed.
//!
//! The transcript is the agent's output, interleaved with the actions of the simulated user (our
//! code that sends the prompts and answers permission requests).

use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::activity_tracker::ActivityTracker;
use super::idle_runs::IdleRunGuard;
use super::line_buffer::take_complete_lines;
use super::run::ActiveRun;
use crate::base::error::{Result, UserError};
use crate::engine::events::RunEvent;
use crate::format::record::UsageMeasure;
use crate::format::record::agent_output::{AgentFinalReport, AgentOutputItem, AgentOutputLine};
use crate::format::record::user_action::SessionUserAction;
use crate::guest::model::api_errors::permanent_api_error;
use crate::guest::provider::GuestByteStream;

const MAX_TRANSCRIPT_BYTES: usize = 512 << 20;
/// How long a waiting agent must be silent before its run counts as idle. An idle run uses no CPU,
/// so the batch can start another one beside it.
const SILENCE_BEFORE_IDLE: Duration = Duration::from_secs(1);

/// Signals from the output watcher to `session_wait`, which waits for the session to end. Each
/// token is cancelled to raise its signal.
#[derive(Clone, Default)]
pub(super) struct SessionEndSignals {
    /// Raised when the agent first prints a final report.
    pub agent_finished: CancellationToken,
    /// Raised when the session cannot succeed, so that waiting for its end is pointless.
    pub give_up: CancellationToken,
}

/// The simulated user's ends of the two channels that connect it to the output watcher.
pub(super) struct SimulatedUserChannels {
    /// Receives each line of the transcript, parsed.
    pub agent_lines: UnboundedReceiver<AgentOutputLine>,
    /// Adds a line of our own to the transcript. Each action of the user is sent here before the
    /// agent learns of it, so that it precedes the agent's reaction.
    pub own_lines: UnboundedSender<String>,
}

/// The line with which an agent ends its answer to a prompt.
pub(super) struct FinalReportLine {
    /// The line as the agent printed it.
    pub text: String,
    pub report: AgentFinalReport,
}

/// Reads an agent's output as it arrives, and tracks the state of the session.
pub(super) struct AgentOutputWatcher<'a> {
    run: &'a ActiveRun,
    activity_tracker: ActivityTracker,
    /// The agent's final report on the latest prompt. `None` until that prompt is answered.
    pub final_line: Option<FinalReportLine>,
    /// The reason that the session was given up, if it was.
    pub abort_error: Option<UserError>,
    pub signals: SessionEndSignals,
    /// How many times the agent has compacted its context.
    pub compaction_count: usize,
    /// How many tool calls have started and not ended.
    open_call_count: usize,
    /// Counts the run as idle. It is held while the agent is only waiting.
    idle_guard: Option<IdleRunGuard>,
    lines_to_user: UnboundedSender<AgentOutputLine>,
    own_lines: UnboundedReceiver<String>,
}

impl<'a> AgentOutputWatcher<'a> {
    /// Returns a watcher, and the channels through which the simulated user talks to it.
    pub fn new(run: &'a ActiveRun) -> (Self, SimulatedUserChannels) {
        let (lines_to_user, agent_lines) = unbounded_channel();
        let (own_line_sender, own_lines) = unbounded_channel();
        let watcher = Self {
            run,
            activity_tracker: ActivityTracker::default(),
            final_line: None,
            abort_error: None,
            signals: SessionEndSignals::default(),
            compaction_count: 0,
            open_call_count: 0,
            idle_guard: None,
            lines_to_user,
            own_lines,
        };
        let channels = SimulatedUserChannels {
            agent_lines,
            own_lines: own_line_sender,
        };
        (watcher, channels)
    }

    /// Appends the agent's lines and our own to `transcript` in the order that they
    /// happen, until `output` ends. The session is given up if the transcript grows too large.
    pub async fn follow(
        &mut self,
        mut output: GuestByteStream,
        transcript: &mut Vec<u8>,
    ) -> Result<()> {
        let mut partial_line = Vec::new();
        while transcript.len() + partial_line.len() <= MAX_TRANSCRIPT_BYTES {
            let can_become_idle = self.is_agent_likely_waiting() && self.idle_guard.is_none();
            let new_lines = tokio::select! {
                biased;
                Some(line) = self.own_lines.recv() => line.into_bytes(),
                () = tokio::time::sleep(SILENCE_BEFORE_IDLE), if can_become_idle => {
                    self.idle_guard = Some(self.run.context.idle_runs.mark_idle());
                    continue;
                }
                chunk = output.next_chunk() => {
                    let Some(chunk) = chunk? else {
                        transcript.append(&mut partial_line);
                        return Ok(());
                    };
                    partial_line.extend_from_slice(&chunk);
                    // This avoids searching a very long line again for each of its chunks.
                    if !chunk.contains(&b'\n') {
                        continue;
                    }
                    take_complete_lines(&mut partial_line)
                }
            };

            for line in String::from_utf8_lossy(&new_lines).lines() {
                self.handle_line(line);
            }
            transcript.extend(new_lines);
        }

        self.give_up(
            UserError::new("the transcript is over 512 MiB")
                .with_fix("make the scenario do less, or print less output"),
        );
        Ok(())
    }

    /// Whether the agent is probably just waiting if it prints nothing. It waits for an open tool
    /// call to end and, after its final report, for Beacon to accept its telemetry.
    fn is_agent_likely_waiting(&self) -> bool {
        self.open_call_count > 0 || self.final_line.is_some()
    }

    fn give_up(&mut self, error: UserError) {
        self.abort_error = Some(error);
        self.signals.give_up.cancel();
    }

    /// Tracks and reports each item in a transcript line, then passes the line to the simulated
    /// user.
    fn handle_line(&mut self, line: &str) {
        let run = self.run;
        // A line that cannot be parsed has no items, but still goes into the transcript.
        let parsed_line = run.agent().parse_transcript_line(line).unwrap_or_default();

        for item in &parsed_line.items {
            let mask_key = |text: &str| run.key_finder.mask_text(text);
            let activity = self
                .activity_tracker
                .track_item(&parsed_line, item, mask_key);
            if let Some(gateway) = &run.gateway {
                self.activity_tracker.totals.cost_usd = Some(gateway.spent_usd());
            }
            self.update_session_state(item, line);

            if let Some(activity) = activity {
                run.event_sender.send_unless_backlogged(RunEvent::Agent {
                    job: run.id,
                    activity,
                    totals: self.activity_tracker.totals,
                });
            }
        }

        // This fails only if the simulated user has already finished, which is harmless.
        let _ = self.lines_to_user.send(parsed_line);
    }

    /// Updates the watcher for one `item` of the transcript line `line`.
    fn update_session_state(&mut self, item: &AgentOutputItem, line: &str) {
        match item {
            AgentOutputItem::Compacted => self.compaction_count += 1,
            AgentOutputItem::CallStarted(_) => self.open_call_count += 1,
            AgentOutputItem::CallEnded(_) => {
                self.open_call_count = self.open_call_count.saturating_sub(1);
                self.idle_guard = None;
            }
            AgentOutputItem::UserAction(
                SessionUserAction::Prompt { .. } | SessionUserAction::Resume { .. },
            ) => {
                self.final_line = None;
                self.idle_guard = None;
            }
            // An API error that the scenario asked for is no reason to give up.
            AgentOutputItem::ApiRetry {
                status: Some(status),
                ..
            } if !self.run.has_planned_outage() => self.give_up_if_error_is_permanent(*status),
            AgentOutputItem::AnswerEnded(report) => {
                // The agent reports a cost even for the scripted model, which is free.
                self.activity_tracker.totals.cost_usd = if self.run.environment().model.is_live() {
                    report.usage.get(UsageMeasure::Cost)
                } else {
                    None
                };
                self.final_line = Some(FinalReportLine {
                    text: line.to_owned(),
                    report: report.clone(),
                });
                self.signals.agent_finished.cancel();
            }
            _ => {}
        }
    }

    /// Gives up the session if the agent is retrying after an HTTP status that no retry can fix.
    fn give_up_if_error_is_permanent(&mut self, http_status: u64) {
        let Ok(http_status) = u16::try_from(http_status) else {
            return;
        };
        let detail = format!("as {} reports", self.run.agent().display_name());
        if let Some(error) = permanent_api_error(http_status, &detail) {
            self.give_up(error);
        }
    }
}
