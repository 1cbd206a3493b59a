//! Conformance checks of a guest as an operating system: its users, its init process, and its
//! isolation from the host. Each check returns an error if the provider fails it.

use std::net::TcpListener;

use tempfile::NamedTempFile;

use super::harness::{ensure, ensure_equal, run_shell, wait_until};
use crate::base::error::{ErrorContext, Result};
use crate::guest::provider::GuestUser::{Agent, Root};
use crate::guest::provider::{GuestCommand, GuestConnection};

/// Checks the account of the user `agent`, the programs that every guest must have, and that a
/// command gets only the standard environment variables.
pub async fn agent_and_its_programs(guest: &GuestConnection) -> Result<()> {
    let print_identity = "echo $(id -un) $(id -u) $(id -g) $HOME $(stat -c %u ~) $(umask)";
    let identity = run_shell(guest, Agent, print_identity).await?;
    let expected_identity = "agent 1001 1001 /home/agent 1001 0022";
    ensure_equal("the user", identity, expected_identity)?;

    let use_programs =
        "set -e; bash -c :; git --version; tar --version; python3 -V; touch ~/a /tmp/a /var/tmp/a";
    run_shell(guest, Agent, use_programs).await?;
    let resolve_localhost = "python3 -c 'import socket; socket.gethostbyname(\"localhost\")'";
    run_shell(guest, Agent, resolve_localhost).await?;

    let env_command = GuestCommand::new(Agent, ["env"]);
    let environment = guest.run_checked("env", &env_command).await?.stdout_text();
    let variable_names: Vec<&str> = environment
        .lines()
        .filter_map(|line| line.split('=').next())
        .collect();
    let expected_names = ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "USER"];
    ensure_equal("the environment", variable_names, expected_names)
}

/// Checks that the guest can reach neither a file on the host nor a server on the host's loopback.
pub async fn the_host_is_out_of_reach(guest: &GuestConnection) -> Result<()> {
    let host_file = NamedTempFile::new().context("cannot make a temporary file")?;
    let host_path = host_file.path().to_string_lossy();
    let file_in_guest = guest.read_file(&host_path, 1).await?;
    ensure_equal("a file of the host's", file_in_guest, None)?;

    let server = TcpListener::bind("127.0.0.1:0").context("cannot listen on the host")?;
    let address = server.local_addr().context("cannot listen on the host")?;
    let is_refused = guest.connect_to_port(address.port()).await.is_err();
    ensure(is_refused, "a server on the host's loopback is unreachable")
}

/// Checks that a process whose parent has exited does not stay behind as a zombie when it dies.
pub async fn orphans_are_reaped(guest: &GuestConnection) -> Result<()> {
    let orphan_pid = run_shell(guest, Agent, "sleep 1000 > /dev/null 2>&1 & echo $!").await?;
    run_shell(guest, Agent, &format!("kill {orphan_pid}")).await?;
    wait_until(guest, Agent, &format!("[ ! -e /proc/{orphan_pid} ]")).await
}

/// Checks that the guest has a root who can write system directories and act as `agent`, and that
/// `agent` stays unprivileged.
pub async fn root_beside_agent(guest: &GuestConnection) -> Result<()> {
    ensure_equal("root's id", run_shell(guest, Root, "id -u").await?, "0")?;
    let write_system_files =
        "touch /etc/a /opt/a /run/a /var/a /var/log/a /var/lib/a /root/a && chown agent: /var/a";
    run_shell(guest, Root, write_system_files).await?;
    let uid_under_runuser = run_shell(guest, Root, "runuser -u agent -- id -u").await?;
    ensure_equal("runuser", uid_under_runuser, "1001")?;

    let write_etc = GuestCommand::new(Agent, ["touch", "/etc/b"]);
    let can_agent_write_etc = guest.run(&write_etc).await?.succeeded();
    ensure(!can_agent_write_etc, "agent cannot write /etc")?;

    guest.write_file("/etc/new/file", b"x", 0o600, Root).await?;
    let owners = run_shell(guest, Root, "stat -c %u /etc/new /etc/new/file").await?;
    ensure_equal("a file put as root", owners, "0\n0")?;

    // A scenario with `nss_only_user` removes `agent` from /etc/passwd, to imitate an account from
    // a directory service. Commands must still run as that user.
    let remove_passwd_entry = "sed -i /^agent:/d /etc/passwd && ! getent passwd agent";
    run_shell(guest, Root, remove_passwd_entry).await?;
    let uid_without_entry = run_shell(guest, Agent, "id -u").await?;
    ensure_equal("agent without an entry", uid_without_entry, "1001")
}

/// Waits until the guest's systemd has finished booting.
pub(super) async fn wait_for_systemd(guest: &GuestConnection) -> Result<()> {
    let has_booted = "[ \"$(systemctl is-system-running 2>&-)\" = running ]";
    wait_until(guest, Root, has_booted).await
}

/// Checks that systemd is PID 1, and that root can start and stop a service while `agent` cannot
/// stop it. The checks of orphans and of root must pass under systemd too.
pub async fn systemd_runs_a_service(guest: &GuestConnection) -> Result<()> {
    wait_for_systemd(guest).await?;
    let init_name = run_shell(guest, Agent, "cat /proc/1/comm").await?;
    ensure_equal("PID 1", init_name, "systemd")?;

    let unit_path = "/etc/systemd/system/probe.service";
    let unit =
        b"[Service]\nType=exec\nExecStart=/bin/sleep 1000\n[Install]\nWantedBy=multi-user.target\n";
    guest.write_file(unit_path, unit, 0o644, Root).await?;
    let start_service = "systemctl daemon-reload && systemctl enable --now probe";
    run_shell(guest, Root, start_service).await?;
    let pid = run_shell(guest, Root, "systemctl show --value -p MainPID probe").await?;
    let process_name = run_shell(guest, Root, &format!("cat /proc/{pid}/comm")).await?;
    ensure_equal("the service", process_name, "sleep")?;

    let stop_as_agent = GuestCommand::new(Agent, ["systemctl", "stop", "probe"]);
    let can_agent_stop = guest.run(&stop_as_agent).await?.succeeded();
    ensure(!can_agent_stop, "agent cannot stop a system service")?;
    let stop_as_root = format!("systemctl disable --now probe && [ ! -e /proc/{pid} ]");
    run_shell(guest, Root, &stop_as_root).await?;

    orphans_are_reaped(guest).await?;
    root_beside_agent(guest).await
}
