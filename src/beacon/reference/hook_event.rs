//! A call of a hook as a Beacon event.

use serde_json::Value;
use strum::IntoEnumIterator;

use super::event::{
    MAX_FIELD_BYTES, ReferenceEvent, action_of_decision, action_of_result, redact_and_truncate_json,
};
use super::redaction::redact_and_truncate;
use crate::base::cache::sha256;
use crate::format::record::hook::HookPayload;
use crate::format::record::sent::{SentCall, SentDecision};
use crate::format::record::{ReportedEventKind, ToolKind, ToolUse, UsageMeasure};
use crate::format::scenario::initial_git_branch;

/// `None` for a call that the reference collector's own plugins never make.
pub fn fill_from_hook(mut event: ReferenceEvent, meaning: &HookPayload) -> Option<ReferenceEvent> {
    let tool = meaning
        .call
        .as_ref()
        .map(|(tool, _)| tool.kind)
        .unwrap_or_default();
    let (action, message) = match meaning.kind? {
        ReportedEventKind::HookStart => ("session.started", "A session started"),
        ReportedEventKind::HookPrompt => ("prompt.submitted", "A prompt was given"),
        ReportedEventKind::HookBefore => ("tool.invoked", "A tool was called"),
        ReportedEventKind::HookDecision => (
            action_of_decision(meaning.decision.as_deref()),
            "A permission was decided",
        ),
        ReportedEventKind::HookAfter if meaning.failed && meaning.exit_code.is_none() => {
            ("tool.failed", "A tool failed")
        }
        ReportedEventKind::HookAfter | ReportedEventKind::HookEffect => {
            (action_of_result(tool), "A tool ended")
        }
        ReportedEventKind::HookTurn => ("agent.response.completed", "The model responded"),
        ReportedEventKind::HookWords => ("agent.response", "The model responded in words"),
        ReportedEventKind::HookThought => ("agent.reasoning", "The model reasoned"),
        ReportedEventKind::HookStatus => ("session.status", "The session has news"),
        ReportedEventKind::HookError => ("session.error", "The session had an error"),
        _ => return None,
    };
    event.set("event.action", action);
    event.set(
        "event.category",
        action
            .split('.')
            .next()
            .map(|family| if family == "agent" { "session" } else { family }),
    );
    event.set(
        "severity",
        if meaning.failed && meaning.exit_code.is_none() {
            "high"
        } else {
            "info"
        },
    );
    event.set("message", message);
    event.set("session.id", meaning.session.clone());
    event.set("model", meaning.model.clone());
    ["session.working_directory", "repository"]
        .into_iter()
        .for_each(|field| event.set(field, meaning.directory.clone()));
    event.set(
        "branch",
        meaning.directory.as_deref().and_then(initial_git_branch),
    );
    event.set(
        "prompt.text",
        meaning
            .prompt
            .as_ref()
            .map(|text| redact_and_truncate(text, MAX_FIELD_BYTES)),
    );
    if let Some((_, usage)) = meaning.turn {
        UsageMeasure::iter().for_each(|measure| event.set_usage(measure, usage.get(measure)));
    }
    if let Some((tool, input)) = &meaning.call {
        describe_call(&mut event, tool, input, meaning);
    }
    Some(event)
}

fn describe_call(event: &mut ReferenceEvent, tool: &ToolUse, input: &Value, meaning: &HookPayload) {
    event.set_call_fields(&SentCall {
        id: meaning.call_id.clone(),
        tool: tool.clone(),
        decision: meaning.decision.clone().map(|word| SentDecision {
            value: word,
            source: None,
            by_user: false,
        }),
        failed: Some(meaning.failed),
        duration_ms: meaning.duration_ms,
        exit_code: meaning.exit_code,
        ..SentCall::default()
    });
    let file_name = tool
        .path
        .as_deref()
        .filter(|_| tool.is_file_operation())
        .and_then(|path| path.rsplit('/').next());
    event.set(
        "file.language",
        file_name
            .and_then(|name| name.rsplit_once('.'))
            .map(|(_, ending)| ending),
    );
    event.set(
        "gen_ai.tool.call.arguments",
        redact_and_truncate_json(input),
    );
    if meaning.kind == Some(ReportedEventKind::HookAfter) && !meaning.failed {
        let output = meaning
            .result_text
            .as_deref()
            .filter(|_| tool.kind == ToolKind::Shell);
        event.set(
            "command.output",
            output.map(|output| redact_and_truncate(output, MAX_FIELD_BYTES)),
        );
        let diff = diff_of(tool);
        event.set("file.diff_hash", diff.as_ref().map(sha256));
        event.set("file.diff_bytes", diff.as_ref().map(String::len));
        event.set(
            "file.diff",
            diff.map(|diff| redact_and_truncate(&diff, MAX_FIELD_BYTES)),
        );
    }
    if tool.mcp.is_some() {
        event.set("gen_ai.operation.name", "execute_tool");
        event.set("mcp.method.name", "tools/call");
    }
}

/// Only the lines that a call adds.
fn diff_of(tool: &ToolUse) -> Option<String> {
    let (path, written) = (tool.path.as_ref()?, tool.written_text.as_ref()?);
    let added: String = written.lines().map(|line| format!("+{line}\n")).collect();
    Some(format!("--- {path}\n+++ {path}\n{added}"))
}
