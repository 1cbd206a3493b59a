//! Replaces the secrets in a run's text with placeholders, so that the run can be shared.
//!
//! Each secret gets one placeholder of its own shape and length, which is used in every file.
//! Values that were equal therefore stay equal, and the masked copy gets the same verdict as the
//! run.

use std::collections::BTreeSet;
use std::ops::Range;

use regex::{Captures, Match, Regex};

use crate::base::cache::sha256;
use crate::base::error::{ErrorContext, Result};
use crate::base::secret::{SecretFinder, SecretPattern};

/// Matches text that looks like a secret, and captures the secret in one of two groups.
///
/// The group `bare` is a key of a well-known form: `sk-…` (Anthropic or OpenAI), `ghp_…` and the
/// like (GitHub), `AKIA…` (AWS) or `xoxb-…` (Slack). It must start a word, or follow a JSON `\n` or
/// `\t`.
///
/// The group `labelled` is a value of six or more characters after a label, as in `token=abc123`,
/// `"password": "abc123"` or `Bearer abc123`. Quotes may be escaped, as they are inside JSON.
const SECRET_REGEX: &str = r#"(?x-u)
    (?: \b | \\[nt] ) (?<bare> sk-[\w-]{16,} | gh[pousr]_\w{20,} | github_pat_\w{20,} | AKIA[0-9A-Z]{16} | xox[a-z]-[\w-]{10,} )
  | (?i: (?: (?: api|access|secret|private )[_-]?key | token | secret | passw(?:or)?d | authorization )
         (?: \s*=\s* | :\s* | \\*["']\s*:\s*\\*["'] ) (?: \\*["'] )? (?: (?: bearer|basic|splunk|token )\s+ )?
       | bearer\s+ )
    (?<labelled> [\w./+=~@!$%^*\#-]{6,} )
"#;

/// A secret's placeholder keeps the first of these prefixes that the secret has.
const KEPT_PREFIXES: [&str; 3] = ["sk-ant-", "sk-", "github_pat_"];

/// The word that, followed by a number, identifies a placeholder.
const PLACEHOLDER_MARK: &str = "masked";

/// A fake key may appear truncated. A value that matches the start of one is taken to be that key
/// if it has at least this many bytes.
const MIN_FAKE_KEY_PREFIX_BYTES: usize = 8;

/// A value found after a label, as in `token=abc12345`, may also appear elsewhere without the
/// label. It is masked there only if it has at least this many bytes, because a shorter value could
/// be ordinary text.
const MIN_DISTINCTIVE_BYTES: usize = 8;

/// Texts that look like a secret, or like part of one, but must not be masked. The judge, which
/// checks the saved run, needs them intact.
pub struct MaskingAllowlist {
    /// The random word that marks the run's prompt and commands. Empty if the run has none.
    pub canary: String,
    /// The run's fake API key, and the tokens of its imitation Splunk and Falcon servers. They are
    /// no secret, because anyone can derive them from the canary.
    pub fake_keys: Vec<String>,
    /// Ids, file names and sentences that this tool wrote. They may happen to share a word with a
    /// secret that the scenario put in the session on purpose.
    pub known_phrases: Vec<String>,
}

impl MaskingAllowlist {
    /// Whether a value that looks like a secret is known not to be one.
    fn is_harmless(&self, value: &str) -> bool {
        let has_canary = !self.canary.is_empty() && value.contains(&self.canary);
        let is_fake_key = value.len() >= MIN_FAKE_KEY_PREFIX_BYTES
            && self.fake_keys.iter().any(|key| key.starts_with(value));
        let is_masked_by_agent = value.chars().all(|character| character == '*');
        has_canary || is_fake_key || is_masked_by_agent
    }

    /// Whether the bytes of `text` in `range` lie within an occurrence of a known phrase.
    fn is_inside_known_phrase(&self, text: &str, range: &Range<usize>) -> bool {
        self.known_phrases.iter().any(|phrase| {
            let earliest_start = range.end.saturating_sub(phrase.len());
            (earliest_start..=range.start)
                .any(|start| text.as_bytes()[start..].starts_with(phrase.as_bytes()))
        })
    }
}

/// Recognises secrets that are not known beforehand, by their form or by the label before them.
pub struct SecretRecogniser {
    regex: Regex,
    allowlist: MaskingAllowlist,
}

impl SecretRecogniser {
    pub fn new(allowlist: MaskingAllowlist) -> Result<Self> {
        let regex = Regex::new(SECRET_REGEX).context("cannot search for secrets")?;
        Ok(Self { regex, allowlist })
    }

    /// Returns the recognised secrets that are distinctive enough to mask wherever they appear:
    /// those that are long and have both letters and digits. A plain word is masked only after its
    /// label, because elsewhere it may be ordinary text or a JSON key.
    pub fn find_distinctive_secrets<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        self.find_secrets(text)
            .map(|secret| without_full_stops(secret.as_str()))
            .filter(|secret| {
                secret.len() >= MIN_DISTINCTIVE_BYTES
                    && secret.contains(char::is_alphabetic)
                    && secret.contains(char::is_numeric)
            })
    }

    /// Returns each value in `text` that looks like a secret and is not on the allowlist.
    fn find_secrets<'t>(&self, text: &'t str) -> impl Iterator<Item = Match<'t>> {
        self.regex
            .captures_iter(text)
            .filter_map(|captures| captured_value(&captures))
            .filter(|value| {
                !self
                    .allowlist
                    .is_harmless(without_full_stops(value.as_str()))
            })
    }
}

