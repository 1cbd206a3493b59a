//! What each of OpenCode's tools does, and how it tells of a call and of a turn.

use serde_json::{Value, json};

use crate::agent::parse_helpers::{non_empty_text, text_or_empty};
use crate::format::record::call::McpToolName;
use crate::format::record::json::lenient_number;
use crate::format::record::{CallOutcome, ModelUsage, ToolKind, ToolUse, UsageMeasure};
use crate::format::scenario::{NativeToolCall, ScriptAction, ScriptCall};

pub fn parse_tool_use(name: &str, input: &Value) -> ToolUse {
    // No other tool of its own has an underscore.
    let mcp = McpToolName::split(name, "_").filter(|_| name != "apply_patch");
    let kind = match name {
        "bash" => ToolKind::Shell,
        "read" => ToolKind::Read,
        "write" => ToolKind::Write,
        "edit" => ToolKind::Edit,
        "glob" | "grep" => ToolKind::Search,
        "webfetch" | "websearch" => ToolKind::Fetch,
        "task" => ToolKind::Subagent,
        _ if mcp.is_some() => ToolKind::Mcp,
        _ => ToolKind::Other,
    };
    let own = |key: &str| non_empty_text(&input[key]).filter(|_| kind != ToolKind::Mcp);
    ToolUse {
        name: name.to_owned(),
        kind,
        command: own("command"),
        path: own("filePath").or_else(|| own("path")),
        subagent_type: own("subagent_type"),
        written_text: own("content").or_else(|| own("newString")),
        mcp,
        hook_alias: None,
    }
}

pub fn to_native_call(call: &ScriptCall) -> NativeToolCall {
    match &call.action {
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
            let description = description.as_deref().unwrap_or("Scripted subagent");
            NativeToolCall::new(
                "task",
                json!({ "description": description, "prompt": prompt, "subagent_type": "general" }),
            )
        }
        other => other.to_native_call(),
    }
}

/// Some versions change only a file that they have read.
pub fn prerequisite_call(call: &NativeToolCall, result: &str) -> Option<NativeToolCall> {
    result
        .starts_with("You must read file")
        .then(|| NativeToolCall::new("read", json!({ "filePath": call.input["filePath"] })))
}

/// How a call ended, by the `state` of its part.
pub fn parse_call_outcome(state: &Value) -> CallOutcome {
    let error = text_or_empty(&state["error"]);
    match state["metadata"]["exit"].as_i64() {
        _ if error.starts_with("The user has specified a rule")
            || error.starts_with("The user rejected") =>
        {
            CallOutcome::Denied
        }
        None | Some(0) if state["status"] != "error" => CallOutcome::Succeeded,
        _ => CallOutcome::Failed,
    }
}

/// Of a message, or of the part that ends it.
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
