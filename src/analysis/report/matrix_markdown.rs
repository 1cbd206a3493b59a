//! Writes the capability matrix, which says how much Beacon captures of each agent, as Markdown.

use super::markdown_escape::{escape_inline, markdown_table};
use super::matrix::CapabilityMatrix;
use super::matrix_view::{MatrixAgentView, MatrixView};

impl CapabilityMatrix {
    /// Returns a Markdown document with a title and a table for each agent.
    pub fn to_markdown(&self) -> String {
        let view = MatrixView::new(self);
        let mut blocks = vec![format!("## {}", escape_inline(&view.title()))];
        blocks.extend(view.agent_tables().map(|table| render_agent_table(&table)));
        let legend = view.legend().into_iter();
        let items: Vec<String> = legend
            .map(|line| format!("- {}", escape_inline(&line)))
            .collect();
        blocks.push(items.join("\n"));
        blocks.join("\n\n") + "\n"
    }
}

fn render_agent_table(table: &MatrixAgentView<'_>) -> String {
    let modes: Vec<String> = table
        .columns
        .iter()
        .map(|column| column.mode.to_string())
        .collect();
    let mut header = vec![table.title.as_str()];
    header.extend(modes.iter().map(String::as_str));
    header.push("Why");

    let rows = table.rows().into_iter().map(|row| {
        let mut cells = vec![row.capability.to_string()];
        cells.extend(row.cells.iter().map(|cell| cell.label()));
        let mut notes = row.causes();
        notes.extend(row.progress_note());
        cells.push(notes.join(", "));
        cells
    });
    markdown_table(&header, rows)
}
