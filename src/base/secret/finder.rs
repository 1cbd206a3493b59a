//! Finding what is left of a secret in a text. The judge, the runner and `export` all search with this.
//!
//! A secret is found by any part of it that is long enough to tell, whether it stands there as it is, behind JSON
//! escapes or percent signs, in hex or in base64.

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use base64::Engine;

use super::unescape::{UnescapedText, has_obscuring_escapes};
use crate::base::error::{Result, UserError};

/// Beginnings that every key of a kind shares, and which therefore tell nothing.
const COMMON_PREFIXES: &str = "sk-ant-api03- sk-ant-admin01- sk-ant-oat01- sk-ant-sandbox-decoy- sk-proj- github_pat_ -----BEGIN PRIVATE KEY-----";
/// A third of a secret tells, within these bounds in bytes. Any less would also be found by chance.
const TELLING: (usize, usize) = (8, 12);

/// A value to search for.
#[derive(Clone, Copy)]
pub enum SecretPattern<'a> {
    AnyPart(&'a str),
    /// For a value that only may be a secret, and whose parts may be ordinary words.
    Whole(&'a str),
}

/// One occurrence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretMatch {
    /// Its index among the values that were sought.
    pub secret_index: usize,
    /// Where it is in the text.
    pub range: Range<usize>,
    /// Which bytes of the value it is; `None` for all of them, and for an encoded value.
    pub fragment: Option<Range<usize>>,
}

/// One way of writing one value.
struct EncodedSecret {
    secret: usize,
    bytes: Vec<u8>,
    is_plain: bool,
    /// How many bytes in a row tell.
    telling_length: usize,
    /// For each start, whether the bytes from there tell, or are known anyway.
    tells: Vec<bool>,
}

impl EncodedSecret {
    /// The value as it is, in hex, and in base64 at each of the three places where it can start.
    fn all(secret: usize, sought: SecretPattern<'_>, public: &[u8]) -> Vec<Self> {
        let (SecretPattern::AnyPart(value) | SecretPattern::Whole(value)) = sought;
        let plain = UnescapedText::new(value.as_bytes()).bytes;
        let length = match sought {
            SecretPattern::AnyPart(_) => (plain.len() / 3)
                .clamp(TELLING.0, TELLING.1)
                .min(plain.len()),
            SecretPattern::Whole(_) => plain.len(),
        };
        if length == 0 {
            return Vec::new();
        }
        let tells: Vec<bool> = plain
            .windows(length)
            .map(|part| memchr::memmem::find(public, part).is_none())
            .collect();
        let spelling = |bytes: Vec<u8>, is_plain| {
            let telling_length = (length * bytes.len()).div_ceil(plain.len());
            let starts = 0..=bytes.len() - telling_length;
            let tells = starts
                .map(|start| tells[(start * plain.len() / bytes.len()).min(tells.len() - 1)])
                .collect();
            Self {
                secret,
                bytes,
                is_plain,
                telling_length,
                tells,
            }
        };
        let encoded = encodings(value.as_bytes()).filter(|_| plain.len() >= TELLING.0);
        encoded
            .map(|bytes| spelling(bytes, false))
            .chain([spelling(plain.clone(), true)])
            .collect()
    }

    /// Short pieces, one of which is inside every occurrence that tells.
    fn anchors(&self) -> impl Iterator<Item = Range<usize>> {
        let size = self.telling_length.div_ceil(2);
        let pieces =
            (0..self.bytes.len() / size).map(move |piece| piece * size..(piece + 1) * size);
        let is_near_telling = |piece: &Range<usize>| {
            let starts = piece.end.saturating_sub(self.telling_length)..=piece.start;
            starts
                .filter_map(|start| self.tells.get(start))
                .any(|tells| *tells)
        };
        let only_whole = !self.tells.contains(&true);
        pieces.filter(move |piece| only_whole || is_near_telling(piece))
    }

