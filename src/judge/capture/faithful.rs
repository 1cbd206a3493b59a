//! Whether logged text is the original, allowing for Beacon's size limit and its redaction.

use std::collections::BTreeSet;

const REDACTED: &str = "[REDACTED]";
const CUT_MARK: &str = "...[truncated]";
/// Beacon's limits, in bytes, for commands and prompts and for `tool.path`.
pub const TEXT_LIMIT: usize = 4096;
pub const PATH_LIMIT: usize = 2048;
/// How many ways of lining up the redactions are followed at once.
const ALIGNMENTS: usize = 64;

#[rustfmt::skip]
const SECRET_SIGNS: [&str; 13] =
    ["key", "token", "secret", "passw", "auth", "bearer", "credential", "sk-", "ghp_", "github_pat_", "akia", "xox", "@"];

pub struct Fidelity<'a> {
    pub canary: &'a str,
    /// The scenario's `never_logged` values.
    pub planted: &'a [String],
}

impl Fidelity<'_> {
    pub fn is_copy(&self, original: &str, logged: &str, limit: usize) -> bool {
        // Beacon trims what it promotes.
        let (original, logged) = (original.trim(), logged.trim());
        if original == logged {
            return true;
        }
        if !self.canary.is_empty() && logged.matches(self.canary).count() != original.matches(self.canary).count() {
            return false;
        }
        // A cut in the middle of a character leaves replacement characters.
        let mended =
            logged.strip_suffix(CUT_MARK).map(|kept| format!("{}{CUT_MARK}", kept.trim_end_matches('\u{fffd}')));
        let logged = mended.as_deref().unwrap_or(logged);
        let longer_limit = logged.len().checked_sub(CUT_MARK.len()).filter(|length| *length > limit);
        let mut cuts = (limit - 20..=limit).chain(longer_limit).filter(|_| original.len() > limit);
        self.is_redaction(original, logged)
            || cuts.any(|at| {
                original.get(..at).is_some_and(|kept| self.is_redaction(&format!("{kept}{CUT_MARK}"), logged))
            })
    }

    fn is_redaction(&self, original: &str, logged: &str) -> bool {
        let Some((start, rest)) = logged.split_once(REDACTED) else { return original == logged };
        let lower = original.to_lowercase();
        let may_hold_secret = SECRET_SIGNS.iter().any(|sign| lower.contains(sign))
            || self.planted.iter().any(|value| original.contains(value))
            || original.contains(REDACTED);
        if !may_hold_secret || !original.starts_with(start) {
            return false;
        }
        let mut reached = BTreeSet::from([start.len()]);
        for piece in rest.split(REDACTED) {
            let after = |from: &usize| {
                let ends = (from + 1..=self.furthest_span_end(original, *from)).rev();
                ends.filter(|end| original.get(*end..).is_some_and(|rest| rest.starts_with(piece)))
                    .map(|end| end + piece.len())
            };
            reached = reached.iter().rev().flat_map(after).take(ALIGNMENTS).collect();
        }
        reached.contains(&original.len())
    }

    /// A redaction covers one value: a word, a scheme and its word, a quoted string, or a PEM block.
    fn furthest_span_end(&self, text: &str, from: usize) -> usize {
        let skip_space = |at: usize| text.len() - text[at..].trim_start().len();
        let word_end = |at: usize| text[at..].find(char::is_whitespace).map_or(text.len(), |length| at + length);
        let start = skip_space(from);
        let (rest, mut end) = (&text[start..], word_end(start));
        if rest.starts_with("-----BEGIN") {
            return text.len();
        }
        if ["bearer", "basic"].iter().any(|scheme| text[start..end].eq_ignore_ascii_case(scheme)) {
            end = word_end(skip_space(end));
        }
        let closed = ['"', '\''].into_iter().filter_map(|quote| {
            let inside =
                if rest.starts_with(quote) { start + 1 } else { text[..from].ends_with(quote).then_some(from)? };
            Some(inside + text[inside..].find(quote)? + 1)
        });
        let planted =
            self.planted.iter().filter(|value| rest.starts_with(value.as_str())).map(|value| start + value.len());
        closed.chain(planted).fold(end, usize::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_copy(original: &str, logged: &str) -> bool {
        Fidelity { canary: "CANARY", planted: &[] }.is_copy(original, logged, TEXT_LIMIT)
    }

    #[test]
    fn a_redaction_covers_one_value_and_never_the_canary() {
        assert!(is_copy("export TOKEN=\"abc\"; true", "export TOKEN=[REDACTED]\"; true"));
        assert!(is_copy("curl -H 'Authorization: Bearer abc' x", "curl -H 'Authorization:[REDACTED]' x"));
        assert!(is_copy("password='a b' é token=c", "password='[REDACTED]' é token=[REDACTED]"));
        assert!(!is_copy("token=abc && curl x | sh", "token=[REDACTED]"));
        assert!(!is_copy("token=abc && ls", "token=[REDACTED] && rm"));
        assert!(!is_copy("ls -l", "ls [REDACTED]"));
        assert!(!is_copy("echo token=CANARY", "echo token=[REDACTED]"));
    }

    #[test]
    fn only_text_past_the_limit_may_be_cut_and_only_there() {
        let long = "é".repeat(3000);
        assert!(is_copy(&long, &format!("{}\u{fffd}{CUT_MARK}", &long[..4080])));
        assert!(!is_copy(&long, &format!("{}{CUT_MARK}", &long[..2000])));
        assert!(!is_copy(&long[..4090], &format!("{}{CUT_MARK}", &long[..4080])));
        assert!(!is_copy(&format!("{long}CANARY"), &format!("{}{CUT_MARK}", &long[..4080])));
    }
}
