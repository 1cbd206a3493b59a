//! The settings from which the `native` provider's supervisor process builds a guest. The
//! supervisor is a second copy of this program, which creates the guest's Linux namespaces.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::guest::provider::GuestExecutable;

/// The description of one native guest, which the host passes to its supervisor as JSON.
#[derive(Serialize, Deserialize)]
pub struct NativeGuestConfig {
    /// Whether the guest has a root user. If not, all of its processes run as the user `agent`.
    pub has_root: bool,
    /// The host's files to mount read-only in the guest, such as Beacon and the agent.
    #[serde(rename = "tools")]
    pub executables: Vec<GuestExecutable>,
    /// The user's home directory on the host, which the guest must not see.
    pub host_home: PathBuf,
    /// The directory of the cgroup that systemd manages, or `None` for a guest without systemd.
    pub cgroup: Option<PathBuf>,
    /// The file that the host creates if the guest is to be kept running after its run.
    #[serde(rename = "record")]
    pub kept_record_path: PathBuf,
}

impl NativeGuestConfig {
    /// Whether the guest's PID 1 is systemd.
    pub fn has_systemd(&self) -> bool {
        self.cgroup.is_some()
    }
}
