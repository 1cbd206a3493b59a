//! What one field of one event should hold.

use serde_json::Value;

use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::text_comparison::{LoggedTextComparer, RAW_LIMIT};
use crate::format::record::json::BorrowedJson;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::otlp::value_to_text;
use crate::format::record::usage::{format_amount, is_same_amount};

/// An event, beside the source that it should report.
#[derive(Clone, Copy)]
pub struct EventWithSource<'a, 'e> {
    pub case: &'a JudgeContext<'a>,
    pub source: &'a EventSource<'a>,
    pub event: &'a LoggedEvent<'e>,
}

impl<'a> EventWithSource<'a, '_> {
    pub fn text_comparer(&self) -> LoggedTextComparer<'a> {
        LoggedTextComparer {
            canary: self.case.canary(),
            planted_secrets: &self.case.scenario.never_logged,
        }
    }
}

/// The values that are right.
#[derive(Clone, Debug, PartialEq)]
pub enum ExpectedValue {
    /// The field must be absent.
    Absent,
    /// The run's evidence does not say.
    Unknown,
    /// The usual one first.
    OneOf(Vec<String>),
    /// A copy of a text, which may be redacted, and cut at this many bytes.
    TextCopy(String, usize),
    Amount(f64),
    Json(Value),
    /// The logged value has been tested already. The example is one that would pass.
    Prechecked {
        holds: bool,
        example: String,
    },
}

/// The right values, and whether the field may be left out.
#[derive(Clone, Debug)]
pub struct FieldExpectation {
    pub value: ExpectedValue,
    pub optional: bool,
    /// What the agent did, where that differs in kind from what it sent.
    pub did: Option<String>,
}

impl From<ExpectedValue> for FieldExpectation {
    fn from(wanted: ExpectedValue) -> Self {
        Self {
            value: wanted,
            optional: false,
            did: None,
        }
    }
}

impl ExpectedValue {
    /// [`Self::Nothing`] if there are no values.
    pub fn one_of<T: Into<String>>(values: impl IntoIterator<Item = T>) -> Self {
        let values: Vec<String> = values.into_iter().map(Into::into).collect();
        if values.is_empty() {
            Self::Absent
        } else {
            Self::OneOf(values)
        }
    }

    /// [`Self::Unknown`] if there are no values.
    pub fn one_of_or_unknown<T: Into<String>>(values: impl IntoIterator<Item = T>) -> Self {
        Some(Self::one_of(values))
            .filter(|wanted| *wanted != Self::Absent)
            .unwrap_or(Self::Unknown)
    }

    pub fn prechecked(holds: bool, example: impl Into<String>) -> Self {
        Self::Prechecked {
            holds,
            example: example.into(),
        }
    }

    pub fn optional_if(self, optional: bool) -> FieldExpectation {
        FieldExpectation {
            optional,
            ..self.into()
        }
    }

    pub fn accepts(&self, logged: &BorrowedJson<'_>, fidelity: &LoggedTextComparer<'_>) -> bool {
        match self {
            Self::Absent => false,
            Self::Unknown => true,
            Self::OneOf(values) => logged
                .as_str()
                .is_some_and(|logged| values.iter().any(|value| value == logged)),
            Self::TextCopy(original, limit) => logged
                .as_str()
                .is_some_and(|logged| fidelity.is_copy(original, logged, *limit)),
            Self::Amount(wanted) => logged
                .as_f64()
                .is_some_and(|logged| is_same_amount(*wanted, logged)),
            Self::Json(original) => fidelity.is_json_copy(original, logged, RAW_LIMIT),
            Self::Prechecked { holds, .. } => *holds,
        }
    }

    /// One right value; `null` for none.
    pub fn example(&self) -> Value {
        match self {
            Self::Absent | Self::Unknown => Value::Null,
            Self::OneOf(values) => values.first().cloned().into(),
            Self::TextCopy(text, _) | Self::Prechecked { example: text, .. } => {
                text.as_str().into()
            }
            Self::Amount(number) if number.fract() == 0.0 => (*number as i64).into(),
            Self::Amount(number) => (*number).into(),
            Self::Json(value) => value.clone(),
        }
    }

    /// [`Self::example`], as a finding shows it.
    pub fn display_text(&self) -> Option<String> {
        match self {
            Self::Absent | Self::Unknown => None,
            Self::Amount(number) => Some(format_amount(*number)),
            other => Some(value_to_text(&other.example())),
        }
    }
}
