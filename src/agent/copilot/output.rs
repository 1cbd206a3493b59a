//! Parses Copilot CLI's JSON output and its session files. The files have the same lines as the
//! output, and also the session's token counts.

use serde_json::Value;

use super::shell_result::find_exit_code;
use crate::agent::parse_helpers::{
    non_empty_text, object_members, parse_json_object, parse_timestamp, text_or_empty,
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
    let data = &line["data"];

    let items = match line["type"].as_str().unwrap_or_default() {
        "assistant.message" => parse_assistant_message(tools, data),
        "tool.execution_complete" => vec![AgentOutputItem::CallEnded(parse_call_end(data))],
        "session.shutdown" => vec![AgentOutputItem::SessionUsage(parse_session_usage(data))],
        // `ProcessStarted` tells `DidRecord` which session is the main one, so it must come from a
        // line with the session's id. Only this last line has that id. The model is left empty,
        // because each `Turn` reports it.
        "result" => vec![
            AgentOutputItem::ProcessStarted {
                model: String::new(),
            },
            AgentOutputItem::AnswerEnded(parse_final_report(&line)),
        ],
        _ => Vec::new(),
    };
    Some(AgentOutputLine {
        session: non_empty_text(&line["sessionId"]),
        time: parse_timestamp(&line["timestamp"]),
        items,
        ..AgentOutputLine::default()
    })
}

/// Parses one response of the model. The items are a `Turn`, and then the response's text and tool
/// calls.
fn parse_assistant_message(tools: &AgentTools, data: &Value) -> Vec<AgentOutputItem> {
    let turn_id = data["messageId"].as_str().unwrap_or_default();
    let mut items = vec![AgentOutputItem::Turn {
        id: turn_id.to_owned(),
        model: text_or_empty(&data["model"]),
        usage: ModelUsage::default(),
    }];

    if let Some(text) = non_empty_text(&data["content"]) {
        items.push(AgentOutputItem::Text(text));
    }
    for request in array_items(&data["toolRequests"]) {
        let input = &request["arguments"];
        items.push(AgentOutputItem::CallStarted(ToolCallStart {
            id: text_or_empty(&request["toolCallId"]),
            turn_id: turn_id.to_owned(),
            tool: tools.describe_call(request["name"].as_str().unwrap_or_default(), input),
            input: input.clone(),
        }));
    }
    items
}

fn parse_call_end(data: &Value) -> ToolCallEnd {
    let exit_code = data["shellExecution"]["exitCode"]
        .as_i64()
        .or(data["toolTelemetry"]["metrics"]["exit_code"].as_i64())
        .or_else(|| find_exit_code(data["result"]["content"].as_str()?));
    let outcome = if data["success"] == true && exit_code.is_none_or(|code| code == 0) {
        CallOutcome::Succeeded
    } else {
        CallOutcome::Failed
    };
    let text = non_empty_text(&data["result"]["content"])
        .unwrap_or_else(|| text_or_empty(&data["error"]["message"]));

    ToolCallEnd {
        id: text_or_empty(&data["toolCallId"]),
        outcome,
        text,
        exit_code,
    }
}

/// Adds up the token counts of every model that the session used.
fn parse_session_usage(data: &Value) -> ModelUsage {
    object_members(&data["modelMetrics"])
        .map(|(_model, metrics)| parse_token_counts(&metrics["usage"]))
        .sum()
}

fn parse_token_counts(counts: &Value) -> ModelUsage {
    ModelUsage::from_fn(|measure| match measure {
        UsageMeasure::Input => lenient_number(&counts["inputTokens"]),
        UsageMeasure::Output => lenient_number(&counts["outputTokens"]),
        UsageMeasure::CacheRead => lenient_number(&counts["cacheReadTokens"]),
        UsageMeasure::CacheCreation => lenient_number(&counts["cacheWriteTokens"]),
        UsageMeasure::Cost => None,
    })
}

/// Parses the `result` line. Its usage is left unknown, because `session.shutdown` reports that.
///
/// An exit code does not say what went wrong, so any code but zero is taken for an error of the
/// model's API. That is the one failure that a scenario can ask this agent for, and
/// `is_planned_failure` accepts it only if the scenario did.
fn parse_final_report(line: &Value) -> AgentFinalReport {
    let exit_code = &line["exitCode"];
    if exit_code.as_i64() == Some(0) {
        AgentFinalReport::from_success(ModelUsage::default())
    } else {
        AgentFinalReport::from_api_error(format!("exit code {exit_code}"))
    }
}
