//! What a provider of guests is asked for, and what it must do.

use super::guest::Guest;
use crate::base::problem::{Problem, Result};
use crate::base::progress::Progress;
use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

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

/// A guest's processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Arch {
    Amd64,
    Arm64,
}

impl Arch {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") {
        Self::Arm64
    } else {
        Self::Amd64
    };
}

/// What a scenario asks of a guest; each includes the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Needs {
    Agent,
    /// A root beside `agent`, with `runuser` and a writable /etc, /opt, /run and /var.
    Root,
    /// Real systemd as PID 1. It may still be booting when the guest is handed over.
    Systemd,
}

/// An executable of the host's that the guest gets. The host file never changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tool {
    pub host_path: PathBuf,
    pub guest_path: String,
    pub sha256: String,
}

/// The guest that is wanted.
#[derive(Clone, Debug)]
pub struct GuestSpec {
    /// The run's name, shown by `sandboxes`.
    pub name: String,
    pub needs: Needs,
    pub arch: Arch,
    /// Those that change least come first.
    pub tools: Vec<Tool>,
    /// After this a guest that could outlive us must end by itself.
    pub lifetime: Duration,
    /// The guest may be kept, so it must survive the end of its link.
    pub keepable: bool,
    /// A secret that the provider holds, for the relay's environment. It opens egress to Anthropic.
    pub provider_secret: Option<String>,
}

/// A guest that is up, as `sandboxes` lists it.
#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    pub provider: ProviderKind,
    pub id: String,
    pub name: String,
    pub expires: Option<Timestamp>,
}

/// Something that starts guests.
#[async_trait]
pub trait Provider: Send + Sync {
    /// The architectures it can run, best first.
    fn arches(&self) -> Vec<Arch>;

    /// Whether it can meet these needs here, and if not, why and what to do. Starts no guest.
    async fn offers(&self, needs: Needs) -> Result<()>;

    /// What a minute of such a guest costs, in dollars.
    fn usd_per_minute(&self, _needs: Needs) -> f64 {
        0.0
    }

    /// May be dropped at any point; [`Self::finish_cleanup`] then removes what it had made.
    async fn start(&self, spec: &GuestSpec, progress: &Progress) -> Result<Sandbox>;

    /// Waits until abandoned guests are gone, and reports any that are not.
    async fn finish_cleanup(&self) -> Result<()> {
        Ok(())
    }

    /// Kept guests, and strays.
    async fn list(&self) -> Result<Vec<Listing>>;

    /// A new link to a listed guest.
    async fn attach(&self, id: &str) -> Result<Guest>;

    async fn stop(&self, id: &str) -> Result<()>;
}

/// The provider's hold on one guest. Dropping it also ends the guest, but does not wait.
#[async_trait]
pub trait Machine: Send + Sync {
    fn id(&self) -> &str;

    /// Why the guest is gone, if it is and the provider knows.
    async fn cause_of_death(&self) -> Option<String> {
        None
    }

    /// Lets the guest live until then, or to the end of its lifetime if that is sooner.
    async fn keep(self: Box<Self>, guest: &Guest, until: Timestamp) -> Result<()>;

    async fn destroy(self: Box<Self>) -> Result<()>;
}

/// A guest, and the machine that it runs on.
pub struct Sandbox {
    pub guest: Guest,
    pub machine: Box<dyn Machine>,
}

impl Sandbox {
    pub async fn destroy(self) -> Result<()> {
        drop(self.guest);
        self.machine.destroy().await
    }

    pub async fn keep(self, until: Timestamp) -> Result<()> {
        self.machine.keep(&self.guest, until).await
    }
}

pub(super) fn no_such_guest(id: &str) -> Problem {
    Problem::new(format!("no guest {id} is up")).fix("list them with `beacon-sandbox sandboxes`")
}
