//! Each thing that a user can ask for, once, for both the command line and the dashboard.

pub mod bisect;
pub mod change_coverage;
pub mod changed;
pub mod compare;
mod coverage_cache;
pub mod expectation;
pub mod explore;
pub mod gaps;
pub mod launch;
pub mod matrix;
pub mod rules;
pub mod saved_runs;
mod scenario_draft;
pub mod scenarios;
mod script_builder;
pub mod select;
mod session_runner;
mod verify;
pub mod watch;

pub use verify::RunVerifier;
