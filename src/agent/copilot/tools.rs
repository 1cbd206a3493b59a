//! What each of Copilot CLI's tools does.

use serde_json::{Value, json};

use crate::agent::parse_helpers::non_empty_text;
use crate::format::record::call::McpToolName;
use crate::format::record::{ToolKind, ToolUse};
use crate::format::scenario::{NativeToolCall, ScriptAction, ScriptCall};

pub fn parse_tool_use(name: &str, input: &Value) -> ToolUse {
    // None of its own tools has a hyphen.
    let mcp = name.rsplit_once('-').map(|(server, tool)| McpToolName {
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
    let own = |key: &str| non_empty_text(&input[key]).filter(|_| kind != ToolKind::Mcp);
    ToolUse {
        name: name.to_owned(),
        kind,
        command: own("command"),
        path: own("path"),
        written_text: own("file_text").or_else(|| own("new_str")),
        mcp,
        ..ToolUse::default()
    }
}

pub fn to_native_call(call: &ScriptCall) -> NativeToolCall {
    match &call.action {
        ScriptAction::Shell(command) => NativeToolCall::new(
            "bash",
            json!({ "command": command, "description": "Scripted" }),
        ),
        ScriptAction::Read(path) => NativeToolCall::new("view", json!({ "path": path })),
        ScriptAction::Write { path, content } => {
            NativeToolCall::new("create", json!({ "path": path, "file_text": content }))
        }
        ScriptAction::Edit { path, old, new } => NativeToolCall::new(
            "edit",
            json!({ "path": path, "old_str": old, "new_str": new }),
        ),
        ScriptAction::Mcp {
            server,
            tool,
            input,
        } => NativeToolCall::new(format!("{server}-{tool}"), input.clone()),
        other => other.to_native_call(),
    }
}
