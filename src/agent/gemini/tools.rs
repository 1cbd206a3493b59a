//! Gemini CLI's tools: what a call of each one does, and which call performs each step of a
//! scenario's script.

use serde_json::{Value, json};

use crate::agent::parse_helpers::non_empty_text;
use crate::format::record::call::McpToolName;
use crate::format::record::{ToolKind, ToolUse};
use crate::format::scenario::{NativeToolCall, ScriptAction, ScriptCall};

/// The error type that Gemini CLI reports for a call that a policy forbids.
pub const POLICY_DENIED_ERROR: &str = "policy_violation";

/// Describes a call in agent-independent terms, given the tool's name and its JSON input.
pub fn parse_tool_use(name: &str, input: &Value) -> ToolUse {
    // An MCP tool is named `mcp_SERVER_TOOL`.
    if let Some(server_and_tool) = name.strip_prefix("mcp_")
        && let Some(mcp) = McpToolName::split(server_and_tool, "_")
    {
        return ToolUse::from_mcp_tool(name, mcp);
    }

    let kind = match name {
        "run_shell_command" => ToolKind::Shell,
        "read_file" => ToolKind::Read,
        "write_file" => ToolKind::Write,
        "replace" => ToolKind::Edit,
        "glob" | "grep_search" | "list_directory" => ToolKind::Search,
        "web_fetch" | "google_web_search" => ToolKind::Fetch,
        _ => ToolKind::Other,
    };
    let argument = |key: &str| non_empty_text(&input[key]);
    ToolUse {
        name: name.to_owned(),
        kind,
        command: argument("command"),
        path: argument("file_path"),
        written_text: argument("content").or_else(|| argument("new_string")),
        ..ToolUse::default()
    }
}

/// Returns the tool call that performs a step of a script.
pub fn to_native_call(step: &ScriptCall) -> NativeToolCall {
    match &step.action {
        ScriptAction::Shell(command) => {
            NativeToolCall::new("run_shell_command", json!({ "command": command }))
        }
        ScriptAction::Read(path) => NativeToolCall::new("read_file", json!({ "file_path": path })),
        ScriptAction::Write { path, content } => NativeToolCall::new(
            "write_file",
            json!({ "file_path": path, "content": content }),
        ),
        ScriptAction::Edit { path, old, new } => {
            let input = json!({
                "file_path": path,
                "old_string": old,
                "new_string": new,
                "instruction": "Replace the text.",
            });
            NativeToolCall::new("replace", input)
        }
        ScriptAction::Mcp {
            server,
            tool,
            input,
        } => NativeToolCall::new(format!("mcp_{server}_{tool}"), input.clone()),
        other => other.to_native_call(),
    }
}
