//! Decides the result of one threat rule fixture with one agent: whether the rule behaves as
//! required on what Beacon really logged, and if not, why.
//!
//! A fixture is a test case in a rule's file: hand-written events on which the rule must, or must
//! not, fire. An agent acts it out by really doing what those events describe. A known gap is a
//! fault of Beacon or of an agent that we already know of and excuse.

use std::borrow::Cow;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::field_difference::{FixtureFieldDifference, closest_logged_event, has_same_action};
use super::fixture::{ExpectedRuleMatch, RuleFixture};
use super::fixture_attempt::FixtureAttempt;
use crate::agent::AgentName;
use crate::base::text::excerpt;
use crate::format::record::{CallOutcome, CollectionMode};
use crate::format::scenario::condition::ConditionKey;
use crate::format::scenario::{JudgeRule, KnownGap};

/// The length to which a field's value is shortened in an explanation.
const VALUE_EXCERPT_LENGTH: usize = 60;

/// The outcome of testing one fixture. The variants are ordered from least to most severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum FixtureStatus {
    /// The agent did not do what the fixture describes, so there is no real log to test.
    #[strum(serialize = "not reproduced")]
    NotActedOut,
    /// On the real log, the rule fired or stayed silent as the fixture requires.
    #[strum(serialize = "as expected")]
    Agrees,
    /// The rule must fire, and was silent on the real log.
    #[strum(serialize = "cannot fire")]
    CannotFire,
    /// The rule must stay silent, and fired on the real log.
    #[strum(serialize = "fires wrongly")]
    FiresWrongly,
    /// The rule is wrong even about the hand-written events, so the logging is not to blame.
    #[strum(serialize = "rule is wrong")]
    RuleIsWrong,
}

/// Whether a fixture's own rule fired on each variant of the fixture that was scanned.
pub(super) struct RuleFirings {
    /// Whether the rule fired on the events as the rule file has them.
    pub on_written_events: bool,
    /// Whether the rule fired on what Beacon logged when the fixture was acted out.
    pub on_logged_events: bool,
    /// Whether a false start made the rule miss a sequence that must match. The false start is a
    /// copy of the sequence's first event, dated a day earlier.
    pub missed_after_false_start: bool,
}

impl RuleFirings {
    /// Returns how the rule is wrong about the hand-written events, or `None` if it is right.
    fn rule_fault(&self, must_fire: bool) -> Option<&'static str> {
        if must_fire && !self.on_written_events {
            Some("the rule does not fire on its own hand-written fixture")
        } else if !must_fire && self.on_written_events {
            Some("the rule fires on a hand-written fixture that must not match")
        } else if self.missed_after_false_start {
            Some("the rule misses its fixture if the first event also happened a day earlier")
        } else {
            None
        }
    }
}

/// The result of one fixture with one agent in one collection mode, as `rules --json` prints it.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
pub struct FixtureResult {
    #[serde(flatten)]
    pub fixture: RuleFixture,
    pub agent: AgentName,
    /// The collection mode.
    pub via: CollectionMode,
    /// The outcome of the test.
    pub standing: FixtureStatus,
    /// Whether the agent did everything that the fixture describes.
    pub acted_out: bool,
    /// How the rule is wrong if it is, or else why the fixture was not acted out.
    pub reason: Option<String>,
    /// The first field that explains why the rule behaved differently on the real log, if any does.
    pub difference: Option<FixtureFieldDifference>,
    /// That field and every later one that differs too.
    #[serde(skip)]
    pub all_differences: Vec<FixtureFieldDifference>,
    /// The id of the known gap that excuses a mismatch.
    pub known_gap: Option<String>,
    /// For each event of the fixture, the logged event that is most like it, or null.
    pub logged: Vec<Value>,
    /// The directories of the runs in which the fixture was acted out.
    pub runs: Vec<PathBuf>,
}

impl FixtureResult {
    /// Decides the result of an attempt. A rule that is wrong about the hand-written events is
    /// reported as such, even if the fixture was not acted out.
    pub(super) fn from_attempt(
        attempt: &FixtureAttempt<'_>,
        firings: &RuleFirings,
        gaps: &[KnownGap],
    ) -> Self {
        let fixture = attempt.fixture;
        let must_fire = fixture.verdict == ExpectedRuleMatch::Match;
        let rule_fault = firings.rule_fault(must_fire);
        let not_acted_out_reason = not_acted_out_reason(attempt);

        let status = if rule_fault.is_some() {
            FixtureStatus::RuleIsWrong
        } else if not_acted_out_reason.is_some() {
            FixtureStatus::NotActedOut
        } else if firings.on_logged_events == must_fire {
            FixtureStatus::Agrees
        } else if must_fire {
            FixtureStatus::CannotFire
        } else {
            FixtureStatus::FiresWrongly
        };

        let observed_events = attempt.observed_events.as_deref().unwrap_or_default();
        let event_pairs = fixture.events.iter().zip(observed_events);
        let mut differences = Vec::new();
        if matches!(
            status,
            FixtureStatus::CannotFire | FixtureStatus::FiresWrongly
        ) {
            for (written, observed) in event_pairs.clone() {
                differences.extend(FixtureFieldDifference::find_all(fixture, written, observed));
            }
        }
        let logged = event_pairs
            .map(|(written, observed)| closest_logged_event(written, observed).clone())
            .collect();
        let mut runs: Vec<PathBuf> = observed_events
            .iter()
            .map(|observed| observed.run_dir.clone())
            .collect();
        runs.dedup();

        let mut result = Self {
            fixture: fixture.clone(),
            agent: attempt.agent,
            via: attempt.mode,
            standing: status,
            acted_out: not_acted_out_reason.is_none(),
            reason: rule_fault.map(str::to_owned).or(not_acted_out_reason),
            difference: differences.first().cloned(),
            all_differences: differences,
            known_gap: None,
            logged,
            runs,
        };
        result.known_gap = result.find_excusing_gap_id(gaps);
        result
    }

