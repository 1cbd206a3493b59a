//! Whether logged text is the original, allowing for Beacon's size limits and for the redaction of secrets.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::format::record::json::BorrowedJson;

const REDACTED: &str = "[REDACTED]";
const CUT_MARK: &str = "...[truncated]";
/// Beacon's limits, in bytes: for commands and prompts, and for `tool.path` and what is in `raw`.
pub const TEXT_LIMIT: usize = 4096;
pub const RAW_LIMIT: usize = 2048;
/// How far short of a limit a cut may fall, to make room for its mark.
const CUT_SLACK: usize = 20;
/// How many ways of lining up the redactions are followed at once.
const ALIGNMENTS: usize = 64;

/// Text that may rightly be redacted. It is wider than what Beacon redacts today, so that a better Beacon passes.
static SECRET: LazyLock<Option<Regex>> = LazyLock::new(|| {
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

/// Whether Beacon has redacted or cut some of this text.
pub fn is_redacted_or_truncated(logged: &str) -> bool {
    logged.contains(REDACTED) || logged.ends_with(CUT_MARK)
}

/// The same for any text in a line of the log.
pub fn contains_redaction_or_truncation(line: &str) -> bool {
    line.contains(REDACTED) || line.contains(CUT_MARK)
}

/// Whether as much of a text was sent as Beacon would keep.
pub fn is_sent_in_full(done: Option<&str>, sent: Option<&str>) -> bool {
    let Some((done, sent)) = done.map(str::trim).zip(sent.map(str::trim)) else {
        return done == sent;
    };
    done == sent
        || (done.len() > TEXT_LIMIT
            && sent.starts_with(&done[..done.floor_char_boundary(TEXT_LIMIT)]))
}

/// Whether a text is the `masked` one, with something in place of each `mask`.
pub fn matches_masked_text(masked: &str, text: &str, mask: &str) -> bool {
    let pieces: Vec<String> = masked.trim().split(mask).map(regex::escape).collect();
    pieces.len() > 1
        && Regex::new(&format!("^{}$", pieces.join(".+")))
            .is_ok_and(|shape| shape.is_match(text.trim()))
}

/// Compares texts for one run.
pub struct LoggedTextComparer<'a> {
    pub canary: &'a str,
    /// The scenario's `never_logged` values.
    pub planted_secrets: &'a [String],
}

impl LoggedTextComparer<'_> {
    pub fn is_copy(&self, original: &str, logged: &str, limit: usize) -> bool {
        // Beacon trims what it promotes.
        let (original, logged) = (original.trim(), logged.trim());
        original == logged
            || self.reach(original, logged).contains(&original.len())
            || (original.len().max(logged.len()) + CUT_SLACK > limit
                && self.is_cut(original, logged, limit))
    }

    /// The same for each text inside a JSON value.
    pub fn is_json_copy(&self, original: &Value, logged: &BorrowedJson<'_>, limit: usize) -> bool {
        match (original, logged) {
            (Value::String(original), BorrowedJson::Text(logged)) => {
                self.is_copy(original, logged, limit)
            }
            (Value::Number(original), logged) => original.as_f64() == logged.as_f64(),
            (Value::Array(originals), BorrowedJson::List(items)) => {
                originals.len() == items.len()
                    && originals
                        .iter()
                        .zip(items)
                        .all(|(a, b)| self.is_json_copy(a, b, limit))
            }
            (Value::Object(originals), BorrowedJson::Object(members)) => {
                let is_kept = |(key, original): (&String, &Value)| {
                    let is_secret = |logged: &BorrowedJson<'_>| {
                        logged.as_str() == Some(REDACTED)
                            && !self.secrets(&format!("{key}=x")).is_empty()
                    };
                    logged.member(key).is_some_and(|logged| {
                        self.is_json_copy(original, logged, limit) || is_secret(logged)
                    })
                };
                originals.len() == members.len() && originals.iter().all(is_kept)
            }
            _ => *original == logged.to_value(),
        }
    }

    /// Only text past the limit may be cut, and only there. The canary of a command or a prompt must survive.
    fn is_cut(&self, original: &str, logged: &str, limit: usize) -> bool {
        let Some(kept) = before_cut(logged) else {
            return false;
        };
        let ends = [Some(kept.to_owned()), with_whole_mark(kept)]
            .into_iter()
            .flatten();
        let Some(end) = ends.flat_map(|kept| self.reach(original, &kept)).max() else {
            return false;
        };
        let loses_canary =
            limit == TEXT_LIMIT && !self.canary.is_empty() && original[end..].contains(self.canary);
        (original.len() > limit || logged.contains(REDACTED) || with_whole_mark(kept).is_some())
            && end.max(kept.len()) + CUT_SLACK >= limit
            && !loses_canary
    }

    /// The places in `original` up to which `logged` is a copy of it with only secrets redacted.
    fn reach(&self, original: &str, logged: &str) -> BTreeSet<usize> {
        let mut pieces = logged.split(REDACTED);
        let start = pieces.next().unwrap_or_default();
        let mut reached = BTreeSet::from_iter(original.starts_with(start).then_some(start.len()));
        let secrets = if logged.len() > start.len() {
            self.secrets(original)
        } else {
            Vec::new()
        };
        for piece in pieces {
            let ends_after = |from: &usize| {
                let around = secrets
                    .iter()
                    .filter(|secret| (secret.start..=secret.end).contains(from));
                let furthest = around.map(|secret| secret.end).max();
                let ends = furthest
                    .map(|furthest| (*from..=furthest).rev())
                    .into_iter()
                    .flatten();
                ends.filter(|end| {
                    original
                        .get(*end..)
                        .is_some_and(|rest| rest.starts_with(piece))
                })
                .map(|end| end + piece.len())
            };
            reached = reached
                .iter()
                .rev()
                .flat_map(ends_after)
                .take(ALIGNMENTS)
                .collect();
        }
        reached
    }

    /// The parts of a text that may be redacted: what looks like a secret, and every repeat of one.
    fn secrets(&self, text: &str) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let mut values: BTreeSet<&str> = self
            .planted_secrets
            .iter()
            .map(String::as_str)
            .chain([REDACTED])
            .collect();
        let mut from = 0;
        while let Some(found) = SECRET
            .as_ref()
            .and_then(|pattern| pattern.captures_at(text, from))
        {
            let (whole, value) = (found.get_match(), found.name("value"));
            let quoted = value.and_then(|value| end_of_quoted(text, value.start()));
            ranges.push(whole.start()..whole.end().max(quoted.unwrap_or(0)));
            values.extend(
                value
                    .map(|value| value.as_str())
                    .filter(|value| value.len() >= 8),
            );
            from = text.ceil_char_boundary(whole.start() + 1);
        }
        let repeats = values.iter().flat_map(|value| text.match_indices(value));
        ranges.extend(repeats.map(|(start, value)| start..start + value.len()));
        ranges
    }
}

