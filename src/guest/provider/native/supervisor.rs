//! The code of the supervisor: a second, single-threaded copy of this program, which owns the
//! namespaces of one native guest.
//!
//! The supervisor creates the user and pid namespaces, forks the guest's PID 1, and kills that when
//! the guest's time is up. Error messages and the command-line flag call it the "keeper".
//!
//! Its stdin and stdout are pipes to the host. After a short handshake they are used only by the
//! relay, the script in the guest that serves the host's requests.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;

use jiff::Timestamp;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use rustix::process::{PidfdFlags, pidfd_open};
use serde::{Deserialize, Serialize};

use super::guest_config::NativeGuestConfig;
use super::guest_init::{become_init, hang_up_poll_fd, relay_command, switch_to_guest_user};
use super::kept_guests::KeptGuestFile;
use super::{cgroup, syscalls};
use crate::base::error::{ErrorContext, Result, UserError};

/// The first argument that makes this program act as a supervisor. The second is its request.
pub const SUPERVISOR_FLAG: &str = "--native-keeper";
/// The namespaces of a guest, in the order in which they are joined.
const NAMESPACE_KINDS: [&str; 7] = ["user", "pid", "net", "ipc", "uts", "cgroup", "mnt"];

/// What the host asks a supervisor to do. The request is passed as JSON on the command line.
#[derive(Serialize, Deserialize)]
pub enum NamespaceSupervisorRequest {
    /// Creates a new guest, and supervises it until it ends.
    Build(NativeGuestConfig),
    /// Enters a guest that was kept running, and runs another relay there for the host to use.
    Join {
        /// The pid that the guest's PID 1 has on the host.
        #[serde(rename = "init")]
        init_pid: i32,
        /// Whether the guest has a root user.
        has_root: bool,
    },
}

/// Runs the supervisor and returns its exit code, if this process was started as one. Otherwise
/// returns `None` without doing anything.
///
/// This must be the first call in `main`, before any thread is started.
pub fn run_if_supervisor() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next()? != SUPERVISOR_FLAG {
        return None;
    }

    syscalls::drop_inherited_fds_and_keyring();
    // Leave the terminal's session, because Ctrl-C is for the runner to handle.
    let _ = nix::unistd::setsid();

    let request_json = arguments.next().unwrap_or_default();
    match handle_request(request_json.as_encoded_bytes()) {
        Ok(()) => Some(ExitCode::SUCCESS),
        Err(error) => {
            print_error(&error);
            Some(ExitCode::FAILURE)
        }
    }
}

fn handle_request(request_json: &[u8]) -> Result<()> {
    match serde_json::from_slice(request_json)
        .context("invalid settings for the supervisor process")?
    {
        NamespaceSupervisorRequest::Build(config) => match &config.cgroup {
            Some(cgroup) => supervise_guest_then_remove_cgroup(&config, cgroup),
            None => supervise_guest(&config),
        },
        NamespaceSupervisorRequest::Join { init_pid, has_root } => join_guest(init_pid, has_root),
    }
}

/// Writes an error to stderr, from where the host reads it.
fn print_error(error: &UserError) {
    let _ = writeln!(io::stderr(), "{error}");
}

/// Supervises the guest in a child process, and removes its cgroup afterwards. This process stays
/// outside the user namespace, in which the host's root would lose the right to remove the cgroup.
fn supervise_guest_then_remove_cgroup(config: &NativeGuestConfig, cgroup: &Path) -> Result<()> {
    let Some(child_pid) = syscalls::fork().context("starting the supervisor process")? else {
        return supervise_guest(config);
    };
    let release_result = release_stdout();
    let _ = waitpid(child_pid, None);
    cgroup::remove(cgroup);
    release_result.context("closing a pipe")
}

/// Redirects stdout to /dev/null. The relay writes to the same pipe, and the host notices that the
/// relay has exited only if no other process holds that pipe open.
fn release_stdout() -> io::Result<()> {
    nix::unistd::dup2_stdout(File::open("/dev/null")?)?;
    Ok(())
}

