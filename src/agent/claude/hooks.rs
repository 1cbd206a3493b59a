//! Claude Code's hooks, which are commands that it runs at fixed points of a session: when they are
//! called, what input they get, and how their output affects the agent.

use regex::Regex;
use serde_json::Value;

use super::output::{join_text_content, parse_exit_code};
use super::tools::parse_tool_use;
use crate::agent::beacon_integration::InstalledHook;
use crate::agent::parse_helpers::{non_empty_text, optional_text, text_or_empty};
use crate::format::record::did::DidCall;
use crate::format::record::hook::{HookPayload, HookRun, HookTrigger};
use crate::format::record::json::parse_lenient_json;
use crate::format::record::{CallOutcome, ReportedEventKind, ToolKind};

/// The exit code with which a hook blocks the action that it was called for.
const BLOCKING_EXIT_CODE: i32 = 2;

/// A hook's matcher is a pattern in the settings, such as `Bash|Edit`, that limits when the hook
/// runs. It is tested against the first of these keys that the hook's input has.
const MATCHED_INPUT_KEYS: [&str; 4] = ["tool_name", "source", "agent_type", "reason"];

/// Converts Claude Code's name for a hook event. Returns `None` for an event that we do not know.
pub fn hook_event_kind(event_name: &str) -> Option<ReportedEventKind> {
    Some(match event_name {
        "SessionStart" => ReportedEventKind::HookStart,
        "UserPromptSubmit" => ReportedEventKind::HookPrompt,
        "PreToolUse" => ReportedEventKind::HookBefore,
        "PermissionRequest" => ReportedEventKind::HookPermission,
        "PostToolUse" | "PostToolUseFailure" => ReportedEventKind::HookAfter,
        "Stop" => ReportedEventKind::HookAnswer,
        "SubagentStart" => ReportedEventKind::HookSubagentStart,
        "SubagentStop" => ReportedEventKind::HookSubagentStop,
        "SessionEnd" => ReportedEventKind::HookEnd,
        _ => return None,
    })
}

/// Whether Claude Code is sure to call a hook with this trigger for a step of this kind.
pub fn must_call_hook(
    trigger: HookTrigger<'_>,
    kind: ReportedEventKind,
    call: Option<&DidCall>,
) -> bool {
    if hook_event_kind(trigger.event_name) != Some(kind) {
        return false;
    }
    // One event is for the end of a call that succeeded, and another for the end of any other.
    if kind == ReportedEventKind::HookAfter
        && let Some(call) = call
        && (trigger.event_name == "PostToolUse") != (call.outcome == CallOutcome::Succeeded)
    {
        return false;
    }

    let Some(matcher) = trigger.matcher else {
        return true;
    };
    let accepts = |subject: &str| is_match(matcher, subject);
    let tool = call.map(|call| &call.tool);
    match kind {
        // These events ignore a matcher.
        ReportedEventKind::HookPrompt | ReportedEventKind::HookAnswer => true,
        // A step does not say why its session started, so every reason must be accepted.
        ReportedEventKind::HookStart => ["startup", "resume", "compact"].into_iter().all(accepts),
        // This is the reason that a headless session gives for its end.
        ReportedEventKind::HookEnd => accepts("other"),
        ReportedEventKind::HookSubagentStart | ReportedEventKind::HookSubagentStop => tool
            .and_then(|tool| tool.subagent_type.as_deref())
            .is_some_and(accepts),
        _ => tool.is_some_and(|tool| accepts(&tool.name)),
    }
}

/// Whether Claude Code would run `hook` for the event that `recorded_run` got as its input. If that
/// input has none of [`MATCHED_INPUT_KEYS`], the hook's matcher is ignored.
pub fn would_run_hook(hook: &InstalledHook, recorded_run: &HookRun) -> bool {
    let input = parse_lenient_json(&recorded_run.input).unwrap_or_default();
    if input["hook_event_name"] != *hook.event_name {
        return false;
    }

    let subject = MATCHED_INPUT_KEYS
        .iter()
        .find_map(|key| input[key].as_str());
    match (&hook.matcher, subject) {
        (Some(matcher), Some(subject)) => is_match(matcher, subject),
        _ => true,
    }
}

/// Whether a hook's matcher accepts `subject`. A matcher of plain words separated by `|` is a list
/// of exact names, such as `Bash|Edit`. Any other is a regular expression, such as `mcp__.*`.
fn is_match(matcher: &str, subject: &str) -> bool {
    let is_name_list = matcher
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_|".contains(c));
    if is_name_list {
        matcher.split('|').any(|name| name == subject)
    } else {
        Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(subject))
    }
}

