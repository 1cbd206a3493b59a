//! Counts the logged events that match one of a scenario's expectations, and explains why an
//! expectation is not met. An *expectation* describes an event by its action and further
//! conditions, and says how many such events Beacon's log must have.
//!
//! Events are observed one at a time, so the log is never held in memory.

use std::collections::{BTreeMap, HashSet};

use super::deduplicate::EventDeduplicator;
use super::expectation_condition::ExpectationCondition;
use super::ledger::findings::{CitedOccurrences, MAX_EXAMPLES};
use crate::base::text::pluralize;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::EventExpectation;
use crate::format::scenario::mapping::MappingSet;
use crate::store::LOG;
use crate::store::verdict::EvidenceCitation;

/// The explanation of why an expectation is not met.
pub struct ExpectationMiss {
    pub summary: String,
    pub evidence: Vec<EvidenceCitation>,
}

/// Tracks whether the events observed so far meet one expectation.
pub struct ExpectationMatcher {
    /// The expectation, with its placeholders filled in.
    pub expectation: EventExpectation,
    conditions: Vec<ExpectationCondition>,
    /// The ids of the sessions in which the expectation's `after` action has been logged.
    sessions_with_prerequisite: HashSet<String>,
    deduplicator: EventDeduplicator,
    matches: CitedOccurrences,
    /// The line numbers of the matches. They are stored only if the expectation has a maximum, or
    /// a minimum above 1.
    matched_lines: Vec<usize>,
    /// How many matching events were not counted because they repeat another.
    repeat_count: usize,
    /// How many events had the expected action, whether or not they met the conditions.
    pub events_with_action: usize,
    /// For each of `conditions`, how many events with the expected action failed it.
    mismatch_counts: Vec<usize>,
    /// Explains the event that came closest to matching, which is the one that failed the fewest
    /// conditions. There is one citation for each condition that it failed.
    closest_mismatch: Option<Vec<EvidenceCitation>>,
    /// Events that meet every condition but have the wrong action. Each such action maps to the
    /// line of its first event.
    lines_by_other_action: BTreeMap<String, usize>,
}

impl ExpectationMatcher {
    pub fn new(expectation: &EventExpectation, mappings: &MappingSet) -> Self {
        let conditions = ExpectationCondition::list_for(expectation);
        Self {
            expectation: expectation.clone(),
            mismatch_counts: vec![0; conditions.len()],
            conditions,
            sessions_with_prerequisite: HashSet::new(),
            deduplicator: EventDeduplicator::for_action(&expectation.action, mappings),
            matches: CitedOccurrences::default(),
            matched_lines: Vec::new(),
            repeat_count: 0,
            events_with_action: 0,
            closest_mismatch: None,
            lines_by_other_action: BTreeMap::new(),
        }
    }

    /// Returns how many events have matched. Repeated reports of one action normally count once.
    /// They may count separately after further matches can no longer change whether the expectation
    /// is met.
    pub fn match_count(&self) -> usize {
        self.matches.count
    }

    /// Whether the number of matches is within the expectation's minimum and maximum.
    pub fn is_met(&self) -> bool {
        self.has_enough_matches() && !self.has_too_many_matches()
    }

    fn has_enough_matches(&self) -> bool {
        self.matches.count as u64 >= self.expectation.min_matches()
    }

    fn has_too_many_matches(&self) -> bool {
        self.expectation
            .max_count
            .is_some_and(|max_count| self.matches.count as u64 > max_count)
    }

    /// Whether `event` would match if it were observed next. Nothing is recorded.
    pub fn accepts(&self, event: &LoggedEvent<'_>) -> bool {
        event.action() == self.expectation.action && self.are_conditions_met(event)
    }

    fn are_conditions_met(&self, event: &LoggedEvent<'_>) -> bool {
        self.conditions
            .iter()
            .all(|condition| condition.is_met_by(event, &self.sessions_with_prerequisite))
    }

    /// Takes the next event of the log into account. Events must be observed in the log's order.
    /// Near misses are noted only while there are too few matches, because they serve only to
    /// explain that.
    pub fn observe_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        let action = event.action();
        if action == self.expectation.action {
            self.events_with_action += 1;
            if self.are_conditions_met(event) {
                self.record_match(line, event);
            } else if !self.has_enough_matches() {
                self.record_mismatch(line, event);
            }
        } else if !self.has_enough_matches() {
            self.record_if_only_action_differs(line, event);
        }

