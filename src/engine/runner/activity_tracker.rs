//! Turns a transcript into what a front shows, for a running session or a saved one.

use crate::base::text::excerpt;
use crate::engine::events::{SessionActivity, SessionTotals};
use crate::format::record::CallOutcome;
use crate::format::record::agent_output::{AgentOutputItem, AgentOutputLine};
use crate::format::record::user_action::SessionUserAction;

const SHOWN: usize = 240;

/// Counts a session as it tells of it.
#[derive(Default)]
pub struct ActivityTracker {
    /// Its cost is the caller's to fill: only they know whether anybody paid.
    pub totals: SessionTotals,
    last_turn: String,
}

impl ActivityTracker {
    /// `mask` sees each text whole, before it is cut short.
    pub fn track_item(
        &mut self,
        line: &AgentOutputLine,
        item: &AgentOutputItem,
        mask: impl Fn(&str) -> String,
    ) -> Option<SessionActivity> {
        let shown = |text: &str| excerpt(&mask(text), SHOWN);
        Some(match item {
            AgentOutputItem::ProcessStarted { .. }
            | AgentOutputItem::Prompt { .. }
            | AgentOutputItem::CallRewritten { .. }
            | AgentOutputItem::HookRan
            | AgentOutputItem::SessionUsage(_)
            | AgentOutputItem::CommandExited { .. }
            | AgentOutputItem::BackgroundTask { .. } => {
                return None;
            }
            AgentOutputItem::UserAction(SessionUserAction::Prompt { text }) => {
                SessionActivity::Prompted {
                    text: shown(text),
                    resumed: false,
                }
            }
            AgentOutputItem::UserAction(SessionUserAction::Resume { text }) => {
                SessionActivity::Prompted {
                    text: shown(text),
                    resumed: true,
                }
            }
            AgentOutputItem::UserAction(SessionUserAction::Answer { answer, .. }) => {
                SessionActivity::Answered { answer: *answer }
            }
            AgentOutputItem::UserAction(SessionUserAction::Interrupt { .. }) => {
                SessionActivity::Interrupted
            }
            AgentOutputItem::PermissionRequested(question) => SessionActivity::Asked {
                tool: shown(&question.call.tool.name),
                subject: shown(&question.call.subject()),
            },
            AgentOutputItem::Compacted => SessionActivity::Compacted,
            AgentOutputItem::Thought(text) => SessionActivity::Thought { text: shown(text) },
            AgentOutputItem::Turn { id, usage, .. } => {
                if self.last_turn != *id {
                    self.last_turn.clone_from(id);
                    self.totals.turns += 1;
                    self.totals.tokens = self.totals.tokens.saturating_add(usage.total_tokens());
                }
                return None;
            }
            AgentOutputItem::Text(text) => SessionActivity::Said { text: shown(text) },
            AgentOutputItem::CallStarted(call) => {
                self.totals.calls += 1;
                SessionActivity::Called {
                    tool: shown(&call.tool.name),
                    subject: shown(&call.subject()),
                    by_subagent: line.subagent.is_some(),
                }
            }
            AgentOutputItem::CallEnded(result) => SessionActivity::Returned {
                failed: result.outcome != CallOutcome::Succeeded,
                text: shown(&result.text),
            },
            AgentOutputItem::ApiRetry { attempt, status } => SessionActivity::Retried {
                attempt: *attempt,
                status: *status,
            },
            AgentOutputItem::AnswerEnded(ending) => {
                self.totals.tokens = self.totals.tokens.max(ending.usage.total_tokens());
                SessionActivity::Ended
            }
        })
    }
}
