//! What a run showed of Beacon's conventions, which are the choices that mappings describe.
//!
//! An *observation* is one occurrence of a convention, such as one field of one event. It lists the
//! *forms* in which a mapping could describe it, such as "a copy of the call's id". The `accept`
//! command looks for a form that many observations share. A finding suggests the first form of one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::context::JudgeContext;
pub use super::convention_subject::ConventionSubject;
use super::event_source::EventSource;
use crate::format::record::ReportedEventKind;
use crate::format::scenario::condition::{ConditionKey, exact_pattern};
use crate::format::scenario::mapping::{
    ACTION_FIELD, EventFact, EventHeaderFact, MappingItem, NO_LIMIT, TextFact,
};
use crate::format::scenario::yaml;

/// The conditions by which a mapping can tell one observation from another.
const SCOPE_KEYS: [ConditionKey; 12] = [
    ConditionKey::Agent,
    ConditionKey::Via,
    ConditionKey::Route,
    ConditionKey::Signal,
    ConditionKey::Record,
    ConditionKey::ToolKind,
    ConditionKey::Tool,
    ConditionKey::Failed,
    ConditionKey::Fate,
    ConditionKey::Decision,
    ConditionKey::Destinations,
    ConditionKey::Scenario,
];

/// One way of describing what was observed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObservedForm {
    /// The field or the event was not logged.
    Absent,
    /// The field is the source's time, written so that it matches this pattern.
    TimeMatching(String),
    /// The field is a copy of this fact.
    Fact(EventFact),
    /// The field is a copy of the sent attribute with this name.
    SentAttribute(String),
    /// The field is a copy of the value at this path in the hook's input.
    HookInput(String),
    /// The field is this template with its facts filled in.
    Template(String),
    /// The field has this value, which is written as JSON.
    Literal(String),
    /// The field matches this pattern, such as that of a UUID.
    Shape(String),
    /// The field or the event was logged.
    Present,
    /// The text was cut at this many bytes.
    CutAt(usize),
    /// The text has this many bytes, and was not cut.
    Uncut(usize),
    /// The behaviour showed these words.
    Words(BTreeSet<String>),
}

impl ObservedForm {
    /// Returns a number that is lower for a form that says more about a value.
    pub fn rank(&self) -> u8 {
        match self {
            Self::TimeMatching(_) => 0,
            Self::Fact(EventFact::Text(TextFact::AnyText)) => 5,
            Self::Fact(_) => 1,
            Self::SentAttribute(_) | Self::HookInput(_) => 2,
            Self::Template(_) => 3,
            Self::Shape(_) => 6,
            Self::Present => 7,
            _ => 4,
        }
    }

    /// Whether the form says that the value was taken from the source.
    pub fn is_copy(&self) -> bool {
        matches!(
            self,
            Self::Fact(_) | Self::SentAttribute(_) | Self::HookInput(_)
        )
    }

    /// Returns the mapping that says that `subject` has this form. It has no conditions yet.
    pub fn to_mapping(&self, subject: &ConventionSubject) -> MappingItem {
        let mut item = MappingItem::default();
        match subject {
            ConventionSubject::Logged => {
                item.dropped = Some(*self == Self::Absent);
                return item;
            }
            ConventionSubject::AddedAction(action) => {
                item.adds = Some(action.clone());
                item.absent = *self == Self::Absent;
                return item;
            }
            ConventionSubject::Field(path) | ConventionSubject::Limit(path) => {
                item.field = Some(path.clone());
            }
            ConventionSubject::Behaviour(behaviour) => item.behaviour = Some(*behaviour),
        }

        match self {
            Self::Absent => item.absent = true,
            Self::TimeMatching(pattern) => {
                item.from = Some(EventFact::Header(EventHeaderFact::Time).name().to_owned());
                item.matches = Some(pattern.clone());
            }
            Self::Fact(fact) => item.from = Some(fact.name().to_owned()),
            Self::SentAttribute(name) => item.from = Some(format!("sent.{name}")),
            Self::HookInput(path) => item.from = Some(format!("hook.{path}")),
            Self::Template(template) => item.template = Some(template.clone()),
            Self::Literal(json) => item.is = serde_json::from_str(json).ok(),
            Self::Shape(pattern) => item.matches = Some(pattern.clone()),
            Self::Present => item.present = true,
            Self::CutAt(bytes) => item.limit = Some((*bytes).into()),
            Self::Uncut(_) => item.limit = Some(NO_LIMIT.into()),
            Self::Words(words) => item.is = Some(words.iter().cloned().collect()),
        }
        item
    }
}

/// The situation in which something was observed. The observations of one event share it.
#[derive(Debug, Default)]
pub struct ObservationScope {
    /// The kind of source, or `None` for a behaviour that has none.
    pub kind: Option<ReportedEventKind>,
    /// The value of each condition. An empty one is left out.
    pub conditions: BTreeMap<ConditionKey, String>,
    /// The facts that have no value here, so that a field which copies one is rightly absent.
    pub absent_facts: BTreeSet<EventFact>,
    /// The facts whose value is not known here, so that a field which copies one may hold anything.
    pub unknown_facts: BTreeSet<EventFact>,
    /// The names of the record's attributes, or the paths in the hook's input.
    pub sent_names: BTreeSet<String>,
}

