//! Which action an event should have. It follows from what happened, never from how Beacon would guess.

use crate::judge::source::Source;
use crate::record::sent::allows;
use crate::record::{Fate, Kind, ToolKind};

pub const FAILED: &str = "tool.failed";

/// The actions that are true of a source, the usual one first.
pub fn accepted(source: &Source<'_>) -> Vec<&'static str> {
    let only = match source.kind {
        Kind::Result | Kind::HookAfter => return of_call_end(source),
        Kind::Decision => of_decision(source),
        Kind::Prompt | Kind::HookPrompt => "prompt.submitted",
        Kind::Request | Kind::Activity => "session.activity",
        Kind::Error => "session.error",
        Kind::Status => "session.status",
        Kind::Connection => "mcp.connection",
        Kind::Tokens => "token.usage",
        Kind::Cost => "cost.usage",
        Kind::Metric => "metric.observed",
        Kind::Span => "trace.unclassified",
        Kind::HookStart => "session.started",
        Kind::HookBefore => "tool.invoked",
        Kind::HookPermission => "approval.requested",
        Kind::HookAnswer => "tool.completed",
        Kind::HookSubagentStart => "subagent.started",
        Kind::HookSubagentStop => "subagent.stopped",
        Kind::HookEnd => "session.ended",
        Kind::Install => "telemetry.enabled",
    };
    vec![only]
}

pub fn usual(source: &Source<'_>) -> &'static str {
    accepted(source).first().copied().unwrap_or_default()
}

fn of_decision(source: &Source<'_>) -> &'static str {
    let allowed = match source.sent_call().and_then(|sent| sent.decision.as_ref()) {
        Some(decision) => allows(&decision.word),
        None => source.call.map(|call| !call.fate.was_stopped()),
    };
    match allowed {
        Some(true) => "approval.allowed",
        Some(false) => "approval.denied",
        None => "approval.requested",
    }
}

fn of_call_end(source: &Source<'_>) -> Vec<&'static str> {
    let mut actions = match source.tool().map(|tool| tool.kind).unwrap_or_default() {
        ToolKind::Shell => vec!["command.executed"],
        ToolKind::Read => vec!["file.read"],
        ToolKind::Write | ToolKind::Edit => vec!["file.modified"],
        ToolKind::Mcp => vec!["mcp.tool_invoked"],
        ToolKind::Search => vec!["tool.invoked", "file.read"],
        ToolKind::Fetch | ToolKind::Subagent | ToolKind::Other => vec!["tool.invoked"],
    };
    // A hook's event has no other field by which to show a failure.
    if source.failed() && source.kind == Kind::HookAfter {
        actions.clear();
    }
    if source.failed() || source.call.is_some_and(|call| call.fate == Fate::Unfinished) {
        actions.push(FAILED);
    }
    actions
}

/// The category that goes with an action.
pub fn category(action: &str) -> &str {
    match action.split('.').next().unwrap_or_default() {
        "token" | "cost" => "metric",
        "subagent" => "session",
        family => family,
    }
}
