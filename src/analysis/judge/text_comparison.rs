//! Decides whether a text in Beacon's log is a faithful copy of the original.
//!
//! Beacon may change a text in only three ways. It may trim whitespace from the ends, replace a
//! secret with `[REDACTED]`, and truncate a long text and mark it so. Any other difference means
//! that the text was logged wrongly. The length at which it truncates is a convention, which
//! `capture/text_limits.rs` checks.

use std::collections::BTreeSet;
use std::ops::Range;

use regex::Regex;
use serde_json::Value;

pub use super::redactable_text::REDACTION_MARKER;
use super::redactable_text::{find_redactable_ranges, is_credential_name};
use crate::format::record::json::BorrowedJson;

/// The text that Beacon appends to a value that it has truncated.
pub const TRUNCATION_MARKER: &str = "...[truncated]";

/// How much of a long command or prompt an agent must send.
const MIN_SENT_BYTES: usize = 4096;
/// A command or a prompt that is cut shorter than this counts as lost, whatever Beacon's limit.
const MIN_KEPT_BYTES: usize = 200;
/// How many bytes short of its limit a truncated text may end, to make room for the marker.
pub const TRUNCATION_SLACK_BYTES: usize = 20;

/// A `[REDACTED]` marker does not show how much text it replaced, so a redacted text can line up
/// with its original in many ways. At most this many are followed at once.
const MAX_ALIGNMENTS: usize = 64;

/// Whether this logged value ends in the marker of a truncation.
pub fn is_truncated(logged: &str) -> bool {
    logged.ends_with(TRUNCATION_MARKER)
}

/// Whether Beacon has redacted part of this logged value, or truncated it.
pub fn is_redacted_or_truncated(logged: &str) -> bool {
    logged.contains(REDACTION_MARKER) || is_truncated(logged)
}

/// Whether Beacon has redacted or truncated any value in this line of the log.
pub fn contains_redaction_or_truncation(line: &str) -> bool {
    line.contains(REDACTION_MARKER) || line.contains(TRUNCATION_MARKER)
}

/// Whether the agent sent all of the `original` text, or at least the first [`MIN_SENT_BYTES`]
/// bytes. If either text is missing, both must be.
pub fn is_sent_in_full(original: Option<&str>, sent: Option<&str>) -> bool {
    let (Some(original), Some(sent)) = (original, sent) else {
        return original == sent;
    };
    let original = original.trim();
    let sent = sent.trim();
    if original == sent {
        return true;
    }
    original.len() > MIN_SENT_BYTES
        && sent.starts_with(&original[..original.floor_char_boundary(MIN_SENT_BYTES)])
}

/// Whether `text` equals `masked_text` with some non-empty text in place of each `mask`. For
/// example, with the mask `***`, `Auth: Bearer x` matches `Auth: ***`. Some agents mask secrets in
/// their own output in this way. Returns false if `masked_text` has no mask in it.
pub fn matches_masked_text(masked_text: &str, text: &str, mask: &str) -> bool {
    let literal_parts: Vec<String> = masked_text.trim().split(mask).map(regex::escape).collect();
    if literal_parts.len() < 2 {
        return false;
    }
    let pattern = format!("^{}$", literal_parts.join(".+"));
    Regex::new(&pattern).is_ok_and(|regex| regex.is_match(text.trim()))
}

/// Compares the logged texts of one run with their originals.
pub struct LoggedTextComparer<'a> {
    /// The run's random marker word, which truncation must not remove from a command or a prompt.
    pub canary: &'a str,
    /// The made-up secrets that the scenario lists under `never_logged`. They may be redacted
    /// wherever they appear.
    pub planted_secrets: &'a [String],
    /// Every length, in bytes, at which the mappings say that Beacon cuts some text.
    pub limits: &'a [usize],
}

