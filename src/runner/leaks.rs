//! Finds a key in bytes, as it is or encoded, and masks it.

use std::borrow::Cow;

use base64::Engine;
use regex::bytes::{NoExpand, Regex, RegexBuilder};

use crate::problem::{Problem, Result};

const MASK: &[u8] = b"[MASKED KEY]";

pub struct KeyFinder(Option<Regex>);

/// The base64 characters that the key alone decides, at each of the three places where it can start.
fn in_base64(key: &str) -> impl Iterator<Item = String> {
    (0..3).filter_map(move |shift| {
        let encoded =
            base64::engine::general_purpose::STANDARD_NO_PAD.encode([&vec![0; shift], key.as_bytes()].concat());
        let decided = encoded
            .get((shift * 8usize).div_ceil(6)..(shift + key.len()) * 8 / 6)
            .filter(|decided| decided.len() >= 12)?;
        // The `base64` program wraps its lines.
        let letters = decided.chars().map(|letter| match letter {
            '+' => "[-+]".into(),
            '/' => "[_/]".into(),
            other => other.to_string(),
        });
        Some(letters.collect::<Vec<_>>().join(r"(?:\n|\\+n)?"))
    })
}

/// Each character as itself, as a JSON escape at any depth of quoting, or percent-encoded.
fn spelt_any_way(key: &str) -> String {
    let spell = |c: char| {
        format!(r"(?:\\*{}|(?i-u:\\+u{:04x}|%{:02x}))", regex::escape(&c.to_string()), u32::from(c), u32::from(c))
    };
    key.chars().map(spell).collect::<String>().replacen(r"\\*", "", 1)
}

impl KeyFinder {
    pub fn new<'a>(keys: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let spellings = |key| in_base64(key).chain([spelt_any_way(key), format!("(?i-u:{})", hex::encode(key))]);
        let patterns: Vec<String> = keys.into_iter().flat_map(spellings).collect();
        let built = (!patterns.is_empty()).then(|| RegexBuilder::new(&patterns.join("|")).size_limit(1 << 28).build());
        // The error would print the pattern.
        built
            .transpose()
            .map(Self)
            .map_err(|_| Problem::new("the API key is too long to search for").fix("check that it is only the key"))
    }

    pub fn finds(&self, bytes: &[u8]) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(bytes))
    }

    pub fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.0.as_ref().map_or(Cow::Borrowed(bytes), |regex| regex.replace_all(bytes, NoExpand(MASK)))
    }

    pub fn mask_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes())).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "sk-ant-made-up-0123456789";

    #[test]
    fn a_key_is_found_in_every_spelling_and_json_stays_json() {
        let finder = KeyFinder::new([KEY]).unwrap();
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
            let masked = finder.mask_text(&format!(r#""\\{spelling}""#));
            assert!(serde_json::from_str::<String>(&masked).unwrap().contains("[MASKED KEY]"), "{spelling}");
            assert!(!finder.finds(masked.as_bytes()));
        }
        assert!(!finder.finds(&KEY.as_bytes()[1..]));
    }
}
