//! Codex's `--json` output, and its session files. Only those have the ids of its calls.

use serde_json::Value;

use super::tools::{self, full_name, input_of, tool_use};
use crate::agent::reading::{object, optional_text, text, time};
use crate::format::record::json::{items, number};
use crate::format::record::output::{CallEnd, CallStart, Ending, Item, Line};
use crate::format::record::{Fate, Measure, ToolUse, Usage};

pub fn read(line: &str) -> Option<Line> {
    let line = object(line)?;
    let (kind, payload) = (line["type"].as_str().unwrap_or_default(), &line["payload"]);
    let item = match kind {
        "thread.started" => Some(Item::Started {
            model: String::new(),
        }),
        "item.started" => preview_of_start(&line["item"]),
        "item.completed" => preview_of_end(&line["item"]),
        "turn.completed" => Some(Item::Ended(Ending {
            failed: Some(false),
            usage: usage(&line["usage"]),
            ..Ending::default()
        })),
        "turn.failed" => Some(Item::Ended(Ending::of_api_error(text(
            &line["error"]["message"],
        )))),
        "turn_context" => Some(Item::Started {
            model: text(&payload["model"]),
        }),
        "token_usage_record" => Some(Item::Turn {
            id: text(&payload["response_id"]),
            model: text(&payload["model"]),
            usage: usage(&payload["usage"]),
        }),
        "response_item" => call_or_result(payload),
        _ => None,
    };
    // After a resume, it counts the earlier processes too.
    let total = (kind == "turn.completed").then(|| Item::Counted(usage(&line["usage"])));
    Some(Line {
        session: optional_text(&line["thread_id"]),
        time: time(&line["timestamp"]),
        directory: optional_text(&payload["cwd"]).filter(|_| kind == "turn_context"),
        items: item.into_iter().chain(total).collect(),
        is_preview: kind.starts_with("item."),
        ..Line::default()
    })
}

/// Its count of the input includes what was cached.
fn usage(counts: &Value) -> Usage {
    let cached = number(&counts["cached_input_tokens"]);
    Usage::from_fn(|measure| match measure {
        Measure::Input => number(&counts["input_tokens"]).map(|all| all - cached.unwrap_or(0.0)),
        Measure::Output => number(&counts["output_tokens"]),
        Measure::CacheRead => cached,
        Measure::CacheCreation | Measure::Cost => None,
    })
}

fn call_or_result(payload: &Value) -> Option<Item> {
    let id = text(&payload["call_id"]);
    match payload["type"].as_str()? {
        "function_call" | "custom_tool_call" => {
            let input = input_of(
                payload["arguments"]
                    .as_str()
                    .or(payload["input"].as_str())?,
            );
            let name = full_name(&text(&payload["namespace"]), &text(&payload["name"]));
            Some(Item::Call(CallStart {
                id,
                turn: String::new(),
                tool: tool_use(&name, &input),
                input,
            }))
        }
        "function_call_output" | "custom_tool_call_output" => {
            let parts = items(&payload["output"])
                .iter()
                .filter_map(|part| part["text"].as_str());
            let answer = parts
                .chain(payload["output"].as_str())
                .collect::<Vec<_>>()
                .join("\n");
            let (fate, exit_code) = tools::ending(&answer);
            Some(Item::Result(CallEnd {
                id,
                fate,
                text: answer,
                exit_code,
            }))
        }
        _ => None,
    }
}

fn preview_of_start(item: &Value) -> Option<Item> {
    let name = match item["type"].as_str()? {
        "command_execution" => tools::SHELL.to_owned(),
        "file_change" => tools::PATCH.to_owned(),
        "mcp_tool_call" => full_name(
            &format!("mcp__{}", text(&item["server"])),
            &text(&item["tool"]),
        ),
        _ => return None,
    };
    let (command, path) = (
        optional_text(&item["command"]),
        optional_text(&item["changes"][0]["path"]),
    );
    let tool = ToolUse {
        name,
        command,
        path,
        ..ToolUse::default()
    };
    Some(Item::Call(CallStart {
        id: text(&item["id"]),
        turn: String::new(),
        tool,
        input: item["arguments"].clone(),
    }))
}

fn preview_of_end(item: &Value) -> Option<Item> {
    Some(match item["type"].as_str()? {
        "agent_message" => Item::Text(text(&item["text"])),
        "reasoning" => Item::Thought(text(&item["text"])),
        _ => Item::Result(CallEnd {
            id: text(&item["id"]),
            fate: if item["status"].as_str()? == "completed" {
                Fate::Succeeded
            } else {
                Fate::Failed
            },
            text: text(&item["aggregated_output"]),
            exit_code: None,
        }),
    })
}
