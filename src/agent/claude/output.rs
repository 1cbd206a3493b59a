//! Claude Code's `stream-json` output, and its session files, whose lines have much the same shape.

use serde_json::Value;

use super::tools::tool_use;
use crate::agent::reading::{object, text};
use crate::format::record::json::{items, number, parse_value};
use crate::format::record::output::{CallEnd, CallStart, Ending, Item, Line, Question};
use crate::format::record::{Fate, Measure, Usage};

/// `None` for a line that is no JSON object.
pub fn read(line: &str) -> Option<Line> {
    let line = object(line)?;
    // The output spells its keys one way, and the session files another.
    let either = |keys: [&str; 2]| {
        keys.iter()
            .find_map(|key| line[key].as_str())
            .map(str::to_owned)
    };
    Some(Line {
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

fn items_of(line: &Value) -> Vec<Item> {
    match (
        line["type"].as_str().unwrap_or_default(),
        line["subtype"].as_str().unwrap_or_default(),
    ) {
        ("system", "init") => vec![Item::Started {
            model: text(&line["model"]),
        }],
        ("system", "hook_started") => vec![Item::HookRan],
        ("system", "compact_boundary") => vec![Item::Compacted],
        ("system", news @ ("task_started" | "task_notification")) => {
            vec![Item::Task {
                id: text(&line["task_id"]),
                is_running: news == "task_started",
            }]
        }
        ("control_request", _) => question(line).into_iter().collect(),
        ("system", "api_retry") => {
            vec![Item::Retry {
                attempt: line["attempt"].as_u64().unwrap_or(0),
                status: line["error_status"].as_u64(),
            }]
        }
        ("queue-operation", _) => prompt(line).into_iter().collect(),
        ("assistant", _) => turn(&line["message"]),
        ("user", _) => {
            let blocks = items(&line["message"]["content"]).iter();
            blocks
                .filter(|block| block["type"] == "tool_result")
                .map(|block| result(block, line))
                .collect()
        }
        ("attachment", _) => rewrite(&line["attachment"]).into_iter().collect(),
        // The Go tool's copy of this line may have lost its type.
        (kind, _) if kind == "result" || line["num_turns"].is_number() => {
            vec![Item::Ended(ending(line))]
        }
        _ => Vec::new(),
    }
}

fn prompt(line: &Value) -> Option<Item> {
    let text = line["content"]
        .as_str()
        .filter(|_| line["operation"] == "enqueue")?;
    Some(Item::Prompt {
        text: text.to_owned(),
        by_agent: text.starts_with("<task-notification>"),
    })
}

fn question(line: &Value) -> Option<Item> {
    let request = Some(&line["request"]).filter(|request| request["subtype"] == "can_use_tool")?;
    let tool = tool_use(request["tool_name"].as_str()?, &request["input"]);
    let call = CallStart {
        id: text(&request["tool_use_id"]),
        turn: String::new(),
        tool,
        input: request["input"].clone(),
    };
    Some(Item::Question(Question {
        id: text(&line["request_id"]),
        call,
    }))
}

fn usage(counts: &Value, [input, output, cache_read, cache_creation]: [&str; 4]) -> Usage {
    Usage::from_fn(|measure| match measure {
        Measure::Input => number(&counts[input]),
        Measure::Output => number(&counts[output]),
        Measure::CacheRead => number(&counts[cache_read]),
        Measure::CacheCreation => number(&counts[cache_creation]),
        Measure::Cost => None,
    })
}

fn turn(message: &Value) -> Vec<Item> {
    let keys = [
        "input_tokens",
        "output_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    ];
    let (id, model) = (text(&message["id"]), text(&message["model"]));
    // Claude Code writes some answers itself, such as the report of an API error.
    let is_models = model != "<synthetic>";
    let turn = is_models.then(|| Item::Turn {
        id: id.clone(),
        model,
        usage: usage(&message["usage"], keys),
    });
    let said =
        items(&message["content"])
            .iter()
            .filter_map(|block| match block["type"].as_str()? {
                "text" => Some(Item::Text(text(&block["text"]))),
                "thinking" => Some(Item::Thought(text(&block["thinking"]))),
                "tool_use" => Some(Item::Call(CallStart {
                    id: text(&block["id"]),
                    turn: id.clone(),
                    tool: tool_use(block["name"].as_str().unwrap_or_default(), &block["input"]),
                    input: block["input"].clone(),
                })),
                _ => None,
            });
    turn.into_iter().chain(said).collect()
}

fn result(block: &Value, line: &Value) -> Item {
    let content = &block["content"];
    let parts = content.as_str().into_iter().chain(
        items(content)
            .iter()
            .filter_map(|part| part["text"].as_str()),
    );
    let said = parts.collect::<Vec<_>>().join("\n");
    let fate = match said.as_str() {
        _ if block["is_error"] != true => Fate::Succeeded,
        said if said.starts_with("<tool_use_error>") => Fate::Refused,
        said if said.starts_with("Claude requested permissions") => Fate::Unanswered,
        said if said.starts_with("Permission to use") => Fate::Denied,
        _ => Fate::Failed,
    };
    // Some codes, such as grep's 1, count as a success and are not told.
    let hides_code = ["tool_use_result", "toolUseResult"]
        .iter()
        .any(|key| line[key]["returnCodeInterpretation"].is_string());
    let exit_code = match fate {
        Fate::Succeeded => (!hides_code).then_some(0),
        _ => said
            .strip_prefix("Exit code ")
            .and_then(|rest| rest.split_whitespace().next()?.parse().ok()),
    };
    Item::Result(CallEnd {
        id: text(&block["tool_use_id"]),
        fate,
        text: said,
        exit_code,
    })
}

/// A hook that ran before a call may have answered with a new input for it.
fn rewrite(attachment: &Value) -> Option<Item> {
    let tool = attachment["hookName"]
        .as_str()?
        .strip_prefix("PreToolUse:")?;
    let mut answer = parse_value(attachment["stdout"].as_str()?).ok()?;
    let input = answer
        .pointer_mut("/hookSpecificOutput/updatedInput")?
        .take();
    Some(Item::Rewritten {
        id: text(&attachment["toolUseID"]),
        tool: tool_use(tool, &input),
        input,
    })
}

fn ending(line: &Value) -> Ending {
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
    let cost = Usage::from_fn(|measure| {
        number(&line["total_cost_usd"]).filter(|_| measure == Measure::Cost)
    });
    let status = line["api_error_status"]
        .as_u64()
        .and_then(|status| status.try_into().ok());
    Ending {
        failed: line["is_error"].as_bool(),
        text: text(&line["result"]),
        budget_spent: line["subtype"] == "error_max_budget_usd",
        api_error: (line["terminal_reason"] == "api_error").then_some(status),
        turns: line["num_turns"].as_u64(),
        usage: by_model.chain([cost]).sum(),
        denied: items(&line["permission_denials"])
            .iter()
            .map(|denial| text(&denial["tool_use_id"]))
            .collect(),
    }
}
