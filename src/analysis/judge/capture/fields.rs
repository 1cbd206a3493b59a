//! Holding every field of an event to its source.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::expected::{Expected, Pair, Wanted};
use super::links::arrival_of;
use super::table::{FIELDS, Field, Header, RAW_ATTRIBUTES, Truth, UNREAD};
use super::{actions, truth};
use crate::analysis::judge::case::Case;
use crate::analysis::judge::comparison::Comparison;
use crate::analysis::judge::fidelity::{RAW_LIMIT, TEXT_LIMIT};
use crate::analysis::judge::source::Source;
use crate::format::record::Kind;
use crate::format::record::did::Place;
use crate::format::record::json::{Json, parse_value, set};
use crate::format::record::logged::Event;
use crate::format::record::otlp::as_text;
use crate::format::record::usage::same_amount;
use crate::format::scenario::Rule;
use crate::format::scenario::mapping::{Change, Content};
use crate::store::LOG;

/// How one field of one event fared.
pub struct Checked {
    pub path: Cow<'static, str>,
    pub rule: Rule,
    pub kept: bool,
    pub wanted: Wanted,
    pub logged: Option<String>,
    shown: Option<String>,
    did: Option<String>,
    pub copy_of: Option<&'static str>,
}

impl Checked {
    pub fn comparison<'a>(&'a self, source: &Source<'a>, line: usize) -> Comparison<'a> {
        let shown = self.shown.as_deref();
        let (did, sent) = if source.is_sent() {
            (self.did.as_deref(), shown)
        } else {
            (shown, None)
        };
        let (place, logged) = (Some(Place { file: LOG, line }), self.logged.as_deref());
        Comparison {
            place,
            field: &self.path,
            did,
            sent,
            logged,
            copy_of: self.copy_of,
            ..Comparison::of(self.rule, *source)
        }
    }
}

/// All that was found of one event.
#[derive(Default)]
pub struct Inspection {
    pub fields: Vec<Checked>,
    /// Fields that it has, and that nothing could be held to.
    pub unchecked: Vec<String>,
}

/// The changes that a contributor has declared for this source.
pub fn declared<'a>(
    case: &'a Case<'a>,
    source: &'a Source<'a>,
) -> impl Iterator<Item = &'a Change> {
    let applies = |when: &crate::format::scenario::condition::Conditions| {
        when.are_met(|fact| case.fact(fact).or_else(|| source.fact(fact)))
    };
    case.mappings
        .iter()
        .filter(move |mapping| applies(&mapping.when))
        .map(|mapping| &mapping.change)
}

pub fn inspect(pair: Pair<'_, '_>) -> Inspection {
    let mapped = declared(pair.case, pair.source).filter_map(|change| match change {
        Change::Field(path, content) => Some((path.as_str(), content)),
        Change::Dropped | Change::Adds(_) => None,
    });
    let mut inspector = Inspector {
        pair,
        mapped: mapped.collect(),
        found: Inspection::default(),
    };
    FIELDS.iter().for_each(|field| inspector.table_field(field));
    inspector.mapped_fields();
    inspector.raw_attributes();
    if pair.source.kind != Kind::Span {
        inspector.unknown_fields(&pair.event.fields, "");
        inspector.unknown_fields(pair.event.raw(), "raw");
    }
    inspector.found
}

/// The event that a source should have become, as far as its required fields go.
pub fn ideal_event(case: &Case<'_>, source: &Source<'_>) -> Value {
    let mut ideal = json!({});
    // Twice, since some fields follow from others.
    for _ in 0..2 {
        let line = ideal.to_string();
        let Ok(event) = Event::parse(&line) else {
            break;
        };
        for field in FIELDS
            .iter()
            .filter(|field| field.required.has(source.kind))
        {
            let expected = truth::expected(
                field,
                Pair {
                    case,
                    source,
                    event: &event,
                },
            );
            set(
                &mut ideal,
                field.path,
                if expected.optional {
                    Value::Null
                } else {
                    expected.wanted.example()
                },
            );
        }
    }
    ideal
}