    /// Whether the rule did not do what the fixture requires, on the written or the logged events.
    pub fn has_mismatch(&self) -> bool {
        self.standing > FixtureStatus::Agrees
    }

    /// Whether there is a mismatch that no known gap excuses.
    pub fn is_unexcused_failure(&self) -> bool {
        self.has_mismatch() && self.known_gap.is_none()
    }

    /// Returns the details to show next to the status. They are empty if the rule behaved.
    pub fn explanation(&self) -> String {
        match self.standing {
            FixtureStatus::Agrees => String::new(),
            FixtureStatus::NotActedOut | FixtureStatus::RuleIsWrong => {
                self.reason.clone().unwrap_or_default()
            }
            FixtureStatus::CannotFire | FixtureStatus::FiresWrongly => self.explain_difference(),
        }
    }

    fn explain_difference(&self) -> String {
        let Some(difference) = &self.difference else {
            return "every field of the fixture is in the log, so the cause is an extra field or \
                    event, the order of the events, or their session"
                .to_owned();
        };
        let written = excerpt(&difference.written, VALUE_EXCERPT_LENGTH);
        let logged = match &difference.logged {
            Some(logged) => format!("{:?}", excerpt(logged, VALUE_EXCERPT_LENGTH)),
            None => "missing".to_owned(),
        };
        format!(
            "{} is {logged}, not {written:?} ({})",
            difference.field, difference.hop
        )
    }

    /// Whether `gap` is about fixtures, and its `when` conditions select this result. This is true
    /// whether or not the gap's fault occurred.
    pub(super) fn is_in_scope_of(&self, gap: &KnownGap) -> bool {
        // `gap.rules` names the kinds of check that the gap excuses, and not threat rules.
        gap.rules.contains(&JudgeRule::Fixture) && gap.when.are_met(|key| self.condition_value(key))
    }

    /// Returns the id of the gap that excuses this result. If a gap already excused the differing
    /// field when the run was judged, that one is used. Otherwise this looks for a gap about
    /// fixtures whose `when` and `excuses` conditions are both met.
    fn find_excusing_gap_id(&self, gaps: &[KnownGap]) -> Option<String> {
        if let Some(difference) = &self.difference
            && let Some(gap_id) = &difference.excusing_gap_id
        {
            return Some(gap_id.clone());
        }
        if !self.has_mismatch() {
            return None;
        }
        let gap = gaps.iter().find(|gap| {
            self.is_in_scope_of(gap) && gap.excuses.are_met(|key| self.condition_value(key))
        })?;
        Some(gap.id.clone())
    }

    /// Returns the text that a gap's condition on `key` is matched against, or `None` if this
    /// result has no such value. For example, a `did` condition is matched against `RULE/FIXTURE`.
    fn condition_value(&self, key: &ConditionKey) -> Option<Cow<'_, str>> {
        let value = match key {
            ConditionKey::Agent => self.agent.as_str().into(),
            ConditionKey::Via => self.via.to_string().into(),
            ConditionKey::Did => format!("{}/{}", self.fixture.rule, self.fixture.name).into(),
            ConditionKey::Kind => self.standing.to_string().into(),
            ConditionKey::Field => self.difference.as_ref()?.field.as_str().into(),
            ConditionKey::Logged => self.difference.as_ref()?.logged.as_deref()?.into(),
            _ => return None,
        };
        Some(value)
    }
}

/// Returns why the attempt does not count as acted out, or `None` if it does.
fn not_acted_out_reason(attempt: &FixtureAttempt<'_>) -> Option<String> {
    let observed_events = match &attempt.observed_events {
        Ok(observed_events) => observed_events,
        Err(reason) => return Some(reason.clone()),
    };
    for (written, observed) in attempt.fixture.events.iter().zip(observed_events) {
        // An agent may report a failed call under another action, and then the fixture's event has
        // not happened.
        if observed.row.call_outcome == Some(CallOutcome::Failed)
            && !has_same_action(written, closest_logged_event(written, observed))
        {
            return Some("the call failed in the guest".to_owned());
        }
    }
    None
}
