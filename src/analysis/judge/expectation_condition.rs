//! Tests one logged event against one condition of a scenario's expectation, and explains how an
//! event fails a condition. An *expectation* describes an event that must or must not be in
//! Beacon's log.
//!
//! An event's `raw` field holds the telemetry as the agent sent it. Beacon should copy the
//! important values into proper fields, so an explanation points out a value that is only in `raw`.

use std::collections::HashSet;
use std::fmt;

use regex::Regex;
use serde_json::Value;

use super::quoting::quote;
use crate::base::text::truncate_to_width;
use crate::format::record::json::BorrowedJson;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::schema::parse_log_timestamp;
use crate::format::scenario::EventExpectation;
use crate::store::LOG;
use crate::store::verdict::EvidenceCitation;

/// The most terminal columns that a value takes in the description of a condition.
const MAX_DESCRIBED_VALUE_WIDTH: usize = 120;
/// The most terminal columns that a value takes in the explanation of a mismatch.
const MAX_CITED_VALUE_WIDTH: usize = 160;

/// When an event fails a `contains` condition, the explanation shows the first of these fields that
/// is populated, because the text most likely belongs there.
const MAIN_TEXT_FIELDS: [&str; 3] = ["command.command", "file.path", "prompt.text"];

/// One requirement that an event must meet, besides having the expected action. A `path` is the
/// dotted path of a field.
pub enum ExpectationCondition {
    /// The event has this text somewhere outside `raw`.
    Contains { text: String },
    /// The field is present and not empty.
    Populated { path: String },
    /// The field has exactly this value, or this time in any form. A missing field counts as `null`.
    Equals { path: String, value: Value },
    /// The field matches this pattern. `regex` is `None` if the pattern does not compile, and then
    /// nothing matches.
    Matches { path: String, regex: Option<Regex> },
    /// An event with this action was logged earlier in the same session.
    After { action: String },
}

impl ExpectationCondition {
    /// Returns all of the conditions that an expectation states.
    pub fn list_for(expectation: &EventExpectation) -> Vec<Self> {
        let expectation = expectation.clone();
        let mut conditions = Vec::new();
        for text in expectation.contains {
            conditions.push(Self::Contains { text });
        }
        for path in expectation.fields {
            conditions.push(Self::Populated { path });
        }
        for (path, value) in expectation.equals {
            conditions.push(Self::Equals { path, value });
        }
        for (path, pattern) in expectation.matches {
            let regex = Regex::new(&pattern).ok();
            conditions.push(Self::Matches { path, regex });
        }
        if let Some(action) = expectation.after {
            conditions.push(Self::After { action });
        }
        conditions
    }

    /// Whether the condition is about the event's own content, and not about earlier events.
    pub fn is_about_content(&self) -> bool {
        !matches!(self, Self::After { .. })
    }

    /// Whether `event` meets the condition. `sessions_with_prerequisite` holds the ids of the
    /// sessions in which the expectation's `after` action has been logged so far.
    pub fn is_met_by(
        &self,
        event: &LoggedEvent<'_>,
        sessions_with_prerequisite: &HashSet<String>,
    ) -> bool {
        match self {
            Self::Contains { text } => event.contains_outside_raw(text),
            Self::Populated { path } => event.is_populated(path),
            Self::Equals { path, value } => {
                let actual = event.get_path(path).unwrap_or(&BorrowedJson::Null);
                match value {
                    // Numbers are compared as floats, so that 1 equals 1.0.
                    Value::Number(number) => actual.as_f64() == number.as_f64(),
                    Value::String(text) => actual
                        .as_str()
                        .is_some_and(|actual| actual == text || is_same_instant(text, actual)),
                    _ => actual.to_value() == *value,
                }
            }
            Self::Matches { path, regex } => match (event.get_path(path), regex) {
                (None | Some(BorrowedJson::Null), _) | (_, None) => false,
                (Some(actual), Some(regex)) => regex.is_match(&actual.to_text()),
            },
            Self::After { .. } => sessions_with_prerequisite.contains(event.session()),
        }
    }

