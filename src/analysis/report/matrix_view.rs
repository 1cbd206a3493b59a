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
use super::matrix::{CapabilityMatrix, CapabilityMatrixCell, ShippedCell};
use crate::agent::AgentName;
use crate::base::text::pluralize;
use crate::format::record::CollectionMode;
use crate::store::capability::{CaptureCapability, CaptureLevel};
use crate::store::history::run_name;

/// What follows the label of a result that ships with this program.
const SHIPPED_MARK: &str = "*";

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

    /// Returns a title such as `Beacon 0f3a369, from 12 runs`, or one which says that all the
    /// results are the shipped ones.
    pub fn title(self) -> String {
        match (&self.matrix.beacon, &self.matrix.shipped) {
            (Some(beacon), _) => {
                let runs = pluralize(self.matrix.runs, "run");
                format!("Beacon {beacon}, from {runs}")
            }
            (None, Some(shipped)) => {
                format!(
                    "Shipped results for Beacon {}, not your build",
                    shipped.beacon
                )
            }
            (None, None) => "No saved run has tested a Beacon build".to_owned(),
        }
    }

    /// Returns the agent's name with the version that its cells describe, such as `codex 1.2.3`.
    pub fn agent_with_version(self, agent: AgentName) -> String {
        let shipped_version = || self.matrix.shipped.as_ref()?.agent_versions.get(&agent);
        match self
            .matrix
            .agent_versions
            .get(&agent)
            .or_else(shipped_version)
        {
            Some(version) => format!("{agent} {version}"),
            None => agent.to_string(),
        }
    }

    /// Returns a line that explains each label which the cells use, and the mark on shipped ones.
    pub fn legend(self) -> Vec<String> {
        let cells = || self.matrix.cells.iter().map(MatrixCellView::new);
        let levels: BTreeSet<CaptureLevel> = cells().map(MatrixCellView::level).collect();
        let mut lines = Vec::new();
        for level in levels {
            lines.push(format!("{level}: {}", level_meaning(level)));
        }
        if let Some(shipped) = &self.matrix.shipped
            && cells().any(MatrixCellView::is_shipped)
        {
            let versions = shipped.agent_versions.iter();
            let agents: Vec<String> = versions
                .map(|(agent, version)| format!("{agent} {version}"))
                .collect();
            lines.push(format!(
                "{SHIPPED_MARK} not tested with your build; shipped result for Beacon {} ({})",
                shipped.beacon,
                agents.join(", ")
            ));
        }
        lines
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
            title: self.agent_with_version(agent),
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
    /// The agent's name and version.
    pub title: String,
    pub columns: Vec<MatrixColumnView<'a>>,
}

impl<'a> MatrixAgentView<'a> {
    /// Returns the words that can replace the table if no run tested the agent, and otherwise
    /// `None`.
    pub fn untested_label(&self) -> Option<String> {
        let mut cells = self.columns.iter().flat_map(|column| column.cells);
        let is_untested =
            cells.all(|cell| MatrixCellView::new(cell).level() == CaptureLevel::NotTested);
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
    /// Returns the distinct causes of all the cells, with the failed checks first.
    pub fn causes(&self) -> Vec<String> {
        let causes: BTreeSet<String> = self
            .cells
            .iter()
            .flat_map(|cell| cell.causes())
            .map(|cause| cause.to_string())
            .collect();
        Vec::from_iter(causes)
    }

    /// Returns what is still to run for the first cell that is only right so far, if one is.
    pub fn progress_note(&self) -> Option<String> {
        let mut cells = self.cells.iter();
        let incomplete = cells.find(|cell| cell.level() == CaptureLevel::Incomplete)?;
        incomplete.progress_note()
    }
}

fn level_meaning(level: CaptureLevel) -> &'static str {
    match level {
        CaptureLevel::Whole => "logged correctly in every scenario that tests it",
        CaptureLevel::Incomplete => "no fault yet, but not every scenario that tests it has run",
        CaptureLevel::Partly => "sometimes logged wrongly, or with a wrong detail",
        CaptureLevel::Missing => "never logged in the field that threat rules read",
        CaptureLevel::NotSent => "the agent does not report it to Beacon",
        CaptureLevel::NotTested => "no run had the agent do it",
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

    /// Returns which cell this is, such as `command, with codex in collection mode user`.
    pub fn heading(self) -> String {
        let cell = self.cell;
        format!(
            "{}, with {} in collection mode {}",
            cell.capability, cell.agent, cell.via
        )
    }

    /// Returns the shipped result if it is shown, because none of the user's runs tested the cell.
    fn shown_shipped_result(self) -> Option<&'a ShippedCell> {
        let shipped = self.cell.shipped.as_ref()?;
        let is_shown = self.cell.status == CaptureLevel::NotTested
            && shipped.status != CaptureLevel::NotTested;
        is_shown.then_some(shipped)
    }

    /// Whether the cell shows a shipped result, and not one of the user's build.
    pub fn is_shipped(self) -> bool {
        self.shown_shipped_result().is_some()
    }

    fn level(self) -> CaptureLevel {
        match self.shown_shipped_result() {
            Some(shipped) => shipped.status,
            None => self.cell.status,
        }
    }

    fn mark(self) -> &'static str {
        if self.is_shipped() { SHIPPED_MARK } else { "" }
    }

    /// Returns how much Beacon captured, such as `captured`, or `partly*` for a shipped result.
    pub fn label(self) -> String {
        format!("{}{}", self.level(), self.mark())
    }

    /// Returns the label in at most five characters, for a narrow column.
    pub fn short_label(self) -> String {
        let label = match self.level() {
            CaptureLevel::Whole => "yes",
            CaptureLevel::Incomplete => "ok?",
            CaptureLevel::Partly => "part",
            CaptureLevel::Missing => "no",
            CaptureLevel::NotSent => "n/s",
            CaptureLevel::NotTested => "·",
        };
        format!("{label}{}", self.mark())
    }

    /// Returns the label with what it means, for use outside a table.
    pub fn long_label(self) -> String {
        let level = self.level();
        let mut label = format!("{level}: {}", level_meaning(level));
        if self.is_shipped() {
            label += " (shipped result; not tested with your build)";
        }
        label
    }

    /// Returns how many of the cell's scenarios are still to run and what the shipped results found
    /// with all of them, or `None` if none is left.
    pub fn progress_note(self) -> Option<String> {
        let left_count = self.cell.scenarios_not_run.len();
        if left_count == 0 {
            return None;
        }
        let mut note = format!("{} not run yet", pluralize(left_count, "scenario"));
        if let Some(shipped) = &self.cell.shipped
            && shipped.status > self.cell.status
        {
            note += &format!("; the shipped result is \"{}\"", shipped.status);
        }
        Some(note)
    }

    /// Returns the cell's tone. A failed check makes it bad, however much was captured.
    pub fn tone(self) -> DisplayTone {
        if !self.cell.failures.is_empty() {
            return DisplayTone::Bad;
        }
        match self.level() {
            CaptureLevel::Whole => DisplayTone::Good,
            CaptureLevel::Incomplete => DisplayTone::Inconclusive,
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
        let gaps = match self.shown_shipped_result() {
            Some(shipped) => shipped.gaps.iter(),
            None => self.cell.gaps.iter(),
        };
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
