//! Codex's tools: what a call of each one does, which call performs each step of a scenario's
//! script, and what the text of a result means.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::agent::parse_helpers::non_empty_text;
use crate::agent::scripted_calls::normalize_tool_name;
use crate::format::record::call::{ChangedFile, McpToolName};
use crate::format::record::json::parse_lenient_json;
use crate::format::record::{CallOutcome, ToolKind, ToolUse};
use crate::format::scenario::{NativeToolCall, ScriptAction, ScriptCall};

/// The tool that runs a shell command.
pub const SHELL_TOOL: &str = "exec_command";
/// The tool that creates, edits or deletes files. Its input is a patch in Codex's own format.
pub const PATCH_TOOL: &str = "apply_patch";
/// The tool of Codex's code mode. Its input is JavaScript, which calls the other tools.
pub const PROGRAM_TOOL: &str = "exec";
/// The tool that starts a subagent, which works in a session of its own.
pub const SPAWN_TOOL: &str = "spawn_agent";
/// The tool that types text into a command that is still running.
const WRITE_STDIN_TOOL: &str = "write_stdin";

/// The lines that introduce a file in a patch, each with what the patch does to that file.
const PATCH_FILE_HEADERS: [(&str, ToolKind); 3] = [
    ("*** Add File: ", ToolKind::Write),
    ("*** Update File: ", ToolKind::Edit),
    ("*** Delete File: ", ToolKind::Delete),
];

/// The ways in which a result starts when Codex has refused to make the call.
const REFUSAL_PREFIXES: [&str; 3] = [
    "apply_patch verification failed",
    "unsupported ",
    "failed to parse function arguments",
];

/// Returns the name by which a script calls a tool. Only the name of an MCP tool includes its
/// namespace, which looks like `mcp__notes`.
pub fn qualified_tool_name(namespace: &str, name: &str) -> String {
    if namespace.starts_with("mcp__") {
        format!("{namespace}__{name}")
    } else {
        name.to_owned()
    }
}

/// Returns the qualified name of a tool of an MCP server. Codex writes `_` for a character such
/// as `-` in it, and refuses a call by the original name.
pub fn mcp_tool_name(server: &str, tool: &str) -> String {
    normalize_tool_name(&format!("mcp__{server}__{tool}"))
}

/// Parses a call's input as JSON. Input that is not JSON, such as a patch, becomes a JSON string.
pub fn parse_tool_input(text: &str) -> Value {
    parse_lenient_json(text).unwrap_or_else(|_| text.into())
}

/// Describes a call in agent-independent terms, given the tool's qualified name and its input.
pub fn parse_tool_use(name: &str, input: &Value) -> ToolUse {
    let mut tool_use = ToolUse {
        name: name.to_owned(),
        ..ToolUse::default()
    };
    match name {
        SHELL_TOOL => {
            tool_use.kind = ToolKind::Shell;
            tool_use.command = non_empty_text(&input["cmd"]);
        }
        // Typed text counts as a command. A call that types nothing only waits for more output.
        WRITE_STDIN_TOOL => {
            if let Some(typed_text) = non_empty_text(&input["chars"]) {
                tool_use.kind = ToolKind::Shell;
                tool_use.command = Some(typed_text);
            }
        }
        SPAWN_TOOL => tool_use.kind = ToolKind::Subagent,
        PATCH_TOOL => return parse_patch(input.as_str().unwrap_or_default(), tool_use),
        _ => {
            if let Some(server_and_tool) = name.strip_prefix("mcp__")
                && let Some(mcp) = McpToolName::split(server_and_tool, "__")
            {
                tool_use.kind = ToolKind::Mcp;
                tool_use.mcp = Some(mcp);
            }
        }
    }
    tool_use
}

/// Gives `tool_use` the files of a patch. Its kind and its path are those of the first.
pub fn set_changed_files(tool_use: &mut ToolUse, mut files: impl Iterator<Item = ChangedFile>) {
    let first_file = files.next();
    tool_use.kind = first_file.as_ref().map_or(ToolKind::Edit, |file| file.kind);
    tool_use.path = first_file.map(|file| file.path);
    tool_use.other_files = files.collect();
}

/// Completes `tool_use` from the text of a patch. The written text is that of all of its files.
fn parse_patch(patch: &str, mut tool_use: ToolUse) -> ToolUse {
    set_changed_files(&mut tool_use, patch.lines().filter_map(parse_file_header));

    let added_text = patch
        .lines()
        .filter_map(|line| line.strip_prefix('+'))
        .map(|line| format!("{line}\n"))
        .collect();
    tool_use.written_text = Some(added_text);
    tool_use
}

