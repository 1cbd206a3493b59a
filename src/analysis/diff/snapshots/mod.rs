//! Compares the snapshots of two builds, step by step.
//!
//! `lines` turns a step's result into lines of text. `noise` sets aside whatever differs between runs
//! of the base, `samples` compares the rest, and `causes` groups the differences for a report.

mod causes;
mod lines;
mod noise;
mod samples;
#[cfg(test)]
mod tests;

pub use causes::{SnapshotCause, group_by_cause};
pub use samples::{SnapshotSamples, SnapshotSide, StepDifference, read_snapshot};
