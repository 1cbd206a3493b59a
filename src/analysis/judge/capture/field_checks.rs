//! Holding every field of an event to its source.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::field_expectation::{EventWithSource, ExpectedValue, FieldExpectation};
use super::field_table::{
    EventFieldSpec, EventHeaderFact, FIELD_SPECS, FieldValueSource, NAME_ONLY_KINDS, RAW_ATTRIBUTES,
};
use super::sent_sources::arrival_window;
use super::{actions, expected_values};
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::text_comparison::{RAW_LIMIT, TEXT_LIMIT};
use crate::format::record::ReportedEventKind;
use crate::format::record::did::RunFileLine;
use crate::format::record::json::{BorrowedJson, parse_lenient_json, set_at_path};
use crate::format::record::logged::LoggedEvent;
use crate::format::record::otlp::value_to_text;
use crate::format::record::usage::is_same_amount;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::{MappedFieldValue, MappingChange};
use crate::store::LOG;

/// How one field of one event fared.
pub struct CheckedField {
    pub path: Cow<'static, str>,
    pub rule: JudgeRule,
    pub passed: bool,
    pub expected: ExpectedValue,
    pub logged: Option<String>,
    shown: Option<String>,
    did: Option<String>,
    pub copy_of: Option<&'static str>,
}

impl CheckedField {
    pub fn to_comparison<'a>(
        &'a self,
        source: &EventSource<'a>,
        line: usize,
    ) -> RuleComparison<'a> {
        let shown = self.shown.as_deref();
        let (did, sent) = if source.is_sent() {
            (self.did.as_deref(), shown)
        } else {
            (shown, None)
        };
        let (place, logged) = (
            Some(RunFileLine { file: LOG, line }),
            self.logged.as_deref(),
        );
        RuleComparison {
            place,
            field: &self.path,
            did,
            sent,
            logged,
            copy_of: self.copy_of,
            ..RuleComparison::for_source(self.rule, *source)
        }
    }
}

/// All that was found of one event.
#[derive(Default)]
pub struct EventFieldResults {
    pub fields: Vec<CheckedField>,
    /// Fields that it has, and that nothing could be held to.
    pub unchecked_fields: Vec<String>,
}

/// The changes that a contributor has declared for this source.
pub fn declared_changes<'a>(
    case: &'a JudgeContext<'a>,
    source: &'a EventSource<'a>,
) -> impl Iterator<Item = &'a MappingChange> {
    let applies = |when: &crate::format::scenario::condition::ConditionSet| {
        when.are_met(|fact| case.fact(fact).or_else(|| source.fact(fact)))
    };
    case.mappings
        .iter()
        .filter(move |mapping| applies(&mapping.when))
        .map(|mapping| &mapping.change)
}

pub fn check_event_fields(pair: EventWithSource<'_, '_>) -> EventFieldResults {
    let mapped = declared_changes(pair.case, pair.source).filter_map(|change| match change {
        MappingChange::Field(path, content) => Some((path.as_str(), content)),
        MappingChange::Dropped | MappingChange::AddedAction(_) => None,
    });
    let mut inspector = EventFieldChecker {
        pair,
        mapped: mapped.collect(),
        found: EventFieldResults::default(),
    };
    FIELD_SPECS
        .iter()
        .for_each(|field| inspector.table_field(field));
    inspector.mapped_fields();
    inspector.raw_attributes();
    if pair.source.kind != ReportedEventKind::Span {
        inspector.unknown_fields(&pair.event.fields, "");
        inspector.unknown_fields(pair.event.raw(), "raw");
    }
    inspector.found
}

/// The event that a source should have become, as far as its required fields go.
pub fn build_expected_event(case: &JudgeContext<'_>, source: &EventSource<'_>) -> Value {
    let mut ideal = json!({});
    // Twice, since some fields follow from others.
    for _ in 0..2 {
        let line = ideal.to_string();
        let Ok(event) = LoggedEvent::parse(&line) else {
            break;
        };
        for field in FIELD_SPECS
            .iter()
            .filter(|field| field.required_on.contains(source.kind))
        {
            let expected = expected_values::expected_value(
                field,
                EventWithSource {
                    case,
                    source,
                    event: &event,
                },
            );
            set_at_path(
                &mut ideal,
                field.path,
                if expected.optional {
                    Value::Null
                } else {
                    expected.value.example()
                },
            );
        }
    }
    ideal
}

/// Works through one event.
struct EventFieldChecker<'a, 'e> {
    pair: EventWithSource<'a, 'e>,
    mapped: Vec<(&'a str, &'a MappedFieldValue)>,
    found: EventFieldResults,
}

