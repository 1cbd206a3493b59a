//! `verify` on large logs, and `runs` on a long history.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::support::{Home, Ran, Skip, Tested};
use crate::{in_turns, median, row, shown, timed};

const GO_TOOL: &str = "BEACON_SANDBOX_TEST_GO_TOOL";
/// A session of s02 is 13 events, so this many make 8 MB.
const SESSIONS: usize = 540;

fn fixture(file: &str) -> String {
    std::fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/fixtures/runs/plain")
            .join(file),
    )
    .expect("a fixture")
}

/// Writes `text` once for each session, each time with another session id.
fn repeat_sessions(path: &Path, text: &str, sessions: usize) {
    let result: Value = serde_json::from_str(&fixture("claude-result.json")).expect("a result");
    let id = result["session_id"].as_str().expect("a session id");
    let mut file = BufWriter::new(File::create(path).expect("a file"));
    for session in 0..sessions {
        file.write_all(text.replace(id, &format!("{session:036}")).as_bytes())
            .expect("room on the disk");
    }
    // Or the kernel would write it out during the measurement.
    file.into_inner()
        .expect("room on the disk")
        .sync_all()
        .expect("a written file");
}

/// With no record of what was sent, as the Go tool's runs have none.
fn large_run(home: &Home, sessions: usize) -> PathBuf {
    let meta = fixture("meta.json").replace("\"tap\": \"on\"", "\"tap\": \"\"");
    let log = home
        .write("work/large/meta.json", meta)
        .with_file_name("runtime.jsonl");
    repeat_sessions(&log, &fixture("runtime.jsonl"), sessions);
    log
}

fn time_of(samples: usize, command: impl Fn() -> Command) -> Duration {
    median((0..samples).map(|_| timed(|| _ = Ran::of(&mut command()).expect(0, &["PASS"]))))
}

/// The kernel's high-water mark, read until the process ends. Only Linux shows it.
fn peak_memory(mut command: Command) -> String {
    let mut child = command
        .stdout(Stdio::null())
        .spawn()
        .expect("the binary starts");
    let mut peak_kib: Option<f64> = None;
    while child.try_wait().expect("a status").is_none() {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        peak_kib = status
            .lines()
            .find_map(|line| {
                line.strip_prefix("VmHWM:")?
                    .split_whitespace()
                    .next()?
                    .parse()
                    .ok()
            })
            .or(peak_kib);
        std::thread::sleep(Duration::from_millis(1));
    }
    peak_kib.map_or("unknown".to_owned(), |kib| {
        format!("{:.0} MiB", kib / 1024.0)
    })
}

fn long_history(home: &Home) {
    let (meta, verdict) = (fixture("meta.json"), fixture("verdict.json"));
    for run in 0..10_000 {
        home.write(
            &format!("work/runs/s02-bash-command-{run:08x}/meta.json"),
            &meta,
        );
        home.write(
            &format!("work/runs/s02-bash-command-{run:08x}/verdict.json"),
            &verdict,
        );
    }
    row(
        "runs, 10,000 saved",
        shown(time_of(5, || home.command(&["runs"]))),
        "",
    );
}

pub fn measure() -> Tested {
    let home = Home::new();
    let verify = || home.command(&["verify", "large"]);
    long_history(&home);

    let other = Home::new();
    large_run(&home, SESSIONS * 10);
    large_run(&other, SESSIONS * 100);
    // Ten of the smaller make a sample, so that both last long enough to meet the same noise.
    let ten = || timed(|| (0..10).for_each(|_| _ = time_of(1, verify))) / 10;
    let (medium, large) = in_turns(7, ten, || {
        time_of(1, || other.command(&["verify", "large"]))
    });
    row(
        "verify, 80 MB in 5,400 sessions",
        shown(medium),
        format!("peak memory {}", peak_memory(verify())),
    );
    row(
        "verify, 800 MB in 54,000 sessions",
        shown(large),
        format!("{:.1} times as long", large.div_duration_f64(medium)),
    );

    let log = large_run(&home, SESSIONS);
    repeat_sessions(
        &log.with_file_name("otlp.jsonl"),
        &fixture("otlp.jsonl"),
        SESSIONS,
    );
    let (joined, memory) = (time_of(5, verify), peak_memory(verify()));
    row(
        "verify, 8 MB joined to its OTLP",
        shown(joined),
        format!("peak memory {memory}"),
    );
    let padding_mapping = home.write(
        "work/scenarios/mappings/padding.yaml",
        "- { field: raw.padding, present: true, limit: none, reason: A benchmark. }",
    );
    let padding = format!("\"raw\":{{\"padding\":\"{}\",", "x".repeat(10_000));
    repeat_sessions(
        &log,
        &fixture("runtime.jsonl").replace("\"raw\":{", &padding),
        SESSIONS,
    );
    row(
        "verify, the same events padded to 80 MB",
        shown(time_of(3, verify)),
        format!("peak memory {}", peak_memory(verify())),
    );

    std::fs::remove_file(padding_mapping).expect("a removed file");
    std::fs::remove_file(large_run(&home, SESSIONS).with_file_name("otlp.jsonl"))
        .expect("a removed file");
    let (what, ours) = ("verify, 8 MB of 7,020 events in 540 sessions", || {
        time_of(11, verify)
    });
    let Some(go_tool) = std::env::var_os(GO_TOOL) else {
        row(what, shown(ours()), "");
        return Err(Skip(format!("{GO_TOOL} is not set")));
    };
    // The Go tool works only inside a checkout, and takes its scenarios from there.
    home.write("work/cli/beacon/go.mod", "");
    home.write(
        "work/beacon-sandbox/scenarios/s02.yaml",
        fixture("scenario.yaml"),
    );
    let go_verify = || {
        let mut command = Command::new(&go_tool);
        command
            .args(["verify", "large"])
            .current_dir(home.path("work"))
            .env_clear();
        command
    };
    let (ours, theirs) = in_turns(11, ours, || time_of(1, go_verify));
    row(
        what,
        shown(ours),
        format!(
            "Go tool {}, {:.0} times as long",
            shown(theirs),
            theirs.div_duration_f64(ours)
        ),
    );
    Ok(())
}
