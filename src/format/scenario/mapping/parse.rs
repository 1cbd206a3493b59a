//! Validates the items of a mapping file, and turns them into mappings. One item can make several,
//! as when it gives a field a value and a limit.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::{
    EventFact, EventKindSet, EventMapping, MappedConvention, MappedFieldValue, MappingItem,
    MappingOrigin, NO_KINDS, NO_LIMIT, SeriesRule, THIS_CHECKOUT, TemplatePart,
};
use crate::base::file::{FileError, read_text, spelling_suggestion};
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::condition::{ConditionSet, LazyRegex, SHIPPED_FILE_PATH};
use crate::format::scenario::regex_budget::RegexSizeBudget;
use crate::format::scenario::yaml;

/// What is wrong with one item of a mapping file, before its line is known.
pub(super) struct InvalidMappingError {
    message: String,
    fix: String,
}

pub(super) type ItemResult<T> = Result<T, InvalidMappingError>;

pub(super) fn invalid<T>(message: impl Into<String>, fix: impl Into<String>) -> ItemResult<T> {
    Err(InvalidMappingError {
        message: message.into(),
        fix: fix.into(),
    })
}

impl EventMapping {
    /// Reads a mapping file, which is a list of items. Stops at the first error.
    pub fn read_all(path: &Path) -> Result<Vec<Self>, FileError> {
        Self::parse_all(path, &read_text(path)?)
    }

    /// Parses the text of the mapping file at `path`. Stops at the first error.
    pub fn parse_all(path: &Path, text: &str) -> Result<Vec<Self>, FileError> {
        let items: Vec<MappingItem> = yaml::parse(path, text)?;
        let described_build = items.first().and_then(|item| item.describes.as_deref());
        let origin = if path == Path::new(SHIPPED_FILE_PATH) {
            MappingOrigin::Shipped
        } else if described_build == Some(THIS_CHECKOUT) {
            MappingOrigin::Accepted
        } else {
            MappingOrigin::HandWritten
        };

        let mut mappings = Vec::new();
        let mut budget = RegexSizeBudget::default();
        for (index, item) in items.iter().enumerate() {
            let key = format!("[{index}]");
            let to_file_error = |error: InvalidMappingError| {
                yaml::error_at_key(path, text, &key, error.message).with_fix(error.fix)
            };

            if described_build.is_none() {
                item.require_reason().map_err(to_file_error)?;
            }
            // A test validates the patterns of the shipped files.
            if origin != MappingOrigin::Shipped {
                item.check_pattern(&mut budget).map_err(to_file_error)?;
            }
            let kinds = item.applicable_kinds().map_err(to_file_error)?;
            let optional_kinds = parse_kinds(&item.optional_kinds).map_err(to_file_error)?;
            let when = ConditionSet::parse(&item.when, &format!("{key}.when"), path, text)?;
            for convention in item.to_conventions().map_err(to_file_error)? {
                mappings.push(Self {
                    path: path.to_owned(),
                    origin,
                    kinds,
                    optional_kinds,
                    is_optional: item.optional,
                    when: when.clone(),
                    convention,
                });
            }
        }
        Ok(mappings)
    }
}

impl MappingItem {
    fn require_reason(&self) -> ItemResult<()> {
        match self.reason {
            Some(_) => Ok(()),
            None => invalid("`reason` is missing or blank", "say why Beacon does this"),
        }
    }

    fn check_pattern(&self, budget: &mut RegexSizeBudget) -> ItemResult<()> {
        match self.matches.as_deref().map(|pattern| budget.check(pattern)) {
            Some(Err([message, fix])) => invalid(message, fix),
            _ => Ok(()),
        }
    }

    /// Returns the kinds under `kinds` and `optional_kinds`, or `None` if both are empty.
    fn applicable_kinds(&self) -> ItemResult<Option<EventKindSet>> {
        let kinds = parse_kinds(&self.kinds)?.union(parse_kinds(&self.optional_kinds)?);
        Ok((kinds != NO_KINDS).then_some(kinds))
    }