/// What a cut has kept of a text; `None` if nothing shows a cut.
fn before_cut(logged: &str) -> Option<&str> {
    // A cut in the middle of a character leaves replacement characters.
    let marked = logged
        .strip_suffix(CUT_MARK)
        .map(|kept| kept.trim_end_matches('\u{fffd}'));
    // A redaction may swallow the mark, or only its dots.
    let swallowed = logged
        .strip_suffix(CUT_MARK.trim_start_matches('.'))
        .unwrap_or(logged);
    marked.or(swallowed.ends_with(REDACTED).then_some(swallowed))
}

/// A text that was redacted and then cut in the middle of the redaction's mark, as it was before the cut.
fn with_whole_mark(kept: &str) -> Option<String> {
    let (before, part) = kept.split_at(kept.rfind('[')?);
    REDACTED
        .starts_with(part)
        .then(|| format!("{before}{REDACTED}"))
}

/// Where a value ends that starts just after a quote.
fn end_of_quoted(text: &str, start: usize) -> Option<usize> {
    let quote = text[..start]
        .chars()
        .next_back()
        .filter(|c| "\"'`".contains(*c))?;
    Some(start + text[start..].find(quote)? + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_copy(original: &str, logged: &str) -> bool {
        LoggedTextComparer {
            canary: "CANARY",
            planted_secrets: &[],
        }
        .is_copy(original, logged, TEXT_LIMIT)
    }

    #[test]
    fn a_redaction_covers_a_secret_and_nothing_else() {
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
    fn only_text_past_the_limit_may_be_cut_and_only_there() {
        let long = "é".repeat(3000);
        assert!(is_copy(
            &long,
            &format!("{}\u{fffd}{CUT_MARK}", &long[..4080])
        ));
        let with_secret = format!("{} token=made-up-value {long}", &long[..4070]);
        assert!(is_copy(
            &with_secret,
            &format!("{} token=[REDA{CUT_MARK}", &long[..4070])
        ));
        let with_bearer = format!("{} bearer made-up-value {long}", &long[..4070]);
        assert!(is_copy(
            &with_bearer,
            &format!("{} [REDACTED][truncated]", &long[..4070])
        ));
        let (short, grown) = ("token=a ".repeat(4), "token=[REDACTED] ".repeat(4));
        assert!(is_copy(
            &format!("{short}{}", &long[..4040]),
            &format!("{grown}{}{CUT_MARK}", &long[..4012])
        ));
        assert!(!is_copy(&long, &format!("{}[truncated]", &long[..4084])));
        assert!(!is_copy(
            &long,
            &format!("{}[REDA{CUT_MARK}", &long[..4078])
        ));
        assert!(!is_copy(&long, &format!("{}{CUT_MARK}", &long[..2000])));
        assert!(!is_copy(
            &long[..4090],
            &format!("{}{CUT_MARK}", &long[..4080])
        ));
        assert!(!is_copy(
            &format!("{long}CANARY"),
            &format!("{}{CUT_MARK}", &long[..4080])
        ));
    }
}
