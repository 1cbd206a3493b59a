//! Parses Claude Code's `stream-json` output and its session files, whose lines have much the same
//! shape.

use serde_json::Value;

use super::tools::{REFUSAL_PREFIX, parse_tool_use};
use crate::agent::parse_helpers::{
    first_text, object_members, optional_text, parse_json_object, text_or_empty,
};
use crate::format::record::agent_output::{
    AgentFinalReport, AgentOutputItem, AgentOutputLine, PermissionRequest, ToolCallEnd,
    ToolCallStart,
};
use crate::format::record::json::{array_items, lenient_number, parse_lenient_json};
use crate::format::record::{CallOutcome, ModelUsage, UsageMeasure};

/// The model name on messages that Claude Code writes itself, such as the report of an API error.
const SYNTHETIC_MODEL_NAME: &str = "<synthetic>";

/// Parses one line of the output or of a session file. Returns `None` if it is not a JSON object.
pub fn parse_line(text: &str) -> Option<AgentOutputLine> {
    let line = parse_json_object(text)?;
    let time = line["timestamp"].as_str();
    let branch = match line["gitBranch"].as_str() {
        // `HEAD` is what git reports when no branch is checked out.
        Some("" | "HEAD") => None,
        branch => branch,
    };

    Some(AgentOutputLine {
        // The output uses the first key of each pair, and the session files use the second.
        session: first_text(&line, &["session_id", "sessionId"]),
        subagent: first_text(&line, &["parent_tool_use_id", "agentId"]),
        time: time.and_then(|time| time.parse().ok()),
        directory: optional_text(&line["cwd"]),
        branch: branch.map(str::to_owned),
        items: parse_items(&line),
        is_preview: false,
    })
}

fn parse_items(line: &Value) -> Vec<AgentOutputItem> {
    let item = match line["type"].as_str().unwrap_or_default() {
        "assistant" => return parse_assistant_message(&line["message"]),
        "user" => return parse_tool_results(line),
        "system" => parse_system_line(line),
        "control_request" => parse_permission_request(line),
        "queue-operation" => parse_queued_prompt(line),
        "attachment" => parse_call_rewrite(&line["attachment"]),
        "result" => Some(AgentOutputItem::AnswerEnded(parse_final_report(line))),
        _ => None,
    };
    Vec::from_iter(item)
}

fn parse_system_line(line: &Value) -> Option<AgentOutputItem> {
    let subtype = line["subtype"].as_str()?;
    Some(match subtype {
        "init" => AgentOutputItem::ProcessStarted {
            model: text_or_empty(&line["model"]),
        },
        "hook_started" => AgentOutputItem::HookRan,
        "compact_boundary" => AgentOutputItem::Compacted,
        "task_started" | "task_notification" => AgentOutputItem::BackgroundTask {
            id: text_or_empty(&line["task_id"]),
            is_running: subtype == "task_started",
        },
        "api_retry" => AgentOutputItem::ApiRetry {
            attempt: line["attempt"].as_u64().unwrap_or(0),
            status: line["error_status"].as_u64(),
        },
        _ => return None,
    })
}

/// Parses a line that adds a prompt to Claude Code's queue. Other queue operations give `None`.
fn parse_queued_prompt(line: &Value) -> Option<AgentOutputItem> {
    if line["operation"] != "enqueue" {
        return None;
    }
    let text = line["content"].as_str()?;
    Some(AgentOutputItem::Prompt {
        text: text.to_owned(),
        by_agent: text.starts_with("<task-notification>"),
    })
}

/// Parses a request for permission to make a tool call. Other control requests give `None`.
fn parse_permission_request(line: &Value) -> Option<AgentOutputItem> {
    let request = &line["request"];
    if request["subtype"] != "can_use_tool" {
        return None;
    }

    let call = ToolCallStart {
        id: text_or_empty(&request["tool_use_id"]),
        // A permission request does not name the turn that asked for the call.
        turn_id: String::new(),
        tool: parse_tool_use(request["tool_name"].as_str()?, &request["input"]),
        input: request["input"].clone(),
    };
    Some(AgentOutputItem::PermissionRequested(PermissionRequest {
        id: text_or_empty(&line["request_id"]),
        call,
    }))
}

/// Parses one response of the model. The items are a `Turn`, unless Claude Code wrote the message
/// itself, and then the response's text, thoughts and tool calls.
fn parse_assistant_message(message: &Value) -> Vec<AgentOutputItem> {
    let turn_id = message["id"].as_str().unwrap_or_default();
    let model = text_or_empty(&message["model"]);

    let mut items = Vec::new();
    if model != SYNTHETIC_MODEL_NAME {
        items.push(AgentOutputItem::Turn {
            id: turn_id.to_owned(),
            model,
            usage: parse_turn_usage(&message["usage"]),
        });
    }
    for block in array_items(&message["content"]) {
        if let Some(item) = parse_content_block(block, turn_id) {
            items.push(item);
        }
    }
    items
}

fn parse_content_block(block: &Value, turn_id: &str) -> Option<AgentOutputItem> {
    match block["type"].as_str()? {
        "text" => Some(AgentOutputItem::Text(text_or_empty(&block["text"]))),
        "thinking" => Some(AgentOutputItem::Thought(text_or_empty(&block["thinking"]))),
        "tool_use" => Some(AgentOutputItem::CallStarted(ToolCallStart {
            id: text_or_empty(&block["id"]),
            turn_id: turn_id.to_owned(),
            tool: parse_tool_use(block["name"].as_str().unwrap_or_default(), &block["input"]),
            input: block["input"].clone(),
        })),
        _ => None,
    }
}

