//! What each of Claude Code's tools does.

use serde_json::Value;

use crate::record::call::McpName;
use crate::record::{ToolKind, ToolUse};

/// The name under which its telemetry hides every MCP tool.
pub const ANY_MCP_TOOL: &str = "mcp_tool";

fn kind_of(name: &str) -> ToolKind {
    match name {
        "Bash" | "PowerShell" | "pwsh" => ToolKind::Shell,
        "Read" => ToolKind::Read,
        "Write" => ToolKind::Write,
        "Edit" | "MultiEdit" | "NotebookEdit" => ToolKind::Edit,
        "Grep" | "Glob" => ToolKind::Search,
        "WebFetch" | "WebSearch" => ToolKind::Fetch,
        "Agent" | "Task" => ToolKind::Subagent,
        _ if name == ANY_MCP_TOOL || name.starts_with("mcp__") => ToolKind::Mcp,
        _ => ToolKind::Other,
    }
}

/// Reads a tool's name and input.
pub fn tool_use(name: &str, input: &Value) -> ToolUse {
    let first = |keys: &[&str]| keys.iter().find_map(|key| input[key].as_str()).map(str::to_owned);
    let kind = kind_of(name);
    let mcp = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
    ToolUse {
        // `Task` is the old name of `Agent`, which hooks and telemetry use for both.
        name: if kind == ToolKind::Subagent { "Agent" } else { name }.to_owned(),
        kind,
        command: first(&["command"]),
        path: first(&["file_path", "notebook_path", "path"]),
        mcp: mcp.map(|(server, tool)| McpName { server: server.to_owned(), tool: tool.to_owned() }),
        role: (kind == ToolKind::Subagent)
            .then(|| first(&["subagent_type"]).unwrap_or_else(|| "general-purpose".into())),
        written: first(&["content", "new_string", "new_source"]),
        // A monitor's command passes through the shell's hooks.
        alias: (name == "Monitor").then_some("Bash"),
    }
}
