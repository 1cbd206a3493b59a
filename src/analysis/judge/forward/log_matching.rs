//! Compares what one *destination* (Splunk or Falcon) received with Beacon's log.
//!
//! Each event that Beacon's collector (its telemetry server) logged is paired with one that the
//! destination received. An event that was lost or altered on the way is recorded as a failure in
//! the ledger (which collects the results of all checks on a run).

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::conventions::DeliveryConventions;
use super::destination::{DestinationEvidence, event_comparison};
use super::exposure::UNREDACTED_TEXT_LABEL;
use super::normalized_event::{METRIC_VALUE_PATH, NormalizedForwardEvent, RecordCoverage};
use super::pairing::pair_events;
use super::value_comparison::{ForwardedFieldDifference, ForwardedValueState};
use crate::analysis::judge::comparison::{ComparisonOutcome, RuleComparison};
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::redactable_text::REDACTION_MARKER;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::JudgeRule;

/// What the comparison with the log found out, for the checks that follow it.
pub struct LogMatchResults<'a> {
    /// For each received event, the logged event that it is paired with.
    pub partners: Vec<Option<&'a NormalizedForwardEvent>>,
    /// The names of the logged events that were not received.
    pub lost_names: BTreeSet<&'a str>,
    /// The forwarded values that were reported for differing from a redacted value in the log.
    pub unredacted_values: Vec<&'a Value>,
}

/// Checks that the destination received each logged event, unaltered.
pub fn check<'a>(
    evidence: &'a DestinationEvidence<'a>,
    conventions: &mut DeliveryConventions<'_>,
    ledger: &mut ComparisonLedger<'_>,
) -> LogMatchResults<'a> {
    let mut matcher = LogMatcher {
        evidence,
        results: LogMatchResults {
            partners: vec![None; evidence.received.len()],
            lost_names: BTreeSet::new(),
            unredacted_values: Vec::new(),
        },
    };

    let partners = pair_events(evidence.logged, &evidence.received, |logged, received| {
        matcher.count_alterations(logged, received)
    });
    for (logged, partner) in evidence.logged.iter().zip(partners) {
        if matcher.is_known_only_by_name(logged) {
            // Any event of that name will do here. `sent_matching.rs` checks them all.
            let mut received_events = evidence.received.iter();
            let received = received_events.find(|event| event.name == logged.name);
            matcher.record_presence(logged, received, ledger);
        } else if let Some(index) = partner {
            let received = &evidence.received[index];
            matcher.results.partners[index] = Some(logged);
            matcher.record_presence(logged, Some(received), ledger);
            matcher.compare_content(logged, received, conventions, ledger);
        } else {
            matcher.record_presence(logged, None, ledger);
        }
    }
    matcher.results
}

/// The state of the comparison of one destination with the log.
struct LogMatcher<'a> {
    evidence: &'a DestinationEvidence<'a>,
    results: LogMatchResults<'a>,
}

impl<'a> LogMatcher<'a> {
    /// Whether the log lacks the content of the records that Splunk gets for this event.
    fn is_known_only_by_name(&self, logged: &NormalizedForwardEvent) -> bool {
        let lacks_content = matches!(
            logged.coverage,
            RecordCoverage::WholeMetric | RecordCoverage::NameOnly
        );
        lacks_content && self.evidence.destination == ForwardDestination::Splunk
    }

    /// Whether an event's name, time and value are compared with the log's. Splunk gets them as
    /// they were sent, and Beacon may log others, so what was sent is used if it is known.
    fn has_details_in_log(&self) -> bool {
        self.evidence.destination == ForwardDestination::Falcon || self.evidence.sent.is_none()
    }

    /// Counts the ways in which two events differ. Returns `None` if they cannot be paired.
    fn count_alterations(
        &self,
        logged: &NormalizedForwardEvent,
        received: &NormalizedForwardEvent,
    ) -> Option<usize> {
        if self.is_known_only_by_name(logged)
            || received.coverage == RecordCoverage::HistogramCount
            || !logged.has_same_type(received)
        {
            return None;
        }
        let mut count = self.evidence.count_altered_fields(logged, received);
        if self.has_details_in_log() {
            count += usize::from(!self.has_same_time(logged, received));
            count += usize::from(logged.metric_value() != received.metric_value());
        }
        Some(count)
    }

