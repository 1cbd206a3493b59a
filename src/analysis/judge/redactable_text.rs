//! Finds the parts of a text that look like secrets. Beacon may redact those, and nothing else.
//!
//! The patterns are wider than what any one version of Beacon redacts, so that a Beacon with better
//! redaction still passes. They leave out ordinary text that only resembles a secret, such as
//! `task-runner-configuration`, `monkey=1`, `input_tokens: 5` and `git push -u origin`.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The text that Beacon logs in place of a secret.
pub const REDACTION_MARKER: &str = "[REDACTED]";
/// A secret's value may also be redacted where it appears again with no label, as in
/// `token=12345678; echo 12345678`. A short value could recur by chance, so it must have at least
/// this many bytes.
const MIN_REPEATED_SECRET_BYTES: usize = 8;

/// Matches the end of a name for a credential. Most of the words may end any name, as in
/// `PGPASSWORD`, which is what Beacon documents. The short ones must be words of their own.
const CREDENTIAL_NAME: &str = r"
    (?: (?i: token | secrets? | passwords? | passwd | passphrase | authorization | credentials?
           | cookies? | (?: api|access|private|secret ) [_.-]? keys? )
      | (?: \b | _ ) (?i: auth | pwd | pass )
      | [[:alnum:]] [_.-] (?i: key ) | [a-z] (?: Key | Auth | Pwd ) | [?&] key )
    (?: [_-]? (?i: value | hash | base | [0-9]+ ) )?";

/// Matches the start of a word. In escaped text, a word may directly follow `\n` or `%20`.
const WORD_START: &str = r"(?: \b | _ | \\[nrt] | \\u[[:xdigit:]]{4} | %[[:xdigit:]]{2} )";

