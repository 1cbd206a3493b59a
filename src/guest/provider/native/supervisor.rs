//! The keeper: our own binary, started again with one thread, that owns one guest's namespaces.

use std::convert::Infallible;
use std::fs::File;
use std::io::{PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Gid, Pid, Uid};
use rustix::net::{AddressFamily, SocketType};
use serde::{Deserialize, Serialize};

use super::kept_guests::KeptGuestFile;
use super::root_filesystem::NativeGuestConfig;
use super::{cgroup, root_filesystem, syscalls};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::guest::provider::{AGENT_UID, RELAY_COMMAND};

pub const SUPERVISOR_FLAG: &str = "--native-keeper";

/// What the host asks of a keeper process.
#[derive(Serialize, Deserialize)]
pub enum NamespaceSupervisorRequest {
    Build(NativeGuestConfig),
    /// Run another relay in a kept guest.
    Join {
        init: i32,
        has_root: bool,
    },
}

/// Must be called first in `main`, before any thread exists.
pub fn run_if_supervisor() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == SUPERVISOR_FLAG)?;
    syscalls::drop_inherited_fds_and_keyring();
    // Out of the terminal's reach: Ctrl-C is for the runner to handle.
    let _ = nix::unistd::setsid();
    let order = serde_json::from_slice(arguments.next().unwrap_or_default().as_encoded_bytes());
    let result = order.context("bad order").and_then(|order| match order {
        NamespaceSupervisorRequest::Build(blueprint) => match &blueprint.cgroup {
            Some(cgroup) => keep_and_tidy(&blueprint, cgroup),
            None => keep(&blueprint),
        },
        NamespaceSupervisorRequest::Join { init, has_root } => join(init, has_root),
    });
    Some(result.map_or_else(|problem| fail(&problem), |()| ExitCode::SUCCESS))
}

fn fail(problem: &UserError) -> ExitCode {
    let _ = writeln!(std::io::stderr(), "{problem}");
    ExitCode::FAILURE
}

/// Stays outside the user namespace, in which root loses the right to remove the cgroup.
fn keep_and_tidy(blueprint: &NativeGuestConfig, cgroup: &Path) -> Result<()> {
    let Some(keeper) = syscalls::fork().context("starting the keeper")? else {
        return keep(blueprint);
    };
    let released = release_stdout();
    let _ = nix::sys::wait::waitpid(keeper, None);
    cgroup::remove(cgroup);
    released.context("closing a pipe")
}

/// The host learns of the relay's end only when nobody else holds the pipe.
fn release_stdout() -> std::io::Result<()> {
    Ok(nix::unistd::dup2_stdout(File::open("/dev/null")?)?)
}

fn keep(blueprint: &NativeGuestConfig) -> Result<()> {
    unshare(CloneFlags::CLONE_NEWUSER).context("making a user namespace")?;
    // Unbuffered, because whatever follows on these pipes belongs to the relay.
    nix::unistd::write(std::io::stdout(), &std::process::id().to_be_bytes())
        .context("asking for an id map")?;
    if nix::unistd::read(std::io::stdin(), &mut [0]) != Ok(1) {
        return Ok(());
    }
    unshare(CloneFlags::CLONE_NEWPID).context("making a pid namespace")?;
    let (go, mut say_go) = std::io::pipe().context("making a pipe")?;
    let Some(init) = syscalls::fork().context("starting PID 1")? else {
        drop(say_go);
        let Err(problem) = be_init(blueprint, go);
        fail(&problem);
        std::process::exit(1);
    };
    let watched = (|| {
        nix::unistd::write(std::io::stdout(), &init.as_raw().to_be_bytes())?;
        release_stdout()?;
        say_go.write_all(b"\n")?;
        watch(init, blueprint)
    })();
    // The kernel ends every process of a pid namespace with its PID 1.
    let _ = kill(init, Signal::SIGKILL);
    let _ = nix::sys::wait::waitpid(init, None);
    let _ = std::fs::remove_file(&blueprint.record);
    watched.context("watching the guest")
}

