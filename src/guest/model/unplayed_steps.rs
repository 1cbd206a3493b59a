//! Notices the steps of a script that an agent cannot have performed. A run with such a step says
//! nothing about it, and so must not pass.

use super::request_content::RequestContent;
use crate::base::text::excerpt;
use crate::format::scenario::{NativeToolCall, ScriptAction, ScriptCall};

/// The length to which a step or a list of tools is shortened in a message.
const MAX_EXCERPT_LENGTH: usize = 200;

/// Returns why the agent cannot perform `call`, the translation of the portable step `action`, with
/// the tools that its request offers. Returns `None` if it can.
pub fn explain_impossible_call(
    action: &ScriptAction,
    call: &NativeToolCall,
    request: &RequestContent,
) -> Option<String> {
    // A `tool` step may be wrong on purpose, and the other two have several names in one agent.
    let is_unchecked = matches!(
        action,
        ScriptAction::Tool(_) | ScriptAction::Subagent { .. } | ScriptAction::Plan(_)
    );
    if is_unchecked || request.has_unlisted_tools() {
        return None;
    }

    let step = describe_step(action);
    let Some(tool) = request.find_tool(&call.tool) else {
        let names: Vec<&str> = request
            .offered_tools
            .iter()
            .map(|tool| &*tool.name)
            .collect();
        let names = excerpt(&names.join(", "), MAX_EXCERPT_LENGTH);
        return Some(format!(
            "{step} did not run, because the agent has no tool `{}`; its tools are {names}",
            call.tool
        ));
    };
    let mut required_arguments = tool.required_arguments.iter();
    let missing = required_arguments.find(|name| call.input.get(name).is_none())?;
    Some(format!(
        "{step} did not run, because the tool `{}` needs the argument `{missing}`",
        call.tool
    ))
}

/// Returns the message for a call that the agent never asked the model for.
pub fn explain_unreached_call(call: &ScriptCall) -> String {
    let step = describe_step(&call.action);
    format!("{step} did not run, because the agent stopped before it")
}

fn describe_step(action: &ScriptAction) -> String {
    let text = match action {
        ScriptAction::Tool(call) => format!("tool: {}", call.tool),
        ScriptAction::Shell(command) => format!("shell: {command}"),
        ScriptAction::Read(path) => format!("read: {path}"),
        ScriptAction::Write { path, .. } => format!("write: {path}"),
        ScriptAction::Edit { path, .. } => format!("edit: {path}"),
        ScriptAction::Mcp { server, tool, .. } => format!("mcp: {server} {tool}"),
        ScriptAction::Subagent { prompt, .. } => format!("subagent: {prompt}"),
        ScriptAction::Plan(_) => "plan".to_owned(),
    };
    format!("the script step `{}`", excerpt(&text, MAX_EXCERPT_LENGTH))
}
