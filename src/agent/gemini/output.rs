//! Parses Gemini CLI's `stream-json` output and its session files. The files are needed for what
//! the output lacks: exit codes, the calls of subagents, and calls as a hook has rewritten them.

use serde_json::Value;

use super::tools::{POLICY_DENIED_ERROR, parse_tool_use};
use crate::agent::parse_helpers::{
    first_text, non_empty_text, parse_json_object, parse_timestamp, text_or_empty,
};
use crate::format::record::agent_output::{
    AgentFinalReport, AgentOutputItem, AgentOutputLine, ToolCallEnd, ToolCallStart,
};
use crate::format::record::json::{array_items, lenient_number};
use crate::format::record::{CallOutcome, ModelUsage, ToolKind, UsageMeasure};
use crate::format::scenario::agent_file::AgentTools;

/// Parses one line of the output or of a session file. Returns `None` if it is not a JSON object.
pub fn parse_line(tools: &AgentTools, text: &str) -> Option<AgentOutputLine> {
    let line = parse_json_object(text)?;

    let mut items = Vec::from_iter(parse_output_item(tools, &line));
    for saved_call in array_items(&line["toolCalls"]) {
        items.extend(parse_saved_call(tools, saved_call));
    }

    Some(AgentOutputLine {
        session: non_empty_text(&line["session_id"]),
        time: parse_timestamp(&line["timestamp"]),
        items,
        ..AgentOutputLine::default()
    })
}

/// Returns what a line of the output reports, or `None` for a type of line that we do not use.
fn parse_output_item(tools: &AgentTools, line: &Value) -> Option<AgentOutputItem> {
    Some(match line["type"].as_str()? {
        "init" => AgentOutputItem::ProcessStarted {
            model: text_or_empty(&line["model"]),
        },
        "message" if line["role"] == "assistant" => {
            AgentOutputItem::Text(text_or_empty(&line["content"]))
        }
        "tool_use" => AgentOutputItem::CallStarted(parse_call_start(tools, line)),
        "tool_result" => AgentOutputItem::CallEnded(parse_call_end(line)),
        "result" => AgentOutputItem::AnswerEnded(parse_final_report(line)),
        _ => return None,
    })
}

fn parse_call_start(tools: &AgentTools, line: &Value) -> ToolCallStart {
    let input = &line["parameters"];
    ToolCallStart {
        id: text_or_empty(&line["tool_id"]),
        turn_id: String::new(),
        tool: parse_tool_use(tools, line["tool_name"].as_str().unwrap_or_default(), input),
        input: input.clone(),
    }
}

fn parse_call_end(line: &Value) -> ToolCallEnd {
    let outcome = match line["error"]["type"].as_str() {
        None => CallOutcome::Succeeded,
        Some(POLICY_DENIED_ERROR) => CallOutcome::Denied,
        Some("tool_not_registered" | "invalid_tool_params") => CallOutcome::Refused,
        Some(_) => CallOutcome::Failed,
    };
    ToolCallEnd {
        id: text_or_empty(&line["tool_id"]),
        outcome,
        text: text_or_empty(&line["output"]),
        // `parse_command_exit` supplies it later, from the session file.
        exit_code: None,
    }
}

/// Parses a call in a session file. Its start and its end count only if the output lacks them.
fn parse_saved_call(tools: &AgentTools, call: &Value) -> Vec<AgentOutputItem> {
    let id = text_or_empty(&call["id"]);
    let input = &call["args"];
    let tool = parse_tool_use(tools, call["name"].as_str().unwrap_or_default(), input);
    let response = &call["result"][0]["functionResponse"]["response"];
    let result_text = first_text(response, &["output", "error"]).unwrap_or_default();

    let mut items = vec![
        AgentOutputItem::CallStarted(ToolCallStart {
            id: id.clone(),
            turn_id: String::new(),
            tool: tool.clone(),
            input: input.clone(),
        }),
        AgentOutputItem::CallRewritten {
            id: id.clone(),
            tool: tool.clone(),
            input: input.clone(),
        },
    ];
    let outcome = match call["status"].as_str() {
        Some("success") => CallOutcome::Succeeded,
        Some("error") => CallOutcome::Failed,
        _ => return items,
    };
    items.push(AgentOutputItem::CallEnded(ToolCallEnd {
        id: id.clone(),
        outcome,
        text: result_text.clone(),
        exit_code: None,
    }));
    if tool.kind == ToolKind::Shell {
        items.extend(parse_command_exit(id, &result_text));
    }
    items
}

/// Finds how a command ended in the result that the model was given. The command's own output comes
/// first, and is followed by lines such as `Exit Code: 3`, of which the last names the process group.
fn parse_command_exit(id: String, result_text: &str) -> Option<AgentOutputItem> {
    let (before_process_group, _) = result_text.rsplit_once("\nProcess Group PGID: ")?;
    // A code of 0 is omitted.
    let mut code = Some(0);
    for line in before_process_group.lines().rev() {
        match line.split_once(": ") {
            Some(("Background PIDs", _)) => {}
            Some(("Signal", _)) => code = None,
            Some(("Exit Code", digits)) => {
                code = digits.parse().ok();
                break;
            }
            _ => break,
        }
    }
    Some(AgentOutputItem::CommandExited { id, code })
}

/// Parses the `result` line. Any status but success is taken for an error of the model's API, which
/// is the one failure that a scenario can ask this agent for.
fn parse_final_report(line: &Value) -> AgentFinalReport {
    if line["status"] != "success" {
        return AgentFinalReport::from_api_error(text_or_empty(&line["error"]["message"]));
    }

    let stats = &line["stats"];
    let usage = ModelUsage::from_fn(|measure| match measure {
        UsageMeasure::Input => lenient_number(&stats["input_tokens"]),
        UsageMeasure::Output => lenient_number(&stats["output_tokens"]),
        UsageMeasure::CacheRead => lenient_number(&stats["cached"]),
        UsageMeasure::CacheCreation | UsageMeasure::Cost => None,
    });
    AgentFinalReport::from_success(usage)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exit_code_is_read_only_from_the_lines_after_the_output() {
        for (lines, code) in [
            ("Output: (empty)", Some(0)),
            ("Output: Exit Code: 7", Some(0)),
            ("Output: a\nExit Code: 3", Some(3)),
            ("Output: a\nExit Code: 3\nBackground PIDs: 54", Some(3)),
            ("Output: (empty)\nSignal: 9", None),
        ] {
            let text = format!("{lines}\nProcess Group PGID: 52\n</untrusted_context>");
            let id = String::new();
            assert_eq!(
                parse_command_exit(id.clone(), &text),
                Some(AgentOutputItem::CommandExited { id, code }),
                "{lines}"
            );
        }
    }
}
