//! Codex's hooks, which are commands that it runs at fixed points of a session.
//!
//! Codex runs a hook only after its user has trusted it. Until then it skips the hook silently, so
//! most runs have no calls of the hooks that Beacon installed.

use crate::agent::parse_helpers::{non_empty_text, text_or_empty};
use crate::format::record::ReportedEventKind;
use crate::format::record::hook::{HookPayload, HookRun};
use crate::format::record::json::parse_lenient_json;

/// Interprets the JSON that Codex gave to a hook. Input that is not valid JSON is read as an
/// unknown event with no fields.
pub fn parse_hook_run(run: &HookRun) -> HookPayload {
    let input = parse_lenient_json(&run.input).unwrap_or_default();
    let event_name = text_or_empty(&input["hook_event_name"]);
    let answer = non_empty_text(&input["last_assistant_message"]);
    let kind = match event_name.as_str() {
        "SessionStart" => Some(ReportedEventKind::HookStart),
        // The telemetry reports the end of an answer, so this hook adds only the model's text.
        "Stop" if answer.is_some() => Some(ReportedEventKind::HookWords),
        _ => None,
    };

    HookPayload {
        kind,
        name: event_name,
        session: non_empty_text(&input["session_id"]),
        directory: non_empty_text(&input["cwd"]),
        model: non_empty_text(&input["model"]),
        answer,
        ..HookPayload::default()
    }
}
