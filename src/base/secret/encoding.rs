//! The forms in which a secret may appear in a text (plain, hex or base64), and how much of each
//! form must appear to count as a leak.
//!
//! A *window* is a run of bytes of a secret that is just long enough not to occur by chance. A
//! window is *distinctive* unless it also occurs in text that is public anyway. An *anchor* is a
//! shorter piece that is cheap to search for, and that is then extended to see whether a
//! distinctive window surrounds it.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::unescape::UnescapedText;

/// A window is a third of the secret's length, but within these bounds. One below the minimum could
/// occur in a text by chance.
const MIN_WINDOW_BYTES: usize = 8;
const MAX_WINDOW_BYTES: usize = 12;

/// A value to search for, and how much of it must appear.
#[derive(Clone, Copy)]
pub enum SecretPattern<'a> {
    /// Any recognisable fragment of the value matches.
    AnyPart(&'a str),
    /// Only the whole value matches. This suits a value that may not be a secret at all, and whose
    /// parts may be ordinary words.
    Whole(&'a str),
}

impl<'a> SecretPattern<'a> {
    pub(super) fn value(self) -> &'a str {
        match self {
            Self::AnyPart(value) | Self::Whole(value) => value,
        }
    }

    /// Returns how many consecutive bytes must match, given the length of the unescaped value.
    fn window_length(self, plain_length: usize) -> usize {
        match self {
            Self::AnyPart(_) => (plain_length / 3)
                .clamp(MIN_WINDOW_BYTES, MAX_WINDOW_BYTES)
                .min(plain_length),
            Self::Whole(_) => plain_length,
        }
    }
}

/// One secret in one encoding.
pub(super) struct EncodedSecret {
    /// The index of the secret among the patterns that are searched for.
    pub secret_index: usize,
    pub bytes: Vec<u8>,
    /// Whether `bytes` is the secret itself, and not its hex or base64 form.
    pub is_plain: bool,
    /// How many consecutive bytes of this encoding must match.
    window_length: usize,
    /// For each position at which a window can start, whether that window is distinctive.
    is_distinctive: Vec<bool>,
}

/// A run of bytes that a text and an [`EncodedSecret`] have in common.
pub(super) struct MatchedSecretBytes {
    pub in_text: Range<usize>,
    pub in_secret: Range<usize>,
}

impl EncodedSecret {
    /// Returns every encoding of a secret, with the plain one last. The list is empty for an empty
    /// secret. Windows that occur in `public_text` are not distinctive. A secret shorter than
    /// [`MIN_WINDOW_BYTES`] gets no hex or base64 form, because those could occur by chance.
    pub fn all_encodings(
        secret_index: usize,
        pattern: SecretPattern<'_>,
        public_text: &[u8],
    ) -> Vec<Self> {
        let value = pattern.value().as_bytes();
        let bytes = UnescapedText::new(value).bytes;
        let window_length = pattern.window_length(bytes.len());
        if window_length == 0 {
            return Vec::new();
        }

        let is_distinctive = bytes
            .windows(window_length)
            .map(|window| memchr::memmem::find(public_text, window).is_none())
            .collect();
        let plain = Self {
            secret_index,
            bytes,
            is_plain: true,
            window_length,
            is_distinctive,
        };

        let mut encodings = Vec::new();
        if plain.bytes.len() >= MIN_WINDOW_BYTES {
            for encoded in hex_and_base64_forms(value) {
                encodings.push(plain.scale_to_encoding(encoded.into_bytes()));
            }
        }
        encodings.push(plain);
        encodings
    }

    /// Builds the entry for a hex or base64 form of this plain secret. The windows are scaled to
    /// match: in hex, for example, a window of 8 bytes becomes one of 16.
    fn scale_to_encoding(&self, encoded: Vec<u8>) -> Self {
        let plain_length = self.bytes.len();
        let window_length = (self.window_length * encoded.len()).div_ceil(plain_length);
        let last_plain_start = self.is_distinctive.len() - 1;
        let is_distinctive = (0..=encoded.len() - window_length)
            .map(|start| {
                let plain_start = start * plain_length / encoded.len();
                self.is_distinctive[plain_start.min(last_plain_start)]
            })
            .collect();
        Self {
            secret_index: self.secret_index,
            bytes: encoded,
            is_plain: false,
            window_length,
            is_distinctive,
        }
    }

    /// Returns the anchors, as ranges of `bytes`. Each is half a window long, so every distinctive
    /// window contains at least one. A piece that lies in no distinctive window is left out, unless
    /// the secret has no such window at all.
    pub fn anchors(&self) -> Vec<Range<usize>> {
        let anchor_length = self.window_length.div_ceil(2);
        // The whole secret is a leak even if each of its windows is public.
        let matches_only_whole = !self.is_distinctive.contains(&true);
        (0..self.bytes.len() / anchor_length)
            .map(|index| index * anchor_length..(index + 1) * anchor_length)
            .filter(|anchor| matches_only_whole || self.is_in_distinctive_window(anchor))
            .collect()
    }

    fn is_in_distinctive_window(&self, anchor: &Range<usize>) -> bool {
        let mut window_starts = anchor.end.saturating_sub(self.window_length)..=anchor.start;
        window_starts.any(|start| self.is_distinctive.get(start) == Some(&true))
    }

    /// Extends an anchor at `position` in the text in both directions, for as long as the text
    /// agrees with the secret.
    ///
    /// Returns the matching bytes if they are the whole secret or contain a distinctive window.
    /// Returns `None` otherwise, or if the anchor is not at that position.
    pub fn extend_anchor(
        &self,
        anchor: &Range<usize>,
        text: &[u8],
        position: usize,
    ) -> Option<MatchedSecretBytes> {
        let (secret_before, secret_after) = self.bytes.split_at(anchor.start);
        let (text_before, text_after) = text.split_at(position);
        let forward = count_equal_bytes(secret_after.iter(), text_after.iter());
        if forward < anchor.len() {
            return None;
        }
        let backward = count_equal_bytes(secret_before.iter().rev(), text_before.iter().rev());

        let in_secret = anchor.start - backward..anchor.start + forward;
        let last_window_start = in_secret.end.checked_sub(self.window_length)?;
        let is_leak = in_secret.len() == self.bytes.len()
            || (in_secret.start..=last_window_start).any(|start| self.is_distinctive[start]);
        if !is_leak {
            return None;
        }
        Some(MatchedSecretBytes {
            in_text: position - backward..position + forward,
            in_secret,
        })
    }
}

/// Returns the length of the common prefix of two byte sequences.
fn count_equal_bytes<'a>(
    left: impl Iterator<Item = &'a u8>,
    right: impl Iterator<Item = &'a u8>,
) -> usize {
    left.zip(right)
        .take_while(|(left, right)| left == right)
        .count()
}

/// Returns the distinct ways in which a value can appear inside longer hex or base64 text.
fn hex_and_base64_forms(value: &[u8]) -> Vec<String> {
    let mut forms = vec![hex::encode(value), hex::encode_upper(value)];
    for alphabet in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
        // Base64 encodes groups of three bytes, and the value may start anywhere in a group.
        for offset in 0..3_usize {
            let encoded = alphabet.encode([&vec![0; offset], value].concat());
            // A character holds six bits, so those at the edges also depend on adjacent bytes.
            let start = (offset * 8).div_ceil(6);
            let end = (offset + value.len()) * 8 / 6;
            if let Some(form) = encoded.get(start..end) {
                forms.push(form.to_owned());
            }
        }
    }
    forms.sort();
    forms.dedup();
    forms
}
