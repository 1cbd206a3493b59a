//! Records which native guests are kept running after their run, as one JSON file for each.
//!
//! Each guest has a supervisor, a second copy of this program that kills the guest when the host
//! disconnects. The supervisor first looks for that file. If it is there, the guest is left running
//! until the expiry time in the file.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::host::write_atomically;
use crate::format::record::ProviderKind;
use crate::guest::provider::GuestListing;
use crate::guest::provider::interface::no_such_guest_error;

/// The index of the start time among the fields that follow the name in `/proc/PID/stat`.
const START_TIME_FIELD_INDEX: usize = 19;
/// How many times to look for a killed guest's exit before giving up.
const STOP_POLL_ATTEMPTS: u32 = 500;
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The saved record of a guest that outlives its run.
#[derive(Serialize, Deserialize)]
pub struct KeptGuestFile {
    id: String,
    /// The name of the run that started the guest.
    name: String,
    /// The pid that the guest's PID 1 has on the host.
    #[serde(rename = "init")]
    pub init_pid: i32,
    /// The boot id and start time of that process, which tell it from a later one with its pid.
    #[serde(rename = "identity")]
    init_identity: String,
    /// Whether the guest has a root user.
    pub has_root: bool,
    pub expires: Timestamp,
}

/// Returns the path that a guest's record has in `directory`, whether or not it exists.
pub fn record_path(directory: &Path, guest_id: &str) -> PathBuf {
    directory.join(format!("{guest_id}.json"))
}

/// Returns a string that identifies a process even if its pid is reused or the machine restarts.
/// `None` means that there is no such process.
fn read_process_identity(pid: i32) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The process's name is in parentheses, and may itself contain spaces and parentheses.
    let (_, after_name) = stat.rsplit_once(')')?;
    let start_time = after_name.split_whitespace().nth(START_TIME_FIELD_INDEX)?;
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    Some(format!("{}/{start_time}", boot_id.trim()))
}

impl KeptGuestFile {
    /// Creates the record of a running guest, without saving it. Fails if the guest has ended.
    pub fn new(
        id: String,
        name: String,
        init_pid: i32,
        has_root: bool,
        expires: Timestamp,
    ) -> Result<Self> {
        let init_identity = read_process_identity(init_pid)
            .ok_or_else(|| UserError::new("the guest has already ended"))?;
        Ok(Self {
            id,
            name,
            init_pid,
            init_identity,
            has_root,
            expires,
        })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let json = serde_json::to_vec(self).context("cannot encode the guest's settings")?;
        write_atomically(path, &json)
    }

    /// Reads a record. Returns `None` if the file is missing or invalid.
    pub fn load(path: &Path) -> Option<Self> {
        let json = fs::read(path).ok()?;
        serde_json::from_slice(&json).ok()
    }

    fn is_running(&self) -> bool {
        read_process_identity(self.init_pid).is_some_and(|current| current == self.init_identity)
    }

    /// Returns the records in `directory` whose guests are still running.
    pub fn list_running(directory: &Path) -> Vec<Self> {
        let Ok(entries) = fs::read_dir(directory) else {
            return Vec::new();
        };
        entries
            .flatten()
            .filter_map(|entry| Self::load(&entry.path()))
            .filter(Self::is_running)
            .collect()
    }

    /// Returns the record of the running guest with this id, or an error if there is none.
    pub fn find_running(directory: &Path, guest_id: &str) -> Result<Self> {
        Self::list_running(directory)
            .into_iter()
            .find(|record| record.id == guest_id)
            .ok_or_else(|| no_such_guest_error(guest_id))
    }

    pub fn to_listing(&self) -> GuestListing {
        GuestListing {
            provider: ProviderKind::Native,
            id: self.id.clone(),
            name: self.name.clone(),
            expires: Some(self.expires),
        }
    }

    /// Kills the guest's PID 1, which ends the whole guest, and waits until it is gone.
    pub async fn stop_guest(&self) -> Result<()> {
        kill(Pid::from_raw(self.init_pid), Signal::SIGKILL)
            .context(format!("cannot stop {}", self.id))?;

        // The process is not our child, so we have to poll instead of waiting for it.
        for _ in 0..STOP_POLL_ATTEMPTS {
            if !self.is_running() {
                return Ok(());
            }
            tokio::time::sleep(STOP_POLL_INTERVAL).await;
        }
        let message = format!("{} (pid {}) did not stop", self.id, self.init_pid);
        Err(UserError::new(message))
    }
}
