//! Claude Code's hooks: how its settings name them, what they are given, and what their answers mean.

use regex::Regex;
use serde_json::Value;

use super::tools::parse_tool_use;
use crate::agent::beacon_integration::InstalledHook;
use crate::format::record::ReportedEventKind;
use crate::format::record::hook::{HookPayload, HookRun};
use crate::format::record::json::{array_items, parse_lenient_json};

/// The exit code with which a hook stops what it was called for.
const BLOCKS: i32 = 2;

pub fn hook_event_kind(name: &str) -> Option<ReportedEventKind> {
    Some(match name {
        "SessionStart" => ReportedEventKind::HookStart,
        "UserPromptSubmit" => ReportedEventKind::HookPrompt,
        "PreToolUse" => ReportedEventKind::HookBefore,
        "PermissionRequest" => ReportedEventKind::HookPermission,
        "PostToolUse" | "PostToolUseFailure" => ReportedEventKind::HookAfter,
        "Stop" => ReportedEventKind::HookAnswer,
        "SubagentStart" => ReportedEventKind::HookSubagentStart,
        "SubagentStop" => ReportedEventKind::HookSubagentStop,
        "SessionEnd" => ReportedEventKind::HookEnd,
        _ => return None,
    })
}

pub fn hooks_in_settings(settings: &Value) -> Vec<InstalledHook> {
    let mut found = Vec::new();
    for (name, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for group in array_items(groups) {
            let matcher = group["matcher"]
                .as_str()
                .filter(|matcher| !["", "*"].contains(matcher));
            let commands = array_items(&group["hooks"])
                .iter()
                .filter_map(|hook| hook["command"].as_str());
            found.extend(
                commands
                    .filter(|command| command.contains("beacon"))
                    .map(|command| InstalledHook {
                        event_name: name.clone(),
                        matcher: matcher.map(str::to_owned),
                        command: command.to_owned(),
                    }),
            );
        }
    }
    found
}

/// A matcher of plain words is a list of names, and any other is a regular expression.
pub fn would_run_hook(hook: &InstalledHook, call: &HookRun) -> bool {
    let input = parse_lenient_json(&call.input).unwrap_or_default();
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
    input["hook_event_name"] == *hook.event_name
        && hook.matcher.as_ref().zip(subject).is_none_or(matches)
}

pub fn parse_hook_run(run: &HookRun) -> HookPayload {
    let input = parse_lenient_json(&run.input).unwrap_or_default();
    let text = |key: &str| input[key].as_str().map(str::to_owned);
    let name = text("hook_event_name").unwrap_or_default();
    HookPayload {
        kind: hook_event_kind(&name),
        session: text("session_id"),
        directory: text("cwd"),
        call_id: text("tool_use_id"),
        call: text("tool_name").map(|tool| {
            (
                parse_tool_use(&tool, &input["tool_input"]),
                input["tool_input"].clone(),
            )
        }),
        failed: name == "PostToolUseFailure",
        original_file_content: input["tool_response"]
            .get("originalFile")
            .map(|file| file.as_str().unwrap_or_default().to_owned()),
        prompt: text("prompt"),
        subagent: text("agent_id").map(|id| (id, text("agent_type").unwrap_or_default())),
        effect_on_agent: interference(run, hook_event_kind(&name)),
        name,
        ..HookPayload::default()
    }
}

fn interference(run: &HookRun, kind: Option<ReportedEventKind>) -> Option<&'static str> {
    let answer = parse_lenient_json(&run.stdout).unwrap_or_default();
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
        Some(
            ReportedEventKind::HookStart
                | ReportedEventKind::HookAfter
                | ReportedEventKind::HookSubagentStart
                | ReportedEventKind::HookEnd
        )
    );
    // What these two print is put before the model.
    let speaks_to_model = matches!(
        kind,
        Some(ReportedEventKind::HookStart | ReportedEventKind::HookPrompt)
    ) && !answer.is_object();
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
