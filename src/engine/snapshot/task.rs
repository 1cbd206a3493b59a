//! Defines what a run of a snapshot scenario is asked to do.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::format::coverage::{CountedBlock, InstrumentedProgram};
use crate::format::scenario::snapshot::SnapshotCase;

/// The work of one run. Only `compare` asks for anything but the default.
#[derive(Clone, Debug, Default)]
pub enum SnapshotTask {
    /// Discovers the scenario's cases, and records them all.
    #[default]
    Discover,
    /// Records just these cases.
    Repeat(Arc<[SnapshotCase]>),
    /// Looks for inputs of one program that reach a change, and records those.
    Search(InstrumentedProgram, Arc<SearchTarget>),
}

/// The changed code that a search is to reach. Files are named by their path in the checkout.
#[derive(Debug, Default)]
pub struct SearchTarget {
    pub changed_lines: Vec<CountedBlock>,
    /// The functions with those lines, and the ones that use them.
    pub functions: Vec<CountedBlock>,
    /// The string literals of the changed lines.
    pub changed_literals: BTreeSet<String>,
    /// The string literals of the functions.
    pub literals: BTreeSet<String>,
    /// The flags that their messages mention, such as `--check`.
    pub flags: BTreeSet<String>,
}
