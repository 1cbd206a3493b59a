//! A write that the user can take back.

use crate::engine::jobs::undo::UndoableWrite;

/// One accepting of conventions, or one dropping of gaps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UndoStep {
    /// What was done, such as `dropping mcp-names-empty`.
    pub description: String,
    pub write: UndoableWrite,
}
