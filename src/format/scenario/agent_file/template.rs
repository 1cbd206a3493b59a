//! Fills in the placeholders of an agent file, such as `{{model_url}}` or `{{command}}`.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::format::record::otlp::value_to_text;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{(\w+)\}\}").expect("the pattern is valid"));

/// Replaces each placeholder that `values`, a JSON object, has a key for. What is filled in is not
/// searched for placeholders again.
pub fn fill_text(template: &str, values: &Value) -> String {
    let filled = PLACEHOLDER.replace_all(template, |found: &Captures<'_>| {
        match values.get(&found[1]) {
            Some(value) => value_to_text(value),
            None => found[0].to_owned(),
        }
    });
    filled.into_owned()
}

/// Fills in every string of a JSON value. A string that is only a placeholder takes the type of its
/// value, such as a number or an object.
pub fn fill_json(template: &Value, values: &Value) -> Value {
    match template {
        Value::String(text) => match only_placeholder(text).and_then(|name| values.get(name)) {
            Some(value) => value.clone(),
            None => fill_text(text, values).into(),
        },
        Value::Array(items) => items.iter().map(|item| fill_json(item, values)).collect(),
        Value::Object(members) => {
            let mut filled = Map::new();
            for (key, member) in members {
                filled.insert(fill_text(key, values), fill_json(member, values));
            }
            filled.into()
        }
        other => other.clone(),
    }
}

/// Reverses [`fill_json`] for one placeholder: returns what `filled` has in its place.
pub(super) fn find_filled_value<'a>(
    template: &Value,
    filled: &'a Value,
    name: &str,
) -> Option<&'a Value> {
    match template {
        Value::String(text) => (only_placeholder(text) == Some(name)).then_some(filled),
        Value::Array(items) => items
            .iter()
            .zip(filled.as_array()?)
            .find_map(|(item, filled_item)| find_filled_value(item, filled_item, name)),
        Value::Object(members) => members
            .iter()
            .find_map(|(key, member)| find_filled_value(member, filled.get(key)?, name)),
        _ => None,
    }
}

fn only_placeholder(text: &str) -> Option<&str> {
    text.strip_prefix("{{")?.strip_suffix("}}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_that_looks_like_a_placeholder_stays_as_it_is() {
        let values = json!({ "old": "{{new}}", "new": "x" });
        assert_eq!(
            fill_text("{{old}} {{new}} {{n}}", &values),
            "{{new}} x {{n}}"
        );
    }

    #[test]
    fn a_lone_placeholder_keeps_the_type_of_its_value_and_can_be_read_back() {
        let template = json!({ "all": [{ "tries": "{{n}}" }], "text": "{{n}} times" });
        let filled = fill_json(&template, &json!({ "n": 3 }));
        assert_eq!(
            filled,
            json!({ "all": [{ "tries": 3 }], "text": "3 times" })
        );
        assert_eq!(find_filled_value(&template, &filled, "n"), Some(&json!(3)));
    }
}