/// Returns the file that `line` introduces in a patch, if it does.
fn parse_file_header(line: &str) -> Option<ChangedFile> {
    for (header, kind) in PATCH_FILE_HEADERS {
        if let Some(path) = line.strip_prefix(header) {
            let path = path.to_owned();
            return Some(ChangedFile { kind, path });
        }
    }
    None
}

/// Returns the tool call for a step that Codex's file has none for.
pub fn to_native_call(step: &ScriptCall) -> NativeToolCall {
    match &step.action {
        ScriptAction::Write { path, content } => {
            let added = prefix_lines('+', content);
            patch_call(&format!("*** Add File: {path}\n{added}"))
        }
        ScriptAction::Edit { path, old, new } => {
            let removed = prefix_lines('-', old);
            let added = prefix_lines('+', new);
            patch_call(&format!("*** Update File: {path}\n@@\n{removed}{added}"))
        }
        ScriptAction::Mcp {
            server,
            tool,
            input,
        } => NativeToolCall::new(mcp_tool_name(server, tool), input.clone()),
        other => other.to_native_call(),
    }
}

fn prefix_lines(prefix: char, text: &str) -> String {
    text.lines()
        .map(|line| format!("{prefix}{line}\n"))
        .collect()
}

fn patch_call(body: &str) -> NativeToolCall {
    let patch = format!("*** Begin Patch\n{body}*** End Patch");
    NativeToolCall::new(PATCH_TOOL, patch.into())
}

/// Returns the call that waits for the subagent that `call` has started, if it has started one.
pub fn wait_for_subagent(call: &NativeToolCall, result: &str) -> Option<NativeToolCall> {
    let namespace = call.tool.strip_suffix(SPAWN_TOOL)?;
    let result = parse_lenient_json(result).ok()?;
    let input = json!({ "targets": [result["agent_id"].as_str()?], "timeout_ms": 600_000 });
    Some(NativeToolCall::new(format!("{namespace}wait_agent"), input))
}

/// Adds the `session_id` to a `write_stdin` call that has none.
///
/// Codex gives each running command a random number, which it calls a session id, so a script
/// cannot know it in advance. It is read from `results`, the outputs of the previous turn's calls.
pub fn fill_running_session_id(
    mut call: NativeToolCall,
    results: &HashMap<String, String>,
) -> NativeToolCall {
    if call.tool != WRITE_STDIN_TOOL {
        return call;
    }

    let running_id = results
        .values()
        .find_map(|result| find_header_number(result, "Process running with session ID "));
    if let Some(id) = running_id
        && let Some(arguments) = call.input.as_object_mut()
    {
        arguments.entry("session_id").or_insert(id.into());
    }
    call
}

/// Returns the number after `label` in the header of a result. The header is the lines before the
/// command's own output, which could contain anything.
fn find_header_number(result_text: &str, label: &str) -> Option<i64> {
    result_text
        .lines()
        .take_while(|line| *line != "Output:")
        .find_map(|line| line.strip_prefix(label)?.parse().ok())
}

/// How one of Codex's tool calls ended.
pub struct CodexCallResult {
    pub outcome: CallOutcome,
    /// The exit code of a shell command, or `None` if the result does not report one.
    pub exit_code: Option<i64>,
}

/// Works out how a call ended from the text of the result that Codex gave to the model. An exit
/// code in the header decides. Without one, the wording of the first line does.
pub fn parse_call_result(result_text: &str) -> CodexCallResult {
    let exit_code = find_header_number(result_text, "Process exited with code ");
    // Some results say `Exit code: N` instead. That decides the outcome too, but is not returned as
    // a command's exit code.
    let status_code = exit_code.or_else(|| find_header_number(result_text, "Exit code: "));

    let outcome = match status_code {
        Some(0) => CallOutcome::Succeeded,
        Some(_) => CallOutcome::Failed,
        None => outcome_from_wording(result_text.lines().next().unwrap_or_default()),
    };
    CodexCallResult { outcome, exit_code }
}

/// Works out how a call ended from the first line of a result that has no exit code. Wording that
/// we do not recognise counts as a success.
fn outcome_from_wording(first_line: &str) -> CallOutcome {
    let is_refusal = REFUSAL_PREFIXES
        .iter()
        .any(|prefix| first_line.starts_with(prefix));
    if first_line.contains("Rejected(") {
        CallOutcome::Denied
    } else if is_refusal {
        CallOutcome::Refused
    } else if first_line.contains(" failed") {
        CallOutcome::Failed
    } else {
        CallOutcome::Succeeded
    }
}
