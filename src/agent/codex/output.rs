//! Parses Codex's `--json` output and its session files.
//!
//! Only the session files have the real ids of tool calls. The calls in the output are therefore
//! marked as previews, which are shown to the user but are not compared with Beacon's log.

use serde_json::Value;

use super::finished_items::parse_finished_item;
use super::tools::{
    PATCH_TOOL, SHELL_TOOL, SPAWN_TOOL, mcp_tool_name, parse_call_result, parse_tool_input,
    parse_tool_use, qualified_tool_name,
};
use crate::agent::parse_helpers::{
    non_empty_text, parse_json_object, parse_timestamp, text_or_empty,
};
use crate::format::record::agent_output::{
    AgentFinalReport, AgentOutputItem, AgentOutputLine, ToolCallEnd, ToolCallStart,
};
use crate::format::record::json::{array_items, lenient_number};
use crate::format::record::{CallOutcome, ModelUsage, ToolUse, UsageMeasure};

/// The type of an item in the output that holds the model's text for the user.
const MESSAGE_ITEM: &str = "agent_message";

/// Parses one line of the output or of a session file. Returns `None` if it is not a JSON object.
pub fn parse_line(text: &str) -> Option<AgentOutputLine> {
    let line = parse_json_object(text)?;
    let line_type = line["type"].as_str().unwrap_or_default();
    if line_type == "item.completed" && line["item"]["tool"] == SPAWN_TOOL {
        return Some(parse_subagent_start(&line["item"]));
    }
    let directory = match line_type {
        "turn_context" => non_empty_text(&line["payload"]["cwd"]),
        _ => None,
    };

    Some(AgentOutputLine {
        session: non_empty_text(&line["thread_id"]),
        time: parse_timestamp(&line["timestamp"]),
        directory,
        items: parse_items(line_type, &line),
        is_preview: line_type.starts_with("item.") && line["item"]["type"] != MESSAGE_ITEM,
        ..AgentOutputLine::default()
    })
}

/// Parses the item for a subagent that has started, which gives the prompt of its session.
fn parse_subagent_start(item: &Value) -> AgentOutputLine {
    let Some(session) = non_empty_text(&item["receiver_thread_ids"][0]) else {
        return AgentOutputLine::default();
    };
    let prompt = AgentOutputItem::Prompt {
        text: text_or_empty(&item["prompt"]),
        by_agent: true,
    };
    AgentOutputLine {
        session: Some(session),
        items: vec![prompt],
        ..AgentOutputLine::default()
    }
}

fn parse_items(line_type: &str, line: &Value) -> Vec<AgentOutputItem> {
    let payload = &line["payload"];
    match line_type {
        // These types appear in the output. The model is named only in the session files.
        "thread.started" => vec![AgentOutputItem::ProcessStarted {
            model: String::new(),
        }],
        "item.started" => Vec::from_iter(parse_started_preview(&line["item"])),
        "item.completed" => Vec::from_iter(parse_completed_preview(&line["item"])),
        "turn.completed" => {
            // In a resumed session, this usage includes that of the earlier processes.
            let usage = parse_usage(&line["usage"]);
            vec![
                AgentOutputItem::AnswerEnded(AgentFinalReport::from_success(usage)),
                AgentOutputItem::SessionUsage(usage),
            ]
        }
        "turn.failed" => {
            let report = AgentFinalReport::from_api_error(text_or_empty(&line["error"]["message"]));
            vec![AgentOutputItem::AnswerEnded(report)]
        }

        // These types appear in the session files.
        "session_meta" => vec![AgentOutputItem::SessionFileStarted {
            session: text_or_empty(&payload["id"]),
        }],
        "turn_context" => vec![AgentOutputItem::ProcessStarted {
            model: text_or_empty(&payload["model"]),
        }],
        "token_usage_record" => vec![AgentOutputItem::Turn {
            id: text_or_empty(&payload["response_id"]),
            model: text_or_empty(&payload["model"]),
            usage: parse_usage(&payload["usage"]),
        }],
        "event_msg" if payload["type"] == "item_completed" => parse_finished_item(&payload["item"]),
        "response_item" => Vec::from_iter(parse_response_item(payload)),
        _ => Vec::new(),
    }
}

