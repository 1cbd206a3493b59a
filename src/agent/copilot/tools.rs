//! What each of Copilot CLI's tools does.

use serde_json::{Value, json};

use crate::agent::reading::optional_text;
use crate::format::record::call::McpName;
use crate::format::record::{ToolKind, ToolUse};
use crate::format::scenario::{Action, Call, ToolCall};

pub fn tool_use(name: &str, input: &Value) -> ToolUse {
    // None of its own tools has a hyphen.
    let mcp = name.rsplit_once('-').map(|(server, tool)| McpName {
        server: server.to_owned(),
        tool: tool.to_owned(),
    });
    let kind = match name {
        "bash" => ToolKind::Shell,
        "view" => ToolKind::Read,
        "create" => ToolKind::Write,
        "edit" => ToolKind::Edit,
        "glob" | "grep" => ToolKind::Search,
        "web_fetch" => ToolKind::Fetch,
        _ if mcp.is_some() => ToolKind::Mcp,
        _ => ToolKind::Other,
    };
    let own = |key: &str| optional_text(&input[key]).filter(|_| kind != ToolKind::Mcp);
    ToolUse {
        name: name.to_owned(),
        kind,
        command: own("command"),
        path: own("path"),
        written: own("file_text").or_else(|| own("new_str")),
        mcp,
        ..ToolUse::default()
    }
}

pub fn tool_call(call: &Call) -> ToolCall {
    match &call.action {
        Action::Shell(command) => ToolCall::new(
            "bash",
            json!({ "command": command, "description": "Scripted" }),
        ),
        Action::Read(path) => ToolCall::new("view", json!({ "path": path })),
        Action::Write { path, content } => {
            ToolCall::new("create", json!({ "path": path, "file_text": content }))
        }
        Action::Edit { path, old, new } => ToolCall::new(
            "edit",
            json!({ "path": path, "old_str": old, "new_str": new }),
        ),
        Action::Mcp {
            server,
            tool,
            input,
        } => ToolCall::new(format!("{server}-{tool}"), input.clone()),
        other => other.as_own_call(),
    }
}
