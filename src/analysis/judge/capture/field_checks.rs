//! Checks every field of one logged event against a *source*, which is something that the event may
//! report, such as a telemetry record that the agent sent. The results are only returned, and
//! produce no findings here. `source_matcher` can thus also use them to score candidate sources.
//!
//! A field's expected value comes from [`FIELD_SPECS`], the *field table*, which has a row for each
//! known field. A *mapping* overrides the table. It is a contributor's declaration that Beacon logs
//! something differently on purpose.
//!
//! Beacon copies every attribute of a telemetry record into `raw.attributes`. It also *promotes*
//! some of them, which means that it copies them to fields of their own.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::declared_changes::changes_for_source;
use super::expected_values::{expected_value, may_be_oversized};
use super::field_expectation::{EventWithSource, ExpectedValue, FieldExpectation};
use super::field_table::{
    EventFieldSpec, EventHeaderFact, FIELD_SPECS, FieldValueSource, NAME_ONLY_KINDS, RAW_ATTRIBUTES,
};
use super::{actions, wrong_value_origin};
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::text_comparison::{RAW_LIMIT_BYTES, TEXT_LIMIT_BYTES};
use crate::format::record::ReportedEventKind;
use crate::format::record::did::RunFileLine;
use crate::format::record::json::{BorrowedJson, parse_lenient_json};
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::{MappedFieldValue, MappingChange};
use crate::store::LOG;

/// The dotted paths of the fields in the field table.
static TABLE_PATHS: LazyLock<HashSet<&'static str>> =
    LazyLock::new(|| FIELD_SPECS.iter().map(|field| field.path).collect());

/// The result of checking one field of one event.
pub struct CheckedField {
    /// The field's dotted path in the event.
    pub path: Cow<'static, str>,
    /// The rule that a wrong value breaks.
    pub rule: JudgeRule,
    pub passed: bool,
    pub expected: ExpectedValue,
    /// The logged value as text, or `None` if the field is absent.
    pub logged: Option<String>,
    /// The expected value as a finding shows it.
    expected_text: Option<String>,
    /// What the agent did, which a finding shows beside the value that it sent.
    did: Option<String>,
    /// What a wrong value seems to be a copy of, if that is recognised. For example, it is "the
    /// running total" if Beacon logged all of the tokens so far in place of the latest increment.
    pub copy_of: Option<&'static str>,
}

impl CheckedField {
    /// Returns the comparison to record for this field of the event on this line of the log.
    ///
    /// A comparison has three columns: what the agent did, what it sent to Beacon, and what was
    /// logged. The expected value goes under `sent` if we know what the agent sent, and otherwise
    /// under `did`.
    pub fn to_comparison<'a>(
        &'a self,
        source: &EventSource<'a>,
        line: usize,
    ) -> RuleComparison<'a> {
        let mut comparison = RuleComparison {
            place: Some(RunFileLine { file: LOG, line }),
            field: &self.path,
            logged: self.logged.as_deref(),
            copy_of: self.copy_of,
            ..RuleComparison::for_source(self.rule, *source)
        };
        if source.is_sent() {
            comparison.did = self.did.as_deref();
            comparison.sent = self.expected_text.as_deref();
        } else {
            comparison.did = self.expected_text.as_deref();
        }
        comparison
    }
}

/// The results of checking all the fields of one event.
#[derive(Default)]
pub struct EventFieldResults {
    pub fields: Vec<CheckedField>,
    /// The dotted paths of the event's fields that there was nothing to check against.
    pub unchecked_fields: Vec<String>,
}

/// Checks the fields that the event has, and those that it should have, against the source.
pub fn check_event_fields(pair: EventWithSource<'_, '_>) -> EventFieldResults {
    let mut mapped_fields = Vec::new();
    for change in changes_for_source(pair.context, pair.source) {
        if let MappingChange::Field(path, value) = change {
            mapped_fields.push(MappedEventField { path, value });
        }
    }
    let mut checker = EventFieldChecker {
        pair,
        mapped_fields: &mapped_fields,
        results: EventFieldResults::default(),
    };

    for field in FIELD_SPECS {
        checker.check_table_field(field);
    }
    checker.check_mapped_fields_outside_table();
    checker.check_raw_attributes();
    // `Span` is a trace span whose name we do not recognise, so nothing says which other fields
    // Beacon should make of it.
    if pair.source.kind != ReportedEventKind::Span {
        checker.check_unlisted_fields(&pair.event.fields, "");
        checker.check_unlisted_fields(pair.event.raw(), "raw");
    }
    checker.results
}

