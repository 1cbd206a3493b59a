//! How one fixture fared with one agent, and whose fault a difference is.

use std::borrow::Cow;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::fixture::{ExpectedRuleMatch, RuleFixture, text_at, value_at};
use super::fixture_attempt::{FixtureAttempt, ObservedFixtureEvent};
use crate::agent::AgentName;
use crate::analysis::judge::timeline::TimelineFieldOutcome;
use crate::analysis::judge::{ComparisonOutcome, is_redacted_or_truncated};
use crate::base::text::excerpt;
use crate::format::record::otlp::value_to_text;
use crate::format::record::{CallOutcome, CollectionMode, EvidenceHop};
use crate::format::scenario::condition::ConditionKey;
use crate::format::scenario::{JudgeRule, KnownGap};

const ACTION: &str = "event.action";

/// The gravest is last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum FixtureStatus {
    #[strum(serialize = "not acted out")]
    NotActedOut,
    #[strum(serialize = "as it should")]
    Agrees,
    #[strum(serialize = "cannot fire")]
    CannotFire,
    #[strum(serialize = "fires wrongly")]
    FiresWrongly,
    /// The rule is wrong about the fixture as it is written, so no capture is to blame.
    #[strum(serialize = "rule is wrong")]
    RuleIsWrong,
}

/// Whether the fixture's own rule fired.
pub(super) struct RuleFirings {
    pub on_written_events: bool,
    pub on_logged_events: bool,
    /// It stayed silent on a sequence that came after a false start.
    pub missed_after_false_start: bool,
}

/// A field that the log does not have as the fixture does.
#[derive(Clone, Debug, Serialize)]
pub struct FixtureFieldDifference {
    pub field: String,
    pub written: String,
    pub logged: Option<String>,
    pub hop: EvidenceHop,
    /// The known gap by which the judge excused it in the run.
    #[serde(skip)]
    gap: Option<String>,
}

/// One fixture with one agent by one path.
#[derive(Clone, Debug, Serialize)]
pub struct FixtureResult {
    #[serde(flatten)]
    pub fixture: RuleFixture,
    pub agent: AgentName,
    pub via: CollectionMode,
    pub standing: FixtureStatus,
    pub acted_out: bool,
    /// How its rule is wrong, or else why it was not acted out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<FixtureFieldDifference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_gap: Option<String>,
    /// For each of its events, the logged one that is most like it.
    pub logged: Vec<Value>,
    pub runs: Vec<PathBuf>,
}

impl FixtureResult {
    pub(super) fn from_attempt(
        take: &FixtureAttempt<'_>,
        fired: RuleFirings,
        gaps: &[KnownGap],
    ) -> Self {
        let (fixture, shots) = (
            take.fixture,
            take.observed_events.as_deref().unwrap_or_default(),
        );
        let pairs = || fixture.events.iter().zip(shots);
        // An agent may report a call that failed in another way, and then the fixture's event has not happened.
        let has_failed = |(written, shot): (&Value, &ObservedFixtureEvent)| {
            shot.row.fate == Some(CallOutcome::Failed)
                && text_at(likest(written, shot), ACTION) != text_at(written, ACTION)
        };
        let failure = pairs()
            .any(has_failed)
            .then(|| "the call failed in the guest".to_owned());
        let reason = take.observed_events.as_ref().err().cloned().or(failure);
        let must_fire = fixture.verdict == ExpectedRuleMatch::Match;
        let fault = match (fired.on_written_events, must_fire) {
            (false, true) => Some("it is silent on the fixture as written"),
            (true, false) => Some("it fires on the fixture as written"),
            _ => fired.missed_after_false_start.then_some(
                "it is silent on the fixture if its first event also happened a day before",
            ),
        };
        let standing = match reason {
            _ if fault.is_some() => FixtureStatus::RuleIsWrong,
            Some(_) => FixtureStatus::NotActedOut,
            None if fired.on_logged_events == must_fire => FixtureStatus::Agrees,
            None if must_fire => FixtureStatus::CannotFire,
            None => FixtureStatus::FiresWrongly,
        };
        let is_captures = matches!(
            standing,
            FixtureStatus::CannotFire | FixtureStatus::FiresWrongly
        );
        let mut runs: Vec<PathBuf> = shots.iter().map(|shot| shot.run_dir.clone()).collect();
        runs.dedup();
        let mut fixture_result = Self {
            fixture: fixture.clone(),
            agent: take.agent,
            via: take.mode,
            standing,
            acted_out: reason.is_none(),
            reason: fault.map(str::to_owned).or(reason),
            difference: pairs()
                .filter(|_| is_captures)
                .find_map(|(written, shot)| difference(fixture, written, shot)),
            known_gap: None,
            logged: pairs()
                .map(|(written, shot)| likest(written, shot).clone())
                .collect(),
            runs,
        };
        let of_capture = fixture_result
            .difference
            .as_ref()
            .and_then(|difference| difference.gap.clone());
        let of_fixture = || {
            gaps.iter()
                .find(|gap| fixture_result.has_mismatch() && fixture_result.is_excused_by(gap))
                .map(|gap| gap.id.clone())
        };
        fixture_result.known_gap = of_capture.or_else(of_fixture);
        fixture_result
    }

    pub fn has_mismatch(&self) -> bool {
        self.standing > FixtureStatus::Agrees
    }

    pub fn is_unexcused_failure(&self) -> bool {
        self.has_mismatch() && self.known_gap.is_none()
    }

