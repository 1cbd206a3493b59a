//! Reads text files that people write by hand, and describes the mistakes found in them.
//!
//! Such a file may be UTF-8 or UTF-16, and may have Unix, Windows or old Mac line endings.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::base::error::{UserError, UserErrorKind};

/// The size limit for a hand-written file: a scenario, a description of a known fault, a theme or
/// the config.
pub const MAX_FILE_BYTES: u64 = 1 << 20;
const INITIAL_BUFFER_BYTES: usize = 8192;

/// How many characters of a misspelt word are compared with the candidates.
const MAX_COMPARED_CHARS: usize = 100;
/// A candidate is suggested only if its Jaro-Winkler similarity to the word is above this. The
/// scale is from 0 to 1.
const SIMILARITY_THRESHOLD: f64 = 0.82;

/// An error in a particular file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileError {
    pub path: PathBuf,
    /// The line number, counted from 1. `None` if the error is not tied to a line.
    pub line: Option<usize>,
    pub message: String,
    /// What the user can do about the error, if we know.
    pub fix: Option<String>,
}

impl FileError {
    pub fn new(path: &Path, line: Option<usize>, message: impl Into<String>) -> Self {
        Self {
            path: path.to_owned(),
            line,
            message: message.into(),
            fix: None,
        }
    }

    /// Sets the advice on how to fix the error.
    #[must_use]
    pub fn with_fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }
}

impl From<FileError> for UserError {
    fn from(error: FileError) -> Self {
        let path = error.path.display();
        let what = match error.line {
            Some(line) => format!("{path}:{line}: {}", error.message),
            None => format!("{path}: {}", error.message),
        };
        Self {
            kind: UserErrorKind::Ordinary,
            what,
            fix: error.fix,
        }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        UserError::from(self.clone()).fmt(f)
    }
}

/// Opens a file for reading, and fails if it is not a regular file. Opening a named pipe could
/// block for ever.
pub fn open_regular_file(path: &Path) -> io::Result<File> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    File::open(path)
}

/// Wraps a reader so that it removes a byte order mark, and converts UTF-16 that has such a mark to
/// UTF-8. All other bytes pass through unchanged, even if they are not valid UTF-8.
pub fn decoding_reader(source: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source)
}

/// Reads a text file of at most [`MAX_FILE_BYTES`], and converts every line ending to `\n`.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    read_text_up_to(path, MAX_FILE_BYTES)
}

/// Reads a text file, and converts every line ending to `\n`. Fails if the decoded text is longer
/// than `max_bytes`.
pub fn read_text_up_to(path: &Path, max_bytes: u64) -> Result<String, FileError> {
    // Reading one byte past the limit shows whether the file exceeds it.
    let bytes = read_decoded_prefix(path, max_bytes + 1)
        .map_err(|error| FileError::new(path, None, format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > max_bytes {
        let message = format!("is larger than the limit of {} MiB", max_bytes >> 20);
        return Err(FileError::new(path, None, message));
    }

    let text = String::from_utf8(bytes).map_err(|error| {
        let valid_prefix = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + memchr::memchr_iter(b'\n', valid_prefix).count();
        FileError::new(path, Some(line), "is not UTF-8 text").with_fix("save it as UTF-8")
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Returns up to `length` bytes from the start of a file, as [`decoding_reader`] decodes it.
fn read_decoded_prefix(path: &Path, length: u64) -> io::Result<Vec<u8>> {
    let file = open_regular_file(path)?;
    let mut bytes = Vec::with_capacity(INITIAL_BUFFER_BYTES);
    decoding_reader(file).take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Returns the candidate that a misspelt word most likely means, ignoring case. Returns `None` if
/// no candidate is similar enough. Of equally similar candidates, the last wins.
pub fn closest_match<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let word: String = word
        .chars()
        .take(MAX_COMPARED_CHARS)
        .flat_map(char::to_lowercase)
        .collect();

    let mut best_candidate = None;
    let mut best_similarity = 0.0;
    for candidate in candidates {
        let similarity = strsim::jaro_winkler(&word, &candidate.to_lowercase());
        if similarity > SIMILARITY_THRESHOLD && similarity >= best_similarity {
            best_candidate = Some(candidate);
            best_similarity = similarity;
        }
    }
    best_candidate
}

/// Returns advice for an unknown word: "did you mean …?" if a candidate is similar to it, and
/// otherwise a list of all the candidates.
pub fn spelling_suggestion(word: &str, candidates: &[&str]) -> String {
    match closest_match(word, candidates.iter().copied()) {
        Some(candidate) => format!("did you mean `{candidate}`?"),
        None => format!("use one of: {}", candidates.join(", ")),
    }
}