impl ObservationScope {
    /// Returns the scope of a source, or of the whole run for `None`. `action` is the action of the
    /// event that was observed, or empty.
    pub(super) fn new(
        context: &JudgeContext<'_>,
        source: Option<&EventSource<'_>>,
        action: &str,
    ) -> Self {
        let mut conditions = BTreeMap::from([(ConditionKey::Action, action.to_owned())]);
        for key in SCOPE_KEYS {
            let run_value = context.run_condition_value(&key);
            if let Some(value) = run_value.or_else(|| source?.condition_value(&key)) {
                conditions.insert(key, value.into_owned());
            }
        }
        conditions.retain(|_, value| !value.is_empty());
        Self {
            kind: source.map(|source| source.kind),
            conditions,
            ..Self::default()
        }
    }

    /// Returns the value of a condition, which is empty if it has none.
    pub fn value_of(&self, key: &ConditionKey) -> &str {
        self.conditions.get(key).map_or("", String::as_str)
    }
}

/// One occurrence of a convention.
#[derive(Debug)]
pub struct ConventionObservation {
    pub scope: Arc<ObservationScope>,
    /// The forms that describe it, with the most telling first.
    pub forms: Vec<ObservedForm>,
    /// Whether the present mappings expect something else, or could be stricter.
    pub needs_mapping: bool,
    /// Where a field's value was seen, and the value. `None` for any other observation.
    pub logged: Option<ObservedFieldValue>,
}

/// The value of a field in one event.
#[derive(Debug)]
pub struct ObservedFieldValue {
    pub line: usize,
    pub session: String,
    pub value: Value,
    /// Whether the value is a part of the source's command, path or prompt.
    pub is_part_of_content: bool,
}

impl ConventionObservation {
    pub(super) fn new(scope: Arc<ObservationScope>, forms: Vec<ObservedForm>) -> Self {
        Self {
            scope,
            forms,
            needs_mapping: false,
            logged: None,
        }
    }

    /// Returns YAML for a mapping that accepts what was observed, for sources like this one.
    pub(super) fn suggest_mapping(&self, subject: &ConventionSubject) -> Option<String> {
        let mut item = self.forms.first()?.to_mapping(subject);
        item.kinds
            .extend(self.scope.kind.map(|kind| kind.to_string()));

        let mut keys = vec![
            ConditionKey::Record,
            ConditionKey::Tool,
            ConditionKey::Route,
        ];
        if matches!(subject, ConventionSubject::Field(path) if path != ACTION_FIELD) {
            keys.push(ConditionKey::Action);
        }
        if self.scope.kind.is_none() {
            keys.extend([ConditionKey::Agent, ConditionKey::Via]);
        }
        for key in &keys {
            if let Some(value) = self.scope.conditions.get(key) {
                let name = <&str>::from(key).to_owned();
                item.when.insert(name, exact_pattern([value.as_str()]));
            }
        }
        item.reason = Some("Say why.".to_owned());
        yaml::to_string(&[item]).ok()
    }
}

/// The conventions that one run showed. Nothing is collected unless `accept` asks for it.
#[derive(Debug, Default)]
pub struct ConventionObservations {
    /// The subjects whose observations are kept, or `None` to collect nothing.
    watched: Option<BTreeSet<ConventionSubject>>,
    /// Every subject that needs a mapping, whether or not it is watched.
    pub unsettled: BTreeSet<ConventionSubject>,
    /// The paths of the fields whose values were not unique, or not increasing, as a mapping says.
    pub broken_series: BTreeSet<String>,
    pub by_subject: BTreeMap<ConventionSubject, Vec<ConventionObservation>>,
}

impl ConventionObservations {
    pub(super) fn new(watched: Option<BTreeSet<ConventionSubject>>) -> Self {
        Self {
            watched,
            ..Self::default()
        }
    }

    /// Returns the watched subjects, or `None` if nothing is being collected.
    pub(super) fn watched(&self) -> Option<&BTreeSet<ConventionSubject>> {
        self.watched.as_ref()
    }

    /// Notes one occurrence of a convention. `observe` is called only if the subject is watched.
    pub(super) fn add(
        &mut self,
        subject: &ConventionSubject,
        needs_mapping: bool,
        observe: impl FnOnce() -> ConventionObservation,
    ) {
        let Some(watched) = &self.watched else {
            return;
        };
        if needs_mapping && !self.unsettled.contains(subject) {
            self.unsettled.insert(subject.clone());
        }
        if watched.contains(subject) {
            let observations = self.by_subject.entry(subject.clone()).or_default();
            observations.push(ConventionObservation {
                needs_mapping,
                ..observe()
            });
        }
    }
}