/// Creates a guest, waits until its time is up, and kills it.
fn supervise_guest(config: &NativeGuestConfig) -> Result<()> {
    unshare(CloneFlags::CLONE_NEWUSER).context("making a user namespace")?;

    // Send our pid, and wait for the host to install the id map, which ties the guest's user ids to
    // the host's. The calls are unbuffered, because whatever follows on these pipes belongs to the
    // relay.
    nix::unistd::write(io::stdout(), &std::process::id().to_be_bytes())
        .context("asking for an id map")?;
    let has_host_replied = nix::unistd::read(io::stdin(), &mut [0]) == Ok(1);
    // The host has given up on the start, and reports its own error if there is one.
    if !has_host_replied {
        return Ok(());
    }

    unshare(CloneFlags::CLONE_NEWPID).context("making a pid namespace")?;
    // PID 1 waits for a byte on this pipe, so that the relay writes only after the handshake.
    let (start_reader, mut start_writer) = io::pipe().context("making a pipe")?;
    let Some(init_pid) = syscalls::fork().context("starting PID 1")? else {
        drop(start_writer);
        let Err(error) = become_init(config, start_reader);
        print_error(&error);
        std::process::exit(1);
    };

    let result = finish_handshake(init_pid, &mut start_writer)
        .and_then(|()| wait_until_guest_should_end(init_pid, config));

    // When the PID 1 of a pid namespace dies, the kernel kills every other process in it. Errors
    // are ignored: PID 1 may have exited already, and only a kept guest has a record.
    let _ = kill(init_pid, Signal::SIGKILL);
    let _ = waitpid(init_pid, None);
    let _ = std::fs::remove_file(&config.kept_record_path);
    result.context("watching the guest")
}

/// Sends the pid of the guest's PID 1 to the host, and then lets PID 1 continue.
fn finish_handshake(init_pid: Pid, start_writer: &mut PipeWriter) -> io::Result<()> {
    nix::unistd::write(io::stdout(), &init_pid.as_raw().to_be_bytes())?;
    release_stdout()?;
    start_writer.write_all(b"\n")
}

/// Blocks until PID 1 exits or the host disconnects. The host may have saved a record that keeps
/// the guest running after its run. This then goes on to wait until PID 1 exits or the record's
/// expiry time comes.
fn wait_until_guest_should_end(init_pid: Pid, config: &NativeGuestConfig) -> io::Result<()> {
    let init_pid =
        rustix::process::Pid::from_raw(init_pid.as_raw()).ok_or(io::ErrorKind::InvalidInput)?;
    // This descriptor becomes readable when the process exits.
    let init_pidfd = pidfd_open(init_pid, PidfdFlags::empty())?;
    let init_exit = || PollFd::new(init_pidfd.as_fd(), PollFlags::POLLIN);

    let stdin = io::stdin();
    let host_disconnect = hang_up_poll_fd(stdin.as_fd());
    wait_for_any(&mut [host_disconnect, init_exit()], PollTimeout::NONE);

    if let Some(record) = KeptGuestFile::load(&config.kept_record_path) {
        let remaining = Timestamp::now().duration_until(record.expires);
        let remaining_millis = remaining.as_millis().max(0);
        let timeout = PollTimeout::try_from(remaining_millis).unwrap_or(PollTimeout::MAX);
        wait_for_any(&mut [init_exit()], timeout);
    }
    Ok(())
}

/// Blocks until one of `events` happens or the timeout passes, retrying if a signal interrupts.
fn wait_for_any(events: &mut [PollFd], timeout: PollTimeout) {
    while poll(events, timeout) == Err(nix::Error::EINTR) {}
}

/// Enters the namespaces of a running guest, and runs a relay there until the host disconnects.
fn join_guest(init_pid: i32, has_root: bool) -> Result<()> {
    // Open them all first, because joining changes what this process can reach in /proc.
    let mut namespaces = Vec::new();
    for kind in NAMESPACE_KINDS {
        let namespace = File::open(format!("/proc/{init_pid}/ns/{kind}"))
            .context(format!("opening its {kind} namespace"))?;
        namespaces.push(namespace);
    }
    for namespace in namespaces {
        setns(namespace, CloneFlags::empty()).context("joining a namespace")?;
    }

    switch_to_guest_user(has_root)?;
    relay_command().status().context("starting the relay")?;
    Ok(())
}
