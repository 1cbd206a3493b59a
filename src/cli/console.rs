//! Writing to the terminal or a pipe. Colour is dropped where it does not belong.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::sync::{LazyLock, OnceLock};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use crate::base::error::{Result, UserError};
use crate::base::output::StandardStream;
use crate::base::text::printable;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

/// Styles text, first removing any escapes of its own.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", printable(&text.to_string()))
}

/// Why some of the result could not be written.
static LOSS: OnceLock<UserError> = OnceLock::new();

/// Fails if some of the result was lost. A reader that has closed its pipe has had all that it wants.
pub fn check_stdout_written() -> Result<()> {
    LOSS.get().cloned().map_or(Ok(()), Err)
}

pub fn has_colour(stream: StandardStream) -> bool {
    static CHOICES: LazyLock<[ColorChoice; 2]> = LazyLock::new(|| {
        [
            AutoStream::choice(&std::io::stdout()),
            AutoStream::choice(&std::io::stderr()),
        ]
    });
    CHOICES[stream as usize] != ColorChoice::Never
}

fn line_for(stream: StandardStream, text: impl Display) -> String {
    let line = format!("{text}\n");
    if has_colour(stream) {
        line
    } else {
        anstream::adapter::strip_str(&line).to_string()
    }
}

/// A part of the result, on stdout, as it is.
pub fn print_bytes(bytes: &[u8]) {
    if let Some(error) = StandardStream::Stdout
        .write_all(bytes)
        .err()
        .filter(|error| error.kind() != ErrorKind::BrokenPipe)
    {
        let problem = UserError::from_error(&error).with_context("cannot write the output");
        let _ = LOSS.set(problem.with_fix("free some space, or send it somewhere else"));
    }
}

/// A line of the result, on stdout.
pub fn print(line: impl Display) {
    print_bytes(line_for(StandardStream::Stdout, line).as_bytes());
}

/// A line of progress or advice, on stderr.
pub fn print_stderr(line: impl Display) {
    let _ = StandardStream::Stderr.write_all(line_for(StandardStream::Stderr, line).as_bytes());
}

pub fn print_json(document: &impl serde::Serialize) {
    print_bytes((serde_json::to_string_pretty(document).unwrap_or_default() + "\n").as_bytes());
}

pub fn print_error(problem: &UserError) {
    print_stderr(format!(
        "{} {}",
        paint(BAD, "error:"),
        printable(&problem.to_string())
    ));
}

/// Something that the user should know, on stderr.
pub fn print_note(text: &str) {
    print_stderr(format!("{} {}", paint(CAUTION, "note:"), printable(text)));
}
