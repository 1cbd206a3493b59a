//! Builds Claude Code's command-line arguments, and the `stream-json` messages that are written to
//! its stdin in an interactive scenario.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::tools::{parse_tool_use, to_native_call};
use crate::agent::launching::{AgentLaunchOptions, AgentStdinMessage};
use crate::format::record::ToolKind;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::scenario::{NativeToolCall, ScriptAction};

/// Returns the arguments with which Claude Code runs a scenario and prints JSON Lines.
pub fn launch_arguments(options: &AgentLaunchOptions<'_>) -> Vec<String> {
    let scenario = options.scenario;
    let conversation = scenario.conversation();
    let mut arguments =
        Vec::from(["-p", "--output-format", "stream-json", "--verbose"].map(String::from));

    if conversation.is_interactive() {
        arguments.push("--input-format=stream-json".to_owned());
    }
    if conversation.has_permission_requests() {
        // In auto mode, a model would answer the permission requests instead of the user.
        let settings =
            json!({ "permissions": { "ask": ask_rules(options), "disableAutoMode": "disable" } });
        arguments.push("--permission-prompt-tool=stdio".to_owned());
        arguments.push(format!("--settings={settings}"));
    }
    if let Some(dollars) = options.budget_usd {
        arguments.push(format!("--max-budget-usd={dollars}"));
    }

    if !scenario.disallowed_tools.is_empty() {
        let tool_list = scenario.disallowed_tools.join(",");
        arguments.push(format!("--disallowedTools={tool_list}"));
    }
    if !options.mcp_servers.is_empty() {
        arguments.push(format!("--mcp-config={}", mcp_config(options)));
    }
    if let Some(tools) = &scenario.tools {
        arguments.push("--tools".to_owned());
        arguments.push(tools.join(","));
    }

    if conversation.starts_in_plan_mode() {
        arguments.push("--permission-mode=plan".to_owned());
    } else {
        arguments.push("--dangerously-skip-permissions".to_owned());
    }
    arguments
}

fn mcp_config(options: &AgentLaunchOptions<'_>) -> Value {
    let mut servers = Map::new();
    for server in options.mcp_server_commands() {
        let settings = json!({ "command": server.program, "args": server.arguments });
        servers.insert(server.name.to_owned(), settings);
    }
    json!({ "mcpServers": servers })
}

/// Returns the permission rules that make Claude Code ask before each step that has an `answer`,
/// which is the user's decision to allow or deny that step. These rules apply even with
/// `--dangerously-skip-permissions`.
///
/// A rule normally covers a whole tool. If other steps use that tool without asking, the rule is
/// narrowed to the exact call where possible.
fn ask_rules(options: &AgentLaunchOptions<'_>) -> BTreeSet<String> {
    let steps = options.scenario.calls();
    let tools_used_without_asking: BTreeSet<String> = steps
        .iter()
        .filter(|step| step.answer.is_none())
        .map(|step| to_native_call(step).tool)
        .collect();
    // A live (real) model phrases its calls in its own way, so a rule for one exact call might not
    // match. The scripted model, which replays the scenario's steps, is the one that has no budget.
    let is_model_scripted = options.budget_usd.is_none();

    let mut rules = BTreeSet::new();
    for step in steps {
        // Claude Code always asks the user to approve a plan.
        let asks_without_rule = matches!(step.action, ScriptAction::Plan(_));
        if step.answer.is_none() || asks_without_rule {
            continue;
        }

        let call = to_native_call(step);
        if is_model_scripted
            && tools_used_without_asking.contains(&call.tool)
            && let Some(rule) = rule_for_exact_call(&call)
        {
            rules.insert(rule);
        } else {
            // A tool's name alone is a rule that matches every call of that tool.
            rules.insert(call.tool);
        }
    }
    rules
}

/// Returns a permission rule that matches only this call's command or file, such as `Bash(ls -l)`,
/// or `None` if no such rule would be sure to match. In a rule, an absolute path takes an extra
/// slash: `Read(//work/a.txt)`.
fn rule_for_exact_call(call: &NativeToolCall) -> Option<String> {
    let tool_use = parse_tool_use(&call.tool, &call.input);
    let command = tool_use.command.filter(|command| is_safe_in_rule(command));
    let path = tool_use.path.filter(|path| is_safe_in_rule(path));
    match tool_use.kind {
        ToolKind::Shell => Some(format!("{}({})", call.tool, command?.trim())),
        ToolKind::Read => Some(format!("Read(/{})", path?)),
        ToolKind::Write | ToolKind::Edit => Some(format!("Edit(/{})", path?)),
        _ => None,
    }
}

/// Whether `text` has only characters that a permission rule is sure to match literally.
fn is_safe_in_rule(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || " _-./=,+@".contains(c))
}

/// Converts a message from the simulated user to Claude Code's `stream-json` input format.
pub fn stdin_message_json(message: AgentStdinMessage<'_>) -> Value {
    match message {
        AgentStdinMessage::Prompt(text) => {
            json!({ "type": "user", "message": { "role": "user", "content": text } })
        }
        AgentStdinMessage::Answer(request, answer) => {
            let decision = match answer {
                PermissionAnswer::Allow => {
                    json!({ "behavior": "allow", "updatedInput": request.call.input })
                }
                PermissionAnswer::Deny => {
                    json!({ "behavior": "deny", "message": "The user said no." })
                }
            };
            json!({
                "type": "control_response",
                "response": {
                    "subtype": "success",
                    "request_id": request.id,
                    "response": decision,
                },
            })
        }
        AgentStdinMessage::Interrupt => json!({
            "type": "control_request",
            "request_id": "interrupt",
            "request": { "subtype": "interrupt" },
        }),
    }
}
