//! The conventions that can be applied to a line of Beacon's log without knowing what it reports:
//! how long it may be, what makes it valid, and when it repeats another.

use super::parse::{ItemResult, invalid, parse_limit, words_of};
use super::{MappedConvention, MappingItem};
use crate::format::record::otlp::value_to_text;

/// The name that stands under `field` for a whole line of the log, whose size has a `limit`.
pub const WHOLE_EVENT: &str = "whole-event";

/// A convention about every line of the log.
#[derive(Clone, Debug)]
pub enum LogLineRule {
    /// No line has more than this many bytes. `None` sets no limit.
    SizeLimit(Option<usize>),
    Validation(FieldValidationRule),
    Deduplication(DeduplicationRule),
}

/// What a valid event has in one text field.
#[derive(Clone, Debug)]
pub struct FieldValidationRule {
    pub path: String,
    pub is_required: bool,
    /// The values that the field may have, or `None` if it may have any.
    pub values: Option<Vec<String>>,
}

/// When two events with one of these actions may be reports of the same thing.
#[derive(Clone, Debug)]
pub struct DeduplicationRule {
    pub actions: Vec<String>,
    /// How far apart their times may be.
    pub within_seconds: u32,
    /// The dotted paths of the fields that must all be equal.
    pub identity_paths: Vec<String>,
}

impl MappingItem {
    /// Whether the item declares a [`LogLineRule`].
    pub(super) fn is_log_line_rule(&self) -> bool {
        self.field.as_deref() == Some(WHOLE_EVENT)
            || !self.validates.is_empty()
            || !self.deduplicates.is_empty()
    }

    pub(super) fn log_line_conventions(&self) -> ItemResult<Vec<MappedConvention>> {
        if !self.kinds.is_empty() || !self.optional_kinds.is_empty() {
            return invalid(
                "this mapping applies to every kind of event, so it cannot list kinds",
                "remove `kinds` and `optional_kinds`",
            );
        }
        let rules = if !self.validates.is_empty() {
            self.validation_rules()?
        } else if !self.deduplicates.is_empty() {
            vec![self.deduplication_rule()?]
        } else {
            vec![self.size_limit_rule()?]
        };
        Ok(rules.into_iter().map(MappedConvention::LogLine).collect())
    }

    fn size_limit_rule(&self) -> ItemResult<LogLineRule> {
        self.refuse_keys_other_than(&["field", "limit"])?;
        match &self.limit {
            Some(limit) => parse_limit(limit).map(LogLineRule::SizeLimit),
            None => invalid(
                "the mapping does not say how long a line may be",
                "add `limit`",
            ),
        }
    }

    fn validation_rules(&self) -> ItemResult<Vec<LogLineRule>> {
        self.refuse_keys_other_than(&["validates", "is", "one_of", "optional"])?;
        let values: Option<Vec<String>> = match (&self.is, &self.one_of) {
            (None, None) => None,
            (Some(value), None) => Some(words_of(Some(value)).into_iter().collect()),
            (None, Some(choices)) if !choices.is_empty() => {
                Some(choices.iter().map(value_to_text).collect())
            }
            _ => {
                return invalid(
                    "the mapping does not say clearly which values are valid",
                    "give one under `is`, or list them under `one_of`",
                );
            }
        };

        let mut rules = Vec::new();
        for path in &self.validates {
            rules.push(LogLineRule::Validation(FieldValidationRule {
                path: path.clone(),
                is_required: !self.optional,
                values: values.clone(),
            }));
        }
        Ok(rules)
    }

    fn deduplication_rule(&self) -> ItemResult<LogLineRule> {
        self.refuse_keys_other_than(&["deduplicates", "within_seconds", "same"])?;
        if !self.when.is_empty() {
            return invalid(
                "this mapping applies to every run, so it cannot have conditions",
                "remove `when`",
            );
        }
        match self.within_seconds {
            Some(within_seconds) if !self.same.is_empty() => {
                Ok(LogLineRule::Deduplication(DeduplicationRule {
                    actions: self.deduplicates.clone(),
                    within_seconds,
                    identity_paths: self.same.clone(),
                }))
            }
            _ => invalid(
                "the mapping does not say which events count as duplicates",
                "give both `within_seconds` and `same`",
            ),
        }
    }
}
