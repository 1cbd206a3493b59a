//! The state of the Matrix screen, which shows how much Beacon captures of each agent.

use super::{ListCursor, PendingResult};
use crate::analysis::report::matrix::{CapabilityMatrix, CapabilityMatrixCell};

/// The capability matrix and the cell that is selected in it.
#[derive(Default)]
pub struct MatrixScreenState {
    /// The matrix or the error from building it. It is `None` until the saved runs have been read.
    pub matrix: PendingResult<CapabilityMatrix>,
    /// The selected row. Each row is one capability, a kind of thing that Beacon may capture.
    pub row: ListCursor,
    /// The index of the selected column. Each column is one agent in one collection mode (how
    /// Beacon is set up: `ci`, `user` or `system`).
    pub column: usize,
}

impl MatrixScreenState {
    /// Returns the matrix, or `None` if it is still being built or building it failed.
    pub fn loaded_matrix(&self) -> Option<&CapabilityMatrix> {
        self.matrix.as_ref()?.as_ref().ok()
    }

    /// Returns the selected cell, or `None` if no matrix is loaded.
    pub fn selected_cell(&self) -> Option<&CapabilityMatrixCell> {
        let column = self.loaded_matrix()?.columns().nth(self.column)?;
        column.get(self.row.index)
    }
}
