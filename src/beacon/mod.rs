//! Finds the build of Beacon that is to be tested, builds or downloads it, and runs it in a guest.
//!
//! On the host, [`origin`] works out what `--beacon` names, and [`build`] turns that into binaries.
//! In the guest, which is the disposable Linux machine of a run, [`ci`] or [`install`] starts
//! Beacon, and [`log`] fetches the events that it logged.

pub mod build;
pub mod changes;
pub mod checkout;
pub mod ci;
pub mod collector_setup;
pub mod command_runner;
mod common;
pub mod coverage_counters;
mod executable;
pub mod forwarding;
pub mod freshness;
pub mod inputs;
mod inspection;
pub mod install;
pub mod log;
pub mod origin;
mod provenance;
pub mod recipe;
pub mod reference;
pub mod release;
mod release_identity;
pub mod scan;
pub mod separate_build;
mod source_check;
pub mod written_files;

pub use common::{BeaconProgram, GUEST_BIN, GUEST_TEMP_DIR, GuestStepError};
