//! Damaging a copy of a run, to prove that the checks can fail.

mod beyond_the_log;
mod copy;
mod damage;
mod edit;
mod mode;
mod mutant;
mod sweep;

pub use mode::Mutation;
pub use mutant::{Mutant, Original};
pub use sweep::{Sweep, sweep};
