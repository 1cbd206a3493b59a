//! Damaging a copy of a run, to prove that the checks can fail.

mod commands_and_forwarding;
mod damage;
mod edit;
mod mode;
mod mutant;
mod mutation;
mod run_copy;
mod sweep;

pub use mode::MutationMode;
pub use mutant::{MutationResult, UnmutatedRun};
pub use sweep::{MutationSweepReport, run_sweep};
