//! Checks the *conventions* of forwarding, which are the things that Beacon may do in more than one
//! right way. They are how it labels each envelope (the JSON object that wraps an event), and which
//! fields that state no fact a destination gets.
//!
//! What a run shows is described as a set of words, such as `sourcetype json` or `lacks event.id`.
//! The mappings say which words to expect.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::normalized_event::{NormalizedForwardEvent, RAW_ATTRIBUTES_PATH, RecordCoverage};
use super::value_comparison::{ForwardedFieldDifference, ForwardedValueState};
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::ledger::behaviours::ExpectedBehaviour;
use crate::format::record::EvidenceHop;
use crate::format::record::did::RunFileLine;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::{BeaconBehaviour, MappedField, MappingSet};

/// The keys of an envelope whose values Beacon chooses.
const LABEL_KEYS: [&str; 2] = ["source", "sourcetype"];
/// The JSON pointers of the values that an envelope may have or lack, and the name of each.
const OPTIONAL_VALUES: [(&str, &str); 2] = [("/host", "host"), ("/event/@timestamp", "@timestamp")];

/// The conventions that the deliveries to one destination show.
pub struct DeliveryConventions<'a> {
    context: &'a JudgeContext<'a>,
    destination: ForwardDestination,
    /// Each word that was seen, with the first request that showed it.
    place_by_word: BTreeMap<String, RunFileLine>,
}

impl<'a> DeliveryConventions<'a> {
    /// Starts with the conventions of the envelopes that the destination was sent.
    pub fn new(context: &'a JudgeContext<'a>, destination: ForwardDestination) -> Self {
        let mut conventions = Self {
            context,
            destination,
            place_by_word: BTreeMap::new(),
        };
        for (place, request) in context.evidence.forwarded.iter() {
            if request.destination == destination {
                for envelope in request.parse_event_envelopes().unwrap_or_default() {
                    conventions.observe_envelope(*place, &envelope);
                }
            }
        }
        conventions
    }

    fn observe_envelope(&mut self, place: RunFileLine, envelope: &Value) {
        for key in LABEL_KEYS {
            let word = match envelope.get(key) {
                Some(label) => format!("{key} {}", value_to_text(label)),
                None => format!("no {key}"),
            };
            self.add_word(word, place);
        }
        for (pointer, name) in OPTIONAL_VALUES {
            let word = match envelope.pointer(pointer) {
                Some(_) => name.to_owned(),
                None => format!("no {name}"),
            };
            self.add_word(word, place);
        }
    }

    fn add_word(&mut self, word: String, place: RunFileLine) {
        self.place_by_word.entry(word).or_insert(place);
    }

    /// Notes a difference in a received event if it is only a convention, and returns whether it
    /// is. Any other difference is a fault, which the caller must report.
    pub fn observe_difference(
        &mut self,
        received: &NormalizedForwardEvent,
        difference: &ForwardedFieldDifference<'_>,
    ) -> bool {
        let path = difference.field;
        let fact = find_field(self.context.mappings, path).and_then(|field| field.fact);
        let attribute_name = path
            .strip_prefix(RAW_ATTRIBUTES_PATH)
            .and_then(|rest| rest.strip_prefix('.'));

        let (verb, is_convention) = match (difference.original, difference.forwarded) {
            (Some(_), None) => {
                let is_essential = fact.is_some_and(|fact| fact.is_essential());
                ("lacks", !is_essential && attribute_name.is_none())
            }
            // An attribute that the agent sent on another record is a false one here.
            (None, _) => {
                let sent = self.context.sent;
                let is_agents = attribute_name.is_some_and(|name| sent.has_attribute(name));
                ("adds", fact.is_none() && !is_agents)
            }
            // Each exporter makes its own events of a metric, and may give them its own ids.
            (Some(_), Some(_)) => {
                let is_metric = matches!(
                    received.coverage,
                    RecordCoverage::DataPoint | RecordCoverage::WholeMetric
                );
                let is_new_field =
                    !path.starts_with("raw.") && find_field(MappingSet::shipped(), path).is_none();
                let is_altered = difference.state == ForwardedValueState::Altered;
                ("changes", is_metric && is_new_field && is_altered)
            }
        };
        if !is_convention {
            return false;
        }
        self.add_word(format!("{verb} {path}"), received.place);
        true
    }

    /// Compares the words that were seen with the mappings.
    pub fn check(&self, ledger: &mut ComparisonLedger<'_>) {
        if self.place_by_word.is_empty() {
            return;
        }
        let behaviour = match self.destination {
            ForwardDestination::Splunk => BeaconBehaviour::SplunkDelivery,
            ForwardDestination::Falcon => BeaconBehaviour::FalconDelivery,
        };
        let subject = format!("{}: the form of its events", self.destination);
        let hop = EvidenceHop::LoggedToForwarded;
        let mut comparison = RuleComparison::for_named(JudgeRule::Events, hop, &subject);

        let words: BTreeSet<String> = self.place_by_word.keys().cloned().collect();
        let expected = ExpectedBehaviour::find(self.context, behaviour, &comparison);
        let unexpected_words = expected.unexpected_words(&words);
        let unexpected_text = unexpected_words.join(", ");
        if let Some(word) = unexpected_words.first() {
            comparison.place = self.place_by_word.get(*word).copied();
            comparison.forwarded = Some(&unexpected_text);
        }
        ledger.check_behaviour(behaviour, &words, comparison);
    }
}

/// Returns the mapped field at a dotted path, or the one that the path lies inside.
fn find_field<'m>(mappings: &'m MappingSet, path: &str) -> Option<&'m MappedField> {
    if let Some(field) = mappings.field(path) {
        return Some(field);
    }
    let (parent_path, _) = path.rsplit_once('.')?;
    find_field(mappings, parent_path)
}