        // This comes last, so that an event cannot be its own prerequisite.
        if self.expectation.after.as_deref() == Some(action) && !event.session().is_empty() {
            self.sessions_with_prerequisite
                .insert(event.session().to_owned());
        }
    }

    /// Counts a matching event, unless it repeats an earlier one.
    fn record_match(&mut self, line: usize, event: &LoggedEvent<'_>) {
        let has_maximum = self.expectation.max_count.is_some();

        // Once more matches cannot change the result, the deduplicator need not remember them.
        let is_result_final =
            self.has_too_many_matches() || (self.has_enough_matches() && !has_maximum);
        if !is_result_final && self.deduplicator.check_and_remember_repeat(event) {
            self.repeat_count += 1;
            return;
        }

        self.matches
            .add(|| EvidenceCitation::at_line(LOG, line, ""));
        if has_maximum || self.expectation.min_matches() > 1 {
            self.matched_lines.push(line);
        }
    }

    /// Notes which conditions an event with the expected action fails, to explain a miss later.
    fn record_mismatch(&mut self, line: usize, event: &LoggedEvent<'_>) {
        let mut failed_conditions = Vec::new();
        for (condition, mismatch_count) in self.conditions.iter().zip(&mut self.mismatch_counts) {
            if !condition.is_met_by(event, &self.sessions_with_prerequisite) {
                *mismatch_count += 1;
                failed_conditions.push(condition);
            }
        }

        let is_closest_so_far = self
            .closest_mismatch
            .as_ref()
            .is_none_or(|closest| failed_conditions.len() < closest.len());
        if is_closest_so_far {
            let citations = failed_conditions
                .iter()
                .map(|condition| condition.explain_mismatch(line, event));
            self.closest_mismatch = Some(citations.collect());
        }
    }

    /// Notes an event that has another action but meets every condition, because Beacon may have
    /// logged the expected event under the wrong action.
    fn record_if_only_action_differs(&mut self, line: usize, event: &LoggedEvent<'_>) {
        if self.lines_by_other_action.len() >= MAX_EXAMPLES {
            return;
        }
        // With no condition on its content, any event would qualify.
        let has_content_condition = self
            .conditions
            .iter()
            .any(ExpectationCondition::is_about_content);

        let action = event.action();
        if has_content_condition
            && !self.lines_by_other_action.contains_key(action)
            && self.are_conditions_met(event)
        {
            self.lines_by_other_action.insert(action.to_owned(), line);
        }
    }

    /// Counts two matches as one for each pair of log lines that are known to report the same
    /// action. Call this once, after the last event has been observed.
    pub fn discount_duplicates(&mut self, duplicate_line_pairs: &[[usize; 2]]) {
        let matched_lines: HashSet<&usize> = self.matched_lines.iter().collect();
        // A line that repeats several others is discounted only once.
        let duplicate_lines: HashSet<usize> = duplicate_line_pairs
            .iter()
            .filter(|pair| pair.iter().all(|line| matched_lines.contains(line)))
            .map(|[duplicate, _]| *duplicate)
            .collect();
        let duplicate_count = duplicate_lines.len();
        self.matches.count -= duplicate_count;
        self.repeat_count += duplicate_count;
    }

    /// Describes the expected event, such as `command.executed with "echo", command.command`.
    pub fn describe_expected(&self) -> String {
        let action = &self.expectation.action;
        if self.conditions.is_empty() {
            return action.clone();
        }
        let conditions: Vec<String> = self.conditions.iter().map(ToString::to_string).collect();
        format!("{action} with {}", conditions.join(", "))
    }

    /// Explains why the expectation is not met. Call this only if [`Self::is_met`] is false.
    pub fn explain_miss(&self) -> ExpectationMiss {
        match self.expectation.max_count {
            Some(max_count) if self.has_too_many_matches() => self.explain_too_many(max_count),
            _ => self.explain_too_few(),
        }
    }

    fn explain_too_many(&self, max_count: u64) -> ExpectationMiss {
        let allowed = if max_count == 0 {
            "none".to_owned()
        } else {
            format!("at most {max_count}")
        };
        let match_count = self.matches.count;
        let expected = self.describe_expected();
        ExpectationMiss {
            summary: format!("wanted {allowed}, and found {match_count}: {expected}"),
            evidence: self.matches.evidence(),
        }
    }

    fn explain_too_few(&self) -> ExpectationMiss {
        let action = &self.expectation.action;
        let min_matches = self.expectation.min_matches();
        let match_count = self.matches.count;
        let event_count = self.events_with_action;

        let headline = if event_count == 0 {
            format!("no {action} event was logged")
        } else if min_matches == 1 {
            format!("no {action} event matches")
        } else {
            format!("wanted {min_matches} matching {action} events, and found {match_count}")
        };
        let mut clauses = vec![headline];
        for (condition, &count) in self.conditions.iter().zip(&self.mismatch_counts) {
            if count > 0 {
                clauses.push(format!("{count} of {event_count} without {condition}"));
            }
        }
        if self.repeat_count > 0 {
            let repeats = pluralize(self.repeat_count, "repeat");
            clauses.push(format!("{repeats} counted as the same action"));
        }

        let mut evidence = self.closest_mismatch.clone().unwrap_or_default();
        for (other_action, &line) in &self.lines_by_other_action {
            let note = format!("would match, but its action is {other_action}");
            evidence.push(EvidenceCitation::at_line(LOG, line, note).with_field("event.action"));
        }

        ExpectationMiss {
            summary: clauses.join("; "),
            evidence,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::{Value, json};

    use super::*;
    use crate::format::record::json::set_at_path;

    const ACTION: &str = "command.executed";

    fn command_event(command: &str) -> Value {
        json!({
            "timestamp": "2026-01-01T00:00:00Z",
            "event": { "action": ACTION },
            "session": { "id": "session-1" },
            "harness": { "name": "a" },
            "command": { "command": command, "exit_code": 1 },
            "raw": { "attributes": { "input": "only-in-raw" } },
        })
    }

    fn with_field(mut event: Value, path: &str, value: &str) -> Value {
        set_at_path(&mut event, path, value.into());
        event
    }

    /// Matches `events` against an expectation of [`ACTION`] that has these other keys.
    fn match_events(mut keys: Value, events: &[Value]) -> ExpectationMatcher {
        keys["action"] = ACTION.into();
        keys["why"] = "a test".into();
        let expectation = serde_json::from_value(keys).unwrap();
        let mut matcher = ExpectationMatcher::new(&expectation, MappingSet::shipped());
        for (line, event) in (1..).zip(events) {
            matcher.observe_event(line, &LoggedEvent::parse(&event.to_string()).unwrap());
        }
        matcher
    }

    /// Whether one event for the command `ls -l` meets an expectation that has these keys.
    fn is_met_by_ls(keys: Value) -> bool {
        match_events(keys, &[command_event("ls -l")]).is_met()
    }

    #[test]
    fn each_kind_of_condition_accepts_only_the_right_value() {
        assert!(is_met_by_ls(json!({ "contains": ["ls -l"] })));
        assert!(!is_met_by_ls(json!({ "contains": ["rm"] })));
        assert!(is_met_by_ls(json!({ "fields": ["command.command"] })));
        assert!(!is_met_by_ls(json!({ "fields": ["file.path"] })));
        assert!(is_met_by_ls(
            json!({ "equals": { "command.command": "ls -l" } })
        ));
        assert!(!is_met_by_ls(
            json!({ "equals": { "command.command": "ls" } })
        ));
        assert!(is_met_by_ls(
            json!({ "matches": { "command.command": "^ls" } })
        ));
        assert!(!is_met_by_ls(
            json!({ "matches": { "command.command": "^-l" } })
        ));
    }

    #[test]
    fn equals_compares_types_but_not_the_form_of_a_number() {
        assert!(is_met_by_ls(
            json!({ "equals": { "command.exit_code": 1.0 } })
        ));
        assert!(!is_met_by_ls(
            json!({ "equals": { "command.exit_code": "1" } })
        ));
        assert!(!is_met_by_ls(
            json!({ "equals": { "command.duration_ms": 0 } })
        ));
    }

    #[test]
    fn equals_compares_times_as_instants() {
        let is_logged_at = |time: &str| is_met_by_ls(json!({ "equals": { "timestamp": time } }));
        assert!(is_logged_at("2026-01-01T00:00:00.000000000Z"));
        assert!(is_logged_at("2026-01-01T01:00:00+01:00"));
        assert!(!is_logged_at("2026-01-01T00:00:00.001Z"));
    }

    #[test]
    fn a_missing_field_or_an_invalid_pattern_never_matches() {
        assert!(!is_met_by_ls(json!({ "matches": { "file.path": ".*" } })));
        assert!(!is_met_by_ls(
            json!({ "matches": { "command.command": "(" } })
        ));
    }

    #[test]
    fn text_that_is_only_in_raw_does_not_match_and_is_pointed_out() {
        let matcher = match_events(
            json!({ "contains": ["only-in-raw"] }),
            &[command_event("ls")],
        );
        assert!(!matcher.is_met());
        let note = &matcher.explain_miss().evidence[0].note;
        assert!(note.ends_with("only in raw.attributes.input"), "{note}");
    }

    #[test]
    fn one_event_must_meet_all_of_the_conditions() {
        let events = [command_event("echo"), command_event("pwd")];
        let matcher = match_events(json!({ "contains": ["echo", "pwd"] }), &events);
        assert!(!matcher.is_met());
    }

    #[test]
    fn an_event_with_another_action_does_not_match_and_is_cited() {
        let event = with_field(command_event("echo"), "event.action", "tool.invoked");
        let matcher = match_events(json!({ "contains": ["echo"] }), &[event]);
        assert!(!matcher.is_met());
        let note = &matcher.explain_miss().evidence[0].note;
        assert_eq!(note, "would match, but its action is tool.invoked");
    }

    #[test]
    fn after_requires_an_earlier_event_in_the_same_session() {
        let is_met =
            |events: &[Value]| match_events(json!({ "after": "file.read" }), events).is_met();
        let read = || with_field(command_event(""), "event.action", "file.read");
        let read_in_other_session = with_field(read(), "session.id", "session-2");
        assert!(is_met(&[read(), command_event("ls")]));
        assert!(!is_met(&[command_event("ls"), read()]));
        assert!(!is_met(&[read_in_other_session, command_event("ls")]));
    }

    #[test]
    fn an_event_is_not_its_own_prerequisite() {
        assert!(!is_met_by_ls(json!({ "after": ACTION })));
    }

    #[test]
    fn a_repeat_from_another_harness_counts_once() {
        let events = [
            command_event("ls"),
            with_field(command_event("ls"), "harness.name", "b"),
        ];
        assert!(!match_events(json!({ "min_count": 2 }), &events).is_met());
        assert!(match_events(json!({ "max_count": 1 }), &events).is_met());
    }

    #[test]
    fn a_duplicate_pair_is_discounted_only_if_both_lines_matched() {
        let events = [command_event("ls"), command_event("ls")];
        let is_met_with_pair = |pair: [usize; 2]| {
            let mut matcher = match_events(json!({ "max_count": 1 }), &events);
            matcher.discount_duplicates(&[pair]);
            matcher.is_met()
        };
        assert!(is_met_with_pair([1, 2]));
        assert!(!is_met_with_pair([1, 3]));
    }

    #[test]
    fn a_maximum_of_zero_forbids_the_event() {
        assert!(match_events(json!({ "max_count": 0 }), &[]).is_met());
        assert!(!is_met_by_ls(json!({ "max_count": 0 })));
    }

    proptest! {
        #![proptest_config(Config {
            cases: 64,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn an_expectation_is_met_only_by_a_count_within_its_bounds(
            commands in prop::collection::vec(prop::sample::select(vec!["echo", "pwd"]), 0..8),
            min_count in 1..4_usize,
            max_count in prop::option::of(1..5_usize),
        ) {
            let events: Vec<Value> = commands.iter().copied().map(command_event).collect();
            let keys =
                json!({ "contains": ["echo"], "min_count": min_count, "max_count": max_count });

            let count = commands.iter().filter(|command| **command == "echo").count();
            let is_within_bounds = (min_count..=max_count.unwrap_or(usize::MAX)).contains(&count);
            prop_assert_eq!(match_events(keys, &events).is_met(), is_within_bounds);
        }
    }
}
