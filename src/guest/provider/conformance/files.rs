//! Conformance checks of copying files to and from a guest. Each function is one check, and returns
//! an error if the provider fails it. `Agent` here is the guest's unprivileged Unix user, whose uid
//! is 1001.

use super::harness::{ensure, ensure_equal, pseudo_random_bytes, run_shell, sample_tools};
use crate::base::error::Result;
use crate::guest::provider::GuestConnection;
use crate::guest::provider::GuestUser::Agent;

/// Checks that a written file reads back unchanged with the right owner and mode, and that anything
/// but a regular file reads as missing.
pub async fn files_round_trip(guest: &GuestConnection) -> Result<()> {
    let path = "/home/agent/new folder/it's $ß";
    let content = pseudo_random_bytes(5 << 20);
    guest.write_file(path, &content, 0o640, Agent).await?;
    let read_back = guest.read_file(path, usize::MAX).await?;
    ensure(read_back == Some(content), "5 MiB come back unchanged")?;
    let owners_and_modes = run_shell(guest, Agent, "stat -c '%u %a' ~/new* ~/new*/*").await?;
    ensure_equal("owners and modes", owners_and_modes, "1001 755\n1001 640")?;

    run_shell(guest, Agent, ": > /tmp/empty; mkfifo /tmp/fifo").await?;
    let empty_file = guest.read_file("/tmp/empty", 1).await?;
    ensure_equal("an empty file", empty_file, Some(Vec::new()))?;
    for path in ["/tmp/absent", "/tmp/empty/below", "/tmp/fifo", "/tmp"] {
        ensure_equal(path, guest.read_file(path, 1).await?, None)?;
    }

    let write_below_file = guest
        .write_file("/tmp/empty/below", b"x", 0o644, Agent)
        .await;
    ensure(write_below_file.is_err(), "a failed write is an error")
}

/// Checks that following a log loses no line when the log is renamed and a new one takes its place.
pub async fn a_log_is_followed_across_rotation(guest: &GuestConnection) -> Result<()> {
    let mut log = guest.follow_file("/tmp/log").await?;
    run_shell(guest, Agent, "echo one > /tmp/log").await?;
    let first_chunk = log.next_chunk().await?;
    ensure_equal("the first line", first_chunk, Some("one\n".into()))?;

    let rotate_log = "echo two >> /tmp/log; mv /tmp/log /tmp/log.1; echo three > /tmp/log";
    run_shell(guest, Agent, rotate_log).await?;
    log.writer().send_eof().await?;
    let mut rest = Vec::new();
    while let Some(chunk) = log.next_chunk().await? {
        rest.extend_from_slice(&chunk);
    }
    ensure_equal("the rest", String::from_utf8_lossy(&rest), "two\nthree\n")
}

/// Checks that the two sample scripts, which the test harness installs in place of Beacon and the
/// coding agent, are complete and on `PATH`. The user `agent` must still be able to write next to
/// them.
pub async fn tools_are_in_place(guest: &GuestConnection) -> Result<()> {
    let output = run_shell(guest, Agent, "large-tool && small-tool").await?;
    ensure_equal("the tools, by PATH", output, "large\nsmall")?;

    for tool in sample_tools() {
        let installed = guest.read_file(tool.guest_path, usize::MAX).await?;
        let is_complete = installed == Some(tool.content.into_bytes());
        ensure(is_complete, &format!("{} is whole", tool.guest_path))?;
    }

    // Beacon and Claude Code both create directories beside the one that holds a tool.
    let write_beside_tool = "mkdir ~/.local/share && touch ~/.local/bin/another";
    run_shell(guest, Agent, write_beside_tool).await?;
    Ok(())
}
