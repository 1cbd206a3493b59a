//! The mapping that would declare a fault to be a change made on purpose, as YAML.

use serde_json::{Map, Value, json};

use super::expected_values;
use super::field_checks::CheckedField;
use super::field_expectation::{EventWithSource, ExpectedValue};
use super::field_table::FIELD_SPECS;
use crate::analysis::judge::event_source::EventSource;
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::condition::ConditionKey;

fn yaml(when: Option<&EventSource<'_>>, change: Value) -> Option<String> {
    let mut mapping = Map::new();
    if let Some(source) = when {
        let facts = [ConditionKey::Kind, ConditionKey::Record, ConditionKey::Tool].into_iter();
        let exactly = |fact: ConditionKey| {
            Some((
                <&str>::from(&fact).to_owned(),
                format!(
                    "^{}$",
                    regex::escape(&source.fact(&fact)?).replace("\\-", "-")
                )
                .into(),
            ))
        };
        mapping.insert(
            "when".to_owned(),
            Value::Object(facts.filter_map(exactly).collect()),
        );
    }
    mapping.extend(change.as_object()?.clone());
    mapping.insert("reason".to_owned(), "Say why.".into());
    crate::format::scenario::yaml::to_string(&vec![mapping]).ok()
}

/// `None` for a value that differs from run to run and has no source, which no mapping could name.
pub fn for_field(pair: EventWithSource<'_, '_>, checked: &CheckedField) -> Option<String> {
    let path = checked.path.as_ref();
    let Some(logged) = pair
        .event
        .get_path(path)
        .filter(|_| checked.logged.is_some())
    else {
        return yaml(Some(pair.source), json!({ "field": path, "absent": true }));
    };
    let field = FIELD_SPECS.iter().find(|field| field.path == path);
    let usual = field
        .map(|field| expected_values::expected_value(field, pair).value)
        .filter(|wanted| *wanted != ExpectedValue::Unknown);
    let has_usual_source =
        usual.is_some_and(|wanted| wanted.accepts(logged, &pair.text_comparer()));
    let attributes = pair
        .source
        .sent_record
        .iter()
        .flat_map(|record| &record.attributes);
    let holder = attributes
        .into_iter()
        .find(|pair| value_to_text(&pair.1) == logged.to_text());
    let change = match holder {
        _ if has_usual_source => json!({ "field": path, "from": "source" }),
        Some(attribute) => json!({ "field": path, "from": format!("sent.{}", attribute.0) }),
        None if matches!(checked.rule, JudgeRule::Action | JudgeRule::Field) => {
            json!({ "field": path, "is": logged.to_value() })
        }
        None => return None,
    };
    yaml(Some(pair.source), change)
}

pub fn for_dropped_source(source: &EventSource<'_>) -> Option<String> {
    yaml(Some(source), json!({ "dropped": true }))
}

pub fn for_added_action(action: &str) -> Option<String> {
    yaml(None, json!({ "adds": action }))
}

/// For a record that Beacon used to keep out of its log.
pub fn for_chatter(source: &EventSource<'_>, action: &str) -> Option<String> {
    yaml(
        Some(source),
        json!({ "field": "event.action", "is": action }),
    )
}
