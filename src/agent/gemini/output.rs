//! Parses Gemini CLI's `stream-json` output and its session files. The files are needed for the
//! exit codes of commands, which the output lacks.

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
use crate::format::scenario::agent_file::AgentTools;

/// Parses one line of the output or of a session file. Returns `None` if it is not a JSON object.
pub fn parse_line(tools: &AgentTools, text: &str) -> Option<AgentOutputLine> {
    let line = parse_json_object(text)?;

    let mut items = Vec::from_iter(parse_output_item(tools, &line));
    let saved_calls = array_items(&line["toolCalls"]);
    items.extend(saved_calls.iter().filter_map(parse_command_exit));

    Some(AgentOutputLine {
        session: non_empty_text(&line["session_id"]),
        time: parse_timestamp(&line["timestamp"]),
        items,
        ..AgentOutputLine::default()
    })
}

/// Returns what a line of the output reports, or `None` for a type of line that we do not use.
fn parse_output_item(tools: &AgentTools, line: &Value) -> Option<AgentOutputItem> {
    Some(match line["type"].as_str()? {
        "init" => AgentOutputItem::ProcessStarted {
            model: text_or_empty(&line["model"]),
        },
        "message" if line["role"] == "assistant" => {
            AgentOutputItem::Text(text_or_empty(&line["content"]))
        }
        "tool_use" => AgentOutputItem::CallStarted(parse_call_start(tools, line)),
        "tool_result" => AgentOutputItem::CallEnded(parse_call_end(line)),
        "result" => AgentOutputItem::AnswerEnded(parse_final_report(line)),
        _ => return None,
    })
}

fn parse_call_start(tools: &AgentTools, line: &Value) -> ToolCallStart {
    let input = &line["parameters"];
    ToolCallStart {
        id: text_or_empty(&line["tool_id"]),
        turn_id: String::new(),
        tool: parse_tool_use(tools, line["tool_name"].as_str().unwrap_or_default(), input),
        input: input.clone(),
    }
}

fn parse_call_end(line: &Value) -> ToolCallEnd {
    let outcome = match line["error"]["type"].as_str() {
        None => CallOutcome::Succeeded,
        Some(POLICY_DENIED_ERROR) => CallOutcome::Denied,
        Some("tool_not_registered" | "invalid_tool_params") => CallOutcome::Refused,
        Some(_) => CallOutcome::Failed,
    };
    ToolCallEnd {
        id: text_or_empty(&line["tool_id"]),
        outcome,
        text: text_or_empty(&line["output"]),
        // `parse_command_exit` supplies it later, from the session file.
        exit_code: None,
    }
}

/// Finds the exit code in the result of a call in a session file. Returns `None` if the result is
/// not that of a shell command.
fn parse_command_exit(call: &Value) -> Option<AgentOutputItem> {
    let result_text = call["result"][0]["functionResponse"]["response"]["output"].as_str()?;

    // The code is on the line before the one that names the process group. A code of 0 is omitted.
    let (before_process_group, _) = result_text.rsplit_once("\nProcess Group PGID: ")?;
    let previous_line = before_process_group.lines().last()?;
    let code = match previous_line.strip_prefix("Exit Code: ") {
        Some(digits) => digits.parse().ok()?,
        None => 0,
    };

    Some(AgentOutputItem::CommandExited {
        id: text_or_empty(&call["id"]),
        code,
    })
}

/// Parses the `result` line. Any status but success is taken for an error of the model's API, which
/// is the one failure that a scenario can ask this agent for.
fn parse_final_report(line: &Value) -> AgentFinalReport {
    if line["status"] != "success" {
        return AgentFinalReport::from_api_error(text_or_empty(&line["error"]["message"]));
    }

    let stats = &line["stats"];
    let usage = ModelUsage::from_fn(|measure| match measure {
        UsageMeasure::Input => lenient_number(&stats["input_tokens"]),
        UsageMeasure::Output => lenient_number(&stats["output_tokens"]),
        UsageMeasure::CacheRead => lenient_number(&stats["cached"]),
        UsageMeasure::CacheCreation | UsageMeasure::Cost => None,
    });
    AgentFinalReport::from_success(usage)
}
