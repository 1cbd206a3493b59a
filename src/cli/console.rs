//! Prints a command's output. Results go to stdout, and progress, notes and errors go to stderr.
//! Colours are removed for a stream that should not have them, such as a pipe.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::sync::{LazyLock, OnceLock};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use crate::base::error::{Result, UserError};
use crate::base::output::StandardStream;
use crate::base::text::printable;

pub const BOLD: Style = Style::new().bold();
/// The style for details of little importance.
pub const DIM: Style = Style::new().dimmed();
/// The style for a success.
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
/// The style for a failure or an error.
pub const BAD: Style = AnsiColor::Red.on_default().bold();
/// The style for a warning.
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
/// The style for a label that should stand out, and is neither good nor bad.
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

/// The first error that occurred while writing to stdout.
static STDOUT_ERROR: OnceLock<UserError> = OnceLock::new();

/// Returns `text` wrapped in the escape codes of a style. Any escape codes in `text` are removed
/// first, so painted text cannot be nested.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", printable(&text.to_string()))
}

/// Whether output to this stream keeps its colours. That depends on whether the stream is a
/// terminal, and on variables such as `NO_COLOR`.
pub fn has_colour(stream: StandardStream) -> bool {
    static STDOUT_CHOICE: LazyLock<ColorChoice> =
        LazyLock::new(|| AutoStream::choice(&std::io::stdout()));
    static STDERR_CHOICE: LazyLock<ColorChoice> =
        LazyLock::new(|| AutoStream::choice(&std::io::stderr()));

    let choice = match stream {
        StandardStream::Stdout => *STDOUT_CHOICE,
        StandardStream::Stderr => *STDERR_CHOICE,
    };
    choice != ColorChoice::Never
}

/// Returns `text` with a newline, and without colours unless the stream should have them.
fn format_line(stream: StandardStream, text: impl Display) -> String {
    let line = format!("{text}\n");
    if has_colour(stream) {
        line
    } else {
        anstream::adapter::strip_str(&line).to_string()
    }
}

/// Writes bytes to stdout unchanged. A failure is reported later, by [`check_stdout_written`].
pub fn print_bytes(bytes: &[u8]) {
    // A reader that has closed its pipe, such as `head`, has all the output that it wants.
    if let Err(error) = StandardStream::Stdout.write_all(bytes)
        && error.kind() != ErrorKind::BrokenPipe
    {
        STDOUT_ERROR.get_or_init(|| {
            UserError::from_error(&error)
                .with_context("cannot write the output")
                .with_fix("free some space, or send it somewhere else")
        });
    }
}

/// Fails if any output could not be written to stdout, for a reason other than a closed pipe.
pub fn check_stdout_written() -> Result<()> {
    match STDOUT_ERROR.get() {
        Some(error) => Err(error.clone()),
        None => Ok(()),
    }
}

/// Prints a line of the command's result on stdout.
pub fn print(line: impl Display) {
    print_bytes(format_line(StandardStream::Stdout, line).as_bytes());
}

/// Prints an indented JSON document on stdout.
pub fn print_json(document: &impl serde::Serialize) {
    let text = serde_json::to_string_pretty(document).unwrap_or_default() + "\n";
    print_bytes(text.as_bytes());
}

/// Prints a line of progress or advice on stderr. A failure to write it is ignored.
pub fn print_stderr(line: impl Display) {
    let line = format_line(StandardStream::Stderr, line);
    let _ = StandardStream::Stderr.write_all(line.as_bytes());
}

/// Prints an error and its suggested fix on stderr, after the label `error:`.
pub fn print_error(error: &UserError) {
    let message = printable(&error.to_string());
    print_stderr(format!("{} {message}", paint(BAD, "error:")));
}

/// Prints something that the user should know on stderr, after the label `note:`.
pub fn print_note(text: &str) {
    print_stderr(format!("{} {}", paint(CAUTION, "note:"), printable(text)));
}