impl<'a> EventFieldChecker<'a, '_> {
    /// Blank text counts as absent, except in `raw`, which is an exact copy.
    fn logged(&self, path: &str) -> Option<&'a BorrowedJson<'a>> {
        let is_there = |value: &&BorrowedJson<'_>| {
            value.is_populated() || (path.starts_with("raw.") && **value != BorrowedJson::Null)
        };
        self.pair.event.get_path(path).filter(is_there)
    }

    fn mapping_of(&self, path: &str) -> Option<&'a MappedFieldValue> {
        self.mapped
            .iter()
            .rev()
            .find(|(mapped, _)| *mapped == path)
            .map(|(_, content)| *content)
    }

    fn has_lost_raw(&self) -> bool {
        self.pair.event.is_populated("field_truncated")
            && !self.pair.event.is_populated("raw")
            && expected_values::may_be_oversized(self.pair)
    }

    fn table_field(&mut self, field: &'static EventFieldSpec) {
        let (kind, logged) = (self.pair.source.kind, self.logged(field.path));
        let is_required = field.required_on.contains(kind)
            && !(field.path.starts_with("raw.") && self.has_lost_raw());
        let expected = match self.mapping_of(field.path) {
            Some(content) => self.mapped_value(content, Some(field)),
            None if logged.is_none() && !is_required => return,
            None if kind == ReportedEventKind::Span && !is_compared_on_spans(field) => return,
            None if field.value_source == FieldValueSource::Header(EventHeaderFact::Category) => {
                self.category(field)
            }
            None if self.is_promoted_as_it_is(field) => ExpectedValue::prechecked(true, "").into(),
            None if field.is_allowed_on(kind) => {
                let expected = expected_values::expected_value(field, self.pair);
                FieldExpectation {
                    optional: expected.optional || !is_required,
                    ..expected
                }
            }
            None => self.promoted_attribute(field.path).optional_if(true),
        };
        let rule = match (kind, field.value_source) {
            (
                ReportedEventKind::Decision | ReportedEventKind::HookDecision,
                FieldValueSource::Header(EventHeaderFact::Action),
            ) => JudgeRule::Decision,
            // Spending is reported by model.
            (ReportedEventKind::Tokens | ReportedEventKind::Cost, FieldValueSource::Model) => {
                JudgeRule::Usage
            }
            _ => field.rule,
        };
        self.check(field.path.into(), rule, expected);
    }

    /// Whether the field is a copy of the attribute of the same name, where that is OpenTelemetry's word for the
    /// same thing. Tokens may not be, since a second record of them doubles every sum.
    fn is_promoted_as_it_is(&self, field: &EventFieldSpec) -> bool {
        let sent = self
            .pair
            .source
            .sent_record
            .and_then(|record| record.attribute(field.path));
        let is_standard = field.path.starts_with("gen_ai.")
            && !matches!(field.value_source, FieldValueSource::Usage(_));
        sent.zip(self.logged(field.path))
            .is_some_and(|(sent, logged)| is_standard && self.is_promotion(sent, logged))
    }

    /// Beacon parses an attribute that holds JSON.
    fn is_promotion(&self, sent: &Value, logged: &BorrowedJson<'_>) -> bool {
        let parsed = sent.as_str().and_then(|text| parse_lenient_json(text).ok());
        let is_copy = |original: &Value| {
            [TEXT_LIMIT, RAW_LIMIT].iter().any(|limit| {
                self.pair
                    .text_comparer()
                    .is_json_copy(original, logged, *limit)
            })
        };
        is_copy(sent) || parsed.as_ref().is_some_and(is_copy)
    }

    /// An action that a mapping gives may keep the category of the usual one.
    fn category(&self, field: &EventFieldSpec) -> FieldExpectation {
        match self.mapping_of("event.action") {
            Some(_) => ExpectedValue::one_of(
                [
                    self.pair.event.action(),
                    actions::usual_action(self.pair.source),
                ]
                .map(actions::category_of_action),
            )
            .into(),
            None => expected_values::expected_value(field, self.pair),
        }
    }

    /// Of a record that we do not read, Beacon may promote an attribute to the field of the same name.
    fn promoted_attribute(&self, path: &str) -> ExpectedValue {
        let is_unread = NAME_ONLY_KINDS.contains(self.pair.source.kind);
        let words: Vec<&str> = path.split(['.', '_']).chain(["name"]).collect();
        let attributes = self
            .pair
            .source
            .sent_record
            .iter()
            .flat_map(|record| &record.attributes)
            .filter(|_| is_unread);
        let mut namesakes =
            attributes.filter(|pair| pair.0.split(['.', '_']).all(|word| words.contains(&word)));
        namesakes.next().map_or(ExpectedValue::Absent, |pair| {
            self.copy_of_attribute(&pair.1, path)
        })
    }

    /// An agent may send a number as text.
    fn copy_of_attribute(&self, sent: &Value, path: &str) -> ExpectedValue {
        match (sent, self.logged(path)) {
            (Value::String(text), Some(BorrowedJson::Text(_)) | None) => {
                ExpectedValue::TextCopy(text.clone(), RAW_LIMIT)
            }
            (sent, logged) => {
                let sent = value_to_text(sent);
                ExpectedValue::prechecked(
                    logged.is_some_and(|logged| logged.to_text() == sent),
                    sent,
                )
            }
        }
    }

    fn mapped_value(
        &self,
        content: &MappedFieldValue,
        field: Option<&EventFieldSpec>,
    ) -> FieldExpectation {
        let path = field.map(|field| field.path).or_else(|| {
            self.mapped
                .iter()
                .find(|(_, own)| std::ptr::eq(*own, content))
                .map(|(path, _)| *path)
        });
        match content {
            MappedFieldValue::Literal(value) => ExpectedValue::Json(value.clone()).into(),
            MappedFieldValue::Absent => ExpectedValue::Absent.into(),
            MappedFieldValue::UsualSource => field.map_or(ExpectedValue::Unknown.into(), |field| {
                expected_values::expected_value(field, self.pair)
            }),
            MappedFieldValue::SentAttribute(name) => {
                let sent = self
                    .pair
                    .source
                    .sent_record
                    .and_then(|record| record.attribute(name));
                sent.map_or(ExpectedValue::Absent, |sent| {
                    self.copy_of_attribute(sent, path.unwrap_or_default())
                })
                .into()
            }
        }
    }

    /// Those that a mapping names and the table does not.
    fn mapped_fields(&mut self) {
        for (path, content) in self
            .mapped
            .clone()
            .into_iter()
            .filter(|(path, _)| !TABLE_PATHS.contains(path))
        {
            self.check(
                path.to_owned().into(),
                JudgeRule::Field,
                self.mapped_value(content, None),
            );
        }
    }

    fn check(
        &mut self,
        path: Cow<'static, str>,
        rule: JudgeRule,
        FieldExpectation {
            value: wanted,
            optional,
            did,
        }: FieldExpectation,
    ) {
        let logged = self.logged(&path);
        let kept = match logged {
            Some(logged) => wanted.accepts(logged, &self.pair.text_comparer()),
            None if optional || wanted == ExpectedValue::Absent => {
                // A call that rightly shows no failure is worth counting, and no other absence is.
                if path != "error.type" {
                    return;
                }
                true
            }
            None => false,
        };
        if kept && logged.is_some() && wanted == ExpectedValue::Unknown {
            return self.found.unchecked_fields.push(path.into_owned());
        }
        let copy_of = logged
            .filter(|_| !kept)
            .and_then(|logged| self.original_of(logged, rule, &wanted));
        let logged = logged.map(|logged| logged.to_text().into_owned());
        self.found.fields.push(CheckedField {
            path,
            rule,
            passed: kept,
            shown: wanted.display_text(),
            expected: wanted,
            logged,
            did,
            copy_of,
        });
    }

    /// What a wrong value is a faithful copy of, which tells one fault from another.
    fn original_of(
        &self,
        logged: &BorrowedJson<'_>,
        rule: JudgeRule,
        wanted: &ExpectedValue,
    ) -> Option<&'static str> {
        let source = self.pair.source;
        if rule == JudgeRule::Time {
            let arrived = arrival_window(self.pair.case, source.sent_record?.time?)?;
            return arrived
                .contains(self.pair.event.time()?)
                .then_some("the time of its arrival");
        }
        if rule == JudgeRule::Usage {
            let counted = source
                .sent_record?
                .envelope
                .point()
                .map(|point| point.value)
                .filter(|_| source.kind == ReportedEventKind::Repeat);
            if counted.is_some() && counted == logged.as_f64() {
                return Some("a second count");
            }
            let point = source
                .sent_record?
                .envelope
                .point()
                .filter(|point| point.is_cumulative)?;
            return is_same_amount(point.value, logged.as_f64()?).then_some("the running total");
        }
        let is_copy = |original: &str| {
            self.pair.text_comparer().is_copy(
                original,
                logged.as_str().unwrap_or_default(),
                TEXT_LIMIT,
            )
        };
        let forms = source
            .sent_call()
            .into_iter()
            .flat_map(|sent| &sent.command_forms)
            .filter(|_| rule == JudgeRule::Command);
        let of_form = forms
            .into_iter()
            .find(|(_, form)| is_copy(form))
            .map(|(place, _)| *place);
        let is_unquoted = matches!(wanted, ExpectedValue::TextCopy(text, _) if is_copy(text.trim().trim_matches('"')));
        of_form.or(is_unquoted.then_some("the text without its outer quotes"))
    }

    /// Each attribute that was sent must be there unchanged, and no other of the agent's.
    fn raw_attributes(&mut self) {
        let logged = self.pair.event.get_path(RAW_ATTRIBUTES);
        let record = self
            .pair
            .source
            .sent_record
            .filter(|_| !self.has_lost_raw() && self.mapping_of(RAW_ATTRIBUTES).is_none());
        let sent = record.map_or(&[][..], |record| &record.attributes);
        if logged.is_none() && !sent.is_empty() {
            return self.check(
                RAW_ATTRIBUTES.into(),
                JudgeRule::Field,
                ExpectedValue::prechecked(false, "every attribute").into(),
            );
        }
        let (fidelity, path_of) = (self.pair.text_comparer(), |name: &str| {
            format!("{RAW_ATTRIBUTES}.{name}")
        });
        for pair in sent {
            let copy = logged.and_then(|logged| logged.member(&pair.0));
            let is_kept = copy.is_some_and(|copy| fidelity.is_json_copy(&pair.1, copy, RAW_LIMIT));
            if !is_kept && self.mapping_of(&path_of(&pair.0)).is_none() {
                self.check(
                    path_of(&pair.0).into(),
                    JudgeRule::Field,
                    ExpectedValue::Json(pair.1.clone()).into(),
                );
            }
        }
        let members = logged
            .map_or(&[][..], BorrowedJson::members)
            .iter()
            .map(|(name, _)| name);
        for name in members.filter(|name| sent.iter().all(|pair| pair.0 != **name)) {
            match path_of(name) {
                path if self.mapping_of(&path).is_some()
                    || self.mapping_of(RAW_ATTRIBUTES).is_some() => {}
                path if self.pair.case.sent.has_attribute(name) => {
                    self.check(path.into(), JudgeRule::Field, ExpectedValue::Absent.into())
                }
                path => self.found.unchecked_fields.push(path),
            }
        }
    }

    fn unknown_fields(&mut self, object: &BorrowedJson<'_>, parent: &str) {
        for (key, value) in object
            .members()
            .iter()
            .filter(|(_, value)| value.is_populated())
        {
            let path = if parent.is_empty() {
                key.to_string()
            } else {
                format!("{parent}.{key}")
            };
            if TABLE_PATHS.contains(path.as_str())
                || path == RAW_ATTRIBUTES
                || self.mapping_of(&path).is_some()
            {
                continue;
            }
            let sent = self
                .pair
                .source
                .sent_record
                .filter(|_| path.contains('.'))
                .and_then(|record| record.attribute(&path));
            let input = self
                .pair
                .source
                .hook_call
                .filter(|_| parent == "raw" && key == self.pair.case.evidence.harness);
            let original = sent
                .filter(|sent| {
                    !sent
                        .as_str()
                        .is_some_and(|text| text.starts_with(['[', '{']))
                })
                .cloned();
            match (
                original.or_else(|| parse_lenient_json(&input?.run.input).ok()),
                value,
            ) {
                (Some(original), _) => {
                    let wanted = ExpectedValue::prechecked(
                        self.is_promotion(&original, value),
                        value_to_text(&original),
                    );
                    self.check(path.into(), JudgeRule::Field, wanted.into());
                }
                (None, BorrowedJson::Object(_)) => self.unknown_fields(value, &path),
                _ => self.found.unchecked_fields.push(path),
            }
        }
    }
}

static TABLE_PATHS: LazyLock<HashSet<&'static str>> =
    LazyLock::new(|| FIELD_SPECS.iter().map(|field| field.path).collect());

/// We do not know what a span should be promoted to.
fn is_compared_on_spans(field: &EventFieldSpec) -> bool {
    use EventHeaderFact::{Action, Category, Message, Severity};
    field.is_allowed_on(ReportedEventKind::Span)
        && !matches!(
            field.value_source,
            FieldValueSource::Model
                | FieldValueSource::Header(Action | Category | Message | Severity)
        )
}
