//! OpenCode's JSON output. It tells of a call once that has ended, and says nothing of what its subagents do.

use serde_json::Value;

use super::tools::{fate, tool_use, usage};
use crate::agent::reading::{object, optional_text, text, time};
use crate::format::record::output::{CallEnd, CallStart, Ending, Item, Line};

pub fn read(line: &str) -> Option<Line> {
    let line = object(line)?;
    let part = &line["part"];
    let started = || Item::Started {
        model: String::new(),
    };
    let turn = || Item::Turn {
        id: text(&part["messageID"]),
        model: String::new(),
        usage: usage(part),
    };
    let items = match line["type"].as_str().unwrap_or_default() {
        "step_start" => vec![started(), turn()],
        "text" => vec![Item::Text(text(&part["text"]))],
        "reasoning" => vec![Item::Thought(text(&part["text"]))],
        "tool_use" => call(part),
        "step_finish" if part["reason"] == "tool-calls" => vec![turn()],
        "step_finish" => vec![
            turn(),
            Item::Ended(Ending {
                failed: Some(false),
                ..Ending::default()
            }),
        ],
        "error" => vec![
            started(),
            Item::Ended(Ending::of_api_error(text(
                &line["error"]["data"]["message"],
            ))),
        ],
        _ => Vec::new(),
    };
    Some(Line {
        session: optional_text(&line["sessionID"]),
        time: time(&line["timestamp"]),
        items,
        ..Line::default()
    })
}

fn call(part: &Value) -> Vec<Item> {
    let (id, state) = (text(&part["callID"]), &part["state"]);
    let tool = tool_use(&text(&part["tool"]), &state["input"]);
    let start = CallStart {
        id: id.clone(),
        turn: text(&part["messageID"]),
        tool,
        input: state["input"].clone(),
    };
    let answer = optional_text(&state["error"]).unwrap_or_else(|| text(&state["output"]));
    let end = CallEnd {
        id,
        fate: fate(state),
        text: answer,
        exit_code: state["metadata"]["exit"].as_i64(),
    };
    vec![Item::Call(start), Item::Result(end)]
}
