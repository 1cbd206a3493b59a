//! What changed between two runs, or two sets of runs.

mod calls;
mod change;
mod events;
mod pairing;
mod profile;
mod values;
mod verdicts;

pub use change::{ChangeDirection, ChangeTopic, DiffChange};
pub use pairing::{ComparedRun, RunPairDiff, RunSetDiff};
