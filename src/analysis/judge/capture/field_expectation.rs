//! Describes what one field of one logged event should hold, and tests a logged value against that.

use serde_json::Value;

use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::text_comparison::{LoggedTextComparer, RAW_LIMIT_BYTES};
use crate::format::record::json::BorrowedJson;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::otlp::value_to_text;
use crate::format::record::usage::{format_amount, is_same_amount};

/// A logged event, paired with the source that it is being checked against. A source is something
/// that should become one event, such as a telemetry record that the agent sent.
#[derive(Clone, Copy)]
pub struct EventWithSource<'a, 'line> {
    pub context: &'a JudgeContext<'a>,
    pub source: &'a EventSource<'a>,
    pub event: &'a LoggedEvent<'line>,
}

impl<'a> EventWithSource<'a, '_> {
    /// Returns the comparer that knows which redactions and truncations this run allows.
    pub fn text_comparer(&self) -> LoggedTextComparer<'a> {
        LoggedTextComparer {
            canary: self.context.canary(),
            planted_secrets: &self.context.scenario.never_logged,
        }
    }
}

/// The values that a field may hold.
#[derive(Clone, Debug, PartialEq)]
pub enum ExpectedValue {
    /// The field must be absent.
    Absent,
    /// The run's evidence does not say. Any value passes, and the field is listed as unchecked.
    Unknown,
    /// Exactly one of these texts, of which the first is the usual one.
    OneOf(Vec<String>),
    /// A copy of this text, which may be redacted, and truncated at this many bytes.
    TextCopy(String, usize),
    /// This number, allowing for rounding errors.
    Amount(f64),
    /// A copy of this JSON value, whose texts may be redacted or truncated.
    Json(Value),
    /// The code that built this expectation has already tested the logged value, in a way that the
    /// other variants cannot express.
    Prechecked {
        passed: bool,
        /// A value that would pass, or a description of one.
        example: String,
    },
}

/// The values that a field may hold, and whether it may be left out.
#[derive(Clone, Debug)]
pub struct FieldExpectation {
    pub value: ExpectedValue,
    /// Whether the event may lack the field.
    pub is_optional: bool,
    /// What the agent did, by its own output. A finding shows it beside the value that the agent
    /// sent to Beacon. It is `None` if it would add nothing to that value.
    pub did: Option<String>,
}

impl From<ExpectedValue> for FieldExpectation {
    /// Returns an expectation that is not optional.
    fn from(value: ExpectedValue) -> Self {
        value.optional_if(false)
    }
}

impl ExpectedValue {
    /// Returns [`Self::OneOf`], or [`Self::Absent`] if there are no values.
    pub fn one_of<T: Into<String>>(values: impl IntoIterator<Item = T>) -> Self {
        let values: Vec<String> = values.into_iter().map(Into::into).collect();
        if values.is_empty() {
            Self::Absent
        } else {
            Self::OneOf(values)
        }
    }

    /// Returns [`Self::OneOf`], or [`Self::Unknown`] if there are no values.
    pub fn one_of_or_unknown<T: Into<String>>(values: impl IntoIterator<Item = T>) -> Self {
        match Self::one_of(values) {
            Self::Absent => Self::Unknown,
            one_of => one_of,
        }
    }

    /// Returns the result of a test that the caller has already made. `example` is a right value
    /// for a finding to show. With `passed` always true, any value that is present is accepted.
    pub fn prechecked(passed: bool, example: impl Into<String>) -> Self {
        Self::Prechecked {
            passed,
            example: example.into(),
        }
    }

    /// Returns an expectation of this value that also allows the field's absence if `is_optional`.
    pub fn optional_if(self, is_optional: bool) -> FieldExpectation {
        FieldExpectation {
            value: self,
            is_optional,
            did: None,
        }
    }

    /// Returns whether a field that is present may hold the logged value.
    pub fn accepts(&self, logged: &BorrowedJson<'_>, comparer: &LoggedTextComparer<'_>) -> bool {
        match self {
            Self::Absent => false,
            Self::Unknown => true,
            Self::OneOf(values) => logged
                .as_str()
                .is_some_and(|text| values.iter().any(|value| value == text)),
            Self::TextCopy(original, limit) => logged
                .as_str()
                .is_some_and(|text| comparer.is_copy(original, text, *limit)),
            Self::Amount(expected) => logged
                .as_f64()
                .is_some_and(|amount| is_same_amount(*expected, amount)),
            Self::Json(original) => comparer.is_json_copy(original, logged, RAW_LIMIT_BYTES),
            Self::Prechecked { passed, .. } => *passed,
        }
    }

    /// Returns one right value, or `null` if the field must be absent or its value is not known.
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

    /// Returns [`Self::example`] as a finding shows it, or `None` if there is no example.
    pub fn display_text(&self) -> Option<String> {
        match self {
            Self::Absent | Self::Unknown => None,
            Self::Amount(number) => Some(format_amount(*number)),
            _ => Some(value_to_text(&self.example())),
        }
    }
}
