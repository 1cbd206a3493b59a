//! Chooses the fewest runs that reach a contributor's change, for `compare`, `run --changed` and a
//! watch.
//!
//! `reach_index` remembers which lines each run reached, and `reach_estimate` extends that to code
//! that it has never seen. `goals` turns a change into sets of runs, of each of which one must be
//! made, and `planner` picks the runs.

mod branch_scenarios;
mod goals;
mod planner;
mod reach_estimate;
mod reach_index;
mod reach_recording;
mod run_numbers;

pub use branch_scenarios::mark_own_assertions;
pub use planner::RunPlanner;
pub use reach_index::ReachIndex;
