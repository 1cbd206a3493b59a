//! OpenCode's JSON output. It tells of a call once that has ended, and says nothing of what its subagents do.

use serde_json::Value;

use super::tools::{parse_call_outcome, parse_tool_use, parse_usage};
use crate::agent::parse_helpers::{
    non_empty_text, parse_json_object, parse_timestamp, text_or_empty,
};
use crate::format::record::agent_output::{
    AgentFinalReport, AgentOutputItem, AgentOutputLine, ToolCallEnd, ToolCallStart,
};

pub fn parse_line(line: &str) -> Option<AgentOutputLine> {
    let line = parse_json_object(line)?;
    let part = &line["part"];
    let started = || AgentOutputItem::ProcessStarted {
        model: String::new(),
    };
    let turn = || AgentOutputItem::Turn {
        id: text_or_empty(&part["messageID"]),
        model: String::new(),
        usage: parse_usage(part),
    };
    let items = match line["type"].as_str().unwrap_or_default() {
        "step_start" => vec![started(), turn()],
        "text" => vec![AgentOutputItem::Text(text_or_empty(&part["text"]))],
        "reasoning" => vec![AgentOutputItem::Thought(text_or_empty(&part["text"]))],
        "tool_use" => call(part),
        "step_finish" if part["reason"] == "tool-calls" => vec![turn()],
        "step_finish" => vec![
            turn(),
            AgentOutputItem::AnswerEnded(AgentFinalReport {
                failed: Some(false),
                ..AgentFinalReport::default()
            }),
        ],
        "error" => vec![
            started(),
            AgentOutputItem::AnswerEnded(AgentFinalReport::from_api_error(text_or_empty(
                &line["error"]["data"]["message"],
            ))),
        ],
        _ => Vec::new(),
    };
    Some(AgentOutputLine {
        session: non_empty_text(&line["sessionID"]),
        time: parse_timestamp(&line["timestamp"]),
        items,
        ..AgentOutputLine::default()
    })
}

fn call(part: &Value) -> Vec<AgentOutputItem> {
    let (id, state) = (text_or_empty(&part["callID"]), &part["state"]);
    let tool = parse_tool_use(&text_or_empty(&part["tool"]), &state["input"]);
    let start = ToolCallStart {
        id: id.clone(),
        turn_id: text_or_empty(&part["messageID"]),
        tool,
        input: state["input"].clone(),
    };
    let answer = non_empty_text(&state["error"]).unwrap_or_else(|| text_or_empty(&state["output"]));
    let end = ToolCallEnd {
        id,
        outcome: parse_call_outcome(state),
        text: answer,
        exit_code: state["metadata"]["exit"].as_i64(),
    };
    vec![
        AgentOutputItem::CallStarted(start),
        AgentOutputItem::CallEnded(end),
    ]
}
