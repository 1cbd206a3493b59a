//! Matching what each destination got to the collector's events in the log, one to one.

use std::collections::{BTreeSet, HashMap};

use super::normalized_event::NormalizedForwardEvent;
use super::protocol;
use super::token_leaks::DestinationTokenScanner;
use crate::analysis::judge::comparison::{ComparisonOutcome, ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::ledger::findings::{FindingCollector, quote};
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

/// The pass over one log.
pub struct ForwardingChecker<'a> {
    case: &'a JudgeContext<'a>,
    /// For each destination, what it should get.
    logged: Vec<(ForwardDestination, Vec<NormalizedForwardEvent>)>,
    /// The action and the subject of each event that a hook logged.
    by_hooks: Vec<(String, String)>,
    tokens: DestinationTokenScanner,
    /// Finds the `never_logged` values, and those of them that the log does not hide.
    secrets: SecretFinder,
    secrets_logged: BTreeSet<usize>,
}

impl<'a> ForwardingChecker<'a> {
    /// `None` for a run that forwarded nothing, or has lost its record of that.
    pub fn begin(
        case: &'a JudgeContext<'a>,
        findings: &mut FindingCollector,
    ) -> Result<Option<Self>> {
        let destinations = case.destinations();
        for unserved in case
            .scenario
            .forward
            .iter()
            .filter(|wanted| !destinations.contains(wanted))
        {
            let summary =
                format!("nothing was forwarded to {unserved} in this run, so that was not checked");
            if case.is_testing_beacon() {
                findings.warn(rule_check_name(JudgeRule::Events), summary)
            } else {
                findings.info("forward", summary)
            };
        }
        if destinations.is_empty()
            || matches!(
                case.evidence.coverage.forwarded,
                EvidenceStatus::MissingOrDamaged(_)
            )
        {
            return Ok(None);
        }
        let values = case
            .scenario
            .never_logged
            .iter()
            .map(|value| SecretPattern::AnyPart(value));
        Ok(Some(Self {
            case,
            logged: destinations
                .into_iter()
                .map(|destination| (destination, Vec::new()))
                .collect(),
            by_hooks: Vec::new(),
            tokens: DestinationTokenScanner::new(case)?,
            secrets: SecretFinder::new(values, &case.scenario.non_secret_text(case.canary()))?,
            secrets_logged: BTreeSet::new(),
        }))
    }

    pub fn observe_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        self.tokens.scan_line(line, event.line);
        self.secrets_logged.extend(
            self.secrets
                .find(event.line.as_bytes())
                .iter()
                .map(|hit| hit.secret_index),
        );
        if event.channel() != LoggedEventChannel::Direct {
            let place = RunFileLine { file: LOG, line };
            self.logged.iter_mut().for_each(|(to, items)| {
                items.push(NormalizedForwardEvent::from_logged(*to, place, event))
            });
        } else if event.harness() == self.case.evidence.harness {
            self.by_hooks
                .push((event.action().to_owned(), event.key_field().to_owned()));
        }
    }

    pub fn finish(self, ledger: &mut ComparisonLedger<'_>, findings: &mut FindingCollector) {
        let case = self.case;
        self.tokens.finish(case, ledger);
        for (place, request) in case.evidence.forwarded.iter() {
            protocol::check(case, *place, request, ledger);
        }
        for (destination, logged) in &self.logged {
            let leg = DestinationChecker {
                pass: &self,
                destination: *destination,
                arrived: self.arrivals(*destination),
            };
            leg.check(logged, ledger);
            leg.check_secrets(ledger);
        }
        if !self.by_hooks.is_empty() {
            let events = pluralize(self.by_hooks.len(), "event");
            findings.info(
                "forward.hooks",
                format!("{events} of hooks went only to the log: the collector forwards its own"),
            );
        }
    }

    fn arrivals(&self, destination: ForwardDestination) -> Vec<NormalizedForwardEvent> {
        let requests = self.case.evidence.forwarded.iter();
        let taken = requests
            .filter(|(_, request)| request.destination == destination && !request.was_refused);
        let envelopes = taken.flat_map(|(place, request)| {
            request
                .parse_event_envelopes()
                .into_iter()
                .flatten()
                .map(move |one| (*place, one))
        });
        envelopes
            .map(|(place, envelope)| {
                NormalizedForwardEvent::from_envelope(destination, place, &envelope)
            })
            .collect()
    }
}

