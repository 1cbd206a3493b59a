//! The Beacon under test: finding it, building it, and running it in a guest.

pub mod build;
pub mod checkout;
pub mod ci;
mod executable;
pub mod freshness;
pub mod install;
pub mod log;
pub mod rebuild;
pub mod reference;
pub mod release;
pub mod scan;

mod basics;

pub use basics::{Fault, GRPC_PORT, GUEST_BIN, HTTP_PORT, Part, SCRATCH};
