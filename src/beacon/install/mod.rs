//! `beacon endpoint install`: the service that people really run.

pub mod damage;
pub mod flush;
mod guest_setup;
mod installation;
mod leftovers;
pub mod probes;
mod status;

pub use installation::{BeaconInstallation, guest_requirements, prepare_guest};
pub use probes::InstallProbe;
