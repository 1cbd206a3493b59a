//! OpenCode's tools: what a call of each one does, and which call performs each step of a
//! scenario's script. It also parses call outcomes and token counts, which look the same in
//! OpenCode's output and in the events of Beacon's plugin.

use serde_json::{Value, json};

use crate::agent::parse_helpers::non_empty_text;
use crate::format::record::call::McpToolName;
use crate::format::record::json::lenient_number;
use crate::format::record::{CallOutcome, ModelUsage, ToolKind, ToolUse, UsageMeasure};
use crate::format::scenario::{NativeToolCall, ScriptAction, ScriptCall};

/// Describes a call in agent-independent terms, given the tool's name and its JSON input.
pub fn parse_tool_use(name: &str, input: &Value) -> ToolUse {
    // An MCP tool is named `SERVER_TOOL`, and only one built-in tool has an underscore in its name.
    if name != "apply_patch"
        && let Some(mcp) = McpToolName::split(name, "_")
    {
        return ToolUse::from_mcp_tool(name, mcp);
    }

    let kind = match name {
        "bash" => ToolKind::Shell,
        "read" => ToolKind::Read,
        "write" => ToolKind::Write,
        "edit" => ToolKind::Edit,
        "glob" | "grep" => ToolKind::Search,
        "webfetch" | "websearch" => ToolKind::Fetch,
        "task" => ToolKind::Subagent,
        _ => ToolKind::Other,
    };
    let argument = |key: &str| non_empty_text(&input[key]);
    ToolUse {
        name: name.to_owned(),
        kind,
        command: argument("command"),
        path: argument("filePath").or_else(|| argument("path")),
        subagent_type: argument("subagent_type"),
        written_text: argument("content").or_else(|| argument("newString")),
        ..ToolUse::default()
    }
}

/// Returns the tool call that performs a step of a script.
pub fn to_native_call(step: &ScriptCall) -> NativeToolCall {
    match &step.action {
        ScriptAction::Shell(command) => NativeToolCall::new("bash", json!({ "command": command })),
        ScriptAction::Read(path) => NativeToolCall::new("read", json!({ "filePath": path })),
        ScriptAction::Write { path, content } => {
            NativeToolCall::new("write", json!({ "filePath": path, "content": content }))
        }
        ScriptAction::Edit { path, old, new } => NativeToolCall::new(
            "edit",
            json!({ "filePath": path, "oldString": old, "newString": new }),
        ),
        ScriptAction::Mcp {
            server,
            tool,
            input,
        } => NativeToolCall::new(format!("{server}_{tool}"), input.clone()),
        ScriptAction::Subagent {
            prompt,
            description,
            ..
        } => {
            let input = json!({
                "description": description.as_deref().unwrap_or("Scripted subagent"),
                "prompt": prompt,
                "subagent_type": "general",
            });
            NativeToolCall::new("task", input)
        }
        other => other.to_native_call(),
    }
}

/// Returns a call that reads the file of `call`, if `result` says that it must be read first. Some
/// versions of OpenCode change a file only after they have read it.
pub fn prerequisite_call(call: &NativeToolCall, result: &str) -> Option<NativeToolCall> {
    if !result.starts_with("You must read file") {
        return None;
    }
    let input = json!({ "filePath": call.input["filePath"] });
    Some(NativeToolCall::new("read", input))
}

/// Works out how a call ended from the `state` object that OpenCode keeps for it.
pub fn parse_call_outcome(state: &Value) -> CallOutcome {
    let error = state["error"].as_str().unwrap_or_default();
    if error.starts_with("The user has specified a rule") || error.starts_with("The user rejected")
    {
        return CallOutcome::Denied;
    }

    let exit_code = state["metadata"]["exit"].as_i64();
    if state["status"] == "error" || exit_code.is_some_and(|code| code != 0) {
        CallOutcome::Failed
    } else {
        CallOutcome::Succeeded
    }
}

/// Parses the token counts and the cost of a turn, from its message or from the part that ends it.
pub fn parse_usage(turn: &Value) -> ModelUsage {
    let tokens = &turn["tokens"];
    ModelUsage::from_fn(|measure| {
        lenient_number(match measure {
            UsageMeasure::Input => &tokens["input"],
            UsageMeasure::Output => &tokens["output"],
            UsageMeasure::CacheRead => &tokens["cache"]["read"],
            UsageMeasure::CacheCreation => &tokens["cache"]["write"],
            UsageMeasure::Cost => &turn["cost"],
        })
    })
}
