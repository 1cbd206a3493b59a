//! Expectations that forbid something which can never be logged, and so could never fail.

use std::path::Path;

use super::mapping::{EventMapping, MappingChange};
use super::{EventExpectation, yaml};
use crate::base::file::{FileError, closest_match};
use crate::format::record::schema::{self, KNOWN_ACTIONS};

/// A flaw for each unknown action or field in an expectation with `max_count: 0`. `text` is that of the file.
pub fn find_vacuous_expectations(
    expectations: &[EventExpectation],
    mappings: &[EventMapping],
    path: &Path,
    text: &str,
) -> Vec<FileError> {
    let actions: Vec<&str> = KNOWN_ACTIONS
        .iter()
        .copied()
        .chain(mappings.iter().filter_map(EventMapping::declared_action))
        .collect();
    let is_declared = |path: &String| {
        mappings
            .iter()
            .any(|one| matches!(&one.change, MappingChange::Field(field, _) if field == path))
    };
    let mut flaws = Vec::new();
    for (index, expectation) in expectations
        .iter()
        .enumerate()
        .filter(|(_, one)| one.max_count == Some(0))
    {
        let mut refuse = |key: &str, noun: &str, name: &str, guess: Option<&str>| {
            let what = format!("Beacon has no {noun} `{name}`, so `max_count: 0` could never fail");
            let fix = guess.map_or(
                "correct it, or declare it in a mapping".to_owned(),
                |known| format!("did you mean `{known}`?"),
            );
            flaws.push(
                FileError::new(
                    path,
                    yaml::line_of_key(text, &format!("expect[{index}].{key}")),
                    what,
                )
                .with_fix(fix),
            );
        };
        for (key, action) in [
            ("action", Some(&expectation.action)),
            ("after", expectation.after.as_ref()),
        ] {
            if let Some(action) = action.filter(|action| !actions.contains(&action.as_str())) {
                refuse(
                    key,
                    "action",
                    action,
                    closest_match(action, actions.iter().copied()),
                );
            }
        }
        let fields = expectation.fields.iter().map(|field| ("fields", field));
        let fields = fields.chain(expectation.equals.keys().map(|field| ("equals", field)));
        for (key, field) in fields.chain(expectation.matches.keys().map(|field| ("matches", field)))
        {
            if !schema::has_field(field) && !is_declared(field) {
                refuse(key, "field", field, None);
            }
        }
    }
    flaws
}
