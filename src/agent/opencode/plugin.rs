//! What Beacon's plugin hands to the hook program: one of OpenCode's events in each call.

use serde_json::Value;

use super::tools::{parse_call_outcome, parse_tool_use, parse_usage};
use crate::agent::beacon_integration::InstalledHook;
use crate::agent::parse_helpers::{non_empty_text, text_or_empty};
use crate::format::record::hook::{HookPayload, HookRun};
use crate::format::record::json::{array_items, parse_lenient_json};
use crate::format::record::{CallOutcome, ReportedEventKind, ToolKind, ToolUse};

const SUBCOMMAND: &str = "opencode-event";

/// The command is a string in the plugin's source.
pub fn find_hook_in_source(source: &str) -> Option<InstalledHook> {
    let literal = |line: &str| {
        serde_json::from_str::<String>(line.get(line.find('"')?..=line.rfind('"')?)?).ok()
    };
    let command = source
        .lines()
        .filter(|line| line.contains(SUBCOMMAND))
        .find_map(literal)?;
    Some(InstalledHook {
        event_name: "plugin".to_owned(),
        matcher: None,
        command,
    })
}

pub fn parse_hook_run(run: &HookRun) -> HookPayload {
    let input = parse_lenient_json(&run.input).unwrap_or_default();
    let properties = &input["properties"];
    let base = HookPayload {
        name: text_or_empty(&input["type"]),
        session: non_empty_text(&input["session_id"]),
        directory: non_empty_text(&input["directory"]),
        model: non_empty_text(&input["model"]),
        ..HookPayload::default()
    };
    let of = |kind| HookPayload {
        kind: Some(kind),
        ..base.clone()
    };
    let asked_about = non_empty_text(&properties["tool"]["callID"]);
    match base.name.as_str() {
        "session.created" => of(ReportedEventKind::HookStart),
        "session.deleted" => of(ReportedEventKind::HookEnd),
        "session.status" if properties["status"]["type"] == "retry" => HookPayload {
            failed: true,
            ..of(ReportedEventKind::HookRetry)
        },
        "session.status" | "session.idle" => of(ReportedEventKind::HookStatus),
        "session.error" => HookPayload {
            failed: true,
            ..of(ReportedEventKind::HookError)
        },
        "chat.message" => {
            let parts = array_items(&input["output"]["parts"])
                .iter()
                .filter_map(|part| part["text"].as_str());
            HookPayload {
                prompt: Some(parts.collect::<Vec<_>>().join("\n")),
                ..of(ReportedEventKind::HookPrompt)
            }
        }
        "message.updated" => {
            let message = &properties["info"];
            let turn = Some((text_or_empty(&message["id"]), parse_usage(message)));
            HookPayload {
                turn,
                failed: message["error"].is_object(),
                ..of(ReportedEventKind::HookTurn)
            }
        }
        "message.part.updated" => of_part(&input["part"], base),
        "tool.execute.before" => of_call(&input, of(ReportedEventKind::HookBefore)),
        "tool.execute.after" => of_result(&input, of(ReportedEventKind::HookAfter)),
        "permission.asked" | "permission.v2.asked" => HookPayload {
            call_id: asked_about,
            ..of(ReportedEventKind::HookPermission)
        },
        "permission.replied" | "permission.v2.replied" => HookPayload {
            call_id: asked_about,
            decision: non_empty_text(&properties["reply"]),
            ..of(ReportedEventKind::HookDecision)
        },
        _ => base,
    }
}

fn of_call(input: &Value, base: HookPayload) -> HookPayload {
    let tool = parse_tool_use(&text_or_empty(&input["tool_name"]), &input["tool_input"]);
    HookPayload {
        call_id: non_empty_text(&input["call_id"]),
        call: Some((tool, input["tool_input"].clone())),
        ..base
    }
}

fn of_result(input: &Value, base: HookPayload) -> HookPayload {
    let exit_code = input["tool_response"]["metadata"]["exit"].as_i64();
    let (failed, duration_ms) = (
        exit_code.is_some_and(|code| code != 0),
        input["duration_ms"].as_f64(),
    );
    let answer = non_empty_text(&input["tool_response"]["output"]);
    let result = HookPayload {
        result_text: answer,
        exit_code,
        failed,
        duration_ms,
        ..of_call(input, base)
    };
    let deletion = |mutation: &Value| {
        let (tool, input) = result.call.clone()?;
        let tool = ToolUse {
            kind: ToolKind::Delete,
            path: non_empty_text(&mutation["path"]),
            ..tool
        };
        Some(HookPayload {
            kind: Some(ReportedEventKind::HookEffect),
            call: Some((tool, input)),
            ..result.clone()
        })
    };
    HookPayload {
        additional_events: array_items(&input["file_mutations"])
            .iter()
            .filter_map(deletion)
            .collect(),
        ..result
    }
}

/// Words, a thought, or the end of a call that gave an error and so ran no hook of its own.
fn of_part(part: &Value, base: HookPayload) -> HookPayload {
    let kind = match part["type"].as_str().unwrap_or_default() {
        "text" => ReportedEventKind::HookWords,
        "reasoning" => ReportedEventKind::HookThought,
        "retry" => ReportedEventKind::HookRetry,
        "tool" if parse_call_outcome(&part["state"]) == CallOutcome::Denied => {
            ReportedEventKind::HookDecision
        }
        "tool" => ReportedEventKind::HookAfter,
        _ => return base,
    };
    let input = &part["state"]["input"];
    HookPayload {
        kind: Some(kind),
        call_id: non_empty_text(&part["callID"]),
        call: part["tool"]
            .as_str()
            .map(|name| (parse_tool_use(name, input), input.clone())),
        failed: kind == ReportedEventKind::HookRetry
            || parse_call_outcome(&part["state"]) == CallOutcome::Failed,
        decision: (kind == ReportedEventKind::HookDecision).then(|| "denied".to_owned()),
        ..base
    }
}
