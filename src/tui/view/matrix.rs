//! Draws the Matrix screen, which shows how much Beacon captures of each agent.
//!
//! Each row is a capability, which is a kind of activity that Beacon should log, such as prompts or
//! commands. Each column is one agent in one collection mode (how Beacon collects: `ci`, `user` or
//! `system`). The details of the selected cell go under the table.

use std::collections::BTreeSet;

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, saturating_u16, split_off_top};
use crate::analysis::report::{MatrixCellCause, MatrixCellView, MatrixColumnView, MatrixView};
use crate::base::text::pluralize;
use crate::tui::state::{DashboardState, MatrixScreenState};
use crate::tui::styling::{StyleRole, StyledLine};

/// The width of the capability names at the left.
const ROW_LABEL_WIDTH: usize = 10;
/// The least width of a column with full labels. A narrower column has short labels.
const FULL_COLUMN_WIDTH: usize = 11;
const MAX_COLUMN_WIDTH: usize = 13;
const MIN_COLUMN_WIDTH: usize = 6;
/// The number of letters to which a collection mode is cut if its name does not fit.
const SHORT_MODE_LENGTH: usize = 3;
/// The header has one line for the agents and one for the collection modes.
const HEADER_HEIGHT: usize = 2;
/// The number of lines that are kept for the details of the selected cell.
const MIN_DETAIL_HEIGHT: u16 = 3;
/// The labels are explained under the details if this many rows are left below the table.
const MIN_HEIGHT_FOR_FULL_LEGEND: usize = 16;

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let screen = &state.matrix;

    let title = screen
        .loaded_matrix()
        .map(|matrix| MatrixView::new(matrix).title());
    let subtitle = StyledLine::new(StyleRole::Muted, title.unwrap_or_default());
    let border = PaneBorder::new("Matrix", true).with_subtitle(subtitle);
    let mut inside = canvas.draw_pane(area, border);
    let Some(matrix) =
        canvas.loaded_or_draw_placeholder(inside, &screen.matrix, "Reading the saved runs…")
    else {
        return;
    };

    let columns = VisibleMatrixColumns::fit(MatrixView::new(matrix), screen.column, inside.width);
    let view = MatrixView::new(matrix);
    let row_count = MatrixView::ROWS.len();
    let has_full_legend =
        usize::from(inside.height) >= HEADER_HEIGHT + row_count + MIN_HEIGHT_FOR_FULL_LEGEND;
    let legend = columns.legend_lines(view, inside.width.into(), has_full_legend);
    let header = [columns.agent_header(view), columns.mode_header()];
    canvas.draw_rows(split_off_top(&mut inside, HEADER_HEIGHT), header);

    let reserved_height = MIN_DETAIL_HEIGHT + saturating_u16(legend.len());
    let available_height = inside.height.saturating_sub(reserved_height).max(1);
    let table_area = split_off_top(&mut inside, row_count.min(available_height.into()));
    let list = ListWidget {
        // Only the selected cell is highlighted, and not its whole row.
        highlight_width: 0,
        ..ListWidget::new(&screen.row, row_count, true)
    };
    canvas.draw_list(table_area, &list, |row_index| {
        vec![columns.row(screen, row_index)]
    });

    canvas.draw_rows(split_off_top(&mut inside, legend.len()), legend);

    // A blank line separates the table from the details if there is room for one.
    if inside.height > MIN_DETAIL_HEIGHT {
        split_off_top(&mut inside, 1);
    }
    let mut details = match screen.selected_cell() {
        Some(cell) => cell_details(state, MatrixCellView::new(cell)),
        None => Vec::new(),
    };
    if has_full_legend {
        details.push(StyledLine::default());
        let legend = view.legend().into_iter();
        details.extend(legend.map(|line| StyledLine::new(StyleRole::Muted, line)));
    }
    canvas.draw_wrapped(inside, &details);
}

/// The adjacent columns of the matrix that fit on the screen.
struct VisibleMatrixColumns<'a> {
    columns: Vec<MatrixColumnView<'a>>,
    /// The number of columns that are scrolled out of view at the left.
    hidden_at_left: usize,
    column_width: usize,
}

impl<'a> VisibleMatrixColumns<'a> {
    /// Chooses the width of the columns, and scrolls just far enough to show the selected one.
    fn fit(view: MatrixView<'a>, selected_column: usize, pane_width: u16) -> Self {
        let available_width = usize::from(pane_width).saturating_sub(ROW_LABEL_WIDTH);
        let even_share = available_width / view.columns().len().max(1);
        let column_width = even_share.clamp(MIN_COLUMN_WIDTH, MAX_COLUMN_WIDTH);
        let visible_count = (available_width / column_width).max(1);
        let all_columns: Vec<MatrixColumnView<'a>> = view.columns().collect();
        let agent_at = |index: usize| all_columns.get(index).map(|column| column.agent);
        let splits_an_agent = |index: usize| {
            index > 0 && agent_at(index).is_some() && agent_at(index - 1) == agent_at(index)
        };

        // An agent's columns are shown together where that can be done, so that its name has room.
        let mut wanted_end = selected_column + 1;
        while splits_an_agent(wanted_end) {
            wanted_end += 1;
        }
        let mut hidden_at_left = wanted_end
            .saturating_sub(visible_count)
            .min(selected_column);
        while hidden_at_left < selected_column && splits_an_agent(hidden_at_left) {
            hidden_at_left += 1;
        }
        let mut end = hidden_at_left + visible_count;
        while end > wanted_end && splits_an_agent(end) {
            end -= 1;
        }
        Self {
            columns: all_columns
                .into_iter()
                .take(end)
                .skip(hidden_at_left)
                .collect(),
            hidden_at_left,
            column_width,
        }
    }

