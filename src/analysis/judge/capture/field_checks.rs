//! Checks every field of one logged event against a *source*, which is something that the event may
//! report, such as a telemetry record that the agent sent. The results are only returned, and
//! produce no findings here. `source_matcher` can thus also use them to score candidate sources.
//!
//! A field is first compared with the *mappings*, which describe Beacon's conventions. The shipped
//! ones expect only true values. So unless the field is as they say, `field_truth` then decides
//! whether it is false, or only follows another convention.
//!
//! Beacon copies every attribute of a telemetry record into `raw.attributes`. It also *promotes*
//! some of them, which means that it copies them to fields of their own.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::checked_field::{CheckedField, EventFieldResults};
use super::expected_values::may_be_oversized;
use super::field_expectation::{EventWithSource, ExpectedValue, FieldExpectation};
use super::field_truth::find_false_fact;
use super::mapped_values::{expected_copy, is_copy_of_sent, is_same_value, mapped_expectation};
use super::mapping_lookup::FieldConvention;
use super::recorded_values::{RecordedValues, find_recorded_values};
use super::{answer_checks, source_texts, wrong_value_origin};
use crate::analysis::judge::comparison::ComparisonBasis;
use crate::analysis::judge::event_source::SourceRoute;
use crate::format::record::ReportedEventKind;
use crate::format::record::json::BorrowedJson;
use crate::format::scenario::mapping::{
    ACTION_FIELD, EventFact, EventHeaderFact, MappedField, MappedFieldValue, MappingSet, ModelFact,
    NAME_ONLY_KINDS, RAW_ATTRIBUTES, ToolCallFact,
};
use crate::format::scenario::{EventMapping, JudgeRule};

/// Checks the fields that the event has, and those that it should have, against the source.
pub fn check_event_fields<'a>(pair: EventWithSource<'a, '_>) -> EventFieldResults<'a> {
    let mut checker = EventFieldChecker {
        pair,
        results: EventFieldResults::default(),
    };
    for field in pair.context.mappings.fields() {
        checker.check_mapped_field(field);
    }
    checker.check_raw_attributes();
    if !pair.source.kind.is_unrecognised() {
        checker.check_unmapped_fields(&pair.event.fields, "");
        checker.check_unmapped_fields(pair.event.raw(), "raw");
    }
    if let Some(false_answer) = answer_checks::find_false_answer(pair) {
        checker
            .results
            .fields
            .retain(|field| field.path != false_answer.path);
        checker.results.fields.push(false_answer);
    }
    checker.results
}

/// How one field compares with the convention for it.
struct ConventionResult {
    expected: ExpectedValue,
    /// Whether the value is as expected, leaving aside any pattern.
    has_expected_value: bool,
    passed: bool,
}

impl ConventionResult {
    /// Compares the pair's field with a convention. With none, the field should be absent.
    fn new(
        convention: Option<&FieldConvention<'_>>,
        field: &MappedField,
        pair: EventWithSource<'_, '_>,
    ) -> Self {
        let logged = pair.logged();
        let Some(convention) = convention else {
            return Self {
                expected: ExpectedValue::Absent,
                has_expected_value: logged.is_none(),
                passed: logged.is_none(),
            };
        };

        let expectation = mapped_expectation(convention, field, pair);
        let is_alternative = logged.is_some_and(|logged| {
            let mut alternatives = convention.alternatives.iter();
            alternatives.any(|value| is_same_value(value, logged))
        });
        let has_expected_value = is_alternative || expectation.is_met(pair);
        let mut result = Self {
            expected: expectation.value,
            has_expected_value,
            passed: has_expected_value,
        };
        if let Some(pattern) = convention.pattern
            && has_expected_value
            && !is_alternative
            && logged.is_some_and(|logged| !pattern.is_match(&logged.to_text()))
        {
            let description = format!("a text that matches {}", pattern.as_str());
            result.expected = ExpectedValue::prechecked(false, description);
            result.passed = false;
        }
        result
    }
}

