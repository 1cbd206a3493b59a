//! The reference collector's log for an agent that is only a file. We cannot read what such an agent
//! sends, so the log repeats what the model saw. The run then tests the file and the scenario.

use strum::IntoEnumIterator;

use super::event::{ReferenceEvent, action_of_result};
use crate::agent::Agent;
use crate::format::record::did::{DidCall, RunFileLine};
use crate::format::record::schema::action_family;
use crate::format::record::sent::SentCall;
use crate::format::record::{CallOutcome, DidRecord, UsageMeasure};
use crate::store::TRANSCRIPT;

/// The model is not told the id of a session.
const SESSION_ID: &str = "reference";

/// Returns an event for each prompt, call and turn in a transcript. `base_event` makes an event with
/// a given message.
pub(super) fn events_from_transcript(
    agent: &dyn Agent,
    transcript: &str,
    base_event: impl Fn(&str) -> ReferenceEvent,
) -> Vec<ReferenceEvent> {
    let mut did = DidRecord::default();
    for (line, text) in transcript.lines().enumerate() {
        let location = RunFileLine {
            file: TRANSCRIPT,
            line,
        };
        did.add_line(
            location,
            agent.parse_transcript_line(text).unwrap_or_default(),
        );
    }
    let new_event = |action: &str, message: &str| {
        let mut event = base_event(message);
        event.set("event.action", action);
        event.set("event.category", action_family(action));
        event.set("session.id", SESSION_ID);
        event
    };

    let mut events_by_line = Vec::new();
    for prompt in &did.prompts {
        let mut event = new_event("prompt.submitted", "A prompt was submitted");
        event.set_redacted("prompt.text", prompt.text.as_deref());
        events_by_line.push((prompt.location, event));
    }
    for call in did.calls.iter().filter(|call| call.outcome.was_executed()) {
        let mut event = new_event(action_of_result(call.tool.kind), "A call has ended");
        event.set_call_fields(&describe_call(call));
        events_by_line.push((Some(call.location), event));
    }
    events_by_line.sort_by_key(|(location, _)| *location);

    let mut events = Vec::from_iter(events_by_line.into_iter().map(|(_, event)| event));
    for turn in &did.turns {
        let mut event = new_event("agent.response.completed", "The model has responded");
        for measure in UsageMeasure::iter() {
            event.set_usage(measure, turn.usage.get(measure));
        }
        events.push(event);
    }
    events
}

fn describe_call(call: &DidCall) -> SentCall {
    SentCall {
        id: Some(call.id.clone()),
        tool: call.tool.clone(),
        failed: Some(call.outcome == CallOutcome::Failed),
        exit_code: call.exit_code,
        ..SentCall::default()
    }
}
