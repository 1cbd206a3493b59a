//! What each of Claude Code's tools does.

use serde_json::{Value, json};

use crate::format::record::call::McpToolName;
use crate::format::record::{ToolKind, ToolUse};
use crate::format::scenario::{NativeToolCall, ScriptAction, ScriptCall};

/// The name under which its telemetry hides every MCP tool.
pub const GENERIC_MCP_TOOL_NAME: &str = "mcp_tool";

fn kind_of(name: &str) -> ToolKind {
    match name {
        "Bash" | "PowerShell" | "pwsh" => ToolKind::Shell,
        "Read" => ToolKind::Read,
        "Write" => ToolKind::Write,
        "Edit" | "MultiEdit" | "NotebookEdit" => ToolKind::Edit,
        "Grep" | "Glob" => ToolKind::Search,
        "WebFetch" | "WebSearch" => ToolKind::Fetch,
        "Agent" | "Task" => ToolKind::Subagent,
        _ if name == GENERIC_MCP_TOOL_NAME || name.starts_with("mcp__") => ToolKind::Mcp,
        _ => ToolKind::Other,
    }
}

/// Reads a tool's name and input.
pub fn parse_tool_use(name: &str, input: &Value) -> ToolUse {
    let first = |keys: &[&str]| {
        keys.iter()
            .find_map(|key| input[key].as_str())
            .map(str::to_owned)
    };
    let kind = kind_of(name);
    let mcp = name
        .strip_prefix("mcp__")
        .and_then(|rest| rest.split_once("__"));
    ToolUse {
        // `Task` is the old name of `Agent`, which hooks and telemetry use for both.
        name: if kind == ToolKind::Subagent {
            "Agent"
        } else {
            name
        }
        .to_owned(),
        kind,
        command: first(&["command"]),
        path: first(&["file_path", "notebook_path", "path"]),
        mcp: mcp.map(|(server, tool)| McpToolName {
            server: server.to_owned(),
            tool: tool.to_owned(),
        }),
        subagent_type: (kind == ToolKind::Subagent)
            .then(|| first(&["subagent_type"]).unwrap_or_else(|| "general-purpose".into())),
        written_text: first(&["content", "new_string", "new_source"]),
        // A monitor's command passes through the shell's hooks.
        hook_alias: (name == "Monitor").then_some("Bash"),
    }
}

pub fn to_native_call(call: &ScriptCall) -> NativeToolCall {
    match &call.action {
        ScriptAction::Tool(own) => own.clone(),
        ScriptAction::Shell(command) if call.background => NativeToolCall::new(
            "Bash",
            json!({ "command": command, "run_in_background": true }),
        ),
        ScriptAction::Shell(command) => NativeToolCall::new("Bash", json!({ "command": command })),
        ScriptAction::Read(path) => NativeToolCall::new("Read", json!({ "file_path": path })),
        ScriptAction::Write { path, content } => {
            NativeToolCall::new("Write", json!({ "file_path": path, "content": content }))
        }
        ScriptAction::Edit { path, old, new } => NativeToolCall::new(
            "Edit",
            json!({ "file_path": path, "old_string": old, "new_string": new }),
        ),
        ScriptAction::Mcp {
            server,
            tool,
            input,
        } => NativeToolCall::new(format!("mcp__{server}__{tool}"), input.clone()),
        ScriptAction::Subagent {
            prompt,
            description,
            ..
        } => {
            let description = description.as_deref().unwrap_or("Scripted subagent");
            let input = json!({ "description": description, "prompt": prompt, "run_in_background": call.background });
            NativeToolCall::new("Agent", input)
        }
        ScriptAction::Plan(plan) => NativeToolCall::new("ExitPlanMode", json!({ "plan": plan })),
    }
}

/// The step that [`tool_call`] would turn into this call: a portable one, if there is one.
pub fn to_script_call(name: &str, input: &Value) -> ScriptCall {
    let text = |key: &str| input[key].as_str().unwrap_or_default().to_owned();
    let action = match (name, parse_tool_use(name, input).mcp) {
        (_, Some(McpToolName { server, tool })) => ScriptAction::Mcp {
            server,
            tool,
            input: input.clone(),
        },
        ("Bash", _) => ScriptAction::Shell(text("command")),
        ("Read", _) => ScriptAction::Read(text("file_path")),
        ("Write", _) => ScriptAction::Write {
            path: text("file_path"),
            content: text("content"),
        },
        ("Edit", _) => ScriptAction::Edit {
            path: text("file_path"),
            old: text("old_string"),
            new: text("new_string"),
        },
        ("Agent", _) => ScriptAction::Subagent {
            prompt: text("prompt"),
            description: None,
            script: Vec::new(),
        },
        ("ExitPlanMode", _) if !text("plan").is_empty() => ScriptAction::Plan(text("plan")),
        _ => return ScriptAction::Tool(NativeToolCall::new(name, input.clone())).into(),
    };
    let portable = ScriptCall {
        background: input["run_in_background"] == true,
        ..action.into()
    };
    let known = to_native_call(&portable).input;
    // A description changes nothing, and `false` is what it fills in for a flag that was left out.
    let is_lost = |(key, value): (&String, &Value)| {
        known[key].is_null() && key != "description" && *value != false
    };
    if name != "Agent" && input.as_object().into_iter().flatten().any(is_lost) {
        return ScriptAction::Tool(NativeToolCall::new(name, input.clone())).into();
    }
    portable
}

/// It changes only a file that it has read as it now is, and newer versions show a plan only from its file.
pub fn prerequisite_call(call: &NativeToolCall, result: &str) -> Option<NativeToolCall> {
    let refusal = result.strip_prefix("<tool_use_error>")?;
    if let Some(plan) = call.input["plan"].as_str() {
        let file = refusal
            .split_whitespace()
            .map(|word| word.trim_end_matches(['.', ',']))
            .find(|word| word.ends_with(".md"))?;
        return Some(NativeToolCall::new(
            "Write",
            json!({ "file_path": file, "content": plan }),
        ));
    }
    refusal
        .contains("Read it")
        .then(|| NativeToolCall::new("Read", json!({ "file_path": call.input["file_path"] })))
}
