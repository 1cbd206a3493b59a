//! `explore`, `rules` and `bisect` keep what they have found when they are stopped.

use std::fs::{self, File};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::endings::{send, until};
use crate::support::repository::{MAKEFILE, Repository};
use crate::support::{Home, Tested, named_trials, slow};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    slow(named_trials![
        an_endless_exploration_stops_with_its_findings,
        a_finding_that_the_user_has_edited_is_not_overwritten,
        stopped_rules_report_the_sessions_that_had_ended,
        a_bisection_keeps_its_progress_and_never_skips_for_a_fault_of_the_machine,
    ])
}

/// Sends SIGTERM once `is_due` says so of the progress so far, and gives the JSON report.
fn stopped(home: &Home, arguments: &[&str], is_due: impl Fn(&str) -> bool) -> Value {
    let progress = File::create(home.path("said")).expect("a file");
    let mut command = home.command(&[arguments, &["--json"]].concat());
    let process = command
        .stdout(Stdio::piped())
        .stderr(progress)
        .spawn()
        .expect("a process");
    until("it is time to stop", || {
        is_due(&fs::read_to_string(home.path("said")).unwrap_or_default())
    });
    send(&process, Signal::TERM);
    let ended = process.wait_with_output().expect("an exit");
    assert_eq!(ended.status.code(), Some(143));
    serde_json::from_slice(&ended.stdout).expect("a report")
}

fn an_endless_exploration_stops_with_its_findings() -> Tested {
    let home = Home::ready()?;
    let beacon = home.fake_beacon("drops-commands");
    let has_failed = |_: &str| {
        let mut runs = home
            .path("work/out/explore")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        runs.any(|run| {
            fs::read_to_string(run.path().join("verdict.json"))
                .is_ok_and(|text| text.contains("\"FAIL\""))
        })
    };
    let explore = [
        "explore",
        "--seed",
        "1",
        "--sessions",
        "999999999999",
        "--out",
        "out",
        "--beacon",
        &beacon,
    ];
    let report = stopped(&home, &explore, has_failed);
    let (summary, finding) = (&report["summary"], &report["findings"][0]);
    assert_eq!(
        ["ok", "stopped", "beacon_tested"].map(|key| &summary[key]),
        [false, true, true]
    );
    assert_eq!(
        finding["causes"][0]["check"], "capture.present",
        "{report:#}"
    );
    assert!(
        home.path("work")
            .join(finding["scenario"].as_str().expect("a file"))
            .is_file()
    );
    Ok(())
}

fn a_finding_that_the_user_has_edited_is_not_overwritten() -> Tested {
    let home = Home::ready()?;
    let beacon = home.fake_beacon("drops-commands");
    let explore = || {
        let flags = [
            "explore",
            "--seed",
            "1",
            "--sessions",
            "2",
            "--no-shrink",
            "--json",
            "--beacon",
            &beacon,
        ];
        home.run(&flags).expect(1, &[]).json()["findings"][0].clone()
    };
    let first = explore();
    let file = first["scenario"].as_str().expect("a file");
    let edited = fs::read_to_string(file).expect("a scenario") + "# The user's note.\n";
    fs::write(file, &edited).expect("an edit");
    let again = explore();
    assert_eq!(fs::read_to_string(file).expect("a scenario"), edited);
    assert_ne!(again["scenario"], first["scenario"]);
    let words = shlex::split(again["command"].as_str().expect("a command")).expect("words");
    home.run(&words.iter().skip(1).map(String::as_str).collect::<Vec<_>>())
        .expect(1, &["capture.present"]);
    Ok(())
}

fn stopped_rules_report_the_sessions_that_had_ended() -> Tested {
    let home = Repository::new()?.0;
    let event = json!({ "event": { "action": "command.executed" }, "command": { "command": "echo alarm" } });
    // A fixture with four sessions makes four real ones.
    let in_session = |id: usize| json!({ "event": event["event"], "command": event["command"], "session": { "id": id.to_string() } });
    let tests = json!([
        { "name": "short", "verdict": "match", "events": [event] },
        { "name": "long", "verdict": "match", "events": (1..=4).map(in_session).collect::<Value>() },
    ]);
    home.write(
        "work/rules/some/alarm.rule.yaml",
        format!("id: alarm\npattern: alarm\ntests: {tests}\n"),
    );
    let report = stopped(&home, &["rules", "--jobs", "1"], |said| {
        said.contains("1/4 ")
    });
    assert_eq!(
        ["ok", "stopped"].map(|key| &report["summary"][key]),
        [false, true]
    );
    assert_eq!(
        [0, 1].map(|index| &report["fixtures"][index]["standing"]),
        ["agrees", "not_acted_out"]
    );
    Ok(())
}

fn a_bisection_keeps_its_progress_and_never_skips_for_a_fault_of_the_machine() -> Tested {
    let repository = Repository::new()?;
    let home = &repository.0;
    // Only the first bad commit is built with this, and it is the last that the search tries.
    let make = fs::read_to_string(home.path(MAKEFILE)).expect("a Makefile");
    let trouble = "\tif test -e $$HOME/full; then echo No space left on device; false; fi\n\
                   \tif rm $$HOME/hang; then sleep 600; fi\n";
    home.write(MAKEFILE, format!("{make}{trouble}"));
    let first_bad = repository.commit("drops-commands", "The fault");
    home.write(MAKEFILE, make);
    let later = ["Later", "Later still", "Last"]
        .map(|subject| repository.commit("drops-commands", subject));

    let bisect = ["bisect", "main", "HEAD", "--scenario", "s02"];
    home.write("hang", "");
    let summary = &stopped(home, &bisect, |_| !home.path("hang").exists())["summary"];
    assert_eq!(
        (&summary["earliest_bad"], &summary["commits_left"]),
        (&json!(later[0]), &json!([first_bad]))
    );

    home.write("full", "");
    home.run(&bisect)
        .expect(1, &["cannot build", "No space left on device"]);
    fs::remove_file(home.path("full")).expect("a removal");
    let ran = home.run(&[&bisect[..], &["--json"]].concat());
    assert_eq!(ran.expect(0, &[]).json()["summary"]["first_bad"], first_bad);
    assert_eq!(ran.stderr.matches("trying").count(), 1, "{}", ran.stderr);
    Ok(())
}
