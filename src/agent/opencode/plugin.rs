//! What Beacon's plugin hands to the hook program: one of OpenCode's events in each call.

use serde_json::Value;

use super::tools::{fate, tool_use, usage};
use crate::agent::contract::InstalledHook;
use crate::agent::reading::{optional_text, text};
use crate::format::record::hook::{HookMeaning, HookRun};
use crate::format::record::json::{items, parse_value};
use crate::format::record::{Fate, Kind, ToolKind, ToolUse};

const SUBCOMMAND: &str = "opencode-event";

/// The command is a string in the plugin's source.
pub fn hook_in(source: &str) -> Option<InstalledHook> {
    let literal = |line: &str| {
        serde_json::from_str::<String>(line.get(line.find('"')?..=line.rfind('"')?)?).ok()
    };
    let command = source
        .lines()
        .filter(|line| line.contains(SUBCOMMAND))
        .find_map(literal)?;
    Some(InstalledHook {
        name: "plugin".to_owned(),
        matcher: None,
        command,
    })
}

pub fn read(run: &HookRun) -> HookMeaning {
    let input = parse_value(&run.input).unwrap_or_default();
    let properties = &input["properties"];
    let base = HookMeaning {
        name: text(&input["type"]),
        session: optional_text(&input["session_id"]),
        directory: optional_text(&input["directory"]),
        model: optional_text(&input["model"]),
        ..HookMeaning::default()
    };
    let of = |kind| HookMeaning {
        kind: Some(kind),
        ..base.clone()
    };
    let asked_about = optional_text(&properties["tool"]["callID"]);
    match base.name.as_str() {
        "session.created" => of(Kind::HookStart),
        "session.deleted" => of(Kind::HookEnd),
        "session.status" if properties["status"]["type"] == "retry" => HookMeaning {
            failed: true,
            ..of(Kind::HookRetry)
        },
        "session.status" | "session.idle" => of(Kind::HookStatus),
        "session.error" => HookMeaning {
            failed: true,
            ..of(Kind::HookError)
        },
        "chat.message" => {
            let parts = items(&input["output"]["parts"])
                .iter()
                .filter_map(|part| part["text"].as_str());
            HookMeaning {
                prompt: Some(parts.collect::<Vec<_>>().join("\n")),
                ..of(Kind::HookPrompt)
            }
        }
        "message.updated" => {
            let message = &properties["info"];
            let turn = Some((text(&message["id"]), usage(message)));
            HookMeaning {
                turn,
                failed: message["error"].is_object(),
                ..of(Kind::HookTurn)
            }
        }
        "message.part.updated" => of_part(&input["part"], base),
        "tool.execute.before" => of_call(&input, of(Kind::HookBefore)),
        "tool.execute.after" => of_result(&input, of(Kind::HookAfter)),
        "permission.asked" | "permission.v2.asked" => HookMeaning {
            call_id: asked_about,
            ..of(Kind::HookPermission)
        },
        "permission.replied" | "permission.v2.replied" => HookMeaning {
            call_id: asked_about,
            decision: optional_text(&properties["reply"]),
            ..of(Kind::HookDecision)
        },
        _ => base,
    }
}

fn of_call(input: &Value, base: HookMeaning) -> HookMeaning {
    let tool = tool_use(&text(&input["tool_name"]), &input["tool_input"]);
    HookMeaning {
        call_id: optional_text(&input["call_id"]),
        call: Some((tool, input["tool_input"].clone())),
        ..base
    }
}

fn of_result(input: &Value, base: HookMeaning) -> HookMeaning {
    let exit_code = input["tool_response"]["metadata"]["exit"].as_i64();
    let (failed, duration_ms) = (
        exit_code.is_some_and(|code| code != 0),
        input["duration_ms"].as_f64(),
    );
    let answer = optional_text(&input["tool_response"]["output"]);
    let result = HookMeaning {
        answer,
        exit_code,
        failed,
        duration_ms,
        ..of_call(input, base)
    };
    let deletion = |mutation: &Value| {
        let (tool, input) = result.call.clone()?;
        let tool = ToolUse {
            kind: ToolKind::Delete,
            path: optional_text(&mutation["path"]),
            ..tool
        };
        Some(HookMeaning {
            kind: Some(Kind::HookEffect),
            call: Some((tool, input)),
            ..result.clone()
        })
    };
    HookMeaning {
        further: items(&input["file_mutations"])
            .iter()
            .filter_map(deletion)
            .collect(),
        ..result
    }
}

/// Words, a thought, or the end of a call that gave an error and so ran no hook of its own.
fn of_part(part: &Value, base: HookMeaning) -> HookMeaning {
    let kind = match part["type"].as_str().unwrap_or_default() {
        "text" => Kind::HookWords,
        "reasoning" => Kind::HookThought,
        "retry" => Kind::HookRetry,
        "tool" if fate(&part["state"]) == Fate::Denied => Kind::HookDecision,
        "tool" => Kind::HookAfter,
        _ => return base,
    };
    let input = &part["state"]["input"];
    HookMeaning {
        kind: Some(kind),
        call_id: optional_text(&part["callID"]),
        call: part["tool"]
            .as_str()
            .map(|name| (tool_use(name, input), input.clone())),
        failed: kind == Kind::HookRetry || fate(&part["state"]) == Fate::Failed,
        decision: (kind == Kind::HookDecision).then(|| "denied".to_owned()),
        ..base
    }
}