/// Parses token counts. Codex includes cached tokens in its input count, so they are subtracted.
fn parse_usage(counts: &Value) -> ModelUsage {
    let cached_tokens = lenient_number(&counts["cached_input_tokens"]);
    ModelUsage::from_fn(|measure| match measure {
        UsageMeasure::Input => {
            let all_input_tokens = lenient_number(&counts["input_tokens"])?;
            Some(all_input_tokens - cached_tokens.unwrap_or(0.0))
        }
        UsageMeasure::Output => lenient_number(&counts["output_tokens"]),
        UsageMeasure::CacheRead => cached_tokens,
        UsageMeasure::CacheCreation | UsageMeasure::Cost => None,
    })
}

/// Parses a tool call or its result in a session file. Returns `None` for any other item.
fn parse_response_item(payload: &Value) -> Option<AgentOutputItem> {
    match payload["type"].as_str()? {
        "function_call" | "custom_tool_call" => {
            parse_call_start(payload).map(AgentOutputItem::CallStarted)
        }
        "function_call_output" | "custom_tool_call_output" => {
            Some(AgentOutputItem::CallEnded(parse_call_end(payload)))
        }
        _ => None,
    }
}

fn parse_call_start(payload: &Value) -> Option<ToolCallStart> {
    let input_text = payload["arguments"].as_str().or(payload["input"].as_str());
    let input = parse_tool_input(input_text?);
    let name = qualified_tool_name(
        payload["namespace"].as_str().unwrap_or_default(),
        payload["name"].as_str().unwrap_or_default(),
    );
    Some(ToolCallStart {
        id: text_or_empty(&payload["call_id"]),
        turn_id: String::new(),
        tool: parse_tool_use(&name, &input),
        input,
    })
}

/// Parses a call's result in a session file, whose `output` is a string or a list of parts.
fn parse_call_end(payload: &Value) -> ToolCallEnd {
    let text = match &payload["output"] {
        Value::String(text) => text.clone(),
        parts => {
            let texts: Vec<&str> = array_items(parts)
                .iter()
                .filter_map(|part| part["text"].as_str())
                .collect();
            texts.join("\n")
        }
    };

    let result = parse_call_result(&text);
    ToolCallEnd {
        id: text_or_empty(&payload["call_id"]),
        outcome: result.outcome,
        text,
        exit_code: result.exit_code,
    }
}

/// Parses the start of a tool call in the output. Returns `None` for any other item.
fn parse_started_preview(item: &Value) -> Option<AgentOutputItem> {
    let name = match item["type"].as_str()? {
        "command_execution" => SHELL_TOOL.to_owned(),
        "file_change" => PATCH_TOOL.to_owned(),
        "mcp_tool_call" => mcp_tool_name(
            item["server"].as_str().unwrap_or_default(),
            item["tool"].as_str().unwrap_or_default(),
        ),
        _ => return None,
    };
    let tool = ToolUse {
        name,
        command: non_empty_text(&item["command"]),
        path: non_empty_text(&item["changes"][0]["path"]),
        ..ToolUse::default()
    };

    Some(AgentOutputItem::CallStarted(ToolCallStart {
        id: text_or_empty(&item["id"]),
        turn_id: String::new(),
        tool,
        input: item["arguments"].clone(),
    }))
}

/// Parses a finished message, thought or tool call in the output. Any other item with a status is
/// taken for a call.
fn parse_completed_preview(item: &Value) -> Option<AgentOutputItem> {
    match item["type"].as_str()? {
        MESSAGE_ITEM => Some(AgentOutputItem::Text(text_or_empty(&item["text"]))),
        "reasoning" => Some(AgentOutputItem::Thought(text_or_empty(&item["text"]))),
        _ => {
            let outcome = match item["status"].as_str()? {
                "completed" => CallOutcome::Succeeded,
                _ => CallOutcome::Failed,
            };
            Some(AgentOutputItem::CallEnded(ToolCallEnd {
                id: text_or_empty(&item["id"]),
                outcome,
                text: text_or_empty(&item["aggregated_output"]),
                exit_code: None,
            }))
        }
    }
}
