//! Counts the logged events that match one of a scenario's expectations, and explains why an
//! expectation is not met. Events are observed one at a time, so the log is never held in memory.

use std::collections::{BTreeMap, HashSet};

use super::deduplicate::EventDeduplicator;
use super::expectation_condition::ExpectationCondition;
use super::ledger::findings::{CitedOccurrences, MAX_EXAMPLES};
use crate::base::text::pluralize;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::EventExpectation;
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
    /// A citation for each condition that was failed by the event that failed the fewest.
    closest_mismatch: Option<Vec<EvidenceCitation>>,
    /// For each other action, the first line with an event that meets every condition.
    lines_by_other_action: BTreeMap<String, usize>,
}

impl ExpectationMatcher {
    pub fn new(expectation: &EventExpectation) -> Self {
        let conditions = ExpectationCondition::list_for(expectation);
        Self {
            expectation: expectation.clone(),
            mismatch_counts: vec![0; conditions.len()],
            conditions,
            sessions_with_prerequisite: HashSet::new(),
            deduplicator: EventDeduplicator::default(),
            matches: CitedOccurrences::default(),
            matched_lines: Vec::new(),
            repeat_count: 0,
            events_with_action: 0,
            closest_mismatch: None,
            lines_by_other_action: BTreeMap::new(),
        }
    }

    /// Returns how many events have matched. Repeats are left out only for as long as the count
    /// can still change whether the expectation is met.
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
        let duplicate_count = duplicate_line_pairs
            .iter()
            .filter(|pair| pair.iter().all(|line| matched_lines.contains(line)))
            .count();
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
