//! What a provider of guests is asked for, and what it must do.

use super::operations::Guest;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::format::record::ProviderKind;
use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

/// A guest's processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum CpuArchitecture {
    Amd64,
    Arm64,
}

impl CpuArchitecture {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") {
        Self::Arm64
    } else {
        Self::Amd64
    };
}

/// What a scenario asks of a guest; each includes the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum GuestRequirement {
    Agent,
    /// A root beside `agent`, with `runuser` and a writable /etc, /opt, /run and /var.
    Root,
    /// Real systemd as PID 1. It may still be booting when the guest is handed over.
    Systemd,
}

/// An executable of the host's that the guest gets. The host file never changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuestExecutable {
    pub host_path: PathBuf,
    pub guest_path: String,
    pub sha256: String,
}

/// The guest that is wanted.
#[derive(Clone, Debug)]
pub struct GuestSpec {
    /// The run's name, shown by `sandboxes`.
    pub name: String,
    pub requirement: GuestRequirement,
    pub arch: CpuArchitecture,
    /// Those that change least come first.
    pub executables: Vec<GuestExecutable>,
    /// After this a guest that could outlive us must end by itself.
    pub lifetime: Duration,
    /// The guest may be kept, so it must survive the end of its link.
    pub can_be_kept: bool,
    /// A secret that the provider holds, for the relay's environment. It opens egress to Anthropic.
    pub provider_secret: Option<String>,
}

/// A guest that is up, as `sandboxes` lists it.
#[derive(Clone, Debug, Serialize)]
pub struct GuestListing {
    pub provider: ProviderKind,
    pub id: String,
    pub name: String,
    pub expires: Option<Timestamp>,
}

/// Something that starts guests.
#[async_trait]
pub trait Provider: Send + Sync {
    /// The architectures it can run, best first.
    fn architectures(&self) -> Vec<CpuArchitecture>;

    /// Whether it can meet these needs here, and if not, why and what to do. Starts no guest.
    async fn check_support(&self, needs: GuestRequirement) -> Result<()>;

    /// What a minute of such a guest costs, in dollars.
    fn usd_per_minute(&self, _needs: GuestRequirement) -> f64 {
        0.0
    }

    /// May be dropped at any point; [`Self::finish_cleanup`] then removes what it had made.
    async fn start(&self, spec: &GuestSpec, progress: &ProgressReporter) -> Result<RunningSandbox>;

    /// Waits until abandoned guests are gone, and reports any that are not.
    async fn finish_cleanup(&self) -> Result<()> {
        Ok(())
    }

    /// Kept guests, and strays.
    async fn list(&self) -> Result<Vec<GuestListing>>;

    /// A new link to a listed guest.
    async fn attach(&self, id: &str) -> Result<Guest>;

    async fn stop(&self, id: &str) -> Result<()>;
}

/// The provider's hold on one guest. Dropping it also ends the guest, but does not wait.
#[async_trait]
pub trait GuestMachine: Send + Sync {
    fn id(&self) -> &str;

    /// Why the guest is gone, if it is and the provider knows.
    async fn exit_reason(&self) -> Option<String> {
        None
    }

    /// Lets the guest live until then, or to the end of its lifetime if that is sooner.
    async fn keep_until(self: Box<Self>, guest: &Guest, until: Timestamp) -> Result<()>;

    async fn destroy(self: Box<Self>) -> Result<()>;
}

/// A guest, and the machine that it runs on.
pub struct RunningSandbox {
    pub guest: Guest,
    pub machine: Box<dyn GuestMachine>,
}

impl RunningSandbox {
    pub async fn destroy(self) -> Result<()> {
        drop(self.guest);
        self.machine.destroy().await
    }

    pub async fn keep_until(self, until: Timestamp) -> Result<()> {
        self.machine.keep_until(&self.guest, until).await
    }
}

pub(super) fn no_such_guest_error(id: &str) -> UserError {
    UserError::new(format!("no guest {id} is up"))
        .with_fix("list them with `beacon-sandbox sandboxes`")
}
