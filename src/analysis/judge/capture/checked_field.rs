//! The result of checking one field of one logged event.

use std::borrow::Cow;

use serde_json::Value;

use super::field_expectation::ExpectedValue;
use super::recorded_values::RecordedValues;
use crate::analysis::judge::comparison::{ComparisonBasis, RuleComparison};
use crate::analysis::judge::event_source::EventSource;
use crate::format::record::did::RunFileLine;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::JudgeRule;
use crate::store::LOG;

/// One field, with what it should hold and what it does hold.
pub struct CheckedField<'a> {
    /// The field's dotted path in the event.
    pub path: Cow<'a, str>,
    /// The rule that a wrong value breaks.
    pub rule: JudgeRule,
    /// For a field that did not pass, whether it is false or only differs from a convention.
    pub basis: ComparisonBasis,
    pub passed: bool,
    pub expected: ExpectedValue,
    /// The expected value as a finding shows it.
    pub expected_text: Option<String>,
    /// The logged value as text, or `None` if the field is absent.
    pub logged: Option<String>,
    /// What the agent did and sent. These are looked up only for a field that did not pass.
    pub recorded: RecordedValues,
    /// What a wrong value seems to be a copy of, if that is recognised. For example, it is "the
    /// running total" if Beacon logged all of the tokens so far in place of the latest increment.
    pub copy_of: Option<&'static str>,
    /// Whether the mappings only tolerate the field here, so that `accept` can make it required.
    pub is_only_tolerated: bool,
}

impl CheckedField<'_> {
    /// Whether the field states something false, or leaves out something essential.
    pub fn is_false(&self) -> bool {
        !self.passed && self.basis == ComparisonBasis::Fact
    }

    /// Returns the comparison to record for this field of the event on this line of the log.
    pub fn to_comparison<'c>(
        &'c self,
        source: &EventSource<'c>,
        event: &'c LoggedEvent<'_>,
        line: usize,
    ) -> RuleComparison<'c> {
        RuleComparison {
            basis: self.basis,
            place: Some(RunFileLine { file: LOG, line }),
            field: &self.path,
            did: self.recorded.did.as_deref(),
            sent: self.recorded.sent.as_deref(),
            logged: self.logged.as_deref(),
            expected: self.expected_text.as_deref(),
            copy_of: self.copy_of,
            event_fields: Some(&event.fields),
            ..RuleComparison::for_source(self.rule, *source)
        }
    }
}

/// The results of checking all the fields of one event.
#[derive(Default)]
pub struct EventFieldResults<'a> {
    pub fields: Vec<CheckedField<'a>>,
    /// The dotted paths of the event's fields that there was nothing to check against.
    pub unchecked_fields: Vec<String>,
    /// The true fields that differ from the shipped mappings, each with the value that it would
    /// have by those. `null` stands for an absent field.
    pub shipped_values: Vec<(&'a str, Value)>,
}