/// Collects the results for the fields of one event.
struct EventFieldChecker<'a, 'line> {
    pair: EventWithSource<'a, 'line>,
    results: EventFieldResults<'a>,
}

impl<'a> EventFieldChecker<'a, '_> {
    /// Returns the attribute with this name in the source's sent record, if there is one.
    fn sent_attribute(&self, name: &str) -> Option<&'a Value> {
        self.pair.source.sent_record?.attribute(name)
    }

    /// Whether a mapping says what the field at this path holds in this event.
    fn is_mapped_here(&self, path: &str) -> bool {
        let field = self.pair.context.mappings.field(path);
        field.is_some_and(|field| self.pair.lookup().field_convention(field).is_some())
    }

    /// Returns whether Beacon dropped `raw` from an event that may really have been too large.
    fn was_raw_dropped_for_size(&self) -> bool {
        self.pair.event.is_populated("field_truncated")
            && !self.pair.event.is_populated("raw")
            && may_be_oversized(self.pair)
    }

    fn check_mapped_field(&mut self, field: &'a MappedField) {
        let pair = self.pair.at_field(&field.path);
        let kind = pair.source.kind;
        let is_logged = pair.logged().is_some();
        let convention = pair.lookup().field_convention(field);
        let is_checkouts = convention
            .as_ref()
            .is_some_and(|own| own.is_changed_by_checkout);

        let is_required = convention
            .as_ref()
            .is_some_and(|convention| !convention.mapping.is_optional_on(kind));
        if !is_logged && !is_required && !is_checkouts {
            return;
        }
        if !is_logged && field.path.starts_with("raw.") && self.was_raw_dropped_for_size() {
            return;
        }
        if kind.is_unrecognised() && !is_checkouts && !is_checked_on_any_record(field, &convention)
        {
            return;
        }
        // Of another program's record, only the header and the envelope are known.
        let is_about_agent = matches!(
            field.fact,
            Some(EventFact::Usage(_) | EventFact::Call(_) | EventFact::Text(_))
        );
        if kind == ReportedEventKind::OtherService && is_about_agent {
            return;
        }
        // A mapping that names no kinds says nothing about the events that it does not apply to.
        if convention.is_none() && !field.is_limited_to_kinds() {
            self.results.unchecked_fields.push(field.path.clone());
            return;
        }

        let mut result = ConventionResult::new(convention.as_ref(), field, pair);
        let is_promoted =
            !is_checkouts && self.is_promoted_attribute(field, convention.is_some(), pair);
        // An added event's action is declared by `adds`, and not as a field.
        let is_added_action = pair.source.route == SourceRoute::Added && field.path == ACTION_FIELD;
        if is_promoted || is_added_action {
            result.passed = true;
            result.has_expected_value = true;
        }

        let is_known_true = result.passed && !is_checkouts && !is_added_action;
        if !is_known_true && !self.is_as_shipped(field, pair) {
            if let Some(right_value) = find_false_fact(field, pair) {
                self.add_failure(field, pair, right_value, ComparisonBasis::Fact, None);
                return;
            }
            if !is_added_action {
                self.note_shipped_value(field, pair);
            }
        }

        if !result.passed {
            let mapping = deciding_mapping(convention.as_ref(), field);
            let basis = pair.context.convention_basis(mapping);
            self.add_failure(field, pair, result.expected, basis, convention.as_ref());
        } else if is_logged && result.expected == ExpectedValue::Unknown {
            self.results.unchecked_fields.push(field.path.clone());
        } else if is_logged || field.fact == Some(EventFact::Call(ToolCallFact::ErrorType)) {
            // The absence of an error states that a call did not fail, which counts as a check.
            let mut checked = passed_field(
                field.path.as_str().into(),
                rule_for_field(field, kind),
                pair,
                result.expected,
            );
            checked.is_only_tolerated = match convention {
                Some(convention) => {
                    is_logged && !is_promoted && convention.mapping.optional_kinds.contains(kind)
                }
                // A promoted count repeats another, so Beacon may always stop logging it.
                None => is_promoted && field.rule != JudgeRule::Usage,
            };
            self.results.fields.push(checked);
        }
    }

    /// Compares the field with the shipped mappings alone. Returns `None` if they do not name it.
    fn compare_with_shipped(
        field: &MappedField,
        pair: EventWithSource<'_, '_>,
    ) -> Option<ConventionResult> {
        let shipped_field = MappingSet::shipped().field(&field.path)?;
        let convention = pair.lookup().field_convention(shipped_field);
        Some(ConventionResult::new(
            convention.as_ref(),
            shipped_field,
            pair,
        ))
    }

    /// Whether the field has the value that the shipped mappings expect, which is always true.
    fn is_as_shipped(&self, field: &MappedField, pair: EventWithSource<'_, '_>) -> bool {
        let is_added_action = pair.source.route == SourceRoute::Added && field.path == ACTION_FIELD;
        !is_added_action
            && Self::compare_with_shipped(field, pair)
                .is_some_and(|result| result.has_expected_value)
    }

    fn note_shipped_value(&mut self, field: &'a MappedField, pair: EventWithSource<'_, '_>) {
        if let Some(result) = Self::compare_with_shipped(field, pair) {
            let value = result.expected.example();
            self.results.shipped_values.push((&field.path, value));
        }
    }

    fn add_failure(
        &mut self,
        field: &'a MappedField,
        pair: EventWithSource<'_, '_>,
        expected: ExpectedValue,
        basis: ComparisonBasis,
        convention: Option<&FieldConvention<'_>>,
    ) {
        let rule = rule_for_field(field, pair.source.kind);
        let recorded = match convention.map(|convention| convention.value) {
            Some(MappedFieldValue::Fact(fact)) => find_recorded_values(Some(*fact), None, pair),
            Some(MappedFieldValue::SentAttribute(name)) => {
                find_recorded_values(field.fact, Some(name), pair)
            }
            _ => find_recorded_values(field.fact, None, pair),
        };
        let copy_of = pair
            .logged()
            .and_then(|logged| wrong_value_origin::find_origin(pair, rule, &expected, logged));
        self.results.fields.push(CheckedField {
            passed: false,
            basis,
            recorded,
            copy_of,
            ..passed_field(field.path.as_str().into(), rule, pair, expected)
        });
    }

    /// Whether the field is a copy of a sent attribute that has the field's name, which needs no
    /// mapping in two cases:
    ///
    /// - It is a `gen_ai` field. These are OpenTelemetry's standard names, so such a copy is right
    ///   on any event. Usage does not count, since the same tokens twice would double every sum.
    /// - The record is one that we recognise only by name, such as an error. Each word of the
    ///   attribute's name must then be a word of the field's path, or `name`. So `server_name` may
    ///   become `mcp.server`.
    fn is_promoted_attribute(
        &self,
        field: &MappedField,
        has_convention: bool,
        pair: EventWithSource<'_, '_>,
    ) -> bool {
        let Some(record) = pair.source.sent_record else {
            return false;
        };
        if field.path.starts_with("gen_ai.")
            && !field.path.starts_with("gen_ai.usage.")
            && let Some(sent) = record.attribute(&field.path)
            && is_copy_of_sent(sent, pair)
        {
            return true;
        }
        if has_convention || !NAME_ONLY_KINDS.contains(pair.source.kind) {
            return false;
        }

        let mut field_words: Vec<&str> = field.path.split(['.', '_']).collect();
        field_words.push("name");
        record.attributes.iter().any(|attribute| {
            let (name, value) = attribute.as_ref();
            let mut attribute_words = name.split(['.', '_']);
            attribute_words.all(|word| field_words.contains(&word)) && is_copy_of_sent(value, pair)
        })
    }

    /// Adds the result for a field that no mapping names. `basis` is that of a failure.
    fn check_unmapped_field(
        &mut self,
        path: String,
        expectation: &FieldExpectation,
        basis: ComparisonBasis,
    ) {
        let pair = self.pair.at_field(&path);
        let passed = expectation.is_met(pair);
        let mut checked = passed_field(
            path.clone().into(),
            JudgeRule::Field,
            pair,
            expectation.value.clone(),
        );
        checked.is_only_tolerated = passed && self.attribute_promoted_to(&path).is_some();
        if !passed {
            checked.passed = false;
            checked.basis = basis;
            checked.recorded = find_recorded_values(None, None, pair);
        }
        self.results.fields.push(checked);
    }

    /// Checks that `raw.attributes` holds each sent attribute unchanged, and no other attribute of
    /// the agent's. A changed or foreign value is false, while a missing one is a convention.
    fn check_raw_attributes(&mut self) {
        let convention_basis = self.pair.context.convention_basis(None);
        let sent = self.expected_raw_attributes();
        let Some(logged) = self.pair.event.get_path(RAW_ATTRIBUTES) else {
            if !sent.is_empty() && !self.is_mapped_here(RAW_ATTRIBUTES) {
                let expected = ExpectedValue::prechecked(false, "every attribute").into();
                self.check_unmapped_field(RAW_ATTRIBUTES.to_owned(), &expected, convention_basis);
            }
            return;
        };

        // A record has dozens of attributes, so only the wrong ones get a result.
        let comparer = self.pair.text_comparer();
        for attribute in sent {
            let (name, value) = attribute.as_ref();
            let copy = logged.member(name);
            if comparer.has_copy_of_member(logged, name, value) {
                continue;
            }
            let path = format!("{RAW_ATTRIBUTES}.{name}");
            let expected = ExpectedValue::Json(value.clone()).into();
            if copy.is_some_and(|copy| *copy != BorrowedJson::Null) {
                self.check_unmapped_field(path, &expected, ComparisonBasis::Fact);
            } else if !self.is_mapped_here(&path) && !self.is_mapped_here(RAW_ATTRIBUTES) {
                self.check_unmapped_field(path, &expected, convention_basis);
            }
        }

        for (name, _) in logged.members() {
            if sent.iter().all(|attribute| attribute.0 != *name) {
                self.check_extra_raw_attribute(name);
            }
        }
    }

    /// Returns the names and values that `raw.attributes` must hold. There are none if the source
    /// has no sent record, or if `raw` was dropped for its size.
    fn expected_raw_attributes(&self) -> &'a [Arc<(String, Value)>] {
        match self.pair.source.sent_record {
            Some(record) if !self.was_raw_dropped_for_size() => &record.attributes,
            _ => &[],
        }
    }

    /// Checks a member of `raw.attributes` that the source's record does not have. If the agent
    /// sent that attribute on another record, it is false here. If the agent never sent it, it is a
    /// new field of Beacon's.
    fn check_extra_raw_attribute(&mut self, name: &str) {
        let context = self.pair.context;
        let path = format!("{RAW_ATTRIBUTES}.{name}");
        let expected = ExpectedValue::Absent.into();
        if context.sent.has_attribute(name) {
            self.check_unmapped_field(path, &expected, ComparisonBasis::Fact);
        } else if context.mappings.field(&path).is_none() && !self.is_mapped_here(RAW_ATTRIBUTES) {
            self.check_unmapped_field(path, &expected, context.convention_basis(None));
        }
    }

    /// Walks the object at `parent_path` for fields that no mapping names. Such a field must be a
    /// copy of something that was sent under its name. Any other is a new convention.
    fn check_unmapped_fields(&mut self, object: &BorrowedJson<'_>, parent_path: &str) {
        let context = self.pair.context;
        for (key, value) in object.members() {
            if !value.is_populated() {
                continue;
            }
            let path = if parent_path.is_empty() {
                key.to_string()
            } else {
                format!("{parent_path}.{key}")
            };
            if path == RAW_ATTRIBUTES || context.mappings.field(&path).is_some() {
                continue;
            }

            let original = self
                .attribute_promoted_to(&path)
                .or_else(|| self.hook_input_copied_to(parent_path, key));
            if let Some(original) = original {
                let expected = expected_copy(Some(&original), self.pair.at_field(&path));
                self.check_unmapped_field(path, &expected, ComparisonBasis::Fact);
            } else if matches!(value, BorrowedJson::Object(_)) {
                self.check_unmapped_fields(value, &path);
            } else {
                let basis = context.convention_basis(None);
                self.check_unmapped_field(path, &ExpectedValue::Absent.into(), basis);
            }
        }
    }

    /// Returns the sent attribute whose name is this dotted path, which the field must then equal.
    /// A top-level field has a one-word name, which an attribute may share by chance.
    fn attribute_promoted_to(&self, path: &str) -> Option<Value> {
        if !path.contains('.') {
            return None;
        }
        self.sent_attribute(path).cloned()
    }

    /// Returns the input of the source's hook call, if this is the field that holds a copy of it.
    /// That field is `raw.<harness>`, where the harness is Beacon's name for the agent.
    fn hook_input_copied_to(&self, parent_path: &str, key: &str) -> Option<Value> {
        if parent_path != "raw" || key != self.pair.context.evidence.harness {
            return None;
        }
        if self.pair.source.hook_call.is_none() {
            // The input was not recorded, so the copy is all that is known of it.
            let copy = self.pair.event.raw().member(key)?;
            return Some(copy.to_value());
        }
        source_texts::hook_input(self.pair.source)
    }
}

