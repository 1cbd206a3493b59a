//! What changed between two runs, or two sets of runs.

mod calls;
mod change;
mod events;
mod pairing;
mod profile;
mod values;
mod verdicts;

pub use change::{Change, Direction, Topic};
pub use pairing::{Diff, RunDiff, Side};