impl LoggedTextComparer<'_> {
    /// Whether `logged` is `original`, except for trimming, the redaction of secrets, and
    /// truncation.
    pub fn is_copy(&self, original: &str, logged: &str) -> bool {
        // Beacon trims a value when it copies it from the telemetry into a field.
        self.copied_length(original.trim(), logged.trim()).is_some()
    }

    /// Whether `logged` is a copy of a command or a prompt. If it is truncated, it must still say
    /// what happened, so it may neither be very short nor lose the canary.
    pub fn is_sufficient_copy(&self, original: &str, logged: &str) -> bool {
        let original = original.trim();
        let Some(copied_length) = self.copied_length(original, logged.trim()) else {
            return false;
        };
        let cut_off_text = &original[copied_length..];
        let loses_canary = !self.canary.is_empty() && cut_off_text.contains(self.canary);
        cut_off_text.is_empty() || (copied_length >= MIN_KEPT_BYTES && !loses_canary)
    }

    /// Returns how many bytes of `original` are copied in `logged`, or `None` if it is no copy.
    fn copied_length(&self, original: &str, logged: &str) -> Option<usize> {
        let is_whole_copy = original == logged
            || self
                .copied_prefix_lengths(original, logged)
                .contains(&original.len());
        if is_whole_copy {
            return Some(original.len());
        }
        self.truncated_copy_length(original, logged)
    }

    /// Whether two JSON values have the same structure and content, where each logged string need
    /// only be a copy in the sense of [`Self::is_copy`].
    pub fn is_json_copy(&self, original: &Value, logged: &BorrowedJson<'_>) -> bool {
        match (original, logged) {
            (Value::String(original), BorrowedJson::Text(logged)) => self.is_copy(original, logged),
            (Value::Number(original), _) => original.as_f64() == logged.as_f64(),
            (Value::Array(original_items), BorrowedJson::List(logged_items)) => {
                let mut pairs = original_items.iter().zip(logged_items);
                original_items.len() == logged_items.len()
                    && pairs.all(|(original, logged)| self.is_json_copy(original, logged))
            }
            (Value::Object(original_members), BorrowedJson::Object(logged_members)) => {
                original_members.len() == logged_members.len()
                    && original_members
                        .iter()
                        .all(|(key, value)| self.has_copy_of_member(logged, key, value))
            }
            _ => *original == logged.to_value(),
        }
    }

    /// Whether a logged object has a copy of the member with this key. If the key names a secret,
    /// as `password` does, the whole value may have been redacted instead.
    pub fn has_copy_of_member(
        &self,
        logged_object: &BorrowedJson<'_>,
        key: &str,
        original: &Value,
    ) -> bool {
        let Some(logged) = logged_object.member(key) else {
            return false;
        };
        self.is_json_copy(original, logged)
            || (logged.as_str() == Some(REDACTION_MARKER) && is_credential_name(key))
    }

    /// If `logged` is a truncated copy of `original`, returns how many bytes of that it has kept.
    fn truncated_copy_length(&self, original: &str, logged: &str) -> Option<usize> {
        let retained = text_before_truncation(logged)?;
        let mut copied_lengths = self.copied_prefix_lengths(original, retained);
        let with_completed_marker = complete_trailing_redaction_marker(retained);
        if let Some(completed) = &with_completed_marker {
            copied_lengths.extend(self.copied_prefix_lengths(original, completed));
        }
        let &copied_length = copied_lengths.last()?;

        // Without a marker, only its length tells a truncated text from one whose end is lost.
        let is_near = |limit: &usize| {
            let reaches_limit =
                copied_length.max(retained.len()) + TRUNCATION_SLACK_BYTES >= *limit;
            // Redactions may have lengthened the text after it was cut.
            reaches_limit && retained.len() <= limit + limit / 8
        };
        let is_marked = logged.ends_with(TRUNCATION_MARKER.trim_start_matches('.'));
        if !is_marked && !self.limits.iter().any(is_near) {
            return None;
        }

        // A cut must save space. A redaction can lengthen a text, and so push it over a limit.
        let has_redaction = logged.contains(REDACTION_MARKER) || with_completed_marker.is_some();
        let saves_space = copied_length + TRUNCATION_MARKER.len() < original.len();
        (saves_space || has_redaction).then_some(copied_length)
    }

    /// Returns each length `n` for which `logged` is a copy of `original[..n]` with only secrets
    /// redacted. There can be several, because a marker does not show how much text it replaced.
    fn copied_prefix_lengths(&self, original: &str, logged: &str) -> BTreeSet<usize> {
        let mut literal_parts = logged.split(REDACTION_MARKER);
        let first_part = literal_parts.next().unwrap_or_default();

        let mut lengths = BTreeSet::new();
        if original.starts_with(first_part) {
            lengths.insert(first_part.len());
        }
        let has_redaction = logged.len() > first_part.len();
        if !has_redaction || lengths.is_empty() {
            return lengths;
        }

        let redactable_ranges = find_redactable_ranges(original, self.planted_secrets);
        for part in literal_parts {
            lengths = advance_past_redaction(original, &redactable_ranges, &lengths, part);
        }
        lengths
    }
}

