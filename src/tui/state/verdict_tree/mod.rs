//! The tree in the dashboard's Verdict pane: a batch, its runs, the findings of each run (what is
//! wrong or worth knowing), and the lines of the run's files that are the evidence for them.
//!
//! The tree is not stored. It is built from the list of runs whenever it is needed, as a flat list
//! of the visible nodes, so the children of a collapsed node are never built.

mod batch_nodes;
mod builder;
mod selection;
mod verdict_nodes;

pub use builder::VerdictTreeNode;
