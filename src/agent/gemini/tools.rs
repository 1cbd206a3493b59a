//! What each of Gemini CLI's tools does.

use serde_json::{Value, json};

use crate::agent::reading::optional_text;
use crate::format::record::call::McpName;
use crate::format::record::{ToolKind, ToolUse};
use crate::format::scenario::{Action, Call, ToolCall};

/// Its name for the error of a call that a policy forbids.
pub const DENIED: &str = "policy_violation";

pub fn tool_use(name: &str, input: &Value) -> ToolUse {
    let mcp = name
        .strip_prefix("mcp_")
        .and_then(|rest| McpName::split(rest, "_"));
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
    let own = |key: &str| optional_text(&input[key]).filter(|_| kind != ToolKind::Mcp);
    ToolUse {
        name: name.to_owned(),
        kind,
        command: own("command"),
        path: own("file_path"),
        written: own("content").or_else(|| own("new_string")),
        mcp,
        ..ToolUse::default()
    }
}

pub fn tool_call(call: &Call) -> ToolCall {
    match &call.action {
        Action::Shell(command) => ToolCall::new("run_shell_command", json!({ "command": command })),
        Action::Read(path) => ToolCall::new("read_file", json!({ "file_path": path })),
        Action::Write { path, content } => ToolCall::new(
            "write_file",
            json!({ "file_path": path, "content": content }),
        ),
        Action::Edit { path, old, new } => ToolCall::new(
            "replace",
            json!({ "file_path": path, "old_string": old, "new_string": new, "instruction": "Replace the text." }),
        ),
        Action::Mcp {
            server,
            tool,
            input,
        } => ToolCall::new(format!("mcp_{server}_{tool}"), input.clone()),
        other => other.as_own_call(),
    }
}
