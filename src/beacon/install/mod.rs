//! `beacon endpoint install`: the service that people really run.

pub mod flush;
mod host;
mod installation;
mod leftovers;
mod probes;

pub use installation::{Installation, needs, prepare_guest};
pub use probes::Probe;