/// Works through one event.
struct Inspector<'a, 'e> {
    pair: Pair<'a, 'e>,
    mapped: Vec<(&'a str, &'a Content)>,
    found: Inspection,
}

impl<'a> Inspector<'a, '_> {
    /// Blank text counts as absent, except in `raw`, which is an exact copy.
    fn logged(&self, path: &str) -> Option<&'a Json<'a>> {
        let is_there = |value: &&Json<'_>| {
            value.is_populated() || (path.starts_with("raw.") && **value != Json::Null)
        };
        self.pair.event.at(path).filter(is_there)
    }

    fn mapping_of(&self, path: &str) -> Option<&'a Content> {
        self.mapped
            .iter()
            .rev()
            .find(|(mapped, _)| *mapped == path)
            .map(|(_, content)| *content)
    }

    fn has_lost_raw(&self) -> bool {
        self.pair.event.has("field_truncated")
            && !self.pair.event.has("raw")
            && truth::may_be_oversized(self.pair)
    }

    fn table_field(&mut self, field: &'static Field) {
        let (kind, logged) = (self.pair.source.kind, self.logged(field.path));
        let is_required =
            field.required.has(kind) && !(field.path.starts_with("raw.") && self.has_lost_raw());
        let expected = match self.mapping_of(field.path) {
            Some(content) => self.mapped_value(content, Some(field)),
            None if logged.is_none() && !is_required => return,
            None if kind == Kind::Span && !is_compared_on_spans(field) => return,
            None if field.truth == Truth::Header(Header::Category) => self.category(field),
            None if self.is_promoted_as_it_is(field) => Wanted::tested(true, "").into(),
            None if field.belongs_on(kind) => {
                let expected = truth::expected(field, self.pair);
                Expected {
                    optional: expected.optional || !is_required,
                    ..expected
                }
            }
            None => self.promoted_attribute(field.path).optional_if(true),
        };
        let rule = match (kind, field.truth) {
            (Kind::Decision | Kind::HookDecision, Truth::Header(Header::Action)) => Rule::Decision,
            // Spending is reported by model.
            (Kind::Tokens | Kind::Cost, Truth::Model) => Rule::Usage,
            _ => field.rule,
        };
        self.check(field.path.into(), rule, expected);
    }

    /// Whether the field is a copy of the attribute of the same name, where that is OpenTelemetry's word for the
    /// same thing. Tokens may not be, since a second record of them doubles every sum.
    fn is_promoted_as_it_is(&self, field: &Field) -> bool {
        let sent = self
            .pair
            .source
            .record
            .and_then(|record| record.attribute(field.path));
        let is_standard =
            field.path.starts_with("gen_ai.") && !matches!(field.truth, Truth::Usage(_));
        sent.zip(self.logged(field.path))
            .is_some_and(|(sent, logged)| is_standard && self.is_promotion(sent, logged))
    }

    /// Beacon parses an attribute that holds JSON.
    fn is_promotion(&self, sent: &Value, logged: &Json<'_>) -> bool {
        let parsed = sent.as_str().and_then(|text| parse_value(text).ok());
        let is_copy = |original: &Value| {
            [TEXT_LIMIT, RAW_LIMIT]
                .iter()
                .any(|limit| self.pair.fidelity().is_json_copy(original, logged, *limit))
        };
        is_copy(sent) || parsed.as_ref().is_some_and(is_copy)
    }

    /// An action that a mapping gives may keep the category of the usual one.
    fn category(&self, field: &Field) -> Expected {
        match self.mapping_of("event.action") {
            Some(_) => Wanted::one_of(
                [self.pair.event.action(), actions::usual(self.pair.source)].map(actions::category),
            )
            .into(),
            None => truth::expected(field, self.pair),
        }
    }

    /// Of a record that we do not read, Beacon may promote an attribute to the field of the same name.
    fn promoted_attribute(&self, path: &str) -> Wanted {
        let is_unread = UNREAD.has(self.pair.source.kind);
        let words: Vec<&str> = path.split(['.', '_']).chain(["name"]).collect();
        let attributes = self
            .pair
            .source
            .record
            .iter()
            .flat_map(|record| &record.attributes)
            .filter(|_| is_unread);
        let mut namesakes =
            attributes.filter(|pair| pair.0.split(['.', '_']).all(|word| words.contains(&word)));
        namesakes.next().map_or(Wanted::Nothing, |pair| {
            self.copy_of_attribute(&pair.1, path)
        })
    }

    /// An agent may send a number as text.
    fn copy_of_attribute(&self, sent: &Value, path: &str) -> Wanted {
        match (sent, self.logged(path)) {
            (Value::String(text), Some(Json::Text(_)) | None) => {
                Wanted::Text(text.clone(), RAW_LIMIT)
            }
            (sent, logged) => {
                let sent = as_text(sent);
                Wanted::tested(logged.is_some_and(|logged| logged.plain() == sent), sent)
            }
        }
    }

    fn mapped_value(&self, content: &Content, field: Option<&Field>) -> Expected {
        let path = field.map(|field| field.path).or_else(|| {
            self.mapped
                .iter()
                .find(|(_, own)| std::ptr::eq(*own, content))
                .map(|(path, _)| *path)
        });
        match content {
            Content::Value(value) => Wanted::Json(value.clone()).into(),
            Content::Nothing => Wanted::Nothing.into(),
            Content::UsualSource => field.map_or(Wanted::Unknown.into(), |field| {
                truth::expected(field, self.pair)
            }),
            Content::Attribute(name) => {
                let sent = self
                    .pair
                    .source
                    .record
                    .and_then(|record| record.attribute(name));
                sent.map_or(Wanted::Nothing, |sent| {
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
                Rule::Field,
                self.mapped_value(content, None),
            );
        }
    }

    fn check(
        &mut self,
        path: Cow<'static, str>,
        rule: Rule,
        Expected {
            wanted,
            optional,
            did,
        }: Expected,
    ) {
        let logged = self.logged(&path);
        let kept = match logged {
            Some(logged) => wanted.accepts(logged, &self.pair.fidelity()),
            None if optional || wanted == Wanted::Nothing => {
                // A call that rightly shows no failure is worth counting, and no other absence is.
                if path != "error.type" {
                    return;
                }
                true
            }
            None => false,
        };
        if kept && logged.is_some() && wanted == Wanted::Unknown {
            return self.found.unchecked.push(path.into_owned());
        }
        let copy_of = logged
            .filter(|_| !kept)
            .and_then(|logged| self.original_of(logged, rule, &wanted));
        let logged = logged.map(|logged| logged.plain().into_owned());
        self.found.fields.push(Checked {
            path,
            rule,
            kept,
            shown: wanted.shown(),
            wanted,
            logged,
            did,
            copy_of,
        });
    }

    /// What a wrong value is a faithful copy of, which tells one fault from another.
    fn original_of(&self, logged: &Json<'_>, rule: Rule, wanted: &Wanted) -> Option<&'static str> {
        let source = self.pair.source;
        if rule == Rule::Time {
            let arrived = arrival_of(self.pair.case, source.record?.time?)?;
            return arrived
                .holds(self.pair.event.time()?)
                .then_some("the time of its arrival");
        }
        if rule == Rule::Usage {
            let counted = source
                .record?
                .envelope
                .point()
                .map(|point| point.value)
                .filter(|_| source.kind == Kind::Repeat);
            if counted.is_some() && counted == logged.as_f64() {
                return Some("a second count");
            }
            let point = source
                .record?
                .envelope
                .point()
                .filter(|point| point.cumulative)?;
            return same_amount(point.value, logged.as_f64()?).then_some("the running total");
        }
        let is_copy = |original: &str| {
            self.pair
                .fidelity()
                .is_copy(original, logged.as_str().unwrap_or_default(), TEXT_LIMIT)
        };
        let forms = source
            .sent_call()
            .into_iter()
            .flat_map(|sent| &sent.command_forms)
            .filter(|_| rule == Rule::Command);
        let of_form = forms
            .into_iter()
            .find(|(_, form)| is_copy(form))
            .map(|(place, _)| *place);
        let is_unquoted =
            matches!(wanted, Wanted::Text(text, _) if is_copy(text.trim().trim_matches('"')));
        of_form.or(is_unquoted.then_some("the text without its outer quotes"))
    }

    /// Each attribute that was sent must be there unchanged, and no other of the agent's.
    fn raw_attributes(&mut self) {
        let logged = self.pair.event.at(RAW_ATTRIBUTES);
        let record = self
            .pair
            .source
            .record
            .filter(|_| !self.has_lost_raw() && self.mapping_of(RAW_ATTRIBUTES).is_none());
        let sent = record.map_or(&[][..], |record| &record.attributes);
        if logged.is_none() && !sent.is_empty() {
            return self.check(
                RAW_ATTRIBUTES.into(),
                Rule::Field,
                Wanted::tested(false, "every attribute").into(),
            );
        }
        let (fidelity, path_of) = (self.pair.fidelity(), |name: &str| {
            format!("{RAW_ATTRIBUTES}.{name}")
        });
        for pair in sent {
            let copy = logged.and_then(|logged| logged.member(&pair.0));
            let is_kept = copy.is_some_and(|copy| fidelity.is_json_copy(&pair.1, copy, RAW_LIMIT));
            if !is_kept && self.mapping_of(&path_of(&pair.0)).is_none() {
                self.check(
                    path_of(&pair.0).into(),
                    Rule::Field,
                    Wanted::Json(pair.1.clone()).into(),
                );
            }
        }
        let members = logged
            .map_or(&[][..], Json::members)
            .iter()
            .map(|(name, _)| name);
        for name in members.filter(|name| sent.iter().all(|pair| pair.0 != **name)) {
            match path_of(name) {
                path if self.mapping_of(&path).is_some()
                    || self.mapping_of(RAW_ATTRIBUTES).is_some() => {}
                path if self.pair.case.sent.has_attribute(name) => {
                    self.check(path.into(), Rule::Field, Wanted::Nothing.into())
                }
                path => self.found.unchecked.push(path),
            }
        }
    }

    fn unknown_fields(&mut self, object: &Json<'_>, parent: &str) {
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
                .record
                .filter(|_| path.contains('.'))
                .and_then(|record| record.attribute(&path));
            let input = self
                .pair
                .source
                .hook
                .filter(|_| parent == "raw" && key == self.pair.case.evidence.harness);
            let original = sent
                .filter(|sent| {
                    !sent
                        .as_str()
                        .is_some_and(|text| text.starts_with(['[', '{']))
                })
                .cloned();
            match (
                original.or_else(|| parse_value(&input?.run.input).ok()),
                value,
            ) {
                (Some(original), _) => {
                    let wanted =
                        Wanted::tested(self.is_promotion(&original, value), as_text(&original));
                    self.check(path.into(), Rule::Field, wanted.into());
                }
                (None, Json::Object(_)) => self.unknown_fields(value, &path),
                _ => self.found.unchecked.push(path),
            }
        }
    }
}

static TABLE_PATHS: LazyLock<HashSet<&'static str>> =
    LazyLock::new(|| FIELDS.iter().map(|field| field.path).collect());

/// We do not know what a span should be promoted to.
fn is_compared_on_spans(field: &Field) -> bool {
    use Header::{Action, Category, Message, Severity};
    field.belongs_on(Kind::Span)
        && !matches!(
            field.truth,
            Truth::Model | Truth::Header(Action | Category | Message | Severity)
        )
}
