//! What each of Gemini CLI's tools does.

use serde_json::{Value, json};

use crate::agent::parse_helpers::non_empty_text;
use crate::format::record::call::McpToolName;
use crate::format::record::{ToolKind, ToolUse};
use crate::format::scenario::{NativeToolCall, ScriptAction, ScriptCall};

/// Its name for the error of a call that a policy forbids.
pub const POLICY_DENIED_ERROR: &str = "policy_violation";

pub fn parse_tool_use(name: &str, input: &Value) -> ToolUse {
    let mcp = name
        .strip_prefix("mcp_")
        .and_then(|rest| McpToolName::split(rest, "_"));
    let kind = match name {
        "run_shell_command" => ToolKind::Shell,
        "read_file" => ToolKind::Read,
        "write_file" => ToolKind::Write,
        "replace" => ToolKind::Edit,
        "glob" | "grep_search" | "list_directory" => ToolKind::Search,
        "web_fetch" | "google_web_search" => ToolKind::Fetch,
        _ if mcp.is_some() => ToolKind::Mcp,
        _ => ToolKind::Other,
    };
    let own = |key: &str| non_empty_text(&input[key]).filter(|_| kind != ToolKind::Mcp);
    ToolUse {
        name: name.to_owned(),
        kind,
        command: own("command"),
        path: own("file_path"),
        written_text: own("content").or_else(|| own("new_string")),
        mcp,
        ..ToolUse::default()
    }
}

pub fn to_native_call(call: &ScriptCall) -> NativeToolCall {
    match &call.action {
        ScriptAction::Shell(command) => {
            NativeToolCall::new("run_shell_command", json!({ "command": command }))
        }
        ScriptAction::Read(path) => NativeToolCall::new("read_file", json!({ "file_path": path })),
        ScriptAction::Write { path, content } => NativeToolCall::new(
            "write_file",
            json!({ "file_path": path, "content": content }),
        ),
        ScriptAction::Edit { path, old, new } => NativeToolCall::new(
            "replace",
            json!({ "file_path": path, "old_string": old, "new_string": new, "instruction": "Replace the text." }),
        ),
        ScriptAction::Mcp {
            server,
            tool,
            input,
        } => NativeToolCall::new(format!("mcp_{server}_{tool}"), input.clone()),
        other => other.to_native_call(),
    }
}
