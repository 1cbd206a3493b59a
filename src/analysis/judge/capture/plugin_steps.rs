//! The events that a plugin of Beacon's should hand to the hook program, worked out from what the agent did.

use super::expected_step::ExpectedHookStep;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::{EventSource, TimeWindow};
use crate::format::record::did::DidCall;
use crate::format::record::{CallOutcome, ReportedEventKind};

/// What the agent's output does not show. Only a record of the hook calls says how many there were.
const UNSEEN: [ReportedEventKind; 6] = [
    ReportedEventKind::HookWords,
    ReportedEventKind::HookThought,
    ReportedEventKind::HookStatus,
    ReportedEventKind::HookRetry,
    ReportedEventKind::HookError,
    ReportedEventKind::HookEffect,
];

pub fn expected_plugin_steps<'a>(
    case: &'a JudgeContext<'a>,
    hours: Option<TimeWindow>,
) -> Vec<ExpectedHookStep<'a>> {
    let did = case.did;
    let of = |kind, session: &'a String| EventSource {
        session: Some(session),
        ..EventSource::from_kind(kind)
    };
    let mut sources: Vec<EventSource<'a>> = did
        .sessions
        .keys()
        .map(|session| of(ReportedEventKind::HookStart, session))
        .collect();
    for (index, prompt) in did.prompts.iter().enumerate() {
        sources.push(EventSource {
            prompt: Some((index, prompt)),
            ..of(ReportedEventKind::HookPrompt, &prompt.session)
        });
    }
    for (index, turn) in did.turns.iter().enumerate() {
        sources.push(EventSource {
            turn: Some(turn),
            is_at_session_end: did.is_closing_turn(index),
            ..of(ReportedEventKind::HookTurn, &turn.session)
        });
    }
    sources.extend(did.calls.iter().flat_map(|call| of_call(case, call)));

    let step = |required| {
        move |source| ExpectedHookStep {
            source: EventSource {
                window: hours,
                ..source
            },
            required,
            order_in_session: None,
        }
    };
    let unseen = did
        .turns
        .iter()
        .filter(|_| !case.has_all_hook_calls())
        .flat_map(|turn| {
            UNSEEN
                .repeat(2)
                .into_iter()
                .map(|kind| of(kind, &turn.session))
        });
    sources
        .into_iter()
        .map(step(true))
        .chain(unseen.map(step(false)))
        .collect()
}

fn of_call<'a>(case: &JudgeContext<'_>, call: &'a DidCall) -> Vec<EventSource<'a>> {
    // The agent waits for the plugin around a call, but not to tell of one that gave an error.
    let gave_error = call.outcome != CallOutcome::Succeeded && call.exit_code.is_none();
    let is_closing = gave_error
        && call
            .turn_index
            .is_some_and(|turn| case.did.is_closing_turn(turn));
    let end = if call.outcome.was_denied_or_unanswered() {
        ReportedEventKind::HookDecision
    } else {
        ReportedEventKind::HookAfter
    };
    vec![
        EventSource::from_call(ReportedEventKind::HookBefore, call),
        EventSource {
            is_at_session_end: is_closing,
            ..EventSource::from_call(end, call)
        },
    ]
}
