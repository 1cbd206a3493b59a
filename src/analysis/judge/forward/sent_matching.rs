//! Checks the forwarded events that Beacon's log does not fully account for, by comparing them with
//! the telemetry that the agent sent.
//!
//! Splunk gets every record as it was sent, whereas the log drops noise and keeps only the name of
//! most metrics. Falcon gets an event that the log leaves out because it is a duplicate. Any other
//! forwarded event is invented or repeated.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::conventions::DeliveryConventions;
use super::destination::{DestinationEvidence, event_comparison};
use super::log_matching::LogMatchResults;
use super::normalized_event::{
    NormalizedForwardEvent, RAW_ATTRIBUTES_PATH, RecordCoverage, ReportedActivity,
};
use super::pairing::pair_events;
use super::value_comparison::{ForwardedFieldDifference, ForwardedValueState};
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::base::text::pluralize;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::otlp::value_to_text;

/// Splunk's times are rounded to the millisecond.
const SPLUNK_TIME_TOLERANCE: SignedDuration = SignedDuration::from_millis(1);

/// Checks whatever the comparison with the log has left unchecked in the received events.
pub fn check(
    evidence: &DestinationEvidence<'_>,
    log_results: &LogMatchResults<'_>,
    conventions: &mut DeliveryConventions<'_>,
    ledger: &mut ComparisonLedger<'_>,
) {
    let matcher = SentMatcher {
        evidence,
        log_results,
    };
    let sent = evidence.sent.as_deref().unwrap_or_default();
    let sources = pair_events(&evidence.received, sent, |received, sent| {
        matcher.count_alterations(sent, received)
    });

    for (index, received) in evidence.received.iter().enumerate() {
        let source = sources[index].map(|index| &sent[index]);
        let logged = log_results.partners[index];
        if logged.is_none() && !matcher.check_absence_from_log(received, source, ledger) {
            continue;
        }
        let Some(source) = source else {
            continue;
        };

        if logged.is_none_or(|logged| logged.coverage == RecordCoverage::NameOnly) {
            for difference in matcher.attribute_differences(source, received) {
                if !conventions.observe_difference(received, &difference) {
                    matcher.record_difference(received, &difference, ledger);
                }
            }
        }
        if evidence.destination == ForwardDestination::Splunk {
            matcher.compare_details(source, received, ledger);
        }
    }

    if evidence.destination == ForwardDestination::Splunk {
        let delivered: BTreeSet<usize> = sources.into_iter().flatten().collect();
        matcher.check_undelivered_records(sent, &delivered, ledger);
    }
}

/// Compares what one destination received with what the agent sent.
struct SentMatcher<'a> {
    evidence: &'a DestinationEvidence<'a>,
    log_results: &'a LogMatchResults<'a>,
}

