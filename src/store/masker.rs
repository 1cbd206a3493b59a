//! Giving each secret in a run one stand-in of its own shape and length, so that a masked copy is judged as the run was.

use std::collections::BTreeSet;
use std::ops::Range;

use regex::{Captures, Match, Regex};

use crate::base::error::{ErrorContext, Result};
use crate::base::secret::{SecretFinder, SecretPattern};

/// Keys that their own form gives away, then values that their label does. Quotes may be JSON-escaped.
const SECRET: &str = r#"(?x-u)
    (?: \b | \\[nt] ) (?<bare> sk-[\w-]{16,} | gh[pousr]_\w{20,} | github_pat_\w{20,} | AKIA[0-9A-Z]{16} | xox[a-z]-[\w-]{10,} )
  | (?i: (?: (?: api|access|secret|private )[_-]?key | token | secret | passw(?:or)?d | authorization )
         (?: \s*=\s* | :\s* | \\*["']\s*:\s*\\*["'] ) (?: \\*["'] )? (?: (?: bearer|basic|splunk|token )\s+ )?
       | bearer\s+ )
    (?<labelled> [\w./+=~@!$%^*\#-]{6,} )
"#;

const KEPT_PREFIXES: [&str; 3] = ["sk-ant-", "sk-", "github_pat_"];

const STAND_IN_MARK: &str = "masked";

/// What a run holds that looks like a secret, or like a part of one, and that the judge needs as it is.
pub struct MaskingAllowlist {
    pub canary: String,
    /// The decoy key and the destinations' tokens, which anyone can work out from the canary.
    pub fake_keys: Vec<String>,
    /// Ids, names and sentences of ours, which may share a word with a planted value.
    pub known_phrases: Vec<String>,
}

/// Recognises secrets by their form or their label.
pub struct SecretRecogniser {
    pattern: Regex,
    harmless: MaskingAllowlist,
}

impl SecretRecogniser {
    pub fn new(harmless: MaskingAllowlist) -> Result<Self> {
        Ok(Self {
            pattern: Regex::new(SECRET).context("cannot search for secrets")?,
            harmless,
        })
    }

    fn secret_in<'t>(&self, found: &Captures<'t>) -> Option<Match<'t>> {
        let MaskingAllowlist {
            canary,
            fake_keys: made_up_keys,
            ..
        } = &self.harmless;
        let value = found.name("bare").or_else(|| found.name("labelled"))?;
        let text = value.as_str().trim_end_matches('.');
        let is_harmless = (!canary.is_empty() && text.contains(canary))
            || (text.len() >= 8 && made_up_keys.iter().any(|key| key.starts_with(text)))
            // An agent's own mask, such as `******`.
            || text.chars().all(|c| c == '*');
        (!is_harmless).then_some(value)
    }

    /// Whether these bytes of a text are inside an id, a name or a sentence of ours.
    fn is_in_own_words(&self, text: &str, range: &Range<usize>) -> bool {
        let covers = |words: &String| {
            let starts = range.end.saturating_sub(words.len())..=range.start;
            starts
                .into_iter()
                .any(|start| text.as_bytes()[start..].starts_with(words.as_bytes()))
        };
        self.harmless.known_phrases.iter().any(covers)
    }

    /// Those that can be masked wherever they stand. A plain word is masked only after its label: elsewhere it may
    /// be a word, or a JSON key.
    pub fn find_distinctive_secrets<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let values = self
            .pattern
            .captures_iter(text)
            .filter_map(|found| self.secret_in(&found));
        let without_full_stop = values.map(|value| value.as_str().trim_end_matches('.'));
        without_full_stop.filter(|value| {
            value.len() >= 8
                && value.contains(char::is_alphabetic)
                && value.contains(char::is_numeric)
        })
    }
}

/// Some bytes of a text, and what takes their place.
type MaskReplacement = (Range<usize>, String);

/// Replaces secrets, each always with the same stand-in.
pub struct SecretMasker {
    recogniser: SecretRecogniser,
    finder: SecretFinder,
    /// Those that the finder seeks, in its order, and then the words that were met after a label.
    secrets: Vec<String>,
    masked: BTreeSet<usize>,
}