/// Interprets the JSON that Claude Code gave to a hook, and the hook's response. Input that is not
/// valid JSON is read as an unknown event with no fields.
pub fn parse_hook_run(run: &HookRun) -> HookPayload {
    let input = parse_lenient_json(&run.input).unwrap_or_default();
    let event_name = text_or_empty(&input["hook_event_name"]);
    let kind = hook_event_kind(&event_name);

    let tool_input = &input["tool_input"];
    let call = input["tool_name"]
        .as_str()
        .map(|tool_name| (parse_tool_use(tool_name, tool_input), tool_input.clone()));
    let subagent =
        optional_text(&input["agent_id"]).map(|id| (id, text_or_empty(&input["agent_type"])));
    let result_text = call
        .as_ref()
        .and_then(|(tool, _)| parse_result_text(tool.kind, &input));

    HookPayload {
        kind,
        session: optional_text(&input["session_id"]),
        directory: optional_text(&input["cwd"]),
        call_id: optional_text(&input["tool_use_id"]),
        call,
        failed: event_name == "PostToolUseFailure",
        original_file_content: input["tool_response"]
            .get("originalFile")
            .map(text_or_empty),
        prompt: optional_text(&input["prompt"]),
        answer: non_empty_text(&input["last_assistant_message"]),
        subagent,
        result_text,
        stated_exit_code: input["error"].as_str().and_then(parse_exit_code),
        duration_ms: input["duration_ms"].as_f64(),
        effect_on_agent: describe_effect_on_agent(run, kind),
        name: event_name,
        ..HookPayload::default()
    }
}

/// Returns the error of a failed call, or the output of a command, a read or an MCP tool. Returns
/// `None` for any other call, and for a result that is not text, such as an image or a notebook.
fn parse_result_text(tool_kind: ToolKind, input: &Value) -> Option<String> {
    if let Some(error) = non_empty_text(&input["error"]) {
        return Some(error);
    }

    let response = input.get("tool_response")?;
    match tool_kind {
        ToolKind::Shell => {
            let streams = [&response["stdout"], &response["stderr"]];
            let texts: Vec<String> = streams.into_iter().filter_map(non_empty_text).collect();
            Some(texts.join("\n"))
        }
        ToolKind::Read => optional_text(&response["file"]["content"]),
        ToolKind::Mcp => Some(join_text_content(response)).filter(|text| !text.is_empty()),
        _ => None,
    }
}

/// Returns a phrase for how a hook's exit code or output changes what Claude Code does, or `None`
/// if it changes nothing. If there are several effects, it describes the most severe.
fn describe_effect_on_agent(
    run: &HookRun,
    kind: Option<ReportedEventKind>,
) -> Option<&'static str> {
    let response = parse_lenient_json(&run.stdout).unwrap_or_default();
    let specific_output = &response["hookSpecificOutput"];

    let blocks_by_exit_code = run.code == Some(BLOCKING_EXIT_CODE) && can_be_blocked(kind);
    if blocks_by_exit_code || has_decision(&response, &["deny", "block"]) {
        return Some("blocked it");
    }
    if response["continue"] == false {
        return Some("stopped the agent");
    }
    if has_decision(&response, &["allow", "approve"]) {
        return Some("allowed it in the user's stead");
    }
    if has_decision(&response, &["ask", "defer"]) {
        return Some("held it for a question");
    }
    if !specific_output["updatedInput"].is_null() {
        return Some("changed the call");
    }

    // Plain text that one of these two hooks prints is added to the model's context.
    let is_stdout_shown_to_model = matches!(
        kind,
        Some(ReportedEventKind::HookStart | ReportedEventKind::HookPrompt)
    );
    let printed_plain_text = !response.is_object() && !run.stdout.trim().is_empty();
    if specific_output["additionalContext"].is_string()
        || (is_stdout_shown_to_model && printed_plain_text)
    {
        return Some("put words before the model");
    }
    None
}

/// Whether a hook's exit code can block this kind of event. An unknown kind counts as blockable.
fn can_be_blocked(kind: Option<ReportedEventKind>) -> bool {
    !matches!(
        kind,
        Some(
            ReportedEventKind::HookStart
                | ReportedEventKind::HookAfter
                | ReportedEventKind::HookSubagentStart
                | ReportedEventKind::HookEnd
        )
    )
}

/// Whether a hook's response has one of `decisions` in any of the fields that can hold a decision.
fn has_decision(response: &Value, decisions: &[&str]) -> bool {
    let specific_output = &response["hookSpecificOutput"];
    let fields = [
        &specific_output["permissionDecision"],
        &specific_output["decision"]["behavior"],
        &response["decision"],
    ];
    fields
        .into_iter()
        .filter_map(Value::as_str)
        .any(|decision| decisions.contains(&decision))
}
