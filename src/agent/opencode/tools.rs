//! What each of OpenCode's tools does, and how it tells of a call and of a turn.

use serde_json::{Value, json};

use crate::agent::reading::{optional_text, text};
use crate::format::record::call::McpName;
use crate::format::record::json::number;
use crate::format::record::{Fate, Measure, ToolKind, ToolUse, Usage};
use crate::format::scenario::{Action, Call, ToolCall};

pub fn tool_use(name: &str, input: &Value) -> ToolUse {
    // No other tool of its own has an underscore.
    let mcp = McpName::split(name, "_").filter(|_| name != "apply_patch");
    let kind = match name {
        "bash" => ToolKind::Shell,
        "read" => ToolKind::Read,
        "write" => ToolKind::Write,
        "edit" => ToolKind::Edit,
        "glob" | "grep" => ToolKind::Search,
        "webfetch" | "websearch" => ToolKind::Fetch,
        "task" => ToolKind::Subagent,
        _ if mcp.is_some() => ToolKind::Mcp,
        _ => ToolKind::Other,
    };
    let own = |key: &str| optional_text(&input[key]).filter(|_| kind != ToolKind::Mcp);
    ToolUse {
        name: name.to_owned(),
        kind,
        command: own("command"),
        path: own("filePath").or_else(|| own("path")),
        role: own("subagent_type"),
        written: own("content").or_else(|| own("newString")),
        mcp,
        alias: None,
    }
}

pub fn tool_call(call: &Call) -> ToolCall {
    match &call.action {
        Action::Shell(command) => ToolCall::new("bash", json!({ "command": command })),
        Action::Read(path) => ToolCall::new("read", json!({ "filePath": path })),
        Action::Write { path, content } => {
            ToolCall::new("write", json!({ "filePath": path, "content": content }))
        }
        Action::Edit { path, old, new } => ToolCall::new(
            "edit",
            json!({ "filePath": path, "oldString": old, "newString": new }),
        ),
        Action::Mcp {
            server,
            tool,
            input,
        } => ToolCall::new(format!("{server}_{tool}"), input.clone()),
        Action::Subagent {
            prompt,
            description,
            ..
        } => {
            let description = description.as_deref().unwrap_or("Scripted subagent");
            ToolCall::new(
                "task",
                json!({ "description": description, "prompt": prompt, "subagent_type": "general" }),
            )
        }
        other => other.as_own_call(),
    }
}

/// Some versions change only a file that they have read.
pub fn prerequisite(call: &ToolCall, result: &str) -> Option<ToolCall> {
    result
        .starts_with("You must read file")
        .then(|| ToolCall::new("read", json!({ "filePath": call.input["filePath"] })))
}

/// How a call ended, by the `state` of its part.
pub fn fate(state: &Value) -> Fate {
    let error = text(&state["error"]);
    match state["metadata"]["exit"].as_i64() {
        _ if error.starts_with("The user has specified a rule")
            || error.starts_with("The user rejected") =>
        {
            Fate::Denied
        }
        None | Some(0) if state["status"] != "error" => Fate::Succeeded,
        _ => Fate::Failed,
    }
}

/// Of a message, or of the part that ends it.
pub fn usage(turn: &Value) -> Usage {
    let tokens = &turn["tokens"];
    Usage::from_fn(|measure| {
        number(match measure {
            Measure::Input => &tokens["input"],
            Measure::Output => &tokens["output"],
            Measure::CacheRead => &tokens["cache"]["read"],
            Measure::CacheCreation => &tokens["cache"]["write"],
            Measure::Cost => &turn["cost"],
        })
    })
}
