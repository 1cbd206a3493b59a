//! Runs scenarios and replays, and saves what it observes for the judge.
//!
//! A front makes a [`Testbed`], plans a [`Batch`] on it, starts that, and reads its [`RunEvent`]s.

mod activity_tracker;
mod batch;
mod batch_environment;
mod change_impact;
pub mod change_selection;
mod combinations;
mod coverage_counters;
mod coverage_survey;
mod event_sender;
mod execute;
mod final_collection;
mod host_snapshot;
mod idle_runs;
mod launcher;
mod model_backend;
mod observations;
mod operations;
mod plan;
mod recording;
mod replay;
mod run;
mod scenario_run;
mod services;
mod session;
mod simulated_user;
pub mod skip_reason;
mod stand_in;
mod standalone_scan;
mod watchers;
mod workspace;

pub use activity_tracker::ActivityTracker;
pub use batch::BatchCanceller;
pub use batch_environment::BatchEnvironment;
pub use plan::PlannedBatch;
pub use recording::ReplayRecording;
