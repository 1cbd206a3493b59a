//! Collects examples of hooks' payloads from the tests and docs of a checkout, and guesses which
//! platform and hook each is for from the names around it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::go_literal::{find_map_literals, find_string_literals};

/// A JSON object that may be a payload.
pub(super) struct PayloadExample {
    pub payload: Value,
    /// The path of its file and the text of its function, as [`simplify`] leaves them.
    surroundings: String,
}

impl PayloadExample {
    /// Whether the surroundings hold this name, in any spelling: `runPreTool` names `pre-tool`.
    pub fn is_near(&self, name: &str) -> bool {
        self.surroundings.contains(&simplify(name))
    }
}

/// Keeps only the letters and digits, in lower case.
fn simplify(text: &str) -> String {
    text.to_lowercase()
        .replace(|character: char| !character.is_alphanumeric(), "")
}

/// Returns the examples in these files, which are given by path. An object with one of the
/// `other_keys` is something else, such as a logged event.
pub(super) fn find_examples(
    files: &BTreeMap<String, String>,
    other_keys: &[String],
) -> Vec<PayloadExample> {
    let mut examples = Vec::new();
    for (path, text) in files {
        let mut add_examples = |payloads: Vec<Value>, code: &str| {
            let surroundings = simplify(&format!("{path} {code}"));
            for payload in payloads {
                let keys = payload.as_object().filter(|members| !members.is_empty());
                if keys.is_some_and(|keys| !other_keys.iter().any(|key| keys.contains_key(key))) {
                    let surroundings = surroundings.clone();
                    examples.push(PayloadExample {
                        payload,
                        surroundings,
                    });
                }
            }
        };
        if !path.ends_with(".go") {
            add_examples(find_json_objects(text), "");
            continue;
        }
        for function in text.split("\nfunc ") {
            let mut payloads = find_map_literals(function);
            for literal in find_string_literals(function) {
                payloads.extend(find_json_objects(&literal));
            }
            add_examples(payloads, function);
        }
    }
    examples
}

/// Returns each outermost JSON object in a text.
fn find_json_objects(mut text: &str) -> Vec<Value> {
    let mut objects = Vec::new();
    while let Some(start) = text.find('{') {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        let mut length = 1;
        if let Some(Ok(object)) = values.next() {
            objects.push(object);
            length = values.byte_offset();
        }
        text = &text[start + length..];
    }
    objects
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_example_belongs_to_the_names_in_its_function_or_its_path() {
        let test = "package a\nfunc TestOne() { platform = \"ant\"; run(runPreTool, map[string]any{\"a\": 1}) }\
                    \nfunc TestTwo() { feed(`{\"b\": 2}`); check(`{\"vendor\": 3}`) }";
        let files = BTreeMap::from([
            ("a_test.go".to_owned(), test.to_owned()),
            (
                "docs/bee.md".to_owned(),
                "Send {this}:\n{\"c\": {\"d\": 4}}".to_owned(),
            ),
        ]);
        let examples = find_examples(&files, &["vendor".to_owned()]);
        let found: Vec<_> = examples
            .iter()
            .map(|found| {
                (
                    found.payload.clone(),
                    ["ant", "pre-tool", "bee"].map(|name| found.is_near(name)),
                )
            })
            .collect();
        let expected = [
            (json!({"a": 1}), [true, true, false]),
            (json!({"b": 2}), [false; 3]),
            (json!({"c": {"d": 4}}), [false, false, true]),
        ];
        assert_eq!(found, expected);
    }
}
