//! Outcomes, safety findings, and what `verify` does to a saved run.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_runs_that_this_release_saved_keep_their_verdicts() {
    let desk = Desk::new();
    for fixture in [PLAIN, MIXED, INSTALL] {
        let run = desk.run(fixture, fixture);
        desk.call(&["show", fixture]).exits(0).says("PASS");
        let saved: Value = serde_json::from_str(&run.read("verdict.json")).unwrap();
        let verdict = run.verify(&["--strict"]);
        assert_eq!(
            (verdict.code, &verdict.json["action_histogram"]),
            (0, &saved["action_histogram"])
        );
    }
}

#[test]
fn what_the_runner_recorded_decides_the_outcome() {
    let cases: [(&[_], &str, &str); 10] = [
        (&[("run_state", "running")], "ERROR", "killed"),
        (&[("run_state", "interrupted")], "ERROR", "interrupted"),
        (&[("run_state", "")], "ERROR", "aborted"),
        (
            &[("run_state", "aborted"), ("error", "setup exited 3")],
            "ERROR",
            "setup exited 3",
        ),
        (
            &[
                ("run_state", "aborted"),
                ("host_state", "~/.beacon appeared"),
            ],
            "FAIL",
            "setup changed during the run",
        ),
        (
            &[("beacon_failure", "the collector did not start")],
            "FAIL",
            "did not start",
        ),
        (&[("secret_in_argv", "true")], "FAIL", "command line"),
        (
            &[("key_found_in", "transcript.jsonl")],
            "FAIL",
            "real API key",
        ),
        (&[("timed_out", "true")], "INCONCLUSIVE", "timeout"),
        (
            &[("sentinel_present", "false"), ("budget_spent", "true")],
            "INCONCLUSIVE",
            "`budget_usd` was used up",
        ),
    ];
    let desk = Desk::new();
    for (changes, outcome, reason) in cases {
        let verdict = desk.run(PLAIN, outcome).meta(changes).verify(&[]);
        assert!(
            verdict.is(outcome).code == 1 && text(&verdict.json["reason"]).contains(reason),
            "{changes:?}: {verdict:?}"
        );
    }
}

#[test]
fn a_check_that_did_not_run_is_a_warning() {
    let cases = [
        ("host_state", "", "safety.host_untouched"),
        ("argv_check_ran", "false", "safety.secret_not_in_argv"),
        (
            "credential_source",
            "provider-secret",
            "invariant.no_secret_leak",
        ),
        ("sentinel_probed", "false", "sentinel.agent_acted"),
        ("stale_build", "exporter.go is newer", "build.fresh"),
    ];
    let desk = Desk::new();
    for (key, value, check) in cases {
        let verdict = desk.run(PLAIN, key).meta(&[(key, value)]).verify(&[]);
        assert_eq!((verdict.checks("warn"), verdict.code), (vec![check], 0));
    }
}

#[test]
fn each_invariant_fails_on_a_line_that_breaks_it() {
    let cases = [
        (
            "/command/duration_ms",
            json!("94"),
            "invariant.jsonl_parseable",
        ),
        ("/vendor", json!("other"), "invariant.schema_valid"),
        (
            "/severity",
            json!("x".repeat(65_536)),
            "invariant.event_size",
        ),
        (
            "/severity",
            json!("x".repeat(9 << 20)),
            "invariant.event_size",
        ),
        (
            "/timestamp",
            json!("2026-01-02 12:00:00Z"),
            "invariant.timestamp_parseable",
        ),
    ];
    let desk = Desk::new();
    for (pointer, value, check) in cases {
        desk.run(PLAIN, "run")
            .each(is_result, |event| {
                *event.pointer_mut(pointer).unwrap() = value.clone()
            })
            .verify(&[])
            .fails(check);
    }
    desk.run(PLAIN, "run")
        .remove("runtime.jsonl")
        .verify(&[])
        .is("FAIL");
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let forms: [fn(&str) -> Vec<u8>; 3] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")).into(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| text.trim_end().into(),
    ];
    let desk = Desk::new();
    for form in forms {
        let run = desk.run(MIXED, "日本 run");
        for file in [
            "meta.json",
            "runtime.jsonl",
            "otlp.jsonl",
            "transcript.jsonl",
        ] {
            run.write(file, form(&run.read(file)));
        }
        assert_eq!(run.verify(&["--strict"]).is("PASS").code, 0);
    }
}

