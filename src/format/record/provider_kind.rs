//! The names of the providers. A provider is what starts a guest, the disposable Linux machine in
//! which the agent and Beacon run.

use serde::{Deserialize, Serialize};

/// The providers that a user can choose.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ProviderKind {
    /// Linux namespaces on this machine
    Native,
    /// Docker or Podman
    Docker,
    /// Modal's cloud: costs money
    Modal,
}
