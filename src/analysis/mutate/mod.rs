//! Tests the judge (the code that checks a saved run), by damaging a copy of a run and making sure
//! that the copy fails.
//!
//! One way of doing damage is a *mutation*, and the damaged copy is a *mutant*. A mutant that still
//! passes shows a fault that the judge would miss. This is what `verify --mutate` runs.
//!
//! To add the mutation for a new rule of the judge, add one row to the `MUTATIONS` table of
//! `log_hooks_and_probes` or `commands_and_forwarding`, and one function below that table.

mod commands_and_forwarding;
mod event_selection;
mod expectation;
mod file_editor;
mod forwarding_sweep;
mod log_hooks_and_probes;
mod mode;
mod mutation;
mod run_copy;
mod sweep;
mod sweep_mutations;
mod sweep_report;
mod sweep_spread_mutations;
mod unmutated_run;

pub use mode::MutationMode;
pub use sweep::run_sweep;
pub use sweep_report::MutationSweepReport;
pub use unmutated_run::{MutationResult, UnmutatedRun};
