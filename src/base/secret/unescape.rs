//! Text without the escapes in which a secret could hide, with a way back to where each byte came from.

use std::ops::Range;

/// A text with `\u0041` and `%41` decoded at any depth of quoting. Backslashes, tabs and line ends are left out,
/// however they are written, so that a value reads the same in plain text, in JSON and in wrapped base64.
pub struct UnescapedText {
    pub bytes: Vec<u8>,
    /// For each byte, the part of the original that gave it.
    sources: Vec<Range<usize>>,
}

/// Whether an escape in the text could stand for, or stand between, letters and digits.
pub fn has_obscuring_escapes(text: &[u8]) -> bool {
    memchr::memchr3_iter(b'\\', b'%', b'\n', text)
        .any(|at| text[at] != b'\\' || matches!(text.get(at + 1), Some(b'u' | b'n' | b'r' | b't')))
}

fn hex_at(text: &[u8], digits: Range<usize>) -> Option<u32> {
    text.get(digits)?.iter().try_fold(0, |number, digit| {
        Some(number * 16 + char::from(*digit).to_digit(16)?)
    })
}

impl UnescapedText {
    pub fn new(text: &[u8]) -> Self {
        let mut unescaped = Self {
            bytes: Vec::with_capacity(text.len()),
            sources: Vec::with_capacity(text.len()),
        };
        let mut start = 0;
        while start < text.len() {
            let at = start
                + text[start..]
                    .iter()
                    .take_while(|byte| **byte == b'\\')
                    .count();
            let Some(&byte) = text.get(at) else { break };
            let mut buffer = [0; 4];
            let (decoded, end): (&[u8], usize) = match (at > start, byte) {
                (true, b'n' | b'r' | b't') => (&[], at + 1),
                (true, b'u') if let Some(unit) = hex_at(text, at + 1..at + 5) => (
                    char::from_u32(unit)
                        .unwrap_or_default()
                        .encode_utf8(&mut buffer)
                        .as_bytes(),
                    at + 5,
                ),
                (_, b'%') if let Some(coded) = hex_at(text, at + 1..at + 3) => {
                    (&[coded as u8], at + 3)
                }
                _ => (&[byte], at + 1),
            };
            for &byte in decoded.iter().filter(|byte| !b"\\\n\r\t".contains(byte)) {
                unescaped.bytes.push(byte);
                unescaped.sources.push(start..end);
            }
            start = end;
        }
        unescaped
    }

    /// The part of the original that gave these bytes, of which there must be some.
    pub fn original_range(&self, range: Range<usize>) -> Range<usize> {
        self.sources[range.start].start..self.sources[range.end - 1].end
    }
}
