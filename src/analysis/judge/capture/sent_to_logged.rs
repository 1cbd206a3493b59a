//! The second pass: whether the collector logged each record once, in order and unchanged, and nothing else.

use std::collections::{BTreeMap, HashMap};

use super::actions;
use super::matching::{EventSourceMatcher, SourceSlot, must_not_be_logged, record_invented_event};
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::log_counts::increment_count;
use crate::format::record::did::RunFileLine;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::sent::{EVENT_NAME_ATTRIBUTE, is_runtime_metric};
use crate::format::scenario::JudgeRule;
use crate::store::{LOG, OTLP};

/// The sent records, and the events that they became.
pub struct CollectorEventChecker<'a> {
    case: &'a JudgeContext<'a>,
    pub matching: EventSourceMatcher<'a>,
}

impl<'a> CollectorEventChecker<'a> {
    /// `sources` has one for each sent record.
    pub fn new(case: &'a JudgeContext<'a>, sources: &[EventSource<'a>]) -> Self {
        let slot = |source: &EventSource<'a>| {
            let required = source.sent_record.is_some_and(|record| !record.is_noise())
                && !must_not_be_logged(case, source);
            SourceSlot {
                source: *source,
                required,
                logged_lines: Vec::new(),
            }
        };
        let message = |source: &EventSource<'a>| {
            source
                .sent_record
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
            matching: EventSourceMatcher::new(case, sources.iter().map(slot).collect(), message),
        }
    }

    pub fn observe_event(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let attributes = event
            .get_path("raw.attributes")
            .filter(|_| event.text("raw.otel_signal") == "logs");
        let by_key = attributes.and_then(|attributes| {
            self.case
                .sent
                .find_by_key(|name| Some(attributes.member(name)?.to_text().into_owned()))
        });
        match by_key.flatten() {
            Some(slot) => self.matching.record_match(slot, line, event, ledger),
            None => {
                let own_name = attributes
                    .and_then(|attributes| attributes.member(EVENT_NAME_ATTRIBUTE)?.as_str())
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
                    record_invented_event(self.case, line, event, ledger)
                } else {
                    self.matching.match_or_defer(&[label], line, event, ledger)
                }
            }
        }
    }

    /// `has_twin` says whether a hook has logged the same thing as a source.
    pub fn check_presence(
        &self,
        has_twin: impl Fn(&EventSource<'_>) -> bool,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let required = || self.matching.slots.iter().filter(|slot| slot.required);
        // A Beacon that drops the OTLP copy of what a hook has logged does so for all of them, and logs the rest.
        let deduplicates =
            required().all(|slot| has_twin(&slot.source) == slot.logged_lines.is_empty());
        for SourceSlot {
            source,
            logged_lines: lines,
            ..
        } in required()
        {
            let (place, did) = (
                source.sent_record.map(|record| RunFileLine {
                    file: OTLP,
                    line: record.line,
                }),
                source.call.map(|call| call.subject.as_str()),
            );
            let comparison = RuleComparison {
                place,
                did,
                sent: source.detail(),
                ..RuleComparison::for_source(JudgeRule::Present, *source)
            };
            self.matching
                .require_event(!lines.is_empty() || deduplicates, comparison, ledger);
        }
    }

    /// Exports may overtake one another, so only the order within one is judged.
    pub fn check_order(&self, ledger: &mut ComparisonLedger<'_>) {
        let mut previous: HashMap<usize, (usize, &EventSource<'_>)> = HashMap::new();
        for SourceSlot {
            source,
            logged_lines: lines,
            ..
        } in &self.matching.slots
        {
            let Some((record, &line)) = source.sent_record.zip(lines.first()) else {
                continue;
            };
            if let Some((earlier_line, earlier)) = previous.insert(record.line, (line, source)) {
                let (sent, logged) = (
                    format!("after {}", earlier.stage_name()),
                    format!("before {}", earlier.stage_name()),
                );
                let place = Some(RunFileLine { file: LOG, line });
                ledger.record(
                    earlier_line < line,
                    RuleComparison {
                        place,
                        sent: Some(&sent),
                        logged: Some(&logged),
                        ..RuleComparison::for_source(JudgeRule::Order, *source)
                    },
                );
            }
        }
    }

    /// What was sent, by the action that it should become.
    pub fn sent_histogram(&self) -> BTreeMap<String, u64> {
        let mut histogram = BTreeMap::new();
        let sources = self.matching.slots.iter().map(|slot| &slot.source);
        let counted = sources.filter(|source| {
            source.sent_record.is_some_and(|record| {
                !is_runtime_metric(&record.message) && !record.interpreted.is_agent_internal
            })
        });
        counted.for_each(|source| increment_count(&mut histogram, actions::usual_action(source)));
        histogram
    }
}
