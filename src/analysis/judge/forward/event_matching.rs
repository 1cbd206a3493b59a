//! Checks what Beacon forwarded to one *destination*, which is Splunk or Falcon.
//!
//! Each event that Beacon's collector (its telemetry server) logged is paired with one that the
//! destination received. An event that was lost, altered, repeated or invented on the way is
//! recorded as a failure in the ledger (which collects the results of all checks on a run).

use std::collections::HashMap;

use serde_json::Value;

use super::normalized_event::NormalizedForwardEvent;
use crate::analysis::judge::comparison::{ComparisonOutcome, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::base::text::pluralize;
use crate::format::record::EvidenceHop;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::scenario::JudgeRule;

/// The received events that are not yet paired with a logged event, by their name.
type UnpairedEventsByName<'a> = HashMap<&'a str, Vec<&'a NormalizedForwardEvent>>;

/// An event that a hook (a program of Beacon's that the agent calls) wrote straight to the log. It
/// can explain why Falcon received an event that the collector did not log.
pub struct HookEventSummary {
    pub action: String,
    /// The value that best identifies the event, such as its command or file path.
    pub key_field: String,
}

/// Compares what one destination received with what Beacon's collector logged.
pub struct DestinationChecker<'a> {
    context: &'a JudgeContext<'a>,
    destination: ForwardDestination,
    hook_events: &'a [HookEventSummary],
    /// The events in all of the requests that the destination accepted.
    received_events: Vec<NormalizedForwardEvent>,
}

impl<'a> DestinationChecker<'a> {
    pub fn new(
        context: &'a JudgeContext<'a>,
        destination: ForwardDestination,
        hook_events: &'a [HookEventSummary],
    ) -> Self {
        let mut received_events = Vec::new();
        for (place, request) in context.evidence.forwarded.iter() {
            if request.destination != destination || request.was_refused {
                continue;
            }
            // A body that cannot be parsed delivers nothing. `protocol.rs` reports it.
            for envelope in request.parse_event_envelopes().unwrap_or_default() {
                let event = NormalizedForwardEvent::from_envelope(destination, *place, &envelope);
                received_events.push(event);
            }
        }
        Self {
            context,
            destination,
            hook_events,
            received_events,
        }
    }

    /// Checks that each of the `logged_events` was received unaltered, and that every other
    /// received event has an explanation.
    pub fn check(
        &self,
        logged_events: &[NormalizedForwardEvent],
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let mut unpaired = UnpairedEventsByName::new();
        for received in &self.received_events {
            unpaired.entry(&received.name).or_default().push(received);
        }

        // Exact copies are paired first, so that an altered event cannot take the place of one.
        let mut without_exact_copy = Vec::new();
        for logged in logged_events
            .iter()
            .filter(|event| !event.is_metric_summary)
        {
            match self.take_exact_copy(logged, &mut unpaired) {
                Some(received) => self.compare(logged, Some(received), ledger),
                None => without_exact_copy.push(logged),
            }
        }
        for logged in without_exact_copy {
            let received = self.take_closest_copy(logged, &mut unpaired);
            self.compare(logged, received, ledger);
        }

        // The log can have one summary event for a whole metric, which Splunk receives as separate
        // data points. Their names start with the metric's name, and any one of them will do.
        for logged in logged_events.iter().filter(|event| event.is_metric_summary) {
            let mut received_events = self.received_events.iter();
            let received = received_events.find(|event| event.name.starts_with(&logged.name));
            self.compare(logged, received, ledger);
        }

        let mut extra_events: Vec<_> = unpaired.into_values().flatten().collect();
        extra_events.sort_by_key(|received| received.place);
        for received in extra_events {
            self.check_extra_event(received, ledger);
        }
    }

