//! Conformance checks of running commands in a guest. Each public function is one check, and
//! returns an error if the provider fails it. `Agent` here is the guest's unprivileged Unix user,
//! not a coding agent.

use std::time::Duration;

use super::harness::{ensure, ensure_equal, pseudo_random_bytes, run_shell, wait_until};
use crate::base::error::{Result, UserError};
use crate::guest::provider::GuestUser::Agent;
use crate::guest::provider::{
    GuestCommand, GuestCommandOutput, GuestConnection, GuestProcess, GuestProcessEvent,
};

const SIGKILL_EXIT_CODE: i32 = 128 + 9;
const SIGTERM_EXIT_CODE: i32 = 128 + 15;

/// Fails unless the process's next event is exactly this line on stdout.
async fn expect_line(process: &mut GuestProcess, line: &str) -> Result<()> {
    let expected = GuestProcessEvent::Stdout(format!("{line}\n").into());
    ensure_equal("the next output", process.next_event().await?, expected)
}

/// Waits for the process to exit, and returns the output that had not been read yet.
async fn wait_for_output(process: &mut GuestProcess) -> Result<GuestCommandOutput> {
    let mut output = GuestCommandOutput::default();
    process.collect_output(&mut output).await?;
    Ok(output)
}

/// Checks that stdin, stdout, stderr and exit codes are carried faithfully, and that a missing
/// program is an error.
pub async fn streams_and_exit_codes(guest: &GuestConnection) -> Result<()> {
    let failing = GuestCommand::shell(Agent, "printf out; printf err >&2; exit 7");
    let output = guest.run(&failing).await?;
    ensure_equal(
        "the result",
        (output.exit_code, &output.stdout[..], &output.stderr[..]),
        (7, &b"out"[..], &b"err"[..]),
    )?;

    let self_killing = GuestCommand::shell(Agent, "kill -9 $$");
    let exit_code = guest.run(&self_killing).await?.exit_code;
    ensure_equal("a killed command's code", exit_code, SIGKILL_EXIT_CODE)?;

    let missing_program = GuestCommand::new(Agent, ["no-such-program"]);
    let result = guest.run(&missing_program).await;
    let is_named = result.is_err_and(|error| error.what.contains("no-such-program"));
    ensure(is_named, "a missing program is named")?;

    let content = pseudo_random_bytes(3 << 20);
    let mut cat = guest.spawn(&GuestCommand::new(Agent, ["cat"])).await?;
    let stdin = cat.stdin();
    let send_content = async {
        let write_result = stdin.write(&content).await;
        let eof_result = stdin.send_eof().await;
        write_result.and(eof_result)
    };
    let ((), echoed) = tokio::try_join!(send_content, wait_for_output(&mut cat))?;
    ensure(echoed.stdout == content, "3 MiB pass through cat unchanged")
}

