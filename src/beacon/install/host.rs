//! The machine that an install scenario asks for, and what can be seen of it.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::beacon::{GRPC_PORT, Part};
use crate::problem::{Context, Result};
use crate::sandbox::{Command, Guest, RELAY_COMMAND, User};

pub const STAND_IN_FOLDER: &str = "/var/tmp/beacon-sandbox/stand-in";

fn python(user: User, source: &str) -> Command {
    Command::new(user, RELAY_COMMAND).args(["-c", source])
}

/// Gives systemd's word for the state it reached.
pub async fn await_systemd(guest: &Guest) -> Result<String> {
    // `--wait` needs systemd's socket, which is the first thing to wait for.
    let script = r#"
        until state=$(systemctl is-system-running 2>/dev/null); [ "$state" = running ] || [ "$state" = degraded ]; do sleep 0.02; done
        [ "$(cat /proc/1/comm)" = systemd ] || { echo "PID 1 is $(cat /proc/1/comm)"; exit 1; }
        echo "$state""#;
    let command = Command::shell(User::Root, script).limit(std::time::Duration::from_secs(90));
    Ok(guest.require("systemd did not boot in the guest", &command).await?.stdout_text())
}

/// Takes `agent` out of /etc/passwd and leaves it known to the name service, and proves both.
pub async fn hide_agent_from_passwd(guest: &Guest) -> Result<()> {
    let task = "cannot make `agent` an NSS-only user";
    guest.require(task, &python(User::Root, include_str!("nscd.py"))).await?;
    let script = r#"
        others=$(grep -v '^agent:' /etc/passwd) && printf '%s\n' "$others" > /etc/passwd
        ! grep -q '^agent:' /etc/passwd && getent passwd agent && getent passwd 1001"#;
    guest.require(task, &Command::shell(User::Root, script)).await.map(drop)
}

#[derive(Deserialize)]
struct Running {
    pid: u32,
    exe: String,
}

/// Processes are told by their executable, since a name or a command line can say anything.
#[derive(Deserialize)]
pub struct Inspection {
    processes: Vec<Running>,
    /// The inode of each listening TCP port's socket.
    listeners: BTreeMap<u16, u64>,
}

impl Inspection {
    pub async fn take(guest: &Guest, user: User) -> Result<Self> {
        let output =
            guest.require("cannot list the guest's processes", &python(user, include_str!("inspect.py"))).await?;
        serde_json::from_slice(&output.stdout).context("cannot read the guest's process list")
    }

    fn pids(&self, wanted: impl Fn(&str) -> bool) -> Vec<u32> {
        self.processes.iter().filter(|process| wanted(&process.exe)).map(|process| process.pid).collect()
    }

    pub fn collectors(&self) -> Vec<u32> {
        self.pids(|exe| exe.rsplit('/').next().is_some_and(|name| name.starts_with(Part::Collector.file_name())))
    }

    pub fn stand_ins(&self) -> Vec<u32> {
        self.pids(|exe| exe.starts_with(STAND_IN_FOLDER))
    }

    /// Changes when the collector opens its port anew.
    pub fn grpc_socket(&self) -> Option<u64> {
        self.listeners.get(&GRPC_PORT).copied()
    }
}
