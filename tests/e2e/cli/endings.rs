//! Runs that hang, are stopped or are kept: what stays on the machine, and what stays on disk.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Home, Tested, named_trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        a_hung_agent_ends_at_its_timeout,
        a_signal_leaves_no_guest_and_no_pass,
        a_kept_guest_can_be_entered_and_stopped
    ]
}

/// Only a hang reaches the limit.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn send(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).expect("a signal");
}

/// A process that the host can tell from every other.
struct Sleeper(String);

impl Sleeper {
    fn in_scenario(home: &Home, rest: &str) -> Self {
        let seconds = format!("9{}", uuid::Uuid::new_v4().as_fields().0);
        let command = format!(
            "echo {{{{canary}}}} > /tmp/proof; setsid tail -f /dev/null -s {seconds} & wait"
        );
        home.scenario(
            "hang",
            &format!("{rest}\nsentinel: /tmp/proof\nscript: [{{ tool: Bash, input: {{ command: '{command}' }} }}]"),
        );
        Self(format!("-s\0{seconds}\0"))
    }

    fn is_running(&self) -> bool {
        let mut processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        processes.any(|process| {
            std::fs::read(process.path().join("cmdline"))
                .is_ok_and(|line| line.ends_with(self.0.as_bytes()))
        })
    }
}

fn a_hung_agent_ends_at_its_timeout() -> Tested {
    let home = Home::ready()?;
    let sleeper = Sleeper::in_scenario(&home, "timeout_seconds: 4");
    let (code, verdict) = home.verdict("hang", &[])?;
    assert!(
        code == 1 && verdict.0["outcome"] != "PASS" && verdict.0.to_string().contains("timeout"),
        "{:#}",
        verdict.0
    );
    assert!(!sleeper.is_running());
    Ok(())
}

fn a_signal_leaves_no_guest_and_no_pass() -> Tested {
    for (signal, code, state) in [
        (Signal::INT, Some(130), "interrupted"),
        (Signal::TERM, Some(143), "interrupted"),
        (Signal::KILL, None, "running"),
    ] {
        let home = Home::ready()?;
        let sleeper = Sleeper::in_scenario(&home, "");
        let mut run = home.command(&["run", "--scenario", "hang", "--repeat", "3", "--jobs", "1"]);
        let mut run = run
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("a run");
        until("the agent hangs", || sleeper.is_running());
        send(&run, signal);
        assert_eq!(run.wait().expect("an exit").code(), code);
        until("the guest is gone", || !sleeper.is_running());
        let verdicts = home
            .run(&["verify", "latest", "--json"])
            .expect(1, &[])
            .verdicts();
        assert_eq!(verdicts.len(), 1);
        assert!(
            verdicts[0]
                .is("ERROR", "")
                .file("meta.json")
                .contains(state)
        );
    }
    Ok(())
}

fn a_kept_guest_can_be_entered_and_stopped() -> Tested {
    let home = Home::ready()?;
    let kept = home.run(&["run", "--scenario", "s02", "--keep-sandbox"]);
    let entered = home.run(&[
        "sandboxes",
        "enter",
        "s02",
        "--",
        "sh",
        "-c",
        "id -un; cat s02.sentinel; exit 3",
    ]);
    let listed = home.run(&["sandboxes", "--json"]);
    home.run(&["sandboxes", "stop", "--all"])
        .expect(0, &["stopped native-"]);
    kept.expect(0, &["beacon-sandbox sandboxes enter native-"]);
    entered.expect(3, &["agent\nBEACON_SANDBOX_"]);
    assert!(listed.json()["sandboxes"][0]["expires"].is_string());
    home.run(&["sandboxes", "enter", "s02"])
        .expect(1, &["no guest"]);
    Ok(())
}