/// The way to one destination.
struct DestinationChecker<'a> {
    pass: &'a ForwardingChecker<'a>,
    destination: ForwardDestination,
    arrived: Vec<NormalizedForwardEvent>,
}

impl DestinationChecker<'_> {
    fn subject(&self, item: &NormalizedForwardEvent) -> String {
        format!("{}: {}", self.destination, item.name)
    }

    fn check(&self, logged: &[NormalizedForwardEvent], ledger: &mut ComparisonLedger<'_>) {
        let mut open: HashMap<&str, Vec<&NormalizedForwardEvent>> = HashMap::new();
        self.arrived
            .iter()
            .for_each(|item| open.entry(&item.name).or_default().push(item));
        // Faithful copies are paired first, so that an altered one cannot take the place of a true one.
        let mut unpaired = Vec::new();
        for item in logged.iter().filter(|item| !item.is_metric_summary) {
            match self.take_nearest(item, 0, &mut open) {
                Some(arrival) => self.compare(item, Some(arrival), ledger),
                None => unpaired.push(item),
            }
        }
        for item in unpaired {
            self.compare(item, self.take_nearest(item, usize::MAX, &mut open), ledger);
        }
        for item in logged.iter().filter(|item| item.is_metric_summary) {
            self.compare(
                item,
                self.arrived
                    .iter()
                    .find(|arrival| arrival.name.starts_with(&item.name)),
                ledger,
            );
        }
        let mut left: Vec<&NormalizedForwardEvent> = open.into_values().flatten().collect();
        left.sort_by_key(|item| item.place);
        left.into_iter()
            .for_each(|item| self.account_for(item, ledger));
    }

    /// Takes the arrival with the fewest faults, if it has at most `most`.
    fn take_nearest<'i>(
        &self,
        item: &NormalizedForwardEvent,
        most: usize,
        open: &mut HashMap<&str, Vec<&'i NormalizedForwardEvent>>,
    ) -> Option<&'i NormalizedForwardEvent> {
        let candidates = open.get_mut(item.name.as_str())?;
        let faults = |arrival: &NormalizedForwardEvent| {
            let altered = item
                .differences(arrival, self.destination)
                .iter()
                .filter(|one| !one.exposes_a_secret())
                .count();
            altered + usize::from(!self.is_at_the_same_time(item, arrival))
        };
        let mut counted = candidates.iter().map(|arrival| faults(arrival)).enumerate();
        let (index, _) = if most == 0 {
            counted.find(|(_, faults)| *faults == 0)
        } else {
            counted.min_by_key(|(_, faults)| *faults)
        }?;
        Some(candidates.remove(index))
    }

    fn compare(
        &self,
        item: &NormalizedForwardEvent,
        arrival: Option<&NormalizedForwardEvent>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let subject = self.subject(item);
        let of = |rule| RuleComparison {
            place: Some(item.place),
            ..RuleComparison::new(
                rule,
                EvidenceHop::LoggedToForwarded,
                ComparisonSubject::Named(&subject),
            )
        };
        let mut record = |kept, comparison: RuleComparison<'_>| {
            let ruling = ledger.record(kept, comparison);
            if ruling != ComparisonOutcome::Passed {
                ledger.timeline.add_forwarded_outcome(
                    item.place.line,
                    self.destination,
                    &comparison,
                    ruling,
                );
            }
        };
        record(
            arrival.is_some(),
            RuleComparison {
                logged: Some(&item.name),
                forwarded: arrival.map(|one| one.name.as_str()),
                ..of(JudgeRule::Events)
            },
        );
        let Some(arrival) = arrival else { return };
        if !item.is_metric_summary {
            let [logged, forwarded] =
                [item, arrival].map(|item| item.unix_second.map(|second| second.to_string()));
            let times = RuleComparison {
                field: "timestamp",
                logged: logged.as_deref(),
                forwarded: forwarded.as_deref(),
                ..of(JudgeRule::Events)
            };
            record(self.is_at_the_same_time(item, arrival), times);
            for difference in item.differences(arrival, self.destination) {
                let rule = if difference.exposes_a_secret() {
                    JudgeRule::Exposure
                } else {
                    JudgeRule::Events
                };
                let (field, logged, forwarded) = (
                    difference.field,
                    difference.logged.as_deref(),
                    difference.forwarded.as_deref(),
                );
                record(
                    false,
                    RuleComparison {
                        field,
                        logged,
                        forwarded,
                        ..of(rule)
                    },
                );
            }
        }
        ledger
            .timeline
            .add_forwarded(item.place.line, self.destination, arrival.place.line);
    }

    /// An arrival that no event of the collector's explains.
    fn account_for(&self, item: &NormalizedForwardEvent, ledger: &mut ComparisonLedger<'_>) {
        let is_same = |other: &&NormalizedForwardEvent| {
            other.name == item.name
                && other.unix_second == item.unix_second
                && other.fields == item.fields
        };
        let times = self.arrived.iter().filter(is_same).count();
        let text = |path: &str| item.fields.get(path).and_then(|value| value.as_str());
        let is_explained = match self.destination {
            // The log leaves out chatter and sums up metrics, and Splunk gets every record that was sent.
            ForwardDestination::Splunk => self
                .pass
                .case
                .sent
                .entries
                .iter()
                .any(|record| item.name.starts_with(&record.message)),
            // The log has only the hook's event of what both channels saw.
            ForwardDestination::Falcon => self.pass.by_hooks.iter().any(|(action, subject)| {
                text("event.action") == Some(action)
                    && item.fields.values().any(|value| value == subject.as_str())
            }),
        };
        let (subject, forwarded) = (self.subject(item), pluralize(times, "time"));
        let comparison = RuleComparison::new(
            JudgeRule::Events,
            EvidenceHop::LoggedToForwarded,
            ComparisonSubject::Named(&subject),
        );
        let logged = Some(if times > 1 {
            "once at most"
        } else {
            "no such event"
        });
        ledger.record(
            times == 1 && is_explained,
            RuleComparison {
                place: Some(item.place),
                logged,
                forwarded: Some(&forwarded),
                ..comparison
            },
        );
    }

    /// A refused request has left the machine too.
    fn check_secrets(&self, ledger: &mut ComparisonLedger<'_>) {
        let ForwardingChecker {
            case,
            secrets,
            secrets_logged,
            ..
        } = self.pass;
        let requests = case
            .evidence
            .forwarded
            .iter()
            .filter(|(_, request)| request.destination == self.destination);
        let hits = requests.flat_map(|(place, request)| {
            secrets
                .find(request.body.as_bytes())
                .into_iter()
                .map(|hit| (hit.secret_index, *place))
        });
        let places: HashMap<usize, RunFileLine> = hits.collect();
        for (index, value) in case
            .scenario
            .never_logged
            .iter()
            .enumerate()
            .filter(|(index, _)| !secrets_logged.contains(index))
        {
            let (subject, place) = (
                format!("{}: {}", self.destination, quote(value)),
                places.get(&index).copied(),
            );
            let comparison = RuleComparison::new(
                JudgeRule::Exposure,
                EvidenceHop::LoggedToForwarded,
                ComparisonSubject::Named(&subject),
            );
            ledger.record(
                place.is_none(),
                RuleComparison {
                    place,
                    logged: Some("hidden"),
                    forwarded: place.map(|_| value.as_str()),
                    ..comparison
                },
            );
        }
    }

    /// Splunk rounds a time to the millisecond, which can carry it into the next second.
    fn is_at_the_same_time(
        &self,
        logged: &NormalizedForwardEvent,
        arrival: &NormalizedForwardEvent,
    ) -> bool {
        let latest = i64::from(self.destination == ForwardDestination::Splunk);
        logged.unix_second.is_none_or(|logged| {
            arrival
                .unix_second
                .is_some_and(|arrived| (0..=latest).contains(&(arrived - logged)))
        })
    }
}
