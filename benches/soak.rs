//! The whole suite twice, with every agent by every path: their outcomes, our memory, and what is left running.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::row;
use crate::support::{Home, Tested, real_beacon};

fn resident_mib(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib: f64 = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()?;
    Some(kib / 1024.0)
}

/// A guest's keeper has the home directory on its command line, and no guest outlives its keeper.
fn keepers(home: &Home) -> usize {
    let home = home.path("").to_string_lossy().into_owned();
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    processes
        .filter(|process| {
            std::fs::read_to_string(process.path().join("cmdline"))
                .is_ok_and(|line| line.contains(&home))
        })
        .count()
}

pub fn measure() -> Tested {
    let (home, beacon) = (Home::with_all_agents()?, real_beacon()?);
    let mut run = home.command(&[
        "run", "--events", "--strict", "--repeat", "2", "--beacon", &beacon,
    ]);
    let temporary = home.write("temporary/.keep", "").with_file_name("");
    run.args(["--agent", "all", "--via", "all"])
        .env("TMPDIR", &temporary);
    let mut run = run
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .expect("a run");
    let (mut outcomes, mut memory) = (BTreeMap::<String, usize>::new(), Vec::new());
    for line in BufReader::new(run.stdout.take().expect("a pipe"))
        .lines()
        .map_while(Result::ok)
    {
        let event: Value = serde_json::from_str(&line).expect("an event");
        if let Some(outcome) = event["run"]["outcome"].as_str() {
            if outcome != "PASS" {
                row("soak: a run that did not pass", outcome, &event["run"]);
            }
            *outcomes.entry(outcome.to_owned()).or_default() += 1;
            memory.extend(resident_mib(run.id()));
        }
    }
    let status = run.wait().expect("an exit");
    let outcomes: Vec<String> = outcomes
        .iter()
        .map(|(outcome, count)| format!("{count} {outcome}"))
        .collect();
    let files = temporary.read_dir().expect("a folder").count() - 1;
    row(
        "soak: outcomes",
        outcomes.join(", "),
        format!(
            "{status}, {} guests and {files} temporary files left",
            keepers(&home)
        ),
    );
    let at = |run: usize| {
        memory
            .get(run)
            .map_or_else(|| "unknown".into(), |mib| format!("{mib:.1} MiB"))
    };
    row(
        "soak: resident memory after 490 runs",
        at(489),
        format!("{} after 50, {} after 250", at(49), at(249)),
    );
    Ok(())
}
