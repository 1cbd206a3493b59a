//! Decides whether a field of an event is true, when it is not what the mappings expect. If it is
//! true, only a convention has changed. No mapping of a checkout's has a say in this.

use super::actions;
use super::expected_call_values::has_call_fact;
use super::expected_values::expected_value;
use super::field_expectation::{EventWithSource, ExpectedValue};
use super::mapped_values::{expected_copy, is_copy_of_sent};
use crate::analysis::judge::event_source::SourceRoute;
use crate::format::record::ReportedEventKind;
use crate::format::scenario::mapping::{
    EventFact, EventHeaderFact, GuestFact, MappedConvention, MappedField, MappedFieldValue,
    MappingSet, ModelFact, TextFact, ToolCallFact,
};

/// The judge's words for what a call does to a file.
const FILE_OPERATIONS: [&str; 4] = ["read", "create", "modify", "delete"];

/// The judge's words for where an agent ran.
const ORIGINS: [&str; 3] = ["local", "cloud", "ci"];

/// Returns the right value if the pair's field states something false or leaves out something
/// essential. Returns `None` if it does neither.
pub fn find_false_fact(
    field: &MappedField,
    pair: EventWithSource<'_, '_>,
) -> Option<ExpectedValue> {
    let Some(fact) = field.fact else {
        return find_changed_attribute(field, pair);
    };
    let expectation = expected_value(fact, pair);
    if expectation.is_met(pair) {
        return None;
    }

    let is_true = if pair.logged().is_some() {
        let is_copy_of = |other: &EventFact| expected_value(*other, pair).is_met(pair);
        fact.alternatives().iter().any(is_copy_of) || is_true_in_other_words(fact, pair)
    } else {
        let may_be_absent = |other: &EventFact| expected_value(*other, pair).is_optional;
        !must_state_fact(field, fact, pair)
            || fact.alternatives().iter().any(may_be_absent)
            || is_fact_moved(fact, pair)
    };
    (!is_true).then_some(expectation.value)
}

/// Returns the sent attribute that has the field's dotted name, if the field holds something else.
fn find_changed_attribute(
    field: &MappedField,
    pair: EventWithSource<'_, '_>,
) -> Option<ExpectedValue> {
    if !field.path.contains('.') || pair.logged().is_none() {
        return None;
    }
    let sent = pair.source.sent_record?.attribute(&field.path)?;
    let expectation = expected_copy(Some(sent), pair);
    (!expectation.is_met(pair)).then_some(expectation.value)
}

/// Whether a value that is no copy of the fact is true all the same.
fn is_true_in_other_words(fact: EventFact, pair: EventWithSource<'_, '_>) -> bool {
    let source = pair.source;
    let logged = pair.logged_text();
    match fact {
        EventFact::Header(EventHeaderFact::ActionFamily) => actions::is_true_category(pair, logged),
        // Beacon may rename an agent, but the name must still say which agent it is.
        EventFact::Header(EventHeaderFact::Harness) => {
            let names_agent = logged
                .to_lowercase()
                .contains(pair.context.meta.agent().as_str());
            names_agent
                && source.kind != ReportedEventKind::OtherService
                && (source.kind != ReportedEventKind::Install || source.route == SourceRoute::Added)
        }
        EventFact::Call(ToolCallFact::FileOperation)
            if has_call_fact(source, ToolCallFact::Path) =>
        {
            let uses_a_file = source.tool().is_some_and(|tool| tool.path.is_some());
            uses_a_file && !FILE_OPERATIONS.contains(&logged)
        }
        EventFact::Guest(GuestFact::Origin) => !ORIGINS.contains(&logged),
        // On a source that has no such fact, the field may hold anything that was really sent.
        EventFact::Call(fact) if !has_call_fact(source, fact) => is_copy_of_any_attribute(pair),
        EventFact::Text(TextFact::Prompt) => {
            let is_prompt = matches!(
                source.kind,
                ReportedEventKind::Prompt | ReportedEventKind::HookPrompt
            );
            !is_prompt && is_copy_of_any_attribute(pair)
        }
        // Only a telemetry record has an envelope, so elsewhere Beacon may use its fields freely.
        EventFact::Envelope(_) => source.sent_record.is_none(),
        _ => false,
    }
}

fn is_copy_of_any_attribute(pair: EventWithSource<'_, '_>) -> bool {
    let Some(record) = pair.source.sent_record else {
        return false;
    };
    let mut attributes = record.attributes.iter();
    attributes.any(|attribute| is_copy_of_sent(&attribute.1, pair))
}

/// Whether an event without this field fails to say what happened. That is so for the first field
/// of an essential fact, on the kinds of event that have it by the shipped mappings.
fn must_state_fact(field: &MappedField, fact: EventFact, pair: EventWithSource<'_, '_>) -> bool {
    let source = pair.source;
    // Spending is summed for each model, so a count is of no use without it.
    let is_model_of_count = fact == EventFact::Model(ModelFact::Name)
        && matches!(
            source.kind,
            ReportedEventKind::Tokens | ReportedEventKind::Cost
        );
    if !field.is_first_for_fact || !(fact.is_essential() || is_model_of_count) {
        return false;
    }
    // The source's own event has the details.
    if source.route == SourceRoute::Added && !matches!(fact, EventFact::Header(_)) {
        return false;
    }

    let Some(shipped_field) = MappingSet::shipped().field(&field.path) else {
        return false;
    };
    let convention = pair.lookup().field_convention(shipped_field);
    convention.is_some_and(|convention| !convention.mapping.is_optional_on(source.kind))
}

/// Whether a checkout's mapping puts the fact into a new field, and the event has it there.
fn is_fact_moved(fact: EventFact, pair: EventWithSource<'_, '_>) -> bool {
    let lookup = pair.lookup();
    for mapping in pair.context.mappings.own_mappings() {
        if let MappedConvention::Field { path, value, .. } = &mapping.convention
            && *value == MappedFieldValue::Fact(fact)
            && MappingSet::shipped().field(path).is_none()
            && lookup.applies(mapping)
        {
            let new_field = pair.at_field(path);
            if new_field.logged().is_some() && expected_value(fact, new_field).is_met(new_field) {
                return true;
            }
        }
    }
    false
}