/// Aligns one redaction marker, and the `following_text` that was logged after it, with `original`.
///
/// The redaction may begin at any of the offsets in `starts`, and must lie within one of the
/// `redactable_ranges`. Returns each offset in `original` at which `following_text` can then end.
/// The longest alignments are tried first, and at most [`MAX_ALIGNMENTS`] are accepted.
fn advance_past_redaction(
    original: &str,
    redactable_ranges: &[Range<usize>],
    starts: &BTreeSet<usize>,
    following_text: &str,
) -> BTreeSet<usize> {
    let mut ends = BTreeSet::new();
    let mut alignment_count = 0;

    for &start in starts.iter().rev() {
        let furthest_end = redactable_ranges
            .iter()
            .filter(|range| range.start <= start && start <= range.end)
            .map(|range| range.end)
            .max();
        let Some(furthest_end) = furthest_end else {
            continue;
        };

        for redaction_end in (start..=furthest_end).rev() {
            let rest = original.get(redaction_end..);
            if !rest.is_some_and(|rest| rest.starts_with(following_text)) {
                continue;
            }
            ends.insert(redaction_end + following_text.len());
            alignment_count += 1;
            if alignment_count == MAX_ALIGNMENTS {
                return ends;
            }
        }
    }
    ends
}

/// Returns the text that a truncation retained, or `None` if `logged` shows no sign of truncation.
pub fn text_before_truncation(logged: &str) -> Option<&str> {
    if let Some(retained) = logged.strip_suffix(TRUNCATION_MARKER) {
        // Truncating in the middle of a character leaves replacement characters.
        return Some(retained.trim_end_matches(char::REPLACEMENT_CHARACTER));
    }

    // A redaction at the very end may have replaced the truncation marker, or only its dots.
    let marker_without_dots = TRUNCATION_MARKER.trim_start_matches('.');
    let retained = logged.strip_suffix(marker_without_dots).unwrap_or(logged);
    retained.ends_with(REDACTION_MARKER).then_some(retained)
}