    /// Returns what the item declares. Fails unless it is about exactly one thing.
    fn to_conventions(&self) -> ItemResult<Vec<MappedConvention>> {
        if self.is_log_line_rule() {
            return self.log_line_conventions();
        }
        let subjects = [
            self.describes.is_some(),
            self.field.is_some(),
            self.adds.is_some(),
            self.dropped.is_some(),
            self.behaviour.is_some(),
            !self.actions.is_empty(),
        ];
        if subjects.into_iter().filter(|is_set| *is_set).count() != 1 {
            return invalid(
                "a mapping must describe exactly one thing",
                "give exactly one of `field`, `dropped`, `adds`, `behaviour` and `actions`",
            );
        }
        if let Some(path) = &self.field {
            self.refuse_keys_other_than(FIELD_KEYS)?;
            return self.field_conventions(path);
        }

        let convention = if let Some(build) = &self.describes {
            self.refuse_keys_other_than(&["describes", "agents"])?;
            MappedConvention::Describes {
                build: build.clone(),
                agents: self.agents.clone(),
            }
        } else if let Some(action) = &self.adds {
            self.refuse_keys_other_than(&["adds", "absent", "optional"])?;
            MappedConvention::Adds {
                action: action.clone(),
                is_logged: !self.absent,
            }
        } else if let Some(is_dropped) = self.dropped {
            self.refuse_keys_other_than(&["dropped", "optional"])?;
            if is_dropped && self.when.is_empty() && self.kinds.is_empty() {
                return invalid(
                    "this mapping would drop every record",
                    "add `when` or `kinds`",
                );
            }
            MappedConvention::Dropped(is_dropped)
        } else if let Some(behaviour) = self.behaviour {
            self.refuse_keys_other_than(&["behaviour", "is", "may"])?;
            MappedConvention::Behaviour {
                behaviour,
                required: words_of(self.is.as_ref()),
                optional: self.may.iter().cloned().collect(),
            }
        } else {
            self.refuse_keys_other_than(&["actions", "means"])?;
            let Some(meaning) = self.means else {
                return invalid(
                    "the mapping does not say what the actions mean",
                    "add `means`",
                );
            };
            MappedConvention::Meaning {
                actions: self.actions.clone(),
                meaning,
            }
        };
        Ok(vec![convention])
    }

    /// Fails if the item has a key that would have no effect, since that hides a mistake.
    pub(super) fn refuse_keys_other_than(&self, allowed_keys: &[&str]) -> ItemResult<()> {
        let Ok(Value::Object(keys)) = serde_json::to_value(self) else {
            return Ok(());
        };
        for key in keys.keys().map(String::as_str) {
            if !allowed_keys.contains(&key) && !COMMON_KEYS.contains(&key) {
                let subject = allowed_keys.first().unwrap_or(&"");
                let message = format!("`{key}` cannot be used together with `{subject}`");
                return invalid(message, "remove it");
            }
        }
        Ok(())
    }

    fn field_conventions(&self, path: &str) -> ItemResult<Vec<MappedConvention>> {
        let mut conventions = Vec::new();
        if let Some(value) = self.field_value()? {
            conventions.push(MappedConvention::Field {
                path: path.to_owned(),
                value,
                pattern: self.matches.as_deref().map(LazyRegex::new),
                rule: self.rule,
            });
        }
        if let Some(values) = &self.also {
            conventions.push(MappedConvention::Alternatives {
                path: path.to_owned(),
                values: values.clone(),
            });
        }
        for (is_declared, rule) in [
            (self.unique, SeriesRule::Unique),
            (self.increasing, SeriesRule::Increasing),
        ] {
            if is_declared {
                let path = path.to_owned();
                conventions.push(MappedConvention::Series { path, rule });
            }
        }
        if path.contains('*') && !conventions.is_empty() {
            return invalid(
                "only a mapping with `limit` can name several fields",
                "name one field",
            );
        }
        if let Some(limit) = &self.limit {
            conventions.push(MappedConvention::Limit {
                path: path.to_owned(),
                bytes: parse_limit(limit)?,
            });
        }

        if conventions.is_empty() {
            return invalid(
                "the mapping does not say what value the field has",
                "add a key such as `is`, `from`, `matches`, `present` or `absent`",
            );
        }
        Ok(conventions)
    }

    /// Returns the value that the item declares for its field, or `None` if it declares none.
    fn field_value(&self) -> ItemResult<Option<MappedFieldValue>> {
        let mut values = Vec::new();
        if let Some(value) = &self.is {
            values.push(MappedFieldValue::OneOf(vec![value.clone()]));
        }
        if let Some(choices) = &self.one_of {
            if choices.is_empty() {
                return invalid(
                    "`one_of` is empty",
                    "list the values, or write `absent: true`",
                );
            }
            values.push(MappedFieldValue::OneOf(choices.clone()));
        }
        if let Some(origin) = &self.from {
            values.push(parse_origin(origin)?);
        }
        if let Some(template) = &self.template {
            values.push(MappedFieldValue::Template(parse_template(template)?));
        }
        if self.absent {
            values.push(MappedFieldValue::Absent);
        }

        let must_be_logged = self.present || self.matches.is_some();
        if values.len() > 1 || (self.absent && must_be_logged) {
            return invalid(
                "the mapping gives the field's value in more than one way",
                "keep one of `is`, `one_of`, `from`, `template` and `absent`",
            );
        }
        Ok(values
            .pop()
            .or(must_be_logged.then_some(MappedFieldValue::Present)))
    }
}

