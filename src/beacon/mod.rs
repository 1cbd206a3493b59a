//! The Beacon under test: finding it, building it, and running it in a guest.

pub mod apart;
pub mod build;
pub mod changes;
pub mod checkout;
pub mod ci;
pub mod console;
pub mod counters;
mod executable;
pub mod forwarding;
pub mod freshness;
pub mod inputs;
mod inspection;
pub mod install;
pub mod log;
pub mod origin;
mod proof;
pub mod rebuild;
pub mod reference;
pub mod release;
pub mod scan;
pub mod written;

mod basics;

pub use basics::{Fault, GUEST_BIN, Part, SCRATCH};
