//! Observes the state of a Beacon install from the processes, ports and files of the guest (the
//! disposable Linux machine of a run).
//!
//! Beacon itself is never asked, so these observations can be used to check what it reports.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::BeaconProgram;
use crate::agent::{Agent, InstalledHook};
use crate::base::error::{ErrorContext, Result};
use crate::format::record::commands::GuestInstallSnapshot;
use crate::guest::provider::{
    AGENT_HOME, GUEST_PYTHON_COMMAND, GuestCommand, GuestConnection, GuestUser,
};

/// One process that was running in the guest.
#[derive(Deserialize)]
struct InspectedProcess {
    pid: u32,
    /// The path of its executable. Processes are identified by this, because a process can give
    /// itself any name or command line.
    exe: String,
}

impl InspectedProcess {
    fn is_collector(&self) -> bool {
        let file_name = self.exe.rsplit('/').next().unwrap_or_default();
        file_name.starts_with(BeaconProgram::Collector.file_name())
    }
}

/// A guest's processes and listening ports at one moment, as `inspect.py` prints them.
#[derive(Deserialize)]
pub struct GuestInspection {
    processes: Vec<InspectedProcess>,
    /// The inode of the socket that listens on each TCP port.
    listeners: BTreeMap<u16, u64>,
    /// The text of each file that was asked for, by its absolute path.
    files: BTreeMap<String, String>,
}

impl GuestInspection {
    /// Lists the guest's listening ports, and the processes that `user` is allowed to examine.
    pub async fn capture(guest: &GuestConnection, user: GuestUser) -> Result<Self> {
        Self::capture_with_files(guest, user, Vec::new()).await
    }

    /// Like [`Self::capture`], but also reads each file whose path starts with one of the prefixes.
    async fn capture_with_files(
        guest: &GuestConnection,
        user: GuestUser,
        path_prefixes: Vec<String>,
    ) -> Result<Self> {
        let command = GuestCommand::new(user, GUEST_PYTHON_COMMAND)
            .args(["-c", include_str!("inspect.py")])
            .args(path_prefixes);
        let output = guest
            .run_checked("cannot list the guest's processes", &command)
            .await?;
        serde_json::from_slice(&output.stdout).context("cannot read the guest's process list")
    }

    /// Returns the guest's running collectors, its listening ports, and the agent's settings files
    /// with the hooks and telemetry settings that they contain. `user_files` are read too, from the home
    /// directory.
    pub async fn capture_install_state(
        guest: &GuestConnection,
        user: GuestUser,
        agent: &dyn Agent,
        user_files: &[&str],
    ) -> Result<GuestInstallSnapshot> {
        let settings_paths = agent.beacon_settings_paths();
        let home_prefix = format!("{AGENT_HOME}/");
        let absolute_paths = settings_paths
            .iter()
            .chain(user_files)
            .map(|path| format!("{home_prefix}{path}"))
            .collect();
        let inspection = Self::capture_with_files(guest, user, absolute_paths).await?;

        let settings: BTreeMap<String, String> = inspection
            .files
            .into_iter()
            .map(|(path, text)| (path.replacen(&home_prefix, "", 1), text))
            .collect();

        // `settings` also holds backups of the files, which have no effect on the agent.
        let mut hooks = Vec::new();
        let mut telemetry = Vec::new();
        for text in settings_paths.iter().filter_map(|path| settings.get(*path)) {
            hooks.extend(
                agent
                    .hooks_in_settings(text)
                    .iter()
                    .map(InstalledHook::label),
            );
            telemetry.extend(agent.telemetry_in_settings(text).unwrap_or_default());
        }

        let collectors = inspection
            .processes
            .into_iter()
            .filter(InspectedProcess::is_collector)
            .map(|process| process.exe)
            .collect();
        Ok(GuestInstallSnapshot {
            collectors,
            ports: inspection.listeners.into_keys().collect(),
            watched: settings_paths.iter().map(|&path| path.to_owned()).collect(),
            settings,
            hooks,
            telemetry,
        })
    }

    /// Returns the process ids of Beacon's collectors.
    pub fn collector_pids(&self) -> Vec<u32> {
        self.processes
            .iter()
            .filter(|process| process.is_collector())
            .map(|process| process.pid)
            .collect()
    }

    /// Whether at least one of Beacon's collectors is running.
    pub fn has_collector(&self) -> bool {
        self.processes.iter().any(InspectedProcess::is_collector)
    }

    /// Counts the processes whose executable is under `folder`.
    pub fn count_processes_from(&self, folder: &str) -> usize {
        self.processes
            .iter()
            .filter(|process| process.exe.starts_with(folder))
            .count()
    }

    /// Whether any process listens on this TCP port.
    pub fn is_listening(&self, port: u16) -> bool {
        self.listeners.contains_key(&port)
    }

    /// Returns the inode of the socket that listens on `port`, or `None` if none does. The inode
    /// changes when the port is closed and opened again.
    pub fn socket_inode(&self, port: u16) -> Option<u64> {
        self.listeners.get(&port).copied()
    }
}
