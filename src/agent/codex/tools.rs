//! What each of Codex's tools does, and what its answers mean.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::agent::parse_helpers::non_empty_text;
use crate::format::record::call::McpToolName;
use crate::format::record::json::parse_lenient_json;
use crate::format::record::{CallOutcome, ToolKind, ToolUse};
use crate::format::scenario::{NativeToolCall, ScriptAction, ScriptCall};

pub const SHELL_TOOL: &str = "exec_command";
pub const PATCH_TOOL: &str = "apply_patch";
/// Types into a command that is still running.
const TYPE: &str = "write_stdin";
/// The longest that it will wait for a command before it answers the model.
const LONGEST_WAIT_MS: u64 = 30_000;

/// The name by which a script calls a tool. That of an MCP tool begins with its namespace, such as `mcp__notes`.
pub fn qualified_tool_name(namespace: &str, name: &str) -> String {
    if namespace.starts_with("mcp__") {
        format!("{namespace}__{name}")
    } else {
        name.to_owned()
    }
}

/// The input of a function is JSON, and a patch is plain text.
pub fn parse_tool_input(text: &str) -> Value {
    parse_lenient_json(text).unwrap_or_else(|_| text.into())
}

pub fn parse_tool_use(name: &str, input: &Value) -> ToolUse {
    let mcp = name
        .strip_prefix("mcp__")
        .and_then(|rest| McpToolName::split(rest, "__"));
    let plain = ToolUse {
        name: name.to_owned(),
        ..ToolUse::default()
    };
    let typed = non_empty_text(&input["chars"]);
    match name {
        SHELL_TOOL => ToolUse {
            kind: ToolKind::Shell,
            command: non_empty_text(&input["cmd"]),
            ..plain
        },
        TYPE if typed.is_some() => ToolUse {
            kind: ToolKind::Shell,
            command: typed,
            ..plain
        },
        PATCH_TOOL => of_patch(input.as_str().unwrap_or_default(), plain),
        _ if mcp.is_some() => ToolUse {
            kind: ToolKind::Mcp,
            mcp,
            ..plain
        },
        _ => plain,
    }
}

/// Of a patch that changes several files, the first stands for all.
fn of_patch(patch: &str, plain: ToolUse) -> ToolUse {
    let heads = [
        ("*** Add File: ", ToolKind::Write),
        ("*** Update File: ", ToolKind::Edit),
        ("*** Delete File: ", ToolKind::Delete),
    ];
    let file = |line: &str| {
        heads
            .iter()
            .find_map(|(head, kind)| Some((*kind, line.strip_prefix(head)?.to_owned())))
    };
    let (kind, path) = patch.lines().find_map(file).unzip();
    let added = patch
        .lines()
        .filter_map(|line| line.strip_prefix('+'))
        .map(|line| format!("{line}\n"));
    ToolUse {
        kind: kind.unwrap_or(ToolKind::Edit),
        path,
        written_text: Some(added.collect()),
        ..plain
    }
}

pub fn to_native_call(call: &ScriptCall) -> NativeToolCall {
    let marked = |mark: char, text: &str| {
        text.lines()
            .map(|line| format!("{mark}{line}\n"))
            .collect::<String>()
    };
    let patch = |body: String| {
        NativeToolCall::new(
            PATCH_TOOL,
            format!("*** Begin Patch\n{body}*** End Patch").into(),
        )
    };
    match &call.action {
        ScriptAction::Shell(command) => NativeToolCall::new(
            SHELL_TOOL,
            json!({ "cmd": command, "yield_time_ms": LONGEST_WAIT_MS }),
        ),
        ScriptAction::Write { path, content } => {
            patch(format!("*** Add File: {path}\n{}", marked('+', content)))
        }
        ScriptAction::Edit { path, old, new } => patch(format!(
            "*** Update File: {path}\n@@\n{}{}",
            marked('-', old),
            marked('+', new)
        )),
        ScriptAction::Mcp {
            server,
            tool,
            input,
        } => NativeToolCall::new(
            qualified_tool_name(&format!("mcp__{server}"), tool),
            input.clone(),
        ),
        other => other.to_native_call(),
    }
}

/// A running command gets a random number. A `write_stdin` that names none is for the one that the last turn left.
pub fn fill_running_session_id(
    mut call: NativeToolCall,
    results: &HashMap<String, String>,
) -> NativeToolCall {
    let running = results
        .values()
        .find_map(|result| number_after("Process running with session ID ", result));
    if let Some((input, id)) = call
        .input
        .as_object_mut()
        .filter(|_| call.tool == TYPE)
        .zip(running)
    {
        input.entry("session_id").or_insert(id.into());
    }
    call
}

/// Only the lines before a command's own output are read.
fn number_after(words: &str, answer: &str) -> Option<i64> {
    answer
        .lines()
        .take_while(|line| *line != "Output:")
        .find_map(|line| line.strip_prefix(words)?.parse().ok())
}

/// How a call ended, by what the model was told, and its exit code.
pub fn parse_call_outcome(answer: &str) -> (CallOutcome, Option<i64>) {
    let exit_code = number_after("Process exited with code ", answer);
    let first_line = answer.lines().next().unwrap_or_default();
    let turned_down = [
        "apply_patch verification failed",
        "unsupported ",
        "failed to parse function arguments",
    ];
    let fate = match exit_code.or_else(|| number_after("Exit code: ", answer)) {
        Some(0) => CallOutcome::Succeeded,
        Some(_) => CallOutcome::Failed,
        None if first_line.contains("Rejected(") => CallOutcome::Denied,
        None if turned_down
            .iter()
            .any(|words| first_line.starts_with(words)) =>
        {
            CallOutcome::Refused
        }
        None if first_line.contains(" failed") => CallOutcome::Failed,
        None => CallOutcome::Succeeded,
    };
    (fate, exit_code)
}
