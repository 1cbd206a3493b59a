//! Works out what a mapping says that one field of one event should hold.

use serde_json::Value;

use super::expected_values::expected_value;
use super::field_expectation::{EventWithSource, ExpectedValue, FieldExpectation, content_texts};
use super::mapping_lookup::FieldConvention;
use super::source_texts::hook_input;
use crate::format::record::json::{BorrowedJson, parse_lenient_json};
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::mapping::{MappedField, MappedFieldValue, TemplatePart};

/// Returns what the pair's field should hold, leaving aside the mapping's pattern and alternatives.
pub fn mapped_expectation(
    convention: &FieldConvention<'_>,
    field: &MappedField,
    pair: EventWithSource<'_, '_>,
) -> FieldExpectation {
    let mut expectation = match convention.value {
        MappedFieldValue::Fact(fact) => expected_value(*fact, pair),
        MappedFieldValue::UsualFact => match field.fact {
            Some(fact) => expected_value(fact, pair),
            None => ExpectedValue::Unknown.into(),
        },
        MappedFieldValue::OneOf(values) => expected_literal(values, pair).into(),
        MappedFieldValue::Template(parts) => expected_template(parts, pair).into(),
        MappedFieldValue::SentAttribute(name) => {
            let sent = pair
                .source
                .sent_record
                .and_then(|record| record.attribute(name));
            expected_copy(sent, pair)
        }
        MappedFieldValue::HookInput(_) if pair.source.hook_call.is_none() => {
            ExpectedValue::Unknown.optional_if(true)
        }
        MappedFieldValue::HookInput(path) => {
            let input = hook_input(pair.source).unwrap_or_default();
            let pointer = format!("/{}", path.replace('.', "/"));
            expected_copy(input.pointer(&pointer), pair)
        }
        MappedFieldValue::Present => ExpectedValue::prechecked(true, "some value").into(),
        MappedFieldValue::Absent => ExpectedValue::Absent.into(),
    };
    expectation.is_optional |= convention.mapping.is_optional_on(pair.source.kind);
    expectation
}

/// Whether a logged value is exactly this one from a mapping.
pub fn is_same_value(mapped: &Value, logged: &BorrowedJson<'_>) -> bool {
    match mapped {
        Value::String(text) => logged.as_str() == Some(text),
        // Numbers are compared as floats, so that 1 equals 1.0.
        Value::Number(number) => number.as_f64() == logged.as_f64(),
        _ => *mapped == logged.to_value(),
    }
}

fn expected_literal(values: &[Value], pair: EventWithSource<'_, '_>) -> ExpectedValue {
    let logged = pair.logged();
    let same_value = values
        .iter()
        .find(|value| logged.is_some_and(|logged| is_same_value(value, logged)));
    match same_value.or(values.first()) {
        Some(Value::String(text)) => ExpectedValue::one_of([text]),
        Some(value) => ExpectedValue::Json(value.clone()),
        None => ExpectedValue::Absent,
    }
}

/// Returns the text of a template. A template whose fact has no value stands for an absent field.
fn expected_template(parts: &[TemplatePart], pair: EventWithSource<'_, '_>) -> ExpectedValue {
    let mut text = String::new();
    for part in parts {
        match part {
            TemplatePart::Text(literal) => text += literal,
            TemplatePart::Fact(fact) => {
                let value = expected_value(*fact, pair).value;
                match value.display_text() {
                    Some(fact_text) => text += &fact_text,
                    None => return value,
                }
            }
        }
    }
    ExpectedValue::one_of([text])
}

/// Returns the expectation that the pair's field is a copy of a value that was sent. A blank value
/// may be left out.
pub fn expected_copy(sent: Option<&Value>, pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let Some(sent) = sent.filter(|sent| !sent.is_null()) else {
        return ExpectedValue::Absent.into();
    };
    let sent_text = value_to_text(sent);
    let is_blank = sent_text.trim().is_empty();
    ExpectedValue::prechecked(is_copy_of_sent(sent, pair), sent_text).optional_if(is_blank)
}

/// Whether the pair's field is a copy of a value that was sent. An agent may send a number or JSON
/// as text, which Beacon may parse. Beacon may also wrap a text in a list of messages.
pub fn is_copy_of_sent(sent: &Value, pair: EventWithSource<'_, '_>) -> bool {
    let Some(logged) = pair.logged() else {
        return false;
    };
    let comparer = pair.text_comparer();
    if comparer.is_json_copy(sent, logged) {
        return true;
    }
    let Some(sent_text) = sent.as_str() else {
        return logged.as_str() == Some(&sent.to_string());
    };
    let could_be_json = logged.as_str().is_none() || sent_text.starts_with('"');
    if could_be_json
        && let Ok(parsed) = parse_lenient_json(sent_text)
        && comparer.is_json_copy(&parsed, logged)
    {
        return true;
    }
    logged.as_str().is_none()
        && matches!(content_texts(logged).as_slice(), [text] if comparer.is_copy(sent_text, text))
}