    /// Whether `received` has the time of `logged`, to the second.
    fn has_same_time(
        &self,
        logged: &NormalizedForwardEvent,
        received: &NormalizedForwardEvent,
    ) -> bool {
        let (Some(logged_time), Some(received_time)) = (logged.time, received.time) else {
            return logged.time.is_none();
        };
        // A whole metric has no time of its own. The log and the destination each get the moment
        // at which the metric was read for them.
        if logged.coverage == RecordCoverage::WholeMetric {
            return true;
        }
        // Splunk's times are rounded to the millisecond, which can carry into the next second.
        let is_logged_second = |time: Timestamp| time.as_second() == logged_time.as_second();
        let before_rounding = received_time.checked_sub(SignedDuration::from_millis(1));
        is_logged_second(received_time)
            || (self.evidence.destination == ForwardDestination::Splunk
                && before_rounding.is_ok_and(is_logged_second))
    }

    /// Records whether a logged event was received, and if so links the two in the timeline.
    fn record_presence(
        &mut self,
        logged: &'a NormalizedForwardEvent,
        received: Option<&NormalizedForwardEvent>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let subject = self.evidence.describe_event(logged);
        let comparison = RuleComparison {
            logged: Some(&logged.name),
            forwarded: received.map(|received| received.name.as_str()),
            ..event_comparison(logged, &subject)
        };
        self.record(logged, received.is_some(), comparison, ledger);

        if let Some(received) = received {
            let destination = self.evidence.destination;
            let timeline = &mut ledger.timeline;
            timeline.add_forwarded(logged.place.line, destination, received.place.line);
        } else {
            self.results.lost_names.insert(&logged.name);
        }
    }

    /// Records a failure for each way in which `received` differs from `logged`.
    fn compare_content(
        &mut self,
        logged: &'a NormalizedForwardEvent,
        received: &'a NormalizedForwardEvent,
        conventions: &mut DeliveryConventions<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        if self.has_details_in_log() {
            self.compare_details(logged, received, ledger);
        }

        let values = &self.evidence.values;
        for difference in values.differences(&logged.fields, &received.fields) {
            // The log dropped these fields because the event was too large.
            if logged.coverage == RecordCoverage::NameOnly && difference.original.is_none() {
                continue;
            }
            if conventions.observe_difference(received, &difference) {
                continue;
            }
            let logged_text = difference.original.map(value_to_text);
            if logged_text.is_some_and(|text| text.contains(REDACTION_MARKER)) {
                self.results.unredacted_values.extend(difference.forwarded);
            }
            self.record_difference(logged, &difference, ledger);
        }
    }

    /// Compares the times of two events, and for Splunk their names and values too. For Falcon
    /// those are among the fields.
    fn compare_details(
        &self,
        logged: &NormalizedForwardEvent,
        received: &NormalizedForwardEvent,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let subject = self.evidence.describe_event(logged);
        let mut record = |field, passed, texts: [Option<String>; 2]| {
            let comparison = RuleComparison {
                field,
                logged: texts[0].as_deref(),
                forwarded: texts[1].as_deref(),
                ..event_comparison(logged, &subject)
            };
            self.record(logged, passed, comparison, ledger);
        };

        let events = [logged, received];
        let times = events.map(|event| Some(event.time?.to_string()));
        record("timestamp", self.has_same_time(logged, received), times);
        if self.evidence.destination == ForwardDestination::Splunk {
            let names = events.map(|event| Some(event.name.clone()));
            record("message", names[0] == names[1], names);
            let values = events.map(|event| Some(event.metric_value()?.to_string()));
            record(METRIC_VALUE_PATH, values[0] == values[1], values);
        }
    }

    fn record_difference(
        &self,
        logged: &NormalizedForwardEvent,
        difference: &ForwardedFieldDifference<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let subject = self.evidence.describe_event(logged);
        let logged_text = difference.original.map(value_to_text);
        let forwarded_text = difference.forwarded.map(value_to_text);
        let mut comparison = RuleComparison {
            field: difference.field,
            logged: logged_text.as_deref(),
            forwarded: forwarded_text.as_deref(),
            ..event_comparison(logged, &subject)
        };
        if difference.state == ForwardedValueState::Unredacted {
            comparison.rule = JudgeRule::Exposure;
            comparison.copy_of = Some(UNREDACTED_TEXT_LABEL);
        }
        self.record(logged, false, comparison, ledger);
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
            let (log_line, destination) = (logged.place.line, self.evidence.destination);
            let timeline = &mut ledger.timeline;
            timeline.add_forwarded_outcome(log_line, destination, &comparison, outcome);
        }
    }
}