/// Returns the result for a field that holds what was expected.
fn passed_field<'a>(
    path: Cow<'a, str>,
    rule: JudgeRule,
    pair: EventWithSource<'_, '_>,
    expected: ExpectedValue,
) -> CheckedField<'a> {
    CheckedField {
        path,
        rule,
        basis: ComparisonBasis::Fact,
        passed: true,
        expected_text: expected.display_text(),
        expected,
        logged: pair.logged().map(|logged| logged.to_text().into_owned()),
        recorded: RecordedValues::default(),
        copy_of: None,
        is_only_tolerated: false,
    }
}

/// Returns the mapping that a field fails to follow. If none applies to the event, that is the last
/// one that puts the field on other kinds of event.
fn deciding_mapping<'a>(
    convention: Option<&FieldConvention<'a>>,
    field: &'a MappedField,
) -> Option<&'a EventMapping> {
    match convention {
        Some(convention) => Some(convention.mapping),
        None => field
            .mappings
            .iter()
            .find(|mapping| mapping.kinds.is_some()),
    }
}

/// Returns the rule that a wrong value of this field breaks on this kind of event.
fn rule_for_field(field: &MappedField, kind: ReportedEventKind) -> JudgeRule {
    match (kind, field.fact) {
        (
            ReportedEventKind::Decision | ReportedEventKind::HookDecision,
            Some(EventFact::Header(EventHeaderFact::Action)),
        ) => JudgeRule::Decision,
        // Spending is summed for each model, so a wrong model makes the usage wrong.
        (
            ReportedEventKind::Tokens | ReportedEventKind::Cost,
            Some(EventFact::Model(ModelFact::Name)),
        ) => JudgeRule::Usage,
        _ => field.rule,
    }
}

/// Returns whether a field is checked even on the event of a record that we do not recognise. The
/// fields that depend on how Beacon interprets the record are not.
fn is_checked_on_any_record(field: &MappedField, convention: &Option<FieldConvention<'_>>) -> bool {
    let is_interpreted = match field.fact {
        Some(EventFact::Header(fact)) => {
            matches!(
                fact,
                EventHeaderFact::Action | EventHeaderFact::ActionFamily
            )
        }
        Some(EventFact::Model(_)) => true,
        Some(_) => false,
        None => ["message", "severity"].contains(&field.path.as_str()),
    };
    convention.is_some() && !is_interpreted
}
