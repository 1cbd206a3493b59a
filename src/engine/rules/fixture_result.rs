//! How one fixture fared with one agent, and whose fault a difference is.

use std::borrow::Cow;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::fixture::{Fixture, Wanted, at, text};
use super::take::{Shot, Take};
use crate::agent::AgentName;
use crate::analysis::judge::timeline::Mark;
use crate::analysis::judge::{Ruling, is_altered};
use crate::base::text::excerpt;
use crate::format::record::otlp::as_text;
use crate::format::record::{Fate, Hop, Via};
use crate::format::scenario::condition::Fact;
use crate::format::scenario::{Gap, Rule};

const ACTION: &str = "event.action";

/// The gravest is last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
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
pub(super) struct Fired {
    pub as_written: bool,
    pub as_acted: bool,
    /// It stayed silent on a sequence that came after a false start.
    pub is_misled: bool,
}

/// A field that the log does not have as the fixture does.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub field: String,
    pub written: String,
    pub logged: Option<String>,
    pub hop: Hop,
    /// The known gap by which the judge excused it in the run.
    #[serde(skip)]
    gap: Option<String>,
}

/// One fixture with one agent by one path.
#[derive(Clone, Debug, Serialize)]
pub struct FixtureResult {
    #[serde(flatten)]
    pub fixture: Fixture,
    pub agent: AgentName,
    pub via: Via,
    pub standing: Standing,
    pub acted_out: bool,
    /// How its rule is wrong, or else why it was not acted out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_gap: Option<String>,
    /// For each of its events, the logged one that is most like it.
    pub logged: Vec<Value>,
    pub runs: Vec<PathBuf>,
}

impl FixtureResult {
    pub(super) fn of(take: &Take<'_>, fired: Fired, gaps: &[Gap]) -> Self {
        let (fixture, shots) = (take.fixture, take.shots.as_deref().unwrap_or_default());
        let pairs = || fixture.events.iter().zip(shots);
        // An agent may report a call that failed in another way, and then the fixture's event has not happened.
        let has_failed = |(written, shot): (&Value, &Shot)| {
            shot.row.fate == Some(Fate::Failed)
                && text(likest(written, shot), ACTION) != text(written, ACTION)
        };
        let failure = pairs()
            .any(has_failed)
            .then(|| "the call failed in the guest".to_owned());
        let reason = take.shots.as_ref().err().cloned().or(failure);
        let must_fire = fixture.verdict == Wanted::Match;
        let fault = match (fired.as_written, must_fire) {
            (false, true) => Some("it is silent on the fixture as written"),
            (true, false) => Some("it fires on the fixture as written"),
            _ => fired.is_misled.then_some(
                "it is silent on the fixture if its first event also happened a day before",
            ),
        };
        let standing = match reason {
            _ if fault.is_some() => Standing::RuleIsWrong,
            Some(_) => Standing::NotActedOut,
            None if fired.as_acted == must_fire => Standing::Agrees,
            None if must_fire => Standing::CannotFire,
            None => Standing::FiresWrongly,
        };
        let is_captures = matches!(standing, Standing::CannotFire | Standing::FiresWrongly);
        let mut runs: Vec<PathBuf> = shots.iter().map(|shot| shot.run.clone()).collect();
        runs.dedup();
        let mut fixture_result = Self {
            fixture: fixture.clone(),
            agent: take.agent,
            via: take.via,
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
                .find(|gap| fixture_result.differs() && fixture_result.is_excused_by(gap))
                .map(|gap| gap.id.clone())
        };
        fixture_result.known_gap = of_capture.or_else(of_fixture);
        fixture_result
    }

    pub fn differs(&self) -> bool {
        self.standing > Standing::Agrees
    }

    pub fn fails(&self) -> bool {
        self.differs() && self.known_gap.is_none()
    }

    /// Whether it is the situation that this gap is about.
    pub(super) fn is_subject_of(&self, gap: &Gap) -> bool {
        gap.rules.contains(&Rule::Fixture) && gap.when.are_met(|fact| self.fact(fact))
    }

    fn is_excused_by(&self, gap: &Gap) -> bool {
        self.is_subject_of(gap) && gap.excuses.are_met(|fact| self.fact(fact))
    }

    fn fact(&self, fact: &Fact) -> Option<Cow<'_, str>> {
        let difference = self.difference.as_ref();
        Some(match fact {
            Fact::Agent => self.agent.as_str().into(),
            Fact::Via => self.via.to_string().into(),
            Fact::Did => format!("{}/{}", self.fixture.rule, self.fixture.name).into(),
            Fact::Kind => self.standing.to_string().into(),
            Fact::Field => difference?.field.as_str().into(),
            Fact::Logged => difference?.logged.as_deref()?.into(),
            _ => return None,
        })
    }

    /// What is to be said of it, besides its standing.
    pub fn explanation(&self) -> String {
        match (self.standing, &self.difference) {
            (Standing::Agrees, _) => String::new(),
            (Standing::NotActedOut | Standing::RuleIsWrong, _) => self.reason.clone().unwrap_or_default(),
            (_, Some(Difference { field, written, logged, hop, .. })) => {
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
pub fn fields(event: &Value) -> Vec<(String, &Value)> {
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
    let (wanted, found) = (as_text(written), as_text(logged));
    match field {
        _ if logged.is_null() => *written == "" || *written == false,
        "file.path" => found.ends_with(wanted.trim_end_matches('/')),
        "approval.decision" => true,
        _ => wanted.trim() == found.trim(),
    }
}

/// Null if nothing was logged. Of equals, the last, since a call's result says more than its approval.
fn likest<'a>(written: &Value, shot: &'a Shot) -> &'a Value {
    let likeness = |event: &&Value| {
        let alike = fields(written)
            .into_iter()
            .filter(|(field, value)| is_same(field, value, at(event, field)));
        (text(event, ACTION) == text(written, ACTION), alike.count())
    };
    shot.logged
        .iter()
        .map(|(_, event)| event)
        .max_by_key(likeness)
        .unwrap_or(&Value::Null)
}

/// Only a field that the rule reads can be to blame.
fn difference(fixture: &Fixture, written: &Value, shot: &Shot) -> Option<Difference> {
    let event = likest(written, shot);
    let mut read = fields(written)
        .into_iter()
        .filter(|(field, _)| field == ACTION || fixture.conditions.contains(field));
    let (field, value) = read.find(|(field, value)| !is_same(field, value, at(event, field)))?;
    // The judge has held the log against what was sent. What it found no fault with was sent that way, or was
    // rightly redacted or cut.
    // Where the action differs, the right event may be lost, and another of the same call be all that is left.
    let bears_on_it = |mark: &&Mark| {
        mark.field == field || event.is_null() || (field == ACTION && mark.field.is_empty())
    };
    let marks = shot
        .row
        .marks
        .iter()
        .filter(|mark| mark.ruling != Ruling::Kept)
        .filter(bears_on_it);
    let fault = marks.max_by_key(|mark| &mark.ruling);
    let is_beacons =
        fault.is_some_and(|mark| mark.rule != Rule::Sent) || is_altered(text(event, &field));
    Some(Difference {
        written: as_text(value),
        logged: Some(at(event, &field))
            .filter(|logged| !logged.is_null())
            .map(as_text),
        hop: if is_beacons {
            Hop::SentToLogged
        } else {
            Hop::DidToSent
        },
        gap: fault.and_then(|mark| {
            if let Ruling::Excused(gap) = &mark.ruling {
                Some(gap.clone())
            } else {
                None
            }
        }),
        field,
    })
}
