//! What Claude Code is given: its arguments, and the `stream-json` input of a conversation.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::tools::{tool_call, tool_use};
use crate::agent::contract::{Input, Launch};
use crate::format::record::ToolKind;
use crate::format::record::user::Answer;
use crate::format::scenario::{Action, Call};

pub fn arguments(launch: &Launch<'_>) -> Vec<String> {
    let scenario = launch.scenario;
    let mut words =
        Vec::from(["-p", "--output-format", "stream-json", "--verbose"].map(String::from));
    let mut add = |flag: &str, value: String| words.push(format!("--{flag}={value}"));
    if scenario.conversation().needs_the_user() {
        add("input-format", "stream-json".into());
    }
    if scenario.conversation().has_questions() {
        add("permission-prompt-tool", "stdio".into());
        // In its auto mode, a model would answer in the user's stead.
        add(
            "settings",
            json!({ "permissions": { "ask": ask_rules(launch), "disableAutoMode": "disable" } })
                .to_string(),
        );
    }
    if let Some(dollars) = launch.budget {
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

fn mcp_servers(launch: &Launch<'_>) -> Map<String, Value> {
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
fn ask_rules(launch: &Launch<'_>) -> BTreeSet<String> {
    let asks_by_itself = |call: &Call| matches!(call.action, Action::Plan(_));
    let (asked, unasked): (Vec<&Call>, Vec<&Call>) = launch
        .scenario
        .calls()
        .into_iter()
        .partition(|call| call.answer.is_some());
    let unasked: BTreeSet<String> = unasked
        .into_iter()
        .map(|call| tool_call(call).tool)
        .collect();
    let rule = |call: &Call| {
        let call = tool_call(call);
        let used = tool_use(&call.tool, &call.input);
        // A live model words its calls in its own way.
        let must_be_narrow = unasked.contains(&call.tool) && launch.budget.is_none();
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

pub fn message(input: Input<'_>) -> Value {
    match input {
        Input::Prompt(text) => {
            json!({ "type": "user", "message": { "role": "user", "content": text } })
        }
        Input::Answer(question, answer) => {
            let response = match answer {
                Answer::Allow => {
                    json!({ "behavior": "allow", "updatedInput": question.call.input })
                }
                Answer::Deny => json!({ "behavior": "deny", "message": "The user said no." }),
            };
            let response =
                json!({ "subtype": "success", "request_id": question.id, "response": response });
            json!({ "type": "control_response", "response": response })
        }
        Input::Interrupt => {
            json!({ "type": "control_request", "request_id": "interrupt", "request": { "subtype": "interrupt" } })
        }
    }
}
