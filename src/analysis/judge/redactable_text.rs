//! Finds the parts of a text that look like secrets. Beacon may redact those, and nothing else.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// The text that Beacon logs in place of a secret.
pub const REDACTION_MARKER: &str = "[REDACTED]";
/// A secret's value may also be redacted where it appears again with no label, as in
/// `token=12345678; echo 12345678`. A short value could recur by chance, so it must have at least
/// this many bytes.
const MIN_REPEATED_SECRET_BYTES: usize = 8;

/// Matches text that Beacon is allowed to redact. The pattern is wider than what Beacon redacts
/// today, so that a Beacon with better redaction still passes. Its alternatives are:
///
/// 1. a label such as `token=`, `--password` or `Bearer`, and then the secret, captured as `value`;
/// 2. a key with a well-known prefix, such as `sk-` or `ghp_`;
/// 3. the user name and password in a URL;
/// 4. a PEM block, and everything after it.
static REDACTABLE_TEXT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r#"(?xi)
        (?: (?: key|token|secret|passw|pwd|auth|credential|cookie ) [\w-]* (?: \\*["'] )? \s* [:=] \s*
          | --[\w-]* (?: key|token|secret|password ) \s+ | \s(?: -u|--user ) \s+ | bearer \s+ )
        (?: (?: \\*["'] )? (?: bearer|basic|token ) \s+ )?
        (?: (?: \\*["'`] )? (?<value> [^\s"'`,]+ ) )?
        \S*
      | (?: sk- | gh[pousr]_ | github_pat_ | glpat- | xox[a-z]- | AKIA | ASIA | AIza | eyJ ) [\w.-]{12,}
      | :// [^\s/@]+ @
      | -----BEGIN (?s: .* )"#;
    Regex::new(pattern).ok()
});

/// Returns the byte ranges of `text` that Beacon may redact: everything that looks like a
/// secret, and every other occurrence of a secret's value. The ranges may overlap.
pub fn find_redactable_ranges(text: &str, planted_secrets: &[String]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut secret_values: BTreeSet<&str> = planted_secrets.iter().map(String::as_str).collect();
    // The original may itself contain the marker, which must then match itself.
    secret_values.insert(REDACTION_MARKER);

    let mut search_start = 0;
    while let Some(regex) = REDACTABLE_TEXT.as_ref()
        && let Some(captures) = regex.captures_at(text, search_start)
    {
        let mut range = captures.get_match().range();
        if let Some(value) = captures.name("value") {
            // A quoted value can contain spaces, at which the pattern stops.
            if let Some(quote_end) = end_of_quoted_value(text, value.start()) {
                range.end = range.end.max(quote_end);
            }
            if value.len() >= MIN_REPEATED_SECRET_BYTES {
                secret_values.insert(value.as_str());
            }
        }
        // Another secret may start inside this one, so the search moves on by one character.
        search_start = text.ceil_char_boundary(range.start + 1);
        ranges.push(range);
    }

    for value in secret_values {
        for (start, _) in text.match_indices(value) {
            ranges.push(start..start + value.len());
        }
    }
    ranges
}

/// Returns the offset just past the closing quote of a value that starts at `value_start`. Returns
/// `None` if no opening quote precedes the value, or if the quote is never closed.
fn end_of_quoted_value(text: &str, value_start: usize) -> Option<usize> {
    let opening_quote = text[..value_start].chars().next_back()?;
    if !matches!(opening_quote, '"' | '\'' | '`') {
        return None;
    }
    let value_length = text[value_start..].find(opening_quote)?;
    Some(value_start + value_length + 1)
}
