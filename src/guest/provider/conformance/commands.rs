//! Running commands.

use std::time::Duration;

use super::subject::{ensure, eventually, noise, same, shell};
use crate::base::problem::{Problem, Result};
use crate::guest::provider::User::Agent;
use crate::guest::provider::{Command, Guest, Output, Piece, Process};

async fn expect_line(process: &mut Process, line: &str) -> Result<()> {
    same(
        "the next output",
        process.next().await?,
        Piece::Stdout(format!("{line}\n").into()),
    )
}

async fn finish(process: &mut Process) -> Result<Output> {
    let mut output = Output::default();
    process.gather(&mut output).await.map(|()| output)
}

pub async fn streams_and_exit_codes(guest: &Guest) -> Result<()> {
    let output = guest
        .run(&Command::shell(Agent, "printf out; printf err >&2; exit 7"))
        .await?;
    same(
        "the result",
        (output.code, &output.stdout[..], &output.stderr[..]),
        (7, &b"out"[..], &b"err"[..]),
    )?;
    same(
        "a killed command's code",
        guest.run(&Command::shell(Agent, "kill -9 $$")).await?.code,
        137,
    )?;
    let absent = guest.run(&Command::new(Agent, ["no-such-program"])).await;
    ensure(
        absent.is_err_and(|problem| problem.what.contains("no-such-program")),
        "a missing program is named",
    )?;

    let (content, mut cat) = (
        noise(3 << 20),
        guest.spawn(&Command::new(Agent, ["cat"])).await?,
    );
    let stdin = cat.stdin();
    let write = async { stdin.write(&content).await.and(stdin.finish().await) };
    let ((), echoed) = tokio::try_join!(write, finish(&mut cat))?;
    ensure(echoed.stdout == content, "3 MiB pass through cat unchanged")
}

pub async fn arguments_stay_text(guest: &Guest) -> Result<()> {
    let text = "a 'b' \"c\" $(d) `e` \\ ; *\nß日本";
    let command = Command::shell(Agent, r#"printf '%s|%s|%s' "$1" "$GIVEN" "$PWD""#);
    let output = guest
        .require(
            "printf",
            &command.args([text]).env("GIVEN", text).cwd("/tmp"),
        )
        .await?;
    same(
        "argument, variable and folder",
        output.stdout_text(),
        format!("{text}|{text}|/tmp"),
    )
}

pub async fn output_is_live(guest: &Guest) -> Result<()> {
    let mut process = guest
        .spawn(&Command::shell(Agent, "echo first; read word; echo $word"))
        .await?;
    expect_line(&mut process, "first").await?;
    process.stdin().write(b"second\n").await?;
    expect_line(&mut process, "second").await?;
    same("the end", process.next().await?, Piece::Exit(0))
}

pub async fn unread_output_holds_up_nothing_else(guest: &Guest) -> Result<()> {
    const LINES: usize = 3000;
    let flood = format!(
        "import os, time\nfor _ in range({LINES}): os.write(1, b'x' * 4096); time.sleep(1e-4)"
    );
    let mut unread = guest
        .spawn(&Command::new(Agent, ["python3", "-c", &flood]))
        .await?;
    same(
        "another command's output",
        guest
            .run(&Command::shell(Agent, "sleep 1; printf up"))
            .await?
            .stdout_text(),
        "up".to_owned(),
    )?;
    same(
        "the bytes that waited",
        finish(&mut unread).await?.stdout.len(),
        LINES * 4096,
    )
}

pub async fn commands_can_be_stopped(guest: &Guest) -> Result<()> {
    let mut deaf = guest
        .spawn(&Command::shell(Agent, "echo up; exec sleep 1000"))
        .await?;
    expect_line(&mut deaf, "up").await?;
    // More than a pipe holds, so that a signal queued behind it would never arrive.
    deaf.stdin().write(&noise(1 << 20)).await?;
    deaf.terminate().await?;
    same(
        "a terminated command's code",
        finish(&mut deaf).await?.code,
        143,
    )?;

    let mut dropped = guest
        .spawn(&Command::shell(
            Agent,
            "sleep 1000 & echo $! > /tmp/child; echo up; wait",
        ))
        .await?;
    expect_line(&mut dropped, "up").await?;
    drop(dropped);
    eventually(guest, Agent, "[ ! -e /proc/$(cat /tmp/child) ]").await?;

    let slow = Command::new(Agent, ["sleep", "1000"]).limit(Duration::from_millis(200));
    ensure(
        guest.run(&slow).await.is_err(),
        "a command ends at its limit",
    )
}

pub async fn a_daemon_does_not_hold_up_its_command(guest: &Guest) -> Result<()> {
    let daemon = "until [ -e /tmp/go ]; do sleep 0.05; done; echo late && touch /tmp/survived";
    same(
        "the output",
        shell(
            guest,
            Agent,
            &format!("setsid sh -c '{daemon}' & echo started"),
        )
        .await?,
        "started",
    )?;
    shell(guest, Agent, "touch /tmp/go").await?;
    eventually(guest, Agent, "[ -e /tmp/survived ]").await
}

pub async fn terminal(guest: &Guest) -> Result<()> {
    let command =
        Command::shell(Agent, "read word < /dev/tty; echo $word $(stty size)").on_terminal(31, 97);
    let mut process = guest.spawn(&command).await?;
    process.stdin().write(b"typed\n").await?;
    same(
        "the screen",
        finish(&mut process).await?.stdout_text(),
        "typed\r\ntyped 31 97",
    )
}

pub async fn command_lines_are_sampled(guest: &Guest) -> Result<()> {
    let mut sampler = guest.sample_command_lines().await?;
    let _sleeper = guest
        .spawn(&Command::new(Agent, ["sleep", "31337"]))
        .await?;
    while let Some(line) = sampler.next().await? {
        if line.as_ref() == b"sleep\x0031337\x00" {
            sampler.input().finish().await?;
            while sampler.next().await?.is_some() {}
            return Ok(());
        }
    }
    Err(Problem::new(
        "the sampler ended without seeing a running command",
    ))
}
