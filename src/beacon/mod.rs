//! The Beacon under test: finding it, building it, and running it in a guest.

pub mod build;
pub mod changes;
pub mod checkout;
pub mod ci;
pub mod command_runner;
pub mod coverage_counters;
mod executable;
pub mod forwarding;
pub mod freshness;
pub mod inputs;
mod inspection;
pub mod install;
pub mod log;
pub mod origin;
pub mod recipe;
pub mod reference;
pub mod release;
pub mod scan;
pub mod separate_build;
mod source_check;
pub mod written_files;

mod common;

pub use common::{BeaconProgram, GUEST_BIN, GUEST_TEMP_DIR, GuestStepError};
