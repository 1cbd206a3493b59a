//! What Beacon captures of each agent, with the causes of the selected cell under it.

use ratatui::layout::Rect;
use strum::VariantArray;

use super::canvas::{Canvas, Chrome, List, cut_top};
use crate::analysis::report::matrix::{Cell, Matrix};
use crate::store::capability::{Capability, Captured};
use crate::store::history::name_of;
use crate::tui::look::{Role, Row};
use crate::tui::state::{Grid, State};

/// The width of the capabilities' names.
const LABEL: usize = 10;
/// The width of a column with whole words, and the least of one with short ones.
const WIDE: usize = 11;
const NARROW: usize = 5;
/// How many lines the selected cell is sure of.
const DETAIL: u16 = 3;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let (state, grid) = (canvas.state, &canvas.state.matrix);
    let title = Row::of(
        Role::Muted,
        grid.loaded().map(Matrix::title).unwrap_or_default(),
    );
    let mut inside = canvas.pane(area, Chrome::new("Matrix", true).about(title));
    let Some(matrix) = canvas.awaited(inside, &grid.matrix, "Reading the saved runs…") else {
        return;
    };

    let room = usize::from(inside.width).saturating_sub(LABEL);
    let width = (room / matrix.routes().len().max(1)).clamp(NARROW, WIDE);
    let fitting = (room / width).max(1);
    let first = (grid.column + 1).saturating_sub(fitting);
    let columns: Vec<(usize, &[Cell])> = matrix
        .routes()
        .enumerate()
        .skip(first)
        .take(fitting)
        .collect();
    let heads: Vec<&Cell> = columns
        .iter()
        .filter_map(|(_, cells)| cells.first())
        .collect();
    canvas.rows(cut_top(&mut inside, 2), head(&heads, width));

    let rows = Capability::VARIANTS
        .len()
        .min(inside.height.saturating_sub(DETAIL).max(1).into());
    let list = List {
        reach: 0,
        ..List::new(&grid.row, Capability::VARIANTS.len(), true)
    };
    canvas.list(cut_top(&mut inside, rows), &list, |index| {
        vec![row(grid, &columns, index, width)]
    });
    if inside.height > DETAIL {
        cut_top(&mut inside, 1);
    }
    canvas.wrapped(
        inside,
        &grid
            .selected()
            .map(|cell| detail(state, cell))
            .unwrap_or_default(),
    );
}

fn head(columns: &[&Cell], width: usize) -> [Row; 2] {
    let agents = columns
        .chunk_by(|a, b| a.agent == b.agent)
        .map(|own| Row::of(Role::Strong, own[0].agent).fit(width * own.len()));
    let paths = columns.iter().map(|cell| {
        let name = cell.via.to_string();
        Row::of(
            Role::Muted,
            if name.len() < width {
                &name
            } else {
                &name[..3]
            },
        )
        .fit(width)
    });
    [
        agents.fold(Row::default().gap(LABEL), Row::join),
        paths.fold(Row::default().gap(LABEL), Row::join),
    ]
}

fn row(grid: &Grid, columns: &[(usize, &[Cell])], index: usize, width: usize) -> Row {
    let cells = columns.iter().filter_map(|(column, cells)| {
        let cell = cells.get(index)?;
        let is_selected = (*column, index) == (grid.column, grid.row.index);
        let word = if width == WIDE {
            cell.status.to_string()
        } else {
            short(cell.status).to_owned()
        };
        Some(
            Row::of(
                if is_selected {
                    Role::Selection
                } else {
                    role(cell)
                },
                word,
            )
            .fit(width),
        )
    });
    cells.fold(
        Row::of(Role::Text, Capability::VARIANTS[index]).fit(LABEL),
        Row::join,
    )
}

fn short(status: Captured) -> &'static str {
    match status {
        Captured::Whole => "yes",
        Captured::Partly => "part",
        Captured::Missing => "no",
        Captured::NotSent => "n/s",
        Captured::NotTested => "·",
    }
}

fn role(cell: &Cell) -> Role {
    match cell.status {
        _ if !cell.failures.is_empty() => Role::Fail,
        Captured::Whole => Role::Pass,
        Captured::Partly => Role::Warn,
        Captured::Missing => Role::Fail,
        Captured::NotSent | Captured::NotTested => Role::Muted,
    }
}

fn detail(state: &State, cell: &Cell) -> Vec<Row> {
    let status = if cell.status == Captured::NotSent {
        "not sent by the agent".to_owned()
    } else {
        cell.status.to_string()
    };
    let run = cell
        .run
        .as_deref()
        .map(|run| format!("  {}", name_of(run)))
        .unwrap_or_default();
    let head = Row::of(
        Role::Strong,
        format!("{} via {}, {}: ", cell.agent, cell.via, cell.capability),
    );
    let failures = cell
        .failures
        .iter()
        .map(|check| Row::of(Role::Fail, "FAIL ").and(Role::Text, check));
    let gaps = cell.gaps.iter().map(|id| {
        let gap = state
            .picker
            .suite()
            .and_then(|suite| suite.standards.gaps.iter().find(|gap| gap.id == *id));
        Row::of(Role::Gap, id)
            .gap(1)
            .and(Role::Text, gap.map_or("", |gap| &gap.reason))
    });
    [head.and(role(cell), status).and(Role::Muted, run)]
        .into_iter()
        .chain(failures)
        .chain(gaps)
        .collect()
}
