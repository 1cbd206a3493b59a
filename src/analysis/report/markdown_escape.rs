//! Pieces of Markdown in which outside text stays text.

use crate::base::text::{one_line, printable};

/// Text that stays text in a heading, a list or a table cell, and links, mentions or embeds nothing.
pub(super) fn escape_inline(text: &str) -> String {
    let mut escaped = String::new();
    for c in one_line(text).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '!' | '$' => escaped.extend(['\\', c]),
            // GitHub makes links of these even when they are escaped.
            '@' | '#' => escaped.extend([c, '\u{200b}']),
            '/' if escaped.ends_with(':') => escaped.push_str("\u{200b}/"),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A code block whose fence is longer than any run of backticks inside.
pub(super) fn code_block(language: &str, text: &str) -> String {
    let text = printable(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest + 1).max(3));
    format!("{fence}{language}\n{text}\n{fence}")
}

pub(super) fn markdown_table(head: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| {
        format!(
            "| {} |",
            cells
                .iter()
                .map(|cell| escape_inline(cell))
                .collect::<Vec<_>>()
                .join(" | ")
        )
    };
    let top = [
        line(head.iter().map(ToString::to_string).collect()),
        format!("|{}", "---|".repeat(head.len())),
    ];
    top.into_iter()
        .chain(rows.into_iter().map(line))
        .collect::<Vec<_>>()
        .join("\n")
}
