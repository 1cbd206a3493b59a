//! Beacon's plugin for OpenCode, which runs Beacon's hook program once for each of OpenCode's
//! events. This module finds the hook's command in the plugin's source, and parses those events.

use serde_json::Value;

use super::tools::{has_failing_exit, parse_call_outcome, parse_tool_use, parse_usage};
use crate::agent::beacon_integration::InstalledHook;
use crate::agent::parse_helpers::{non_empty_text, text_or_empty};
use crate::format::record::hook::{HookPayload, HookRun};
use crate::format::record::json::{array_items, parse_lenient_json};
use crate::format::record::{CallOutcome, ReportedEventKind, ToolKind};
use crate::format::scenario::agent_file::AgentTools;

/// The subcommand of Beacon's hook program that takes an OpenCode event.
const HOOK_SUBCOMMAND: &str = "opencode-event";

/// Finds the hook's command, which is a string literal in the plugin's source.
pub fn find_hook_in_source(source: &str) -> Option<InstalledHook> {
    let command = source
        .lines()
        .filter(|line| line.contains(HOOK_SUBCOMMAND))
        .find_map(parse_string_literal)?;
    Some(InstalledHook {
        // One command serves every event, so this name is only a label for messages.
        event_name: "plugin".to_owned(),
        matcher: None,
        command,
    })
}

/// Decodes the text from the first double quote of a line to the last, as a JSON string.
fn parse_string_literal(line: &str) -> Option<String> {
    let start = line.find('"')?;
    let end = line.rfind('"')?;
    serde_json::from_str(line.get(start..=end)?).ok()
}

/// Interprets the event that the plugin passed to one run of the hook program.
pub fn parse_hook_run(tools: &AgentTools, run: &HookRun) -> HookPayload {
    let event = parse_lenient_json(&run.input).unwrap_or_default();
    let event_type = event["type"].as_str().unwrap_or_default();
    let properties = &event["properties"];
    let mut payload = HookPayload {
        name: event_type.to_owned(),
        session: non_empty_text(&event["session_id"]),
        directory: non_empty_text(&event["directory"]),
        model: non_empty_text(&event["model"]),
        ..HookPayload::default()
    };

    match event_type {
        "session.created" => payload.kind = Some(ReportedEventKind::HookStart),
        "session.deleted" => payload.kind = Some(ReportedEventKind::HookEnd),
        "session.status" if properties["status"]["type"] == "retry" => {
            payload.kind = Some(ReportedEventKind::HookRetry);
            payload.failed = true;
        }
        "session.status" | "session.idle" => payload.kind = Some(ReportedEventKind::HookStatus),
        "session.error" => {
            payload.kind = Some(ReportedEventKind::HookError);
            payload.failed = true;
        }
        "chat.message" => {
            payload.kind = Some(ReportedEventKind::HookPrompt);
            payload.prompt = Some(join_text_parts(&event["output"]["parts"]));
        }
        "message.updated" => {
            let message = &properties["info"];
            payload.kind = Some(ReportedEventKind::HookTurn);
            payload.turn = Some((text_or_empty(&message["id"]), parse_usage(message)));
            payload.failed = message["error"].is_object();
        }
        "message.part.updated" => fill_from_message_part(tools, &mut payload, &event["part"]),
        "tool.execute.before" => {
            payload.kind = Some(ReportedEventKind::HookBefore);
            fill_call(tools, &mut payload, &event);
        }
        "tool.execute.after" => {
            payload.kind = Some(ReportedEventKind::HookAfter);
            fill_call(tools, &mut payload, &event);
            fill_call_result(&mut payload, &event);
        }
        "permission.asked" | "permission.v2.asked" => {
            payload.kind = Some(ReportedEventKind::HookPermission);
            payload.call_id = non_empty_text(&properties["tool"]["callID"]);
        }
        "permission.replied" | "permission.v2.replied" => {
            payload.kind = Some(ReportedEventKind::HookDecision);
            payload.call_id = non_empty_text(&properties["tool"]["callID"]);
            payload.decision = non_empty_text(&properties["reply"]);
        }
        _ => {}
    }
    payload
}

fn join_text_parts(parts: &Value) -> String {
    let texts: Vec<&str> = array_items(parts)
        .iter()
        .filter_map(|part| part["text"].as_str())
        .collect();
    texts.join("\n")
}

/// Copies the call's id, tool and input from a `tool.execute` event into `payload`.
fn fill_call(tools: &AgentTools, payload: &mut HookPayload, event: &Value) {
    let input = &event["tool_input"];
    let tool = parse_tool_use(
        tools,
        event["tool_name"].as_str().unwrap_or_default(),
        input,
    );
    payload.call_id = non_empty_text(&event["call_id"]);
    payload.call = Some((tool, input.clone()));
}

/// Copies the result from a `tool.execute.after` event into `payload`, and adds a payload to its
/// `additional_events` for each file that the call deleted.
fn fill_call_result(payload: &mut HookPayload, event: &Value) {
    let response = &event["tool_response"];
    payload.result_text = non_empty_text(&response["output"]);
    payload.exit_code = response["metadata"]["exit"].as_i64();
    payload.failed = has_failing_exit(&response["metadata"]);
    payload.duration_ms = event["duration_ms"].as_f64();

    payload.additional_events = array_items(&event["file_mutations"])
        .iter()
        .filter_map(|mutation| deletion_event(payload, mutation))
        .collect();
}

/// Returns a copy of `call_result` that reports the deletion of the file that `mutation`, an item
/// of the event's `file_mutations`, names.
fn deletion_event(call_result: &HookPayload, mutation: &Value) -> Option<HookPayload> {
    let mut deletion = call_result.clone();
    deletion.kind = Some(ReportedEventKind::HookEffect);

    let (tool, _input) = deletion.call.as_mut()?;
    tool.kind = ToolKind::Delete;
    tool.path = non_empty_text(&mutation["path"]);
    Some(deletion)
}

/// Fills in `payload` from one part of a message: text, reasoning, a retry, or the end of a tool
/// call. Other parts are ignored.
///
/// A call that returns an error has no `tool.execute.after` event, so its end is reported here.
fn fill_from_message_part(tools: &AgentTools, payload: &mut HookPayload, part: &Value) {
    let state = &part["state"];
    let outcome = parse_call_outcome(state);
    let kind = match part["type"].as_str().unwrap_or_default() {
        "text" => ReportedEventKind::HookWords,
        "reasoning" => ReportedEventKind::HookThought,
        "retry" => ReportedEventKind::HookRetry,
        "tool" if outcome == CallOutcome::Denied => ReportedEventKind::HookDecision,
        "tool" => ReportedEventKind::HookAfter,
        _ => return,
    };

    payload.kind = Some(kind);
    payload.call_id = non_empty_text(&part["callID"]);
    payload.failed = kind == ReportedEventKind::HookRetry || outcome == CallOutcome::Failed;
    if let Some(tool_name) = part["tool"].as_str() {
        let input = &state["input"];
        payload.call = Some((parse_tool_use(tools, tool_name, input), input.clone()));
    }
    if kind == ReportedEventKind::HookWords {
        payload.answer = non_empty_text(&part["text"]);
    }
    if kind == ReportedEventKind::HookDecision {
        payload.decision = Some("denied".to_owned());
    }
}