/// Checks that no shell interprets arguments or variables on their way to a command, and that the
/// working directory is applied.
pub async fn arguments_stay_text(guest: &GuestConnection) -> Result<()> {
    let text = "a 'b' \"c\" $(d) `e` \\ ; *\nß日本";
    let command = GuestCommand::shell(Agent, r#"printf '%s|%s|%s' "$1" "$GIVEN" "$PWD""#)
        .args([text])
        .env("GIVEN", text)
        .cwd("/tmp");
    let output = guest.run_checked("printf", &command).await?;
    ensure_equal(
        "argument, variable and folder",
        output.stdout_text(),
        format!("{text}|{text}|/tmp"),
    )
}

/// Checks that output arrives while the command is still running, and that the command can then be
/// sent more input.
pub async fn output_is_live(guest: &GuestConnection) -> Result<()> {
    let command = GuestCommand::shell(Agent, "echo first; read word; echo $word");
    let mut process = guest.spawn(&command).await?;
    expect_line(&mut process, "first").await?;

    process.stdin().write(b"second\n").await?;
    expect_line(&mut process, "second").await?;

    let last_event = process.next_event().await?;
    ensure_equal("the end", last_event, GuestProcessEvent::Exit(0))
}

/// Checks that a command whose output nobody reads blocks no other command, and loses no output.
pub async fn unread_output_holds_up_nothing_else(guest: &GuestConnection) -> Result<()> {
    const WRITE_COUNT: usize = 3000;
    const WRITE_BYTES: usize = 4096;
    let flood_script = format!(
        "import os, time\n\
         for _ in range({WRITE_COUNT}): os.write(1, b'x' * {WRITE_BYTES}); time.sleep(1e-4)"
    );
    let flood_command = GuestCommand::new(Agent, ["python3", "-c", &flood_script]);
    let mut unread_process = guest.spawn(&flood_command).await?;

    let other_command = GuestCommand::shell(Agent, "sleep 1; printf up");
    let other_output = guest.run(&other_command).await?.stdout_text();
    ensure_equal("another command's output", other_output, "up")?;

    let length = wait_for_output(&mut unread_process).await?.stdout.len();
    ensure_equal("the bytes that waited", length, WRITE_COUNT * WRITE_BYTES)
}

/// Checks the three ways of stopping a command: a signal, dropping its handle, and its timeout.
pub async fn commands_can_be_stopped(guest: &GuestConnection) -> Result<()> {
    let ignores_stdin = GuestCommand::shell(Agent, "echo up; exec sleep 1000");
    let mut process = guest.spawn(&ignores_stdin).await?;
    expect_line(&mut process, "up").await?;
    // This is more than a pipe holds, so a signal that was queued behind it would never arrive.
    process.stdin().write(&pseudo_random_bytes(1 << 20)).await?;
    process.terminate().await?;
    let exit_code = wait_for_output(&mut process).await?.exit_code;
    ensure_equal("a terminated command's code", exit_code, SIGTERM_EXIT_CODE)?;

    let has_child = GuestCommand::shell(Agent, "sleep 1000 & echo $! > /tmp/child; echo up; wait");
    let mut parent = guest.spawn(&has_child).await?;
    expect_line(&mut parent, "up").await?;
    drop(parent);
    wait_until(guest, Agent, "[ ! -e /proc/$(cat /tmp/child) ]").await?;

    let slow = GuestCommand::new(Agent, ["sleep", "1000"]).timeout(Duration::from_millis(200));
    let has_timed_out = guest.run(&slow).await.is_err();
    ensure(has_timed_out, "a command ends at its limit")
}

/// Checks that a command returns although a daemon that it started holds its pipes open, and that
/// the daemon survives writing to them later.
pub async fn a_daemon_does_not_hold_up_its_command(guest: &GuestConnection) -> Result<()> {
    let daemon = "until [ -e /tmp/go ]; do sleep 0.05; done; echo late && touch /tmp/survived";
    let start_daemon = format!("setsid sh -c '{daemon}' & echo started");
    let output = run_shell(guest, Agent, &start_daemon).await?;
    ensure_equal("the output", output, "started")?;

    run_shell(guest, Agent, "touch /tmp/go").await?;
    wait_until(guest, Agent, "[ -e /tmp/survived ]").await
}

/// Checks that a command can have a controlling terminal of a given size, which echoes its input.
pub async fn terminal(guest: &GuestConnection) -> Result<()> {
    let command = GuestCommand::shell(Agent, "read word < /dev/tty; echo $word $(stty size)")
        .with_terminal(31, 97);
    let mut process = guest.spawn(&command).await?;
    process.stdin().write(b"typed\n").await?;
    let screen = wait_for_output(&mut process).await?.stdout_text();
    ensure_equal("the screen", screen, "typed\r\ntyped 31 97")
}

/// Checks that the sampler, which reports the command lines of the guest's processes, sees a
/// running command, and ends when it is asked to.
pub async fn command_lines_are_sampled(guest: &GuestConnection) -> Result<()> {
    let mut sampler = guest.sample_command_lines().await?;
    let sleep = GuestCommand::new(Agent, ["sleep", "31337"]);
    let _sleep_process = guest.spawn(&sleep).await?;

    while let Some(command_line) = sampler.next_chunk().await? {
        if command_line.as_ref() == b"sleep\x0031337\x00" {
            sampler.writer().send_eof().await?;
            while sampler.next_chunk().await?.is_some() {}
            return Ok(());
        }
    }
    Err(UserError::new(
        "the sampler ended without seeing a running command",
    ))
}
