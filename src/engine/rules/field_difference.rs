//! Compares a hand-written event of a threat rule's fixture with what Beacon logged when an agent
//! acted it out, to find the field that differs and whether the agent or Beacon is responsible.
//!
//! A fixture is a test case in a rule's file: hand-written events on which the rule must, or must
//! not, fire. An agent acts it out by really doing what those events describe. The judge is the
//! part of this tool that has already compared the run's log with what the agent did and sent.

use serde::Serialize;
use serde_json::Value;

use super::fixture::{RuleFixture, text_at, value_at};
use super::fixture_attempt::ObservedFixtureEvent;
use crate::analysis::judge::timeline::{RunTimelineRow, TimelineFieldOutcome};
use crate::analysis::judge::{ComparisonOutcome, is_redacted_or_truncated};
use crate::format::record::EvidenceHop;
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::JudgeRule;

const ACTION_FIELD: &str = "event.action";

/// A field whose logged value differs from the value in the fixture.
#[derive(Clone, Debug, Serialize)]
pub struct FixtureFieldDifference {
    /// The field's dotted path.
    pub field: String,
    /// The value in the fixture.
    pub written: String,
    /// The value in Beacon's log, or `None` if the field is missing there.
    pub logged: Option<String>,
    /// Where the difference arose: in what the agent sent, or in what Beacon made of that.
    pub hop: EvidenceHop,
    /// The id of the known gap (a fault that we already know of) that excused the difference when
    /// the run was judged, if one did.
    #[serde(skip)]
    pub(super) excusing_gap_id: Option<String>,
}

impl FixtureFieldDifference {
    /// Returns each field of `written` that was logged differently. Only the action and the
    /// fields that the fixture's rule reads are compared, since no other field can affect the rule.
    /// `written` is compared with the logged event that is most like it.
    pub(super) fn find_all(
        fixture: &RuleFixture,
        written: &Value,
        observed: &ObservedFixtureEvent,
    ) -> Vec<Self> {
        let logged = closest_logged_event(written, observed);
        let mut differences = Vec::new();
        for (field, value) in flatten_event_fields(written) {
            let is_read = field == ACTION_FIELD || fixture.conditions.contains(&field);
            if is_read && !is_equivalent(&field, value, value_at(logged, &field)) {
                differences.push(Self::new(field, value, logged, &observed.row));
            }
        }
        differences
    }

    fn new(field: String, written_value: &Value, logged: &Value, row: &RunTimelineRow) -> Self {
        // The judge has already checked the log against what the agent sent. A fault under
        // `JudgeRule::Sent` is the agent's, and any other fault is Beacon's. If there is no fault,
        // either the agent sent the value that way, or Beacon rightly redacted or truncated it.
        let fault = most_severe_fault(row, &field, logged);
        let is_caused_by_beacon = fault.is_some_and(|fault| fault.rule != JudgeRule::Sent)
            || is_redacted_or_truncated(text_at(logged, &field));
        let hop = if is_caused_by_beacon {
            EvidenceHop::SentToLogged
        } else {
            EvidenceHop::DidToSent
        };
        let excusing_gap_id = match fault.map(|fault| &fault.outcome) {
            Some(ComparisonOutcome::Excused(gap_id)) => Some(gap_id.clone()),
            _ => None,
        };

        let logged_value = match value_at(logged, &field) {
            Value::Null => None,
            value => Some(value_to_text(value)),
        };
        Self {
            field,
            written: value_to_text(written_value),
            logged: logged_value,
            hop,
            excusing_gap_id,
        }
    }
}

/// Looks in `row` for the judge's comparisons that did not pass and could explain a difference in
/// `field`, and returns the most severe one. `logged` is the logged event, or null if there is
/// none.
fn most_severe_fault<'a>(
    row: &'a RunTimelineRow,
    field: &str,
    logged: &Value,
) -> Option<&'a TimelineFieldOutcome> {
    let is_relevant = |comparison: &&TimelineFieldOutcome| {
        // If the action differs, the right event may have been lost, leaving only another event of
        // the same call. A comparison about a whole event has no field.
        let may_be_lost_event = field == ACTION_FIELD && comparison.field.is_empty();
        comparison.field == field || logged.is_null() || may_be_lost_event
    };
    row.field_outcomes
        .iter()
        .filter(|comparison| comparison.outcome != ComparisonOutcome::Passed)
        .filter(is_relevant)
        // Outcomes are ordered from best to worst, so a failure outranks an excused one.
        .max_by_key(|comparison| &comparison.outcome)
}

/// Returns the logged event that is most like `written`, or null if nothing was logged.
///
/// An event with the same action is preferred, and then the one with the most equivalent fields. In
/// a tie the last event wins, since a call's result says more than its approval.
pub(super) fn closest_logged_event<'a>(
    written: &Value,
    observed: &'a ObservedFixtureEvent,
) -> &'a Value {
    observed
        .logged
        .iter()
        .map(|logged| &logged.event)
        .max_by_key(|logged| {
            (
                has_same_action(written, logged),
                count_equivalent_fields(written, logged),
            )
        })
        .unwrap_or(&Value::Null)
}

pub(super) fn has_same_action(written: &Value, logged: &Value) -> bool {
    text_at(written, ACTION_FIELD) == text_at(logged, ACTION_FIELD)
}

fn count_equivalent_fields(written: &Value, logged: &Value) -> usize {
    flatten_event_fields(written)
        .into_iter()
        .filter(|(field, value)| is_equivalent(field, value, value_at(logged, field)))
        .count()
}

/// Whether the logged value of a field is as good as the written one. Surrounding whitespace is
/// ignored.
fn is_equivalent(field: &str, written: &Value, logged: &Value) -> bool {
    // A rule reads a missing field as empty or false.
    if logged.is_null() {
        return *written == "" || *written == false;
    }

    let written = value_to_text(written);
    let logged = value_to_text(logged);
    match field {
        // Agents make paths absolute.
        "file.path" => logged.ends_with(written.trim_end_matches('/')),
        // Each agent has its own words for a decision.
        "approval.decision" => true,
        _ => written.trim() == logged.trim(),
    }
}

/// Returns the dotted path and the value of each field of an event, with the action first. The
/// timestamp and the session are left out, since they matter only relative to other events.
pub fn flatten_event_fields(event: &Value) -> Vec<(String, &Value)> {
    let Some(members) = event.as_object() else {
        return Vec::new();
    };
    let mut fields = Vec::new();
    for (name, value) in members {
        if name != "timestamp" && name != "session" {
            collect_leaf_fields(name.clone(), value, &mut fields);
        }
    }
    fields.sort_by_key(|(path, _)| path != ACTION_FIELD);
    fields
}

fn collect_leaf_fields<'a>(path: String, value: &'a Value, fields: &mut Vec<(String, &'a Value)>) {
    let Some(members) = value.as_object() else {
        fields.push((path, value));
        return;
    };
    for (name, member) in members {
        collect_leaf_fields(format!("{path}.{name}"), member, fields);
    }
}