    /// Returns what the short labels and the mark of a shipped result mean, and how many columns are out
    /// of view. The mark is left to the full legend if the screen has one.
    fn legend_lines(
        &self,
        view: MatrixView<'a>,
        width: usize,
        has_full_legend: bool,
    ) -> Vec<StyledLine> {
        let rows = 0..MatrixView::ROWS.len();
        let cells: Vec<MatrixCellView<'_>> = view
            .columns()
            .flat_map(|column| rows.clone().filter_map(move |row| column.cell(row)))
            .collect();

        let mut parts = BTreeSet::new();
        if self.column_width < FULL_COLUMN_WIDTH {
            for cell in &cells {
                let part = format!("{} = {}", cell.short_label(), cell.label());
                parts.insert(part.replace('*', ""));
            }
        }
        let mut texts = Vec::new();
        if !has_full_legend && cells.iter().any(|cell| cell.is_shipped()) {
            texts.push("* = shipped result, not tested with your build".to_owned());
        }
        let hidden_count = view.columns().len() - self.columns.len();
        if hidden_count > 0 {
            texts.push(format!("← → {}", pluralize(hidden_count, "more column")));
        }
        let mut lines = Vec::new();
        for text in [Vec::from_iter(parts).join(", "), texts.join(".  ")] {
            if !text.is_empty() {
                lines.extend(StyledLine::new(StyleRole::Muted, text).wrap(width));
            }
        }
        lines
    }

    /// Returns the line in which each agent's name spans all of that agent's columns. It has the version
    /// where that fits.
    fn agent_header(&self, view: MatrixView<'a>) -> StyledLine {
        let mut line = StyledLine::default().append_spaces(ROW_LABEL_WIDTH);
        for agent_columns in self
            .columns
            .chunk_by(|left, right| left.agent == right.agent)
        {
            let agent = agent_columns[0].agent;
            let width = self.column_width * agent_columns.len();
            let mut name = view.agent_with_version(agent);
            if name.len() >= width {
                name = agent.to_string();
            }
            line = line.concat(StyledLine::new(StyleRole::Strong, name).fit_to_width(width));
        }
        line
    }

    /// Returns the line with each column's collection mode.
    fn mode_header(&self) -> StyledLine {
        let mut line = StyledLine::default().append_spaces(ROW_LABEL_WIDTH);
        for column in &self.columns {
            let mut name = column.mode.to_string();
            // A name that fills the column exactly would touch the next one.
            if name.len() >= self.column_width {
                name.truncate(SHORT_MODE_LENGTH);
            }
            let title = StyledLine::new(StyleRole::Muted, name);
            line = line.concat(title.fit_to_width(self.column_width));
        }
        line
    }

    /// Returns the line with one capability's name and its cells.
    fn row(&self, screen: &MatrixScreenState, row_index: usize) -> StyledLine {
        let capability = MatrixView::ROWS[row_index];
        let mut line = StyledLine::new(StyleRole::Text, capability).fit_to_width(ROW_LABEL_WIDTH);
        for (column_index, column) in (self.hidden_at_left..).zip(&self.columns) {
            let Some(cell) = column.cell(row_index) else {
                continue;
            };
            let is_selected = column_index == screen.column && row_index == screen.row.index;
            let role = if is_selected {
                StyleRole::Selection
            } else {
                cell.tone().into()
            };
            let label = if self.column_width >= FULL_COLUMN_WIDTH {
                StyledLine::new(role, cell.label())
            } else {
                StyledLine::new(role, cell.short_label())
            };
            line = line.concat(label.fit_to_width(self.column_width));
        }
        line
    }
}

/// Returns a line that names the cell and its example run, and then a line for each reason why the
/// capability is not fully captured. A reason is a failed check, or a known gap (a confirmed fault
/// that does not fail a run).
fn cell_details(state: &DashboardState, cell: MatrixCellView<'_>) -> Vec<StyledLine> {
    let mut heading = StyledLine::new(StyleRole::Strong, cell.heading() + ": ")
        .append(cell.tone(), cell.long_label());
    if let Some(run_name) = cell.example_run_name() {
        heading = heading.append(StyleRole::Muted, format!("  {run_name}"));
    }

    let mut lines = vec![heading];
    lines.extend(
        cell.progress_note()
            .map(|note| StyledLine::new(StyleRole::Muted, note)),
    );
    for cause in cell.causes() {
        lines.push(match cause {
            MatrixCellCause::FailedCheck(check) => {
                StyledLine::new(cause.tone(), format_args!("{} ", cause.label()))
                    .append(StyleRole::Text, check)
            }
            MatrixCellCause::KnownGap(id) => StyledLine::new(cause.tone(), cause.label())
                .append_spaces(1)
                .append(StyleRole::Text, gap_reason(state, id).unwrap_or_default()),
        });
    }
    lines
}

/// Returns what goes wrong in a gap, or `None` if the loaded scenario suite has no such gap.
fn gap_reason<'a>(state: &'a DashboardState, gap_id: &str) -> Option<&'a str> {
    let gaps = &state.picker.loaded_suite()?.gaps_and_mappings.gaps;
    let gap = gaps.iter().find(|gap| gap.id == gap_id)?;
    Some(&gap.reason)
}
