//! Copying files.

use super::subject::{TOOL_PATHS, ensure, noise, same, shell, tool_contents};
use crate::base::problem::Result;
use crate::guest::provider::Guest;
use crate::guest::provider::User::Agent;

pub async fn files_round_trip(guest: &Guest) -> Result<()> {
    let (path, content) = ("/home/agent/new folder/it's $ß", noise(5 << 20));
    guest.put(path, &content, 0o640, Agent).await?;
    ensure(
        guest.read(path, usize::MAX).await? == Some(content),
        "5 MiB come back unchanged",
    )?;
    same(
        "owners and modes",
        shell(guest, Agent, "stat -c '%u %a' ~/new* ~/new*/*").await?,
        "1001 755\n1001 640",
    )?;

    shell(guest, Agent, ": > /tmp/empty; mkfifo /tmp/fifo").await?;
    same(
        "an empty file",
        guest.read("/tmp/empty", 1).await?,
        Some(Vec::new()),
    )?;
    for path in ["/tmp/absent", "/tmp/empty/below", "/tmp/fifo", "/tmp"] {
        same(path, guest.read(path, 1).await?, None)?;
    }
    ensure(
        guest
            .put("/tmp/empty/below", b"x", 0o644, Agent)
            .await
            .is_err(),
        "a failed write is an error",
    )
}

pub async fn a_log_is_followed_across_rotation(guest: &Guest) -> Result<()> {
    let mut log = guest.follow("/tmp/log").await?;
    shell(guest, Agent, "echo one > /tmp/log").await?;
    same("the first line", log.next().await?, Some("one\n".into()))?;
    shell(
        guest,
        Agent,
        "echo two >> /tmp/log; mv /tmp/log /tmp/log.1; echo three > /tmp/log",
    )
    .await?;
    log.input().finish().await?;
    let mut rest = Vec::new();
    while let Some(chunk) = log.next().await? {
        rest.extend_from_slice(&chunk);
    }
    same("the rest", String::from_utf8_lossy(&rest), "two\nthree\n")
}

pub async fn tools_are_in_place(guest: &Guest) -> Result<()> {
    same(
        "the tools, by PATH",
        shell(guest, Agent, "large-tool && small-tool").await?,
        "large\nsmall",
    )?;
    for (path, content) in TOOL_PATHS.into_iter().zip(tool_contents()) {
        ensure(
            guest.read(path, usize::MAX).await? == Some(content.into_bytes()),
            &format!("{path} is whole"),
        )?;
    }
    // Beacon and Claude Code both make folders beside the one that holds a tool.
    shell(
        guest,
        Agent,
        "mkdir ~/.local/share && touch ~/.local/bin/another",
    )
    .await
    .map(drop)
}
