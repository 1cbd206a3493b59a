//! Running commands.

use std::time::Duration;

use super::harness::{ensure, ensure_equal, pseudo_random_bytes, run_shell, wait_until};
use crate::base::error::{Result, UserError};
use crate::guest::provider::GuestUser::Agent;
use crate::guest::provider::{
    Guest, GuestCommand, GuestCommandOutput, GuestProcess, GuestProcessEvent,
};

async fn expect_line(process: &mut GuestProcess, line: &str) -> Result<()> {
    ensure_equal(
        "the next output",
        process.next_event().await?,
        GuestProcessEvent::Stdout(format!("{line}\n").into()),
    )
}

async fn finish(process: &mut GuestProcess) -> Result<GuestCommandOutput> {
    let mut output = GuestCommandOutput::default();
    process.collect_output(&mut output).await.map(|()| output)
}

pub async fn streams_and_exit_codes(guest: &Guest) -> Result<()> {
    let output = guest
        .run(&GuestCommand::shell(
            Agent,
            "printf out; printf err >&2; exit 7",
        ))
        .await?;
    ensure_equal(
        "the result",
        (output.exit_code, &output.stdout[..], &output.stderr[..]),
        (7, &b"out"[..], &b"err"[..]),
    )?;
    ensure_equal(
        "a killed command's code",
        guest
            .run(&GuestCommand::shell(Agent, "kill -9 $$"))
            .await?
            .exit_code,
        137,
    )?;
    let absent = guest
        .run(&GuestCommand::new(Agent, ["no-such-program"]))
        .await;
    ensure(
        absent.is_err_and(|problem| problem.what.contains("no-such-program")),
        "a missing program is named",
    )?;

    let (content, mut cat) = (
        pseudo_random_bytes(3 << 20),
        guest.spawn(&GuestCommand::new(Agent, ["cat"])).await?,
    );
    let stdin = cat.stdin();
    let write = async { stdin.write(&content).await.and(stdin.send_eof().await) };
    let ((), echoed) = tokio::try_join!(write, finish(&mut cat))?;
    ensure(echoed.stdout == content, "3 MiB pass through cat unchanged")
}

pub async fn arguments_stay_text(guest: &Guest) -> Result<()> {
    let text = "a 'b' \"c\" $(d) `e` \\ ; *\nß日本";
    let command = GuestCommand::shell(Agent, r#"printf '%s|%s|%s' "$1" "$GIVEN" "$PWD""#);
    let output = guest
        .run_checked(
            "printf",
            &command.args([text]).env("GIVEN", text).cwd("/tmp"),
        )
        .await?;
    ensure_equal(
        "argument, variable and folder",
        output.stdout_text(),
        format!("{text}|{text}|/tmp"),
    )
}

pub async fn output_is_live(guest: &Guest) -> Result<()> {
    let mut process = guest
        .spawn(&GuestCommand::shell(
            Agent,
            "echo first; read word; echo $word",
        ))
        .await?;
    expect_line(&mut process, "first").await?;
    process.stdin().write(b"second\n").await?;
    expect_line(&mut process, "second").await?;
    ensure_equal(
        "the end",
        process.next_event().await?,
        GuestProcessEvent::Exit(0),
    )
}

pub async fn unread_output_holds_up_nothing_else(guest: &Guest) -> Result<()> {
    const LINES: usize = 3000;
    let flood = format!(
        "import os, time\nfor _ in range({LINES}): os.write(1, b'x' * 4096); time.sleep(1e-4)"
    );
    let mut unread = guest
        .spawn(&GuestCommand::new(Agent, ["python3", "-c", &flood]))
        .await?;
    ensure_equal(
        "another command's output",
        guest
            .run(&GuestCommand::shell(Agent, "sleep 1; printf up"))
            .await?
            .stdout_text(),
        "up".to_owned(),
    )?;
    ensure_equal(
        "the bytes that waited",
        finish(&mut unread).await?.stdout.len(),
        LINES * 4096,
    )
}

pub async fn commands_can_be_stopped(guest: &Guest) -> Result<()> {
    let mut deaf = guest
        .spawn(&GuestCommand::shell(Agent, "echo up; exec sleep 1000"))
        .await?;
    expect_line(&mut deaf, "up").await?;
    // More than a pipe holds, so that a signal queued behind it would never arrive.
    deaf.stdin().write(&pseudo_random_bytes(1 << 20)).await?;
    deaf.terminate().await?;
    ensure_equal(
        "a terminated command's code",
        finish(&mut deaf).await?.exit_code,
        143,
    )?;

    let mut dropped = guest
        .spawn(&GuestCommand::shell(
            Agent,
            "sleep 1000 & echo $! > /tmp/child; echo up; wait",
        ))
        .await?;
    expect_line(&mut dropped, "up").await?;
    drop(dropped);
    wait_until(guest, Agent, "[ ! -e /proc/$(cat /tmp/child) ]").await?;

    let slow = GuestCommand::new(Agent, ["sleep", "1000"]).timeout(Duration::from_millis(200));
    ensure(
        guest.run(&slow).await.is_err(),
        "a command ends at its limit",
    )
}

pub async fn a_daemon_does_not_hold_up_its_command(guest: &Guest) -> Result<()> {
    let daemon = "until [ -e /tmp/go ]; do sleep 0.05; done; echo late && touch /tmp/survived";
    ensure_equal(
        "the output",
        run_shell(
            guest,
            Agent,
            &format!("setsid sh -c '{daemon}' & echo started"),
        )
        .await?,
        "started",
    )?;
    run_shell(guest, Agent, "touch /tmp/go").await?;
    wait_until(guest, Agent, "[ -e /tmp/survived ]").await
}

pub async fn terminal(guest: &Guest) -> Result<()> {
    let command = GuestCommand::shell(Agent, "read word < /dev/tty; echo $word $(stty size)")
        .with_terminal(31, 97);
    let mut process = guest.spawn(&command).await?;
    process.stdin().write(b"typed\n").await?;
    ensure_equal(
        "the screen",
        finish(&mut process).await?.stdout_text(),
        "typed\r\ntyped 31 97",
    )
}

pub async fn command_lines_are_sampled(guest: &Guest) -> Result<()> {
    let mut sampler = guest.sample_command_lines().await?;
    let _sleeper = guest
        .spawn(&GuestCommand::new(Agent, ["sleep", "31337"]))
        .await?;
    while let Some(line) = sampler.next_chunk().await? {
        if line.as_ref() == b"sleep\x0031337\x00" {
            sampler.writer().send_eof().await?;
            while sampler.next_chunk().await?.is_some() {}
            return Ok(());
        }
    }
    Err(UserError::new(
        "the sampler ended without seeing a running command",
    ))
}
