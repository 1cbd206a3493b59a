//! Evidence that a run should have and lacks is never a pass, and never switches off what the rest can show.

use serde_json::json;

use crate::support::*;

#[test]
fn runs_with_all_their_evidence_pass_strictly_and_older_ones_say_what_they_lack() {
    let desk = Desk::new();
    let whole = desk.run(SESSIONS, "whole").verify(&["--strict"]);
    assert_eq!(
        (whole.is("PASS").code, &whole.json["unchecked"]),
        (0, &json!(null))
    );
    assert_eq!(
        [&whole.json["agent"], &whole.json["via"]],
        ["claude", "system"]
    );
    let older = desk.run(INSTALL, "older").verify(&["--strict"]);
    assert!(older.is("PASS").checks("info").contains(&"capture.journal"));
    assert_eq!(older.json["unchecked"], json!(["endpoint.agent_version"]));
}

#[test]
fn a_file_that_is_gone_empty_or_damaged_is_an_error_and_is_not_saved_as_the_verdict() {
    let desk = Desk::new();
    for (fixture, file) in [
        (PLAIN, "otlp.jsonl"),
        (PLAIN, "transcript.jsonl"),
        (PLAIN, "scan.json"),
        (SESSIONS, "sessions.jsonl"),
    ] {
        let run = desk.run(fixture, fixture);
        let saved = run.read("verdict.json");
        for content in [Some("[{"), Some(""), None] {
            let verdict = content
                .map_or_else(|| run.remove(file), |content| run.write(file, content))
                .verify(&[]);
            assert!(
                text(&verdict.is("ERROR").json["reason"]).contains(file),
                "{file}: {:#}",
                verdict.json
            );
        }
        assert_eq!(run.read("verdict.json"), saved);
    }
}

#[test]
fn doubled_tokens_fail_without_the_record_of_what_was_sent() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.each(
        |event| event["gen_ai"]["token"]["type"] == "input",
        |event| {
            (
                event["gen_ai"]["usage"]["input_tokens"],
                event["raw"]["metric_value"],
            ) = (json!(846), json!(846.0));
        },
    );
    assert_eq!(
        run.remove("otlp.jsonl").verify(&[]).fails("capture.usage")["hop"],
        "did_to_logged"
    );
}

#[test]
fn without_the_tap_a_run_warns_once_and_is_still_held_to_what_was_done() {
    let desk = Desk::new();
    for fixture in [MIXED, INSTALL, SESSIONS] {
        let run = desk.run(fixture, fixture);
        assert_eq!(
            run.without_tap().verify(&[]).is("PASS").checks("warn"),
            ["capture.checked"]
        );
        run.each(has_command, |event| set_command(event, |_| "true".into()))
            .verify(&[])
            .fails("capture.command");
    }
    let run = desk.run(PLAIN, "lost");
    run.without_tap()
        .events(|events| events.retain(|event| !action("approval.allowed")(event)));
    assert_eq!(
        run.verify(&[]).fails("capture.present")["hop"],
        "did_to_logged"
    );
}

#[test]
fn lost_hook_events_fail_without_the_tap_and_with_a_damaged_transcript() {
    let desk = Desk::new();
    let [untapped, damaged] = ["untapped", "damaged"].map(|name| desk.run(INSTALL, name));
    untapped.without_tap();
    damaged.write(
        "transcript.jsonl",
        format!("junk\n{}", damaged.read("transcript.jsonl")),
    );
    for run in [untapped, damaged] {
        run.events(|events| events.retain(|event| !is_hook(event)))
            .verify(&[])
            .fails("capture.hooks");
    }
}

#[test]
fn a_run_of_the_go_tool_that_names_no_scenario_goes_by_its_folder() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "s02-bash-command-0123abcd");
    assert_eq!(
        run.as_go_tool_run()
            .meta(&[("scenario", "")])
            .verify(&[])
            .is("PASS")
            .json["scenario"],
        "s02-bash-command"
    );
}
