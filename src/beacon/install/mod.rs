//! Tests Beacon as people really run it: as a service that `beacon endpoint install` sets up.
//!
//! [`BeaconInstallation`] installs it in a guest (the disposable Linux machine of a run). After the
//! agent's session, [`flush`] collects the complete log, [`damage`] breaks the install on purpose,
//! and [`probes`] reinstalls or removes it.

mod broken_settings;
pub mod damage;
pub mod flush;
mod footprint;
mod guest_setup;
mod harness_support;
mod installation;
pub mod probes;
mod status;

pub use guest_setup::{guest_requirements, prepare_guest};
pub use harness_support::rejects_harness;
pub use installation::BeaconInstallation;
pub use probes::InstallProbe;
