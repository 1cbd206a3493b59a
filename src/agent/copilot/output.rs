//! Copilot CLI's JSON output, and its session files, which have the same lines and a count of its tokens.

use serde_json::Value;

use super::tools::parse_tool_use;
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
    let data = &line["data"];
    let items = match line["type"].as_str().unwrap_or_default() {
        "assistant.message" => turn(data),
        "tool.execution_complete" => vec![AgentOutputItem::CallEnded(result(data))],
        "session.shutdown" => vec![AgentOutputItem::SessionUsage(total(data))],
        // Only its last line names the session.
        "result" => vec![
            AgentOutputItem::ProcessStarted {
                model: String::new(),
            },
            AgentOutputItem::AnswerEnded(ending(&line)),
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

fn turn(data: &Value) -> Vec<AgentOutputItem> {
    let id = text_or_empty(&data["messageId"]);
    let call = |request: &Value| {
        let (tool, input) = (
            parse_tool_use(&text_or_empty(&request["name"]), &request["arguments"]),
            request["arguments"].clone(),
        );
        AgentOutputItem::CallStarted(ToolCallStart {
            id: text_or_empty(&request["toolCallId"]),
            turn_id: id.clone(),
            tool,
            input,
        })
    };
    let turn = AgentOutputItem::Turn {
        id: id.clone(),
        model: text_or_empty(&data["model"]),
        usage: ModelUsage::default(),
    };
    let words = non_empty_text(&data["content"]).map(AgentOutputItem::Text);
    [turn]
        .into_iter()
        .chain(words)
        .chain(array_items(&data["toolRequests"]).iter().map(call))
        .collect()
}

fn result(data: &Value) -> ToolCallEnd {
    let exit_code = data["shellExecution"]["exitCode"].as_i64();
    let has_succeeded = data["success"] == true && exit_code.is_none_or(|code| code == 0);
    ToolCallEnd {
        id: text_or_empty(&data["toolCallId"]),
        outcome: if has_succeeded {
            CallOutcome::Succeeded
        } else {
            CallOutcome::Failed
        },
        text: non_empty_text(&data["result"]["content"])
            .unwrap_or_else(|| text_or_empty(&data["error"]["message"])),
        exit_code,
    }
}

fn total(data: &Value) -> ModelUsage {
    let of_model = |(_, metrics): (&String, &Value)| {
        ModelUsage::from_fn(|measure| match measure {
            UsageMeasure::Input => lenient_number(&metrics["usage"]["inputTokens"]),
            UsageMeasure::Output => lenient_number(&metrics["usage"]["outputTokens"]),
            UsageMeasure::CacheRead => lenient_number(&metrics["usage"]["cacheReadTokens"]),
            UsageMeasure::CacheCreation => lenient_number(&metrics["usage"]["cacheWriteTokens"]),
            UsageMeasure::Cost => None,
        })
    };
    data["modelMetrics"]
        .as_object()
        .into_iter()
        .flatten()
        .map(of_model)
        .sum()
}

fn ending(line: &Value) -> AgentFinalReport {
    match line["exitCode"].as_i64() {
        Some(0) => AgentFinalReport {
            failed: Some(false),
            ..AgentFinalReport::default()
        },
        _ => AgentFinalReport::from_api_error(format!("exit code {}", line["exitCode"])),
    }
}
