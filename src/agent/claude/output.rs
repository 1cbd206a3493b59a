//! Claude Code's `stream-json` output, and its session files, whose lines have much the same shape.

use serde_json::Value;

use super::tools::parse_tool_use;
use crate::agent::parse_helpers::{parse_json_object, text_or_empty};
use crate::format::record::agent_output::{
    AgentFinalReport, AgentOutputItem, AgentOutputLine, PermissionRequest, ToolCallEnd,
    ToolCallStart,
};
use crate::format::record::json::{array_items, lenient_number, parse_lenient_json};
use crate::format::record::{CallOutcome, ModelUsage, UsageMeasure};

/// `None` for a line that is no JSON object.
pub fn parse_line(line: &str) -> Option<AgentOutputLine> {
    let line = parse_json_object(line)?;
    // The output spells its keys one way, and the session files another.
    let either = |keys: [&str; 2]| {
        keys.iter()
            .find_map(|key| line[key].as_str())
            .map(str::to_owned)
    };
    Some(AgentOutputLine {
        session: either(["session_id", "sessionId"]),
        subagent: either(["parent_tool_use_id", "agentId"]),
        time: line["timestamp"]
            .as_str()
            .and_then(|time| time.parse().ok()),
        directory: line["cwd"].as_str().map(str::to_owned),
        branch: line["gitBranch"]
            .as_str()
            .filter(|branch| !["", "HEAD"].contains(branch))
            .map(str::to_owned),
        items: items_of(&line),
        is_preview: false,
    })
}

fn items_of(line: &Value) -> Vec<AgentOutputItem> {
    match (
        line["type"].as_str().unwrap_or_default(),
        line["subtype"].as_str().unwrap_or_default(),
    ) {
        ("system", "init") => vec![AgentOutputItem::ProcessStarted {
            model: text_or_empty(&line["model"]),
        }],
        ("system", "hook_started") => vec![AgentOutputItem::HookRan],
        ("system", "compact_boundary") => vec![AgentOutputItem::Compacted],
        ("system", news @ ("task_started" | "task_notification")) => {
            vec![AgentOutputItem::BackgroundTask {
                id: text_or_empty(&line["task_id"]),
                is_running: news == "task_started",
            }]
        }
        ("control_request", _) => question(line).into_iter().collect(),
        ("system", "api_retry") => {
            vec![AgentOutputItem::ApiRetry {
                attempt: line["attempt"].as_u64().unwrap_or(0),
                status: line["error_status"].as_u64(),
            }]
        }
        ("queue-operation", _) => prompt(line).into_iter().collect(),
        ("assistant", _) => turn(&line["message"]),
        ("user", _) => {
            let blocks = array_items(&line["message"]["content"]).iter();
            blocks
                .filter(|block| block["type"] == "tool_result")
                .map(|block| result(block, line))
                .collect()
        }
        ("attachment", _) => rewrite(&line["attachment"]).into_iter().collect(),
        ("result", _) => vec![AgentOutputItem::AnswerEnded(ending(line))],
        _ => Vec::new(),
    }
}

fn prompt(line: &Value) -> Option<AgentOutputItem> {
    let text = line["content"]
        .as_str()
        .filter(|_| line["operation"] == "enqueue")?;
    Some(AgentOutputItem::Prompt {
        text: text.to_owned(),
        by_agent: text.starts_with("<task-notification>"),
    })
}

fn question(line: &Value) -> Option<AgentOutputItem> {
    let request = Some(&line["request"]).filter(|request| request["subtype"] == "can_use_tool")?;
    let tool = parse_tool_use(request["tool_name"].as_str()?, &request["input"]);
    let call = ToolCallStart {
        id: text_or_empty(&request["tool_use_id"]),
        turn_id: String::new(),
        tool,
        input: request["input"].clone(),
    };
    Some(AgentOutputItem::PermissionRequested(PermissionRequest {
        id: text_or_empty(&line["request_id"]),
        call,
    }))
}

fn usage(counts: &Value, [input, output, cache_read, cache_creation]: [&str; 4]) -> ModelUsage {
    ModelUsage::from_fn(|measure| match measure {
        UsageMeasure::Input => lenient_number(&counts[input]),
        UsageMeasure::Output => lenient_number(&counts[output]),
        UsageMeasure::CacheRead => lenient_number(&counts[cache_read]),
        UsageMeasure::CacheCreation => lenient_number(&counts[cache_creation]),
        UsageMeasure::Cost => None,
    })
}

