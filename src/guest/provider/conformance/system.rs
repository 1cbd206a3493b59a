//! The guest as an operating system: its users, its init, and what it cannot see.

use super::subject::{ensure, eventually, same, shell};
use crate::base::problem::{Context, Result};
use crate::guest::provider::User::{Agent, Root};
use crate::guest::provider::{Command, Guest};

pub async fn agent_and_its_programs(guest: &Guest) -> Result<()> {
    let identity = shell(
        guest,
        Agent,
        "echo $(id -un) $(id -u) $(id -g) $HOME $(stat -c %u ~) $(umask)",
    )
    .await?;
    same(
        "the user",
        identity,
        "agent 1001 1001 /home/agent 1001 0022",
    )?;
    shell(
        guest,
        Agent,
        "set -e; bash -c :; git --version; tar --version; python3 -V; touch ~/a /tmp/a /var/tmp/a",
    )
    .await?;
    shell(
        guest,
        Agent,
        "python3 -c 'import socket; socket.gethostbyname(\"localhost\")'",
    )
    .await?;
    let environment = guest
        .require("env", &Command::new(Agent, ["env"]))
        .await?
        .stdout_text();
    let names: Vec<&str> = environment
        .lines()
        .filter_map(|line| line.split('=').next())
        .collect();
    same(
        "the environment",
        names,
        ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "USER"],
    )
}

pub async fn the_host_is_out_of_reach(guest: &Guest) -> Result<()> {
    let file = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    same(
        "a file of the host's",
        guest.read(&file.path().to_string_lossy(), 1).await?,
        None,
    )?;
    let server = std::net::TcpListener::bind("127.0.0.1:0").context("cannot listen on the host")?;
    let port = server
        .local_addr()
        .context("cannot listen on the host")?
        .port();
    ensure(
        guest.dial(port).await.is_err(),
        "a server on the host's loopback is unreachable",
    )
}

pub async fn orphans_are_reaped(guest: &Guest) -> Result<()> {
    let orphan = shell(guest, Agent, "sleep 1000 > /dev/null 2>&1 & echo $!").await?;
    shell(guest, Agent, &format!("kill {orphan}")).await?;
    eventually(guest, Agent, &format!("[ ! -e /proc/{orphan} ]")).await
}

pub async fn root_beside_agent(guest: &Guest) -> Result<()> {
    same("root's id", shell(guest, Root, "id -u").await?, "0")?;
    shell(
        guest,
        Root,
        "touch /etc/a /opt/a /run/a /var/a /var/log/a /var/lib/a /root/a && chown agent: /var/a",
    )
    .await?;
    same(
        "runuser",
        shell(guest, Root, "runuser -u agent -- id -u").await?,
        "1001",
    )?;
    ensure(
        !guest
            .run(&Command::new(Agent, ["touch", "/etc/b"]))
            .await?
            .succeeded(),
        "agent cannot write /etc",
    )?;
    guest.put("/etc/new/file", b"x", 0o600, Root).await?;
    same(
        "a file put as root",
        shell(guest, Root, "stat -c %u /etc/new /etc/new/file").await?,
        "0\n0",
    )?;

    // An account that only NSS knows is made by editing this file.
    shell(
        guest,
        Root,
        "sed -i /^agent:/d /etc/passwd && ! getent passwd agent",
    )
    .await?;
    same(
        "agent without an entry",
        shell(guest, Agent, "id -u").await?,
        "1001",
    )
}

pub(super) async fn booted(guest: &Guest) -> Result<()> {
    eventually(
        guest,
        Root,
        "[ \"$(systemctl is-system-running 2>&-)\" = running ]",
    )
    .await
}

pub async fn systemd_runs_a_service(guest: &Guest) -> Result<()> {
    booted(guest).await?;
    same(
        "PID 1",
        shell(guest, Agent, "cat /proc/1/comm").await?,
        "systemd",
    )?;
    let unit =
        "[Service]\nType=exec\nExecStart=/bin/sleep 1000\n[Install]\nWantedBy=multi-user.target\n";
    guest
        .put(
            "/etc/systemd/system/probe.service",
            unit.as_bytes(),
            0o644,
            Root,
        )
        .await?;
    shell(
        guest,
        Root,
        "systemctl daemon-reload && systemctl enable --now probe",
    )
    .await?;
    let pid = shell(guest, Root, "systemctl show --value -p MainPID probe").await?;
    same(
        "the service",
        shell(guest, Root, &format!("cat /proc/{pid}/comm")).await?,
        "sleep",
    )?;
    let refusal = guest
        .run(&Command::new(Agent, ["systemctl", "stop", "probe"]))
        .await?;
    ensure(!refusal.succeeded(), "agent cannot stop a system service")?;
    shell(
        guest,
        Root,
        &format!("systemctl disable --now probe && [ ! -e /proc/{pid} ]"),
    )
    .await?;
    orphans_are_reaped(guest).await?;
    root_beside_agent(guest).await
}
