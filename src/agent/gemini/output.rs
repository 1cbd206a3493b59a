//! Gemini CLI's `stream-json` output, and its session files, which have the exit codes.

use serde_json::Value;

use super::tools::{DENIED, tool_use};
use crate::agent::reading::{object, optional_text, text, time};
use crate::format::record::json::{items, number};
use crate::format::record::output::{CallEnd, CallStart, Ending, Item, Line};
use crate::format::record::{Fate, Measure, Usage};

pub fn read(line: &str) -> Option<Line> {
    let line = object(line)?;
    let item = match line["type"].as_str().unwrap_or_default() {
        "init" => Some(Item::Started {
            model: text(&line["model"]),
        }),
        "message" if line["role"] == "assistant" => Some(Item::Text(text(&line["content"]))),
        "tool_use" => Some(Item::Call(CallStart {
            id: text(&line["tool_id"]),
            turn: String::new(),
            tool: tool_use(&text(&line["tool_name"]), &line["parameters"]),
            input: line["parameters"].clone(),
        })),
        "tool_result" => Some(Item::Result(result(&line))),
        "result" => Some(Item::Ended(ending(&line))),
        _ => None,
    };
    let exits = items(&line["toolCalls"]).iter().filter_map(exit);
    let (session, time) = (optional_text(&line["session_id"]), time(&line["timestamp"]));
    Some(Line {
        session,
        time,
        items: item.into_iter().chain(exits).collect(),
        ..Line::default()
    })
}

fn result(line: &Value) -> CallEnd {
    let fate = match line["error"]["type"].as_str() {
        None => Fate::Succeeded,
        Some(DENIED) => Fate::Denied,
        Some("tool_not_registered" | "invalid_tool_params") => Fate::Refused,
        Some(_) => Fate::Failed,
    };
    CallEnd {
        id: text(&line["tool_id"]),
        fate,
        text: text(&line["output"]),
        exit_code: None,
    }
}

/// The code stands just before the line that names the command's process group, unless it is 0.
fn exit(call: &Value) -> Option<Item> {
    let answer = call["result"][0]["functionResponse"]["response"]["output"].as_str()?;
    let (before, _) = answer.rsplit_once("\nProcess Group PGID: ")?;
    let code = before
        .lines()
        .last()?
        .strip_prefix("Exit Code: ")
        .map_or(Some(0), |code| code.parse().ok())?;
    Some(Item::Exited {
        id: text(&call["id"]),
        code,
    })
}

fn ending(line: &Value) -> Ending {
    let usage = Usage::from_fn(|measure| match measure {
        Measure::Input => number(&line["stats"]["input_tokens"]),
        Measure::Output => number(&line["stats"]["output_tokens"]),
        Measure::CacheRead => number(&line["stats"]["cached"]),
        Measure::CacheCreation | Measure::Cost => None,
    });
    match line["status"].as_str() {
        Some("success") => Ending {
            failed: Some(false),
            usage,
            ..Ending::default()
        },
        _ => Ending::of_api_error(text(&line["error"]["message"])),
    }
}
