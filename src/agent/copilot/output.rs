//! Copilot CLI's JSON output, and its session files, which have the same lines and a count of its tokens.

use serde_json::Value;

use super::tools::tool_use;
use crate::agent::reading::{object, optional_text, text, time};
use crate::format::record::json::{items, number};
use crate::format::record::output::{CallEnd, CallStart, Ending, Item, Line};
use crate::format::record::{Fate, Measure, Usage};

pub fn read(line: &str) -> Option<Line> {
    let line = object(line)?;
    let data = &line["data"];
    let items = match line["type"].as_str().unwrap_or_default() {
        "assistant.message" => turn(data),
        "tool.execution_complete" => vec![Item::Result(result(data))],
        "session.shutdown" => vec![Item::Counted(total(data))],
        // Only its last line names the session.
        "result" => vec![
            Item::Started {
                model: String::new(),
            },
            Item::Ended(ending(&line)),
        ],
        _ => Vec::new(),
    };
    Some(Line {
        session: optional_text(&line["sessionId"]),
        time: time(&line["timestamp"]),
        items,
        ..Line::default()
    })
}

fn turn(data: &Value) -> Vec<Item> {
    let id = text(&data["messageId"]);
    let call = |request: &Value| {
        let (tool, input) = (
            tool_use(&text(&request["name"]), &request["arguments"]),
            request["arguments"].clone(),
        );
        Item::Call(CallStart {
            id: text(&request["toolCallId"]),
            turn: id.clone(),
            tool,
            input,
        })
    };
    let turn = Item::Turn {
        id: id.clone(),
        model: text(&data["model"]),
        usage: Usage::default(),
    };
    let words = optional_text(&data["content"]).map(Item::Text);
    [turn]
        .into_iter()
        .chain(words)
        .chain(items(&data["toolRequests"]).iter().map(call))
        .collect()
}

fn result(data: &Value) -> CallEnd {
    let exit_code = data["shellExecution"]["exitCode"].as_i64();
    let has_succeeded = data["success"] == true && exit_code.is_none_or(|code| code == 0);
    CallEnd {
        id: text(&data["toolCallId"]),
        fate: if has_succeeded {
            Fate::Succeeded
        } else {
            Fate::Failed
        },
        text: optional_text(&data["result"]["content"])
            .unwrap_or_else(|| text(&data["error"]["message"])),
        exit_code,
    }
}

fn total(data: &Value) -> Usage {
    let of_model = |(_, metrics): (&String, &Value)| {
        Usage::from_fn(|measure| match measure {
            Measure::Input => number(&metrics["usage"]["inputTokens"]),
            Measure::Output => number(&metrics["usage"]["outputTokens"]),
            Measure::CacheRead => number(&metrics["usage"]["cacheReadTokens"]),
            Measure::CacheCreation => number(&metrics["usage"]["cacheWriteTokens"]),
            Measure::Cost => None,
        })
    };
    data["modelMetrics"]
        .as_object()
        .into_iter()
        .flatten()
        .map(of_model)
        .sum()
}

fn ending(line: &Value) -> Ending {
    match line["exitCode"].as_i64() {
        Some(0) => Ending {
            failed: Some(false),
            ..Ending::default()
        },
        _ => Ending::of_api_error(format!("exit code {}", line["exitCode"])),
    }
}
