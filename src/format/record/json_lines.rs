//! Reads and writes JSON Lines. A file is read one line at a time, so it may be of any size.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::Serialize;

use crate::base::error::{ErrorContext, Result};
use crate::base::file::{decoding_reader, open_regular_file};

/// The longest line of Beacon's log that is read. Beacon itself writes at most 64 KiB on a line.
pub const MAX_LOG_LINE_BYTES: usize = 8 * 1024 * 1024;
/// The longest line of a transcript or of recorded telemetry that is read. One such line may hold a
/// whole file or a whole batch of records.
pub const MAX_RECORD_LINE_BYTES: usize = 64 * 1024 * 1024;

const READ_BUFFER_BYTES: usize = 64 * 1024;
/// The length of CRLF, which does not count towards the limit on a line's length.
const MAX_LINE_ENDING_BYTES: u64 = 2;

/// One line of a file, with its line number.
pub struct NumberedLine<'a> {
    /// The line number, counted from 1. Blank lines are counted too.
    pub number: usize,
    /// The line without surrounding whitespace. Invalid UTF-8 is replaced with U+FFFD.
    pub text: Cow<'a, str>,
    /// The length of the trimmed line in bytes. It is set even if the line is too long.
    pub length: usize,
    /// Whether the line exceeded the length limit, in which case `text` is empty.
    pub is_too_long: bool,
}

/// Calls `visit` for each line of a file that is not blank. A byte order mark, CRLF line endings
/// and UTF-16 are all accepted. A line longer than `max_line_bytes` is visited without its text.
pub fn for_each_file_line(
    path: &Path,
    max_line_bytes: usize,
    visit: impl FnMut(NumberedLine<'_>),
) -> Result<()> {
    read_lines(path, max_line_bytes, visit).context(format!("cannot read {}", path.display()))
}

fn read_lines(
    path: &Path,
    max_line_bytes: usize,
    mut visit: impl FnMut(NumberedLine<'_>),
) -> io::Result<()> {
    let file = decoding_reader(open_regular_file(path)?);
    let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, file);
    let read_limit = max_line_bytes as u64 + MAX_LINE_ENDING_BYTES;
    let mut buffer = Vec::new();

    for number in 1.. {
        buffer.clear();
        let mut limited_reader = reader.by_ref().take(read_limit);
        if limited_reader.read_until(b'\n', &mut buffer)? == 0 {
            break;
        }
        // The rest of a line that is over the limit is skipped without being stored.
        let skipped_bytes = if buffer.ends_with(b"\n") {
            0
        } else {
            reader.skip_until(b'\n')?
        };

        let trimmed = buffer.trim_ascii();
        let length = trimmed.len() + skipped_bytes;
        if length == 0 {
            continue;
        }
        let is_too_long = length > max_line_bytes || skipped_bytes > 0;
        let text = if is_too_long {
            Cow::default()
        } else {
            decode_utf8(trimmed)
        };
        visit(NumberedLine {
            number,
            text,
            length,
            is_too_long,
        });
    }
    Ok(())
}

/// Decodes like `String::from_utf8_lossy`, but tries the strict decoder first, which is much faster
/// on valid text.
fn decode_utf8(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => String::from_utf8_lossy(bytes),
    }
}

/// Calls `visit` for each line of `text` that is not blank, as [`for_each_file_line`] does for a
/// file, but with no limit on a line's length.
pub fn for_each_text_line(text: &str, mut visit: impl FnMut(NumberedLine<'_>)) {
    for (index, line) in text.lines().enumerate() {
        let trimmed = line.trim();
        if !trimmed.is_empty() {
            visit(NumberedLine {
                number: index + 1,
                text: Cow::Borrowed(trimmed),
                length: trimmed.len(),
                is_too_long: false,
            });
        }
    }
}

/// Serializes each record as one line of JSON. A record that cannot be serialized leaves a blank
/// line.
pub fn to_json_lines<T: Serialize>(records: &[T]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for record in records {
        bytes.extend(serde_json::to_vec(record).unwrap_or_default());
        bytes.push(b'\n');
    }
    bytes
}
