//! Prints rows of styled text as a table with aligned columns.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::base::text::one_line;
use crate::cli::console::{paint, print};

const COLUMN_SEPARATOR: &str = "  ";

/// The style and the text of each cell in one row.
pub type TerminalTableRow = Vec<(Style, String)>;

/// Prints `rows`, each after `indent`. Rows may differ in length, and a cell takes one line.
pub fn print_table(indent: &str, rows: &[TerminalTableRow]) {
    let widths = column_widths(rows);
    let lines: Vec<String> = rows
        .iter()
        .map(|row| format!("{indent}{}", format_row(row, &widths)))
        .collect();
    print(lines.join("\n"));
}

/// Returns the display width of the widest cell in each column.
fn column_widths(rows: &[TerminalTableRow]) -> Vec<usize> {
    let column_count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut widths = vec![0; column_count];
    for row in rows {
        for (width, (_, text)) in widths.iter_mut().zip(row) {
            *width = one_line(text).width().max(*width);
        }
    }
    widths
}

fn format_row(row: &TerminalTableRow, widths: &[usize]) -> String {
    let mut cells = Vec::new();
    for ((style, text), width) in row.iter().zip(widths) {
        let text = one_line(text);
        let padding = " ".repeat(width - text.width());
        // An empty cell gets no escape sequences, so that it can be trimmed from the line's end.
        if text.is_empty() {
            cells.push(padding);
        } else {
            cells.push(paint(*style, text) + &padding);
        }
    }
    cells.join(COLUMN_SEPARATOR).trim_end().to_owned()
}