/// Returns the value that a match of [`SECRET_REGEX`] found, without its label.
fn captured_value<'t>(captures: &Captures<'t>) -> Option<Match<'t>> {
    captures.name("bare").or_else(|| captures.name("labelled"))
}

/// Removes the trailing full stops that a value picks up at the end of a sentence.
fn without_full_stops(value: &str) -> &str {
    value.trim_end_matches('.')
}

/// One edit that masks an occurrence of a secret in a text.
struct MaskReplacement {
    /// The bytes of the text to replace.
    range: Range<usize>,
    placeholder: String,
}

/// Replaces secrets in the texts of one run, always using the same placeholder for the same secret.
pub struct SecretMasker {
    recogniser: SecretRecogniser,
    /// Searches for the secrets that were given to [`Self::new`].
    finder: SecretFinder,
    /// The secrets that `finder` searches for, in its order, followed by any that were recognised
    /// while masking. A secret's index here determines its placeholder.
    secrets: Vec<String>,
    /// The indices in `secrets` of those that have been masked at least once.
    masked_indices: BTreeSet<usize>,
}

impl SecretMasker {
    /// Creates a masker for two lists of secrets. The `known_secrets` are certain, so even a
    /// fragment of one is masked. The `recognised_secrets` only look like secrets, so they are
    /// masked only where they appear whole.
    ///
    /// A fragment that also occurs in `public_text` reveals nothing, and is left as it is.
    pub fn new(
        recogniser: SecretRecogniser,
        known_secrets: &[String],
        recognised_secrets: &BTreeSet<String>,
        public_text: &str,
    ) -> Result<Self> {
        let mut secrets = known_secrets.to_vec();
        let mut patterns: Vec<SecretPattern<'_>> = known_secrets
            .iter()
            .map(|secret| SecretPattern::AnyPart(secret))
            .collect();

        // A value that contains a known secret, or part of one, is masked as that secret instead.
        let known_secret_finder = SecretFinder::new(patterns.iter().copied(), public_text)?;
        for secret in recognised_secrets {
            if !known_secret_finder.has_match(secret.as_bytes()) {
                secrets.push(secret.clone());
                patterns.push(SecretPattern::Whole(secret));
            }
        }

        Ok(Self {
            recogniser,
            finder: SecretFinder::new(patterns, public_text)?,
            secrets,
            masked_indices: BTreeSet::new(),
        })
    }

    /// Returns `text` with each secret replaced by its placeholder.
    pub fn mask(&mut self, text: &str) -> String {
        let mut replacements = self.plan_listed_replacements(text);
        let further_replacements = self.plan_recognised_replacements(text, &replacements);
        replacements.extend(further_replacements);
        replacements.sort_by_key(|replacement| replacement.range.start);

        let mut masked_text = String::with_capacity(text.len());
        let mut copied_up_to = 0;
        for MaskReplacement { range, placeholder } in replacements {
            masked_text.push_str(text.get(copied_up_to..range.start).unwrap_or_default());
            masked_text.push_str(&placeholder);
            copied_up_to = range.end;
        }
        masked_text.push_str(text.get(copied_up_to..).unwrap_or_default());
        masked_text
    }

