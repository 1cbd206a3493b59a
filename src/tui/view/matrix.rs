//! What Beacon captures of each agent, with the causes of the selected cell under it.

use ratatui::layout::Rect;
use strum::VariantArray;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, split_off_top};
use crate::analysis::report::matrix::{CapabilityMatrix, CapabilityMatrixCell};
use crate::store::capability::{CaptureCapability, CaptureLevel};
use crate::store::history::run_name;
use crate::tui::state::{DashboardState, MatrixScreenState};
use crate::tui::styling::{StyleRole, StyledLine};

/// The width of the capabilities' names.
const LABEL: usize = 10;
/// The width of a column with whole words, and the least of one with short ones.
const WIDE: usize = 11;
const NARROW: usize = 5;
/// How many lines the selected cell is sure of.
const DETAIL: u16 = 3;

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let (state, grid) = (canvas.state, &canvas.state.matrix);
    let title = StyledLine::new(
        StyleRole::Muted,
        grid.loaded_matrix()
            .map(CapabilityMatrix::title)
            .unwrap_or_default(),
    );
    let mut inside = canvas.draw_pane(area, PaneBorder::new("Matrix", true).with_subtitle(title));
    let Some(matrix) =
        canvas.loaded_or_draw_placeholder(inside, &grid.matrix, "Reading the saved runs…")
    else {
        return;
    };

    let room = usize::from(inside.width).saturating_sub(LABEL);
    let width = (room / matrix.columns().len().max(1)).clamp(NARROW, WIDE);
    let fitting = (room / width).max(1);
    let first = (grid.column + 1).saturating_sub(fitting);
    let columns: Vec<(usize, &[CapabilityMatrixCell])> = matrix
        .columns()
        .enumerate()
        .skip(first)
        .take(fitting)
        .collect();
    let heads: Vec<&CapabilityMatrixCell> = columns
        .iter()
        .filter_map(|(_, cells)| cells.first())
        .collect();
    canvas.draw_rows(split_off_top(&mut inside, 2), head(&heads, width));

    let rows = CaptureCapability::VARIANTS
        .len()
        .min(inside.height.saturating_sub(DETAIL).max(1).into());
    let list = ListWidget {
        highlight_width: 0,
        ..ListWidget::new(&grid.row, CaptureCapability::VARIANTS.len(), true)
    };
    canvas.draw_list(split_off_top(&mut inside, rows), &list, |index| {
        vec![row(grid, &columns, index, width)]
    });
    if inside.height > DETAIL {
        split_off_top(&mut inside, 1);
    }
    canvas.draw_wrapped(
        inside,
        &grid
            .selected()
            .map(|cell| detail(state, cell))
            .unwrap_or_default(),
    );
}

fn head(columns: &[&CapabilityMatrixCell], width: usize) -> [StyledLine; 2] {
    let agents = columns.chunk_by(|a, b| a.agent == b.agent).map(|own| {
        StyledLine::new(StyleRole::Strong, own[0].agent).fit_to_width(width * own.len())
    });
    let paths = columns.iter().map(|cell| {
        let name = cell.via.to_string();
        StyledLine::new(
            StyleRole::Muted,
            if name.len() < width {
                &name
            } else {
                &name[..3]
            },
        )
        .fit_to_width(width)
    });
    [
        agents.fold(
            StyledLine::default().append_spaces(LABEL),
            StyledLine::concat,
        ),
        paths.fold(
            StyledLine::default().append_spaces(LABEL),
            StyledLine::concat,
        ),
    ]
}

fn row(
    grid: &MatrixScreenState,
    columns: &[(usize, &[CapabilityMatrixCell])],
    index: usize,
    width: usize,
) -> StyledLine {
    let cells = columns.iter().filter_map(|(column, cells)| {
        let cell = cells.get(index)?;
        let is_selected = (*column, index) == (grid.column, grid.row.index);
        let word = if width == WIDE {
            cell.status.to_string()
        } else {
            short(cell.status).to_owned()
        };
        Some(
            StyledLine::new(
                if is_selected {
                    StyleRole::Selection
                } else {
                    role(cell)
                },
                word,
            )
            .fit_to_width(width),
        )
    });
    cells.fold(
        StyledLine::new(StyleRole::Text, CaptureCapability::VARIANTS[index]).fit_to_width(LABEL),
        StyledLine::concat,
    )
}

fn short(status: CaptureLevel) -> &'static str {
    match status {
        CaptureLevel::Whole => "yes",
        CaptureLevel::Partly => "part",
        CaptureLevel::Missing => "no",
        CaptureLevel::NotSent => "n/s",
        CaptureLevel::NotTested => "·",
    }
}

fn role(cell: &CapabilityMatrixCell) -> StyleRole {
    match cell.status {
        _ if !cell.failures.is_empty() => StyleRole::Fail,
        CaptureLevel::Whole => StyleRole::Pass,
        CaptureLevel::Partly => StyleRole::Warn,
        CaptureLevel::Missing => StyleRole::Fail,
        CaptureLevel::NotSent | CaptureLevel::NotTested => StyleRole::Muted,
    }
}

fn detail(state: &DashboardState, cell: &CapabilityMatrixCell) -> Vec<StyledLine> {
    let status = if cell.status == CaptureLevel::NotSent {
        "not sent by the agent".to_owned()
    } else {
        cell.status.to_string()
    };
    let run = cell
        .run
        .as_deref()
        .map(|run| format!("  {}", run_name(run)))
        .unwrap_or_default();
    let head = StyledLine::new(
        StyleRole::Strong,
        format!("{} via {}, {}: ", cell.agent, cell.via, cell.capability),
    );
    let failures = cell
        .failures
        .iter()
        .map(|check| StyledLine::new(StyleRole::Fail, "FAIL ").append(StyleRole::Text, check));
    let gaps = cell.gaps.iter().map(|id| {
        let gap = state.picker.suite().and_then(|suite| {
            suite
                .gaps_and_mappings
                .gaps
                .iter()
                .find(|gap| gap.id == *id)
        });
        StyledLine::new(StyleRole::Gap, id)
            .append_spaces(1)
            .append(StyleRole::Text, gap.map_or("", |gap| &gap.reason))
    });
    [head
        .append(role(cell), status)
        .append(StyleRole::Muted, run)]
    .into_iter()
    .chain(failures)
    .chain(gaps)
    .collect()
}
