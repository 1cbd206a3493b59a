//! Reading text files as people save them, and saying where one is wrong.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::base::error::UserError;

/// The largest file that a person writes: a scenario, a gap, a theme or the config.
pub const MAX_FILE_BYTES: u64 = 1 << 20;

/// Something wrong in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileError {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub message: String,
    pub fix: Option<String>,
}

impl FileError {
    pub fn new(path: &Path, line: Option<usize>, what: impl Into<String>) -> Self {
        Self {
            path: path.to_owned(),
            line,
            message: what.into(),
            fix: None,
        }
    }

    #[must_use]
    pub fn with_fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }
}

impl From<FileError> for UserError {
    fn from(flaw: FileError) -> Self {
        let line = flaw.line.map(|line| format!(":{line}")).unwrap_or_default();
        Self {
            what: format!("{}{line}: {}", flaw.path.display(), flaw.message),
            fix: flaw.fix,
        }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        UserError::from(self.clone()).fmt(f)
    }
}

/// Opens a regular file. Opening a named pipe would wait for ever.
pub fn open_regular_file(path: &Path) -> std::io::Result<File> {
    if path.metadata()?.is_file() {
        File::open(path)
    } else {
        Err(std::io::Error::other("not a regular file"))
    }
}

/// Reads bytes as UTF-8, or as UTF-16 after its byte order mark. Bytes that are not UTF-8 pass as they are.
pub fn decoding_reader(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// The text of a file, with `\n` for every line end.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    read_text_up_to(path, MAX_FILE_BYTES)
}

pub fn read_text_up_to(path: &Path, limit: u64) -> Result<String, FileError> {
    let mut bytes = Vec::with_capacity(8192);
    open_regular_file(path)
        .and_then(|file| {
            decoding_reader(file)
                .take(limit + 1)
                .read_to_end(&mut bytes)
        })
        .map_err(|error| FileError::new(path, None, format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > limit {
        return Err(FileError::new(
            path,
            None,
            format!("is larger than the limit of {} MiB", limit >> 20),
        ));
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + memchr::memchr_iter(b'\n', before).count();
        FileError::new(path, Some(line), "is not UTF-8 text").with_fix("save it as UTF-8")
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The candidate that a misspelt word most likely stands for.
pub fn closest_match<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let word: String = word
        .chars()
        .take(100)
        .flat_map(char::to_lowercase)
        .collect();
    let scored = candidates
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&word, &name.to_lowercase()), name));
    scored
        .filter(|(score, _)| *score > 0.82)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// "did you mean …?" where a candidate is close, else all of them.
pub fn spelling_suggestion(word: &str, candidates: &[&str]) -> String {
    match closest_match(word, candidates.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("use one of: {}", candidates.join(", ")),
    }
}
