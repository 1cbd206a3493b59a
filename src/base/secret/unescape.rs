//! Removes the escape sequences that could hide a secret from a search, and maps positions in the
//! result back to the original text.

use std::ops::Range;

/// The bytes that are left out of unescaped text.
const OMITTED_BYTES: &[u8] = b"\\\n\r\t";

/// A text in which escapes such as `\u0041` and `%41` are decoded, at any depth of JSON quoting.
///
/// Backslashes, tabs and line endings are left out however they are written, so that a value reads
/// the same in plain text, in JSON and in line-wrapped base64.
pub struct UnescapedText {
    pub bytes: Vec<u8>,
    /// For each of `bytes`, the range of the original text that it was decoded from.
    sources: Vec<Range<usize>>,
}

/// Returns whether the text must be unescaped before a search. An escape can stand for a letter of
/// a secret, as `%41` does for `A`, and a line break can split a secret in two.
pub fn has_obscuring_escapes(text: &[u8]) -> bool {
    memchr::memchr3_iter(b'\\', b'%', b'\n', text).any(|position| match text[position] {
        b'\\' => matches!(text.get(position + 1), Some(b'u' | b'n' | b'r' | b't')),
        _ => true,
    })
}

/// Parses a range of the text as a hex number. Returns `None` if the range is out of bounds or
/// holds anything other than hex digits.
fn parse_hex(text: &[u8], digits: Range<usize>) -> Option<u32> {
    let mut number = 0;
    for &digit in text.get(digits)? {
        number = number * 16 + char::from(digit).to_digit(16)?;
    }
    Some(number)
}

/// Counts the backslashes at `start`. Each level of JSON quoting adds some, so any number of them
/// starts one escape.
fn count_backslashes(text: &[u8], start: usize) -> usize {
    let bytes = text[start..].iter();
    bytes.take_while(|byte| **byte == b'\\').count()
}

/// Parses an escape such as `\u00e9` at `start`. Returns its UTF-16 code unit and where it ends.
fn parse_code_unit(text: &[u8], start: usize) -> Option<(u16, usize)> {
    let letter_position = start + count_backslashes(text, start);
    if letter_position == start || text.get(letter_position) != Some(&b'u') {
        return None;
    }
    let digits = letter_position + 1..letter_position + 5;
    let code_unit = parse_hex(text, digits.clone())?;
    Some((code_unit as u16, digits.end))
}

/// Parses the character that is escaped at `start`, and returns it and where it ends. A character
/// such as an emoji takes two escapes, which are a *surrogate pair*: `\ud83e\udd80`.
fn parse_escaped_character(text: &[u8], start: usize) -> Option<(char, usize)> {
    let (first_unit, first_end) = parse_code_unit(text, start)?;
    if let Some(character) = char::from_u32(first_unit.into()) {
        return Some((character, first_end));
    }
    if let Some((second_unit, second_end)) = parse_code_unit(text, first_end)
        && let Some(Ok(character)) = char::decode_utf16([first_unit, second_unit]).next()
    {
        return Some((character, second_end));
    }
    // Half of a pair is not a character by itself.
    Some((char::REPLACEMENT_CHARACTER, first_end))
}

impl UnescapedText {
    pub fn new(text: &[u8]) -> Self {
        let mut unescaped = Self {
            bytes: Vec::with_capacity(text.len()),
            sources: Vec::with_capacity(text.len()),
        };
        let mut start = 0;
        while start < text.len() {
            start = unescaped.decode_next(text, start);
        }
        unescaped
    }

    /// Decodes the byte or the escape sequence at `start`, and returns the position after it.
    fn decode_next(&mut self, text: &[u8], start: usize) -> usize {
        let backslashes = count_backslashes(text, start);
        let is_escaped = backslashes > 0;
        let Some(&byte) = text.get(start + backslashes) else {
            return text.len();
        };
        let next = start + backslashes + 1;

        if is_escaped && matches!(byte, b'n' | b'r' | b't') {
            return next;
        }
        if let Some((character, end)) = parse_escaped_character(text, start) {
            for &utf8_byte in character.encode_utf8(&mut [0; 4]).as_bytes() {
                self.push(utf8_byte, start..end);
            }
            return end;
        }
        if byte == b'%'
            && let Some(decoded) = parse_hex(text, next..next + 2)
        {
            self.push(decoded as u8, start..next + 2);
            return next + 2;
        }
        self.push(byte, start..next);
        next
    }

    /// Appends a byte that was decoded from `source`, unless it is one of [`OMITTED_BYTES`].
    fn push(&mut self, byte: u8, source: Range<usize>) {
        if !OMITTED_BYTES.contains(&byte) {
            self.bytes.push(byte);
            self.sources.push(source);
        }
    }

    /// Converts a range of `bytes`, which must not be empty, to a range of the original text.
    pub fn original_range(&self, range: Range<usize>) -> Range<usize> {
        let first_source = &self.sources[range.start];
        let last_source = &self.sources[range.end - 1];
        first_source.start..last_source.end
    }
}
