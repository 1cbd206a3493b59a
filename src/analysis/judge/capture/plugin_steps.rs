//! The events that a plugin of Beacon's should hand to the hook program, worked out from what the agent did.

use super::step::Step;
use crate::analysis::judge::case::Case;
use crate::analysis::judge::source::{Source, Window};
use crate::format::record::did::Call;
use crate::format::record::{Fate, Kind};

/// What the agent's output does not show. Only a record of the hook calls says how many there were.
const UNSEEN: [Kind; 6] = [
    Kind::HookWords,
    Kind::HookThought,
    Kind::HookStatus,
    Kind::HookRetry,
    Kind::HookError,
    Kind::HookEffect,
];

pub fn expected<'a>(case: &'a Case<'a>, hours: Option<Window>) -> Vec<Step<'a>> {
    let did = case.did;
    let of = |kind, session: &'a String| Source {
        session: Some(session),
        ..Source::of(kind)
    };
    let mut sources: Vec<Source<'a>> = did
        .sessions
        .keys()
        .map(|session| of(Kind::HookStart, session))
        .collect();
    for (index, prompt) in did.prompts.iter().enumerate() {
        sources.push(Source {
            prompt: Some((index, prompt)),
            ..of(Kind::HookPrompt, &prompt.session)
        });
    }
    for (index, turn) in did.turns.iter().enumerate() {
        sources.push(Source {
            turn: Some(turn),
            is_closing: did.is_closing(index),
            ..of(Kind::HookTurn, &turn.session)
        });
    }
    sources.extend(did.calls.iter().flat_map(|call| of_call(case, call)));

    let step = |required| {
        move |source| Step {
            source: Source {
                window: hours,
                ..source
            },
            required,
            rank: None,
        }
    };
    let unseen = did
        .turns
        .iter()
        .filter(|_| !case.knows_hook_calls())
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

fn of_call<'a>(case: &Case<'_>, call: &'a Call) -> Vec<Source<'a>> {
    // The agent waits for the plugin around a call, but not to tell of one that gave an error.
    let gave_error = call.fate != Fate::Succeeded && call.exit_code.is_none();
    let is_closing = gave_error && call.turn.is_some_and(|turn| case.did.is_closing(turn));
    let end = if call.fate.was_stopped() {
        Kind::HookDecision
    } else {
        Kind::HookAfter
    };
    vec![
        Source::of_call(Kind::HookBefore, call),
        Source {
            is_closing,
            ..Source::of_call(end, call)
        },
    ]
}
