//! What is shown of the capability matrix, which says how much Beacon captures of each agent.
//!
//! A row is a capability: a kind of activity, such as a command or a file edit. A column is an
//! agent in one collection mode (`--via`).
//!
//! The view chooses the title, and each cell's label, tone (good, bad and so on) and causes. It
//! offers the cells in two arrangements: one table for each agent, or the columns of a single wide
//! table.

use std::collections::BTreeSet;
use std::fmt;

use strum::VariantArray;

use super::emphasis::DisplayTone;
use super::matrix::{CapabilityMatrix, CapabilityMatrixCell};
use crate::agent::AgentName;
use crate::base::text::pluralize;
use crate::format::record::CollectionMode;
use crate::store::capability::{CaptureCapability, CaptureLevel};
use crate::store::history::run_name;

/// The capability matrix, ready to be laid out. It only borrows the matrix, so it is free to make.
#[derive(Clone, Copy)]
pub struct MatrixView<'a> {
    matrix: &'a CapabilityMatrix,
}

impl<'a> MatrixView<'a> {
    /// The capability of each row, from the top.
    pub const ROWS: &'static [CaptureCapability] = CaptureCapability::VARIANTS;

    pub fn new(matrix: &'a CapabilityMatrix) -> Self {
        Self { matrix }
    }

    /// Returns a title such as `Beacon 0f3a369, from 12 runs`.
    pub fn title(self) -> String {
        let Some(beacon) = &self.matrix.beacon else {
            return "No saved run has tested a Beacon build".to_owned();
        };
        format!(
            "Beacon {beacon}, from {}",
            pluralize(self.matrix.runs, "run")
        )
    }

    /// Returns a column for each agent and collection mode. Those of one agent are adjacent.
    pub fn columns(self) -> impl ExactSizeIterator<Item = MatrixColumnView<'a>> {
        // A chunk of a slice is never empty.
        self.matrix.columns().map(|cells| MatrixColumnView {
            agent: cells[0].agent,
            mode: cells[0].via,
            cells,
        })
    }

    /// Returns a table for each agent, including the agents that no run tested.
    pub fn agent_tables(self) -> impl Iterator<Item = MatrixAgentView<'a>> {
        let mut agents: Vec<AgentName> = self.matrix.cells.iter().map(|cell| cell.agent).collect();
        agents.dedup();
        agents.into_iter().map(move |agent| MatrixAgentView {
            agent,
            columns: self
                .columns()
                .filter(|column| column.agent == agent)
                .collect(),
        })
    }
}

/// The cells of one agent in one collection mode.
#[derive(Clone, Copy)]
pub struct MatrixColumnView<'a> {
    pub agent: AgentName,
    pub mode: CollectionMode,
    cells: &'a [CapabilityMatrixCell],
}

impl<'a> MatrixColumnView<'a> {
    /// Returns the cell in a row of [`MatrixView::ROWS`], or `None` if there is no such row.
    pub fn cell(self, row_index: usize) -> Option<MatrixCellView<'a>> {
        self.cells.get(row_index).map(MatrixCellView::new)
    }
}

/// One agent's table, with a column for each collection mode and a row for each capability.
pub struct MatrixAgentView<'a> {
    pub agent: AgentName,
    pub columns: Vec<MatrixColumnView<'a>>,
}

impl<'a> MatrixAgentView<'a> {
    /// Returns the words that can replace the table if no run tested the agent, and otherwise
    /// `None`.
    pub fn untested_label(&self) -> Option<String> {
        let mut cells = self.columns.iter().flat_map(|column| column.cells);
        let is_untested = cells.all(|cell| cell.status == CaptureLevel::NotTested);
        is_untested.then(|| CaptureLevel::NotTested.to_string())
    }

    pub fn rows(&self) -> Vec<MatrixRowView<'a>> {
        let mut rows = Vec::new();
        for (index, &capability) in MatrixView::ROWS.iter().enumerate() {
            let cells = self.columns.iter().filter_map(|column| column.cell(index));
            rows.push(MatrixRowView {
                capability,
                cells: cells.collect(),
            });
        }
        rows
    }
}

