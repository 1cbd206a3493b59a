//! Parses the items in which Codex's session files note a finished command, patch or MCP call.
//!
//! They are the only account of the calls that a program makes in code mode, and of a command that a
//! hook has rewritten.

use serde_json::Value;

use super::tools::{PATCH_TOOL, SHELL_TOOL, mcp_tool_name, parse_tool_use, set_changed_files};
use crate::agent::parse_helpers::{object_members, text_or_empty};
use crate::format::record::agent_output::{AgentOutputItem, ToolCallEnd, ToolCallStart};
use crate::format::record::call::ChangedFile;
use crate::format::record::json::array_items;
use crate::format::record::{CallOutcome, ToolKind, ToolUse};

/// How the id starts of a call that a program has made.
const PROGRAM_CALL_PREFIX: &str = "exec-";

/// Returns what one item adds to the session file's account of the model's own calls.
pub fn parse_finished_item(item: &Value) -> Vec<AgentOutputItem> {
    let id = text_or_empty(&item["id"]);
    let Some(tool) = parse_tool(item) else {
        return Vec::new();
    };
    if !id.starts_with(PROGRAM_CALL_PREFIX) {
        let ran_command = tool
            .command
            .map(|command| AgentOutputItem::CommandRan { id, command });
        return Vec::from_iter(ran_command);
    }

    let outcome = match item["status"].as_str() {
        Some("completed") => CallOutcome::Succeeded,
        Some("declined") => CallOutcome::Denied,
        _ => CallOutcome::Failed,
    };
    let start = ToolCallStart {
        id: id.clone(),
        turn_id: String::new(),
        tool,
        // Only the item of an MCP call has them.
        input: item["arguments"].clone(),
    };
    let end = ToolCallEnd {
        id,
        outcome,
        text: text_or_empty(&item["aggregated_output"]),
        exit_code: item["exit_code"].as_i64(),
    };
    vec![
        AgentOutputItem::CallStarted(start),
        AgentOutputItem::CallEnded(end),
    ]
}

/// Describes the call of an item. Returns `None` for an item that is no call.
fn parse_tool(item: &Value) -> Option<ToolUse> {
    match item["type"].as_str()? {
        // Text that is typed into a running command has another source.
        "CommandExecution" if item["source"] == "unified_exec_startup" => {
            // The list is the shell, its flags, and then the command.
            let command = array_items(&item["command"]).last()?;
            let input = serde_json::json!({ "cmd": command });
            Some(parse_tool_use(SHELL_TOOL, &input))
        }
        "FileChange" => {
            let mut tool = ToolUse {
                name: PATCH_TOOL.to_owned(),
                ..ToolUse::default()
            };
            let files = object_members(&item["changes"]).map(|(path, change)| ChangedFile {
                kind: parse_change_kind(change),
                path: path.clone(),
            });
            set_changed_files(&mut tool, files);
            Some(tool)
        }
        "McpToolCall" => {
            let name = mcp_tool_name(item["server"].as_str()?, item["tool"].as_str()?);
            Some(parse_tool_use(&name, &Value::Null))
        }
        _ => None,
    }
}

fn parse_change_kind(change: &Value) -> ToolKind {
    match change["type"].as_str() {
        Some("add") => ToolKind::Write,
        Some("delete") => ToolKind::Delete,
        _ => ToolKind::Edit,
    }
}
