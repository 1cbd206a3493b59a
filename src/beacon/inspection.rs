//! What the guest itself shows of an install. Beacon is never asked.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::BeaconProgram;
use crate::agent::Agent;
use crate::base::error::{ErrorContext, Result};
use crate::format::record::commands::GuestInstallSnapshot;
use crate::guest::provider::{AGENT_HOME, Guest, GuestCommand, GuestUser, RELAY_COMMAND};

/// One process.
#[derive(Deserialize)]
struct InspectedProcess {
    pid: u32,
    exe: String,
}

impl InspectedProcess {
    fn is_collector(&self) -> bool {
        self.exe
            .rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with(BeaconProgram::Collector.file_name()))
    }
}

/// Processes are told by their executable, since a name or a command line can say anything.
#[derive(Deserialize)]
pub struct GuestInspection {
    processes: Vec<InspectedProcess>,
    /// The inode of each listening TCP port's socket.
    listeners: BTreeMap<u16, u64>,
    files: BTreeMap<String, String>,
}

impl GuestInspection {
    pub async fn capture(guest: &Guest, user: GuestUser) -> Result<Self> {
        Self::with_files(guest, user, Vec::new()).await
    }

    async fn with_files(guest: &Guest, user: GuestUser, starts: Vec<String>) -> Result<Self> {
        let command = GuestCommand::new(user, RELAY_COMMAND)
            .args(["-c", include_str!("inspect.py")])
            .args(starts);
        let output = guest
            .run_checked("cannot list the guest's processes", &command)
            .await?;
        serde_json::from_slice(&output.stdout).context("cannot read the guest's process list")
    }

    /// The collectors, the ports and the agent's settings.
    pub async fn capture_host_state(
        guest: &Guest,
        user: GuestUser,
        agent: &dyn Agent,
    ) -> Result<GuestInstallSnapshot> {
        let paths = agent
            .beacon_settings_paths()
            .iter()
            .map(|file| format!("{AGENT_HOME}/{file}"))
            .collect();
        let Self {
            processes,
            listeners,
            files,
        } = Self::with_files(guest, user, paths).await?;
        let under_home = |(path, text): (String, String)| {
            (path.replacen(&format!("{AGENT_HOME}/"), "", 1), text)
        };
        let settings: BTreeMap<String, String> = files.into_iter().map(under_home).collect();
        let in_force = || {
            agent
                .beacon_settings_paths()
                .iter()
                .filter_map(|file| settings.get(*file))
        };
        Ok(GuestInstallSnapshot {
            collectors: processes
                .into_iter()
                .filter(InspectedProcess::is_collector)
                .map(|process| process.exe)
                .collect(),
            ports: listeners.into_keys().collect(),
            hooks: in_force()
                .flat_map(|text| agent.hooks_in_settings(text))
                .map(|hook| {
                    hook.event_name
                        + hook
                            .matcher
                            .map(|tools| format!(" for {tools}"))
                            .as_deref()
                            .unwrap_or_default()
                })
                .collect(),
            telemetry: in_force()
                .flat_map(|text| agent.telemetry_in_settings(text).unwrap_or_default())
                .collect(),
            watched: agent
                .beacon_settings_paths()
                .iter()
                .map(|file| (*file).to_owned())
                .collect(),
            settings,
        })
    }

    pub fn collector_pids(&self) -> Vec<u32> {
        self.processes
            .iter()
            .filter(|process| process.is_collector())
            .map(|process| process.pid)
            .collect()
    }

    pub fn count_processes_from(&self, folder: &str) -> usize {
        self.processes
            .iter()
            .filter(|process| process.exe.starts_with(folder))
            .count()
    }

    /// Changes when a port is opened anew.
    pub fn socket_inode(&self, port: u16) -> Option<u64> {
        self.listeners.get(&port).copied()
    }
}
