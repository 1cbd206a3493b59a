//! Copying files.

use super::harness::{
    TOOL_PATHS, ensure, ensure_equal, pseudo_random_bytes, run_shell, tool_contents,
};
use crate::base::error::Result;
use crate::guest::provider::Guest;
use crate::guest::provider::GuestUser::Agent;

pub async fn files_round_trip(guest: &Guest) -> Result<()> {
    let (path, content) = (
        "/home/agent/new folder/it's $ß",
        pseudo_random_bytes(5 << 20),
    );
    guest.write_file(path, &content, 0o640, Agent).await?;
    ensure(
        guest.read_file(path, usize::MAX).await? == Some(content),
        "5 MiB come back unchanged",
    )?;
    ensure_equal(
        "owners and modes",
        run_shell(guest, Agent, "stat -c '%u %a' ~/new* ~/new*/*").await?,
        "1001 755\n1001 640",
    )?;

    run_shell(guest, Agent, ": > /tmp/empty; mkfifo /tmp/fifo").await?;
    ensure_equal(
        "an empty file",
        guest.read_file("/tmp/empty", 1).await?,
        Some(Vec::new()),
    )?;
    for path in ["/tmp/absent", "/tmp/empty/below", "/tmp/fifo", "/tmp"] {
        ensure_equal(path, guest.read_file(path, 1).await?, None)?;
    }
    ensure(
        guest
            .write_file("/tmp/empty/below", b"x", 0o644, Agent)
            .await
            .is_err(),
        "a failed write is an error",
    )
}

pub async fn a_log_is_followed_across_rotation(guest: &Guest) -> Result<()> {
    let mut log = guest.follow_file("/tmp/log").await?;
    run_shell(guest, Agent, "echo one > /tmp/log").await?;
    ensure_equal(
        "the first line",
        log.next_chunk().await?,
        Some("one\n".into()),
    )?;
    run_shell(
        guest,
        Agent,
        "echo two >> /tmp/log; mv /tmp/log /tmp/log.1; echo three > /tmp/log",
    )
    .await?;
    log.writer().send_eof().await?;
    let mut rest = Vec::new();
    while let Some(chunk) = log.next_chunk().await? {
        rest.extend_from_slice(&chunk);
    }
    ensure_equal("the rest", String::from_utf8_lossy(&rest), "two\nthree\n")
}

pub async fn tools_are_in_place(guest: &Guest) -> Result<()> {
    ensure_equal(
        "the tools, by PATH",
        run_shell(guest, Agent, "large-tool && small-tool").await?,
        "large\nsmall",
    )?;
    for (path, content) in TOOL_PATHS.into_iter().zip(tool_contents()) {
        ensure(
            guest.read_file(path, usize::MAX).await? == Some(content.into_bytes()),
            &format!("{path} is whole"),
        )?;
    }
    // Beacon and Claude Code both make folders beside the one that holds a tool.
    run_shell(
        guest,
        Agent,
        "mkdir ~/.local/share && touch ~/.local/bin/another",
    )
    .await
    .map(drop)
}
