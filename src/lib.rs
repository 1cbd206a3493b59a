//! Drives real Claude Code in a disposable Linux guest and checks that Beacon logged what it did.
//!
//! The product is the `beacon-sandbox` binary; [`main`] is the whole public API.

mod cli;
mod event;
mod judge;
mod places;
mod problem;
mod report;
mod scenario;
mod secret;
mod store;
mod text;

pub use cli::main;
