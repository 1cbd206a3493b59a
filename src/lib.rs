//! Drives real Claude Code in a disposable Linux guest and checks that Beacon logged what it did.
//!
//! The product is the `beacon-sandbox` binary; [`main`] is the whole public API.

mod agent;
mod beacon;
mod cache;
mod choices;
mod cli;
mod config;
mod doctor;
mod event;
mod host;
mod judge;
mod net;
mod places;
mod problem;
mod progress;
mod report;
mod runner;
mod sandbox;
mod scenario;
mod secret;
mod store;
mod text;
mod tui;

pub use cli::main;

/// What the tests and benchmarks reach into. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub mod sandbox {
        pub use crate::sandbox::*;
    }
    pub use crate::agent::scripted;
    pub use crate::beacon::reference;
    pub use crate::event::otlp::Export;
    pub use crate::judge::{Options, Outcome, Verifier};
    pub use crate::places::Places;
    pub use crate::problem::Problem;
    pub use crate::progress::Progress;
    pub use crate::scenario::Scenario;
}
