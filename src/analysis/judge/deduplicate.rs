//! Recognises an event that repeats an earlier report of the same agent action.
//!
//! Beacon can log one action twice, for example under two harness (agent) names. Beacon's own log
//! readers count such a pair once, so we do the same when a scenario expects a certain number of
//! events. The mappings say which actions that is done for, and which fields must be equal.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher};

use jiff::{SignedDuration, Timestamp};

use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::mapping::{
    DeduplicationRule, LogLineRule, MappedConvention, MappingSet,
};

/// What is remembered of an event that was not a repeat.
struct CountedEventReport {
    time: Timestamp,
    /// The harness name, in lower case.
    harness: String,
    /// The id of the tool call. Empty if the event has none.
    call_id: String,
}

/// Remembers the events with one action that it is shown, in order to recognise repeats of them.
pub struct EventDeduplicator {
    /// `None` for an action that is never deduplicated.
    rule: Option<DeduplicationRule>,
    /// The key is a hash of the rule's identity fields, because their values can be long.
    reports_by_identity: HashMap<u64, Vec<CountedEventReport>>,
}

impl EventDeduplicator {
    pub fn for_action(action: &str, mappings: &MappingSet) -> Self {
        let mut last_rule = None;
        for mapping in mappings.other_mappings() {
            if let MappedConvention::LogLine(LogLineRule::Deduplication(rule)) = &mapping.convention
                && rule.actions.iter().any(|named| named == action)
            {
                last_rule = Some(rule);
            }
        }
        Self {
            rule: last_rule.cloned(),
            reports_by_identity: HashMap::new(),
        }
    }

    /// Returns whether `event` repeats an earlier event, and remembers it if it does not.
    ///
    /// A repeat has the same identity fields and nearly the same time, and either comes from
    /// another harness or has the same call id. An event with no time or session is never a repeat.
    pub fn check_and_remember_repeat(&mut self, event: &LoggedEvent<'_>) -> bool {
        let Some(rule) = &self.rule else {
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
        let mut hasher = self.reports_by_identity.hasher().build_hasher();
        for path in &rule.identity_paths {
            event.text(path).hash(&mut hasher);
        }
        let earlier_reports = self.reports_by_identity.entry(hasher.finish()).or_default();
        let max_time_difference = SignedDuration::from_secs(rule.within_seconds.into());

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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::format::record::json::set_at_path;

    /// Returns an event that `harness` logged at this second of a fixed minute.
    fn command_event(harness: &str, second: u32) -> Value {
        json!({
            "timestamp": format!("2026-01-01T00:00:{second:02}Z"),
            "event": { "action": "command.executed" },
            "session": { "id": "session-1" },
            "harness": { "name": harness },
            "command": { "command": "ls" },
        })
    }

    fn with_field(mut event: Value, path: &str, value: &str) -> Value {
        set_at_path(&mut event, path, value.into());
        event
    }

    /// Whether the last of `events` is taken for a repeat of an earlier one.
    fn is_last_a_repeat(events: &[Value]) -> bool {
        let action = events[0]["event"]["action"].as_str().unwrap();
        let mut deduplicator = EventDeduplicator::for_action(action, MappingSet::shipped());
        let mut is_repeat = false;
        for event in events {
            let line = event.to_string();
            is_repeat = deduplicator.check_and_remember_repeat(&LoggedEvent::parse(&line).unwrap());
        }
        is_repeat
    }

    #[test]
    fn another_harness_repeats_an_event_within_two_seconds() {
        assert!(is_last_a_repeat(&[
            command_event("a", 5),
            command_event("b", 7)
        ]));
        assert!(is_last_a_repeat(&[
            command_event("a", 5),
            command_event("b", 3)
        ]));
        assert!(!is_last_a_repeat(&[
            command_event("a", 5),
            command_event("b", 8)
        ]));
        assert!(!is_last_a_repeat(&[
            command_event("a", 5),
            command_event("b", 2)
        ]));
    }

    #[test]
    fn the_window_depends_on_the_action() {
        let is_repeat_after = |action: &str, seconds: u32| {
            let events = [command_event("a", 0), command_event("b", seconds)];
            is_last_a_repeat(&events.map(|event| with_field(event, "event.action", action)))
        };
        assert!(is_repeat_after("tool.completed", 10));
        assert!(!is_repeat_after("tool.completed", 11));
        assert!(!is_repeat_after("prompt.submitted", 0));
    }

    #[test]
    fn the_same_harness_repeats_an_event_only_with_the_same_call_id() {
        let call = |id: &str| with_field(command_event("a", 0), "gen_ai.tool.call.id", id);
        assert!(is_last_a_repeat(&[call("1"), call("1")]));
        assert!(!is_last_a_repeat(&[call("1"), call("2")]));
        assert!(!is_last_a_repeat(&[
            command_event("a", 0),
            command_event("A", 0)
        ]));
    }

    #[test]
    fn an_event_with_another_session_command_or_path_is_not_a_repeat() {
        for path in ["session.id", "command.command", "file.path", "tool.name"] {
            let changed = with_field(command_event("b", 0), path, "other");
            assert!(
                !is_last_a_repeat(&[command_event("a", 0), changed]),
                "{path}"
            );
        }
    }

    #[test]
    fn events_without_a_session_or_a_time_are_not_repeats() {
        for path in ["session.id", "timestamp"] {
            let events = [command_event("a", 0), command_event("b", 0)];
            assert!(
                !is_last_a_repeat(&events.map(|event| with_field(event, path, ""))),
                "{path}"
            );
        }
    }

    #[test]
    fn a_repeat_does_not_extend_the_window() {
        let events = [
            command_event("a", 0),
            command_event("b", 2),
            command_event("c", 4),
        ];
        assert!(!is_last_a_repeat(&events));
    }
}
