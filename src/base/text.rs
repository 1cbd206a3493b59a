//! Formats text for display, and makes text from users, agents and logs safe for a terminal.

use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// An amount in cents that is small enough to be only a floating-point rounding error.
const ROUNDING_TOLERANCE_CENTS: f64 = 1e-9;

/// Removes escape sequences, control characters and text direction overrides. Newlines are kept,
/// and each tab becomes four spaces.
pub fn printable(text: &str) -> String {
    if !text.contains(is_unsafe_to_print) {
        return text.to_owned();
    }

    // Each line is cleaned separately, so that an unterminated sequence cannot swallow the rest.
    let lines: Vec<String> = text
        .split('\n')
        .map(|line| strip_ansi_escapes::strip_str(line.replace('\t', "    ")))
        .collect();
    lines.join("\n").replace(is_unsafe_to_print, "")
}

/// Returns whether a character could control a terminal or reorder the text around it.
fn is_unsafe_to_print(character: char) -> bool {
    let is_direction_override =
        matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_direction_override || (character.is_control() && character != '\n')
}

/// Returns the [`printable`] form of the text, trimmed, with each run of white space replaced by
/// one space.
pub fn one_line(text: &str) -> String {
    printable(text)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// Shortens text to at most `width` terminal columns without splitting a grapheme. The result ends
/// in `…` if anything was removed, unless `width` is zero.
pub fn truncate_to_width(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    if width == 0 {
        return String::new();
    }

    let mut truncated = String::new();
    let mut used_columns = 0;
    for grapheme in text.graphemes(true) {
        used_columns += grapheme.width();
        // The last column is reserved for the ellipsis.
        if used_columns >= width {
            break;
        }
        truncated.push_str(grapheme);
    }
    truncated.push('…');
    truncated
}

/// Returns the start of the text as one printable line of at most `width` terminal columns.
pub fn excerpt(text: &str, width: usize) -> String {
    truncate_to_width(&one_line(text), width)
}

/// Formats a count with its noun, such as `1 run` or `2 runs`. The plural is always formed by
/// adding `s`.
pub fn pluralize(count: usize, noun: &str) -> String {
    let suffix = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{suffix}")
}

/// Joins the first `limit` names with commas, and counts the others, as in `a, b and 3 more`.
pub fn list_first(names: &[String], limit: usize) -> String {
    match names.split_at_checked(limit) {
        Some((listed, others)) if !others.is_empty() => {
            format!("{} and {} more", listed.join(", "), others.len())
        }
        _ => names.join(", "),
    }
}

/// Formats a duration such as `1.2s`, or from one minute up, such as `3m05s`.
pub fn format_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    if seconds < 60 {
        format!("{:.1}s", duration.as_secs_f64())
    } else {
        format!("{}m{:02}s", seconds / 60, seconds % 60)
    }
}

/// Formats an amount such as `$1.10`, rounded up to the cent so that a maximum cost is never
/// understated. A floating-point error in the last digit does not add a cent.
pub fn dollars_rounded_up(dollars: f64) -> String {
    let cents = (dollars * 100.0 - ROUNDING_TOLERANCE_CENTS).ceil();
    format!("${:.2}", cents / 100.0)
}

/// Quotes text as one word of a POSIX shell command. NUL characters cannot be quoted, and are
/// removed.
pub fn shell_quote(text: &str) -> String {
    let text = text.replace('\0', "");
    shlex::try_quote(&text)
        .map(String::from)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_removed_and_tabs_become_spaces() {
        assert_eq!(
            printable("\x1b[31mred\x1b[0m\ta\r\n\x1b]0;title\x07b\u{202e}"),
            "red    a\nb"
        );
        assert_eq!(printable("\x1b]never ends\nnext"), "\nnext");
    }

    #[test]
    fn a_cost_is_rounded_up_to_the_cent_and_no_further() {
        assert_eq!([1.1, 1.101].map(dollars_rounded_up), ["$1.10", "$1.11"]);
    }

    #[test]
    fn truncation_counts_columns_and_keeps_graphemes_whole() {
        assert_eq!(truncate_to_width("日本語です", 6), "日本…");
        assert_eq!(truncate_to_width("a👩‍👩‍👧b c", 4), "a👩‍👩‍👧…");
        assert_eq!(truncate_to_width("fits", 4), "fits");
        assert_eq!(truncate_to_width("fits", 0), "");
    }
}