fn turn(message: &Value) -> Vec<AgentOutputItem> {
    let keys = [
        "input_tokens",
        "output_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    ];
    let (id, model) = (
        text_or_empty(&message["id"]),
        text_or_empty(&message["model"]),
    );
    // Claude Code writes some answers itself, such as the report of an API error.
    let is_models = model != "<synthetic>";
    let turn = is_models.then(|| AgentOutputItem::Turn {
        id: id.clone(),
        model,
        usage: usage(&message["usage"], keys),
    });
    let said = array_items(&message["content"]).iter().filter_map(|block| {
        match block["type"].as_str()? {
            "text" => Some(AgentOutputItem::Text(text_or_empty(&block["text"]))),
            "thinking" => Some(AgentOutputItem::Thought(text_or_empty(&block["thinking"]))),
            "tool_use" => Some(AgentOutputItem::CallStarted(ToolCallStart {
                id: text_or_empty(&block["id"]),
                turn_id: id.clone(),
                tool: parse_tool_use(block["name"].as_str().unwrap_or_default(), &block["input"]),
                input: block["input"].clone(),
            })),
            _ => None,
        }
    });
    turn.into_iter().chain(said).collect()
}

fn result(block: &Value, line: &Value) -> AgentOutputItem {
    let content = &block["content"];
    let parts = content.as_str().into_iter().chain(
        array_items(content)
            .iter()
            .filter_map(|part| part["text"].as_str()),
    );
    let said = parts.collect::<Vec<_>>().join("\n");
    let fate = match said.as_str() {
        _ if block["is_error"] != true => CallOutcome::Succeeded,
        said if said.starts_with("<tool_use_error>") => CallOutcome::Refused,
        said if said.starts_with("Claude requested permissions") => CallOutcome::Unanswered,
        said if said.starts_with("Permission to use") => CallOutcome::Denied,
        _ => CallOutcome::Failed,
    };
    // Some codes, such as grep's 1, count as a success and are not told.
    let hides_code = ["tool_use_result", "toolUseResult"]
        .iter()
        .any(|key| line[key]["returnCodeInterpretation"].is_string());
    let exit_code = match fate {
        CallOutcome::Succeeded => (!hides_code).then_some(0),
        _ => said
            .strip_prefix("Exit code ")
            .and_then(|rest| rest.split_whitespace().next()?.parse().ok()),
    };
    AgentOutputItem::CallEnded(ToolCallEnd {
        id: text_or_empty(&block["tool_use_id"]),
        outcome: fate,
        text: said,
        exit_code,
    })
}

/// A hook that ran before a call may have answered with a new input for it.
fn rewrite(attachment: &Value) -> Option<AgentOutputItem> {
    let tool = attachment["hookName"]
        .as_str()?
        .strip_prefix("PreToolUse:")?;
    let mut answer = parse_lenient_json(attachment["stdout"].as_str()?).ok()?;
    let input = answer
        .pointer_mut("/hookSpecificOutput/updatedInput")?
        .take();
    Some(AgentOutputItem::CallRewritten {
        id: text_or_empty(&attachment["toolUseID"]),
        tool: parse_tool_use(tool, &input),
        input,
    })
}

fn ending(line: &Value) -> AgentFinalReport {
    let keys = [
        "inputTokens",
        "outputTokens",
        "cacheReadInputTokens",
        "cacheCreationInputTokens",
    ];
    let by_model = line["modelUsage"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(_, counts)| usage(counts, keys));
    let cost = ModelUsage::from_fn(|measure| {
        lenient_number(&line["total_cost_usd"]).filter(|_| measure == UsageMeasure::Cost)
    });
    let status = line["api_error_status"]
        .as_u64()
        .and_then(|status| status.try_into().ok());
    AgentFinalReport {
        failed: line["is_error"].as_bool(),
        text: text_or_empty(&line["result"]),
        is_budget_exhausted: line["subtype"] == "error_max_budget_usd",
        api_error: (line["terminal_reason"] == "api_error").then_some(status),
        turn_count: line["num_turns"].as_u64(),
        usage: by_model.chain([cost]).sum(),
        denied_call_ids: array_items(&line["permission_denials"])
            .iter()
            .map(|denial| text_or_empty(&denial["tool_use_id"]))
            .collect(),
    }
}