/// A field whose value a mapping declares.
struct MappedEventField<'a> {
    path: &'a str,
    value: &'a MappedFieldValue,
}

/// Collects the results for the fields of one event.
struct EventFieldChecker<'a, 'line> {
    pair: EventWithSource<'a, 'line>,
    /// The fields that mappings declare for this source, in declaration order.
    mapped_fields: &'a [MappedEventField<'a>],
    results: EventFieldResults,
}

impl<'a> EventFieldChecker<'a, '_> {
    /// Returns the logged value at a path, or `None` if it is absent. A blank value counts as
    /// absent, except in `raw`, which is an exact copy.
    fn logged_value(&self, path: &str) -> Option<&'a BorrowedJson<'a>> {
        let value = self.pair.event.get_path(path)?;
        let is_present =
            value.is_populated() || (path.starts_with("raw.") && *value != BorrowedJson::Null);
        is_present.then_some(value)
    }

    /// Returns the value that the last mapping for this path declares, if there is one.
    fn mapping_for(&self, path: &str) -> Option<&'a MappedFieldValue> {
        let mapped = self.mapped_fields.iter().rfind(|field| field.path == path);
        mapped.map(|field| field.value)
    }

    /// Returns the attribute with this name in the source's sent record, if there is one.
    fn sent_attribute(&self, name: &str) -> Option<&'a Value> {
        self.pair.source.sent_record?.attribute(name)
    }

    /// Returns whether Beacon dropped `raw` from an event that may really have been too large.
    fn was_raw_dropped_for_size(&self) -> bool {
        self.pair.event.is_populated("field_truncated")
            && !self.pair.event.is_populated("raw")
            && may_be_oversized(self.pair)
    }

    /// Tests the field at a path, and adds the result. A field that is rightly absent adds none. A
    /// field whose right value is not known is listed as unchecked instead.
    fn check_field(
        &mut self,
        path: Cow<'static, str>,
        rule: JudgeRule,
        expectation: FieldExpectation,
    ) {
        let expected = expectation.value;
        let logged = self.logged_value(&path);
        let passed = match logged {
            Some(logged) => expected.accepts(logged, &self.pair.text_comparer()),
            None => expectation.is_optional || expected == ExpectedValue::Absent,
        };

        // A field that is rightly absent gets no result, except for `error.type`. The absence of
        // that field states that a call did not fail, which is worth counting as a passed check.
        if logged.is_none() && passed && path != "error.type" {
            return;
        }
        if logged.is_some() && expected == ExpectedValue::Unknown {
            self.results.unchecked_fields.push(path.into_owned());
            return;
        }

        let copy_of = match logged {
            Some(logged) if !passed => {
                wrong_value_origin::find_origin(self.pair, rule, &expected, logged)
            }
            _ => None,
        };
        self.results.fields.push(CheckedField {
            path,
            rule,
            passed,
            expected_text: expected.display_text(),
            expected,
            logged: logged.map(|logged| logged.to_text().into_owned()),
            did: expectation.did,
            copy_of,
        });
    }

    fn check_table_field(&mut self, field: &'static EventFieldSpec) {
        if let Some(expectation) = self.table_field_expectation(field) {
            let rule = rule_for_field(field, self.pair.source.kind);
            self.check_field(field.path.into(), rule, expectation);
        }
    }

    /// Returns what a field of the table should hold, or `None` if it need not be checked.
    fn table_field_expectation(&self, field: &EventFieldSpec) -> Option<FieldExpectation> {
        if let Some(mapped) = self.mapping_for(field.path) {
            return Some(self.mapped_expectation(field.path, mapped, Some(field)));
        }

        let kind = self.pair.source.kind;
        let is_required = field.required_on.contains(kind)
            && !(field.path.starts_with("raw.") && self.was_raw_dropped_for_size());
        if !is_required && self.logged_value(field.path).is_none() {
            return None;
        }
        if kind == ReportedEventKind::Span && !is_checked_on_spans(field) {
            return None;
        }

        if field.value_source == FieldValueSource::Header(EventHeaderFact::Category) {
            return Some(self.category_expectation(field));
        }
        if self.is_promoted_standard_attribute(field) {
            // The value was just found to be right. The empty text is the example of a right value,
            // which only a failure would need.
            return Some(ExpectedValue::prechecked(true, "").into());
        }
        if !field.is_allowed_on(kind) {
            return Some(self.expected_on_other_kind(field.path).optional_if(true));
        }
        let mut expectation = expected_value(field, self.pair);
        expectation.is_optional |= !is_required;
        Some(expectation)
    }

    /// Returns what `event.category` should hold. If a mapping changes the action, the event may
    /// have the category of either the logged action or the usual one.
    fn category_expectation(&self, field: &EventFieldSpec) -> FieldExpectation {
        if self.mapping_for("event.action").is_none() {
            return expected_value(field, self.pair);
        }
        let logged_action = self.pair.event.action();
        let usual_action = actions::usual_action(self.pair.source);
        let categories = [logged_action, usual_action].map(actions::category_of_action);
        ExpectedValue::one_of(categories).into()
    }

    /// Returns whether a `gen_ai` field is a copy of the sent attribute with the same name. These
    /// are OpenTelemetry's standard names, so such a copy is right on any event. Usage fields do
    /// not count, since logging the same tokens twice would double every sum.
    fn is_promoted_standard_attribute(&self, field: &EventFieldSpec) -> bool {
        let is_standard = field.path.starts_with("gen_ai.")
            && !matches!(field.value_source, FieldValueSource::Usage(_));
        if is_standard
            && let Some(sent) = self.sent_attribute(field.path)
            && let Some(logged) = self.logged_value(field.path)
        {
            return self.is_promoted_copy(sent, logged);
        }
        false
    }

    /// Returns whether a logged value is a copy of a sent one. Beacon parses a text that holds
    /// JSON, so the parsed form counts too.
    fn is_promoted_copy(&self, sent: &Value, logged: &BorrowedJson<'_>) -> bool {
        let comparer = self.pair.text_comparer();
        // Beacon truncates some fields at one limit and some at the other. We do not know which
        // applies to a promoted field, so either is accepted.
        let is_copy_of = |original: &Value| {
            comparer.is_json_copy(original, logged, TEXT_LIMIT_BYTES)
                || comparer.is_json_copy(original, logged, RAW_LIMIT_BYTES)
        };
        if is_copy_of(sent) {
            return true;
        }
        let parsed = sent.as_str().and_then(|text| parse_lenient_json(text).ok());
        parsed.as_ref().is_some_and(is_copy_of)
    }

    /// Returns what a table field may hold on a kind of event that does not normally have it.
    ///
    /// It must be absent, with one exception. [`NAME_ONLY_KINDS`] are records such as errors and
    /// status changes, which we recognise by name without interpreting their attributes. Beacon may
    /// promote any attribute of theirs whose name resembles the field's: each word of the name must
    /// be a word of the field's path, or `name`. So `server_name` may become `mcp.server`.
    fn expected_on_other_kind(&self, path: &str) -> ExpectedValue {
        let source = self.pair.source;
        if NAME_ONLY_KINDS.contains(source.kind)
            && let Some(record) = source.sent_record
        {
            let mut field_words: Vec<&str> = path.split(['.', '_']).collect();
            field_words.push("name");
            for attribute in &record.attributes {
                let (name, value) = attribute.as_ref();
                let mut attribute_words = name.split(['.', '_']);
                if attribute_words.all(|word| field_words.contains(&word)) {
                    return self.expected_copy_of_attribute(value, path);
                }
            }
        }
        ExpectedValue::Absent
    }

    /// Returns the expectation that the field at `path` is a copy of a sent attribute. An agent may
    /// send a number as text, so `"42"` and `42` count as the same value.
    fn expected_copy_of_attribute(&self, sent: &Value, path: &str) -> ExpectedValue {
        match (sent, self.logged_value(path)) {
            (Value::String(text), Some(BorrowedJson::Text(_)) | None) => {
                ExpectedValue::TextCopy(text.clone(), RAW_LIMIT_BYTES)
            }
            (_, logged) => {
                let sent_text = value_to_text(sent);
                let passed = logged.is_some_and(|logged| logged.to_text() == sent_text);
                ExpectedValue::prechecked(passed, sent_text)
            }
        }
    }

    /// Returns what a mapping says the field at `path` should hold. `table_field` is the field's
    /// row in the table, or `None` if it has none.
    fn mapped_expectation(
        &self,
        path: &str,
        mapped: &MappedFieldValue,
        table_field: Option<&EventFieldSpec>,
    ) -> FieldExpectation {
        let expected = match mapped {
            MappedFieldValue::Literal(value) => ExpectedValue::Json(value.clone()),
            MappedFieldValue::Absent => ExpectedValue::Absent,
            MappedFieldValue::UsualSource => match table_field {
                Some(field) => return expected_value(field, self.pair),
                None => ExpectedValue::Unknown,
            },
            MappedFieldValue::SentAttribute(name) => match self.sent_attribute(name) {
                Some(sent) => self.expected_copy_of_attribute(sent, path),
                None => ExpectedValue::Absent,
            },
        };
        expected.into()
    }

    fn check_mapped_fields_outside_table(&mut self) {
        for field in self.mapped_fields {
            if !TABLE_PATHS.contains(field.path) {
                let expectation = self.mapped_expectation(field.path, field.value, None);
                self.check_field(field.path.to_owned().into(), JudgeRule::Field, expectation);
            }
        }
    }

    /// Checks that `raw.attributes` holds each sent attribute unchanged, and no other attribute of
    /// the agent's.
    fn check_raw_attributes(&mut self) {
        let sent = self.expected_raw_attributes();
        let Some(logged) = self.pair.event.get_path(RAW_ATTRIBUTES) else {
            if !sent.is_empty() {
                let expected = ExpectedValue::prechecked(false, "every attribute");
                self.check_field(RAW_ATTRIBUTES.into(), JudgeRule::Field, expected.into());
            }
            return;
        };

        // A record has dozens of attributes, so only the wrong ones get a result.
        let comparer = self.pair.text_comparer();
        for attribute in sent {
            let (name, value) = attribute.as_ref();
            let copy = logged.member(name);
            if copy.is_some_and(|copy| comparer.is_json_copy(value, copy, RAW_LIMIT_BYTES)) {
                continue;
            }
            let path = format!("{RAW_ATTRIBUTES}.{name}");
            if self.mapping_for(&path).is_none() {
                let expected = ExpectedValue::Json(value.clone());
                self.check_field(path.into(), JudgeRule::Field, expected.into());
            }
        }

        for (name, _) in logged.members() {
            if sent.iter().all(|attribute| attribute.0 != *name) {
                self.check_extra_raw_attribute(name);
            }
        }
    }

    /// Returns the names and values that `raw.attributes` must hold. There are none if the source
    /// has no sent record, if `raw` was dropped for its size, or if a mapping declares the object.
    fn expected_raw_attributes(&self) -> &'a [Arc<(String, Value)>] {
        if let Some(record) = self.pair.source.sent_record
            && !self.was_raw_dropped_for_size()
            && self.mapping_for(RAW_ATTRIBUTES).is_none()
        {
            return &record.attributes;
        }
        &[]
    }

    /// Checks a member of `raw.attributes` that the source's record does not have. If the agent
    /// sent that attribute on another record, it is wrong here. If the agent never sent it, it is
    /// listed as unchecked.
    fn check_extra_raw_attribute(&mut self, name: &str) {
        let path = format!("{RAW_ATTRIBUTES}.{name}");
        if self.mapping_for(&path).is_some() || self.mapping_for(RAW_ATTRIBUTES).is_some() {
            return;
        }
        if self.pair.context.sent.has_attribute(name) {
            self.check_field(path.into(), JudgeRule::Field, ExpectedValue::Absent.into());
        } else {
            self.results.unchecked_fields.push(path);
        }
    }

    /// Walks the object at `parent_path` for fields that neither the table nor a mapping lists. It
    /// checks those that must be a copy of something sent, and lists the others as unchecked.
    fn check_unlisted_fields(&mut self, object: &BorrowedJson<'_>, parent_path: &str) {
        for (key, value) in object.members() {
            if !value.is_populated() {
                continue;
            }
            let path = if parent_path.is_empty() {
                key.to_string()
            } else {
                format!("{parent_path}.{key}")
            };
            let is_listed = TABLE_PATHS.contains(path.as_str())
                || path == RAW_ATTRIBUTES
                || self.mapping_for(&path).is_some();
            if is_listed {
                continue;
            }

            let original = self
                .attribute_promoted_to(&path)
                .or_else(|| self.hook_input_copied_to(parent_path, key));
            if let Some(original) = original {
                let passed = self.is_promoted_copy(&original, value);
                let expected = ExpectedValue::prechecked(passed, value_to_text(&original));
                self.check_field(path.into(), JudgeRule::Field, expected.into());
            } else if matches!(value, BorrowedJson::Object(_)) {
                self.check_unlisted_fields(value, &path);
            } else {
                self.results.unchecked_fields.push(path);
            }
        }
    }

    /// Returns the sent attribute whose name is this dotted path, which the field must then equal.
    ///
    /// Returns `None` where the same name does not prove a copy. A top-level field has a one-word
    /// name, which an attribute may share by chance. Text that looks like a JSON list or object may
    /// be logged in another shape.
    fn attribute_promoted_to(&self, path: &str) -> Option<Value> {
        if !path.contains('.') {
            return None;
        }
        let sent = self.sent_attribute(path)?;
        let looks_like_json = sent
            .as_str()
            .is_some_and(|text| text.starts_with(['[', '{']));
        (!looks_like_json).then(|| sent.clone())
    }

    /// Returns the input of the source's hook call, if this is the field that holds a copy of it.
    /// That field is `raw.<harness>`, where the harness is Beacon's name for the agent.
    fn hook_input_copied_to(&self, parent_path: &str, key: &str) -> Option<Value> {
        let hook_call = self.pair.source.hook_call?;
        if parent_path != "raw" || key != self.pair.context.evidence.harness {
            return None;
        }
        parse_lenient_json(&hook_call.run.input).ok()
    }
}

/// Returns the rule that a wrong value of this field breaks on this kind of event.
fn rule_for_field(field: &EventFieldSpec, kind: ReportedEventKind) -> JudgeRule {
    match (kind, field.value_source) {
        (
            ReportedEventKind::Decision | ReportedEventKind::HookDecision,
            FieldValueSource::Header(EventHeaderFact::Action),
        ) => JudgeRule::Decision,
        // Spending is summed for each model, so a wrong model makes the usage wrong.
        (ReportedEventKind::Tokens | ReportedEventKind::Cost, FieldValueSource::Model) => {
            JudgeRule::Usage
        }
        _ => field.rule,
    }
}

/// Returns whether a field is checked on the event of a trace span whose name we do not recognise.
/// The fields that depend on how Beacon interprets the span are not, since nothing says what they
/// should hold.
fn is_checked_on_spans(field: &EventFieldSpec) -> bool {
    let is_interpreted = matches!(
        field.value_source,
        FieldValueSource::Model
            | FieldValueSource::Header(
                EventHeaderFact::Action
                    | EventHeaderFact::Category
                    | EventHeaderFact::Message
                    | EventHeaderFact::Severity
            )
    );
    field.is_allowed_on(ReportedEventKind::Span) && !is_interpreted
}
