//! Judges the `beacon` commands that a run executed: how each one ended, whether its output was
//! true, and what it left behind in the guest (the run's disposable Linux machine).

mod broken_settings;
mod checks;
mod doctor_report;
mod installs;
mod judged_command;
mod reports;
mod settings;
mod steps;
mod token_usage;

pub use checks::{check, check_settings};
pub use token_usage::{is_complete_usage_report, reported_usage_total};
