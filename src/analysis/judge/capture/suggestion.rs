//! The mapping that would declare a fault to be a change made on purpose, as YAML.

use serde_json::{Map, Value, json};

use super::expected::{Pair, Wanted};
use super::fields::Checked;
use super::table::FIELDS;
use super::truth;
use crate::analysis::judge::source::Source;
use crate::format::record::otlp::as_text;
use crate::format::scenario::Rule;
use crate::format::scenario::condition::Fact;

fn yaml(when: Option<&Source<'_>>, change: Value) -> Option<String> {
    let mut mapping = Map::new();
    if let Some(source) = when {
        let facts = [Fact::Kind, Fact::Record, Fact::Tool].into_iter();
        let exactly = |fact: Fact| {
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
    crate::format::scenario::yaml::write(&vec![mapping]).ok()
}

/// `None` for a value that differs from run to run and has no source, which no mapping could name.
pub fn for_field(pair: Pair<'_, '_>, checked: &Checked) -> Option<String> {
    let path = checked.path.as_ref();
    let Some(logged) = pair.event.at(path).filter(|_| checked.logged.is_some()) else {
        return yaml(Some(pair.source), json!({ "field": path, "absent": true }));
    };
    let field = FIELDS.iter().find(|field| field.path == path);
    let usual = field
        .map(|field| truth::expected(field, pair).wanted)
        .filter(|wanted| *wanted != Wanted::Unknown);
    let has_usual_source = usual.is_some_and(|wanted| wanted.accepts(logged, &pair.fidelity()));
    let attributes = pair
        .source
        .record
        .iter()
        .flat_map(|record| &record.attributes);
    let holder = attributes
        .into_iter()
        .find(|pair| as_text(&pair.1) == logged.plain());
    let change = match holder {
        _ if has_usual_source => json!({ "field": path, "from": "source" }),
        Some(attribute) => json!({ "field": path, "from": format!("sent.{}", attribute.0) }),
        None if matches!(checked.rule, Rule::Action | Rule::Field) => {
            json!({ "field": path, "is": logged.to_value() })
        }
        None => return None,
    };
    yaml(Some(pair.source), change)
}

pub fn for_dropped(source: &Source<'_>) -> Option<String> {
    yaml(Some(source), json!({ "dropped": true }))
}

pub fn for_added(action: &str) -> Option<String> {
    yaml(None, json!({ "adds": action }))
}

/// For a record that Beacon used to keep out of its log.
pub fn for_chatter(source: &Source<'_>, action: &str) -> Option<String> {
    yaml(
        Some(source),
        json!({ "field": "event.action", "is": action }),
    )
}
