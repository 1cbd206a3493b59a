//! Finds the misspelled actions and fields that a run would not reveal.
//!
//! A misspelling usually makes an expectation fail. But `max_count: 0` forbids an event, and `null`
//! under `equals` forbids a field. With a name such as `comand.executed`, those pass whatever
//! Beacon logs. Such an expectation is called *vacuous*, and is an error.
//!
//! A name is known if Beacon's log schema has it, or if a mapping (a declaration of a deliberate
//! change to the log) introduces it.

use std::path::Path;

use super::mapping::MappingSet;
use super::{EventExpectation, ScenarioEntry, yaml};
use crate::base::file::{FileError, closest_match};
use crate::format::record::schema;

/// Returns an error for each unknown name that makes a condition of `entry` vacuous. `path` is the
/// file that the errors name.
pub fn find_vacuous_expectations(
    entry: &ScenarioEntry,
    mappings: &MappingSet,
    path: &Path,
) -> Vec<FileError> {
    let mut errors = Vec::new();
    for (index, expectation) in entry.scenario.expect.iter().enumerate() {
        for unknown in find_unknown_names(expectation, mappings) {
            let must_be_absent = unknown.key == "equals"
                && expectation
                    .equals
                    .get(unknown.name)
                    .is_some_and(|value| value.is_null());
            let consequence = if must_be_absent {
                "it is `null` in every event"
            } else if expectation.max_count == Some(0) {
                "`max_count: 0` could never fail"
            } else {
                continue;
            };
            errors.push(unknown.to_error(index, consequence, path, &entry.text));
        }
    }
    errors
}

/// Returns a warning for each unknown name in an `optional` expectation, whose miss fails nothing.
/// It is no error, because the scenario may be waiting for something that Beacon does not log yet.
pub fn find_unmeetable_optional_expectations(
    entry: &ScenarioEntry,
    mappings: &MappingSet,
    path: &Path,
) -> Vec<FileError> {
    let mut warnings = Vec::new();
    for (index, expectation) in entry.scenario.expect.iter().enumerate() {
        if expectation.optional {
            for unknown in find_unknown_names(expectation, mappings) {
                let consequence = "this optional expectation can never be met";
                warnings.push(unknown.to_error(index, consequence, path, &entry.text));
            }
        }
    }
    warnings
}

fn find_unknown_names<'a>(
    expectation: &'a EventExpectation,
    mappings: &'a MappingSet,
) -> Vec<UnknownLogName<'a>> {
    let known_actions = mappings.known_actions();

    let mut unknown_names = find_unknown_actions(expectation, &known_actions);
    unknown_names.extend(find_unknown_fields(expectation, mappings));
    unknown_names
}

/// An action or a field that an expectation names and Beacon never logs.
struct UnknownLogName<'a> {
    /// The YAML key that holds the name, such as `action` or `equals`.
    key: &'static str,
    /// Either `action` or `field`, for the error message.
    kind: &'static str,
    name: &'a str,
    /// A known name with a similar spelling.
    suggestion: Option<&'a str>,
}

impl UnknownLogName<'_> {
    /// Returns an error about this name in the expectation at `index` of the file with this `text`.
    fn to_error(&self, index: usize, consequence: &str, path: &Path, text: &str) -> FileError {
        // If the name is not itself a YAML key, the error falls on the key that holds it.
        let key = format!("expect[{index}].{}.{}", self.key, self.name);
        let message = format!(
            "Beacon has no {} `{}`, so {consequence}",
            self.kind, self.name
        );
        let fix = match self.suggestion {
            Some(known_name) => format!("did you mean `{known_name}`?"),
            None => "correct it, or declare it in a mapping".to_owned(),
        };
        yaml::error_at_key(path, text, &key, message).with_fix(fix)
    }
}

/// Checks the two keys that name an action: `action`, and `after`. An event matches only if the
/// `after` action was logged earlier in its session, so a misspelling there also matches nothing.
fn find_unknown_actions<'a>(
    expectation: &'a EventExpectation,
    known_actions: &[&'a str],
) -> Vec<UnknownLogName<'a>> {
    let mut unknown_names = Vec::new();
    for (key, action) in [
        ("action", Some(expectation.action.as_str())),
        ("after", expectation.after.as_deref()),
    ] {
        if let Some(action) = action
            && !known_actions.contains(&action)
        {
            unknown_names.push(UnknownLogName {
                key,
                kind: "action",
                name: action,
                suggestion: closest_match(action, known_actions.iter().copied()),
            });
        }
    }
    unknown_names
}

fn find_unknown_fields<'a>(
    expectation: &'a EventExpectation,
    mappings: &MappingSet,
) -> Vec<UnknownLogName<'a>> {
    let fields_by_key: [(&str, Vec<&String>); 3] = [
        ("fields", expectation.fields.iter().collect()),
        ("equals", expectation.equals.keys().collect()),
        ("matches", expectation.matches.keys().collect()),
    ];

    let mut unknown_names = Vec::new();
    for (key, fields) in fields_by_key {
        for field in fields {
            if !schema::has_field(field) && mappings.field(field).is_none() {
                unknown_names.push(UnknownLogName {
                    key,
                    kind: "field",
                    name: field,
                    suggestion: None,
                });
            }
        }
    }
    unknown_names
}
