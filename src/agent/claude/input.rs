//! What Claude Code is given: its arguments, and the `stream-json` input of a conversation.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::tools::{parse_tool_use, to_native_call};
use crate::agent::launching::{AgentLaunchOptions, AgentStdinMessage};
use crate::format::record::ToolKind;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::scenario::{ScriptAction, ScriptCall};

pub fn launch_arguments(launch: &AgentLaunchOptions<'_>) -> Vec<String> {
    let scenario = launch.scenario;
    let mut words =
        Vec::from(["-p", "--output-format", "stream-json", "--verbose"].map(String::from));
    let mut add = |flag: &str, value: String| words.push(format!("--{flag}={value}"));
    if scenario.conversation().is_interactive() {
        add("input-format", "stream-json".into());
    }
    if scenario.conversation().has_permission_requests() {
        add("permission-prompt-tool", "stdio".into());
        // In its auto mode, a model would answer in the user's stead.
        add(
            "settings",
            json!({ "permissions": { "ask": ask_rules(launch), "disableAutoMode": "disable" } })
                .to_string(),
        );
    }
    if let Some(dollars) = launch.budget_usd {
        add("max-budget-usd", dollars.to_string());
    }
    if !scenario.disallowed_tools.is_empty() {
        add("disallowedTools", scenario.disallowed_tools.join(","));
    }
    if !launch.mcp_servers.is_empty() {
        add(
            "mcp-config",
            json!({ "mcpServers": mcp_servers(launch) }).to_string(),
        );
    }
    words.extend(
        scenario
            .tools
            .iter()
            .flat_map(|tools| ["--tools".into(), tools.join(",")]),
    );
    let mode = if scenario.conversation().starts_in_plan_mode() {
        "--permission-mode=plan"
    } else {
        "--dangerously-skip-permissions"
    };
    words.into_iter().chain([mode.to_owned()]).collect()
}

fn mcp_servers(launch: &AgentLaunchOptions<'_>) -> Map<String, Value> {
    let server = |(name, words): &(&str, Vec<String>)| {
        let (command, args) = words.split_first()?;
        Some((
            (*name).to_owned(),
            json!({ "command": command, "args": args }),
        ))
    };
    launch.mcp_servers.iter().filter_map(server).collect()
}

/// Rules that make it ask about the calls that have an `answer`. They hold even while it skips permissions.
fn ask_rules(launch: &AgentLaunchOptions<'_>) -> BTreeSet<String> {
    let asks_by_itself = |call: &ScriptCall| matches!(call.action, ScriptAction::Plan(_));
    let (asked, unasked): (Vec<&ScriptCall>, Vec<&ScriptCall>) = launch
        .scenario
        .calls()
        .into_iter()
        .partition(|call| call.answer.is_some());
    let unasked: BTreeSet<String> = unasked
        .into_iter()
        .map(|call| to_native_call(call).tool)
        .collect();
    let rule = |call: &ScriptCall| {
        let call = to_native_call(call);
        let used = parse_tool_use(&call.tool, &call.input);
        // A live model words its calls in its own way.
        let must_be_narrow = unasked.contains(&call.tool) && launch.budget_usd.is_none();
        match (used.kind, used.command, used.path) {
            (ToolKind::Shell, Some(command), _) if must_be_narrow && is_simple(&command) => {
                format!("{}({})", call.tool, command.trim())
            }
            (ToolKind::Read, _, Some(path)) if must_be_narrow && is_simple(&path) => {
                format!("Read(/{path})")
            }
            (ToolKind::Write | ToolKind::Edit, _, Some(path))
                if must_be_narrow && is_simple(&path) =>
            {
                format!("Edit(/{path})")
            }
            _ => call.tool,
        }
    };
    asked
        .into_iter()
        .filter(|call| !asks_by_itself(call))
        .map(rule)
        .collect()
}

/// Whether a rule that spells it out is sure to match it.
fn is_simple(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || " _-./=,+@".contains(c))
}

pub fn stdin_message_json(input: AgentStdinMessage<'_>) -> Value {
    match input {
        AgentStdinMessage::Prompt(text) => {
            json!({ "type": "user", "message": { "role": "user", "content": text } })
        }
        AgentStdinMessage::Answer(question, answer) => {
            let response = match answer {
                PermissionAnswer::Allow => {
                    json!({ "behavior": "allow", "updatedInput": question.call.input })
                }
                PermissionAnswer::Deny => {
                    json!({ "behavior": "deny", "message": "The user said no." })
                }
            };
            let response =
                json!({ "subtype": "success", "request_id": question.id, "response": response });
            json!({ "type": "control_response", "response": response })
        }
        AgentStdinMessage::Interrupt => {
            json!({ "type": "control_request", "request_id": "interrupt", "request": { "subtype": "interrupt" } })
        }
    }
}
