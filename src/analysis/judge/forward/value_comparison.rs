//! Decides whether a forwarded value is a faithful copy of a logged or a sent one.
//!
//! The log may redact or truncate a text, and the destination may get more of it than the log has.
//! What the log leaves out is then compared with what the agent sent.

use std::collections::BTreeSet;

use serde_json::Value;

use super::normalized_event::FieldsByPath;
use crate::analysis::judge::redactable_text::is_credential_name;
use crate::analysis::judge::text_comparison::{
    LoggedTextComparer, REDACTION_MARKER, is_redacted_or_truncated, is_truncated,
    text_before_truncation,
};
use crate::format::record::json::{lenient_number, parse_lenient_json};
use crate::format::record::otlp::value_to_text;

/// How a forwarded value relates to the value that it should be a copy of, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ForwardedValueState {
    Faithful,
    /// It is a faithful copy, but it has a secret that is redacted in the other value.
    Unredacted,
    Altered,
}

/// A field that was not forwarded faithfully. A value is `None` on the side that lacks the field.
pub struct ForwardedFieldDifference<'a> {
    pub field: &'a str,
    pub state: ForwardedValueState,
    /// The logged or the sent value.
    pub original: Option<&'a Value>,
    pub forwarded: Option<&'a Value>,
}

/// Compares the forwarded values of one run.
pub struct ForwardedValueComparer<'a> {
    text_comparer: LoggedTextComparer<'a>,
    /// Every text that the agent sent, trimmed. That includes the texts inside a text that is JSON.
    sent_texts: BTreeSet<String>,
}

impl<'a> ForwardedValueComparer<'a> {
    pub fn new(text_comparer: LoggedTextComparer<'a>) -> Self {
        Self {
            text_comparer,
            sent_texts: BTreeSet::new(),
        }
    }