fn parse_turn_usage(counts: &Value) -> ModelUsage {
    ModelUsage::from_fn(|measure| match measure {
        UsageMeasure::Input => lenient_number(&counts["input_tokens"]),
        UsageMeasure::Output => lenient_number(&counts["output_tokens"]),
        UsageMeasure::CacheRead => lenient_number(&counts["cache_read_input_tokens"]),
        UsageMeasure::CacheCreation => lenient_number(&counts["cache_creation_input_tokens"]),
        UsageMeasure::Cost => None,
    })
}

/// Parses the results of tool calls, which Claude Code writes as a message from the user.
fn parse_tool_results(line: &Value) -> Vec<AgentOutputItem> {
    array_items(&line["message"]["content"])
        .iter()
        .filter(|block| block["type"] == "tool_result")
        .map(|block| AgentOutputItem::CallEnded(parse_tool_result(block, line)))
        .collect()
}

/// Parses one `tool_result` block of `line`. Claude Code states an exit code only in an error
/// message, so a successful call of any tool gets the code 0, unless [`is_exit_code_hidden`].
fn parse_tool_result(block: &Value, line: &Value) -> ToolCallEnd {
    let text = join_text_content(&block["content"]);
    let outcome = if block["is_error"] == true {
        outcome_of_error(&text)
    } else {
        CallOutcome::Succeeded
    };

    let exit_code = match outcome {
        CallOutcome::Succeeded if is_exit_code_hidden(line) => None,
        CallOutcome::Succeeded => Some(0),
        _ => parse_exit_code(&text),
    };
    ToolCallEnd {
        id: text_or_empty(&block["tool_use_id"]),
        outcome,
        text,
        exit_code,
    }
}

/// Returns the text of a tool result, whose content is either a string or a list of parts.
pub fn join_text_content(content: &Value) -> String {
    if let Some(text) = content.as_str() {
        return text.to_owned();
    }
    let parts: Vec<&str> = array_items(content)
        .iter()
        .filter_map(|part| part["text"].as_str())
        .collect();
    parts.join("\n")
}

/// Works out from a call's error message why the call did not succeed.
fn outcome_of_error(message: &str) -> CallOutcome {
    if message.starts_with(REFUSAL_PREFIX) {
        CallOutcome::Refused
    } else if message.starts_with("Claude requested permissions") {
        CallOutcome::Unanswered
    } else if message.starts_with("Permission to use") {
        CallOutcome::Denied
    } else {
        CallOutcome::Failed
    }
}

/// Whether Claude Code counted a non-zero exit code, such as grep's 1, as a success. It does not
/// report the code in that case.
fn is_exit_code_hidden(line: &Value) -> bool {
    ["tool_use_result", "toolUseResult"]
        .iter()
        .any(|key| line[key]["returnCodeInterpretation"].is_string())
}

/// Reads the exit code at the start of a failed command's error message.
pub fn parse_exit_code(message: &str) -> Option<i64> {
    let rest = message.strip_prefix("Exit code ")?;
    rest.split_whitespace().next()?.parse().ok()
}

/// Parses the record of a `PreToolUse` hook that replaced a call's input. Returns `None` for any
/// other attachment.
fn parse_call_rewrite(attachment: &Value) -> Option<AgentOutputItem> {
    let hook_name = attachment["hookName"].as_str()?;
    let tool_name = hook_name.strip_prefix("PreToolUse:")?;
    let mut hook_response = parse_lenient_json(attachment["stdout"].as_str()?).ok()?;
    let input = hook_response
        .pointer_mut("/hookSpecificOutput/updatedInput")?
        .take();

    Some(AgentOutputItem::CallRewritten {
        id: text_or_empty(&attachment["toolUseID"]),
        tool: parse_tool_use(tool_name, &input),
        input,
    })
}

/// Parses the `result` line, which Claude Code prints when it has finished with a prompt.
fn parse_final_report(line: &Value) -> AgentFinalReport {
    let http_status = line["api_error_status"]
        .as_u64()
        .and_then(|status| status.try_into().ok());
    let denied_call_ids = array_items(&line["permission_denials"])
        .iter()
        .map(|denial| text_or_empty(&denial["tool_use_id"]))
        .collect();

    AgentFinalReport {
        failed: line["is_error"].as_bool(),
        text: text_or_empty(&line["result"]),
        is_budget_exhausted: line["subtype"] == "error_max_budget_usd",
        api_error: (line["terminal_reason"] == "api_error").then_some(http_status),
        turn_count: line["num_turns"].as_u64(),
        usage: parse_total_usage(line),
        denied_call_ids,
    }
}

/// Returns the cost in a `result` line, with the token counts of all its models added up.
fn parse_total_usage(line: &Value) -> ModelUsage {
    let tokens: ModelUsage = object_members(&line["modelUsage"])
        .map(|(_model, counts)| parse_model_totals(counts))
        .sum();
    ModelUsage::from_fn(|measure| match measure {
        UsageMeasure::Cost => lenient_number(&line["total_cost_usd"]),
        _ => tokens.get(measure),
    })
}

fn parse_model_totals(counts: &Value) -> ModelUsage {
    ModelUsage::from_fn(|measure| match measure {
        UsageMeasure::Input => lenient_number(&counts["inputTokens"]),
        UsageMeasure::Output => lenient_number(&counts["outputTokens"]),
        UsageMeasure::CacheRead => lenient_number(&counts["cacheReadInputTokens"]),
        UsageMeasure::CacheCreation => lenient_number(&counts["cacheCreationInputTokens"]),
        UsageMeasure::Cost => None,
    })
}
