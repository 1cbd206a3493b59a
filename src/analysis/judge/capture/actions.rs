//! Decides which `event.action` and `event.category` an event should have. They follow from what
//! happened in the run, never from a copy of Beacon's own heuristics.
//!
//! An event's *source* is the thing that the event reports. It is a telemetry record that the agent
//! sent, a step for which the agent calls one of Beacon's hooks, or Beacon's install.

use crate::analysis::judge::event_source::EventSource;
use crate::format::record::schema::action_family;
use crate::format::record::sent::decision_allows_call;
use crate::format::record::{CallOutcome, ReportedEventKind, ToolKind};

pub const TOOL_FAILED_ACTION: &str = "tool.failed";

/// Returns the actions that an event of this source may have, with the usual one first.
pub fn accepted_actions(source: &EventSource<'_>) -> Vec<&'static str> {
    let action = match source.kind {
        ReportedEventKind::Result
        | ReportedEventKind::HookAfter
        | ReportedEventKind::HookEffect => return call_end_actions(source),
        ReportedEventKind::Repeat => return repeat_actions(source),
        ReportedEventKind::Decision | ReportedEventKind::HookDecision => decision_action(source),
        ReportedEventKind::HookTurn => "agent.response.completed",
        ReportedEventKind::HookWords => "agent.response",
        ReportedEventKind::HookThought => "agent.reasoning",
        ReportedEventKind::HookRetry => "model.retry",
        ReportedEventKind::Prompt | ReportedEventKind::HookPrompt => "prompt.submitted",
        ReportedEventKind::Request | ReportedEventKind::Activity => "session.activity",
        ReportedEventKind::Error | ReportedEventKind::HookError => "session.error",
        ReportedEventKind::Status | ReportedEventKind::HookStatus => "session.status",
        ReportedEventKind::Connection => "mcp.connection",
        ReportedEventKind::Tokens => "token.usage",
        ReportedEventKind::Cost => "cost.usage",
        ReportedEventKind::Metric => "metric.observed",
        ReportedEventKind::Span => "trace.unclassified",
        ReportedEventKind::Start | ReportedEventKind::HookStart => "session.started",
        ReportedEventKind::HookBefore => "tool.invoked",
        ReportedEventKind::HookPermission => "approval.requested",
        ReportedEventKind::HookAnswer => "tool.completed",
        ReportedEventKind::HookSubagentStart => "subagent.started",
        ReportedEventKind::HookSubagentStop => "subagent.stopped",
        ReportedEventKind::HookEnd => "session.ended",
        ReportedEventKind::Install => "telemetry.enabled",
    };
    vec![action]
}

/// Returns the action that an event of this source normally has.
pub fn usual_action(source: &EventSource<'_>) -> &'static str {
    let actions = accepted_actions(source);
    actions.first().copied().unwrap_or_default()
}

/// Returns the `event.category` that goes with an action.
pub fn category_of_action(action: &str) -> &str {
    match action_family(action) {
        "token" | "cost" => "metric",
        "subagent" | "agent" | "model" => "session",
        family => family,
    }
}

/// Returns the action for a permission decision. It follows the decision that the agent reported to
/// Beacon. If the agent reported none, it follows from how the call ended.
fn decision_action(source: &EventSource<'_>) -> &'static str {
    let was_allowed = match source.reported_decision() {
        Some(decision) => decision_allows_call(decision),
        None => source
            .call
            .map(|call| !call.outcome.was_denied_or_unanswered()),
    };
    match was_allowed {
        Some(true) => "approval.allowed",
        Some(false) => "approval.denied",
        None => "approval.requested",
    }
}

/// Returns the actions that the end of a tool call may have. They depend on the kind of tool. A
/// failed or unfinished call may also be logged as `tool.failed`.
fn call_end_actions(source: &EventSource<'_>) -> Vec<&'static str> {
    let is_from_hook = source.kind == ReportedEventKind::HookAfter;
    let has_failed = source.is_failed_call_end();
    // Without an exit code, a hook's event has no other field in which to show a failure.
    if is_from_hook && has_failed && source.reported_exit_code().is_none() {
        return vec![TOOL_FAILED_ACTION];
    }

    let mut actions = match source.tool().map(|tool| tool.kind).unwrap_or_default() {
        ToolKind::Shell => vec!["command.executed"],
        ToolKind::Read => vec!["file.read"],
        ToolKind::Write | ToolKind::Edit | ToolKind::Delete => vec!["file.modified"],
        ToolKind::Mcp => vec!["mcp.tool_invoked"],
        ToolKind::Search => vec!["tool.invoked", "file.read"],
        ToolKind::Fetch | ToolKind::Subagent | ToolKind::Other => vec!["tool.invoked"],
    };
    // Hooks log the start of a call separately, so its end may be logged as a completion.
    if is_from_hook && actions[0] == "tool.invoked" {
        actions.push("tool.completed");
    }

    let is_unfinished = source
        .call
        .is_some_and(|call| call.outcome == CallOutcome::Unfinished);
    if has_failed || is_unfinished {
        actions.push(TOOL_FAILED_ACTION);
    }
    actions
}

/// Returns the actions for a telemetry record that repeats what another record reports. A repeated
/// call may be logged as plain activity, or with any action that is true of the call. A repeat
/// without a tool is about tokens. It must be a plain metric, so that they are not counted twice.
fn repeat_actions(source: &EventSource<'_>) -> Vec<&'static str> {
    let Some(tool) = source.tool() else {
        return vec!["metric.observed"];
    };
    let mut actions = ["session.activity", "tool.invoked"].to_vec();
    actions.extend(call_end_actions(source));
    if tool.kind == ToolKind::Write {
        actions.push("file.created");
    }
    actions
}
