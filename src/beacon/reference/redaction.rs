//! Masks secrets in a text, and truncates it if it is very long.
//!
//! The reference collector (our own minimal substitute for Beacon) does this to prompts, commands
//! and other text before it logs them, as Beacon does.

use std::sync::LazyLock;

use regex::Regex;

/// A secret may appear again without its label, as in `token=abcd1234; echo abcd1234`. Such a
/// repeat is masked only if it has at least this many bytes, since a shorter one could be ordinary
/// text.
const MIN_UNLABELLED_SECRET_BYTES: usize = 8;

const TRUNCATION_MARK: &str = "...[truncated]";

/// The patterns that find secrets. Each match is replaced by group 1, `[REDACTED]` and group 2.
///
/// Group 1 is the label before the secret, such as `token=`. A pattern without a label starts with
/// an empty `()`, so that the groups keep their numbers. Only the last pattern has a group 2, the
/// ellipsis after the secret. `(?i-u:...)` ignores case and matches only ASCII.
static SECRET_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        // A value after a label, as in `api_key=VALUE` or `"password": "VALUE"`. The label is a
        // name that ends in a keyword, then `:` or `=`, and perhaps `Bearer`.
        // `\\*["']?` allows a quote, which may be escaped as in a JSON string. The value ends at
        // whitespace, a quote, a backslash, a comma or a semicolon.
        r#"(?i-u:((?:(?:api|access|private|secret)[_-]?key|token|secret|password|authorization)\\*["']?\s*[:=]\s*\\*["']?(?:bearer\s+)?))[^\s"'\\,;]+"#,
        // A bearer token, as in `Bearer VALUE`.
        r"(?i-u:(bearer\s+)[a-z0-9._~+/=-]+)",
        // An API key: `sk-` at the start of a word, and at least 20 more characters.
        r"(\b|\\n)sk-[A-Za-z0-9_-]{20,}",
        // The start of such a key, which the agent has cut short, as in `sk-abc123…`.
        r"()\bsk-[A-Za-z0-9_-]{6,}(…)",
    ];
    patterns
        .iter()
        .filter_map(|pattern| Regex::new(pattern).ok())
        .collect()
});

/// Replaces the secrets in the text with `[REDACTED]`, and then shortens it to at most `max_bytes`.
/// In that order, truncating cannot leave half of a secret unmasked.
pub fn redact_and_truncate(text: &str, max_bytes: usize) -> String {
    let mut redacted = text.to_owned();
    for pattern in SECRET_PATTERNS.iter() {
        redacted = pattern
            .replace_all(&redacted, "${1}[REDACTED]${2}")
            .into_owned();
    }
    for secret in find_secrets(text) {
        redacted = mask_repeats(redacted, secret);
    }

    if redacted.len() > max_bytes {
        let end = redacted.floor_char_boundary(max_bytes - TRUNCATION_MARK.len());
        redacted.truncate(end);
        redacted.push_str(TRUNCATION_MARK);
    }
    redacted
}

/// Returns each secret in the text, without its label.
fn find_secrets(text: &str) -> Vec<&str> {
    let mut secrets = Vec::new();
    for pattern in SECRET_PATTERNS.iter() {
        for captures in pattern.captures_iter(text) {
            if let Some(label) = captures.get(1)
                && let Some(secret) = captures.get_match().as_str().get(label.len()..)
            {
                secrets.push(secret);
            }
        }
    }
    secrets
}

/// Masks the other occurrences of a secret. The agent may have cut one short, so prefixes of the
/// secret are masked too, from the longest down to [`MIN_UNLABELLED_SECRET_BYTES`].
fn mask_repeats(mut text: String, secret: &str) -> String {
    for length in (MIN_UNLABELLED_SECRET_BYTES..=secret.len()).rev() {
        if let Some(prefix) = secret.get(..length) {
            text = text.replace(prefix, "[REDACTED]");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "made-up-value-0123456789";

    #[test]
    fn a_labelled_secret_is_masked_and_the_text_around_it_is_kept() {
        // The secret goes in place of each `@`.
        let templates = [
            r#"TOKEN=\"@\" ls"#,
            "AWS_SECRET_ACCESS_KEY=@ ls",
            r#"{"password": "@"}"#,
            "Authorization: Bearer @",
            "token=@ and @",
        ];
        for template in templates {
            assert_eq!(
                redact_and_truncate(&template.replace('@', SECRET), 99),
                template.replace('@', "[REDACTED]")
            );
        }
    }

    #[test]
    fn an_api_key_is_masked_even_if_it_was_cut_short() {
        assert_eq!(
            redact_and_truncate(&format!("echo sk-ant-{SECRET}"), 99),
            "echo [REDACTED]"
        );
        assert_eq!(
            redact_and_truncate("echo sk-Madeup1Key…[520 chars]", 99),
            "echo [REDACTED]…[520 chars]"
        );
    }

    #[test]
    fn long_text_is_truncated_between_characters() {
        assert_eq!(redact_and_truncate(&"é".repeat(20), 19), "éé...[truncated]");
    }
}
