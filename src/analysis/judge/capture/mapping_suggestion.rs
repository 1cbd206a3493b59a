//! Suggests a *mapping*, which is a contributor's declaration that Beacon logs something
//! differently on purpose. A failure's finding prints the suggestion as YAML, so that a contributor
//! who meant the change can paste it into a mapping file.
//!
//! A *source* is the thing that an event reports, such as a telemetry record that the agent sent.

use serde_json::{Map, Value, json};

use super::expected_values::expected_value;
use super::field_checks::CheckedField;
use super::field_expectation::{EventWithSource, ExpectedValue};
use super::field_table::FIELD_SPECS;
use crate::analysis::judge::event_source::EventSource;
use crate::format::record::json::BorrowedJson;
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::condition::ConditionKey;
use crate::format::scenario::{JudgeRule, yaml};

/// Returns a mapping that accepts a field as it was logged. Returns `None` if the value is not a
/// copy of anything known and differs from run to run, like a wrong timestamp.
pub fn for_field(pair: EventWithSource<'_, '_>, field: &CheckedField) -> Option<String> {
    let path = field.path.as_ref();
    let change = match pair.event.get_path(path) {
        Some(logged) if field.logged.is_some() => change_for_value(pair, field, logged)?,
        _ => json!({ "field": path, "absent": true }),
    };
    mapping_yaml(Some(pair.source), change)
}

/// Returns a mapping that says that Beacon does not log sources like this one.
pub fn for_dropped_source(source: &EventSource<'_>) -> Option<String> {
    mapping_yaml(Some(source), json!({ "dropped": true }))
}

/// Returns a mapping that says that Beacon writes events with this action by itself.
pub fn for_added_action(action: &str) -> Option<String> {
    mapping_yaml(None, json!({ "adds": action }))
}

/// Returns a mapping that gives an action to a record about the agent's own workings, which Beacon
/// is otherwise expected to keep out of its log.
pub fn for_agent_internal_record(source: &EventSource<'_>, action: &str) -> Option<String> {
    let change = json!({ "field": "event.action", "is": action });
    mapping_yaml(Some(source), change)
}

/// Returns the keys of a mapping that say where a logged value comes from. It tries these in order:
///
/// - `from: source`, for the value that the field table gives this field.
/// - `from: sent.NAME`, for a copy of an attribute that the agent sent.
/// - `is: VALUE`, for a constant.
fn change_for_value(
    pair: EventWithSource<'_, '_>,
    field: &CheckedField,
    logged: &BorrowedJson<'_>,
) -> Option<Value> {
    let path = field.path.as_ref();
    if has_usual_value(pair, path, logged) {
        return Some(json!({ "field": path, "from": "source" }));
    }
    if let Some(name) = find_attribute_with_value(pair.source, logged) {
        return Some(json!({ "field": path, "from": format!("sent.{name}") }));
    }
    // The other rules are about times, ids, commands and the like, which vary between events.
    let may_be_constant = matches!(field.rule, JudgeRule::Action | JudgeRule::Field);
    may_be_constant.then(|| json!({ "field": path, "is": logged.to_value() }))
}

/// Returns whether the logged value is the one that the field table would expect, if it allowed the
/// field on this kind of event.
fn has_usual_value(pair: EventWithSource<'_, '_>, path: &str, logged: &BorrowedJson<'_>) -> bool {
    let Some(field) = FIELD_SPECS.iter().find(|field| field.path == path) else {
        return false;
    };
    let usual = expected_value(field, pair).value;
    usual != ExpectedValue::Unknown && usual.accepts(logged, &pair.text_comparer())
}

/// Returns the name of the first attribute of the source's record that has the logged value.
fn find_attribute_with_value<'a>(
    source: &EventSource<'a>,
    logged: &BorrowedJson<'_>,
) -> Option<&'a str> {
    let logged_text = logged.to_text();
    for attribute in &source.sent_record?.attributes {
        let (name, value) = attribute.as_ref();
        if value_to_text(value) == logged_text {
            return Some(name);
        }
    }
    None
}

/// Returns a YAML list with one mapping, which has the keys of `change`. If a source is given, the
/// mapping applies only to sources like it.
fn mapping_yaml(source: Option<&EventSource<'_>>, change: Value) -> Option<String> {
    let mut mapping = Map::new();
    if let Some(source) = source {
        mapping.insert("when".to_owned(), conditions_for(source).into());
    }
    mapping.extend(change.as_object()?.clone());
    mapping.insert("reason".to_owned(), "Say why.".into());
    yaml::to_string(&vec![mapping]).ok()
}

/// Returns the conditions that match exactly this source's kind, record name and tool. Each is an
/// anchored regular expression, such as `^Bash$`.
fn conditions_for(source: &EventSource<'_>) -> Map<String, Value> {
    let mut conditions = Map::new();
    for key in [ConditionKey::Kind, ConditionKey::Record, ConditionKey::Tool] {
        if let Some(value) = source.condition_value(&key) {
            // A hyphen needs no escape outside a character class, and reads better without one.
            let pattern = format!("^{}$", regex::escape(&value).replace("\\-", "-"));
            conditions.insert(<&str>::from(&key).to_owned(), pattern.into());
        }
    }
    conditions
}
