//! Carries out what a user asks for.
//!
//! The command line and the dashboard (the two "fronts") pass an [`EngineRequest`] to [`start`],
//! and read one stream of [`events::EngineEvent`]s until the request finishes. Validating,
//! building and cancelling all happen behind that call.

pub mod doctor;
pub mod events;
pub mod explore;
pub mod jobs;
pub mod rules;
mod runner;
mod runtime;
pub mod settings;
mod snapshot;

pub use jobs::dispatch::{RunningRequest, start};
pub use jobs::request::EngineRequest;
pub use runtime::block_on;