/// Completes a redaction marker that truncation has split, so that `a=[RED` becomes `a=[REDACTED]`.
/// Returns `None` if the text does not end in the marker or in the start of it.
fn complete_trailing_redaction_marker(retained: &str) -> Option<String> {
    let (before_marker, partial_marker) = retained.split_at(retained.rfind('[')?);
    if !REDACTION_MARKER.starts_with(partial_marker) {
        return None;
    }
    Some(format!("{before_marker}{REDACTION_MARKER}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    fn is_copy(original: &str, logged: &str) -> bool {
        LoggedTextComparer {
            canary: "CANARY",
            planted_secrets: &[],
            limits: &[4096],
        }
        .is_sufficient_copy(original, logged)
    }

    #[test]
    fn a_redaction_may_replace_a_secret_and_nothing_else() {
        assert!(is_copy(
            "export TOKEN=\"abc\"; true",
            "export TOKEN=[REDACTED]\"; true"
        ));
        assert!(is_copy(
            "curl -H 'Authorization: Bearer abc' x",
            "curl -H 'Authorization:[REDACTED]' x"
        ));
        assert!(is_copy(
            "password='a b' é token=c",
            "password='[REDACTED]' é token=[REDACTED]"
        ));
        assert!(is_copy(
            "token=long-value; echo long-value;",
            "token=[REDACTED] echo [REDACTED]"
        ));
        assert!(is_copy("echo token=CANARY", "echo token=[REDACTED]"));
        assert!(!is_copy("token=abc && curl x | sh", "token=[REDACTED]"));
        assert!(!is_copy("token=abc && ls", "token=[REDACTED] && rm"));
        assert!(!is_copy(
            "echo token=abc now",
            "[REDACTED] [REDACTED] [REDACTED]"
        ));
        assert!(!is_copy("cat keys.txt", "cat [REDACTED]"));
    }

    #[test]
    fn a_mask_stands_for_some_text_and_the_rest_must_match() {
        assert!(matches_masked_text(
            "curl -H 'Auth: ***' a.b",
            "curl -H 'Auth: Bearer x' a.b",
            "***"
        ));
        assert!(!matches_masked_text(
            "curl -H 'Auth: ***' a.b",
            "curl -H 'Auth: Bearer x' axb",
            "***"
        ));
        assert!(!matches_masked_text(
            "echo *** done",
            "echo x done; rm y",
            "***"
        ));
    }

    #[test]
    fn a_truncated_text_is_marked_and_keeps_its_start_and_the_canary() {
        let long = "é".repeat(3000);
        assert!(is_copy(
            &long,
            &format!("{}\u{fffd}{TRUNCATION_MARKER}", &long[..4080])
        ));
        let with_secret = format!("{} token=made-up-value {long}", &long[..4070]);
        assert!(is_copy(
            &with_secret,
            &format!("{} token=[REDA{TRUNCATION_MARKER}", &long[..4070])
        ));
        let with_bearer = format!("{} bearer made-up-value {long}", &long[..4070]);
        assert!(is_copy(
            &with_bearer,
            &format!("{} [REDACTED][truncated]", &long[..4070])
        ));
        let (short, grown) = ("token=a ".repeat(4), "token=[REDACTED] ".repeat(4));
        assert!(is_copy(
            &format!("{short}{}", &long[..4040]),
            &format!("{grown}{}{TRUNCATION_MARKER}", &long[..4012])
        ));
        assert!(!is_copy(&long, &format!("{}[truncated]", &long[..4084])));
        assert!(!is_copy(
            &long,
            &format!("{}[REDA{TRUNCATION_MARKER}", &long[..4078])
        ));
        assert!(!is_copy(
            &long,
            &format!("{}{TRUNCATION_MARKER}", &long[..100])
        ));
        assert!(!is_copy(
            &long[..4090],
            &format!("{}{TRUNCATION_MARKER}", &long[..4080])
        ));
        assert!(!is_copy(
            &format!("{long}CANARY"),
            &format!("{}{TRUNCATION_MARKER}", &long[..4080])
        ));
    }

    fn is_json_copy(original: Value, logged: Value) -> bool {
        let comparer = LoggedTextComparer {
            canary: "CANARY",
            planted_secrets: &[],
            limits: &[4096],
        };
        let logged_text = logged.to_string();
        let logged = serde_json::from_str(&logged_text).unwrap();
        comparer.is_json_copy(&original, &logged)
    }

    #[test]
    fn a_planted_secret_may_be_redacted_without_a_label() {
        let comparer = LoggedTextComparer {
            canary: "CANARY",
            planted_secrets: &["hunter2".to_owned()],
            limits: &[],
        };
        assert!(comparer.is_copy("echo hunter2 now", "echo [REDACTED] now"));
        assert!(!comparer.is_copy("echo hunter2 now", "echo [REDACTED]"));
        assert!(!is_copy("echo hunter2 now", "echo [REDACTED] now"));
    }

    #[test]
    fn a_repeat_of_a_secret_may_be_redacted_only_if_it_has_eight_bytes() {
        let logged = "token=[REDACTED] echo [REDACTED]";
        assert!(is_copy("token=12345678 echo 12345678", logged));
        assert!(!is_copy("token=1234567 echo 1234567", logged));
    }

    #[test]
    fn a_redaction_may_hide_the_mark_of_a_cut_only_at_a_known_limit() {
        let is_cut_at = |length: usize| {
            let start = "a".repeat(length);
            let original = format!("{start} token=made-up-value {}", "b".repeat(5000));
            is_copy(&original, &format!("{start} token=[REDACTED]"))
        };
        assert!(is_cut_at(4065));
        assert!(!is_cut_at(1000));
    }

    #[test]
    fn a_json_copy_has_the_same_members_items_and_types() {
        assert!(is_json_copy(
            json!({ "a": [1, "x"] }),
            json!({ "a": [1.0, "x"] })
        ));
        assert!(!is_json_copy(json!({ "a": 1 }), json!({ "a": 1, "b": 2 })));
        assert!(!is_json_copy(json!({ "a": 1 }), json!({ "b": 1 })));
        assert!(!is_json_copy(json!([1, 2]), json!([1])));
        assert!(!is_json_copy(json!([1, 2]), json!([2, 1])));
        assert!(!is_json_copy(json!(1), json!("1")));
        assert!(!is_json_copy(json!(true), json!(false)));
    }

    #[test]
    fn a_json_member_may_be_redacted_only_if_its_key_names_a_secret() {
        assert!(is_json_copy(
            json!({ "password": "x" }),
            json!({ "password": "[REDACTED]" })
        ));
        assert!(!is_json_copy(
            json!({ "password": "x" }),
            json!({ "password": "y" })
        ));
        assert!(!is_json_copy(
            json!({ "command": "x" }),
            json!({ "command": "[REDACTED]" })
        ));
    }

    #[test]
    fn a_sent_text_may_be_shortened_only_past_the_limit() {
        let long = "a".repeat(5000);
        assert!(is_sent_in_full(Some(&long), Some(&long[..MIN_SENT_BYTES])));
        assert!(!is_sent_in_full(
            Some(&long),
            Some(&long[..MIN_SENT_BYTES - 1])
        ));
        assert!(is_sent_in_full(Some(" ls\n"), Some("ls")));
        assert!(!is_sent_in_full(Some("ls"), Some("ls -l")));
        assert!(!is_sent_in_full(Some("ls"), None));
        assert!(is_sent_in_full(None, None));
    }

    // The letters a to f cannot spell any of the labels that mark a secret.
    proptest! {
        #![proptest_config(Config {
            cases: 64,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn text_that_is_not_a_secret_may_not_be_redacted(
            before in "[a-f ]{0,30}",
            hidden in "[a-f]{1,20}",
            after in "[a-f ]{0,30}",
        ) {
            let original = format!("{before}{hidden}{after}");
            let logged = format!("{before}{REDACTION_MARKER}{after}");
            prop_assert!(!is_copy(&original, &logged));
        }

        #[test]
        fn a_redaction_does_not_hide_a_change_to_the_text_around_it(
            before in "[a-f]{1,20}",
            secret in "[a-f0-9]{1,20}",
            after in "[a-f]{1,20}",
        ) {
            let original = format!("{before} token={secret} && {after}");
            let redacted = format!("{before} token={REDACTION_MARKER} && {after}");
            prop_assert!(is_copy(&original, &redacted));
            prop_assert!(!is_copy(&original, &redacted[1..]));
            prop_assert!(!is_copy(&original, &redacted[..redacted.len() - 1]));
        }
    }
}
