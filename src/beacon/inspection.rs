//! What the guest itself shows of an install. Beacon is never asked.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Part;
use crate::agent::Agent;
use crate::base::problem::{Context, Result};
use crate::format::record::commands::Host;
use crate::guest::provider::{AGENT_HOME, Command, Guest, RELAY_COMMAND, User};

/// One process.
#[derive(Deserialize)]
struct Running {
    pid: u32,
    exe: String,
}

impl Running {
    fn is_collector(&self) -> bool {
        self.exe
            .rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with(Part::Collector.file_name()))
    }
}

/// Processes are told by their executable, since a name or a command line can say anything.
#[derive(Deserialize)]
pub struct Inspection {
    processes: Vec<Running>,
    /// The inode of each listening TCP port's socket.
    listeners: BTreeMap<u16, u64>,
    files: BTreeMap<String, String>,
}

impl Inspection {
    pub async fn take(guest: &Guest, user: User) -> Result<Self> {
        Self::with_files(guest, user, Vec::new()).await
    }

    async fn with_files(guest: &Guest, user: User, starts: Vec<String>) -> Result<Self> {
        let command = Command::new(user, RELAY_COMMAND)
            .args(["-c", include_str!("inspect.py")])
            .args(starts);
        let output = guest
            .require("cannot list the guest's processes", &command)
            .await?;
        serde_json::from_slice(&output.stdout).context("cannot read the guest's process list")
    }

    /// The collectors, the ports and the agent's settings.
    pub async fn of_host(guest: &Guest, user: User, agent: &dyn Agent) -> Result<Host> {
        let paths = agent
            .settings_files()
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
                .settings_files()
                .iter()
                .filter_map(|file| settings.get(*file))
        };
        Ok(Host {
            collectors: processes
                .into_iter()
                .filter(Running::is_collector)
                .map(|process| process.exe)
                .collect(),
            ports: listeners.into_keys().collect(),
            hooks: in_force()
                .flat_map(|text| agent.hooks_in_settings(text))
                .map(|hook| {
                    hook.name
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
                .settings_files()
                .iter()
                .map(|file| (*file).to_owned())
                .collect(),
            settings,
        })
    }

    pub fn collectors(&self) -> Vec<u32> {
        self.processes
            .iter()
            .filter(|process| process.is_collector())
            .map(|process| process.pid)
            .collect()
    }

    pub fn running_from(&self, folder: &str) -> usize {
        self.processes
            .iter()
            .filter(|process| process.exe.starts_with(folder))
            .count()
    }

    /// Changes when a port is opened anew.
    pub fn socket(&self, port: u16) -> Option<u64> {
        self.listeners.get(&port).copied()
    }
}
