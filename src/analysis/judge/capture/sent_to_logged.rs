//! The second pass: whether the collector logged each record once, in order and unchanged, and nothing else.

use std::collections::{BTreeMap, HashMap};

use super::actions;
use super::matching::{Matching, Slot, invented, is_dropped};
use crate::analysis::judge::case::Case;
use crate::analysis::judge::comparison::Comparison;
use crate::analysis::judge::ledger::Ledger;
use crate::analysis::judge::source::Source;
use crate::analysis::judge::survey::bump;
use crate::format::record::did::Place;
use crate::format::record::logged::Event;
use crate::format::record::sent::{EVENT_NAME, is_runtime_metric};
use crate::format::scenario::Rule;
use crate::store::{LOG, OTLP};

/// The sent records, and the events that they became.
pub struct Collector<'a> {
    case: &'a Case<'a>,
    pub matching: Matching<'a>,
}

impl<'a> Collector<'a> {
    /// `sources` has one for each sent record.
    pub fn new(case: &'a Case<'a>, sources: &[Source<'a>]) -> Self {
        let slot = |source: &Source<'a>| {
            let required =
                source.record.is_some_and(|record| !record.is_noise()) && !is_dropped(case, source);
            Slot {
                source: *source,
                required,
                lines: Vec::new(),
            }
        };
        let message = |source: &Source<'a>| {
            source
                .record
                .iter()
                .flat_map(|record| {
                    record
                        .event_name()
                        .into_iter()
                        .chain([record.message.as_str()])
                })
                .collect()
        };
        Self {
            case,
            matching: Matching::new(case, sources.iter().map(slot).collect(), message),
        }
    }

    pub fn event(&mut self, line: usize, event: &Event<'_>, ledger: &mut Ledger<'_>) {
        let attributes = event
            .at("raw.attributes")
            .filter(|_| event.text("raw.otel_signal") == "logs");
        let by_key = attributes.and_then(|attributes| {
            self.case
                .sent
                .find(|name| Some(attributes.member(name)?.plain().into_owned()))
        });
        match by_key.flatten() {
            Some(slot) => self.matching.join(slot, line, event, ledger),
            None => {
                let own_name = attributes
                    .and_then(|attributes| attributes.member(EVENT_NAME)?.as_str())
                    .unwrap_or_default();
                let names = [
                    event.text("raw.metric_name"),
                    event.text("raw.span_name"),
                    own_name,
                    event.text("message"),
                ];
                let label = names
                    .into_iter()
                    .find(|name| !name.is_empty())
                    .unwrap_or_default();
                if self.matching.slots.is_empty() {
                    invented(self.case, line, event, ledger)
                } else {
                    self.matching.offer(&[label], line, event, ledger)
                }
            }
        }
    }

    /// `has_twin` says whether a hook has logged the same thing as a source.
    pub fn check_presence(&self, has_twin: impl Fn(&Source<'_>) -> bool, ledger: &mut Ledger<'_>) {
        let required = || self.matching.slots.iter().filter(|slot| slot.required);
        // A Beacon that drops the OTLP copy of what a hook has logged does so for all of them, and logs the rest.
        let deduplicates = required().all(|slot| has_twin(&slot.source) == slot.lines.is_empty());
        for Slot { source, lines, .. } in required() {
            let (place, did) = (
                source.record.map(|record| Place {
                    file: OTLP,
                    line: record.line,
                }),
                source.call.map(|call| call.subject.as_str()),
            );
            let comparison = Comparison {
                place,
                did,
                sent: source.detail(),
                ..Comparison::of(Rule::Present, *source)
            };
            self.matching
                .require(!lines.is_empty() || deduplicates, comparison, ledger);
        }
    }

    /// Exports may overtake one another, so only the order within one is judged.
    pub fn check_order(&self, ledger: &mut Ledger<'_>) {
        let mut previous: HashMap<usize, (usize, &Source<'_>)> = HashMap::new();
        for Slot { source, lines, .. } in &self.matching.slots {
            let Some((record, &line)) = source.record.zip(lines.first()) else {
                continue;
            };
            if let Some((earlier_line, earlier)) = previous.insert(record.line, (line, source)) {
                let (sent, logged) = (
                    format!("after {}", earlier.stage()),
                    format!("before {}", earlier.stage()),
                );
                let place = Some(Place { file: LOG, line });
                ledger.record(
                    earlier_line < line,
                    Comparison {
                        place,
                        sent: Some(&sent),
                        logged: Some(&logged),
                        ..Comparison::of(Rule::Order, *source)
                    },
                );
            }
        }
    }

    /// What was sent, by the action that it should become.
    pub fn histogram(&self) -> BTreeMap<String, u64> {
        let mut histogram = BTreeMap::new();
        let sources = self.matching.slots.iter().map(|slot| &slot.source);
        let counted = sources.filter(|source| {
            source.record.is_some_and(|record| {
                !is_runtime_metric(&record.message) && !record.meaning.is_chatter
            })
        });
        counted.for_each(|source| bump(&mut histogram, actions::usual(source)));
        histogram
    }
}
