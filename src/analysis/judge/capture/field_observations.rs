//! Works out the ways in which a mapping could describe one logged field, such as "a copy of the
//! call's id" or "always `otlp`". No such form holds a value that belongs to one run.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::expected_values::expected_value;
use super::field_expectation::{EventWithSource, ExpectedValue};
use super::mapped_values::is_copy_of_sent;
use super::source_texts::{hook_input, possible_answers};
use super::value_shapes::{is_plain_wording, shape_patterns, time_patterns};
use crate::analysis::judge::observation::{
    ConventionObservation, ObservationScope, ObservedFieldValue, ObservedForm,
};
use crate::format::record::json::BorrowedJson;
use crate::format::scenario::mapping::{
    ACTION_FIELD, EventFact, EventHeaderFact, GuestFact, ModelFact, TextFact, ToolCallFact,
};

/// The facts that a template may hold. A directory comes first, since it may contain the others.
const TEMPLATE_FACTS: [EventFact; 6] = [
    EventFact::Guest(GuestFact::Directory),
    EventFact::Header(EventHeaderFact::Session),
    EventFact::Call(ToolCallFact::Id),
    EventFact::Header(EventHeaderFact::Harness),
    EventFact::Guest(GuestFact::AgentVersion),
    EventFact::Call(ToolCallFact::Name),
];

/// Makes the observations of one event's fields.
pub struct EventFieldObserver<'a, 'line> {
    pair: EventWithSource<'a, 'line>,
    line: usize,
    scope: Arc<ObservationScope>,
    /// The facts that may have a value here.
    possible_facts: Vec<EventFact>,
    /// Each value in the input of the hook, after its dotted path.
    hook_values: Vec<(String, Value)>,
}

impl<'a, 'line> EventFieldObserver<'a, 'line> {
    pub fn new(pair: EventWithSource<'a, 'line>, line: usize) -> Self {
        let mut scope = ObservationScope::new(pair.context, Some(pair.source), pair.event.action());
        let mut possible_facts = Vec::new();
        for fact in EventFact::all() {
            let expectation = expected_value(fact, pair);
            if expectation.allows_absence() {
                scope.absent_facts.insert(fact);
            }
            match expectation.value {
                ExpectedValue::Absent => {}
                ExpectedValue::Unknown => {
                    scope.unknown_facts.insert(fact);
                }
                _ => possible_facts.push(fact),
            }
        }

        let mut hook_values = Vec::new();
        if let Some(input) = hook_input(pair.source) {
            collect_members(&input, "", &mut hook_values);
        }
        scope
            .sent_names
            .extend(hook_values.iter().map(|(path, _)| path.clone()));
        if let Some(record) = pair.source.sent_record {
            let names = record
                .attributes
                .iter()
                .map(|attribute| attribute.0.clone());
            scope.sent_names.extend(names);
        }

        Self {
            pair,
            line,
            scope: Arc::new(scope),
            possible_facts,
            hook_values,
        }
    }

    /// Returns the observation of the field at this dotted path.
    pub fn observe(&self, path: &str) -> ConventionObservation {
        let pair = self.pair.at_field(path);
        let scope = Arc::clone(&self.scope);
        let Some(logged) = pair.logged() else {
            return ConventionObservation::new(scope, vec![ObservedForm::Absent]);
        };

        let mut forms = Vec::new();
        if path != ACTION_FIELD {
            self.add_fact_forms(pair, &mut forms);
            self.add_sent_forms(pair, &mut forms);
            forms.extend(find_template(pair).map(ObservedForm::Template));
        }
        if path == ACTION_FIELD || self.may_be_constant(logged) {
            forms.push(ObservedForm::Literal(logged.to_value().to_string()));
        }
        let any_text = EventFact::Text(TextFact::AnyText);
        if logged.as_str().is_none_or(|text| text.contains(' ')) && self.is_copy_of(any_text, pair)
        {
            forms.push(ObservedForm::Fact(any_text));
        }
        forms.extend(
            shape_patterns(&logged.to_text())
                .into_iter()
                .map(ObservedForm::Shape),
        );
        forms.push(ObservedForm::Present);

        let is_simple = !matches!(logged, BorrowedJson::List(_) | BorrowedJson::Object(_));
        ConventionObservation {
            logged: Some(ObservedFieldValue {
                line: self.line,
                session: pair.event.session().to_owned(),
                value: if is_simple {
                    logged.to_value()
                } else {
                    Value::Null
                },
                is_part_of_content: is_part_of_content(pair),
            }),
            ..ConventionObservation::new(scope, forms)
        }
    }

    fn is_copy_of(&self, fact: EventFact, pair: EventWithSource<'_, '_>) -> bool {
        self.possible_facts.contains(&fact) && expected_value(fact, pair).is_met(pair)
    }

