//! Compares two saved runs, or two sets of runs, and lists what differs in their verdicts and in
//! Beacon's logs. Each difference is classed as a regression, an improvement or neutral.

mod calls;
mod change;
mod events;
mod pairing;
mod profile;
mod values;
mod verdicts;

pub use change::{ChangeDirection, ChangeTopic, DiffChange};
pub use pairing::{ComparedRun, RunPairDiff, RunSetDiff};
