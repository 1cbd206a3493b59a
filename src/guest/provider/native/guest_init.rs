//! The code that runs as a native guest's PID 1, right after the supervisor forks it. The
//! supervisor is a second copy of this program, which owns the guest's Linux namespaces. Error
//! messages call it the "keeper".
//!
//! PID 1 creates the remaining namespaces, builds the guest's file system, and starts the relay,
//! which is the script that serves the host. It then replaces itself with systemd or with `sleep`.

use std::convert::Infallible;
use std::io::{PipeReader, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::Signal;
use nix::unistd::{Gid, Uid};
use rustix::net::{AddressFamily, SocketType};

use super::guest_config::NativeGuestConfig;
use super::root_filesystem::{self, NativeMountSources, RELAY_PATH, SYSTEMD_PATH};
use super::syscalls;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::guest::provider::{AGENT_UID, GUEST_PYTHON_COMMAND};

/// The environment variable that tells the relay the descriptor of its packet capture socket.
const PACKET_SOCKET_VARIABLE: &str = "BEACON_SANDBOX_PACKET_SOCKET";
/// The argument of `sleep` that stands for "forever": the largest 32-bit number of seconds.
const FOREVER_SECONDS: &str = "2147483647";

/// Sets up the guest and executes its init program. Returns only if that fails.
///
/// The supervisor writes one byte to `start_pipe` when the setup may go ahead, and holds that pipe
/// open for as long as it lives.
pub fn become_init(config: &NativeGuestConfig, mut start_pipe: PipeReader) -> Result<Infallible> {
    if let Some(cgroup) = &config.cgroup {
        // The pid 0 stands for the process that writes it.
        std::fs::write(cgroup.join("cgroup.procs"), "0").context("entering the cgroup")?;
    }
    let namespaces = CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWUTS
        | CloneFlags::CLONE_NEWCGROUP;
    unshare(namespaces).context("making namespaces")?;

    // Open the host's files while this process is still the host's user, who can reach them.
    let mount_sources = NativeMountSources::open(config)?;
    switch_to_guest_user(config.has_root)?;

    // This must follow the change of user, which would clear the setting.
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)
        .context("tying the guest to its supervisor process")?;
    wait_for_supervisor(&mut start_pipe)?;

    root_filesystem::build_and_enter(config, mount_sources)
        .context("building the guest's file system")?;
    nix::unistd::sethostname("sandbox").context("setting the guest's hostname")?;
    syscalls::bring_up_loopback().context("bringing up the loopback interface")?;
    spawn_relay()?;
    exec_init_program(config)
}

/// Waits for the supervisor's byte that says to go ahead. Fails if the supervisor has exited:
/// `set_pdeathsig` does not cover an exit that came before it, so the guest would live on.
fn wait_for_supervisor(start_pipe: &mut PipeReader) -> Result<()> {
    start_pipe
        .read_exact(&mut [0])
        .context("waiting for the supervisor process")?;
    let mut supervisor_exit = [hang_up_poll_fd(start_pipe.as_fd())];
    if poll(&mut supervisor_exit, PollTimeout::ZERO) != Ok(0) {
        return Err(UserError::new("the supervisor process ended"));
    }
    Ok(())
}

/// Starts the relay in the background, with a packet capture socket if one can be opened.
fn spawn_relay() -> Result<()> {
    // The socket is used to record the agent's telemetry. It is opened here, because a relay that
    // is not root loses the right to open it when it starts.
    let packet_socket = rustix::net::socket(AddressFamily::PACKET, SocketType::DGRAM, None);
    let mut command = relay_command();
    if let Ok(socket) = &packet_socket {
        command.env(PACKET_SOCKET_VARIABLE, socket.as_raw_fd().to_string());
    }
    // Nothing waits for the relay here: the init program reaps it.
    let [python_path, ..] = GUEST_PYTHON_COMMAND;
    command.spawn().context(format!("starting {python_path}"))?;
    Ok(())
}

/// Replaces this process with systemd, or else with an endless `sleep`. `sleep` cannot reap orphans
/// as a PID 1 must, so the kernel is told to do that.
fn exec_init_program(config: &NativeGuestConfig) -> Result<Infallible> {
    let mut command = if config.has_systemd() {
        let mut systemd = Command::new(SYSTEMD_PATH);
        systemd.args(["--system", "--unit=multi-user.target"]);
        systemd
    } else {
        syscalls::reap_children_automatically().context("ignoring SIGCHLD")?;
        let mut sleep = Command::new("/bin/sleep");
        sleep.arg(FOREVER_SECONDS);
        sleep
    };
    let exec_error = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .exec();
    Err(exec_error).context("starting init")
}

/// Makes this process the guest's root, or `agent` if the guest has no root.
pub fn switch_to_guest_user(has_root: bool) -> Result<()> {
    if has_root {
        // Only a guest with a root may do this. In any other, `setgroups` is denied.
        nix::unistd::setgroups(&[]).context("dropping groups")?;
    }
    let id = if has_root { 0 } else { AGENT_UID };
    let gid = Gid::from_raw(id);
    nix::unistd::setresgid(gid, gid, gid).context("changing group")?;
    let uid = Uid::from_raw(id);
    nix::unistd::setresuid(uid, uid, uid).context("changing user")
}

/// Returns the command that runs the relay inside a guest, on this process's stdin and stdout.
pub fn relay_command() -> Command {
    let [python_path, python_flags @ ..] = GUEST_PYTHON_COMMAND;
    let mut command = Command::new(python_path);
    command.args(python_flags).arg(RELAY_PATH).current_dir("/");
    command
}

/// Returns a `poll` entry that fires only when the other end of `pipe` is closed. `poll` reports
/// that even when no event is requested.
pub fn hang_up_poll_fd(pipe: BorrowedFd) -> PollFd {
    PollFd::new(pipe, PollFlags::empty())
}
