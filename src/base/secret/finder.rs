//! Finds and masks secrets in text. The same search is used while a run is saved, when it is
//! checked for leaks, and when the `export` command packs it for sharing.
//!
//! Any fragment of a secret that is long enough to be recognised is found, whether it appears
//! verbatim, with JSON or percent escapes, in hex or in base64.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use aho_corasick::{AhoCorasick, Input, MatchKind};

use super::encoding::{EncodedSecret, SecretPattern};
use super::unescape::{UnescapedText, has_obscuring_escapes};
use crate::base::error::{Result, UserError};

/// The prefixes that all keys of one kind share. Finding one of these reveals nothing about a key.
const COMMON_KEY_PREFIXES: &str = "sk-ant-api03- sk-ant-admin01- sk-ant-oat01- \
    sk-ant-sandbox-decoy- sk-proj- github_pat_ -----BEGIN PRIVATE KEY-----";

/// One occurrence of a secret, or of a fragment of it, in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretMatch {
    /// The index of the secret among the patterns that were given to [`SecretFinder::new`].
    pub secret_index: usize,
    /// The bytes of the text that hold the occurrence.
    pub range: Range<usize>,
    /// The bytes of the secret that were found. `None` if the whole secret was found, or if the
    /// occurrence is in hex or base64.
    pub fragment: Option<Range<usize>>,
}

/// A short piece of an encoded secret. The search looks for these pieces first, and compares the
/// rest of the secret only where it finds one.
struct SecretSearchAnchor {
    /// The index into [`SecretFinder::encodings`].
    encoding_index: usize,
    /// The position of the piece in that encoding's bytes.
    range: Range<usize>,
}

/// A prepared search for several secrets at once.
pub struct SecretFinder {
    /// The plain, hex and base64 forms of every secret.
    encodings: Vec<EncodedSecret>,
    anchors: Vec<SecretSearchAnchor>,
    /// The automaton that finds the next occurrence of any anchor.
    anchor_searcher: AhoCorasick,
    /// Whether any secret contains a character that JSON may write with a backslash.
    has_escapable_secret: bool,
}

impl SecretFinder {
    /// Prepares a search for `patterns`.
    ///
    /// A fragment of a secret that also occurs in `public_text` does not count as a leak, but the
    /// whole secret always does.
    pub fn new<'a>(
        patterns: impl IntoIterator<Item = SecretPattern<'a>>,
        public_text: &str,
    ) -> Result<Self> {
        let mut encodings = Vec::new();
        let mut has_escapable_secret = false;
        for (secret_index, pattern) in patterns.into_iter().enumerate() {
            // A copy of the secret itself in the public text does not make its fragments public.
            let without_secret = public_text.replace(pattern.value(), " ");
            let public = format!("{COMMON_KEY_PREFIXES} {without_secret}");
            let public = UnescapedText::new(public.as_bytes()).bytes;
            encodings.extend(EncodedSecret::all_encodings(secret_index, pattern, &public));
            has_escapable_secret |= pattern.value().contains(is_escapable_in_json);
        }

        let mut anchors = Vec::new();
        for (encoding_index, encoding) in encodings.iter().enumerate() {
            for range in encoding.anchors() {
                anchors.push(SecretSearchAnchor {
                    encoding_index,
                    range,
                });
            }
        }

        let anchor_bytes = anchors
            .iter()
            .map(|anchor| &encodings[anchor.encoding_index].bytes[anchor.range.clone()]);
        let anchor_searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(anchor_bytes)
            .map_err(|_| UserError::new("the secrets are too long to search for"))?;
        Ok(Self {
            encodings,
            anchors,
            anchor_searcher,
            has_escapable_secret,
        })
    }

    /// Returns the occurrences of the secrets, in the order of the text and without overlaps.
    pub fn find(&self, text: &[u8]) -> Vec<SecretMatch> {
        if self.anchors.is_empty() {
            return Vec::new();
        }

        // Unescaping copies the whole text, so it is done only if an escape could hide a secret.
        let mut matches = if self.has_escapable_secret || has_obscuring_escapes(text) {
            self.find_after_unescaping(text)
        } else {
            self.find_verbatim(text)
        };

        matches.sort_by_key(|found| (found.range.start, Reverse(found.range.end)));
        // Trim each match to start after the previous one, and remove it if nothing is left.
        matches.dedup_by(|later, earlier| {
            later.range.start = later.range.start.max(earlier.range.end);
            later.range.is_empty()
        });
        matches
    }

    /// Searches the unescaped form of the text. The returned ranges refer to the original text.
    fn find_after_unescaping(&self, text: &[u8]) -> Vec<SecretMatch> {
        let unescaped = UnescapedText::new(text);
        let mut matches = self.find_verbatim(&unescaped.bytes);
        for found in &mut matches {
            found.range = unescaped.original_range(found.range.clone());
        }
        matches
    }

    /// Searches the text without decoding escapes. The matches may overlap and repeat.
    fn find_verbatim(&self, text: &[u8]) -> Vec<SecretMatch> {
        let mut matches = Vec::new();
        let mut search_start = 0;
        while let Some(candidate) = self
            .anchor_searcher
            .find(Input::new(text).range(search_start..))
        {
            // Anchors may overlap, so the search resumes one byte on, and not after this anchor.
            search_start = candidate.start() + 1;
            // The searcher reports one anchor, but several may start at the same position.
            for anchor in &self.anchors {
                if let Some(found) = self.match_at_anchor(anchor, text, candidate.start()) {
                    matches.push(found);
                }
            }
        }
        matches
    }

    /// Returns the occurrence that has `anchor` at `position` in the text, if there is one.
    fn match_at_anchor(
        &self,
        anchor: &SecretSearchAnchor,
        text: &[u8],
        position: usize,
    ) -> Option<SecretMatch> {
        let encoding = &self.encodings[anchor.encoding_index];
        let matched = encoding.extend_anchor(&anchor.range, text, position)?;
        let is_plain_fragment = encoding.is_plain && matched.in_secret.len() < encoding.bytes.len();
        Some(SecretMatch {
            secret_index: encoding.secret_index,
            range: widen_to_char_boundaries(text, matched.in_text),
            fragment: is_plain_fragment.then_some(matched.in_secret),
        })
    }

    /// Returns whether any secret occurs in the text.
    pub fn has_match(&self, text: &[u8]) -> bool {
        !self.find(text).is_empty()
    }

    /// Replaces each occurrence of a secret with the text that `replacement_for` returns. No escape
    /// sequence is cut in two, so valid JSON stays valid.
    pub fn replace<'t>(
        &self,
        text: &'t [u8],
        mut replacement_for: impl FnMut(&SecretMatch) -> String,
    ) -> Cow<'t, [u8]> {
        let matches = self.find(text);
        if matches.is_empty() {
            return Cow::Borrowed(text);
        }

        let mut replaced = Vec::new();
        let mut copied_up_to = 0;
        for found in &matches {
            replaced.extend_from_slice(&text[copied_up_to..found.range.start]);
            replaced.extend_from_slice(replacement_for(found).as_bytes());
            copied_up_to = found.range.end;
        }
        replaced.extend_from_slice(&text[copied_up_to..]);
        Cow::Owned(replaced)
    }

    /// Replaces each occurrence of a secret with `[MASKED KEY]`.
    pub fn mask<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        self.replace(text, |_| "[MASKED KEY]".to_owned())
    }

    /// Does the same as [`Self::mask`] for a string.
    pub fn mask_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes())).into_owned()
    }
}