/// Returns when PID 1 ends, or when the host hangs up and does not keep the guest, or at its expiry.
fn watch(init: Pid, blueprint: &NativeGuestConfig) -> std::io::Result<()> {
    let pid =
        rustix::process::Pid::from_raw(init.as_raw()).ok_or(std::io::ErrorKind::InvalidInput)?;
    let ended = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())?;
    let stdin = std::io::stdin();
    let wait = |fds: &mut [PollFd], timeout| while poll(fds, timeout) == Err(nix::Error::EINTR) {};
    wait(
        &mut [
            hang_up(stdin.as_fd()),
            PollFd::new(ended.as_fd(), PollFlags::POLLIN),
        ],
        PollTimeout::NONE,
    );
    if let Some(kept) = KeptGuestFile::load(&blueprint.record) {
        let left = jiff::Timestamp::now()
            .duration_until(kept.expires)
            .as_millis()
            .max(0);
        wait(
            &mut [PollFd::new(ended.as_fd(), PollFlags::POLLIN)],
            PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX),
        );
    }
    Ok(())
}

/// Asking for no event still reports the other end closing.
fn hang_up(fd: BorrowedFd) -> PollFd {
    PollFd::new(fd, PollFlags::empty())
}

fn assume_guest_identity(has_root: bool) -> Result<()> {
    let id = if has_root { 0 } else { AGENT_UID };
    if has_root {
        nix::unistd::setgroups(&[]).context("dropping groups")?;
    }
    nix::unistd::setresgid(Gid::from_raw(id), Gid::from_raw(id), Gid::from_raw(id))
        .context("changing group")?;
    nix::unistd::setresuid(Uid::from_raw(id), Uid::from_raw(id), Uid::from_raw(id))
        .context("changing user")
}

fn relay() -> Command {
    let mut command = Command::new(RELAY_COMMAND[0]);
    command
        .args(&RELAY_COMMAND[1..])
        .arg(root_filesystem::RELAY_PATH)
        .current_dir("/");
    command
}

fn be_init(blueprint: &NativeGuestConfig, mut go: PipeReader) -> Result<Infallible> {
    if let Some(cgroup) = &blueprint.cgroup {
        std::fs::write(cgroup.join("cgroup.procs"), "0").context("entering the cgroup")?;
    }
    use CloneFlags as New;
    unshare(
        New::CLONE_NEWNS
            | New::CLONE_NEWNET
            | New::CLONE_NEWIPC
            | New::CLONE_NEWUTS
            | New::CLONE_NEWCGROUP,
    )
    .context("making namespaces")?;
    // While we are still the host's user, who can reach these files.
    let sources = root_filesystem::NativeMountSources::open(blueprint)?;
    assume_guest_identity(blueprint.has_root)?;
    // After the change of user, which would clear it.
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL).context("tying the guest to its keeper")?;
    go.read_exact(&mut [0]).context("waiting for the keeper")?;
    if poll(&mut [hang_up(go.as_fd())], PollTimeout::ZERO) != Ok(0) {
        return Err(UserError::new("the keeper ended"));
    }
    root_filesystem::build_and_enter(blueprint, sources)
        .context("building the guest's file system")?;
    nix::unistd::sethostname("sandbox").context("naming the guest")?;
    syscalls::bring_up_loopback().context("bringing up the loopback")?;
    // Opened here, since a relay that is not root loses the right to when it starts.
    let packets = rustix::net::socket(AddressFamily::PACKET, SocketType::DGRAM, None).ok();
    let handed = packets.as_ref().map(|socket| {
        (
            "BEACON_SANDBOX_PACKET_SOCKET",
            socket.as_raw_fd().to_string(),
        )
    });
    // Not waited for: PID 1 reaps it.
    drop(
        relay()
            .envs(handed)
            .spawn()
            .context(format!("starting {}", RELAY_COMMAND[0]))?,
    );
    drop(packets);

    let mut init = if blueprint.cgroup.is_some() {
        let mut systemd = Command::new(root_filesystem::SYSTEMD_PATH);
        systemd.args(["--system", "--unit=multi-user.target"]);
        systemd
    } else {
        syscalls::reap_children_automatically().context("ignoring SIGCHLD")?;
        let mut sleep = Command::new("/bin/sleep");
        sleep.arg("2147483647");
        sleep
    };
    Err(init
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .exec())
    .context("starting init")
}

fn join(init: i32, has_root: bool) -> Result<()> {
    let open = |name| {
        File::open(format!("/proc/{init}/ns/{name}"))
            .context(format!("opening its {name} namespace"))
    };
    let namespaces: Vec<File> = ["user", "pid", "net", "ipc", "uts", "cgroup", "mnt"]
        .into_iter()
        .map(open)
        .collect::<Result<_>>()?;
    for namespace in namespaces {
        setns(namespace, CloneFlags::empty()).context("joining a namespace")?;
    }
    assume_guest_identity(has_root)?;
    relay().status().map(drop).context("starting the relay")
}