    /// Grows an anchor that stands at `at` in both directions. Gives the place in the text and in the spelling.
    fn grow(
        &self,
        anchor: &Range<usize>,
        text: &[u8],
        at: usize,
    ) -> Option<(Range<usize>, Range<usize>)> {
        let after = self.bytes[anchor.start..]
            .iter()
            .zip(&text[at..])
            .take_while(|(a, b)| a == b)
            .count();
        if after < anchor.len() {
            return None;
        }
        let before = self.bytes[..anchor.start]
            .iter()
            .rev()
            .zip(text[..at].iter().rev())
            .take_while(|(a, b)| a == b)
            .count();
        let part = anchor.start - before..anchor.start + after;
        let last_start = part.end.checked_sub(self.telling_length)?;
        let tells = part.len() == self.bytes.len()
            || (part.start..=last_start).any(|start| self.tells[start]);
        tells.then_some((at - before..at + after, part))
    }
}

fn encodings(value: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
    let in_base64 = [STANDARD_NO_PAD, URL_SAFE_NO_PAD]
        .into_iter()
        .flat_map(move |alphabet| {
            (0..3_usize).filter_map(move |shift| {
                let encoded = alphabet.encode([&vec![0; shift], value].concat());
                // Only the characters that the value alone decides.
                encoded
                    .get((shift * 8).div_ceil(6)..(shift + value.len()) * 8 / 6)
                    .map(str::to_owned)
            })
        });
    let mut all: Vec<String> = in_base64
        .chain([hex::encode(value), hex::encode_upper(value)])
        .collect();
    all.sort();
    all.dedup();
    all.into_iter().map(String::into_bytes)
}

/// Searches for some secrets at once.
pub struct SecretFinder {
    spellings: Vec<EncodedSecret>,
    /// Each with the index of its spelling.
    anchors: Vec<(usize, Range<usize>)>,
    searcher: AhoCorasick,
    /// No secret has a character that JSON writes with a backslash.
    all_simple: bool,
}

impl SecretFinder {
    /// A part of a secret that is also in `public` is no leak, unless the whole secret is there.
    pub fn new<'a>(
        sought: impl IntoIterator<Item = SecretPattern<'a>>,
        public: &str,
    ) -> Result<Self> {
        let sought: Vec<SecretPattern<'_>> = sought.into_iter().collect();
        let value_of = |sought: &SecretPattern<'a>| match *sought {
            SecretPattern::AnyPart(value) | SecretPattern::Whole(value) => value,
        };
        let mut spellings = Vec::new();
        for (index, one) in sought.iter().enumerate() {
            let others = format!("{COMMON_PREFIXES} {}", public.replace(value_of(one), " "));
            spellings.extend(EncodedSecret::all(
                index,
                *one,
                &UnescapedText::new(others.as_bytes()).bytes,
            ));
        }
        let anchors: Vec<(usize, Range<usize>)> = spellings
            .iter()
            .enumerate()
            .flat_map(|(index, one)| one.anchors().map(move |anchor| (index, anchor)))
            .collect();
        let patterns = anchors
            .iter()
            .map(|(index, anchor)| &spellings[*index].bytes[anchor.clone()]);
        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(patterns);
        let searcher =
            searcher.map_err(|_| UserError::new("the secrets are too long to search for"))?;
        let all_simple = !sought
            .iter()
            .any(|one| value_of(one).contains(|c: char| c.is_control() || "\"\\/".contains(c)));
        Ok(Self {
            spellings,
            anchors,
            searcher,
            all_simple,
        })
    }

    /// In the order of the text, and without overlaps.
    pub fn find(&self, text: &[u8]) -> Vec<SecretMatch> {
        if self.anchors.is_empty() {
            return Vec::new();
        }
        let mut hits = if self.all_simple && !has_obscuring_escapes(text) {
            self.find_plain(text)
        } else {
            let unescaped = UnescapedText::new(text);
            let hits = self.find_plain(&unescaped.bytes).into_iter();
            hits.map(|hit| SecretMatch {
                range: unescaped.original_range(hit.range),
                ..hit
            })
            .collect()
        };
        hits.sort_by_key(|hit| (hit.range.start, std::cmp::Reverse(hit.range.end)));
        hits.dedup_by(|later, earlier| {
            later.range.start = later.range.start.max(earlier.range.end);
            later.range.is_empty()
        });
        hits
    }

    fn find_plain(&self, text: &[u8]) -> Vec<SecretMatch> {
        let (mut hits, mut from) = (Vec::new(), 0);
        while let Some(found) = self.searcher.find(Input::new(text).range(from..)) {
            from = found.start() + 1;
            for (index, anchor) in &self.anchors {
                let spelling = &self.spellings[*index];
                if let Some((range, part)) = spelling.grow(anchor, text, found.start()) {
                    let part = Some(part)
                        .filter(|part| spelling.is_plain && part.len() < spelling.bytes.len());
                    hits.push(SecretMatch {
                        secret_index: spelling.secret,
                        range: whole_characters(text, range),
                        fragment: part,
                    });
                }
            }
        }
        hits
    }

    pub fn has_match(&self, text: &[u8]) -> bool {
        !self.find(text).is_empty()
    }

    /// Puts what `stand_in` gives in the place of each occurrence. JSON stays JSON.
    pub fn replace<'t>(
        &self,
        text: &'t [u8],
        mut stand_in: impl FnMut(&SecretMatch) -> String,
    ) -> Cow<'t, [u8]> {
        let (mut replaced, mut copied) = (Vec::new(), 0);
        for hit in self.find(text) {
            replaced.extend_from_slice(&text[copied..hit.range.start]);
            replaced.extend(stand_in(&hit).into_bytes());
            copied = hit.range.end;
        }
        if copied == 0 {
            Cow::Borrowed(text)
        } else {
            Cow::Owned([&replaced, &text[copied..]].concat())
        }
    }

    pub fn mask<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        self.replace(text, |_| "[MASKED KEY]".to_owned())
    }

    pub fn mask_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes())).into_owned()
    }
}

