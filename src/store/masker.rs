//! Giving each secret in a run one stand-in of its own shape and length, so that a masked copy is judged as the run was.

use std::collections::BTreeSet;

use regex::{Captures, Regex};

use crate::base::problem::{Context, Result};
use crate::secret::{Finder, Sought};

/// Keys that their own form gives away, then values that their label does. Quotes may be JSON-escaped.
const SECRET: &str = r#"(?x-u)
    (?: \b | \\[nt] ) (?<bare> sk-[\w-]{16,} | gh[pousr]_\w{20,} | github_pat_\w{20,} | AKIA[0-9A-Z]{16} | xox[a-z]-[\w-]{10,} )
  | (?i: (?: (?: api|access|secret|private )[_-]?key | token | secret | passw(?:or)?d | authorization )
         (?: \s*=\s* | :\s* | \\*["']\s*:\s*\\*["'] ) (?: \\*["'] )? (?: (?: bearer|basic )\s+ )?
       | bearer\s+ )
    (?<labelled> [\w./+=~@!$%^*\#-]{6,} )
"#;

const KEPT_PREFIXES: [&str; 3] = ["sk-ant-", "sk-", "github_pat_"];

/// Recognises secrets by their form or their label.
pub struct Recogniser {
    pattern: Regex,
    canary: String,
}

impl Recogniser {
    pub fn new(canary: &str) -> Result<Self> {
        Ok(Self { pattern: Regex::new(SECRET).context("cannot search for secrets")?, canary: canary.to_owned() })
    }

    /// The canary is no secret, and the judge needs it.
    fn secret_in<'t>(&self, found: &Captures<'t>) -> Option<&'t str> {
        let value = found.name("bare").or_else(|| found.name("labelled"))?.as_str();
        (self.canary.is_empty() || !value.contains(&self.canary)).then_some(value)
    }

    /// Those that can be masked wherever they stand. A plain word is masked only after its label: elsewhere it may
    /// be a word, or a JSON key.
    pub fn distinctive<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let values = self.pattern.captures_iter(text).filter_map(|found| self.secret_in(&found));
        let without_full_stop = values.map(|value| value.trim_end_matches('.'));
        without_full_stop
            .filter(|value| value.len() >= 8 && value.contains(char::is_alphabetic) && value.contains(char::is_numeric))
    }
}

/// Replaces secrets, each always with the same stand-in.
pub struct Masker {
    recogniser: Recogniser,
    finder: Finder,
    /// Those that the finder seeks, in its order, and then the words that were met after a label.
    secrets: Vec<String>,
    masked: BTreeSet<usize>,
}

impl Masker {
    /// Every telling part of a `known` secret is masked, and the whole of one that was `recognised`.
    pub fn new(recogniser: Recogniser, known: &[String], recognised: &BTreeSet<String>, public: &str) -> Result<Self> {
        // A value that holds a known one, or a part of it, is masked through that one.
        let of_known = Finder::new(known.iter().map(|value| Sought::AnyPart(value)), public)?;
        let others: Vec<&String> = recognised.iter().filter(|value| !of_known.finds(value.as_bytes())).collect();
        let sought =
            known.iter().map(|value| Sought::AnyPart(value)).chain(others.iter().map(|value| Sought::Whole(value)));
        let secrets = known.iter().chain(others.iter().copied()).cloned().collect();
        Ok(Self { recogniser, finder: Finder::new(sought, public)?, secrets, masked: BTreeSet::new() })
    }

    pub fn mask(&mut self, text: &str) -> String {
        let Self { recogniser, finder, secrets, masked } = self;
        let found = finder.replace(text.as_bytes(), |hit| {
            masked.insert(hit.secret);
            let whole = stand_in(hit.secret, &secrets[hit.secret]);
            hit.part.clone().and_then(|part| whole.get(part)).unwrap_or(&whole).to_owned()
        });
        let after_label = |found: &Captures<'_>| {
            let is_done =
                |value: &str| masked.iter().any(|index| shares_a_part(&stand_in(*index, &secrets[*index]), value));
            let Some(value) = recogniser.secret_in(found).filter(|value| !is_done(value)) else {
                return found[0].to_owned();
            };
            let index = secrets.iter().position(|secret| secret == value).unwrap_or(secrets.len());
            secrets.extend((index == secrets.len()).then(|| value.to_owned()));
            masked.insert(index);
            format!("{}{}", &found[0][..found[0].len() - value.len()], stand_in(index, value))
        };
        recogniser.pattern.replace_all(&String::from_utf8_lossy(&found), after_label).into_owned()
    }

    /// How many secrets were met.
    pub fn count(&self) -> usize {
        self.masked.len()
    }
}

fn shares_a_part(stand_in: &str, value: &str) -> bool {
    value.contains(stand_in) || stand_in.contains(value)
}

/// Filled with digits that follow from its number alone, so that a part of one is found in no other.
fn stand_in(index: usize, secret: &str) -> String {
    let prefix = KEPT_PREFIXES.iter().find(|prefix| secret.starts_with(**prefix)).unwrap_or(&"");
    let mut stand_in = format!("{prefix}masked{}x", index + 1);
    let missing = secret.len().saturating_sub(stand_in.len());
    stand_in.extend(crate::base::cache::sha256(&stand_in).chars().cycle().take(missing));
    stand_in
}