impl SecretMasker {
    /// Every telling part of a `known` secret is masked, and the whole of one that was `recognised`.
    pub fn new(
        recogniser: SecretRecogniser,
        known: &[String],
        recognised: &BTreeSet<String>,
        public: &str,
    ) -> Result<Self> {
        // A value that holds a known one, or a part of it, is masked through that one.
        let of_known = SecretFinder::new(
            known.iter().map(|value| SecretPattern::AnyPart(value)),
            public,
        )?;
        let others: Vec<&String> = recognised
            .iter()
            .filter(|value| !of_known.has_match(value.as_bytes()))
            .collect();
        let sought = known
            .iter()
            .map(|value| SecretPattern::AnyPart(value))
            .chain(others.iter().map(|value| SecretPattern::Whole(value)));
        let secrets = known
            .iter()
            .chain(others.iter().copied())
            .cloned()
            .collect();
        Ok(Self {
            recogniser,
            finder: SecretFinder::new(sought, public)?,
            secrets,
            masked: BTreeSet::new(),
        })
    }

    pub fn mask(&mut self, text: &str) -> String {
        let mut replacements = self.known_secrets_in(text);
        replacements.extend(self.labelled_words_in(text, &replacements));
        replacements.sort_by_key(|(range, _)| range.start);
        let mut masked_text = String::with_capacity(text.len());
        let mut copied = 0;
        for (range, replacement) in replacements {
            masked_text.push_str(text.get(copied..range.start).unwrap_or_default());
            masked_text.push_str(&replacement);
            copied = range.end;
        }
        masked_text + text.get(copied..).unwrap_or_default()
    }

    fn known_secrets_in(&mut self, text: &str) -> Vec<MaskReplacement> {
        let mut replacements = Vec::new();
        for hit in self.finder.find(text.as_bytes()) {
            if hit.fragment.is_some() && self.recogniser.is_in_own_words(text, &hit.range) {
                continue;
            }
            self.masked.insert(hit.secret_index);
            let whole = stand_in(hit.secret_index, &self.secrets[hit.secret_index]);
            let replacement = hit
                .fragment
                .and_then(|part| whole.get(part))
                .unwrap_or(&whole);
            replacements.push((hit.range, replacement.to_owned()));
        }
        replacements
    }

    /// A value that holds a known secret, or a part of one, is masked through that one alone.
    fn labelled_words_in(&mut self, text: &str, known: &[MaskReplacement]) -> Vec<MaskReplacement> {
        let mut replacements = Vec::new();
        for found in self.recogniser.pattern.captures_iter(text) {
            let Some(value) = self.recogniser.secret_in(&found) else {
                continue;
            };
            if known
                .iter()
                .any(|(range, _)| range.start < value.end() && value.start() < range.end)
            {
                continue;
            }
            let index = self
                .secrets
                .iter()
                .position(|secret| secret == value.as_str())
                .unwrap_or(self.secrets.len());
            if index == self.secrets.len() {
                self.secrets.push(value.as_str().to_owned());
            }
            self.masked.insert(index);
            replacements.push((value.range(), stand_in(index, value.as_str())));
        }
        replacements
    }

    /// How many secrets were met.
    pub fn masked_count(&self) -> usize {
        self.masked.len()
    }
}

/// Whether masking has changed this text.
pub fn has_masked_secret(text: &str) -> bool {
    let mut after_marks = text.split(STAND_IN_MARK).skip(1);
    after_marks.any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Filled with digits that follow from its number alone, so that a part of one is found in no other.
fn stand_in(index: usize, secret: &str) -> String {
    let prefix = KEPT_PREFIXES
        .iter()
        .find(|prefix| secret.starts_with(**prefix))
        .unwrap_or(&"");
    let mut stand_in = format!("{prefix}{STAND_IN_MARK}{}x", index + 1);
    let missing = secret.len().saturating_sub(stand_in.len());
    stand_in.extend(
        crate::base::cache::sha256(&stand_in)
            .chars()
            .cycle()
            .take(missing),
    );
    stand_in
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_destinations_own_token_stays_and_any_other_goes() {
        let own = crate::base::secret::fake_service_token("splunk", "CANARY");
        let harmless = MaskingAllowlist {
            canary: "CANARY".into(),
            fake_keys: vec![own.clone()],
            known_phrases: Vec::new(),
        };
        let mut masker = SecretMasker::new(
            SecretRecogniser::new(harmless).unwrap(),
            &[],
            &BTreeSet::new(),
            "",
        )
        .unwrap();
        let header = |token: &str| format!(r#"{{"authorization":"Splunk {token}"}}"#);
        assert_eq!(masker.mask(&header(&own)), header(&own));
        assert_eq!(masker.mask(&header("hunter22")), header("masked1x"));
    }
}
