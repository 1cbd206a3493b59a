//! Copilot CLI's tools: what a call of each one does, and which call performs each step of a
//! scenario's script.

use serde_json::{Value, json};

use crate::agent::parse_helpers::non_empty_text;
use crate::format::record::call::McpToolName;
use crate::format::record::{ToolKind, ToolUse};
use crate::format::scenario::{NativeToolCall, ScriptAction, ScriptCall};

/// Describes a call in agent-independent terms, given the tool's name and its JSON input.
pub fn parse_tool_use(name: &str, input: &Value) -> ToolUse {
    // An MCP tool is named `SERVER-TOOL`, and no built-in tool has a hyphen in its name.
    if let Some((server, tool)) = name.rsplit_once('-') {
        let mcp = McpToolName {
            server: server.to_owned(),
            tool: tool.to_owned(),
        };
        return ToolUse::from_mcp_tool(name, mcp);
    }

    let kind = match name {
        "bash" => ToolKind::Shell,
        "view" => ToolKind::Read,
        "create" => ToolKind::Write,
        "edit" => ToolKind::Edit,
        "glob" | "grep" => ToolKind::Search,
        "web_fetch" => ToolKind::Fetch,
        _ => ToolKind::Other,
    };
    let argument = |key: &str| non_empty_text(&input[key]);
    ToolUse {
        name: name.to_owned(),
        kind,
        command: argument("command"),
        path: argument("path"),
        written_text: argument("file_text").or_else(|| argument("new_str")),
        ..ToolUse::default()
    }
}

/// Returns the tool call that performs a step of a script.
pub fn to_native_call(step: &ScriptCall) -> NativeToolCall {
    match &step.action {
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