impl SentMatcher<'_> {
    /// Counts the ways in which two events differ. Returns `None` if they cannot be paired.
    fn count_alterations(
        &self,
        sent: &NormalizedForwardEvent,
        received: &NormalizedForwardEvent,
    ) -> Option<usize> {
        if received.coverage == RecordCoverage::HistogramCount || !sent.has_same_type(received) {
            return None;
        }
        let mut count = self.attribute_differences(sent, received).len();
        if self.evidence.destination == ForwardDestination::Splunk {
            let values = &self.evidence.values;
            count += values.differences(&sent.details, &received.details).len();
            count += usize::from(!has_sent_time(sent, received));
        }
        Some(count)
    }

    /// Returns the attributes of a sent record that were altered, left out or added.
    fn attribute_differences<'e>(
        &self,
        sent: &'e NormalizedForwardEvent,
        received: &'e NormalizedForwardEvent,
    ) -> Vec<ForwardedFieldDifference<'e>> {
        let values = &self.evidence.values;
        let mut differences = values.differences(&sent.fields, &received.fields);
        differences.retain(|difference| {
            // One of Beacon's own events may be truncated, as it would be in the log.
            let is_truncated_event = self.evidence.destination == ForwardDestination::Falcon
                && values.is_shortened_copy(difference);
            difference.field.starts_with(RAW_ATTRIBUTES_PATH)
                && difference.state == ForwardedValueState::Altered
                && !is_truncated_event
        });
        differences
    }

    /// Compares the name, the time and the other details of a record that Splunk received.
    fn compare_details(
        &self,
        sent: &NormalizedForwardEvent,
        received: &NormalizedForwardEvent,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let subject = self.evidence.describe_event(received);
        let values = &self.evidence.values;
        let name_state = values.compare_texts(&sent.name, &received.name);
        let names = RuleComparison {
            field: "message",
            sent: Some(&sent.name),
            forwarded: Some(&received.name),
            ..event_comparison(received, &subject)
        };
        ledger.record(name_state != ForwardedValueState::Altered, names);

        let sent_time = sent.time.map(|time| time.to_string());
        let received_time = received.time.map(|time| time.to_string());
        let times = RuleComparison {
            field: "timestamp",
            sent: sent_time.as_deref(),
            forwarded: received_time.as_deref(),
            ..event_comparison(received, &subject)
        };
        ledger.record(has_sent_time(sent, received), times);

        for difference in values.differences(&sent.details, &received.details) {
            self.record_difference(received, &difference, ledger);
        }
    }

    fn record_difference(
        &self,
        received: &NormalizedForwardEvent,
        difference: &ForwardedFieldDifference<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let subject = self.evidence.describe_event(received);
        let sent_text = difference.original.map(value_to_text);
        let forwarded_text = difference.forwarded.map(value_to_text);
        let comparison = RuleComparison {
            field: difference.field,
            sent: sent_text.as_deref(),
            forwarded: forwarded_text.as_deref(),
            ..event_comparison(received, &subject)
        };
        ledger.record(false, comparison);
    }

    /// Checks a received event that is paired with no logged event, and returns whether it passed.
    /// `source` is the sent record that it is paired with.
    fn check_absence_from_log(
        &self,
        received: &NormalizedForwardEvent,
        source: Option<&NormalizedForwardEvent>,
        ledger: &mut ComparisonLedger<'_>,
    ) -> bool {
        let copies = self.evidence.received.iter();
        let copy_count = copies.filter(|copy| copy.is_identical_to(received)).count();
        // The agent may itself have sent a record twice, and then each copy has a source.
        let is_repeat = copy_count > 1 && source.is_none();
        let passed = !is_repeat && self.may_be_absent_from_log(received, source);

        let subject = self.evidence.describe_event(received);
        let times_received = pluralize(copy_count, "time");
        let expected = if is_repeat {
            "once at most"
        } else {
            "no such event"
        };
        let comparison = RuleComparison {
            expected: Some(expected),
            forwarded: Some(&times_received),
            ..event_comparison(received, &subject)
        };
        ledger.record(passed, comparison);
        passed
    }

    /// Whether Beacon may forward this event although its collector did not log it.
    fn may_be_absent_from_log(
        &self,
        received: &NormalizedForwardEvent,
        source: Option<&NormalizedForwardEvent>,
    ) -> bool {
        let evidence = self.evidence;
        match (evidence.destination, &evidence.sent) {
            (ForwardDestination::Splunk, Some(sent)) => {
                source.is_some() || sent.iter().any(|point| self.is_count_of(point, received))
            }
            (ForwardDestination::Splunk, None) => self.is_logged_in_part(&received.name),
            // If one action is reported twice, the log may have only the first report.
            (ForwardDestination::Falcon, Some(_)) => {
                let logged = evidence.logged.iter();
                let logged = logged.filter_map(|event| event.activity.as_ref());
                let mut activities = logged.chain(evidence.hook_activities);
                source.is_some() && activities.any(|logged| self.is_duplicate(logged, received))
            }
            (ForwardDestination::Falcon, None) => {
                let mut activities = evidence.hook_activities.iter();
                activities.any(|logged| self.is_duplicate(logged, received))
            }
        }
    }

    /// Whether `received` counts the samples of this data point of a histogram.
    fn is_count_of(
        &self,
        point: &NormalizedForwardEvent,
        received: &NormalizedForwardEvent,
    ) -> bool {
        received.coverage == RecordCoverage::HistogramCount
            && point.is_histogram()
            && point.name == received.name
            && has_sent_time(point, received)
            && self
                .attribute_differences(point, received)
                .iter()
                .all(|difference| difference.original.is_none())
    }

    /// Whether the log has a metric of this name, or a record that was too large to keep. The log
    /// alone then does not show everything that Splunk gets for it.
    fn is_logged_in_part(&self, name: &str) -> bool {
        let mut logged = self.evidence.logged.iter();
        logged.any(|event| event.name == name && event.coverage != RecordCoverage::Record)
    }

    /// Whether a received event reports the same action as a logged one.
    fn is_duplicate(&self, logged: &ReportedActivity, received: &NormalizedForwardEvent) -> bool {
        let Some(forwarded) = &received.activity else {
            return false;
        };
        if logged.action != forwarded.action || logged.session != forwarded.session {
            return false;
        }
        let values = &self.evidence.values;
        let key_state = values.compare_texts(&logged.key_field, &forwarded.key_field);
        let is_same_call = !logged.call_id.is_empty() && logged.call_id == forwarded.call_id;
        is_same_call || key_state != ForwardedValueState::Altered
    }

    /// Reports the sent records that Splunk should have received, and whose loss the log does not
    /// show. `delivered` has the indexes in `sent` of those that it did receive.
    fn check_undelivered_records(
        &self,
        sent: &[NormalizedForwardEvent],
        delivered: &BTreeSet<usize>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        for (index, record) in sent.iter().enumerate() {
            // A data point of zero adds nothing, and an export that is retried counts once.
            let is_lost = !delivered.contains(&index)
                && record.metric_value() != Some(0.0)
                && self.is_logged_in_part(&record.name)
                && !delivered
                    .iter()
                    .any(|&other| sent[other].is_identical_to(record));
            if is_lost && !self.log_results.lost_names.contains(record.name.as_str()) {
                let subject = self.evidence.describe_event(record);
                let comparison = RuleComparison {
                    sent: Some(&record.name),
                    ..event_comparison(record, &subject)
                };
                ledger.record(false, comparison);
            }
        }
    }
}

/// Whether Splunk received a record with the time at which it was sent, if it had one.
fn has_sent_time(sent: &NormalizedForwardEvent, received: &NormalizedForwardEvent) -> bool {
    match (sent.time, received.time) {
        (Some(sent), Some(received)) => {
            received.duration_since(sent).abs() <= SPLUNK_TIME_TOLERANCE
        }
        (sent, _) => sent.is_none(),
    }
}
