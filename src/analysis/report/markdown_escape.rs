//! Builds pieces of Markdown from untrusted text, such as an agent's output, so that the text is
//! shown as it is and never read as markup.

use crate::base::text::{one_line, printable};

/// An invisible character that stops GitHub from recognising a mention, an issue number or a URL.
const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// The fewest backticks that open a code block.
const MIN_FENCE_LENGTH: usize = 3;

/// Returns `text` on one line, escaped for a heading, a list item or a table cell. The result
/// links to nothing, mentions no one and embeds nothing.
pub(super) fn escape_inline(text: &str) -> String {
    let mut escaped = String::new();
    for character in one_line(text).chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '!' | '$' => {
                escaped.extend(['\\', character]);
            }
            // GitHub makes links of these even when they are escaped with a backslash.
            '@' | '#' => escaped.extend([character, ZERO_WIDTH_SPACE]),
            '/' if escaped.ends_with(':') => escaped.extend([ZERO_WIDTH_SPACE, character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Returns a fenced code block. The fence is longer than any run of backticks in `text`, so the
/// text cannot close the block.
pub(super) fn code_block(language: &str, text: &str) -> String {
    let text = printable(text);
    let fence = "`".repeat((longest_backtick_run(&text) + 1).max(MIN_FENCE_LENGTH));
    format!("{fence}{language}\n{text}\n{fence}")
}

/// Returns `text` on one line, as code that it cannot break out of.
pub(super) fn code_span(text: &str) -> String {
    let text = one_line(text);
    match longest_backtick_run(&text) {
        0 => format!("`{text}`"),
        length => {
            let fence = "`".repeat(length + 1);
            format!("{fence} {text} {fence}")
        }
    }
}

fn longest_backtick_run(text: &str) -> usize {
    let backtick_runs = text.split(|character| character != '`');
    backtick_runs.map(str::len).max().unwrap_or(0)
}

/// Returns a table in which every cell, including those of the header, is escaped.
pub(super) fn markdown_table(
    header: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let separator = format!("|{}", "---|".repeat(header.len()));
    let mut lines = vec![table_line(header), separator];
    lines.extend(rows.into_iter().map(|cells| table_line(&cells)));
    lines.join("\n")
}

fn table_line(cells: &[impl AsRef<str>]) -> String {
    let escaped: Vec<String> = cells
        .iter()
        .map(|cell| escape_inline(cell.as_ref()))
        .collect();
    format!("| {} |", escaped.join(" | "))
}
