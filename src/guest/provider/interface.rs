//! The traits that every provider implements, and the types that describe a guest.
//!
//! A provider starts guests, which are disposable Linux machines. A guest normally ends with its
//! run. A *kept* guest stays up afterwards, so that the user can look around in it.
//!
//! The host holds a started guest as a [`RunningGuest`], which has two parts:
//!
//! - The [`GuestConnection`] works inside the guest: it runs commands and copies files.
//! - The [`GuestMachine`] controls the guest from outside: it keeps it or shuts it down.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::operations::GuestConnection;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::format::record::ProviderKind;

/// The processor architecture of a guest, named as Go and Docker name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum CpuArchitecture {
    Amd64,
    Arm64,
}

impl CpuArchitecture {
    /// The architecture that this program was compiled for.
    pub const HOST: Self = if cfg!(target_arch = "aarch64") {
        Self::Arm64
    } else {
        Self::Amd64
    };
}

/// What a scenario needs its guest to have. Each level includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum GuestRequirement {
    /// Only the unprivileged user `agent`.
    Agent,
    /// A root user as well, with `runuser` and a writable /etc, /opt, /run and /var.
    Root,
    /// Real systemd as PID 1. Systemd may still be booting when the guest is handed over.
    Systemd,
}

/// An executable file on the host that is installed in a guest, such as Beacon or the agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuestExecutable {
    /// Where the file is on the host. The file at this path never changes. For a native guest it
    /// may be a folder.
    pub host_path: PathBuf,
    /// The absolute path at which the guest sees the file.
    pub guest_path: String,
    /// The SHA-256 hash of the file's content, in hexadecimal.
    pub sha256: String,
}

/// The description of a guest that a provider is asked to start.
#[derive(Clone, Debug)]
pub struct GuestSpec {
    /// The name of the run, which the `sandboxes` command shows.
    pub name: String,
    pub requirement: GuestRequirement,
    pub arch: CpuArchitecture,
    /// The files to install. Those that change least often come first, so that an image's earlier
    /// layers can be reused.
    pub executables: Vec<GuestExecutable>,
    /// How long the guest may run before it shuts itself down, in case this process never stops it.
    /// A native guest ignores this, because it ends with this process.
    pub lifetime: Duration,
    /// The name, not the value, of a secret in the user's Modal workspace that holds an Anthropic
    /// API key. It comes from `--modal-secret`, and only the Modal provider uses it.
    ///
    /// Modal puts the key in the guest, where a command gets it through
    /// [`super::GuestCommand::inherit_env`]. The agent then calls the model's API directly, so such
    /// a guest is also allowed to reach Anthropic's servers.
    pub provider_secret: Option<String>,
}

/// A running guest, as the `sandboxes` command lists it.
#[derive(Clone, Debug, Serialize)]
pub struct GuestListing {
    pub provider: ProviderKind,
    /// The id to pass to [`Provider::attach`] or [`Provider::stop`].
    pub id: String,
    /// The name of the run that started the guest.
    pub name: String,
    /// When the guest will shut itself down, or `None` if the provider has no record of that.
    pub expires: Option<Timestamp>,
}

/// A backend that starts guests: Linux namespaces, Docker or Podman, or Modal.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Returns the architectures that the provider can run, with the preferred one first.
    fn architectures(&self) -> Vec<CpuArchitecture>;

    /// Checks that the provider can meet `requirement` from this host, without starting a guest.
    /// The error says why it cannot, and what to do about it.
    async fn check_support(&self, requirement: GuestRequirement) -> Result<()>;

    /// Returns the price in US dollars of one minute of a guest that meets the requirement.
    fn usd_per_minute(&self, _requirement: GuestRequirement) -> f64 {
        0.0
    }

    /// Starts a guest and connects to it.
    ///
    /// The future may be dropped at any point. Whatever it had created is then removed by the time
    /// that [`Self::finish_cleanup`] returns.
    async fn start(&self, spec: &GuestSpec, progress: &ProgressReporter) -> Result<RunningGuest>;

    /// Waits until the guests that were dropped are gone. An error means that one may remain.
    async fn finish_cleanup(&self) -> Result<()> {
        Ok(())
    }

    /// Lists the guests that were kept. Docker and Modal also list those whose run is still going,
    /// and any that a run failed to remove.
    async fn list(&self) -> Result<Vec<GuestListing>>;

    /// Opens a new connection to a guest that [`Self::list`] returned.
    async fn attach(&self, id: &str) -> Result<GuestConnection>;

    /// Shuts down a guest that [`Self::list`] returned.
    async fn stop(&self, id: &str) -> Result<()>;
}

/// The handle that controls how long a guest lives. Depending on the provider, it stands for a set
/// of Linux namespaces, a container or a Modal sandbox.
///
/// Dropping the handle and the connection also shuts the guest down, but does not wait for that.
#[async_trait]
pub trait GuestMachine: Send + Sync {
    /// Returns the id under which [`Provider::list`] shows the guest.
    fn id(&self) -> &str;

    /// Returns why the guest has ended, or `None` if it is running or the provider cannot tell.
    async fn exit_reason(&self) -> Option<String> {
        None
    }

    /// Leaves the guest running until `until`. A Modal guest ends sooner if its
    /// [`GuestSpec::lifetime`] runs out first.
    ///
    /// A Docker or Modal guest times its own shutdown, so the remaining time has to be written to a
    /// file inside it. That is what the connection, `guest`, is needed for.
    async fn keep_until(self: Box<Self>, guest: &GuestConnection, until: Timestamp) -> Result<()>;

    /// Shuts the guest down and waits until it is gone. Native and Docker guests end when their
    /// connection closes, so drop the [`GuestConnection`] first, as [`RunningGuest::destroy`] does.
    async fn destroy(self: Box<Self>) -> Result<()>;
}

/// A guest that has been started: the connection for working inside it, and the handle that keeps
/// it or shuts it down.
pub struct RunningGuest {
    pub connection: GuestConnection,
    pub machine: Box<dyn GuestMachine>,
}

impl RunningGuest {
    /// Closes the connection, shuts the guest down, and waits until it is gone.
    pub async fn destroy(self) -> Result<()> {
        drop(self.connection);
        self.machine.destroy().await
    }

    /// Leaves the guest running until `until`, and closes the connection.
    pub async fn keep_until(self, until: Timestamp) -> Result<()> {
        self.machine.keep_until(&self.connection, until).await
    }
}

/// Returns the error for an id that matches no running guest.
pub(super) fn no_such_guest_error(id: &str) -> UserError {
    UserError::new(format!("no guest {id} is running"))
        .with_fix("list them with `beacon-sandbox sandboxes`")
}
