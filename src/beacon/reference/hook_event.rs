//! A call of a hook as a Beacon event.

use serde_json::Value;
use strum::IntoEnumIterator;

use super::event::{Event, LONGEST_FIELD, action_of_decision, action_of_result, cleaned};
use super::privacy::clean;
use crate::base::cache::sha256;
use crate::format::record::hook::HookMeaning;
use crate::format::record::sent::{Decision, SentCall};
use crate::format::record::{Kind, Measure, ToolKind, ToolUse};
use crate::format::scenario::first_branch;

/// `None` for a call that the reference collector's own plugins never make.
pub fn fill(mut event: Event, meaning: &HookMeaning) -> Option<Event> {
    let tool = meaning
        .call
        .as_ref()
        .map(|(tool, _)| tool.kind)
        .unwrap_or_default();
    let (action, message) = match meaning.kind? {
        Kind::HookStart => ("session.started", "A session started"),
        Kind::HookPrompt => ("prompt.submitted", "A prompt was given"),
        Kind::HookBefore => ("tool.invoked", "A tool was called"),
        Kind::HookDecision => (
            action_of_decision(meaning.decision.as_deref()),
            "A permission was decided",
        ),
        Kind::HookAfter if meaning.failed && meaning.exit_code.is_none() => {
            ("tool.failed", "A tool failed")
        }
        Kind::HookAfter | Kind::HookEffect => (action_of_result(tool), "A tool ended"),
        Kind::HookTurn => ("agent.response.completed", "The model responded"),
        Kind::HookWords => ("agent.response", "The model responded in words"),
        Kind::HookThought => ("agent.reasoning", "The model reasoned"),
        Kind::HookStatus => ("session.status", "The session has news"),
        Kind::HookError => ("session.error", "The session had an error"),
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
        meaning.directory.as_deref().and_then(first_branch),
    );
    event.set(
        "prompt.text",
        meaning
            .prompt
            .as_ref()
            .map(|text| clean(text, LONGEST_FIELD)),
    );
    if let Some((_, usage)) = meaning.turn {
        Measure::iter().for_each(|measure| event.count(measure, usage.get(measure)));
    }
    if let Some((tool, input)) = &meaning.call {
        describe_call(&mut event, tool, input, meaning);
    }
    Some(event)
}

fn describe_call(event: &mut Event, tool: &ToolUse, input: &Value, meaning: &HookMeaning) {
    event.describe_call(&SentCall {
        id: meaning.call_id.clone(),
        tool: tool.clone(),
        decision: meaning.decision.clone().map(|word| Decision {
            word,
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
        .filter(|_| tool.works_on_a_file())
        .and_then(|path| path.rsplit('/').next());
    event.set(
        "file.language",
        file_name
            .and_then(|name| name.rsplit_once('.'))
            .map(|(_, ending)| ending),
    );
    event.set("gen_ai.tool.call.arguments", cleaned(input));
    if meaning.kind == Some(Kind::HookAfter) && !meaning.failed {
        let output = meaning
            .answer
            .as_deref()
            .filter(|_| tool.kind == ToolKind::Shell);
        event.set(
            "command.output",
            output.map(|output| clean(output, LONGEST_FIELD)),
        );
        let diff = diff_of(tool);
        event.set("file.diff_hash", diff.as_ref().map(sha256));
        event.set("file.diff_bytes", diff.as_ref().map(String::len));
        event.set("file.diff", diff.map(|diff| clean(&diff, LONGEST_FIELD)));
    }
    if tool.mcp.is_some() {
        event.set("gen_ai.operation.name", "execute_tool");
        event.set("mcp.method.name", "tools/call");
    }
}

/// Only the lines that a call adds.
fn diff_of(tool: &ToolUse) -> Option<String> {
    let (path, written) = (tool.path.as_ref()?, tool.written.as_ref()?);
    let added: String = written.lines().map(|line| format!("+{line}\n")).collect();
    Some(format!("--- {path}\n+++ {path}\n{added}"))
}
