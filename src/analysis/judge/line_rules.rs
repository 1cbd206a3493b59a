//! Finds the rules that the mappings set for every line of one run's log: its greatest size, and
//! what makes it valid. They do not depend on what the line reports.

use serde_json::Value;

use super::comparison::ComparisonBasis;
use super::context::JudgeContext;
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::EventMapping;
use crate::format::scenario::condition::ConditionKey;
use crate::format::scenario::mapping::{
    FieldValidationRule, LogLineRule, MappedConvention, MappedFieldValue,
};

/// The size that no line may pass.
#[derive(Clone, Copy)]
pub struct EventSizeLimit {
    /// `usize::MAX` if there is no limit.
    pub bytes: usize,
    pub basis: ComparisonBasis,
}

impl EventSizeLimit {
    pub fn for_run(context: &JudgeContext<'_>) -> Self {
        let mut limit = Self {
            bytes: usize::MAX,
            basis: context.convention_basis(None),
        };
        for (mapping, rule) in rules_of_run(context) {
            if let LogLineRule::SizeLimit(bytes) = rule {
                limit.bytes = bytes.unwrap_or(usize::MAX);
                limit.basis = context.convention_basis(Some(mapping));
            }
        }
        limit
    }
}

/// What makes one field valid in this run.
pub struct FieldValidator {
    rule: FieldValidationRule,
    pub basis: ComparisonBasis,
}

impl FieldValidator {
    /// Returns a validator for each field that a mapping `validates`.
    pub fn list_for_run(context: &JudgeContext<'_>) -> Vec<Self> {
        let mut validators: Vec<Self> = Vec::new();
        for (mapping, rule) in rules_of_run(context) {
            let LogLineRule::Validation(rule) = rule else {
                continue;
            };
            let mut validator = Self {
                rule: rule.clone(),
                basis: context.convention_basis(Some(mapping)),
            };
            if mapping.is_shipped() {
                for own_mapping in context.mappings.own_mappings() {
                    validator.follow_field_mapping(context, own_mapping);
                }
            }
            validators.retain(|earlier| earlier.path() != rule.path);
            validators.push(validator);
        }
        validators
    }

    /// Makes valid whatever a checkout's mapping says that the field holds. A mapping about every
    /// event replaces the valid values. One about some events can only add to them, because it is
    /// not known here which events those are.
    fn follow_field_mapping(&mut self, context: &JudgeContext<'_>, mapping: &EventMapping) {
        let agent = context.run_condition_value(&ConditionKey::Agent);
        let agent = agent.unwrap_or_default();
        if !mapping.when.can_match_value(&ConditionKey::Agent, &agent) {
            return;
        }

        match &mapping.convention {
            MappedConvention::Alternatives { path, values } if path == self.path() => {
                self.allow_values(values);
            }
            MappedConvention::Field { path, value, .. } if path == self.path() => {
                let is_about_every_event = mapping.kinds.is_none() && mapping.when.is_empty();
                match value {
                    MappedFieldValue::OneOf(values) if is_about_every_event => {
                        self.rule.values = Some(values.iter().map(value_to_text).collect());
                        self.basis = context.convention_basis(Some(mapping));
                    }
                    MappedFieldValue::OneOf(values) => self.allow_values(values),
                    MappedFieldValue::Absent => self.rule.is_required = false,
                    // The shipped mappings have this fact in the field too.
                    MappedFieldValue::UsualFact | MappedFieldValue::Fact(_) => {}
                    _ => self.rule.values = None,
                }
                self.rule.is_required &= !mapping.is_optional;
            }
            _ => {}
        }
    }

    fn allow_values(&mut self, values: &[Value]) {
        if let Some(valid_values) = &mut self.rule.values {
            for value in values.iter().map(value_to_text) {
                if !valid_values.contains(&value) {
                    valid_values.push(value);
                }
            }
        }
    }

    pub fn path(&self) -> &str {
        &self.rule.path
    }

    /// Whether the field may hold this text. A missing field has an empty one.
    pub fn allows(&self, text: &str) -> bool {
        if text.is_empty() {
            return !self.rule.is_required;
        }
        let values = self.rule.values.as_ref();
        values.is_none_or(|values| values.iter().any(|value| value == text))
    }

    /// Describes the valid values, as in `one of local, cloud, ci`. Returns `None` if any will do.
    pub fn describe_values(&self) -> Option<String> {
        Some(match self.rule.values.as_deref()? {
            [value] => format!("{value:?}"),
            values => format!("one of {}", values.join(", ")),
        })
    }
}

/// Returns the rules whose conditions the run meets, in order, each with its mapping.
fn rules_of_run<'a>(context: &JudgeContext<'a>) -> Vec<(&'a EventMapping, &'a LogLineRule)> {
    let mut rules = Vec::new();
    for mapping in context.mappings.other_mappings() {
        if let MappedConvention::LogLine(rule) = &mapping.convention
            && mapping.when.are_met(|key| context.run_condition_value(key))
        {
            rules.push((mapping, rule));
        }
    }
    rules
}