    /// Remembers the texts in a value that the agent sent.
    pub fn add_sent_value(&mut self, value: &Value) {
        match value {
            Value::String(text) => {
                let is_new = self.sent_texts.insert(text.trim().to_owned());
                if is_new && let Ok(parsed) = parse_lenient_json(text) {
                    self.add_sent_value(&parsed);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_sent_value(item)),
            Value::Object(members) => members.values().for_each(|item| self.add_sent_value(item)),
            _ => {}
        }
    }

    pub fn was_sent(&self, text: &str) -> bool {
        self.sent_texts.contains(text.trim())
    }

    /// Whether the forwarded value differs only by being truncated, and perhaps redacted.
    pub fn is_shortened_copy(&self, difference: &ForwardedFieldDifference<'_>) -> bool {
        let (Some(original), Some(forwarded)) = (difference.original, difference.forwarded) else {
            return false;
        };
        self.compare(difference.field, forwarded, original) != ForwardedValueState::Altered
    }

    /// Returns the fields that are altered, unredacted, missing or added in `forwarded`.
    pub fn differences<'e>(
        &self,
        original: &'e FieldsByPath,
        forwarded: &'e FieldsByPath,
    ) -> Vec<ForwardedFieldDifference<'e>> {
        let added_fields = forwarded.keys().filter(|key| !original.contains_key(*key));
        let mut differences = Vec::new();
        for field in original.keys().chain(added_fields) {
            let (original, forwarded) = (original.get(field), forwarded.get(field));
            let state = match (original, forwarded) {
                (Some(original), Some(forwarded)) => self.compare(field, original, forwarded),
                _ => ForwardedValueState::Altered,
            };
            if state != ForwardedValueState::Faithful {
                differences.push(ForwardedFieldDifference {
                    field,
                    state,
                    original,
                    forwarded,
                });
            }
        }
        differences
    }

    /// Compares the two values of the field or member called `name`. Numbers are compared by value,
    /// even if one is written as a string.
    fn compare(&self, name: &str, original: &Value, forwarded: &Value) -> ForwardedValueState {
        let number = lenient_number(original);
        if original == forwarded || (number.is_some() && number == lenient_number(forwarded)) {
            return ForwardedValueState::Faithful;
        }
        if forwarded == REDACTION_MARKER && is_credential_name(name) {
            return ForwardedValueState::Faithful;
        }
        if original == REDACTION_MARKER && is_credential_name(name) {
            return ForwardedValueState::Unredacted;
        }

        let mut state = ForwardedValueState::Faithful;
        match (original, forwarded) {
            (Value::Array(items), Value::Array(copies)) if items.len() == copies.len() => {
                for (item, copy) in items.iter().zip(copies) {
                    state = state.max(self.compare(name, item, copy));
                }
            }
            (Value::Object(members), Value::Object(copies)) if members.len() == copies.len() => {
                for (key, member) in members {
                    state = state.max(self.compare(key, member, &forwarded[key]));
                }
            }
            // Splunk gets some lists as JSON text.
            (Value::Array(_), Value::String(text)) => match parse_lenient_json(text) {
                Ok(parsed @ Value::Array(_)) => state = self.compare(name, original, &parsed),
                _ => state = ForwardedValueState::Altered,
            },
            _ => state = self.compare_texts(&value_to_text(original), &value_to_text(forwarded)),
        }
        state
    }

    /// Compares a forwarded text with one that may itself be redacted or truncated.
    pub fn compare_texts(&self, original: &str, forwarded: &str) -> ForwardedValueState {
        if original == forwarded {
            return ForwardedValueState::Faithful;
        }
        // A destination must get at least as much of a text as the log has.
        let is_cut_shorter = is_truncated(forwarded) && forwarded.len() < original.len();
        if is_cut_shorter || !self.has_same_source(original, forwarded) {
            return ForwardedValueState::Altered;
        }

        let retained = text_before_truncation(original).unwrap_or(original);
        let hides_as_much = !original.contains(REDACTION_MARKER)
            || forwarded.trim().starts_with(retained.trim())
            || self.is_copy(original, forwarded);
        if hides_as_much {
            ForwardedValueState::Faithful
        } else {
            ForwardedValueState::Unredacted
        }
    }

    /// Whether both texts are faithful copies of one text.
    fn has_same_source(&self, original: &str, forwarded: &str) -> bool {
        if !is_redacted_or_truncated(original) {
            return is_redacted_or_truncated(forwarded) && self.is_copy(original, forwarded);
        }
        let sources = self.sent_texts_copied_by(original);
        if sources.is_empty() {
            // Beacon put the text together itself, or what the agent sent was not recorded.
            return self.is_copy(forwarded, original) || self.is_copy(original, forwarded);
        }
        sources.iter().any(|source| self.is_copy(source, forwarded))
    }

    /// Returns the sent texts of which `logged` is a redacted or truncated copy.
    fn sent_texts_copied_by(&self, logged: &str) -> Vec<&str> {
        // Each of them starts as `logged` does, up to the first marker.
        let retained = text_before_truncation(logged).unwrap_or(logged);
        let start = retained.trim().split('[').next().unwrap_or_default();
        self.sent_texts
            .range(start.to_owned()..)
            .map(String::as_str)
            .take_while(|sent| sent.starts_with(start))
            .filter(|sent| self.is_copy(sent, logged))
            .collect()
    }

    fn is_copy(&self, original: &str, copy: &str) -> bool {
        self.text_comparer.is_copy(original, copy)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::ForwardedValueState::{Altered, Faithful, Unredacted};
    use super::*;

    /// Compares two values of the field `name`, in a run in which the agent sent `sent`.
    fn compare(sent: &str, name: &str, logged: Value, forwarded: Value) -> ForwardedValueState {
        let mut comparer = ForwardedValueComparer::new(LoggedTextComparer {
            canary: "",
            planted_secrets: &[],
            limits: &[],
        });
        comparer.add_sent_value(&json!({ "input": json!({ "text": sent }).to_string() }));
        comparer.compare(name, &logged, &forwarded)
    }

    fn compare_texts(sent: &str, logged: &str, forwarded: &str) -> ForwardedValueState {
        compare(sent, "text", json!(logged), json!(forwarded))
    }

    #[test]
    fn a_redacted_text_may_be_forwarded_only_as_it_was_logged_or_sent() {
        let (sent, logged) = ("a token=bc d", "a token=[REDACTED] d");
        assert_eq!(compare_texts(sent, logged, logged), Faithful);
        assert_eq!(compare_texts(sent, logged, sent), Unredacted);
        assert_eq!(compare_texts("", logged, sent), Unredacted);
        for forwarded in ["", "x", "a token=bc e", "a token=bc", "[REDACTED]"] {
            assert_eq!(compare_texts(sent, logged, forwarded), Altered);
            assert_eq!(compare_texts("", logged, forwarded), Altered);
        }
        assert_eq!(compare_texts(sent, logged, "a token=xy d"), Altered);
    }

    #[test]
    fn a_truncated_text_may_be_forwarded_whole_but_not_altered_or_shorter() {
        let (sent, logged) = ("abcdefghijklmnopqrstuvwxyz", "abcd...[truncated]");
        assert_eq!(compare_texts(sent, logged, sent), Faithful);
        for forwarded in ["x", "abcdefghijklmnopqrstuvwxy", "ab...[truncated]"] {
            assert_eq!(compare_texts(sent, logged, forwarded), Altered);
        }
        assert_eq!(compare_texts(sent, sent, logged), Altered);
    }

    #[test]
    fn a_text_may_be_forwarded_redacted_but_not_truncated() {
        let sent = "token=abc and a long text that follows it";
        let whole = "token=[REDACTED] and a long text that follows it";
        let logged = "token=[REDACTED] and...[truncated]";
        assert_eq!(compare_texts(sent, logged, whole), Faithful);
        assert_eq!(compare_texts(sent, logged, sent), Unredacted);
        assert_eq!(compare_texts(sent, sent, whole), Faithful);
    }

    #[test]
    fn a_whole_value_may_be_redacted_only_under_the_name_of_a_credential() {
        let marker = || json!(REDACTION_MARKER);
        assert_eq!(compare("", "password", json!(7), marker()), Faithful);
        assert_eq!(compare("", "password", marker(), json!(7)), Unredacted);
        assert_eq!(compare("", "input_tokens", json!(7), marker()), Altered);
    }

    #[test]
    fn a_list_is_compared_item_by_item_even_as_json_text() {
        let logged = || json!([{ "a": "token=[REDACTED]" }, 1]);
        let as_text = |list: Value| json!(list.to_string());
        let unredacted = json!([{ "a": "token=b" }, 1]);
        let altered = json!([{ "a": "token=b" }, 2]);
        assert_eq!(compare("", "list", logged(), as_text(logged())), Faithful);
        assert_eq!(compare("", "list", logged(), unredacted), Unredacted);
        assert_eq!(compare("", "list", logged(), as_text(altered)), Altered);
    }
}
