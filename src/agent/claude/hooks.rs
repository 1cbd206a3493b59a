//! Claude Code's hooks: how its settings name them, what they are given, and what their answers mean.

use regex::Regex;
use serde_json::Value;

use super::tools::tool_use;
use crate::agent::contract::InstalledHook;
use crate::format::record::Kind;
use crate::format::record::hook::{HookMeaning, HookRun};
use crate::format::record::json::{items, parse_value};

/// The exit code with which a hook stops what it was called for.
const BLOCKS: i32 = 2;

pub fn kind_of(name: &str) -> Option<Kind> {
    Some(match name {
        "SessionStart" => Kind::HookStart,
        "UserPromptSubmit" => Kind::HookPrompt,
        "PreToolUse" => Kind::HookBefore,
        "PermissionRequest" => Kind::HookPermission,
        "PostToolUse" | "PostToolUseFailure" => Kind::HookAfter,
        "Stop" => Kind::HookAnswer,
        "SubagentStart" => Kind::HookSubagentStart,
        "SubagentStop" => Kind::HookSubagentStop,
        "SessionEnd" => Kind::HookEnd,
        _ => return None,
    })
}

pub fn in_settings(settings: &Value) -> Vec<InstalledHook> {
    let mut found = Vec::new();
    for (name, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for group in items(groups) {
            let matcher = group["matcher"]
                .as_str()
                .filter(|matcher| !["", "*"].contains(matcher));
            let commands = items(&group["hooks"])
                .iter()
                .filter_map(|hook| hook["command"].as_str());
            found.extend(
                commands
                    .filter(|command| command.contains("beacon"))
                    .map(|command| InstalledHook {
                        name: name.clone(),
                        matcher: matcher.map(str::to_owned),
                        command: command.to_owned(),
                    }),
            );
        }
    }
    found
}

/// A matcher of plain words is a list of names, and any other is a regular expression.
pub fn would_run(hook: &InstalledHook, call: &HookRun) -> bool {
    let input = parse_value(&call.input).unwrap_or_default();
    let subject = ["tool_name", "source", "agent_type", "reason"]
        .iter()
        .find_map(|key| input[key].as_str());
    let matches = |(matcher, subject): (&String, &str)| {
        if matcher
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_|".contains(c))
        {
            matcher.split('|').any(|name| name == subject)
        } else {
            Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(subject))
        }
    };
    input["hook_event_name"] == *hook.name && hook.matcher.as_ref().zip(subject).is_none_or(matches)
}

pub fn read(run: &HookRun) -> HookMeaning {
    let input = parse_value(&run.input).unwrap_or_default();
    let text = |key: &str| input[key].as_str().map(str::to_owned);
    let name = text("hook_event_name").unwrap_or_default();
    HookMeaning {
        kind: kind_of(&name),
        session: text("session_id"),
        directory: text("cwd"),
        call_id: text("tool_use_id"),
        call: text("tool_name").map(|tool| {
            (
                tool_use(&tool, &input["tool_input"]),
                input["tool_input"].clone(),
            )
        }),
        failed: name == "PostToolUseFailure",
        original: input["tool_response"]
            .get("originalFile")
            .map(|file| file.as_str().unwrap_or_default().to_owned()),
        prompt: text("prompt"),
        subagent: text("agent_id").map(|id| (id, text("agent_type").unwrap_or_default())),
        interference: interference(run, kind_of(&name)),
        name,
        ..HookMeaning::default()
    }
}

fn interference(run: &HookRun, kind: Option<Kind>) -> Option<&'static str> {
    let answer = parse_value(&run.stdout).unwrap_or_default();
    let specific = &answer["hookSpecificOutput"];
    let decisions = [
        &specific["permissionDecision"],
        &specific["decision"]["behavior"],
        &answer["decision"],
    ];
    let has_decided = |words: &[&str]| {
        decisions
            .iter()
            .any(|decision| words.iter().any(|word| *decision == word))
    };
    let can_block = !matches!(
        kind,
        Some(Kind::HookStart | Kind::HookAfter | Kind::HookSubagentStart | Kind::HookEnd)
    );
    // What these two print is put before the model.
    let speaks_to_model =
        matches!(kind, Some(Kind::HookStart | Kind::HookPrompt)) && !answer.is_object();
    let effects = [
        (
            (can_block && run.code == Some(BLOCKS)) || has_decided(&["deny", "block"]),
            "blocked it",
        ),
        (answer["continue"] == false, "stopped the agent"),
        (
            has_decided(&["allow", "approve"]),
            "allowed it in the user's stead",
        ),
        (has_decided(&["ask", "defer"]), "held it for a question"),
        (!specific["updatedInput"].is_null(), "changed the call"),
        (
            specific["additionalContext"].is_string()
                || (speaks_to_model && !run.stdout.trim().is_empty()),
            "put words before the model",
        ),
    ];
    effects
        .into_iter()
        .find_map(|(has_happened, effect)| has_happened.then_some(effect))
}
