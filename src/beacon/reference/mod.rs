//! The reference collector: our own minimal substitute for Beacon, which writes events in Beacon's
//! format and has none of its known faults.
//!
//! It lets a first run work on a machine that has no Beacon. It is also the control in an
//! experiment: if a scenario fails with the reference collector too, Beacon is not to blame.

mod convert;
mod declared_agent;
mod event;
mod hook_event;
mod redaction;
mod server;

pub use convert::ReferenceEventConverter;
pub use server::ReferenceCollector;
