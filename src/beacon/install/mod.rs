//! `beacon endpoint install`: the service that people really run.

mod damage;
pub mod flush;
mod host;
mod installation;
mod leftovers;
mod probes;
mod status;

pub use installation::{Installation, needs, prepare_guest};
pub use probes::Probe;
