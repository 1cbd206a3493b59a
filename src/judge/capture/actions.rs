//! Which action a sent record should become.

use super::sent::Record;
use crate::event::schema::is_tool_action;

/// The action and the file operation for a tool whose meaning is not in doubt.
pub fn of_tool(tool: &str) -> Option<(&'static str, Option<&'static str>)> {
    match tool {
        "Bash" | "PowerShell" | "pwsh" => Some(("command.executed", None)),
        "Read" => Some(("file.read", Some("read"))),
        "Write" => Some(("file.modified", Some("create"))),
        "Edit" | "NotebookEdit" => Some(("file.modified", Some("modify"))),
        _ if tool == "mcp_tool" || tool.starts_with("mcp__") => Some(("mcp.tool_invoked", None)),
        _ => None,
    }
}

/// Beacon guesses any other tool's action from its name.
fn guess(tool: &str) -> &'static str {
    let name = tool.to_lowercase();
    let hints: [(&[&str], &str); 5] = [
        (&["prompt", "user_input"], "prompt.submitted"),
        (&["mcp"], "mcp.tool_invoked"),
        (&["command", "shell", "exec"], "command.executed"),
        (&["file", "write", "edit"], "file.modified"),
        (&["approval"], "approval.requested"),
    ];
    hints.iter().find(|(words, _)| words.iter().any(|word| name.contains(word))).map_or("tool.invoked", |hint| hint.1)
}

pub fn of_decision(decision: &str) -> &'static str {
    match decision {
        "accept" | "approve" | "approved" | "allow" | "allowed" => "approval.allowed",
        "reject" | "rejected" | "deny" | "denied" => "approval.denied",
        _ => "approval.requested",
    }
}

/// What today's Beacon logs for it.
pub fn usual(record: &Record) -> &'static str {
    let tool = record.get("tool_name").unwrap_or_default();
    match record.name.as_str() {
        "user_prompt" => "prompt.submitted",
        "tool_decision" => of_decision(record.get("decision").unwrap_or_default()),
        "tool_result" => of_tool(tool).map_or_else(|| guess(tool), |(action, _)| action),
        "api_error" | "internal_error" | "api_retries_exhausted" => "session.error",
        "api_refusal" | "permission_mode_changed" => "session.status",
        "mcp_server_connection" => "mcp.connection",
        _ => "session.activity",
    }
}

/// Beacon may learn a better name for a record that it files under a vague one. It may not give it a false one.
pub fn allows(record: &Record, action: &str) -> bool {
    let usual = usual(record);
    let family = action.split('.').next().unwrap_or_default();
    action == usual
        || match record.name.as_str() {
            "tool_result" if action == "tool.failed" => record.get("success") == Some("false"),
            "tool_result" => {
                let tool = record.get("tool_name").unwrap_or_default();
                let searches = matches!(tool, "Grep" | "Glob") && action == "file.read";
                of_tool(tool).is_none() && (matches!(family, "tool" | "subagent") || searches)
            }
            "api_request" => false,
            name if name.starts_with("subagent") && family == "subagent" => true,
            _ => {
                let is_vague = matches!(usual, "session.activity" | "session.status");
                is_vague && !is_tool_action(action) && !matches!(action, "prompt.submitted" | "session.error")
            }
        }
}

/// The category that goes with an action, where Beacon has only one.
pub fn category(action: &str) -> Option<&str> {
    match action.split_once('.')? {
        ("token" | "cost" | "metric", _) => Some("metric"),
        (family @ ("prompt" | "approval" | "command" | "file" | "mcp" | "session" | "tool"), _) => Some(family),
        _ => None,
    }
}
