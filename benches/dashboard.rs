//! The dashboard, through the real binary in a pseudo-terminal of 200x50.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use crate::pty::Terminal;
use crate::support::{Home, Tested, Verdict};
use crate::{median, row, shown, timed};

const SAVED_RUNS: usize = 10_000;
const SCENARIOS: usize = 500;
const FLOOD_SECONDS: usize = 5;
const FLOOD_RATE: usize = 10_000;
const HUGE_LOG: usize = 80_000_000;

/// A Beacon that only writes one event to its log, again and again at a steady rate.
const FLOODING_BEACON: &str = r#"#!/usr/bin/python3
import os, sys, time
if sys.argv[1:2] == ["ci"]:
    path = sys.argv[sys.argv.index("--log-path") + 1]
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "ab", buffering=0) as log:
        began = time.monotonic()
        for step in range(1, @SECONDS@ * 1000 + 1):
            log.write((@EVENT@ + "\n").encode() * (@RATE@ // 1000))
            time.sleep(max(0, began + step / 1000 - time.monotonic()))
    time.sleep(600)
"#;

pub fn measure() -> Tested {
    let home = Home::ready()?;
    let (_, run) = home.verdict("s02", &["--out", "runs"])?;
    for index in 1..SAVED_RUNS {
        for file in ["meta.json", "verdict.json"] {
            home.write(
                &format!("work/runs/s02-bash-command-{index:08}/{file}"),
                run.file(file),
            );
        }
    }
    for index in 0..SCENARIOS {
        home.scenario(&format!("z{index:03}-generated"), "script: []");
    }
    start(&home);
    idle(&home)?;
    review()?;
    std::fs::remove_dir_all(home.path("work/scenarios")).expect("the scenarios go");
    flood(&home, &run);
    huge_log(&home, &run);
    Ok(())
}

fn open(home: &Home, arguments: &[&str]) -> Terminal {
    Terminal::dashboard(home, &[&["--out", "runs"], arguments].concat(), 200, 50)
}

fn start(home: &Home) {
    let first_frame = |_| {
        let (began, mut terminal) = (Instant::now(), open(home, &[]));
        terminal.see("Scenarios");
        began.elapsed()
    };
    row(
        "dashboard: first frame, with 10,000 saved runs and 500 scenarios",
        shown(median((0..11).map(first_frame))),
        "target 50 ms",
    );

    let (began, mut terminal) = (Instant::now(), open(home, &[]));
    terminal.see("PASS");
    row(
        "dashboard: those runs read and shown",
        shown(began.elapsed()),
        "",
    );
    terminal.press("/").see("enter keep");
    let mut find = |key, then| time_of(&mut terminal, key, then);
    let samples: Vec<Duration> = (0..11)
        .flat_map(|_| [find("g", "Scenarios /g"), find("\x7f", "Scenarios ─")])
        .collect();
    row(
        "dashboard: key to frame, filtering those scenarios",
        shown(median(samples)),
        "target 16 ms",
    );
    terminal.press("\r2").see("10000 runs");
    terminal.press("/").see("enter keep");
    let mut filter = |key, then| time_of(&mut terminal, key, then);
    let samples: Vec<Duration> = (0..11)
        .flat_map(|_| [filter("p", "History /p"), filter("\x7f", "History ─")])
        .collect();
    row(
        "dashboard: key to frame, filtering those runs",
        shown(median(samples)),
        "",
    );
}

/// After the first round of a watch.
fn idle(home: &Home) -> Tested {
    let repository = crate::support::repository::Repository::new()?;
    let runs = home.path("work/runs").to_string_lossy().into_owned();
    let suite = home.path("work/scenarios");
    std::os::unix::fs::symlink(suite, repository.0.path("work/scenarios")).expect("a link");
    let mut terminal = Terminal::dashboard(&repository.0, &["--out", &runs], 200, 50);
    terminal.see("PASS").press("/z000\rw").see("PASS ╮");
    while terminal.read(Duration::from_secs(2)) {}
    // The runtime's spare threads end after ten seconds.
    terminal.read(Duration::from_secs(10));
    let (before, written) = (cpu_time(&terminal), terminal.output.len());
    terminal.read(Duration::from_secs(5));
    let used = cpu_time(&terminal)
        .zip(before)
        .map_or("unknown".into(), |(after, before)| {
            shown(after.saturating_sub(before))
        });
    row(
        "dashboard: CPU time in 5 s of idling, with watch on",
        used,
        format!("{} bytes written", terminal.output.len() - written),
    );
    Ok(())
}

/// With the details of a regression open.
fn review() -> Tested {
    let repository = crate::support::repository::Repository::new()?;
    repository
        .0
        .write(crate::support::repository::FAULT, "drops-commands");
    let mut terminal = Terminal::dashboard(&repository.0, &[], 200, 50);
    terminal
        .see("▌s01")
        .press("/p01\rV")
        .see("Regressions")
        .see("copy report");
    terminal.press("\r").see(" 1 of ");
    let mut go = |key, then| time_of(&mut terminal, key, then);
    let samples: Vec<Duration> = (0..11)
        .flat_map(|_| [go("]", "─ 2 of "), go("[", "─ 1 of ")])
        .collect();
    row(
        "dashboard: key to frame, going through a review",
        shown(median(samples)),
        "target 16 ms",
    );
    Ok(())
}

/// Of all its threads, where the system tells.
fn cpu_time(terminal: &Terminal) -> Option<Duration> {
    let threads =
        std::fs::read_dir(format!("/proc/{}/task", terminal.pid().as_raw_nonzero())).ok()?;
    let time = |thread: std::fs::DirEntry| {
        let nanoseconds = std::fs::read_to_string(thread.path().join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse();
        nanoseconds.ok().map(Duration::from_nanos)
    };
    threads.flatten().map(time).sum()
}

fn time_of(terminal: &mut Terminal, key: &str, answer: &str) -> Duration {
    timed(|| {
        terminal.press(key).see(answer);
    })
}

/// Presses keys in turn until a text shows, and times each from the key to the frame that answers it.
fn latencies(terminal: &mut Terminal, keys: [(&str, &str); 2], until: &str) -> Vec<Duration> {
    let (began, mut samples) = (Instant::now(), Vec::new());
    while samples.is_empty() || !terminal.screen().contents().contains(until) {
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "never saw {until}:\n{}",
            terminal.screen().contents()
        );
        for (key, answer) in keys {
            samples.push(time_of(terminal, key, answer));
            std::thread::sleep(Duration::from_millis(20));
            while terminal.read(Duration::ZERO) {}
        }
    }
    samples.sort();
    samples
}

fn spread(samples: &[Duration]) -> String {
    let (p99, worst) = (
        samples[samples.len() * 99 / 100],
        samples[samples.len() - 1],
    );
    format!(
        "p99 {}, worst {}, of {} keys",
        shown(p99),
        shown(worst),
        samples.len()
    )
}

fn flood(home: &Home, run: &Verdict) {
    let log = run.file("runtime.jsonl");
    let event = log
        .lines()
        .find(|line| line.contains("command.executed"))
        .expect("an event");
    let script = FLOODING_BEACON
        .replace("@SECONDS@", &FLOOD_SECONDS.to_string())
        .replace("@RATE@", &FLOOD_RATE.to_string())
        .replace("@EVENT@", &serde_json::Value::from(event).to_string());
    for name in ["beacon", "beacon-otelcol"] {
        let program = home.write(&format!("work/flood/{name}"), &script);
        std::fs::set_permissions(program, std::fs::Permissions::from_mode(0o755))
            .expect("an executable");
    }
    let mut terminal = open(home, &["--beacon", "flood"]);
    terminal
        .see("PASS")
        .see("Doctor ready")
        .press("j\r")
        .see("■");
    let (began, all) = (Instant::now(), FLOOD_SECONDS * FLOOD_RATE);
    let samples = latencies(
        &mut terminal,
        [("\t", "› Events"), ("\x1b[Z", "› Progress")],
        &format!(" {all} logged"),
    );
    let counted = format!("all {all} written in {FLOOD_SECONDS} s");
    row(
        "dashboard: key to frame, at 10,000 events a second",
        shown(median(samples.clone())),
        spread(&samples),
    );
    row(
        "dashboard: time until those events are all counted",
        shown(began.elapsed()),
        counted,
    );
    terminal.press("\x03").exit_code();
}

fn huge_log(home: &Home, run: &Verdict) {
    let log = run.file("runtime.jsonl");
    let copies = HUGE_LOG.div_ceil(log.len());
    std::fs::write(run.dir().join("runtime.jsonl"), log.repeat(copies)).expect("a huge log");
    let mut terminal = open(home, &["--open", &run.dir().to_string_lossy()]);
    terminal.see("PASS").see("Doctor ready").see("▾ PASS");
    let (began, lines) = (Instant::now(), copies * log.lines().count());
    terminal.press("L").see("› runtime.jsonl");
    let samples = latencies(
        &mut terminal,
        [("/", "enter keep"), ("\r", "? help")],
        &format!("{lines} lines"),
    );
    row(
        "dashboard: an 80 MB log listed",
        shown(began.elapsed()),
        format!("{lines} events"),
    );
    row(
        "dashboard: key to frame meanwhile",
        shown(median(samples.clone())),
        spread(&samples),
    );
    let last = time_of(&mut terminal, "G", &format!("runtime.jsonl:{lines}"));
    row("dashboard: its last event shown as JSON", shown(last), "");
}
