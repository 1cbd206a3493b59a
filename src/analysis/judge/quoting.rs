//! Makes values from a run short and printable, so that a finding (an entry of the run's verdict)
//! can show them.

use crate::base::text::truncate_to_width;

/// A value is cut to this many characters before it is escaped.
pub const MAX_ESCAPED_CHARS: usize = 400;

/// The most terminal columns that a quoted value takes, not counting the quotes.
const MAX_QUOTE_WIDTH: usize = 120;

/// Returns `text` in double quotes, escaped and shortened so that it fits into a sentence.
pub fn quote(text: &str) -> String {
    let shortened = truncate_to_width(&escape_control_chars(text), MAX_QUOTE_WIDTH);
    format!("\"{shortened}\"")
}

/// Returns the first [`MAX_ESCAPED_CHARS`] characters of `text`, with line breaks and other control
/// characters written as escapes, so that a difference in them is visible.
pub fn escape_control_chars(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars().take(MAX_ESCAPED_CHARS) {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
