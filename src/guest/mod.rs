//! The guest, a disposable Linux machine in which the agent and Beacon run, and the services and
//! programs that are provided to it.
//!
//! - [`provider`] starts guests and runs commands in them.
//! - [`package`] downloads the agent.
//! - [`model`] serves the model API that the agent calls.
//! - [`tap`] records what the agent sends to Beacon, and what Beacon forwards.

pub mod model;
pub mod package;
pub mod provider;
pub mod snapshot_driver;
pub mod tap;
