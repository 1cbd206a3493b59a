//! Which action an event should have. It follows from what happened, never from how Beacon would guess.

use crate::analysis::judge::event_source::EventSource;
use crate::format::record::schema::action_family;
use crate::format::record::sent::is_allow_decision;
use crate::format::record::{CallOutcome, ReportedEventKind, ToolKind};

pub const TOOL_FAILED_ACTION: &str = "tool.failed";

/// The actions that are true of a source, the usual one first.
pub fn accepted_actions(source: &EventSource<'_>) -> Vec<&'static str> {
    let only = match source.kind {
        ReportedEventKind::Result
        | ReportedEventKind::HookAfter
        | ReportedEventKind::HookEffect => return of_call_end(source),
        ReportedEventKind::Repeat => return of_repeat(source),
        ReportedEventKind::Decision | ReportedEventKind::HookDecision => of_decision(source),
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
    vec![only]
}

pub fn usual_action(source: &EventSource<'_>) -> &'static str {
    accepted_actions(source)
        .first()
        .copied()
        .unwrap_or_default()
}

fn of_decision(source: &EventSource<'_>) -> &'static str {
    let allowed = match source.reported_decision() {
        Some(word) => is_allow_decision(word),
        None => source
            .call
            .map(|call| !call.outcome.was_denied_or_unanswered()),
    };
    match allowed {
        Some(true) => "approval.allowed",
        Some(false) => "approval.denied",
        None => "approval.requested",
    }
}

fn of_call_end(source: &EventSource<'_>) -> Vec<&'static str> {
    let mut actions = match source.tool().map(|tool| tool.kind).unwrap_or_default() {
        ToolKind::Shell => vec!["command.executed"],
        ToolKind::Read => vec!["file.read"],
        ToolKind::Write | ToolKind::Edit | ToolKind::Delete => vec!["file.modified"],
        ToolKind::Mcp => vec!["mcp.tool_invoked"],
        ToolKind::Search => vec!["tool.invoked", "file.read"],
        ToolKind::Fetch | ToolKind::Subagent | ToolKind::Other => vec!["tool.invoked"],
    };
    // Where each call's start has an event of its own, the end of one may say so.
    actions.extend(
        (source.kind == ReportedEventKind::HookAfter && actions[0] == "tool.invoked")
            .then_some("tool.completed"),
    );
    // Without an exit code, a hook's event has no other field by which to show a failure.
    let has_exit_code = source.reported_exit_code().is_some();
    if source.is_failed_call_end() && source.kind == ReportedEventKind::HookAfter && !has_exit_code
    {
        actions.clear();
    }
    if source.is_failed_call_end()
        || source
            .call
            .is_some_and(|call| call.outcome == CallOutcome::Unfinished)
    {
        actions.push(TOOL_FAILED_ACTION);
    }
    actions
}

/// A second report may be plain activity, or anything that is true of its call. It must not count tokens again.
fn of_repeat(source: &EventSource<'_>) -> Vec<&'static str> {
    let Some(tool) = source.tool() else {
        return vec!["metric.observed"];
    };
    let created = (tool.kind == ToolKind::Write).then_some("file.created");
    ["session.activity", "tool.invoked"]
        .into_iter()
        .chain(of_call_end(source))
        .chain(created)
        .collect()
}

/// The category that goes with an action.
pub fn category_of_action(action: &str) -> &str {
    match action_family(action) {
        "token" | "cost" => "metric",
        "subagent" | "agent" | "model" => "session",
        family => family,
    }
}