    /// Whether it is the situation that this gap is about.
    pub(super) fn is_subject_of(&self, gap: &KnownGap) -> bool {
        gap.rules.contains(&JudgeRule::Fixture) && gap.when.are_met(|fact| self.fact(fact))
    }

    fn is_excused_by(&self, gap: &KnownGap) -> bool {
        self.is_subject_of(gap) && gap.excuses.are_met(|fact| self.fact(fact))
    }

    fn fact(&self, fact: &ConditionKey) -> Option<Cow<'_, str>> {
        let difference = self.difference.as_ref();
        Some(match fact {
            ConditionKey::Agent => self.agent.as_str().into(),
            ConditionKey::Via => self.via.to_string().into(),
            ConditionKey::Did => format!("{}/{}", self.fixture.rule, self.fixture.name).into(),
            ConditionKey::Kind => self.standing.to_string().into(),
            ConditionKey::Field => difference?.field.as_str().into(),
            ConditionKey::Logged => difference?.logged.as_deref()?.into(),
            _ => return None,
        })
    }

    /// What is to be said of it, besides its standing.
    pub fn explanation(&self) -> String {
        match (self.standing, &self.difference) {
            (FixtureStatus::Agrees, _) => String::new(),
            (FixtureStatus::NotActedOut | FixtureStatus::RuleIsWrong, _) => self.reason.clone().unwrap_or_default(),
            (_, Some(FixtureFieldDifference { field, written, logged, hop, .. })) => {
                let logged =
                    logged.as_ref().map_or("missing".to_owned(), |logged| format!("{:?}", excerpt(logged, 60)));
                format!("{field} is {logged}, not {:?} ({hop})", excerpt(written, 60))
            }
            (_, None) => {
                "the log has each field of the fixture; it differs in further fields or events, their order or session"
                    .to_owned()
            }
        }
    }
}

/// Every value of an event, by its dotted path, with the action first. Its time and session are only relative.
pub fn flatten_event_fields(event: &Value) -> Vec<(String, &Value)> {
    fn under(path: String, value: &Value) -> Vec<(String, &Value)> {
        let Some(members) = value.as_object() else {
            return vec![(path, value)];
        };
        members
            .iter()
            .flat_map(|(key, member)| under(format!("{path}.{key}"), member))
            .collect()
    }
    let members = event
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !["timestamp", "session"].contains(&key.as_str()));
    let mut fields: Vec<_> = members
        .flat_map(|(key, member)| under(key.clone(), member))
        .collect();
    fields.sort_by_key(|(path, _)| path != ACTION);
    fields
}

/// An agent makes a path absolute, and has its own words for a decision. A rule reads a missing field as empty.
fn is_same(field: &str, written: &Value, logged: &Value) -> bool {
    let (wanted, found) = (value_to_text(written), value_to_text(logged));
    match field {
        _ if logged.is_null() => *written == "" || *written == false,
        "file.path" => found.ends_with(wanted.trim_end_matches('/')),
        "approval.decision" => true,
        _ => wanted.trim() == found.trim(),
    }
}

/// Null if nothing was logged. Of equals, the last, since a call's result says more than its approval.
fn likest<'a>(written: &Value, shot: &'a ObservedFixtureEvent) -> &'a Value {
    let likeness = |event: &&Value| {
        let alike = flatten_event_fields(written)
            .into_iter()
            .filter(|(field, value)| is_same(field, value, value_at(event, field)));
        (
            text_at(event, ACTION) == text_at(written, ACTION),
            alike.count(),
        )
    };
    shot.logged
        .iter()
        .map(|(_, event)| event)
        .max_by_key(likeness)
        .unwrap_or(&Value::Null)
}

/// Only a field that the rule reads can be to blame.
fn difference(
    fixture: &RuleFixture,
    written: &Value,
    shot: &ObservedFixtureEvent,
) -> Option<FixtureFieldDifference> {
    let event = likest(written, shot);
    let mut read = flatten_event_fields(written)
        .into_iter()
        .filter(|(field, _)| field == ACTION || fixture.conditions.contains(field));
    let (field, value) =
        read.find(|(field, value)| !is_same(field, value, value_at(event, field)))?;
    // The judge has held the log against what was sent. What it found no fault with was sent that way, or was
    // rightly redacted or cut.
    // Where the action differs, the right event may be lost, and another of the same call be all that is left.
    let bears_on_it = |mark: &&TimelineFieldOutcome| {
        mark.field == field || event.is_null() || (field == ACTION && mark.field.is_empty())
    };
    let marks = shot
        .row
        .field_outcomes
        .iter()
        .filter(|mark| mark.outcome != ComparisonOutcome::Passed)
        .filter(bears_on_it);
    let fault = marks.max_by_key(|mark| &mark.outcome);
    let is_beacons = fault.is_some_and(|mark| mark.rule != JudgeRule::Sent)
        || is_redacted_or_truncated(text_at(event, &field));
    Some(FixtureFieldDifference {
        written: value_to_text(value),
        logged: Some(value_at(event, &field))
            .filter(|logged| !logged.is_null())
            .map(value_to_text),
        hop: if is_beacons {
            EvidenceHop::SentToLogged
        } else {
            EvidenceHop::DidToSent
        },
        gap: fault.and_then(|mark| {
            if let ComparisonOutcome::Excused(gap) = &mark.outcome {
                Some(gap.clone())
            } else {
                None
            }
        }),
        field,
    })
}
