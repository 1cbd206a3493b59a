//! Writing to the terminal or a pipe. Colour is dropped where it does not belong, and a closed
//! pipe is not an error.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};

use crate::problem::Problem;
use crate::text::printable;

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

/// A line of the result, on stdout.
pub fn print(line: impl Display) {
    let _ = writeln!(anstream::stdout().lock(), "{line}");
}

/// A line of progress or advice, on stderr.
pub fn tell(line: impl Display) {
    let _ = writeln!(anstream::stderr().lock(), "{line}");
}

pub fn print_json(document: &impl serde::Serialize) {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    let _ = serde_json::to_writer_pretty(&mut out, document);
    let _ = writeln!(out);
}

pub fn complain(problem: &Problem) {
    tell(format!("{} {}", paint(BAD, "error:"), printable(&problem.to_string())));
}

/// Something that the user should know, on stderr.
pub fn note(text: &str) {
    tell(format!("{} {}", paint(CAUTION, "note:"), printable(text)));
}
