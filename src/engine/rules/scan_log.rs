//! Builds one log that holds every threat rule fixture, and reads from the findings of
//! `beacon scan` on that log which rules fired on which fixtures.
//!
//! A fixture is a rule's test case, made of hand-written events. An attempt is one agent acting it
//! out, by really doing what the events describe. Each attempt appears in the log in several
//! variants: see [`FixtureVariant`]. One variant of one attempt is a "case". Each case gets its own
//! session ids, so that no rule can correlate events across cases.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::fixture::{ExpectedRuleMatch, RuleFixture, text_at};
use super::fixture_attempt::{FixtureAttempt, ObservedFixtureEvent};
use super::fixture_result::{FixtureResult, RuleFirings};
use crate::base::error::{ErrorContext, Result};
use crate::format::record::json::set_at_path;
use crate::format::scenario::KnownGap;

/// The field in which each event is tagged with its case. A finding includes the events that
/// caused it, so the tag shows which case the rule fired on.
const CASE_FIELD: &str = "raw.beacon_sandbox_case";

/// How long before a sequence its false start is placed.
const FALSE_START_LEAD: SignedDuration = SignedDuration::from_hours(24);

/// The fixture attempts of all agents and collection modes, which are scanned as a single log.
pub struct FixtureScanLog<'a>(pub Vec<FixtureAttempt<'a>>);

/// One of the forms in which a fixture appears in the log.
#[derive(Clone, Copy)]
enum FixtureVariant {
    /// The events as the rule file has them.
    Written,
    /// The events that Beacon logged when an agent acted the fixture out.
    ActedOut,
    /// The written events after a false start: a copy of the first event, dated a day earlier. A
    /// rule about a sequence must still fire, and not stay stuck on the sequence that went nowhere.
    AfterFalseStart,
}

impl FixtureVariant {
    fn case_name(self, attempt_index: usize) -> String {
        let prefix = match self {
            Self::Written => "written",
            Self::ActedOut => "acted",
            Self::AfterFalseStart => "restarted",
        };
        format!("{prefix}-{attempt_index}")
    }
}

/// The fields of a `beacon scan` finding that are needed here.
#[derive(Deserialize)]
struct FixtureScanFinding {
    rule_id: String,
    events: Vec<Value>,
}

impl FixtureScanLog<'_> {
    /// Returns the text of the log to scan, with one JSON event on each line.
    pub fn to_jsonl(&self) -> String {
        let mut jsonl = String::new();
        for (index, attempt) in self.0.iter().enumerate() {
            let fixture = attempt.fixture;
            let logged_events = match &attempt.observed_events {
                Ok(observed_events) => retime_logged_events(&fixture.events, observed_events),
                Err(_) => Vec::new(),
            };
            let false_start_events = events_after_false_start(fixture).unwrap_or_default();

            for (variant, events) in [
                (FixtureVariant::Written, fixture.events.clone()),
                (FixtureVariant::ActedOut, logged_events),
                (FixtureVariant::AfterFalseStart, false_start_events),
            ] {
                jsonl += &format_case_lines(events, &variant.case_name(index));
            }
        }
        jsonl
    }

    /// Returns the result of each attempt. `scan_output` is what `beacon scan --json` printed for
    /// the log from [`Self::to_jsonl`]. Fails if that cannot be parsed.
    pub fn into_fixture_results(
        self,
        scan_output: &[u8],
        gaps: &[KnownGap],
    ) -> Result<Vec<FixtureResult>> {
        // A scan without findings may print `null`.
        let findings: Option<Vec<FixtureScanFinding>> = serde_json::from_slice(scan_output)
            .context("cannot read the findings of `beacon scan`")?;
        let findings = findings.unwrap_or_default();

        let mut fired_rules_and_cases = HashSet::new();
        for finding in &findings {
            for event in &finding.events {
                fired_rules_and_cases
                    .insert((finding.rule_id.as_str(), text_at(event, CASE_FIELD)));
            }
        }

        let mut results = Vec::new();
        for (index, attempt) in self.0.iter().enumerate() {
            let has_fired = |variant: FixtureVariant| {
                let case_name = variant.case_name(index);
                fired_rules_and_cases.contains(&(attempt.fixture.rule.as_str(), case_name.as_str()))
            };
            let has_false_start = events_after_false_start(attempt.fixture).is_some();
            let firings = RuleFirings {
                on_written_events: has_fired(FixtureVariant::Written),
                on_logged_events: has_fired(FixtureVariant::ActedOut),
                missed_after_false_start: has_false_start
                    && !has_fired(FixtureVariant::AfterFalseStart),
            };
            results.push(FixtureResult::from_attempt(attempt, &firings, gaps));
        }
        Ok(results)
    }
}

