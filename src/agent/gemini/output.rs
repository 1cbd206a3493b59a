//! Gemini CLI's `stream-json` output, and its session files, which have the exit codes.

use serde_json::Value;

use super::tools::{POLICY_DENIED_ERROR, parse_tool_use};
use crate::agent::parse_helpers::{
    non_empty_text, parse_json_object, parse_timestamp, text_or_empty,
};
use crate::format::record::agent_output::{
    AgentFinalReport, AgentOutputItem, AgentOutputLine, ToolCallEnd, ToolCallStart,
};
use crate::format::record::json::{array_items, lenient_number};
use crate::format::record::{CallOutcome, ModelUsage, UsageMeasure};

pub fn parse_line(line: &str) -> Option<AgentOutputLine> {
    let line = parse_json_object(line)?;
    let item = match line["type"].as_str().unwrap_or_default() {
        "init" => Some(AgentOutputItem::ProcessStarted {
            model: text_or_empty(&line["model"]),
        }),
        "message" if line["role"] == "assistant" => {
            Some(AgentOutputItem::Text(text_or_empty(&line["content"])))
        }
        "tool_use" => Some(AgentOutputItem::CallStarted(ToolCallStart {
            id: text_or_empty(&line["tool_id"]),
            turn_id: String::new(),
            tool: parse_tool_use(&text_or_empty(&line["tool_name"]), &line["parameters"]),
            input: line["parameters"].clone(),
        })),
        "tool_result" => Some(AgentOutputItem::CallEnded(result(&line))),
        "result" => Some(AgentOutputItem::AnswerEnded(ending(&line))),
        _ => None,
    };
    let exits = array_items(&line["toolCalls"]).iter().filter_map(exit);
    let (session, time) = (
        non_empty_text(&line["session_id"]),
        parse_timestamp(&line["timestamp"]),
    );
    Some(AgentOutputLine {
        session,
        time,
        items: item.into_iter().chain(exits).collect(),
        ..AgentOutputLine::default()
    })
}

fn result(line: &Value) -> ToolCallEnd {
    let fate = match line["error"]["type"].as_str() {
        None => CallOutcome::Succeeded,
        Some(POLICY_DENIED_ERROR) => CallOutcome::Denied,
        Some("tool_not_registered" | "invalid_tool_params") => CallOutcome::Refused,
        Some(_) => CallOutcome::Failed,
    };
    ToolCallEnd {
        id: text_or_empty(&line["tool_id"]),
        outcome: fate,
        text: text_or_empty(&line["output"]),
        exit_code: None,
    }
}

/// The code stands just before the line that names the command's process group, unless it is 0.
fn exit(call: &Value) -> Option<AgentOutputItem> {
    let answer = call["result"][0]["functionResponse"]["response"]["output"].as_str()?;
    let (before, _) = answer.rsplit_once("\nProcess Group PGID: ")?;
    let code = before
        .lines()
        .last()?
        .strip_prefix("Exit Code: ")
        .map_or(Some(0), |code| code.parse().ok())?;
    Some(AgentOutputItem::CommandExited {
        id: text_or_empty(&call["id"]),
        code,
    })
}

fn ending(line: &Value) -> AgentFinalReport {
    let usage = ModelUsage::from_fn(|measure| match measure {
        UsageMeasure::Input => lenient_number(&line["stats"]["input_tokens"]),
        UsageMeasure::Output => lenient_number(&line["stats"]["output_tokens"]),
        UsageMeasure::CacheRead => lenient_number(&line["stats"]["cached"]),
        UsageMeasure::CacheCreation | UsageMeasure::Cost => None,
    });
    match line["status"].as_str() {
        Some("success") => AgentFinalReport {
            failed: Some(false),
            usage,
            ..AgentFinalReport::default()
        },
        _ => AgentFinalReport::from_api_error(text_or_empty(&line["error"]["message"])),
    }
}
