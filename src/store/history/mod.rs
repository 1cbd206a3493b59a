//! Lists the saved runs in a folder, and finds the ones that a command or the dashboard asks for.

mod entry;
mod listing;
mod run_argument;
mod tested_configuration;

pub use entry::{RunHistoryEntry, SavedRunStatus, run_name};
pub use listing::{
    last_failed_runs, last_failed_scenario_ids, list_runs, previous_comparable_run, runs_in_batch,
};
pub use run_argument::{resolve_runs, resolve_single_run};
pub use tested_configuration::{TestedConfiguration, no_build_suffix};