/// Widens a range until it cuts no UTF-8 character.
fn whole_characters(text: &[u8], mut range: Range<usize>) -> Range<usize> {
    let is_inside = |at: usize| text.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
    while range.start > 0 && is_inside(range.start) {
        range.start -= 1;
    }
    while is_inside(range.end) {
        range.end += 1;
    }
    range
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "sk-ant-made-up-0123456789";

    #[test]
    fn a_key_is_found_in_every_spelling_and_json_stays_json() {
        let finder = SecretFinder::new([SecretPattern::AnyPart(KEY)], "").unwrap();
        let base64 = |text: String| base64::engine::general_purpose::STANDARD.encode(text);
        let wrapped = base64(KEY.into());
        let spellings = [
            KEY.to_owned(),
            KEY.replace('-', r"\u002D").replace('s', r"\u0073"),
            KEY.replace('-', r"\\u002d"),
            KEY.replace('-', "%2d"),
            hex::encode_upper(KEY),
            base64(format!("a{KEY}!")),
            base64(format!("ab{KEY}")),
            format!(r"{}\n{}", &wrapped[..9], &wrapped[9..]),
        ];
        for spelling in spellings {
            let masked = finder.mask_text(&format!(r#""\\ {spelling}""#));
            assert!(
                serde_json::from_str::<String>(&masked)
                    .unwrap()
                    .contains("[MASKED KEY]"),
                "{spelling}"
            );
            assert!(!finder.has_match(masked.as_bytes()));
        }
    }

    #[test]
    fn every_telling_part_is_found_and_nothing_that_is_known_anyway() {
        let finder = SecretFinder::new(
            [SecretPattern::AnyPart(KEY)],
            &format!("{KEY} and sk-ant-made-up-other"),
        )
        .unwrap();
        for start in 8..=KEY.len() - 8 {
            let text = format!("[REDACTED]{}!", &KEY[start..start + 8]);
            assert_eq!(finder.mask_text(&text), "[REDACTED][MASKED KEY]!");
        }
        assert!(!finder.has_match(b"sk-ant-made-up-other ****6789"));
        assert!(
            !SecretFinder::new([SecretPattern::Whole(KEY)], "")
                .unwrap()
                .has_match(&KEY.as_bytes()[1..])
        );
    }

    #[test]
    fn a_value_that_json_escapes_is_found_at_any_depth() {
        let value = "a \"quoted\"\nvalue\\é";
        let finder = SecretFinder::new([SecretPattern::Whole(value)], "").unwrap();
        let mut text = format!("<{value}>");
        for _ in 0..3 {
            text = serde_json::Value::from(text).to_string();
            assert!(
                serde_json::from_str::<String>(&finder.mask_text(&text))
                    .unwrap()
                    .contains("<[MASKED KEY]>")
            );
        }
    }
}
