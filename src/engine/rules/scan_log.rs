//! One log with every fixture in it, as written and as acted out, and what a scan says of each.
//!
//! Each gets sessions of its own there, so that no rule can join one fixture's event to another's.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::fixture::{ExpectedRuleMatch, RuleFixture, text_at, value_at};
use super::fixture_attempt::{FixtureAttempt, ObservedFixtureEvent};
use super::fixture_result::{FixtureResult, RuleFirings};
use crate::base::error::{ErrorContext, Result};
use crate::format::record::json::set_at_path;
use crate::format::scenario::KnownGap;

/// Where an event names its case. A finding repeats its events.
const CASE: &str = "raw.beacon_sandbox_case";

/// The takes of all agents and paths.
pub struct FixtureScanLog<'a>(pub Vec<FixtureAttempt<'a>>);

/// The part of a finding that we read.
#[derive(Deserialize)]
struct FixtureScanFinding {
    rule_id: String,
    events: Vec<Value>,
}

fn time_of(event: &Value) -> Option<Timestamp> {
    text_at(event, "timestamp").parse().ok()
}

impl FixtureScanLog<'_> {
    pub fn to_jsonl(&self) -> String {
        let of_take = |(index, take): (usize, &FixtureAttempt<'_>)| {
            let acted = take
                .observed_events
                .as_ref()
                .map(|shots| retimed(&take.fixture.events, shots))
                .unwrap_or_default();
            let forms = [
                ("written", take.fixture.events.clone()),
                ("acted", acted),
                ("restarted", with_false_start(take.fixture)),
            ];
            forms
                .map(|(form, events)| lines(events, &format!("{form}-{index}")))
                .concat()
        };
        self.0.iter().enumerate().map(of_take).collect()
    }

    /// `findings` is what `beacon scan --json` printed for [`Self::text`].
    pub fn into_fixture_results(
        self,
        findings: &[u8],
        gaps: &[KnownGap],
    ) -> Result<Vec<FixtureResult>> {
        let findings: Option<Vec<FixtureScanFinding>> = serde_json::from_slice(findings)
            .context("cannot read the findings of `beacon scan`")?;
        let cases = findings.iter().flatten().flat_map(|finding| {
            finding
                .events
                .iter()
                .map(|event| (finding.rule_id.as_str(), text_at(event, CASE)))
        });
        let cases: HashSet<(&str, &str)> = cases.collect();
        let fixture_result = |(index, take): (usize, FixtureAttempt<'_>)| {
            let fired = |form: &str| {
                cases.contains(&(take.fixture.rule.as_str(), &format!("{form}-{index}")))
            };
            let is_misled = !with_false_start(take.fixture).is_empty() && !fired("restarted");
            FixtureResult::from_attempt(
                &take,
                RuleFirings {
                    on_written_events: fired("written"),
                    on_logged_events: fired("acted"),
                    missed_after_false_start: is_misled,
                },
                gaps,
            )
        };
        Ok(self.0.into_iter().enumerate().map(fixture_result).collect())
    }
}

/// A sequence that must match, after a copy of its first event from a day before. Empty for any other fixture.
fn with_false_start(fixture: &RuleFixture) -> Vec<Value> {
    let earlier = |first: &Value| {
        let (mut copy, time) = (
            first.clone(),
            time_of(first)?
                .checked_sub(SignedDuration::from_hours(24))
                .ok()?,
        );
        set_at_path(&mut copy, "timestamp", time.to_string().into());
        Some(copy)
    };
    let first = fixture
        .events
        .first()
        .filter(|_| fixture.verdict == ExpectedRuleMatch::Match && fixture.events.len() > 1);
    first
        .and_then(earlier)
        .map(|copy| [&[copy], &fixture.events[..]].concat())
        .unwrap_or_default()
}

fn lines(events: Vec<Value>, case: &str) -> String {
    let line = |mut event: Value| {
        if let Some(session) = value_at(&event, "session.id")
            .as_str()
            .filter(|id| !id.is_empty())
        {
            let own = format!("{case}:{session}");
            set_at_path(&mut event, "session.id", own.into());
        }
        set_at_path(&mut event, CASE, case.into());
        format!("{event}\n")
    };
    events.into_iter().map(line).collect()
}

/// The logged events in the order of their logs, each moved to the time that its fixture gives it.
fn retimed(written: &[Value], shots: &[ObservedFixtureEvent]) -> Vec<Value> {
    let mut events = Vec::new();
    for (written, shot) in written.iter().zip(shots) {
        let began = shot
            .logged
            .iter()
            .filter_map(|(_, event)| time_of(event))
            .min();
        let shift = time_of(written)
            .zip(began)
            .map_or(SignedDuration::ZERO, |(wanted, began)| {
                wanted.duration_since(began)
            });
        for (line, event) in &shot.logged {
            let mut event = event.clone();
            let moved = time_of(&event).and_then(|time| time.checked_add(shift).ok());
            set_at_path(
                &mut event,
                "timestamp",
                moved.map(|time| time.to_string()).into(),
            );
            events.push(((&shot.run_dir, *line), event));
        }
    }
    events.sort_by_key(|(place, _)| *place);
    events.into_iter().map(|(_, event)| event).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn acted_events_get_the_fixtures_times_and_sessions_of_their_own() {
        let event = |time: &str| json!({ "timestamp": format!("2026-01-01T{time}Z"), "session": { "id": "real" } });
        let shot = |logged| ObservedFixtureEvent {
            run_dir: "run".into(),
            row: Default::default(),
            logged,
        };
        let shots = [
            shot(vec![(3, event("09:00:00")), (5, event("09:00:01"))]),
            shot(vec![(4, event("09:00:01"))]),
        ];
        let text = lines(
            retimed(&[event("10:00:00"), event("10:05:00")], &shots),
            "acted-7",
        );
        let events: Vec<Value> = text
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        let times: Vec<&str> = events
            .iter()
            .map(|event| &super::text_at(event, "timestamp")[11..19])
            .collect();
        assert_eq!(times, ["10:00:00", "10:05:00", "10:00:01"]);
        assert!(
            events
                .iter()
                .all(|event| event["session"]["id"] == "acted-7:real")
        );
    }
}
