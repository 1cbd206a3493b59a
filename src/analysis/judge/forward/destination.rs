//! Gathers what is known about one *destination*, which is Splunk or Falcon: what it received, and
//! what that is compared with.

use super::normalized_event::{NormalizedForwardEvent, ReportedActivity};
use super::value_comparison::{ForwardedValueComparer, ForwardedValueState};
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::format::record::EvidenceHop;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::scenario::JudgeRule;

/// The events of one run, each in the form in which one destination gets it.
pub struct DestinationEvidence<'a> {
    pub destination: ForwardDestination,
    /// The records that the agent sent, or `None` if the run has no complete recording of them.
    pub sent: Option<Vec<NormalizedForwardEvent>>,
    /// The events that Beacon's collector (its telemetry server) logged.
    pub logged: &'a [NormalizedForwardEvent],
    /// What Beacon's hooks (programs that the agent calls around each step) logged.
    pub hook_activities: &'a [ReportedActivity],
    /// The events in all of the requests that the destination accepted.
    pub received: Vec<NormalizedForwardEvent>,
    pub values: ForwardedValueComparer<'a>,
}

impl<'a> DestinationEvidence<'a> {
    pub fn new(
        context: &'a JudgeContext<'a>,
        destination: ForwardDestination,
        logged: &'a [NormalizedForwardEvent],
        hook_activities: &'a [ReportedActivity],
    ) -> Self {
        let mut received = Vec::new();
        for (place, request) in context.evidence.forwarded.iter() {
            if request.destination != destination || request.was_refused {
                continue;
            }
            // A body that cannot be parsed delivers nothing. `protocol.rs` reports it.
            for envelope in request.parse_event_envelopes().unwrap_or_default() {
                let event = NormalizedForwardEvent::from_envelope(destination, *place, &envelope);
                received.push(event);
            }
        }

        let mut sent = Vec::new();
        let mut values = ForwardedValueComparer::new(context.text_comparer());
        for (place, export) in context.evidence.sent_exports.iter() {
            for entry in export.entries(|_metric_name| true) {
                for value in entry.attributes.0.values() {
                    values.add_sent_value(value);
                }
                sent.push(NormalizedForwardEvent::from_sent(
                    destination,
                    *place,
                    entry,
                ));
            }
        }

        Self {
            destination,
            sent: context.is_tapped().then_some(sent),
            logged,
            hook_activities,
            received,
            values,
        }
    }

    /// Counts the fields that differ. A secret that is redacted on one side only does not count,
    /// because it does not suggest that these are two different events.
    pub fn count_altered_fields(
        &self,
        original: &NormalizedForwardEvent,
        received: &NormalizedForwardEvent,
    ) -> usize {
        let differences = self.values.differences(&original.fields, &received.fields);
        differences
            .iter()
            .filter(|difference| difference.state == ForwardedValueState::Altered)
            .count()
    }

    /// Returns the subject of the comparisons about an event, such as `splunk: api_request`.
    pub fn describe_event(&self, event: &NormalizedForwardEvent) -> String {
        format!("{}: {}", self.destination, event.name)
    }
}

/// Returns a comparison with no values yet, which cites this event. Its rule is `events`: a
/// destination must get each logged event once and unaltered, and nothing else.
pub fn event_comparison<'a>(
    event: &NormalizedForwardEvent,
    subject: &'a str,
) -> RuleComparison<'a> {
    RuleComparison {
        place: Some(event.place),
        ..RuleComparison::for_named(JudgeRule::Events, EvidenceHop::LoggedToForwarded, subject)
    }
}
