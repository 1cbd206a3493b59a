//! The matrix, and the cell that is selected in it.

use super::{ListCursor, PendingResult};
use crate::analysis::report::matrix::{CapabilityMatrix, CapabilityMatrixCell};

/// Each capability is a row, and each agent's path a column.
#[derive(Default)]
pub struct MatrixScreenState {
    pub matrix: PendingResult<CapabilityMatrix>,
    pub row: ListCursor,
    pub column: usize,
}

impl MatrixScreenState {
    pub fn loaded_matrix(&self) -> Option<&CapabilityMatrix> {
        self.matrix.as_ref()?.as_ref().ok()
    }

    pub fn selected(&self) -> Option<&CapabilityMatrixCell> {
        self.loaded_matrix()?
            .columns()
            .nth(self.column)?
            .get(self.row.index)
    }
}
