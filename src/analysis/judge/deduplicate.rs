//! Counting one action once when two harnesses reported it, as Beacon's readers do.

use std::collections::HashMap;
use std::hash::BuildHasher;

use jiff::{SignedDuration, Timestamp};

use crate::format::record::logged::LoggedEvent;

const IDENTITY: [&str; 7] = [
    "session.id",
    "message",
    "command.command",
    "tool.name",
    "tool.command",
    "file.path",
    "prompt.text",
];

/// A report that was counted.
struct CountedEventReport {
    time: Timestamp,
    harness: String,
    call_id: String,
}

/// Remembers the reports that were counted.
#[derive(Default)]
pub struct EventDeduplicator {
    /// By a hash of the identity, since commands can be long.
    kept: HashMap<u64, Vec<CountedEventReport>>,
}

impl EventDeduplicator {
    /// Whether the event is another report of one seen before. If not, it is remembered.
    pub fn check_and_remember_repeat(&mut self, event: &LoggedEvent<'_>) -> bool {
        let window = SignedDuration::from_secs(match event.action() {
            "tool.completed" => 10,
            "command.executed" | "file.read" | "file.modified" | "mcp.tool_invoked"
            | "tool.invoked" | "tool.failed" => 2,
            _ => return false,
        });
        let Some(time) = event.time().filter(|_| !event.session().is_empty()) else {
            return false;
        };
        let (harness, call_id) = (
            event.harness().to_lowercase(),
            event.text("gen_ai.tool.call.id"),
        );
        let identity = self
            .kept
            .hasher()
            .hash_one(IDENTITY.map(|path| event.text(path)));
        let alike = self.kept.entry(identity).or_default();
        let repeat = alike.iter().any(|kept| {
            kept.time.duration_since(time).abs() <= window
                && (kept.harness != harness || (!call_id.is_empty() && kept.call_id == call_id))
        });
        if !repeat {
            alike.push(CountedEventReport {
                time,
                harness,
                call_id: call_id.to_owned(),
            });
        }
        repeat
    }
}