    /// Removes and returns the first unpaired event that has no alterations from `logged`.
    fn take_exact_copy<'r>(
        &self,
        logged: &NormalizedForwardEvent,
        unpaired: &mut UnpairedEventsByName<'r>,
    ) -> Option<&'r NormalizedForwardEvent> {
        let candidates = unpaired.get_mut(logged.name.as_str())?;
        let index = candidates
            .iter()
            .position(|received| self.count_alterations(logged, received) == 0)?;
        Some(candidates.remove(index))
    }

    /// Removes and returns the unpaired event with the same name as `logged` and the fewest
    /// alterations from it. Returns `None` if no unpaired event has that name.
    fn take_closest_copy<'r>(
        &self,
        logged: &NormalizedForwardEvent,
        unpaired: &mut UnpairedEventsByName<'r>,
    ) -> Option<&'r NormalizedForwardEvent> {
        let candidates = unpaired.get_mut(logged.name.as_str())?;
        let index = (0..candidates.len())
            .min_by_key(|&index| self.count_alterations(logged, candidates[index]))?;
        Some(candidates.remove(index))
    }

    /// Counts the fields that differ, plus one if the time is wrong. A secret that is redacted only
    /// in the log does not count, because it does not suggest that these are two different events.
    fn count_alterations(
        &self,
        logged: &NormalizedForwardEvent,
        received: &NormalizedForwardEvent,
    ) -> usize {
        let differences = logged.differences(received, self.destination);
        let altered_field_count = differences
            .iter()
            .filter(|difference| !difference.exposes_a_secret())
            .count();
        altered_field_count + usize::from(!self.has_same_time(logged, received))
    }

    /// Whether `received` has the time of `logged`. A logged event without a time accepts any.
    fn has_same_time(
        &self,
        logged: &NormalizedForwardEvent,
        received: &NormalizedForwardEvent,
    ) -> bool {
        let Some(logged_second) = logged.unix_second else {
            return true;
        };
        let Some(received_second) = received.unix_second else {
            return false;
        };
        let max_seconds_later = match self.destination {
            // Splunk's times are rounded to the millisecond, which can carry into the next second.
            ForwardDestination::Splunk => 1,
            ForwardDestination::Falcon => 0,
        };
        (0..=max_seconds_later).contains(&(received_second - logged_second))
    }

    /// Records whether a logged event was received, and whether it was received unaltered. If it
    /// was received, this also links the two events in the verdict's timeline.
    fn compare(
        &self,
        logged: &NormalizedForwardEvent,
        received: Option<&NormalizedForwardEvent>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let subject = self.describe_event(logged);
        let template = event_comparison(logged, &subject);

        let presence = RuleComparison {
            logged: Some(&logged.name),
            forwarded: received.map(|received| received.name.as_str()),
            ..template
        };
        self.record(logged, received.is_some(), presence, ledger);
        let Some(received) = received else {
            return;
        };

        if !logged.is_metric_summary {
            self.compare_content(logged, received, template, ledger);
        }
        let timeline = &mut ledger.timeline;
        timeline.add_forwarded(logged.place.line, self.destination, received.place.line);
    }

    /// Records the comparison of the two events' times, and a failure for each field that differs.
    /// `template` supplies the subject and the place of these comparisons.
    fn compare_content(
        &self,
        logged: &NormalizedForwardEvent,
        received: &NormalizedForwardEvent,
        template: RuleComparison<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let logged_time = logged.unix_second.map(|second| second.to_string());
        let received_time = received.unix_second.map(|second| second.to_string());
        let times = RuleComparison {
            field: "timestamp",
            logged: logged_time.as_deref(),
            forwarded: received_time.as_deref(),
            ..template
        };
        self.record(logged, self.has_same_time(logged, received), times, ledger);

        for difference in logged.differences(received, self.destination) {
            let rule = if difference.exposes_a_secret() {
                JudgeRule::Exposure
            } else {
                JudgeRule::Events
            };
            let comparison = RuleComparison {
                rule,
                field: difference.field,
                logged: difference.logged.as_deref(),
                forwarded: difference.forwarded.as_deref(),
                ..template
            };
            self.record(logged, false, comparison, ledger);
        }
    }

    /// Records a comparison about a logged event, and shows a failure in that event's timeline row.
    fn record(
        &self,
        logged: &NormalizedForwardEvent,
        passed: bool,
        comparison: RuleComparison<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let outcome = ledger.record(passed, comparison);
        if outcome != ComparisonOutcome::Passed {
            let log_line = logged.place.line;
            let timeline = &mut ledger.timeline;
            timeline.add_forwarded_outcome(log_line, self.destination, &comparison, outcome);
        }
    }

    /// Checks a received event that is paired with no logged event. It passes only if it was
    /// received once, and the log has a good reason to lack it.
    fn check_extra_event(
        &self,
        received: &NormalizedForwardEvent,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let is_identical = |other: &&NormalizedForwardEvent| {
            other.name == received.name
                && other.unix_second == received.unix_second
                && other.fields == received.fields
        };
        let copy_count = self.received_events.iter().filter(is_identical).count();
        let passed = copy_count == 1 && self.may_be_absent_from_log(received);

        let subject = self.describe_event(received);
        let in_log = if copy_count > 1 {
            "once at most"
        } else {
            "no such event"
        };
        let times_received = pluralize(copy_count, "time");
        let comparison = RuleComparison {
            logged: Some(in_log),
            forwarded: Some(&times_received),
            ..event_comparison(received, &subject)
        };
        ledger.record(passed, comparison);
    }

    /// Whether Beacon may forward this event although the collector did not log it.
    fn may_be_absent_from_log(&self, received: &NormalizedForwardEvent) -> bool {
        match self.destination {
            // Splunk gets every telemetry record that the agent sent, whereas the log drops noise
            // and summarises metrics.
            ForwardDestination::Splunk => {
                let mut sent_records = self.context.sent.entries.iter();
                sent_records.any(|record| received.name.starts_with(&record.message))
            }
            // If a hook and the collector both saw an action, the log has only the hook's event.
            ForwardDestination::Falcon => {
                let action = received.fields.get("event.action").and_then(Value::as_str);
                self.hook_events.iter().any(|hook_event| {
                    let mut values = received.fields.values();
                    action == Some(hook_event.action.as_str())
                        && values.any(|value| value == hook_event.key_field.as_str())
                })
            }
        }
    }

    /// Returns the subject of the comparisons about an event, such as `splunk: api_request`.
    fn describe_event(&self, event: &NormalizedForwardEvent) -> String {
        format!("{}: {}", self.destination, event.name)
    }
}

/// Returns a comparison with no values yet, which cites this event. Its rule is `events`: a
/// destination must get each logged event once and unaltered, and nothing else.
fn event_comparison<'a>(event: &NormalizedForwardEvent, subject: &'a str) -> RuleComparison<'a> {
    RuleComparison {
        place: Some(event.place),
        ..RuleComparison::for_named(JudgeRule::Events, EvidenceHop::LoggedToForwarded, subject)
    }
}
