//! Damages a copy of Beacon's log so that it breaks one of the scenario's expectations.
//! `verify --mutate` does this to prove that the expectation can fail.
//!
//! An expectation is an item of the scenario's `expect` list. It either requires or forbids events
//! with a certain action and content.

use serde_json::json;

use super::file_editor::{RunFileEditor, event_as_json};
use super::mutation::DamageResult;
use crate::analysis::judge::ExpectationMatcher;
use crate::format::record::json::set_at_path;
use crate::format::record::logged::LoggedEvent;

/// The matcher takes a line number with each event, but only to cite it in a report. No report is
/// made here, so any number will do.
const UNUSED_LINE_NUMBER: usize = 0;

/// Removes the events that the matcher's expectation requires, or adds one that it forbids.
///
/// The matcher is shown each event in turn, because whether it accepts an event can depend on the
/// events before it.
pub fn break_expectation(log: &RunFileEditor<'_>, mut matcher: ExpectationMatcher) -> DamageResult {
    let requires_events = matcher.expectation.min_matches() > 0;
    if requires_events {
        return log.drop_matching_events(|event| {
            let meets_expectation = matcher.accepts(event);
            matcher.observe_event(UNUSED_LINE_NUMBER, event);
            meets_expectation
        });
    }

    log.replace_first_event("added the forbidden event after", |event| {
        matcher.observe_event(UNUSED_LINE_NUMBER, event);
        let forbidden_line = forge_forbidden_event(event, &matcher)?;
        Some(vec![event.line.to_owned(), forbidden_line])
    })
}

/// Returns a log line for a copy of `template` that is changed to match the expectation. Returns
/// `None` if the matcher does not accept the result.
fn forge_forbidden_event(
    template: &LoggedEvent<'_>,
    matcher: &ExpectationMatcher,
) -> Option<String> {
    let expectation = &matcher.expectation;
    let mut forged = event_as_json(template)?;
    set_at_path(&mut forged, "event.action", json!(expectation.action));
    // The `contains` text may be in any field of an event, so it is put in a made-up field.
    set_at_path(&mut forged, "forbidden", json!(expectation.contains));
    for field_path in &expectation.fields {
        // These fields only have to be present, so any value will do.
        if !template.is_populated(field_path) {
            set_at_path(&mut forged, field_path, json!("x"));
        }
    }
    for (field_path, value) in &expectation.equals {
        set_at_path(&mut forged, field_path, value.clone());
    }

    let line = forged.to_string();
    let is_accepted = LoggedEvent::parse(&line).is_ok_and(|event| matcher.accepts(&event));
    is_accepted.then_some(line)
}
