//! Matching what each destination got to the collector's events in the log, one to one.

use std::collections::{BTreeSet, HashMap};

use super::item::Item;
use super::protocol;
use super::tokens::Tokens;
use crate::analysis::judge::case::Case;
use crate::analysis::judge::comparison::{Comparison, Ruling, Subject};
use crate::analysis::judge::findings::{Findings, quote};
use crate::analysis::judge::ledger::Ledger;
use crate::analysis::judge::wording::rule_check;
use crate::base::problem::Result;
use crate::base::secret::{Finder, Sought};
use crate::base::text::count;
use crate::format::record::did::Place;
use crate::format::record::forwarded::Destination;
use crate::format::record::logged::{Channel, Event};
use crate::format::record::{Hop, Presence};
use crate::format::scenario::Rule;
use crate::store::LOG;

/// The pass over one log.
pub struct Forwarded<'a> {
    case: &'a Case<'a>,
    /// For each destination, what it should get.
    logged: Vec<(Destination, Vec<Item>)>,
    /// The action and the subject of each event that a hook logged.
    by_hooks: Vec<(String, String)>,
    tokens: Tokens,
    /// Finds the `never_logged` values, and those of them that the log does not hide.
    secrets: Finder,
    secrets_logged: BTreeSet<usize>,
}

impl<'a> Forwarded<'a> {
    /// `None` for a run that forwarded nothing, or has lost its record of that.
    pub fn begin(case: &'a Case<'a>, findings: &mut Findings) -> Result<Option<Self>> {
        let destinations = case.destinations();
        for unserved in case
            .scenario
            .forward
            .iter()
            .filter(|wanted| !destinations.contains(wanted))
        {
            let summary =
                format!("nothing was forwarded to {unserved} in this run, so that was not checked");
            if case.tests_beacon() {
                findings.warn(rule_check(Rule::Events), summary)
            } else {
                findings.info("forward", summary)
            };
        }
        if destinations.is_empty()
            || matches!(case.evidence.coverage.forwarded, Presence::Flawed(_))
        {
            return Ok(None);
        }
        let values = case
            .scenario
            .never_logged
            .iter()
            .map(|value| Sought::AnyPart(value));
        Ok(Some(Self {
            case,
            logged: destinations
                .into_iter()
                .map(|destination| (destination, Vec::new()))
                .collect(),
            by_hooks: Vec::new(),
            tokens: Tokens::new(case)?,
            secrets: Finder::new(values, &case.scenario.public_text(case.canary()))?,
            secrets_logged: BTreeSet::new(),
        }))
    }

    pub fn event(&mut self, line: usize, event: &Event<'_>) {
        self.tokens.line(line, event.line);
        self.secrets_logged.extend(
            self.secrets
                .find(event.line.as_bytes())
                .iter()
                .map(|hit| hit.secret),
        );
        if event.channel() != Channel::Direct {
            let place = Place { file: LOG, line };
            self.logged
                .iter_mut()
                .for_each(|(to, items)| items.push(Item::of_logged(*to, place, event)));
        } else if event.harness() == self.case.evidence.harness {
            self.by_hooks
                .push((event.action().to_owned(), event.subject().to_owned()));
        }
    }

    pub fn finish(self, ledger: &mut Ledger<'_>, findings: &mut Findings) {
        let case = self.case;
        self.tokens.finish(case, ledger);
        for (place, request) in case.evidence.forwarded.iter() {
            protocol::check(case, *place, request, ledger);
        }
        for (destination, logged) in &self.logged {
            let leg = Leg {
                pass: &self,
                destination: *destination,
                arrived: self.arrivals(*destination),
            };
            leg.check(logged, ledger);
            leg.check_secrets(ledger);
        }
        if !self.by_hooks.is_empty() {
            let events = count(self.by_hooks.len(), "event");
            findings.info(
                "forward.hooks",
                format!("{events} of hooks went only to the log: the collector forwards its own"),
            );
        }
    }

    fn arrivals(&self, destination: Destination) -> Vec<Item> {
        let requests = self.case.evidence.forwarded.iter();
        let taken = requests
            .filter(|(_, request)| request.destination == destination && !request.was_refused);
        let envelopes = taken.flat_map(|(place, request)| {
            request
                .envelopes()
                .into_iter()
                .flatten()
                .map(move |one| (*place, one))
        });
        envelopes
            .map(|(place, envelope)| Item::of_envelope(destination, place, &envelope))
            .collect()
    }
}

/// The way to one destination.
struct Leg<'a> {
    pass: &'a Forwarded<'a>,
    destination: Destination,
    arrived: Vec<Item>,
}

