//! The guest as an operating system: its users, its init, and what it cannot see.

use super::harness::{ensure, ensure_equal, run_shell, wait_until};
use crate::base::error::{ErrorContext, Result};
use crate::guest::provider::GuestUser::{Agent, Root};
use crate::guest::provider::{Guest, GuestCommand};

pub async fn agent_and_its_programs(guest: &Guest) -> Result<()> {
    let identity = run_shell(
        guest,
        Agent,
        "echo $(id -un) $(id -u) $(id -g) $HOME $(stat -c %u ~) $(umask)",
    )
    .await?;
    ensure_equal(
        "the user",
        identity,
        "agent 1001 1001 /home/agent 1001 0022",
    )?;
    run_shell(
        guest,
        Agent,
        "set -e; bash -c :; git --version; tar --version; python3 -V; touch ~/a /tmp/a /var/tmp/a",
    )
    .await?;
    run_shell(
        guest,
        Agent,
        "python3 -c 'import socket; socket.gethostbyname(\"localhost\")'",
    )
    .await?;
    let environment = guest
        .run_checked("env", &GuestCommand::new(Agent, ["env"]))
        .await?
        .stdout_text();
    let names: Vec<&str> = environment
        .lines()
        .filter_map(|line| line.split('=').next())
        .collect();
    ensure_equal(
        "the environment",
        names,
        ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "USER"],
    )
}

pub async fn the_host_is_out_of_reach(guest: &Guest) -> Result<()> {
    let file = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    ensure_equal(
        "a file of the host's",
        guest.read_file(&file.path().to_string_lossy(), 1).await?,
        None,
    )?;
    let server = std::net::TcpListener::bind("127.0.0.1:0").context("cannot listen on the host")?;
    let port = server
        .local_addr()
        .context("cannot listen on the host")?
        .port();
    ensure(
        guest.connect_to_port(port).await.is_err(),
        "a server on the host's loopback is unreachable",
    )
}

pub async fn orphans_are_reaped(guest: &Guest) -> Result<()> {
    let orphan = run_shell(guest, Agent, "sleep 1000 > /dev/null 2>&1 & echo $!").await?;
    run_shell(guest, Agent, &format!("kill {orphan}")).await?;
    wait_until(guest, Agent, &format!("[ ! -e /proc/{orphan} ]")).await
}

pub async fn root_beside_agent(guest: &Guest) -> Result<()> {
    ensure_equal("root's id", run_shell(guest, Root, "id -u").await?, "0")?;
    run_shell(
        guest,
        Root,
        "touch /etc/a /opt/a /run/a /var/a /var/log/a /var/lib/a /root/a && chown agent: /var/a",
    )
    .await?;
    ensure_equal(
        "runuser",
        run_shell(guest, Root, "runuser -u agent -- id -u").await?,
        "1001",
    )?;
    ensure(
        !guest
            .run(&GuestCommand::new(Agent, ["touch", "/etc/b"]))
            .await?
            .succeeded(),
        "agent cannot write /etc",
    )?;
    guest.write_file("/etc/new/file", b"x", 0o600, Root).await?;
    ensure_equal(
        "a file put as root",
        run_shell(guest, Root, "stat -c %u /etc/new /etc/new/file").await?,
        "0\n0",
    )?;

    // An account that only NSS knows is made by editing this file.
    run_shell(
        guest,
        Root,
        "sed -i /^agent:/d /etc/passwd && ! getent passwd agent",
    )
    .await?;
    ensure_equal(
        "agent without an entry",
        run_shell(guest, Agent, "id -u").await?,
        "1001",
    )
}

pub(super) async fn wait_for_systemd(guest: &Guest) -> Result<()> {
    wait_until(
        guest,
        Root,
        "[ \"$(systemctl is-system-running 2>&-)\" = running ]",
    )
    .await
}

pub async fn systemd_runs_a_service(guest: &Guest) -> Result<()> {
    wait_for_systemd(guest).await?;
    ensure_equal(
        "PID 1",
        run_shell(guest, Agent, "cat /proc/1/comm").await?,
        "systemd",
    )?;
    let unit =
        "[Service]\nType=exec\nExecStart=/bin/sleep 1000\n[Install]\nWantedBy=multi-user.target\n";
    guest
        .write_file(
            "/etc/systemd/system/probe.service",
            unit.as_bytes(),
            0o644,
            Root,
        )
        .await?;
    run_shell(
        guest,
        Root,
        "systemctl daemon-reload && systemctl enable --now probe",
    )
    .await?;
    let pid = run_shell(guest, Root, "systemctl show --value -p MainPID probe").await?;
    ensure_equal(
        "the service",
        run_shell(guest, Root, &format!("cat /proc/{pid}/comm")).await?,
        "sleep",
    )?;
    let refusal = guest
        .run(&GuestCommand::new(Agent, ["systemctl", "stop", "probe"]))
        .await?;
    ensure(!refusal.succeeded(), "agent cannot stop a system service")?;
    run_shell(
        guest,
        Root,
        &format!("systemctl disable --now probe && [ ! -e /proc/{pid} ]"),
    )
    .await?;
    orphans_are_reaped(guest).await?;
    root_beside_agent(guest).await
}
