//! The records of kept guests. A keeper that finds its record lets the guest live on.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::base::error::{ErrorContext, Result, UserError};
use crate::format::record::ProviderKind;
use crate::guest::provider::GuestListing;
use crate::guest::provider::interface::no_such_guest_error;

/// The record of a guest that outlives its run.
#[derive(Serialize, Deserialize)]
pub struct KeptGuestFile {
    id: String,
    name: String,
    /// The host's pid of the guest's PID 1.
    pub init: i32,
    /// Tells that process from a later one with its pid.
    identity: String,
    pub has_root: bool,
    pub expires: Timestamp,
}

pub fn record_path(folder: &Path, id: &str) -> PathBuf {
    folder.join(format!("{id}.json"))
}

fn identity(pid: i32) -> Option<String> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let start_time = stat.rsplit_once(')')?.1.split_whitespace().nth(19)?;
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    Some(format!("{}/{start_time}", boot.trim()))
}

impl KeptGuestFile {
    pub fn new(
        id: String,
        name: String,
        init: i32,
        has_root: bool,
        expires: Timestamp,
    ) -> Result<Self> {
        let identity =
            identity(init).ok_or_else(|| UserError::new("the guest has already ended"))?;
        Ok(Self {
            id,
            name,
            init,
            identity,
            has_root,
            expires,
        })
    }

    pub fn save(&self, record: &Path) -> Result<()> {
        crate::base::host::write_atomically(
            record,
            &serde_json::to_vec(self).context("cannot describe the guest")?,
        )
    }

    pub fn load(record: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(record).ok()?).ok()
    }

    fn alive(&self) -> bool {
        identity(self.init).is_some_and(|now| now == self.identity)
    }

    pub fn list_running(folder: &Path) -> Vec<Self> {
        let records = std::fs::read_dir(folder).into_iter().flatten().flatten();
        records
            .filter_map(|entry| Self::load(&entry.path()))
            .filter(Self::alive)
            .collect()
    }

    pub fn find(folder: &Path, id: &str) -> Result<Self> {
        let found = Self::list_running(folder)
            .into_iter()
            .find(|kept| kept.id == id);
        found.ok_or_else(|| no_such_guest_error(id))
    }

    pub fn to_listing(&self) -> GuestListing {
        GuestListing {
            provider: ProviderKind::Native,
            id: self.id.clone(),
            name: self.name.clone(),
            expires: Some(self.expires),
        }
    }

    pub async fn stop(&self) -> Result<()> {
        kill(Pid::from_raw(self.init), Signal::SIGKILL)
            .context(format!("cannot stop {}", self.id))?;
        // It is not our child, so there is nothing to wait on.
        for _ in 0..500 {
            if !self.alive() {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Err(UserError::new(format!(
            "{} (pid {}) did not stop",
            self.id, self.init
        )))
    }
}
