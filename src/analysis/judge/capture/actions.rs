//! Decides whether an event's action is true of its source, whatever the action is called. A
//! *source* is the thing that the event reports, such as a telemetry record that the agent sent.
//!
//! Mappings give each known action a meaning, such as "a command ran". An action that no mapping
//! knows may mean whatever the known ones with the same first word mean. So `command.finished` is
//! a new name for a command, while `tool.used` is too vague for one, and `file.touched` is false.

use super::field_expectation::EventWithSource;
use crate::analysis::judge::event_source::{EventSource, SourceRoute};
use crate::format::record::json::BorrowedJson;
use crate::format::record::schema::action_family;
use crate::format::record::{CallOutcome, ReportedEventKind, ToolKind};
use crate::format::scenario::mapping::{ActionMeaning, MappingSet};

/// Returns what an action may mean. The list is empty if nothing is known even of its first word.
pub fn possible_meanings(mappings: &MappingSet, action: &str) -> Vec<ActionMeaning> {
    match mappings.meaning_of(action) {
        Some(meaning) => vec![meaning],
        None => mappings.meanings_in_family(action_family(action)),
    }
}

/// Whether an event with this action could stand beside a source's own, and count nothing twice.
pub fn can_be_added(mappings: &MappingSet, action: &str) -> bool {
    let meanings = possible_meanings(mappings, action);
    let is_new_action = mappings.meaning_of(action).is_none();
    !action.is_empty()
        && (meanings.is_empty()
            || meanings.iter().any(|meaning| meaning.can_be_added())
            // A new action about a call, such as `command.blocked`, is judged by its fields.
            || (is_new_action && !meanings.iter().any(|meaning| meaning.is_specific_call())))
}

/// Whether the event's action claims only what happened.
pub fn is_true_action(pair: EventWithSource<'_, '_>) -> bool {
    let mappings = pair.context.mappings;
    let action = pair.event.action();
    let meanings = possible_meanings(mappings, action);
    if meanings.is_empty() {
        return true;
    }
    let true_meanings = true_meanings(pair);
    meanings.iter().any(|meaning| {
        let is_new_action = mappings.meaning_of(action).is_none();
        let counts_twice =
            pair.source.route == SourceRoute::Added && !meaning.can_be_added() && !is_new_action;
        true_meanings.contains(meaning) && !counts_twice
    })
}

/// Whether a category fits the event. It must be the action's first word, or else a word that does
/// not name some other kind of event.
pub fn is_true_category(pair: EventWithSource<'_, '_>, category: &str) -> bool {
    if category == action_family(pair.event.action()) {
        return true;
    }
    let meanings = pair.context.mappings.meanings_in_family(category);
    let true_meanings = true_meanings(pair);
    let is_about_a_call =
        pair.source.tool().is_some() && !true_meanings.contains(&ActionMeaning::Note);
    let is_true = |meaning: &ActionMeaning| {
        true_meanings.contains(meaning) || (*meaning == ActionMeaning::Note && !is_about_a_call)
    };
    meanings.is_empty() || meanings.iter().any(is_true)
}

/// Returns the meaning that says which kind of call this tool makes, if there is one.
pub fn specific_meaning(tool_kind: ToolKind) -> Option<ActionMeaning> {
    match tool_kind {
        ToolKind::Shell => Some(ActionMeaning::Command),
        ToolKind::Read => Some(ActionMeaning::Read),
        ToolKind::Write | ToolKind::Edit | ToolKind::Delete => Some(ActionMeaning::Write),
        ToolKind::Mcp => Some(ActionMeaning::Mcp),
        ToolKind::Search | ToolKind::Fetch | ToolKind::Subagent | ToolKind::Other => None,
    }
}