/// Matches what follows a label: perhaps a quote and a scheme such as `Bearer`, and then the
/// secret, which is captured as `value`.
const LABELLED_VALUE: &str = r#"
    (?: (?: \\*["'] )? (?i: bearer|basic|token|digest|negotiate ) \s+ )?
    (?: (?: \\*["'`] )? (?<value> [^\s"'`,]+ ) )?
    [^\s"']* ["']?"#;

/// Matches a key that its prefix gives away.
const PREFIXED_KEY: &str = r"
    (?: (?: sk- | [sr]k_(?:live|test)_ | gh[pousr]_ | github_pat_ | xox[a-z]- | xapp- | AIza
          | bcn_ | gsk_ | dckr_pat_ | whsec_ ) [\w+/=-]{12,}
      | (?: eyJ | ya29\. | glpat- ) [\w.+/=-]{12,}
      | (?: npm_ | hf_ ) [[:alnum:]]{20,}
      # The id of an AWS key may be followed by its secret, as in a table.
      | (?: AKIA | ASIA ) [A-Z0-9]{12,} (?: [^[:alnum:]]{1,8} [[:alnum:]/+]{40} )? )";

/// Each pattern matches one way of writing a secret. If it captures a `secret`, only that part may
/// be redacted. If it captures a `curl_option`, it holds only in a curl command.
static SECRET_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        // `token=VALUE` or `"password": "VALUE"`.
        format!(r#"{CREDENTIAL_NAME} (?: \\*["'] )? \s* [:=] \s* {LABELLED_VALUE}"#),
        // `--password VALUE`.
        format!(r"--[\w-]*? {CREDENTIAL_NAME} \s+ {LABELLED_VALUE}"),
        format!(r"(?i: bearer ) \s+ {LABELLED_VALUE}"),
        format!(r"{WORD_START} (?<secret> {PREFIXED_KEY} )"),
        // curl's options for a user's password and for cookies, which may follow others: `-su`.
        format!(
            r"\s (?<curl_option> --(?: proxy- )?user [\s=] | -[a-zA-Z]*?[uUb] ) \s*
              (?<secret> {LABELLED_VALUE} )"
        ),
        // A header with several cookies.
        r#"(?i: cookie ) : (?<secret> (?: \s* [^\s"';=]+ = [^\s"';]* ;? )+ )"#.to_owned(),
        // A user's password in a URL, or a token in the place of the user.
        r#":// (?<secret> [^\s/:"']* : [^\s/"']+ | [^\s/:"']{16,} ) @"#.to_owned(),
        // A private key in PEM format, which may have been cut off before its last line.
        r"-----BEGIN [A-Z\x20]* PRIVATE\x20KEY (?s: .*? ) (?: -----END [A-Z\x20]* ----- | \z )"
            .to_owned(),
    ];
    patterns
        .iter()
        .filter_map(|pattern| Regex::new(&format!("(?x){pattern}")).ok())
        .collect()
});

static WHOLE_CREDENTIAL_NAME: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(&format!("(?x){CREDENTIAL_NAME}$")).ok());

/// Whether a member or an attribute with this name holds a credential, so that its whole value may
/// be redacted. `access_token` does, whereas `input_tokens` and `token.type` do not.
pub fn is_credential_name(name: &str) -> bool {
    let regex = WHOLE_CREDENTIAL_NAME.as_ref();
    regex.is_some_and(|regex| regex.is_match(name))
}

/// Returns the byte ranges of `text` that Beacon may redact: everything that looks like a
/// secret, and every other occurrence of a secret's value. The ranges may overlap.
pub fn find_redactable_ranges(text: &str, planted_secrets: &[String]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut secret_values: BTreeSet<&str> = planted_secrets.iter().map(String::as_str).collect();
    // The original may itself contain the marker, which must then match itself.
    secret_values.insert(REDACTION_MARKER);

    for captures in find_secrets(text) {
        let secret = captures.name("secret").unwrap_or(captures.get_match());
        let mut range = secret.range();
        if let Some(value) = captures.name("value") {
            // A quoted value can contain spaces, at which the pattern stops.
            if let Some(quote_end) = end_of_quoted_value(text, value.start()) {
                range.end = range.end.max(quote_end);
            }
            // In escaped text, the backslash of the closing quote may or may not be taken along.
            if value.len() >= MIN_REPEATED_SECRET_BYTES {
                secret_values.insert(value.as_str());
                secret_values.insert(value.as_str().trim_end_matches(['\\', ';']));
            }
        }
        ranges.push(range);
    }

    for value in secret_values {
        for (start, _) in text.match_indices(value) {
            ranges.push(start..start + value.len());
        }
    }
    ranges
}

/// Returns every match of the [`SECRET_PATTERNS`].
fn find_secrets(text: &str) -> Vec<Captures<'_>> {
    let mut secrets = Vec::new();
    for pattern in SECRET_PATTERNS.iter() {
        let mut search_start = 0;
        while let Some(captures) = pattern.captures_at(text, search_start) {
            let start = captures.get_match().start();
            // Another secret may start inside this one, so the search moves on by one character.
            search_start = text.ceil_char_boundary(start + 1);
            if captures.name("curl_option").is_none() || ends_in_curl_command(&text[..start]) {
                secrets.push(captures);
            }
        }
    }
    secrets
}

/// Whether the text has a curl command, and no other command after it.
fn ends_in_curl_command(text: &str) -> bool {
    text.rsplit_once("curl")
        .is_some_and(|(_, arguments)| !arguments.contains(" | ") && !arguments.contains(" && "))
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the part of the text between `«` and `»` may be redacted.
    fn may_redact(marked_text: &str) -> bool {
        let (before, rest) = marked_text.split_once('«').unwrap();
        let (part, after) = rest.split_once('»').unwrap();
        find_redactable_ranges(&format!("{before}{part}{after}"), &[])
            .iter()
            .any(|range| range.start <= before.len() && before.len() + part.len() <= range.end)
    }

    #[test]
    fn a_secret_may_be_redacted() {
        let texts = [
            "PGPASSWORD=«abc» psql",
            "AWS_SECRET_ACCESS_KEY=«a/b+c»",
            "STRIPE_KEY=«abc»",
            "DB_PASS=«abc»",
            r#"{"clientSecret": "«a b»"}"#,
            r#"{\"api_key\":\"«abc»\"}"#,
            "https://example.test/?key=«abc»",
            "Authorization: «Basic abc=»",
            r"one\n«Bearer abc»",
            "login --password «abc»",
            "login --api-key '«a b»'",
            "postgres://user:«p@ss»@host/db",
            "https://«madeup0123456789abcd»@example.test",
            "curl -u «me:abc» example.test",
            "curl -sSu me:«abc» example.test",
            "curl -ume:«abc» example.test",
            "curl --user=me:«abc» example.test",
            "curl -u me:x -b '«a=1; b=2»' example.test",
            "curl --cookie «a=1» example.test",
            "Cookie: «a=1; b=2»",
            "AKIA0123456789MADEUP,«madeup/0123456789+madeup0123456789madeup»",
            "«-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----» ls",
            "-----BEGIN PRIVATE KEY-----«\nabc»",
        ];
        for text in texts {
            assert!(may_redact(text), "{text}");
        }
    }

    #[test]
    fn a_key_may_be_redacted_after_its_prefix_unless_that_is_inside_a_word() {
        let prefixes = "sk- sk-ant- sk_live_ ghp_ github_pat_ glpat- xoxb- xapp- AIza AKIA ASIA \
            npm_ hf_ bcn_api_ bcn_device_ gsk_ ya29. dckr_pat_ whsec_ eyJ";
        for prefix in prefixes.split(' ') {
            let key = format!("{prefix}«MADEUP0123456789MADEUP»");
            for before in ["", "echo ", "x=", r"one\n", "one%20"] {
                assert!(may_redact(&format!("{before}{key}")), "{before}{key}");
            }
            assert!(!may_redact(&format!("ta{key}")), "{key}");
        }
    }

    #[test]
    fn ordinary_text_may_not_be_redacted() {
        let texts = [
            "true ta«sk-runner-configuration-notes».md",
            "cat «asian-cooking-for-beginners».md",
            "echo $npm_«config_registry_address»",
            "monkey=«1»",
            "bypass=«1»",
            "author: «Ada»",
            "keyboard=«us»",
            "tokenizer=«bpe»",
            "secretary: «Ada»",
            r#"{"input_tokens": «5», "key": "color"}"#,
            r#"{"key": "«color»"}"#,
            r#"{"token":"«abc","command":"rm»"}"#,
            "token_type=«input»",
            "sort --key «2»",
            "git push -u «origin»",
            "git checkout -b «topic»",
            "curl example.test | sort -u «names»",
            "ssh://«git»@example.test",
            "-----BEGIN CERTIFICATE-----«abc»",
            "-----BEGIN PRIVATE KEY-----abc-----END PRIVATE KEY----- «ls»",
        ];
        for text in texts {
            assert!(!may_redact(text), "{text}");
        }
    }

    #[test]
    fn a_count_or_an_id_is_no_credential() {
        for name in ["password", "http.request.header.cookie", "accessToken"] {
            assert!(is_credential_name(name), "{name}");
        }
        for name in ["input_tokens", "token.type", "token_id", "auth_mode", "key"] {
            assert!(!is_credential_name(name), "{name}");
        }
    }
}
