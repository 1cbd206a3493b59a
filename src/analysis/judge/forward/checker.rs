//! Collects from Beacon's log what each forwarding destination should have received, and then runs
//! all of the checks on forwarding.
//!
//! Beacon's collector (its telemetry server) logs events and also forwards them to *destinations*:
//! Splunk or Falcon. A run imitates those services and saves each request that they receive.

use super::conventions::DeliveryConventions;
use super::destination::DestinationEvidence;
use super::exposure::ForwardedSecretScanner;
use super::normalized_event::{NormalizedForwardEvent, ReportedActivity};
use super::token_leaks::DestinationTokenScanner;
use super::{log_matching, protocol, sent_matching};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::ledger::findings::FindingCollector;
use crate::analysis::judge::wording::rule_check_name;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::format::record::EvidenceStatus;
use crate::format::record::did::RunFileLine;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::scenario::JudgeRule;
use crate::store::LOG;

/// The logged events that one destination should have received.
struct ExpectedDeliveries {
    destination: ForwardDestination,
    events: Vec<NormalizedForwardEvent>,
}

impl ExpectedDeliveries {
    /// Adds a logged event. Beacon may log one record as several events with different actions, and
    /// Splunk then still gets the record once.
    fn add(&mut self, place: RunFileLine, logged: &LoggedEvent<'_>) {
        let event = NormalizedForwardEvent::from_logged(self.destination, place, logged);
        let is_same_record = self.destination == ForwardDestination::Splunk
            && self.events.last().is_some_and(|previous| {
                let action = previous.activity.as_ref().map(|activity| &*activity.action);
                action != Some(logged.action())
                    && previous.time == event.time
                    && previous.fields == event.fields
                    && previous.has_same_type(&event)
            });
        if !is_same_record {
            self.events.push(event);
        }
    }
}

/// Observes each event of the log, and then compares the log with the forwarded requests.
pub struct ForwardingChecker<'a> {
    context: &'a JudgeContext<'a>,
    expected_deliveries: Vec<ExpectedDeliveries>,
    /// The events that Beacon's hooks (programs that the agent calls around each step) wrote
    /// straight to the log. They bypass the collector, so they are not forwarded.
    hook_events: Vec<ReportedActivity>,
    token_scanner: DestinationTokenScanner,
    secret_scanner: ForwardedSecretScanner<'a>,
}

impl<'a> ForwardingChecker<'a> {
    /// Creates the checker, and reports each destination that the scenario names but the run did
    /// not use. Returns `None` if the run used no destination, or if the file of saved requests is
    /// missing or damaged.
    pub fn begin(
        context: &'a JudgeContext<'a>,
        findings: &mut FindingCollector,
    ) -> Result<Option<Self>> {
        let destinations = context.destinations();
        report_unused_destinations(context, &destinations, findings);

        // `coverage.forwarded` is the state of the file of saved requests. `judge_run.rs` reports a
        // missing or damaged one.
        let is_record_lost = matches!(
            context.evidence.coverage.forwarded,
            EvidenceStatus::MissingOrDamaged(_)
        );
        if destinations.is_empty() || is_record_lost {
            return Ok(None);
        }

        let expected_deliveries = destinations
            .into_iter()
            .map(|destination| ExpectedDeliveries {
                destination,
                events: Vec::new(),
            })
            .collect();

        Ok(Some(Self {
            context,
            expected_deliveries,
            hook_events: Vec::new(),
            token_scanner: DestinationTokenScanner::new(context)?,
            secret_scanner: ForwardedSecretScanner::new(context)?,
        }))
    }

    /// Takes the event on one line of the log. Searches it for destinations' access tokens and for
    /// secrets, and remembers what each destination should receive for it.
    pub fn observe_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        self.token_scanner.scan_line(line, event.line);
        self.secret_scanner.scan_line(event.line);

        // A `Direct` event was written straight to the log. It is from one of the agent's hooks if
        // its harness (Beacon's name for an agent) is that of the agent that ran.
        let is_from_collector = event.channel() != LoggedEventChannel::Direct;
        if is_from_collector {
            let place = RunFileLine { file: LOG, line };
            for expected in &mut self.expected_deliveries {
                expected.add(place, event);
            }
        } else if event.harness() == self.context.evidence.harness {
            self.hook_events.push(ReportedActivity::from_event(event));
        }
    }

    /// Runs the checks, after the whole log has been observed.
    pub fn finish(self, ledger: &mut ComparisonLedger<'_>, findings: &mut FindingCollector) {
        let context = self.context;
        self.token_scanner.finish(context, ledger);
        for (place, request) in context.evidence.forwarded.iter() {
            protocol::check(context, *place, request, ledger);
        }

        for expected in &self.expected_deliveries {
            let evidence = DestinationEvidence::new(
                context,
                expected.destination,
                &expected.events,
                &self.hook_events,
            );
            let mut conventions = DeliveryConventions::new(context, expected.destination);
            let log_results = log_matching::check(&evidence, &mut conventions, ledger);
            sent_matching::check(&evidence, &log_results, &mut conventions, ledger);
            conventions.check(ledger);
            let reported_values = &log_results.unredacted_values;
            self.secret_scanner
                .check(&evidence, reported_values, ledger);
        }

        if !self.hook_events.is_empty() {
            let events = pluralize(self.hook_events.len(), "event");
            let summary = format!(
                "{events} from hooks reached the log but no destination, as expected: the \
                    collector forwards only its own events"
            );
            findings.info("forward.hooks", summary);
        }
    }
}

/// Reports each destination that the scenario names and that is not among `used_destinations`.
fn report_unused_destinations(
    context: &JudgeContext<'_>,
    used_destinations: &[ForwardDestination],
    findings: &mut FindingCollector,
) {
    for destination in &context.scenario.forward {
        if used_destinations.contains(destination) {
            continue;
        }
        let summary = format!(
            "this run did not forward to {destination}, so forwarding to it was not checked"
        );
        if context.is_testing_beacon() {
            findings.warn(rule_check_name(JudgeRule::Events), summary);
        } else {
            findings.info("forward", summary);
        }
    }
}
