//! Claude Code's tools: what a call of each one does, and how calls correspond to the steps of a
//! scenario's script.
//!
//! A step is portable if it names an action that is not tied to one agent, such as "read this
//! file". Any other step names one of Claude Code's own tools.

use serde_json::{Value, json};

use crate::agent::parse_helpers::{first_text, object_members, optional_text, text_or_empty};
use crate::format::record::call::McpToolName;
use crate::format::record::{ToolKind, ToolUse};
use crate::format::scenario::{NativeToolCall, ScriptAction, ScriptCall};

/// The name that Claude Code's telemetry uses for every MCP tool, instead of the real one.
pub const GENERIC_MCP_TOOL_NAME: &str = "mcp_tool";

/// The start of the result of a call that Claude Code refused to make, such as an invalid one.
pub const REFUSAL_PREFIX: &str = "<tool_use_error>";

/// Returns the name by which the model calls a tool of an MCP server.
pub fn mcp_tool_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}")
}

/// Reverses [`mcp_tool_name`]. Returns `None` for the name of a built-in tool.
fn parse_mcp_tool_name(name: &str) -> Option<McpToolName> {
    McpToolName::split(name.strip_prefix("mcp__")?, "__")
}

fn tool_kind(name: &str) -> ToolKind {
    match name {
        "Bash" | "PowerShell" | "pwsh" => ToolKind::Shell,
        "Read" => ToolKind::Read,
        "Write" => ToolKind::Write,
        "Edit" | "MultiEdit" | "NotebookEdit" => ToolKind::Edit,
        "Grep" | "Glob" => ToolKind::Search,
        "WebFetch" | "WebSearch" => ToolKind::Fetch,
        "Agent" | "Task" => ToolKind::Subagent,
        GENERIC_MCP_TOOL_NAME => ToolKind::Mcp,
        _ if name.starts_with("mcp__") => ToolKind::Mcp,
        _ => ToolKind::Other,
    }
}

/// Describes a call in agent-independent terms, given the tool's name and its JSON input.
pub fn parse_tool_use(name: &str, input: &Value) -> ToolUse {
    let kind = tool_kind(name);
    let starts_subagent = kind == ToolKind::Subagent;
    // `Task` is an older name for `Agent`. Hooks and telemetry say `Agent` for both.
    let reported_name = if starts_subagent { "Agent" } else { name };
    let subagent_type = starts_subagent.then(|| {
        let requested_type = input["subagent_type"].as_str();
        requested_type.unwrap_or("general-purpose").to_owned()
    });

    ToolUse {
        name: reported_name.to_owned(),
        kind,
        command: optional_text(&input["command"]),
        path: first_text(input, &["file_path", "notebook_path", "path"]),
        other_files: Vec::new(),
        mcp: parse_mcp_tool_name(name),
        subagent_type,
        written_text: first_text(input, &["content", "new_string", "new_source"]),
        // The command of a `Monitor` call goes through the hooks of the shell tool.
        hook_alias: (name == "Monitor").then_some("Bash"),
    }
}

/// Returns the tool call that performs a step of a script.
pub fn to_native_call(step: &ScriptCall) -> NativeToolCall {
    match &step.action {
        ScriptAction::Tool(native_call) => native_call.clone(),
        ScriptAction::Shell(command) if step.background => NativeToolCall::new(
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
        } => NativeToolCall::new(mcp_tool_name(server, tool), input.clone()),
        ScriptAction::Subagent {
            prompt,
            description,
            ..
        } => {
            let input = json!({
                "description": description.as_deref().unwrap_or("Scripted subagent"),
                "prompt": prompt,
                "run_in_background": step.background,
            });
            NativeToolCall::new("Agent", input)
        }
        ScriptAction::Plan(plan) => NativeToolCall::new("ExitPlanMode", json!({ "plan": plan })),
    }
}

/// Returns the step that [`to_native_call`] would turn into this call. It is a portable step if
/// possible.
pub fn to_script_call(name: &str, input: &Value) -> ScriptCall {
    if let Some(action) = to_portable_action(name, input) {
        let step = ScriptCall {
            background: input["run_in_background"] == true,
            ..action.into()
        };
        // A subagent is always written as a portable step, even if that drops some arguments.
        if name == "Agent" || !loses_arguments(&step, input) {
            return step;
        }
    }
    ScriptAction::Tool(NativeToolCall::new(name, input.clone())).into()
}

/// Returns the portable action that is closest to a call, or `None` if the tool has none.
fn to_portable_action(name: &str, input: &Value) -> Option<ScriptAction> {
    if let Some(McpToolName { server, tool }) = parse_mcp_tool_name(name) {
        return Some(ScriptAction::Mcp {
            server,
            tool,
            input: input.clone(),
        });
    }

    let argument = |key: &str| text_or_empty(&input[key]);
    Some(match name {
        "Bash" => ScriptAction::Shell(argument("command")),
        "Read" => ScriptAction::Read(argument("file_path")),
        "Write" => ScriptAction::Write {
            path: argument("file_path"),
            content: argument("content"),
        },
        "Edit" => ScriptAction::Edit {
            path: argument("file_path"),
            old: argument("old_string"),
            new: argument("new_string"),
        },
        "Agent" => ScriptAction::Subagent {
            prompt: argument("prompt"),
            description: None,
            // The call does not show what the subagent did. `script_builder` fills that in.
            script: Vec::new(),
        },
        "ExitPlanMode" if !argument("plan").is_empty() => ScriptAction::Plan(argument("plan")),
        _ => return None,
    })
}

/// Whether writing a call as `step` would drop an argument that matters. For example, a portable
/// shell step has no place for the `timeout` in `original_input`.
fn loses_arguments(step: &ScriptCall, original_input: &Value) -> bool {
    let reproduced_input = to_native_call(step).input;
    object_members(original_input).any(|(key, value)| {
        // A description has no effect, and Claude Code fills in `false` for an omitted flag.
        let matters = key != "description" && *value != false;
        matters && reproduced_input[key].is_null()
    })
}

/// Claude Code refuses some calls until another has been made, such as an edit of a file that it
/// has not read. If `result` is such a refusal of `call`, returns the call to make first.
pub fn prerequisite_call(call: &NativeToolCall, result: &str) -> Option<NativeToolCall> {
    let refusal = result.strip_prefix(REFUSAL_PREFIX)?;

    // Newer versions of Claude Code want a plan to be written to a file before it is presented. The
    // refusal names that file.
    if let Some(plan) = call.input["plan"].as_str() {
        let plan_path = refusal
            .split_whitespace()
            .map(|word| word.trim_end_matches(['.', ',']))
            .find(|word| word.ends_with(".md"))?;
        let input = json!({ "file_path": plan_path, "content": plan });
        return Some(NativeToolCall::new("Write", input));
    }

    // Claude Code changes a file only after it has read the file's current content.
    if refusal.contains("Read it") {
        let input = json!({ "file_path": call.input["file_path"] });
        return Some(NativeToolCall::new("Read", input));
    }
    None
}