/// One capability of one agent, with a cell for each of the agent's collection modes.
pub struct MatrixRowView<'a> {
    pub capability: CaptureCapability,
    pub cells: Vec<MatrixCellView<'a>>,
}

impl MatrixRowView<'_> {
    /// Returns the distinct causes of all the cells as one sorted list.
    pub fn causes_text(&self) -> String {
        let causes: BTreeSet<String> = self
            .cells
            .iter()
            .flat_map(|cell| cell.causes())
            .map(|cause| cause.to_string())
            .collect();
        Vec::from_iter(causes).join(", ")
    }
}

/// What is shown of one capability of one agent in one collection mode.
#[derive(Clone, Copy)]
pub struct MatrixCellView<'a> {
    cell: &'a CapabilityMatrixCell,
}

impl<'a> MatrixCellView<'a> {
    pub fn new(cell: &'a CapabilityMatrixCell) -> Self {
        Self { cell }
    }

    /// Returns which cell this is, such as `codex via user, command`.
    pub fn heading(self) -> String {
        let cell = self.cell;
        format!("{} via {}, {}", cell.agent, cell.via, cell.capability)
    }

    /// Returns how much Beacon captured, such as `captured` or `partly`.
    pub fn label(self) -> String {
        self.cell.status.to_string()
    }

    /// Returns the label in at most four characters, for a narrow column.
    pub fn short_label(self) -> &'static str {
        match self.cell.status {
            CaptureLevel::Whole => "yes",
            CaptureLevel::Partly => "part",
            CaptureLevel::Missing => "no",
            CaptureLevel::NotSent => "n/s",
            CaptureLevel::NotTested => "·",
        }
    }

    /// Returns the label spelled out, for use outside a table.
    pub fn long_label(self) -> String {
        match self.cell.status {
            CaptureLevel::NotSent => "not sent by the agent".to_owned(),
            _ => self.label(),
        }
    }

    /// Returns the cell's tone. A failed check makes it bad, however much was captured.
    pub fn tone(self) -> DisplayTone {
        if !self.cell.failures.is_empty() {
            return DisplayTone::Bad;
        }
        match self.cell.status {
            CaptureLevel::Whole => DisplayTone::Good,
            CaptureLevel::Partly => DisplayTone::Caution,
            CaptureLevel::Missing => DisplayTone::Bad,
            CaptureLevel::NotSent | CaptureLevel::NotTested => DisplayTone::Muted,
        }
    }

    /// Returns the name of the run that best illustrates the cell, or `None` if no run tested it.
    pub fn example_run_name(self) -> Option<String> {
        self.cell.run.as_deref().map(run_name)
    }

    /// Returns why the capability is not fully captured: the failed checks, then the known gaps
    /// (documented faults that do not fail a run).
    pub fn causes(self) -> impl Iterator<Item = MatrixCellCause<'a>> {
        let failures = self.cell.failures.iter();
        let gaps = self.cell.gaps.iter();
        failures
            .map(|check| MatrixCellCause::FailedCheck(check))
            .chain(gaps.map(|id| MatrixCellCause::KnownGap(id)))
    }
}

/// One reason why a capability is not fully captured.
#[derive(Clone, Copy)]
pub enum MatrixCellCause<'a> {
    /// The name of a check that failed with no gap to excuse it.
    FailedCheck(&'a str),
    /// The id of a known gap that occurred.
    KnownGap(&'a str),
}

impl<'a> MatrixCellCause<'a> {
    /// Returns the part of the cause that is coloured by its tone: `FAIL`, or the id of the gap.
    pub fn label(self) -> &'a str {
        match self {
            Self::FailedCheck(_) => "FAIL",
            Self::KnownGap(id) => id,
        }
    }

    pub fn tone(self) -> DisplayTone {
        match self {
            Self::FailedCheck(_) => DisplayTone::Bad,
            Self::KnownGap(_) => DisplayTone::KnownGap,
        }
    }
}

impl fmt::Display for MatrixCellCause<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FailedCheck(check) => write!(f, "{} {check}", self.label()),
            Self::KnownGap(_) => f.write_str(self.label()),
        }
    }
}
