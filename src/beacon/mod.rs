//! The Beacon under test: finding it, building it, and running it in a guest.

pub mod apart;
pub mod build;
pub mod changes;
pub mod checkout;
pub mod ci;
pub mod counters;
mod executable;
pub mod freshness;
pub mod install;
pub mod log;
pub mod origin;
pub mod rebuild;
pub mod reference;
pub mod release;
pub mod scan;

mod basics;

pub use basics::{Fault, GRPC_PORT, GUEST_BIN, HTTP_PORT, Part, SCRATCH};
