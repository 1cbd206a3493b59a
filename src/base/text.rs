//! Text from users, agents and logs, made safe to show.

use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Removes escape sequences, control characters and direction overrides. Newlines stay, and tabs
/// become spaces.
pub fn printable(text: &str) -> String {
    let hostile = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(hostile) {
        return text.to_owned();
    }
    // Line by line, so that an unterminated sequence cannot swallow the rest.
    let lines: Vec<String> = text
        .split('\n')
        .map(|line| strip_ansi_escapes::strip_str(line.replace('\t', "    ")))
        .collect();
    lines.join("\n").replace(hostile, "")
}

/// [`printable`], with every run of white space folded to one space.
pub fn one_line(text: &str) -> String {
    printable(text)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// Cuts to a display width, between graphemes, ending in `…` if anything was cut.
pub fn truncate_to_width(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |grapheme: &&str| {
        used += grapheme.width();
        used < width
    };
    let kept: String = text.graphemes(true).take_while(fits).collect();
    if width == 0 { kept } else { kept + "…" }
}

/// One safe line of at most `width` columns.
pub fn excerpt(text: &str, width: usize) -> String {
    truncate_to_width(&one_line(text), width)
}

/// `1 run`, `2 runs`.
pub fn pluralize(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `1.2s`, `3m05s`.
pub fn format_duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..60 => format!("{:.1}s", duration.as_secs_f64()),
        seconds => format!("{}m{:02}s", seconds / 60, seconds % 60),
    }
}

/// Such as `$1.10`. A ceiling is never shown as less than it is, nor as more for a float's last digit.
pub fn dollars_rounded_up(dollars: f64) -> String {
    format!("${:.2}", (dollars * 100.0 - 1e-9).ceil() / 100.0)
}

/// One word of a POSIX shell command.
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
    fn whole_escape_sequences_go_and_tabs_stay_visible() {
        assert_eq!(
            printable("\x1b[31mred\x1b[0m\ta\r\n\x1b]0;title\x07b\u{202e}"),
            "red    a\nb"
        );
        assert_eq!(printable("\x1b]never ends\nnext"), "\nnext");
    }

    #[test]
    fn a_ceiling_is_rounded_up_to_the_cent_and_no_further() {
        assert_eq!([1.1, 1.101].map(dollars_rounded_up), ["$1.10", "$1.11"]);
    }

    #[test]
    fn clipping_counts_columns_and_keeps_graphemes_whole() {
        assert_eq!(truncate_to_width("日本語です", 6), "日本…");
        assert_eq!(truncate_to_width("a👩‍👩‍👧b c", 4), "a👩‍👩‍👧…");
        assert_eq!(truncate_to_width("fits", 4), "fits");
        assert_eq!(truncate_to_width("fits", 0), "");
    }
}
