//! Which action an event should have. It follows from what happened, never from how Beacon would guess.

use crate::analysis::judge::source::Source;
use crate::format::record::schema::action_family;
use crate::format::record::sent::allows;
use crate::format::record::{Fate, Kind, ToolKind};

pub const FAILED: &str = "tool.failed";

/// The actions that are true of a source, the usual one first.
pub fn accepted(source: &Source<'_>) -> Vec<&'static str> {
    let only = match source.kind {
        Kind::Result | Kind::HookAfter | Kind::HookEffect => return of_call_end(source),
        Kind::Repeat => return of_repeat(source),
        Kind::Decision | Kind::HookDecision => of_decision(source),
        Kind::HookTurn => "agent.response.completed",
        Kind::HookWords => "agent.response",
        Kind::HookThought => "agent.reasoning",
        Kind::HookRetry => "model.retry",
        Kind::Prompt | Kind::HookPrompt => "prompt.submitted",
        Kind::Request | Kind::Activity => "session.activity",
        Kind::Error | Kind::HookError => "session.error",
        Kind::Status | Kind::HookStatus => "session.status",
        Kind::Connection => "mcp.connection",
        Kind::Tokens => "token.usage",
        Kind::Cost => "cost.usage",
        Kind::Metric => "metric.observed",
        Kind::Span => "trace.unclassified",
        Kind::Start | Kind::HookStart => "session.started",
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
    let allowed = match source.told_decision() {
        Some(word) => allows(word),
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
        ToolKind::Write | ToolKind::Edit | ToolKind::Delete => vec!["file.modified"],
        ToolKind::Mcp => vec!["mcp.tool_invoked"],
        ToolKind::Search => vec!["tool.invoked", "file.read"],
        ToolKind::Fetch | ToolKind::Subagent | ToolKind::Other => vec!["tool.invoked"],
    };
    // Where each call's start has an event of its own, the end of one may say so.
    actions.extend(
        (source.kind == Kind::HookAfter && actions[0] == "tool.invoked")
            .then_some("tool.completed"),
    );
    // Without an exit code, a hook's event has no other field by which to show a failure.
    let has_exit_code = source.told_exit_code().is_some();
    if source.failed() && source.kind == Kind::HookAfter && !has_exit_code {
        actions.clear();
    }
    if source.failed()
        || source
            .call
            .is_some_and(|call| call.fate == Fate::Unfinished)
    {
        actions.push(FAILED);
    }
    actions
}

/// A second report may be plain activity, or anything that is true of its call. It must not count tokens again.
fn of_repeat(source: &Source<'_>) -> Vec<&'static str> {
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
pub fn category(action: &str) -> &str {
    match action_family(action) {
        "token" | "cost" => "metric",
        "subagent" | "agent" | "model" => "session",
        family => family,
    }
}