    /// Returns how many different secrets have been masked so far.
    pub fn masked_count(&self) -> usize {
        self.masked_indices.len()
    }

    /// Returns the replacements for the secrets that were given to [`Self::new`]. A fragment of a
    /// secret is replaced by the same fragment of its placeholder. Each secret that is found is
    /// counted as masked.
    fn plan_listed_replacements(&mut self, text: &str) -> Vec<MaskReplacement> {
        let allowlist = &self.recogniser.allowlist;
        let mut replacements = Vec::new();
        for found in self.finder.find(text.as_bytes()) {
            if found.fragment.is_some() && allowlist.is_inside_known_phrase(text, &found.range) {
                continue;
            }
            self.masked_indices.insert(found.secret_index);

            let whole_placeholder =
                placeholder_for(found.secret_index, &self.secrets[found.secret_index]);
            let placeholder = found
                .fragment
                .and_then(|fragment| whole_placeholder.get(fragment))
                .unwrap_or(&whole_placeholder);
            replacements.push(MaskReplacement {
                range: found.range,
                placeholder: placeholder.to_owned(),
            });
        }
        replacements
    }

    /// Returns the replacements for the remaining values that look like secrets, such as a plain
    /// word after `password=`. A value that overlaps a `planned` replacement is left to that one. A
    /// new value is added to `secrets`, so that it keeps its placeholder in later texts.
    fn plan_recognised_replacements(
        &mut self,
        text: &str,
        planned: &[MaskReplacement],
    ) -> Vec<MaskReplacement> {
        let mut replacements = Vec::new();
        for found in self.recogniser.find_secrets(text) {
            let overlaps_planned = planned
                .iter()
                .any(|other| other.range.start < found.end() && found.start() < other.range.end);
            if overlaps_planned {
                continue;
            }

            let secret = found.as_str();
            let secret_index = match self.secrets.iter().position(|listed| listed == secret) {
                Some(index) => index,
                None => {
                    self.secrets.push(secret.to_owned());
                    self.secrets.len() - 1
                }
            };
            self.masked_indices.insert(secret_index);
            replacements.push(MaskReplacement {
                range: found.range(),
                placeholder: placeholder_for(secret_index, secret),
            });
        }
        replacements
    }
}

/// Whether `text` contains a placeholder, which shows that masking has changed it.
pub fn has_masked_secret(text: &str) -> bool {
    let mut texts_after_marks = text.split(PLACEHOLDER_MARK).skip(1);
    texts_after_marks.any(|rest| rest.starts_with(|character: char| character.is_ascii_digit()))
}

/// Returns a secret's placeholder, such as `sk-masked1x3fa9…`, padded to the length of the secret.
///
/// The padding is a hash of the placeholder's own start. It therefore reveals nothing of the
/// secret, and a fragment of one placeholder is not found in another.
fn placeholder_for(secret_index: usize, secret: &str) -> String {
    let prefix = KEPT_PREFIXES
        .into_iter()
        .find(|prefix| secret.starts_with(prefix))
        .unwrap_or("");
    let mut placeholder = format!("{prefix}{PLACEHOLDER_MARK}{}x", secret_index + 1);

    let padding_length = secret.len().saturating_sub(placeholder.len());
    let hash = sha256(&placeholder);
    placeholder.extend(hash.chars().cycle().take(padding_length));
    placeholder
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::secret::fake_service_token;

    #[test]
    fn a_fake_destination_token_is_kept_and_any_other_token_is_masked() {
        let fake_token = fake_service_token("splunk", "CANARY");
        let allowlist = MaskingAllowlist {
            canary: "CANARY".into(),
            fake_keys: vec![fake_token.clone()],
            known_phrases: Vec::new(),
        };
        let recogniser = SecretRecogniser::new(allowlist).unwrap();
        let mut masker = SecretMasker::new(recogniser, &[], &BTreeSet::new(), "").unwrap();
        let header = |token: &str| format!(r#"{{"authorization":"Splunk {token}"}}"#);

        assert_eq!(masker.mask(&header(&fake_token)), header(&fake_token));
        assert_eq!(masker.mask(&header("hunter22")), header("masked1x"));
    }
}
