//! Validates *absence* expectations: those with `max_count: 0`, which forbid an event.
//!
//! If one misspells a name, as in `action: comand.executed`, no event can ever match it, so it
//! passes whatever Beacon logs. Such an expectation is called *vacuous*, and is an error. Other
//! expectations need no such check, because a misspelling makes them fail.

use std::path::Path;

use super::mapping::MappingSet;
use super::{EventExpectation, yaml};
use crate::base::file::{FileError, closest_match};
use crate::format::record::schema;

/// Returns an error for each unknown action or field in an expectation with `max_count: 0`. A name
/// is known if Beacon's log schema has it or one of `mappings` (a contributor's declarations of
/// deliberate changes to the log) introduces it. `path` and `text` are those of the scenario file.
pub fn find_vacuous_expectations(
    expectations: &[EventExpectation],
    mappings: &MappingSet,
    path: &Path,
    text: &str,
) -> Vec<FileError> {
    let known_actions = mappings.known_actions();

    let mut errors = Vec::new();
    for (index, expectation) in expectations.iter().enumerate() {
        if expectation.max_count != Some(0) {
            continue;
        }
        let mut unknown_names = find_unknown_actions(expectation, &known_actions);
        unknown_names.extend(find_unknown_fields(expectation, mappings));

        for unknown in unknown_names {
            let key = format!("expect[{index}].{}", unknown.key);
            let message = format!(
                "Beacon has no {} `{}`, so `max_count: 0` could never fail",
                unknown.kind, unknown.name
            );
            let fix = match unknown.suggestion {
                Some(known_name) => format!("did you mean `{known_name}`?"),
                None => "correct it, or declare it in a mapping".to_owned(),
            };
            errors.push(yaml::error_at_key(path, text, &key, message).with_fix(fix));
        }
    }
    errors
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
