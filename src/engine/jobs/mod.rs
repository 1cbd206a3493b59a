//! Everything that a user can ask for, written once for both the command line and the dashboard.
//!
//! The long jobs (run, replay, compare, bisect, rules, explore, watch and verify) are described in
//! [`request`] and started by [`dispatch`]. The other public modules are quick operations on files
//! or guests, which the command line and the dashboard call directly.

pub mod accept;
mod bisect;
mod change_coverage;
mod compare;
pub mod conformance;
mod context;
pub mod control;
pub(super) mod dispatch;
pub mod expectation;
mod explore;
mod front_link;
pub mod gaps;
pub mod kept_guests;
mod launch;
pub mod matrix;
mod plan;
mod replay;
pub mod request;
mod result_recording;
pub mod review;
mod rules;
mod run;
pub mod saved_runs;
mod scenario_draft;
pub mod scenarios;
mod script_builder;
pub mod select;
mod session_runner;
pub mod shipped_results;
pub mod undo;
mod verifier;
mod verify;
mod watch;

pub use compare::missing_checkout_error;
pub use verifier::RunVerifier;
pub use verify::resolve_run_arguments;
pub use watch::{WatchedBuildFiles, add_suite_files};
