//! Converts an agent's output into the short activity lines and running totals that the user sees,
//! for a session that is running or one that was saved.

use crate::base::text::excerpt;
use crate::engine::events::{SessionActivity, SessionTotals};
use crate::format::record::CallOutcome;
use crate::format::record::agent_output::{AgentOutputItem, AgentOutputLine};
use crate::format::record::user_action::SessionUserAction;

/// The length to which each text in an activity is shortened.
const MAX_TEXT_LENGTH: usize = 240;

/// Describes a session's output item by item, and counts its turns, tool calls and tokens.
#[derive(Default)]
pub struct ActivityTracker {
    /// The counts so far. The caller fills in the cost, because only the caller knows whether the
    /// model was paid for.
    pub totals: SessionTotals,
    /// The id of the latest model turn. A turn that spans several lines is counted once.
    last_turn_id: String,
}

impl ActivityTracker {
    /// Adds one `item` of `line` to the totals, and returns the activity to show for it. Returns
    /// `None` for an item that is not shown.
    ///
    /// `mask` hides secrets. It is applied to each whole text, before the text is shortened.
    pub fn track_item(
        &mut self,
        line: &AgentOutputLine,
        item: &AgentOutputItem,
        mask: impl Fn(&str) -> String,
    ) -> Option<SessionActivity> {
        let shorten = |text: &str| excerpt(&mask(text), MAX_TEXT_LENGTH);

        self.add_to_totals(item);

        let activity = match item {
            AgentOutputItem::UserAction(action) => describe_user_action(action, shorten),
            AgentOutputItem::PermissionRequested(request) => SessionActivity::Asked {
                tool: shorten(&request.call.tool.name),
                subject: shorten(&request.call.subject()),
            },
            AgentOutputItem::Compacted => SessionActivity::Compacted,
            AgentOutputItem::Thought(text) => SessionActivity::Thought {
                text: shorten(text),
            },
            AgentOutputItem::Text(text) => SessionActivity::Said {
                text: shorten(text),
            },
            AgentOutputItem::CallStarted(call) => SessionActivity::Called {
                tool: shorten(&call.tool.name),
                subject: shorten(&call.subject()),
                by_subagent: line.subagent.is_some(),
            },
            AgentOutputItem::CallEnded(result) => SessionActivity::Returned {
                failed: result.outcome != CallOutcome::Succeeded,
                text: shorten(&result.text),
            },
            AgentOutputItem::ApiRetry { attempt, status } => SessionActivity::Retried {
                attempt: *attempt,
                status: *status,
            },
            AgentOutputItem::AnswerEnded(_) => SessionActivity::Ended,
            AgentOutputItem::Turn { .. }
            | AgentOutputItem::ProcessStarted { .. }
            | AgentOutputItem::Prompt { .. }
            | AgentOutputItem::CallRewritten { .. }
            | AgentOutputItem::HookRan
            | AgentOutputItem::SessionUsage(_)
            | AgentOutputItem::SessionFileStarted { .. }
            | AgentOutputItem::CommandRan { .. }
            | AgentOutputItem::CommandExited { .. }
            | AgentOutputItem::BackgroundTask { .. } => return None,
        };
        Some(activity)
    }

    fn add_to_totals(&mut self, item: &AgentOutputItem) {
        let totals = &mut self.totals;
        match item {
            AgentOutputItem::Turn { id, usage, .. } if self.last_turn_id != *id => {
                self.last_turn_id.clone_from(id);
                totals.turns += 1;
                totals.tokens = totals.tokens.saturating_add(usage.total_tokens());
            }
            AgentOutputItem::CallStarted(_) => totals.calls += 1,
            // The agent's final report has its own token total, which includes the turns that were
            // counted above. Adding it would count them twice.
            AgentOutputItem::AnswerEnded(report) => {
                totals.tokens = totals.tokens.max(report.usage.total_tokens());
            }
            _ => {}
        }
    }
}

fn describe_user_action(
    action: &SessionUserAction,
    shorten: impl Fn(&str) -> String,
) -> SessionActivity {
    match action {
        SessionUserAction::Prompt { text } => SessionActivity::Prompted {
            text: shorten(text),
            resumed: false,
        },
        SessionUserAction::Resume { text } => SessionActivity::Prompted {
            text: shorten(text),
            resumed: true,
        },
        SessionUserAction::Answer { answer, .. } => SessionActivity::Answered { answer: *answer },
        SessionUserAction::Interrupt { .. } => SessionActivity::Interrupted,
    }
}
