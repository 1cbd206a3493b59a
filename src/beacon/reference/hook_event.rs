//! Converts what an agent passed to a hook into an event in Beacon's format. The reference
//! collector (our own minimal substitute for Beacon) uses this for agents that send no telemetry.

use serde_json::Value;
use strum::IntoEnumIterator;

use super::event::{
    ReferenceEvent, action_of_decision, action_of_result, redact_and_truncate_json,
};
use crate::base::cache::sha256;
use crate::format::record::hook::HookPayload;
use crate::format::record::schema::action_family;
use crate::format::record::sent::{SentCall, SentDecision};
use crate::format::record::{ReportedEventKind, ToolKind, ToolUse, UsageMeasure};
use crate::format::scenario::initial_git_branch;

/// Adds the content of a hook's payload to an event that has only the common fields. Returns `None`
/// for a kind of hook that is not logged, because the plugin that we give the agent (such as
/// OpenCode's `reference_plugin.ts`) never calls it.
pub fn fill_from_hook(mut event: ReferenceEvent, payload: &HookPayload) -> Option<ReferenceEvent> {
    let (action, message) = action_and_message(payload)?;
    let category = match action_family(action) {
        "agent" => "session",
        family => family,
    };
    let severity = if is_tool_failure(payload) {
        "high"
    } else {
        "info"
    };
    event.set("event.action", action);
    event.set("event.category", category);
    event.set("severity", severity);
    event.set("message", message);

    let directory = payload.directory.as_deref();
    event.set("session.id", payload.session.clone());
    event.set("model", payload.model.clone());
    event.set("session.working_directory", directory);
    event.set("repository", directory);
    event.set("branch", directory.and_then(initial_git_branch));
    event.set_redacted("prompt.text", payload.prompt.as_deref());

    if let Some((_turn_id, usage)) = &payload.turn {
        for measure in UsageMeasure::iter() {
            event.set_usage(measure, usage.get(measure));
        }
    }
    if let Some((tool, input)) = &payload.call {
        set_tool_call_fields(&mut event, tool, input, payload);
    }
    Some(event)
}

/// Returns the values of the fields `event.action` and `message`, or `None` for a kind of hook that
/// is not logged.
fn action_and_message(payload: &HookPayload) -> Option<(&'static str, &'static str)> {
    let fields = match payload.kind? {
        ReportedEventKind::HookStart => ("session.started", "A session started"),
        ReportedEventKind::HookPrompt => ("prompt.submitted", "A prompt was given"),
        ReportedEventKind::HookBefore => ("tool.invoked", "A tool was called"),
        ReportedEventKind::HookDecision => {
            let action = action_of_decision(payload.decision.as_deref());
            (action, "A permission was decided")
        }
        ReportedEventKind::HookAfter if is_tool_failure(payload) => {
            ("tool.failed", "A tool failed")
        }
        ReportedEventKind::HookAfter | ReportedEventKind::HookEffect => {
            let tool_kind = payload.call.as_ref().map(|(tool, _input)| tool.kind);
            let action = action_of_result(tool_kind.unwrap_or_default());
            (action, "A tool ended")
        }
        ReportedEventKind::HookTurn => ("agent.response.completed", "The model responded"),
        ReportedEventKind::HookWords => ("agent.response", "The model responded in words"),
        ReportedEventKind::HookThought => ("agent.reasoning", "The model reasoned"),
        ReportedEventKind::HookStatus => ("session.status", "The session has news"),
        ReportedEventKind::HookError => ("session.error", "The session had an error"),
        _ => return None,
    };
    Some(fields)
}

/// Whether the tool itself failed. A command that ran and ended with an exit code does not count.
fn is_tool_failure(payload: &HookPayload) -> bool {
    payload.failed && payload.exit_code.is_none()
}

/// Sets the fields that describe a tool call. A command's output and a file's diff are added only
/// once the call has succeeded.
fn set_tool_call_fields(
    event: &mut ReferenceEvent,
    tool: &ToolUse,
    input: &Value,
    payload: &HookPayload,
) {
    // Who made the decision is not known here. `by_user` is a filler that is never logged.
    let decision = payload.decision.clone().map(|value| SentDecision {
        value,
        source: None,
        by_user: false,
    });
    event.set_call_fields(&SentCall {
        id: payload.call_id.clone(),
        tool: tool.clone(),
        decision,
        failed: Some(payload.failed),
        duration_ms: payload.duration_ms,
        exit_code: payload.exit_code,
        ..SentCall::default()
    });

    if tool.is_file_operation() {
        let extension = tool.path.as_deref().and_then(file_extension);
        event.set("file.language", extension);
    }
    event.set(
        "gen_ai.tool.call.arguments",
        redact_and_truncate_json(input),
    );

    let has_succeeded = payload.kind == Some(ReportedEventKind::HookAfter) && !payload.failed;
    if has_succeeded {
        if tool.kind == ToolKind::Shell {
            event.set_redacted("command.output", payload.result_text.as_deref());
        }
        if let Some(diff) = added_lines_diff(tool) {
            event.set("file.diff_hash", sha256(&diff));
            event.set("file.diff_bytes", diff.len());
            event.set_redacted("file.diff", Some(&diff));
        }
    }

    if tool.mcp.is_some() {
        event.set("gen_ai.operation.name", "execute_tool");
        event.set("mcp.method.name", "tools/call");
    }
}

/// Returns what follows the last dot in a path's file name, or `None` if the name has no dot.
fn file_extension(path: &str) -> Option<&str> {
    let file_name = path.rsplit('/').next()?;
    let (_stem, extension) = file_name.rsplit_once('.')?;
    Some(extension)
}

/// Returns a diff with only the lines that a call writes, or `None` if it writes no file.
fn added_lines_diff(tool: &ToolUse) -> Option<String> {
    let path = tool.path.as_ref()?;
    let written_text = tool.written_text.as_ref()?;
    let added_lines: String = written_text
        .lines()
        .map(|line| format!("+{line}\n"))
        .collect();
    Some(format!("--- {path}\n+++ {path}\n{added_lines}"))
}
