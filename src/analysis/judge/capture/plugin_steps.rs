//! Works out which events the hooks should log for an agent in which Beacon installs a plugin. The
//! plugin listens to the agent's own events, and passes each one to Beacon's hook program.
//!
//! OpenCode is such an agent. Each event that should be logged is a *step*, and the step's *source*
//! holds what is known about it. A *turn* is one response of the model.

use super::expected_step::ExpectedHookStep;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::{EventSource, TimeWindow};
use crate::format::record::did::{DidCall, DidTurn};
use crate::format::record::{CallOutcome, DidRecord, ReportedEventKind};

/// The kinds of event that the agent's output does not show. Only a recording of the hook calls
/// says how many there were.
const UNOBSERVED_KINDS: [ReportedEventKind; 6] = [
    ReportedEventKind::HookWords,
    ReportedEventKind::HookThought,
    ReportedEventKind::HookStatus,
    ReportedEventKind::HookRetry,
    ReportedEventKind::HookError,
    ReportedEventKind::HookEffect,
];

/// How many events of each unobserved kind are allowed for each turn of the model, when the hook
/// calls were not recorded.
const UNOBSERVED_EVENTS_PER_TURN: usize = 2;

/// Returns the steps that the plugin must or may report. `window` is the period in which all of
/// their events must be logged.
pub fn expected_plugin_steps<'a>(
    context: &'a JudgeContext<'a>,
    window: Option<TimeWindow>,
) -> Vec<ExpectedHookStep<'a>> {
    let mut steps = Vec::new();
    for source in required_sources(context.did) {
        steps.push(ExpectedHookStep::unordered(source, true));
    }

    if !context.has_all_hook_calls() {
        for turn in &context.did.turns {
            for kind in UNOBSERVED_KINDS.repeat(UNOBSERVED_EVENTS_PER_TURN) {
                let source = session_source(kind, &turn.session);
                steps.push(ExpectedHookStep::unordered(source, false));
            }
        }
    }

    for step in &mut steps {
        step.source.window = window;
    }
    steps
}

/// Returns a source for the start of each session, each prompt, each turn of the model, and both
/// ends of each tool call.
fn required_sources(did: &DidRecord) -> Vec<EventSource<'_>> {
    let mut sources = Vec::new();
    for session in did.sessions.keys() {
        sources.push(session_source(ReportedEventKind::HookStart, session));
    }
    for (index, prompt) in did.prompts.iter().enumerate() {
        sources.push(EventSource {
            prompt: Some((index, prompt)),
            ..session_source(ReportedEventKind::HookPrompt, &prompt.session)
        });
    }
    for (index, turn) in did.turns.iter().enumerate() {
        sources.push(EventSource {
            turn: Some(turn),
            is_at_session_end: may_be_queued_at_exit(did, index, turn),
            ..session_source(ReportedEventKind::HookTurn, &turn.session)
        });
    }
    for call in &did.calls {
        sources.push(EventSource::from_call(ReportedEventKind::HookBefore, call));
        sources.push(call_end_source(did, call));
    }
    sources
}

/// Whether the plugin may still have had the end of this turn in its queue when the agent exited.
/// The agent waits for that queue after each call, so a turn with calls is passed on at once,
/// unless it is held up by calls that ended in an error.
fn may_be_queued_at_exit(did: &DidRecord, turn_index: usize, turn: &DidTurn) -> bool {
    let is_failed_call_of_turn =
        |call: &DidCall| call.turn_index == Some(turn_index) && has_ended_in_error(call);
    turn.subagent.is_none()
        && did.is_closing_turn(turn_index)
        && (!turn.has_calls || did.calls.iter().any(is_failed_call_of_turn))
}

fn has_ended_in_error(call: &DidCall) -> bool {
    call.outcome != CallOutcome::Succeeded && call.exit_code.is_none()
}

fn session_source(kind: ReportedEventKind, session: &str) -> EventSource<'_> {
    EventSource {
        session: Some(session),
        ..EventSource::from_kind(kind)
    }
}

/// Returns the source for the end of a call, which is a decision if the call was not allowed.
fn call_end_source<'a>(did: &DidRecord, call: &'a DidCall) -> EventSource<'a> {
    let kind = if call.outcome.was_denied_or_unanswered() {
        ReportedEventKind::HookDecision
    } else {
        ReportedEventKind::HookAfter
    };
    // The agent normally waits for the plugin before and after a call, but not when the call ends
    // in an error. If no other call follows, the agent may exit before that error is logged. The
    // flag lets a known gap (a documented fault) excuse just this loss, as `moment: closing`.
    let is_at_session_end = has_ended_in_error(call)
        && call
            .turn_index
            .is_some_and(|turn_index| did.is_closing_turn(turn_index));
    EventSource {
        is_at_session_end,
        ..EventSource::from_call(kind, call)
    }
}