/// The keys that any item may have.
const COMMON_KEYS: [&str; 4] = ["kinds", "optional_kinds", "when", "reason"];

/// The keys of an item about a field.
#[rustfmt::skip]
const FIELD_KEYS: &[&str] = &[
    "field", "is", "one_of", "also", "from", "template", "matches", "present", "absent", "optional",
    "unique", "increasing", "limit", "rule",
];

fn parse_kinds(names: &[String]) -> ItemResult<EventKindSet> {
    let mut kinds = NO_KINDS;
    for name in names {
        let Some(named_kinds) = EventKindSet::from_name(name) else {
            let known_names: Vec<&str> = EventKindSet::all_names().map(|(name, _)| name).collect();
            let fix = spelling_suggestion(name, &known_names);
            return invalid(format!("unknown kind of event `{name}`"), fix);
        };
        kinds = kinds.union(named_kinds);
    }
    Ok(kinds)
}

/// Parses the value of `from`.
fn parse_origin(origin: &str) -> ItemResult<MappedFieldValue> {
    if origin == "source" {
        return Ok(MappedFieldValue::UsualFact);
    }
    if let Some(name) = origin.strip_prefix("sent.") {
        return Ok(MappedFieldValue::SentAttribute(name.to_owned()));
    }
    if let Some(path) = origin.strip_prefix("hook.") {
        return Ok(MappedFieldValue::HookInput(path.to_owned()));
    }
    parse_fact(origin).map(MappedFieldValue::Fact)
}

fn parse_fact(name: &str) -> ItemResult<EventFact> {
    if let Some(fact) = EventFact::from_name(name) {
        return Ok(fact);
    }
    let known_names: Vec<&str> = EventFact::all().into_iter().map(EventFact::name).collect();
    let fix = spelling_suggestion(name, &known_names);
    invalid(format!("unknown fact `{name}`"), fix)
}

fn parse_template(template: &str) -> ItemResult<Vec<TemplatePart>> {
    let mut parts = Vec::new();
    let mut rest = template;
    while let Some((text, after_braces)) = rest.split_once("{{") {
        let Some((name, after_name)) = after_braces.split_once("}}") else {
            return invalid("a `{{` is never closed", "add `}}` after the fact's name");
        };
        parts.push(TemplatePart::Text(text.to_owned()));
        parts.push(TemplatePart::Fact(parse_fact(name.trim())?));
        rest = after_name;
    }
    parts.push(TemplatePart::Text(rest.to_owned()));
    Ok(parts)
}

pub(super) fn parse_limit(limit: &Value) -> ItemResult<Option<usize>> {
    let text = value_to_text(limit);
    if text == NO_LIMIT {
        return Ok(None);
    }
    match text.parse() {
        Ok(bytes) if bytes > 0 => Ok(Some(bytes)),
        _ => invalid(
            "`limit` is not a size",
            "write a number of bytes, or `none`",
        ),
    }
}

/// Returns the words that `is` lists for a behaviour. One word needs no list.
pub(super) fn words_of(value: Option<&Value>) -> BTreeSet<String> {
    match value {
        Some(Value::Array(words)) => words.iter().map(value_to_text).collect(),
        Some(word) => BTreeSet::from([value_to_text(word)]),
        None => BTreeSet::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error_of(keys: &str) -> String {
        let text = format!("- {{ {keys}, reason: A test. }}");
        let error = EventMapping::parse_all(Path::new("mine.yaml"), &text).unwrap_err();
        assert_eq!(error.line, Some(1));
        error.message
    }

    #[test]
    fn a_mistake_in_an_item_is_named() {
        for (keys, message) in [
            ("field: a", "does not say what value the field has"),
            ("field: a, adds: b", "exactly one thing"),
            ("field: a, is: 1, from: call.id", "more than one way"),
            ("field: a, absent: true, matches: x", "more than one way"),
            ("field: a, from: call.di", "unknown fact `call.di`"),
            ("field: a, template: 'x{{call.id'", "never closed"),
            ("field: a, matches: '('", "bad regular expression"),
            ("field: a, present: true, kinds: hook", "unknown kind"),
            ("field: a, one_of: []", "is empty"),
            ("field: a, limit: 0", "not a size"),
            ("field: 'a.*', is: 1", "only a mapping with `limit`"),
            (
                "adds: a.b, is: 1",
                "`is` cannot be used together with `adds`",
            ),
            ("field: whole-event, is: 1", "`is` cannot be used"),
            ("field: whole-event, limit: 9, kinds: sent", "every kind"),
            ("validates: a, one_of: []", "which values are valid"),
            ("deduplicates: a.b, same: c", "count as duplicates"),
            ("dropped: true", "drop every record"),
            ("actions: a.b", "what the actions mean"),
        ] {
            let error = error_of(keys);
            assert!(error.contains(message), "{keys}: {error}");
        }
    }
}