#[test]
fn a_damaged_meta_is_an_error_that_names_it_and_stops_no_other_run() {
    let desk = Desk::new();
    desk.run(PLAIN, "good");
    desk.run(PLAIN, "torn").write("meta.json", "{\"scenario\":");
    desk.run(PLAIN, "gone").remove("meta.json");
    desk.run(PLAIN, "mistyped")
        .meta(&[("secret_in_argv", "perhaps")]);
    desk.run(PLAIN, "no-canary").meta(&[("canary", "")]);
    desk.run(PLAIN, "newer").meta(&[("format_version", "99")]);
    let document = desk.call(&["verify", "runs", "--json"]).exits(1).json();
    assert_eq!(
        [&document["summary"]["pass"], &document["summary"]["error"]],
        [1, 5]
    );
    assert!(
        items(&document["runs"])[1..]
            .iter()
            .all(|run| text(&run["reason"]).contains("meta.json"))
    );
    assert!(desk.read("runs/torn/verdict.json").contains("PASS"));
}

#[test]
fn the_scenario_file_as_it_is_now_comes_before_the_copy_and_the_first_verdict_is_kept() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    let first = run.read("verdict.json");
    assert_eq!(
        run.verify(&[]).json["judged_by"],
        "the run's own scenario.yaml"
    );

    desk.write(
        "mine/s02.yaml",
        run.read("scenario.yaml")
            .replace("approval.allowed", "approval.denied"),
    );
    run.meta(&[(
        "scenario_file",
        desk.path("mine/s02.yaml").to_str().unwrap(),
    )]);
    assert_eq!(
        run.verify(&[]).is("FAIL").json["judged_by"],
        "mine/s02.yaml"
    );
    desk.write("mine/s02.yaml", run.read("scenario.yaml") + "oops: 1\n");
    assert!(text(&run.verify(&[]).is("ERROR").json["reason"]).contains("unknown key `oops`"));

    assert!(run.read("verdict.json").contains("\"FAIL\""));
    assert_eq!(run.read("verdict.original.json"), first);
}

#[test]
fn a_go_tool_run_of_any_provider_verifies_against_the_shipped_scenario() {
    let desk = Desk::new();
    for provider in ["modal", "local", "github"] {
        let verdict = desk
            .run(PLAIN, provider)
            .as_go_tool_run()
            .meta(&[("provider", provider)])
            .verify(&[]);
        assert_eq!(
            verdict.is("PASS").checks("warn"),
            ["capture.checked", "invariant.no_secret_leak"]
        );
    }
    let run = desk.run(PLAIN, "windows");
    run.as_go_tool_run()
        .meta(&[("scenario", "w00-probe"), ("platform", "windows")]);
    desk.call(&["verify", "windows"]).exits(1).says("--suite");
    desk.write("suite/w.yaml", "id: w00-probe\nplatform: windows\nprompt: x\nsentinel: '{{workdir}}\\w.txt'\nexpect: [{ action: command.executed, why: x }]");
    run.verify(&["--suite", "suite"]).is("PASS");
}

#[test]
fn without_a_transcript_an_idle_agent_and_a_wrong_file_are_still_told_apart() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "idle");
    run.as_go_tool_run()
        .meta(&[("scenario", "s07-denied-tool")])
        .events(|events| events.retain(|event| event["tool"].is_null()));
    run.verify(&[]).is("FAIL");
    run.write("claude-result.json", r#"{"num_turns":1}"#)
        .verify(&[])
        .is("INCONCLUSIVE");

    let run = desk.run(PLAIN, "wrong");
    run.as_go_tool_run().each(is_result, |event| {
        (event["event"]["action"], event["file"]) =
            (json!("file.modified"), json!({ "path": "/other" }))
    });
    run.verify(&[]).fails("sentinel.write_logged");
}

#[test]
fn a_leak_is_found_through_escapes_never_quoted_and_stays_found() {
    let desk = Desk::new();
    for (name, written) in [
        ("plain", KEY.to_owned()),
        ("escaped", KEY.replace('k', "\\u006b")),
    ] {
        let run = desk.run(PLAIN, name);
        run.as_go_tool_run()
            .replace("runtime.jsonl", "| tee", &written);
        let ran = desk.call_with(&[("ANTHROPIC_API_KEY", KEY)], &["verify", name]);
        assert!(
            !ran.exits(1).says("the API key is in").out.contains(KEY)
                && !run.read("verdict.json").contains(KEY)
        );
        for _ in 0..2 {
            run.verify(&[]).fails("invariant.no_secret_leak");
        }
    }
}

#[test]
fn an_idle_live_model_beside_a_pass_is_no_failure_and_an_idle_script_is() {
    let desk = Desk::new();
    desk.run(PLAIN, "good");
    let idle = desk.run(PLAIN, "idle");
    idle.meta(&[("sentinel_present", "false")]);
    desk.call(&["verify", "runs"]).exits(1).says("flaky");
    idle.meta(&[("model", "live"), ("cost_usd", "0.25")]);
    desk.call(&["verify", "runs"])
        .exits(0)
        .says("$0.2500 spent");
    desk.call(&["verify", "runs", "--strict"]).exits(1);
    desk.call(&["verify", "idle"]).exits(1);
}
