//! Codex's `--json` output, and its session files. Only those have the ids of its calls.

use serde_json::Value;

use super::tools::{self, parse_tool_input, parse_tool_use, qualified_tool_name};
use crate::agent::parse_helpers::{
    non_empty_text, parse_json_object, parse_timestamp, text_or_empty,
};
use crate::format::record::agent_output::{
    AgentFinalReport, AgentOutputItem, AgentOutputLine, ToolCallEnd, ToolCallStart,
};
use crate::format::record::json::{array_items, lenient_number};
use crate::format::record::{CallOutcome, ModelUsage, ToolUse, UsageMeasure};

pub fn parse_line(line: &str) -> Option<AgentOutputLine> {
    let line = parse_json_object(line)?;
    let (kind, payload) = (line["type"].as_str().unwrap_or_default(), &line["payload"]);
    let item = match kind {
        "thread.started" => Some(AgentOutputItem::ProcessStarted {
            model: String::new(),
        }),
        "item.started" => preview_of_start(&line["item"]),
        "item.completed" => preview_of_end(&line["item"]),
        "turn.completed" => Some(AgentOutputItem::AnswerEnded(AgentFinalReport {
            failed: Some(false),
            usage: usage(&line["usage"]),
            ..AgentFinalReport::default()
        })),
        "turn.failed" => Some(AgentOutputItem::AnswerEnded(
            AgentFinalReport::from_api_error(text_or_empty(&line["error"]["message"])),
        )),
        "turn_context" => Some(AgentOutputItem::ProcessStarted {
            model: text_or_empty(&payload["model"]),
        }),
        "token_usage_record" => Some(AgentOutputItem::Turn {
            id: text_or_empty(&payload["response_id"]),
            model: text_or_empty(&payload["model"]),
            usage: usage(&payload["usage"]),
        }),
        "response_item" => call_or_result(payload),
        _ => None,
    };
    // After a resume, it counts the earlier processes too.
    let total =
        (kind == "turn.completed").then(|| AgentOutputItem::SessionUsage(usage(&line["usage"])));
    Some(AgentOutputLine {
        session: non_empty_text(&line["thread_id"]),
        time: parse_timestamp(&line["timestamp"]),
        directory: non_empty_text(&payload["cwd"]).filter(|_| kind == "turn_context"),
        items: item.into_iter().chain(total).collect(),
        is_preview: kind.starts_with("item."),
        ..AgentOutputLine::default()
    })
}

/// Its count of the input includes what was cached.
fn usage(counts: &Value) -> ModelUsage {
    let cached = lenient_number(&counts["cached_input_tokens"]);
    ModelUsage::from_fn(|measure| match measure {
        UsageMeasure::Input => {
            lenient_number(&counts["input_tokens"]).map(|all| all - cached.unwrap_or(0.0))
        }
        UsageMeasure::Output => lenient_number(&counts["output_tokens"]),
        UsageMeasure::CacheRead => cached,
        UsageMeasure::CacheCreation | UsageMeasure::Cost => None,
    })
}

fn call_or_result(payload: &Value) -> Option<AgentOutputItem> {
    let id = text_or_empty(&payload["call_id"]);
    match payload["type"].as_str()? {
        "function_call" | "custom_tool_call" => {
            let input = parse_tool_input(
                payload["arguments"]
                    .as_str()
                    .or(payload["input"].as_str())?,
            );
            let name = qualified_tool_name(
                &text_or_empty(&payload["namespace"]),
                &text_or_empty(&payload["name"]),
            );
            Some(AgentOutputItem::CallStarted(ToolCallStart {
                id,
                turn_id: String::new(),
                tool: parse_tool_use(&name, &input),
                input,
            }))
        }
        "function_call_output" | "custom_tool_call_output" => {
            let parts = array_items(&payload["output"])
                .iter()
                .filter_map(|part| part["text"].as_str());
            let answer = parts
                .chain(payload["output"].as_str())
                .collect::<Vec<_>>()
                .join("\n");
            let (fate, exit_code) = tools::parse_call_outcome(&answer);
            Some(AgentOutputItem::CallEnded(ToolCallEnd {
                id,
                outcome: fate,
                text: answer,
                exit_code,
            }))
        }
        _ => None,
    }
}

fn preview_of_start(item: &Value) -> Option<AgentOutputItem> {
    let name = match item["type"].as_str()? {
        "command_execution" => tools::SHELL_TOOL.to_owned(),
        "file_change" => tools::PATCH_TOOL.to_owned(),
        "mcp_tool_call" => qualified_tool_name(
            &format!("mcp__{}", text_or_empty(&item["server"])),
            &text_or_empty(&item["tool"]),
        ),
        _ => return None,
    };
    let (command, path) = (
        non_empty_text(&item["command"]),
        non_empty_text(&item["changes"][0]["path"]),
    );
    let tool = ToolUse {
        name,
        command,
        path,
        ..ToolUse::default()
    };
    Some(AgentOutputItem::CallStarted(ToolCallStart {
        id: text_or_empty(&item["id"]),
        turn_id: String::new(),
        tool,
        input: item["arguments"].clone(),
    }))
}

fn preview_of_end(item: &Value) -> Option<AgentOutputItem> {
    Some(match item["type"].as_str()? {
        "agent_message" => AgentOutputItem::Text(text_or_empty(&item["text"])),
        "reasoning" => AgentOutputItem::Thought(text_or_empty(&item["text"])),
        _ => AgentOutputItem::CallEnded(ToolCallEnd {
            id: text_or_empty(&item["id"]),
            outcome: if item["status"].as_str()? == "completed" {
                CallOutcome::Succeeded
            } else {
                CallOutcome::Failed
            },
            text: text_or_empty(&item["aggregated_output"]),
            exit_code: None,
        }),
    })
}
