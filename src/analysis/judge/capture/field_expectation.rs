//! Describes what one field of one logged event should hold, and tests a logged value against that.

use serde_json::Value;

use super::mapping_lookup::MappingLookup;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::text_comparison::LoggedTextComparer;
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
    /// The dotted path of the field that is being checked, or empty for the event as a whole.
    pub path: &'a str,
}

impl<'a, 'line> EventWithSource<'a, 'line> {
    pub fn new(
        context: &'a JudgeContext<'a>,
        source: &'a EventSource<'a>,
        event: &'a LoggedEvent<'line>,
    ) -> Self {
        Self {
            context,
            source,
            event,
            path: "",
        }
    }

    /// Returns the same pair, for checking the field at `path`.
    #[must_use]
    pub fn at_field(self, path: &'a str) -> Self {
        Self { path, ..self }
    }

    /// Returns the value of the field that is being checked, or `None` if it is absent. A blank
    /// value counts as absent, except in `raw`, which is an exact copy.
    pub fn logged(&self) -> Option<&'a BorrowedJson<'line>> {
        let value = self.event.get_path(self.path)?;
        let is_present =
            value.is_populated() || (self.path.starts_with("raw.") && *value != BorrowedJson::Null);
        is_present.then_some(value)
    }

    /// Returns the text of the field that is being checked, which is empty if it is not a text.
    pub fn logged_text(&self) -> &'a str {
        self.event.text(self.path)
    }

    pub fn lookup(&self) -> MappingLookup<'a> {
        MappingLookup::new(self.context, self.source).with_action(self.event.action())
    }

    pub fn text_comparer(&self) -> LoggedTextComparer<'a> {
        self.context.text_comparer()
    }
}

/// Returns the texts in a value, without those that only label its structure. For example, it
/// returns only `Hi` for `[{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}]`.
pub fn content_texts(value: &BorrowedJson<'_>) -> Vec<String> {
    let mut texts = Vec::new();
    value.for_each_string("", &mut |key, text| {
        let is_label = ["type", "role", "finish_reason"]
            .iter()
            .any(|label| key.ends_with(label));
        let is_one_word = !text.contains(char::is_whitespace);
        let is_only_label = is_label && is_one_word;
        if !is_only_label && !text.trim().is_empty() {
            texts.push(text.to_owned());
        }
    });
    texts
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
    /// A copy of this command or prompt, which may be redacted or truncated, or wrapped in a list.
    TextCopy(String),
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
}

impl FieldExpectation {
    /// Whether the field that the pair is checking is as expected.
    pub fn is_met(&self, pair: EventWithSource<'_, '_>) -> bool {
        match pair.logged() {
            Some(logged) => self.value.accepts(logged, &pair.text_comparer()),
            None => self.allows_absence(),
        }
    }

    pub fn allows_absence(&self) -> bool {
        self.is_optional || self.value == ExpectedValue::Absent
    }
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
            Self::TextCopy(original) => match logged.as_str() {
                Some(text) => comparer.is_sufficient_copy(original, text),
                None => match content_texts(logged).as_slice() {
                    [text] => comparer.is_sufficient_copy(original, text),
                    _ => false,
                },
            },
            Self::Amount(expected) => logged
                .as_f64()
                .is_some_and(|amount| is_same_amount(*expected, amount)),
            Self::Json(original) => comparer.is_json_copy(original, logged),
            Self::Prechecked { passed, .. } => *passed,
        }
    }

    /// Returns one right value, or `null` if the field must be absent or its value is not known.
    pub fn example(&self) -> Value {
        match self {
            Self::Absent | Self::Unknown => Value::Null,
            Self::OneOf(values) => values.first().cloned().into(),
            Self::TextCopy(text) | Self::Prechecked { example: text, .. } => text.as_str().into(),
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
