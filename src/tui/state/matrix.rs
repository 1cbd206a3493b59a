//! The matrix, and the cell that is selected in it.

use super::{Awaited, Cursor};
use crate::analysis::report::matrix::{Cell, Matrix};

/// Each capability is a row, and each agent's path a column.
#[derive(Default)]
pub struct Grid {
    pub matrix: Awaited<Matrix>,
    pub row: Cursor,
    pub column: usize,
}

impl Grid {
    pub fn loaded(&self) -> Option<&Matrix> {
        self.matrix.as_ref()?.as_ref().ok()
    }

    pub fn selected(&self) -> Option<&Cell> {
        self.loaded()?
            .routes()
            .nth(self.column)?
            .get(self.row.index)
    }
}