    /// Adds each fact of which the field is a copy, starting with the one that it is meant for.
    fn add_fact_forms(&self, pair: EventWithSource<'_, '_>, forms: &mut Vec<ObservedForm>) {
        let mut facts = Vec::new();
        let field = pair.context.mappings.field(pair.path);
        if let Some(own_fact) = field.and_then(|field| field.fact) {
            facts.push(own_fact);
            facts.extend(own_fact.alternatives());
        }
        facts.extend(
            self.possible_facts
                .iter()
                .filter(|fact| has_definite_value(**fact)),
        );

        let mut tried_facts = BTreeSet::from([EventFact::Text(TextFact::AnyText)]);
        for fact in facts {
            if !tried_facts.insert(fact) || !self.is_copy_of(fact, pair) {
                continue;
            }
            if fact == EventFact::Header(EventHeaderFact::Time) {
                let patterns = time_patterns(pair.logged_text());
                forms.extend(patterns.into_iter().map(ObservedForm::TimeMatching));
            }
            forms.push(ObservedForm::Fact(fact));
        }
    }

    /// Adds each attribute, and each value of the hook's input, of which the field is a copy.
    fn add_sent_forms(&self, pair: EventWithSource<'_, '_>, forms: &mut Vec<ObservedForm>) {
        if let Some(record) = pair.source.sent_record {
            for attribute in &record.attributes {
                let (name, value) = attribute.as_ref();
                if is_copy_of_sent(value, pair) {
                    forms.push(ObservedForm::SentAttribute(name.clone()));
                }
            }
        }
        for (path, value) in &self.hook_values {
            if is_copy_of_sent(value, pair) {
                forms.push(ObservedForm::HookInput(path.clone()));
            }
        }
    }

    /// Whether a value could be the same in every run. `accept` is stricter about numbers, since it
    /// can compare many events.
    fn may_be_constant(&self, logged: &BorrowedJson<'_>) -> bool {
        let context = self.pair.context;
        match logged {
            BorrowedJson::Text(text) => {
                let hostname = context.meta.guest.hostname.as_deref();
                let has_run_value = [Some(context.canary()), hostname]
                    .into_iter()
                    .flatten()
                    .any(|value| !value.is_empty() && text.contains(value));
                is_plain_wording(text) && !has_run_value
            }
            BorrowedJson::Int(number) => number.abs() < 100,
            BorrowedJson::Bool(_) => true,
            _ => false,
        }
    }
}

/// Whether a fact has few enough right values that a field which fits it is likely to be a copy.
fn has_definite_value(fact: EventFact) -> bool {
    !matches!(
        fact,
        EventFact::Call(ToolCallFact::ErrorType)
            | EventFact::Model(ModelFact::TokenType)
            | EventFact::Header(
                EventHeaderFact::Action
                    | EventHeaderFact::ActionFamily
                    | EventHeaderFact::Oversized
            )
    )
}

/// Adds each member of an object, at any depth, after its dotted path.
fn collect_members(value: &Value, parent_path: &str, members: &mut Vec<(String, Value)>) {
    for (key, member) in value.as_object().into_iter().flatten() {
        // A path cannot name a key that holds one of its separators.
        if key.contains(['.', '/', '~']) || member.is_null() {
            continue;
        }
        let path = format!("{parent_path}{key}");
        collect_members(member, &format!("{path}."), members);
        members.push((path, member.clone()));
    }
}

/// Returns the field's text with a placeholder for each fact in it, such as `session:{{session.id}}`.
/// Returns `None` if it has no fact, or if the rest may differ from run to run.
fn find_template(pair: EventWithSource<'_, '_>) -> Option<String> {
    let logged = pair.logged_text();
    if logged.contains("{{") {
        return None;
    }
    let mut template = logged.to_owned();
    let mut remainder = logged.to_owned();
    for fact in TEMPLATE_FACTS {
        if let Some(value) = expected_value(fact, pair).value.display_text()
            && !value.is_empty()
            && remainder.contains(&value)
        {
            template = template.replace(&value, &format!("{{{{{}}}}}", fact.name()));
            remainder = remainder.replace(&value, " ");
        }
    }
    // A text that would be constant anyway is clearer without placeholders.
    let needs_template = template != logged && !is_plain_wording(logged);
    (needs_template && is_plain_wording(&remainder)).then_some(template)
}

/// Whether the field's text is part of what the scenario had the agent do or say.
fn is_part_of_content(pair: EventWithSource<'_, '_>) -> bool {
    let source = pair.source;
    let logged = pair.logged_text().trim();
    let mut content = possible_answers(pair);
    content.extend(source.tool().and_then(|tool| tool.command_or_path()));
    content.extend(source.call.and_then(|call| call.result_text.as_deref()));
    content.extend(source.prompt.and_then(|(_, prompt)| prompt.text.as_deref()));
    !logged.is_empty() && content.iter().any(|text| text.contains(logged))
}
