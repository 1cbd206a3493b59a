//! Recognises an event that repeats an earlier report of the same agent action.
//!
//! Beacon can log one action twice, for example under two harness (agent) names. Beacon's own log
//! readers count such a pair once, so expectations that count events do the same.

use std::collections::HashMap;
use std::hash::BuildHasher;

use jiff::{SignedDuration, Timestamp};

use crate::format::record::logged::LoggedEvent;

/// The fields that must all be equal for two events to report the same action.
const IDENTITY_FIELDS: [&str; 7] = [
    "session.id",
    "message",
    "command.command",
    "tool.name",
    "tool.command",
    "file.path",
    "prompt.text",
];

/// What is remembered of an event that was not a repeat.
struct CountedEventReport {
    time: Timestamp,
    /// The harness name, in lower case.
    harness: String,
    /// The id of the tool call. Empty if the event has none.
    call_id: String,
}

/// Remembers the events that it is shown, in order to recognise repeats of them.
#[derive(Default)]
pub struct EventDeduplicator {
    /// The key is a hash of the [`IDENTITY_FIELDS`], because their values can be long.
    reports_by_identity: HashMap<u64, Vec<CountedEventReport>>,
}

impl EventDeduplicator {
    /// Returns whether `event` repeats an earlier event, and remembers it if it does not.
    ///
    /// A repeat has the same identity fields and nearly the same time, and either comes from
    /// another harness or has the same call id. An event with no time or session is never a repeat.
    pub fn check_and_remember_repeat(&mut self, event: &LoggedEvent<'_>) -> bool {
        let Some(max_time_difference) = repeat_window(event.action()) else {
            return false;
        };
        let Some(time) = event.time() else {
            return false;
        };
        if event.session().is_empty() {
            return false;
        }

        let harness = event.harness().to_lowercase();
        let call_id = event.text("gen_ai.tool.call.id");
        let identity = IDENTITY_FIELDS.map(|path| event.text(path));
        let identity_hash = self.reports_by_identity.hasher().hash_one(identity);
        let earlier_reports = self.reports_by_identity.entry(identity_hash).or_default();

        let is_repeat = earlier_reports.iter().any(|earlier| {
            if earlier.time.duration_since(time).abs() > max_time_difference {
                return false;
            }
            let is_same_call = !call_id.is_empty() && earlier.call_id == call_id;
            earlier.harness != harness || is_same_call
        });
        if !is_repeat {
            earlier_reports.push(CountedEventReport {
                time,
                harness,
                call_id: call_id.to_owned(),
            });
        }
        is_repeat
    }
}

/// Returns how much the times of two reports of this action may differ for them to count as one.
/// Returns `None` for an action that is never deduplicated.
fn repeat_window(action: &str) -> Option<SignedDuration> {
    match action {
        "tool.completed" => Some(SignedDuration::from_secs(10)),
        "command.executed" | "file.read" | "file.modified" | "mcp.tool_invoked"
        | "tool.invoked" | "tool.failed" => Some(SignedDuration::from_secs(2)),
        _ => None,
    }
}