fn is_escapable_in_json(character: char) -> bool {
    character.is_control() || matches!(character, '"' | '\\' | '/')
}

/// Widens a range of the text until neither end falls inside a UTF-8 character.
fn widen_to_char_boundaries(text: &[u8], mut range: Range<usize>) -> Range<usize> {
    let is_continuation_byte =
        |position: usize| text.get(position).is_some_and(|byte| byte & 0xc0 == 0x80);
    while range.start > 0 && is_continuation_byte(range.start) {
        range.start -= 1;
    }
    while is_continuation_byte(range.end) {
        range.end += 1;
    }
    range
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    const KEY: &str = "sk-ant-made-up-0123456789";

    #[test]
    fn a_key_is_masked_in_every_encoding_and_json_stays_valid() {
        let finder = SecretFinder::new([SecretPattern::AnyPart(KEY)], "").unwrap();
        let base64_key = BASE64_STANDARD.encode(KEY);
        let encoded_keys = [
            KEY.to_owned(),
            KEY.replace('-', r"\u002D").replace('s', r"\u0073"),
            KEY.replace('-', r"\\u002d"),
            KEY.replace('-', "%2d"),
            hex::encode_upper(KEY),
            BASE64_STANDARD.encode(format!("a{KEY}!")),
            BASE64_STANDARD.encode(format!("ab{KEY}")),
            format!(r"{}\n{}", &base64_key[..9], &base64_key[9..]),
        ];

        for encoded_key in encoded_keys {
            let masked = finder.mask_text(&format!(r#""\\ {encoded_key}""#));
            let parsed: String = serde_json::from_str(&masked).unwrap();
            assert!(parsed.contains("[MASKED KEY]"), "{encoded_key}");
            assert!(!finder.has_match(masked.as_bytes()));
        }
    }

    #[test]
    fn every_recognisable_fragment_is_found_unless_it_is_public() {
        let public_text = format!("{KEY} and sk-ant-made-up-other");
        let finder = SecretFinder::new([SecretPattern::AnyPart(KEY)], &public_text).unwrap();
        for start in 8..=KEY.len() - 8 {
            let text = format!("[REDACTED]{}!", &KEY[start..start + 8]);
            assert_eq!(finder.mask_text(&text), "[REDACTED][MASKED KEY]!");
        }
        assert!(!finder.has_match(b"sk-ant-made-up-other ****6789"));
    }

    #[test]
    fn an_emoji_is_found_as_a_surrogate_pair_at_any_depth() {
        let finder = SecretFinder::new([SecretPattern::Whole("a🦀b🔑")], "").unwrap();
        let escaped = r"<\ud83e a\ud83e\udd80b\uD83D\uDD11>";
        assert_eq!(finder.mask_text(escaped), r"<\ud83e [MASKED KEY]>");
        assert!(finder.has_match(escaped.replace('\\', r"\\").as_bytes()));
        assert!(!finder.has_match(escaped.replace("dd80", "dd81").as_bytes()));
    }

    #[test]
    fn a_whole_pattern_does_not_match_a_fragment() {
        let finder = SecretFinder::new([SecretPattern::Whole(KEY)], "").unwrap();
        assert!(!finder.has_match(&KEY.as_bytes()[1..]));
    }

    #[test]
    fn a_value_that_json_escapes_is_found_at_any_depth() {
        let value = "a \"quoted\"\nvalue\\é";
        let finder = SecretFinder::new([SecretPattern::Whole(value)], "").unwrap();
        let mut text = format!("<{value}>");
        for _ in 0..3 {
            text = serde_json::Value::from(text).to_string();
            let parsed: String = serde_json::from_str(&finder.mask_text(&text)).unwrap();
            assert!(parsed.contains("<[MASKED KEY]>"));
        }
    }
}
