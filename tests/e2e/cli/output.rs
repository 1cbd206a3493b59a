//! Output that cannot be written or is not read, and what a signal leaves behind.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus, Stdio};

use rustix::fs::OFlags;
use rustix::process::Signal;

use super::endings::{send, until};
use crate::support::{Home, Ran, Skip, Tested, named_trials, slow};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![
        output_that_is_lost_fails_the_command_and_a_closed_pipe_does_not,
        a_signal_ends_a_batch_whose_events_nobody_reads,
        a_usage_error_shows_no_escape_of_its_argument,
    ];
    trials.extend(slow(named_trials![a_signal_leaves_no_temporary_folder]));
    trials
}

fn output_that_is_lost_fails_the_command_and_a_closed_pipe_does_not() -> Tested {
    let full = || {
        File::options()
            .write(true)
            .open("/dev/full")
            .map_err(|_| Skip("there is no /dev/full".into()))
    };
    let home = Home::ready()?;
    home.verdict("s01", &[])?;
    let commands = [
        "verify latest --json",
        "verify latest",
        "runs",
        "list",
        "schema",
        "man",
        "completions bash",
        "skill",
        "--help",
    ];
    for command in commands {
        let words: Vec<&str> = command.split(' ').collect();
        Ran::of(home.command(&words).stdout(full()?)).expect(1, &["cannot write the output"]);
        let (_, closed) = std::io::pipe().expect("a pipe");
        Ran::of(home.command(&words).stdout(closed)).expect(0, &[]);
    }
    Ok(())
}

fn ending_of(mut child: Child) -> ExitStatus {
    until("the end", || child.try_wait().expect("a status").is_some());
    child.wait().expect("a status")
}

fn a_signal_ends_a_batch_whose_events_nobody_reads() -> Tested {
    let home = Home::ready()?;
    let (_unread, mut pipe) = std::io::pipe().expect("a pipe");
    rustix::fs::fcntl_setfl(&pipe, OFlags::NONBLOCK).expect("a mode");
    while pipe.write(b"full").is_ok() {}
    rustix::fs::fcntl_setfl(&pipe, OFlags::empty()).expect("a mode");
    let mut run = home.command(&[
        "run",
        "--events",
        "--scenario",
        "s01",
        "--repeat",
        "500",
        "--out",
        "out",
    ]);
    let child = run
        .stdout(pipe)
        .stderr(Stdio::null())
        .spawn()
        .expect("a batch");
    let runs = || home.path("work/out").read_dir().map_or(0, Iterator::count);
    until("a run", || runs() > 0);
    send(&child, Signal::TERM);
    assert_eq!(ending_of(child).code(), Some(143));
    assert!(runs() < 500);
    Ok(())
}

fn a_signal_leaves_no_temporary_folder() -> Tested {
    let home = Home::ready()?;
    let temporary = home.write("temporary/.keep", "").with_file_name("");
    let (_, run) = home.verdict("s02", &[])?;
    let interrupt = |command: &str| {
        let mut command = home.command(&command.split(' ').collect::<Vec<_>>());
        let child = command
            .env("TMPDIR", &temporary)
            .stdout(Stdio::null())
            .spawn()
            .expect("a command");
        let entries = || temporary.read_dir().expect("a folder").count();
        until("a temporary folder", || entries() > 1);
        send(&child, Signal::INT);
        assert_eq!(
            (ending_of(child).signal(), entries()),
            (Some(Signal::INT.as_raw()), 1)
        );
    };
    interrupt("verify latest --mutate sweep");
    std::fs::write(
        run.dir().join("runtime.jsonl"),
        run.file("runtime.jsonl").repeat(300),
    )
    .expect("a long log");
    home.run(&["export", "latest", "--output", "run.tar.gz"])
        .expect(0, &[]);
    interrupt("verify run.tar.gz");
    interrupt("export latest --output ../temporary/again.tar.gz");
    Ok(())
}

fn a_usage_error_shows_no_escape_of_its_argument() -> Tested {
    let home = Home::new().with("CLICOLOR_FORCE", "1");
    for words in [
        &["\x1b]0;title\x07"][..],
        &["run", "--jobs", "\x1b[2J"],
        &["run", "--\u{9b}2J"],
    ] {
        let said = home.run(words).expect(2, &["error:"]).text();
        assert!(!said.contains(['\x1b', '\x07', '\u{9b}']), "{said:?}");
    }
    Ok(())
}