/// Returns the events of [`FixtureVariant::AfterFalseStart`]. Returns `None` unless the fixture is
/// a sequence of several events that must match, and its first event has a timestamp.
fn events_after_false_start(fixture: &RuleFixture) -> Option<Vec<Value>> {
    if fixture.verdict != ExpectedRuleMatch::Match || fixture.events.len() < 2 {
        return None;
    }
    let mut false_start = fixture.events.first()?.clone();
    let earlier_time = timestamp_of(&false_start)?
        .checked_sub(FALSE_START_LEAD)
        .ok()?;
    set_at_path(
        &mut false_start,
        "timestamp",
        earlier_time.to_string().into(),
    );

    let mut events = vec![false_start];
    events.extend_from_slice(&fixture.events);
    Some(events)
}

/// Formats events as JSON lines. Each is tagged with `case_name`, which is also put in front of its
/// session id if it has one.
fn format_case_lines(events: Vec<Value>, case_name: &str) -> String {
    let mut lines = String::new();
    for mut event in events {
        let session_id = text_at(&event, "session.id");
        if !session_id.is_empty() {
            let unique_session_id = format!("{case_name}:{session_id}");
            set_at_path(&mut event, "session.id", unique_session_id.into());
        }
        set_at_path(&mut event, CASE_FIELD, case_name.into());
        lines += &format!("{event}\n");
    }
    lines
}

/// Returns the logged events of an attempt in the order of their logs, with changed timestamps.
///
/// A rule may depend on the time between events, and the agent acts them out with no waiting. The
/// events logged for each step are therefore shifted to start at the time that the fixture gives.
fn retime_logged_events(
    written_events: &[Value],
    observed_events: &[ObservedFixtureEvent],
) -> Vec<Value> {
    let mut positioned_events = Vec::new();
    for (written, observed) in written_events.iter().zip(observed_events) {
        let first_logged_time = observed
            .logged
            .iter()
            .filter_map(|logged| timestamp_of(&logged.event))
            .min();
        let shift = match (timestamp_of(written), first_logged_time) {
            (Some(written_time), Some(logged_time)) => written_time.duration_since(logged_time),
            _ => SignedDuration::ZERO,
        };

        for logged in &observed.logged {
            let mut event = logged.event.clone();
            let shifted_time = timestamp_of(&event)
                .and_then(|time| time.checked_add(shift).ok())
                .map(|time| time.to_string());
            set_at_path(&mut event, "timestamp", shifted_time.into());

            let log_position = (&observed.run_dir, logged.line);
            positioned_events.push((log_position, event));
        }
    }
    positioned_events.sort_by_key(|(log_position, _)| *log_position);
    positioned_events
        .into_iter()
        .map(|(_, event)| event)
        .collect()
}

fn timestamp_of(event: &Value) -> Option<Timestamp> {
    text_at(event, "timestamp").parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::rules::fixture_attempt::NumberedLogEvent;

    fn event_at(time: &str) -> Value {
        json!({ "timestamp": format!("2026-01-01T{time}Z"), "session": { "id": "real" } })
    }

    fn observed_event(lines_and_times: &[(usize, &str)]) -> ObservedFixtureEvent {
        let logged = lines_and_times
            .iter()
            .map(|&(line, time)| NumberedLogEvent {
                line,
                event: event_at(time),
            });
        ObservedFixtureEvent {
            run_dir: "run".into(),
            row: Default::default(),
            logged: logged.collect(),
        }
    }

    #[test]
    fn logged_events_get_the_times_of_the_fixture_and_a_session_id_of_their_own() {
        let written = [event_at("10:00:00"), event_at("10:05:00")];
        let observed = [
            observed_event(&[(3, "09:00:00"), (5, "09:00:01")]),
            observed_event(&[(4, "09:00:01")]),
        ];

        let jsonl = format_case_lines(retime_logged_events(&written, &observed), "acted-7");

        let events: Vec<Value> = jsonl
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        let times: Vec<&str> = events
            .iter()
            .map(|event| &text_at(event, "timestamp")[11..19])
            .collect();
        assert_eq!(times, ["10:00:00", "10:05:00", "10:00:01"]);
        for event in &events {
            assert_eq!(event["session"]["id"], "acted-7:real");
        }
    }
}
