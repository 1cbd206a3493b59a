//! `beacon endpoint install`: the service that people really run.

pub mod damage;
pub mod flush;
mod host;
mod installation;
mod leftovers;
pub mod probes;
mod status;

pub use installation::{Installation, needs, prepare_guest};
pub use probes::Probe;
