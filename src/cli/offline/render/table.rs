//! Prints rows of styled text as a table with aligned columns.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::base::text::{excerpt, one_line};
use crate::cli::console::{paint, print};

const COLUMN_SEPARATOR: &str = "  ";

/// Text that is cut to less than this says nothing.
const MIN_LAST_COLUMN_WIDTH: usize = 20;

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

/// Like [`print_table`], but on a terminal it shortens the last column to fit, or leaves that column
/// out if there is no room.
pub fn print_table_within_width(rows: &[TerminalTableRow]) {
    let Some((_height, terminal_width)) = console::Term::stdout().size_checked() else {
        return print_table("", rows);
    };
    let widths = column_widths(rows);
    let other_columns = widths.iter().rev().skip(1);
    let used_width: usize = other_columns
        .map(|width| width + COLUMN_SEPARATOR.len())
        .sum();
    let mut last_width = usize::from(terminal_width).saturating_sub(used_width);
    if last_width < MIN_LAST_COLUMN_WIDTH {
        last_width = 0;
    }

    let mut rows = rows.to_vec();
    for (_, text) in rows.iter_mut().filter_map(|row| row.last_mut()) {
        *text = excerpt(text, last_width);
    }
    print_table("", &rows);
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
