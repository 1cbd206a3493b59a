//! Reading a JSON Lines file of any size, one line at a time.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::base::error::{ErrorContext, Result};
use crate::base::file::{decoding_reader, open_regular_file};

/// The longest line of Beacon's log that is read. Beacon's own limit is 64 KiB.
pub const MAX_LOG_LINE_BYTES: usize = 8 << 20;
/// The longest line of a transcript or of recorded OTLP, where one line holds a whole file or batch.
pub const MAX_RECORD_LINE_BYTES: usize = 64 << 20;

/// One line of a file.
pub struct NumberedLine<'a> {
    /// Counted from 1, blank lines included.
    pub number: usize,
    /// Trimmed. Bytes that are not UTF-8 become U+FFFD.
    pub text: Cow<'a, str>,
    /// The trimmed length in bytes.
    pub length: usize,
    /// The line passed the limit, and `text` is empty.
    pub is_too_long: bool,
}

/// Visits each line that is not blank. A byte order mark, CRLF and UTF-16 make no difference.
pub fn for_each_file_line(
    path: &Path,
    limit: usize,
    mut visit: impl FnMut(NumberedLine<'_>),
) -> Result<()> {
    let mut read = || -> io::Result<()> {
        let mut source =
            BufReader::with_capacity(1 << 16, decoding_reader(open_regular_file(path)?));
        let mut buffer = Vec::new();
        for number in 1.. {
            buffer.clear();
            if source
                .by_ref()
                .take(limit as u64 + 2)
                .read_until(b'\n', &mut buffer)?
                == 0
            {
                break;
            }
            let rest = if buffer.ends_with(b"\n") {
                0
            } else {
                source.skip_until(b'\n')?
            };
            let bytes = buffer.trim_ascii();
            let length = bytes.len() + rest;
            if length > limit || rest > 0 {
                visit(NumberedLine {
                    number,
                    text: Cow::default(),
                    length,
                    is_too_long: true,
                });
            } else if length > 0 {
                // The strict check is much the faster on valid text.
                let text = std::str::from_utf8(bytes)
                    .map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from);
                visit(NumberedLine {
                    number,
                    text,
                    length,
                    is_too_long: false,
                });
            }
        }
        Ok(())
    };
    read().context(format!("cannot read {}", path.display()))
}

/// Visits each line of a text that is not blank, as [`each_line`] does for a file.
pub fn for_each_text_line(text: &str, mut visit: impl FnMut(NumberedLine<'_>)) {
    let lines = text
        .lines()
        .map(str::trim)
        .zip(1..)
        .filter(|(line, _)| !line.is_empty());
    lines.for_each(|(line, number)| {
        visit(NumberedLine {
            number,
            text: line.into(),
            length: line.len(),
            is_too_long: false,
        })
    });
}

/// Records as JSON Lines.
pub fn to_json_lines<T: serde::Serialize>(records: &[T]) -> Vec<u8> {
    let line = |record| {
        serde_json::to_vec(record)
            .unwrap_or_default()
            .into_iter()
            .chain([b'\n'])
    };
    records.iter().flat_map(line).collect()
}