    /// Returns a citation that says how the event on this line of the log fails the condition.
    pub fn explain_mismatch(&self, line: usize, event: &LoggedEvent<'_>) -> EvidenceCitation {
        let cite =
            |path: &str, note: String| EvidenceCitation::at_line(LOG, line, note).with_field(path);
        match self {
            Self::Contains { text } => {
                let note = format!("lacks {}{}", quote(text), only_in_raw_hint(event, text));
                let main_field = MAIN_TEXT_FIELDS
                    .into_iter()
                    .find(|path| event.is_populated(path));
                match main_field {
                    Some(path) => cite(path, format!("is {} and {note}", field_text(event, path))),
                    None => cite("", note),
                }
            }
            Self::Populated { path } => {
                let mut note = format!("is {}", field_text(event, path));
                if let Some(attribute) = find_similar_raw_attribute(event, path) {
                    note += &format!("; it seems to be only in raw.attributes.{attribute}");
                }
                cite(path, note)
            }
            Self::Equals { path, value } => {
                let expected = truncate_to_width(&value.to_string(), MAX_CITED_VALUE_WIDTH);
                let mut note = format!("is {}, not {expected}", field_text(event, path));
                if let Some(text) = value.as_str() {
                    note += &only_in_raw_hint(event, text);
                }
                cite(path, note)
            }
            Self::Matches { path, .. } => {
                let actual = field_text(event, path);
                cite(
                    path,
                    format!("is {actual}, which does not match the pattern"),
                )
            }
            Self::After { action } => {
                let note = format!("has no earlier {action} event in its session");
                cite("session.id", note)
            }
        }
    }
}

impl fmt::Display for ExpectationCondition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Contains { text } => write!(formatter, "{}", quote(text)),
            Self::Populated { path } => write!(formatter, "{path}"),
            Self::Equals { path, value } => {
                let value = truncate_to_width(&value.to_string(), MAX_DESCRIBED_VALUE_WIDTH);
                write!(formatter, "{path} = {value}")
            }
            Self::Matches { path, regex } => {
                let pattern = regex.as_ref().map_or("", Regex::as_str);
                write!(formatter, "{path} ~ /{pattern}/")
            }
            Self::After { action } => write!(formatter, "an earlier {action}"),
        }
    }
}

/// Whether both texts are RFC 3339 times, and differ at most in how they are written.
fn is_same_instant(expected: &str, actual: &str) -> bool {
    parse_log_timestamp(expected).is_some_and(|time| parse_log_timestamp(actual) == Some(time))
}

/// Returns a field's value as shortened JSON, or `missing` if the event lacks the field.
fn field_text(event: &LoggedEvent<'_>, path: &str) -> String {
    match event.get_path(path) {
        Some(value) => truncate_to_width(&value.to_value().to_string(), MAX_CITED_VALUE_WIDTH),
        None => "missing".to_owned(),
    }
}

/// Returns a clause such as `, which is only in raw.body` if the event has `text` inside `raw` and
/// nowhere else. Otherwise returns an empty string.
fn only_in_raw_hint(event: &LoggedEvent<'_>, text: &str) -> String {
    if text.is_empty() || event.contains_outside_raw(text) {
        return String::new();
    }

    let mut paths = Vec::new();
    event.raw().for_each_string("raw", &mut |path, value| {
        if value.contains(text) {
            paths.push(path.to_owned());
        }
    });
    if paths.is_empty() {
        return String::new();
    }
    format!(", which is only in {}", paths.join(" and "))
}

/// Guesses which attribute in `raw` holds the value that belongs in the field at `path`. Returns
/// the attribute whose name shares the most words with the path, or `None` if no name is similar.
/// In a tie, the later attribute wins.
fn find_similar_raw_attribute<'e>(event: &'e LoggedEvent<'_>, path: &str) -> Option<&'e str> {
    let path_words = split_into_words(path);
    let mut best_name = None;
    let mut best_similarity = 0;

    for (name, value) in event.get_path("raw.attributes")?.members() {
        if let Some(similarity) = attribute_similarity(name, value, &path_words)
            && similarity >= best_similarity
        {
            best_name = Some(name.as_ref());
            best_similarity = similarity;
        }
    }
    best_name
}

/// Returns the [`name_similarity`] of an attribute's name. An attribute's value may be a string
/// that holds a JSON object. The keys of that object are then scored too, and the highest score
/// wins.
fn attribute_similarity(
    name: &str,
    value: &BorrowedJson<'_>,
    path_words: &[&str],
) -> Option<usize> {
    let mut highest = name_similarity(name, path_words);
    if let Some(text) = value.as_str()
        && let Ok(embedded) = serde_json::from_str::<BorrowedJson<'_>>(text)
    {
        for (key, _) in embedded.members() {
            highest = highest.max(name_similarity(key, path_words));
        }
    }
    highest
}

/// Returns how many of the words in `name` are among `path_words`. For example, `exit_code` shares
/// two words with `command.exit_code`.
///
/// Returns `None` if the name lacks the path's last word, or if it has several words and shares
/// only one.
fn name_similarity(name: &str, path_words: &[&str]) -> Option<usize> {
    let name_words = split_into_words(name);
    let shared_count = name_words
        .iter()
        .filter(|word| path_words.contains(word))
        .count();

    let has_last_word = name_words.contains(path_words.last()?);
    let has_enough_words = shared_count >= name_words.len().min(2);
    (has_last_word && has_enough_words).then_some(shared_count)
}

fn split_into_words(name: &str) -> Vec<&str> {
    name.split(['.', '_']).collect()
}
