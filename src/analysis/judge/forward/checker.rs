//! Collects from Beacon's log what each forwarding destination should have received, and then runs
//! all of the checks on forwarding.
//!
//! Beacon's collector (its telemetry server) logs events and also forwards them to *destinations*:
//! Splunk or Falcon. A run imitates those services and saves each request that they receive.

use std::collections::{BTreeSet, HashMap};

use super::event_matching::{DestinationChecker, HookEventSummary};
use super::normalized_event::NormalizedForwardEvent;
use super::protocol;
use super::token_leaks::DestinationTokenScanner;
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::ledger::findings::FindingCollector;
use crate::analysis::judge::quoting::quote;
use crate::analysis::judge::wording::rule_check_name;
use crate::base::error::Result;
use crate::base::secret::{SecretFinder, SecretPattern};
use crate::base::text::pluralize;
use crate::format::record::did::RunFileLine;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::{EvidenceHop, EvidenceStatus};
use crate::format::scenario::JudgeRule;
use crate::store::LOG;

/// The logged events that one destination should have received.
struct ExpectedDeliveries {
    destination: ForwardDestination,
    events: Vec<NormalizedForwardEvent>,
}

/// Observes each event of the log, and then compares the log with the forwarded requests.
pub struct ForwardingChecker<'a> {
    context: &'a JudgeContext<'a>,
    expected_deliveries: Vec<ExpectedDeliveries>,
    /// The events that Beacon's hooks (programs that the agent calls around each step) wrote
    /// straight to the log. They bypass the collector, so they are not forwarded.
    hook_events: Vec<HookEventSummary>,
    token_scanner: DestinationTokenScanner,
    /// Searches for the scenario's `never_logged` values, which are secrets that Beacon must
    /// redact.
    secret_finder: SecretFinder,
    /// The indexes of the `never_logged` values that the log itself fails to redact.
    secrets_in_log: BTreeSet<usize>,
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

        let scenario = &context.scenario;
        let token_scanner = DestinationTokenScanner::new(context)?;
        let secrets = scenario.never_logged.iter();
        let secret_finder = SecretFinder::new(
            secrets.map(|value| SecretPattern::AnyPart(value)),
            &scenario.non_secret_text(context.canary()),
        )?;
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
            token_scanner,
            secret_finder,
            secrets_in_log: BTreeSet::new(),
        }))
    }

    /// Takes the event on one line of the log. Searches it for destinations' access tokens and for
    /// secrets, and remembers what each destination should receive for it.
    pub fn observe_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        self.token_scanner.scan_line(line, event.line);
        for secret_match in self.secret_finder.find(event.line.as_bytes()) {
            self.secrets_in_log.insert(secret_match.secret_index);
        }

        // A `Direct` event was written straight to the log. It is from one of the agent's hooks if
        // its harness (Beacon's name for an agent) is that of the agent that ran.
        let is_from_collector = event.channel() != LoggedEventChannel::Direct;
        if is_from_collector {
            let place = RunFileLine { file: LOG, line };
            for expected in &mut self.expected_deliveries {
                let normalized =
                    NormalizedForwardEvent::from_logged(expected.destination, place, event);
                expected.events.push(normalized);
            }
        } else if event.harness() == self.context.evidence.harness {
            self.hook_events.push(HookEventSummary {
                action: event.action().to_owned(),
                key_field: event.key_field().to_owned(),
            });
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
            let checker = DestinationChecker::new(context, expected.destination, &self.hook_events);
            checker.check(&expected.events, ledger);
            self.check_secrets_not_forwarded(expected.destination, ledger);
        }

        if !self.hook_events.is_empty() {
            let events = pluralize(self.hook_events.len(), "event");
            let summary =
                format!("{events} of hooks went only to the log: the collector forwards its own");
            findings.info("forward.hooks", summary);
        }
    }

    /// Checks that the secrets that Beacon kept out of its log were not sent to `destination`
    /// either. A request that the destination refused counts too, because the secret was still
    /// sent.
    fn check_secrets_not_forwarded(
        &self,
        destination: ForwardDestination,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let mut last_request_by_secret: HashMap<usize, RunFileLine> = HashMap::new();
        for (place, request) in self.context.evidence.forwarded.iter() {
            if request.destination != destination {
                continue;
            }
            for secret_match in self.secret_finder.find(request.body.as_bytes()) {
                last_request_by_secret.insert(secret_match.secret_index, *place);
            }
        }

        for (index, value) in self.context.scenario.never_logged.iter().enumerate() {
            // A value that leaks into the log is reported under the rule `secret` instead.
            if self.secrets_in_log.contains(&index) {
                continue;
            }
            let place = last_request_by_secret.get(&index).copied();
            let is_forwarded = place.is_some();
            let subject = format!("{destination}: {}", quote(value));
            let hop = EvidenceHop::LoggedToForwarded;
            let comparison = RuleComparison {
                place,
                logged: Some("hidden"),
                forwarded: is_forwarded.then_some(value.as_str()),
                ..RuleComparison::for_named(JudgeRule::Exposure, hop, &subject)
            };
            ledger.record(!is_forwarded, comparison);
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
        let summary =
            format!("nothing was forwarded to {destination} in this run, so that was not checked");
        if context.is_testing_beacon() {
            findings.warn(rule_check_name(JudgeRule::Events), summary);
        } else {
            findings.info("forward", summary);
        }
    }
}
