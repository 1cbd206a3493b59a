//! A finding names the part that was seen to fail, and shows what was seen.

use serde_json::json;

use crate::support::*;

#[test]
fn a_command_of_beacons_that_never_ends_fails_the_run() {
    let desk = Desk::new();
    let hangs = [
        (
            SESSIONS,
            "hung",
            "`beacon ci exec` did not end within 30 s of the agent",
        ),
        (
            PLAIN,
            "scan_error",
            "`beacon scan` did not end within a minute",
        ),
        (
            INSTALL,
            "uninstall_exec_error",
            "`/opt/beacon/bin/beacon endpoint uninstall --system` did not end within 90 s",
        ),
    ];
    for (fixture, key, sentence) in hangs {
        assert_eq!(
            desk.run(fixture, fixture)
                .meta(&[(key, sentence)])
                .verify(&[])
                .fails("beacon.ended")["summary"],
            sentence
        );
    }
}

#[test]
fn when_nothing_was_sent_the_collector_and_the_tap_are_ruled_out_first() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.remove("otlp.jsonl")
        .write("runtime.jsonl", "")
        .write("claude-stderr.txt", "cannot reach the exporter");
    assert!(
        run.verify(&[]).fails("capture.sent")["evidence"]
            .to_string()
            .contains("cannot reach the exporter")
    );

    let dead = run.meta(&[("collector_died", "true")]).verify(&[]);
    assert!(
        dead.checks("fail").contains(&"beacon.collector_alive")
            && !dead.checks("fail").contains(&"capture.sent")
    );

    let untapped = run
        .meta(&[
            ("collector_died", ""),
            ("tap_error", "its proxy was refused"),
        ])
        .verify(&[]);
    assert!(
        text(&untapped.is("ERROR").json["reason"])
            .contains("telemetry failed: its proxy was refused")
    );
}

#[test]
fn a_lost_hook_event_shows_the_logs_mode_and_one_under_another_harness_is_found() {
    let desk = Desk::new();
    let run = desk.run(SESSIONS, "lost");
    run.events(|events| events.retain(|event| !action("session.ended")(event)));
    assert!(
        run.verify(&[]).fails("capture.hooks")["evidence"]
            .to_string()
            .contains("has mode -rw-rw-rw-, owner root:root")
    );

    let run = desk.run(SESSIONS, "moved");
    let verdict = run
        .each(action("session.ended"), |event| {
            event["harness"]["name"] = json!("claude")
        })
        .verify(&[]);
    assert_eq!(
        (
            verdict.checks("fail"),
            &verdict.finding("capture.session")["values"][0]["logged"]
        ),
        (vec!["capture.session"], &json!("claude"))
    );
}

#[test]
fn a_silent_rule_is_blamed_on_the_log_only_if_the_log_is_wrong() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.replace("scenario.yaml", "\nexpect:", "\ndetects: a-rule\nexpect:");
    let why = || text(&run.verify(&[]).fails("detects.a-rule")["why"]).to_owned();
    assert!(why().contains("either the rule or the rule engine is at fault"));
    run.each(has_command, |event| set_command(event, |_| "echo".into()));
    assert!(why().contains("The log differs"));
    run.meta(&[("rules_absent", "a-rule")]);
    assert!(why().contains("has no threat rule"));
}

#[test]
fn our_own_log_goes_to_stderr_on_request() {
    let desk = Desk::new();
    desk.run(PLAIN, "run");
    assert_eq!(desk.call(&["verify", "run", "--json"]).err, "");
    for ran in [
        desk.call(&["-v", "verify", "run", "--json"]),
        desk.call_with(&[("RUST_LOG", "info")], &["verify", "run", "--json"]),
    ] {
        assert!(
            ran.err.contains("verified") && ran.json()["summary"]["ok"] == true,
            "{ran:?}"
        );
    }
}
