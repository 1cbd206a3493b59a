//! Parses OpenCode's JSON output.
//!
//! Most lines hold one "part" of a message from the model: text, reasoning, a tool call, or the
//! start or end of a step, which is OpenCode's word for a turn (one response of the model). The
//! output reports a tool call only once it has ended, and says nothing about what subagents do.

use serde_json::Value;

use super::tools::{parse_call_outcome, parse_tool_use, parse_usage};
use crate::agent::parse_helpers::{
    non_empty_text, parse_json_object, parse_timestamp, text_or_empty,
};
use crate::format::record::ModelUsage;
use crate::format::record::agent_output::{
    AgentFinalReport, AgentOutputItem, AgentOutputLine, ToolCallEnd, ToolCallStart,
};
use crate::format::scenario::agent_file::AgentTools;

/// OpenCode has no line for the start of its process, so this is reported with every line that can
/// come first. The output does not name the model.
const PROCESS_STARTED: AgentOutputItem = AgentOutputItem::ProcessStarted {
    model: String::new(),
};

/// Parses one line of the output. Returns `None` if it is not a JSON object.
pub fn parse_line(tools: &AgentTools, text: &str) -> Option<AgentOutputLine> {
    let line = parse_json_object(text)?;
    Some(AgentOutputLine {
        session: non_empty_text(&line["sessionID"]),
        time: parse_timestamp(&line["timestamp"]),
        items: parse_items(tools, &line),
        ..AgentOutputLine::default()
    })
}

fn parse_items(tools: &AgentTools, line: &Value) -> Vec<AgentOutputItem> {
    let part = &line["part"];
    match line["type"].as_str().unwrap_or_default() {
        "step_start" => vec![PROCESS_STARTED, parse_turn(part)],
        "text" => vec![AgentOutputItem::Text(text_or_empty(&part["text"]))],
        "reasoning" => vec![AgentOutputItem::Thought(text_or_empty(&part["text"]))],
        "tool_use" => parse_call_start_and_end(tools, part),
        "step_finish" if part["reason"] == "tool-calls" => vec![parse_turn(part)],
        // A step that does not end in tool calls is the last one for the current prompt.
        "step_finish" => {
            let report = AgentFinalReport::from_success(ModelUsage::default());
            vec![parse_turn(part), AgentOutputItem::AnswerEnded(report)]
        }
        "error" => {
            let message = text_or_empty(&line["error"]["data"]["message"]);
            let report = AgentFinalReport::from_api_error(message);
            vec![PROCESS_STARTED, AgentOutputItem::AnswerEnded(report)]
        }
        _ => Vec::new(),
    }
}

fn parse_turn(part: &Value) -> AgentOutputItem {
    AgentOutputItem::Turn {
        id: text_or_empty(&part["messageID"]),
        model: String::new(),
        usage: parse_usage(part),
    }
}

fn parse_call_start_and_end(tools: &AgentTools, part: &Value) -> Vec<AgentOutputItem> {
    let id = text_or_empty(&part["callID"]);
    let state = &part["state"];

    let start = ToolCallStart {
        id: id.clone(),
        turn_id: text_or_empty(&part["messageID"]),
        tool: parse_tool_use(
            tools,
            part["tool"].as_str().unwrap_or_default(),
            &state["input"],
        ),
        input: state["input"].clone(),
    };
    let end = ToolCallEnd {
        id,
        outcome: parse_call_outcome(state),
        text: non_empty_text(&state["error"]).unwrap_or_else(|| text_or_empty(&state["output"])),
        exit_code: state["metadata"]["exit"].as_i64(),
    };
    vec![
        AgentOutputItem::CallStarted(start),
        AgentOutputItem::CallEnded(end),
    ]
}