impl Leg<'_> {
    fn subject(&self, item: &Item) -> String {
        format!("{}: {}", self.destination, item.name)
    }

    fn check(&self, logged: &[Item], ledger: &mut Ledger<'_>) {
        let mut open: HashMap<&str, Vec<&Item>> = HashMap::new();
        self.arrived
            .iter()
            .for_each(|item| open.entry(&item.name).or_default().push(item));
        // Faithful copies are paired first, so that an altered one cannot take the place of a true one.
        let mut unpaired = Vec::new();
        for item in logged.iter().filter(|item| !item.is_summary) {
            match self.take_nearest(item, 0, &mut open) {
                Some(arrival) => self.compare(item, Some(arrival), ledger),
                None => unpaired.push(item),
            }
        }
        for item in unpaired {
            self.compare(item, self.take_nearest(item, usize::MAX, &mut open), ledger);
        }
        for item in logged.iter().filter(|item| item.is_summary) {
            self.compare(
                item,
                self.arrived
                    .iter()
                    .find(|arrival| arrival.name.starts_with(&item.name)),
                ledger,
            );
        }
        let mut left: Vec<&Item> = open.into_values().flatten().collect();
        left.sort_by_key(|item| item.place);
        left.into_iter()
            .for_each(|item| self.account_for(item, ledger));
    }

    /// Takes the arrival with the fewest faults, if it has at most `most`.
    fn take_nearest<'i>(
        &self,
        item: &Item,
        most: usize,
        open: &mut HashMap<&str, Vec<&'i Item>>,
    ) -> Option<&'i Item> {
        let candidates = open.get_mut(item.name.as_str())?;
        let faults = |arrival: &Item| {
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

    fn compare(&self, item: &Item, arrival: Option<&Item>, ledger: &mut Ledger<'_>) {
        let subject = self.subject(item);
        let of = |rule| Comparison {
            place: Some(item.place),
            ..Comparison::new(rule, Hop::LoggedToForwarded, Subject::Named(&subject))
        };
        let mut record = |kept, comparison: Comparison<'_>| {
            let ruling = ledger.record(kept, comparison);
            if ruling != Ruling::Kept {
                ledger.timeline.mark_forwarded(
                    item.place.line,
                    self.destination,
                    &comparison,
                    ruling,
                );
            }
        };
        record(
            arrival.is_some(),
            Comparison {
                logged: Some(&item.name),
                forwarded: arrival.map(|one| one.name.as_str()),
                ..of(Rule::Events)
            },
        );
        let Some(arrival) = arrival else { return };
        if !item.is_summary {
            let [logged, forwarded] =
                [item, arrival].map(|item| item.second.map(|second| second.to_string()));
            let times = Comparison {
                field: "timestamp",
                logged: logged.as_deref(),
                forwarded: forwarded.as_deref(),
                ..of(Rule::Events)
            };
            record(self.is_at_the_same_time(item, arrival), times);
            for difference in item.differences(arrival, self.destination) {
                let rule = if difference.exposes_a_secret() {
                    Rule::Exposure
                } else {
                    Rule::Events
                };
                let (field, logged, forwarded) = (
                    difference.field,
                    difference.logged.as_deref(),
                    difference.forwarded.as_deref(),
                );
                record(
                    false,
                    Comparison {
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
    fn account_for(&self, item: &Item, ledger: &mut Ledger<'_>) {
        let is_same = |other: &&Item| {
            other.name == item.name && other.second == item.second && other.fields == item.fields
        };
        let times = self.arrived.iter().filter(is_same).count();
        let text = |path: &str| item.fields.get(path).and_then(|value| value.as_str());
        let is_explained = match self.destination {
            // The log leaves out chatter and sums up metrics, and Splunk gets every record that was sent.
            Destination::Splunk => self
                .pass
                .case
                .sent
                .records
                .iter()
                .any(|record| item.name.starts_with(&record.message)),
            // The log has only the hook's event of what both channels saw.
            Destination::Falcon => self.pass.by_hooks.iter().any(|(action, subject)| {
                text("event.action") == Some(action)
                    && item.fields.values().any(|value| value == subject.as_str())
            }),
        };
        let (subject, forwarded) = (self.subject(item), count(times, "time"));
        let comparison = Comparison::new(
            Rule::Events,
            Hop::LoggedToForwarded,
            Subject::Named(&subject),
        );
        let logged = Some(if times > 1 {
            "once at most"
        } else {
            "no such event"
        });
        ledger.record(
            times == 1 && is_explained,
            Comparison {
                place: Some(item.place),
                logged,
                forwarded: Some(&forwarded),
                ..comparison
            },
        );
    }

    /// A refused request has left the machine too.
    fn check_secrets(&self, ledger: &mut Ledger<'_>) {
        let Forwarded {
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
                .map(|hit| (hit.secret, *place))
        });
        let places: HashMap<usize, Place> = hits.collect();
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
            let comparison = Comparison::new(
                Rule::Exposure,
                Hop::LoggedToForwarded,
                Subject::Named(&subject),
            );
            ledger.record(
                place.is_none(),
                Comparison {
                    place,
                    logged: Some("hidden"),
                    forwarded: place.map(|_| value.as_str()),
                    ..comparison
                },
            );
        }
    }

    /// Splunk rounds a time to the millisecond, which can carry it into the next second.
    fn is_at_the_same_time(&self, logged: &Item, arrival: &Item) -> bool {
        let latest = i64::from(self.destination == Destination::Splunk);
        logged.second.is_none_or(|logged| {
            arrival
                .second
                .is_some_and(|arrived| (0..=latest).contains(&(arrived - logged)))
        })
    }
}