/// Returns the meanings that are true of the event's source.
fn true_meanings(pair: EventWithSource<'_, '_>) -> Vec<ActionMeaning> {
    use {ActionMeaning as Meaning, ReportedEventKind as Kind};
    let source = pair.source;
    let mut meanings = match source.kind {
        Kind::Result | Kind::HookAfter | Kind::HookEffect => call_end_meanings(pair),
        Kind::Repeat if source.tool().is_some() => {
            let mut meanings = call_end_meanings(pair);
            meanings.extend([Meaning::Note, Meaning::Call, Meaning::Completion]);
            meanings
        }
        Kind::Decision | Kind::HookDecision => match source.was_allowed() {
            Some(true) => vec![Meaning::Allowed],
            Some(false) => vec![Meaning::Denied],
            None => vec![Meaning::Question],
        },
        Kind::Prompt | Kind::HookPrompt => vec![Meaning::Prompt],
        Kind::Start | Kind::HookStart => vec![Meaning::Start],
        Kind::HookEnd => vec![Meaning::End],
        Kind::HookBefore => vec![Meaning::Call],
        Kind::HookPermission => vec![Meaning::Question],
        Kind::Request | Kind::HookTurn => {
            vec![
                Meaning::Turn,
                Meaning::Tokens,
                Meaning::Answer,
                Meaning::Note,
            ]
        }
        Kind::Activity => vec![Meaning::Note, Meaning::Answer, Meaning::Thought],
        Kind::HookWords => vec![Meaning::Answer],
        Kind::HookThought => vec![Meaning::Thought],
        Kind::HookAnswer => vec![
            Meaning::Completion,
            Meaning::Answer,
            Meaning::Turn,
            Meaning::Note,
        ],
        Kind::Error | Kind::HookError | Kind::HookRetry => vec![Meaning::Error],
        Kind::Status | Kind::HookStatus => vec![Meaning::Status, Meaning::Note],
        Kind::Connection => vec![Meaning::Connection],
        Kind::Tokens => vec![Meaning::Tokens],
        Kind::Cost => vec![Meaning::Cost],
        Kind::Metric | Kind::Span | Kind::OtherService | Kind::Repeat => vec![Meaning::Note],
        Kind::HookSubagentStart => vec![Meaning::SubagentStart],
        Kind::HookSubagentStop => vec![Meaning::SubagentStop],
        Kind::Install => vec![Meaning::Endpoint],
    };

    // A sync reports both ends of a call. Either may be the one that says it is an MCP call.
    let is_mcp_call = source.tool().is_some_and(|tool| tool.kind == ToolKind::Mcp);
    if source.route == SourceRoute::Sync && is_mcp_call {
        if source.kind == Kind::HookBefore {
            meanings.push(Meaning::Mcp);
        } else if !source.is_failed_call_end() {
            meanings.push(Meaning::Completion);
        }
    }

    // The source's own event says what happened, so a further one need not.
    if source.route == SourceRoute::Added {
        meanings.push(Meaning::Note);
        if source.kind == Kind::HookSubagentStop {
            meanings.push(Meaning::Answer);
        }
    }
    meanings
}

/// Returns the meanings that are true of the end of a tool call.
fn call_end_meanings(pair: EventWithSource<'_, '_>) -> Vec<ActionMeaning> {
    let source = pair.source;
    let has_failed = source.is_failed_call_end();
    // A session file has a result even for a call that never ran.
    let has_run = source.call.is_some_and(|call| call.outcome.was_executed());
    if source.route == SourceRoute::Sync && has_failed && !has_run {
        return vec![ActionMeaning::FailedCall, ActionMeaning::Denied];
    }
    if has_failed && must_show_failure_in_action(source) && !shows_failure_in_fields(pair) {
        return vec![ActionMeaning::FailedCall];
    }

    let tool_kind = source.tool().map(|tool| tool.kind).unwrap_or_default();
    let mut meanings = match specific_meaning(tool_kind) {
        Some(meaning) => vec![meaning],
        None => vec![ActionMeaning::Call, ActionMeaning::Completion],
    };
    if tool_kind == ToolKind::Search {
        meanings.push(ActionMeaning::Read);
    }
    let is_unfinished = source
        .call
        .is_some_and(|call| call.outcome == CallOutcome::Unfinished);
    if has_failed || is_unfinished {
        meanings.push(ActionMeaning::FailedCall);
    }
    meanings
}

/// Whether no field is required to show that the call failed, as for a hook without an exit code.
fn must_show_failure_in_action(source: &EventSource<'_>) -> bool {
    source.kind == ReportedEventKind::HookAfter && source.reported_exit_code().is_none()
}

pub fn shows_failure_in_fields(pair: EventWithSource<'_, '_>) -> bool {
    has_nonzero_exit_code(pair) || pair.event.is_populated("error.type")
}

pub fn has_nonzero_exit_code(pair: EventWithSource<'_, '_>) -> bool {
    let exit_code = pair.event.get_path("command.exit_code");
    exit_code.is_some_and(|code| !matches!(code, BorrowedJson::Int(0) | BorrowedJson::Null))
}

/// Whether the event's action says that a call failed.
pub fn is_failure_action(pair: EventWithSource<'_, '_>) -> bool {
    pair.context.mappings.meaning_of(pair.event.action()) == Some(ActionMeaning::FailedCall)
}
