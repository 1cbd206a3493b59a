//! What one field of one event should hold.

use serde_json::Value;

use crate::analysis::judge::case::Case;
use crate::analysis::judge::fidelity::{Fidelity, RAW_LIMIT};
use crate::analysis::judge::source::Source;
use crate::format::record::json::Json;
use crate::format::record::logged::Event;
use crate::format::record::otlp::as_text;
use crate::format::record::usage::{amount, same_amount};

/// An event, beside the source that it should report.
#[derive(Clone, Copy)]
pub struct Pair<'a, 'e> {
    pub case: &'a Case<'a>,
    pub source: &'a Source<'a>,
    pub event: &'a Event<'e>,
}

impl<'a> Pair<'a, '_> {
    pub fn fidelity(&self) -> Fidelity<'a> {
        Fidelity {
            canary: self.case.canary(),
            planted: &self.case.scenario.never_logged,
        }
    }
}

/// The values that are right.
#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    /// The field must be absent.
    Nothing,
    /// The run's evidence does not say.
    Unknown,
    /// The usual one first.
    OneOf(Vec<String>),
    /// A copy of a text, which may be redacted, and cut at this many bytes.
    Text(String, usize),
    Amount(f64),
    Json(Value),
    /// The logged value has been tested already. The example is one that would pass.
    Tested {
        holds: bool,
        example: String,
    },
}

/// The right values, and whether the field may be left out.
#[derive(Clone, Debug)]
pub struct Expected {
    pub wanted: Wanted,
    pub optional: bool,
    /// What the agent did, where that differs in kind from what it sent.
    pub did: Option<String>,
}

impl From<Wanted> for Expected {
    fn from(wanted: Wanted) -> Self {
        Self {
            wanted,
            optional: false,
            did: None,
        }
    }
}

impl Wanted {
    /// [`Self::Nothing`] if there are no values.
    pub fn one_of<T: Into<String>>(values: impl IntoIterator<Item = T>) -> Self {
        let values: Vec<String> = values.into_iter().map(Into::into).collect();
        if values.is_empty() {
            Self::Nothing
        } else {
            Self::OneOf(values)
        }
    }

    /// [`Self::Unknown`] if there are no values.
    pub fn if_known<T: Into<String>>(values: impl IntoIterator<Item = T>) -> Self {
        Some(Self::one_of(values))
            .filter(|wanted| *wanted != Self::Nothing)
            .unwrap_or(Self::Unknown)
    }

    pub fn tested(holds: bool, example: impl Into<String>) -> Self {
        Self::Tested {
            holds,
            example: example.into(),
        }
    }

    pub fn optional_if(self, optional: bool) -> Expected {
        Expected {
            optional,
            ..self.into()
        }
    }

    pub fn accepts(&self, logged: &Json<'_>, fidelity: &Fidelity<'_>) -> bool {
        match self {
            Self::Nothing => false,
            Self::Unknown => true,
            Self::OneOf(values) => logged
                .as_str()
                .is_some_and(|logged| values.iter().any(|value| value == logged)),
            Self::Text(original, limit) => logged
                .as_str()
                .is_some_and(|logged| fidelity.is_copy(original, logged, *limit)),
            Self::Amount(wanted) => logged
                .as_f64()
                .is_some_and(|logged| same_amount(*wanted, logged)),
            Self::Json(original) => fidelity.is_json_copy(original, logged, RAW_LIMIT),
            Self::Tested { holds, .. } => *holds,
        }
    }

    /// One right value; `null` for none.
    pub fn example(&self) -> Value {
        match self {
            Self::Nothing | Self::Unknown => Value::Null,
            Self::OneOf(values) => values.first().cloned().into(),
            Self::Text(text, _) | Self::Tested { example: text, .. } => text.as_str().into(),
            Self::Amount(number) if number.fract() == 0.0 => (*number as i64).into(),
            Self::Amount(number) => (*number).into(),
            Self::Json(value) => value.clone(),
        }
    }

    /// [`Self::example`], as a finding shows it.
    pub fn shown(&self) -> Option<String> {
        match self {
            Self::Nothing | Self::Unknown => None,
            Self::Amount(number) => Some(amount(*number)),
            other => Some(as_text(&other.example())),
        }
    }
}
