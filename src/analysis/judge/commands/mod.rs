//! Judging Beacon's commands: how each ended, what it said, and what it left.

mod checks;
mod installs;
mod judged_command;
mod reports;
mod settings;
mod steps;
mod token_usage;

pub use checks::check;
