//! Runs scenarios in guests (disposable Linux machines), and saves what it observes for the judge,
//! which then checks Beacon's log against it.
//!
//! The runner is internal to the engine. The command line and the dashboard never call it;
//! `engine::jobs` does, in these steps:
//!
//! 1. Prepare a [`BatchEnvironment`]: the provider, the Beacon build, the model and the agents.
//! 2. Plan a [`PlannedBatch`] in that environment, from scenarios or from recordings.
//! 3. Start the batch, and read the events of the [`RunningBatch`] until it ends.
//!
//! To follow a single run, start at `execute`, which hands over to `scenario_run`, `replay`,
//! `stand_in` or `snapshot`.
//!
//! A replay gives Beacon a recording, which is what the agent of a saved run sent. A stand-in gives
//! it payload files, in place of an agent that cannot run in a guest.

mod activity_tracker;
mod batch;
mod batch_context;
mod batch_environment;
mod cached_agent;
mod combinations;
mod command_line_search;
mod coverage_counters;
mod coverage_survey;
mod event_sender;
mod execute;
mod final_collection;
mod guest_files;
mod host_snapshot;
mod idle_runs;
mod known_harnesses;
mod launcher;
mod line_buffer;
mod log_watcher;
mod model_backend;
mod observations;
mod operations;
mod output_watcher;
mod plan;
mod planned_job;
mod possible_runs;
mod recorders;
mod recording;
mod replay;
mod replay_planning;
mod run;
mod run_identity;
mod scenario_planning;
mod scenario_run;
mod services;
mod session;
mod session_artifacts;
mod session_result;
mod session_wait;
mod simulated_user;
pub mod skip_reason;
mod snapshot;
mod stand_in;
mod standalone_scan;
mod synced_log;
mod workspace;

pub use activity_tracker::ActivityTracker;
pub use batch::BatchCanceller;
pub use batch_environment::BatchEnvironment;
pub use plan::PlannedBatch;
pub use possible_runs::list_possible_runs;
pub use recording::ReplayRecording;
pub use run_identity::RunIdentity;
