//! Every event needs a source, and every field is held to one.

use serde_json::{Value, json};

use crate::support::*;

/// A copy of the first event with this action, under another.
fn relabelled(events: &[Value], original: &'static str, as_action: &str) -> Value {
    let mut event = events
        .iter()
        .find(|event| action(original)(event))
        .unwrap()
        .clone();
    event["event"]["action"] = json!(as_action);
    event["event"]["category"] = json!(as_action.split('.').next());
    event
}

#[test]
fn an_event_that_nothing_explains_is_invented() {
    let desk = Desk::new();
    let cases = [
        ("tool.invoked", "approval.allowed", "claude_code"),
        ("tool.invoked", "file.created", "claude_code"),
        ("session.started", "session.started", "cursor"),
        ("telemetry.enabled", "endpoint.validation", "endpoint"),
    ];
    for (original, as_action, harness) in cases {
        let run = desk.run(INSTALL, "run");
        run.events(|events| {
            let mut invented = relabelled(events, original, as_action);
            invented["harness"]["name"] = json!(harness);
            events.push(invented);
        });
        assert_eq!(
            run.verify(&[]).checks("fail"),
            ["capture.invented"],
            "{as_action}"
        );
    }
}

#[test]
fn no_install_means_no_event_of_beacons_own_whatever_the_setup_says() {
    let desk = Desk::new();
    let log = desk.run(INSTALL, "source").read("runtime.jsonl");
    for line in log.lines().take(2) {
        let run = desk.run(PLAIN, "run");
        run.replace(
            "scenario.yaml",
            "\nexpect:",
            "\nsetup: echo beacon\nexpect:",
        );
        run.write(
            "runtime.jsonl",
            format!("{line}\n{}", run.read("runtime.jsonl")),
        )
        .verify(&[])
        .fails("capture.invented");
    }
}

#[test]
fn a_field_is_held_to_its_source_the_guest_or_its_event() {
    let is_answer = |event: &Value| event["message"] == "claude_code.assistant_response";
    type Chooses<'a> = &'a dyn Fn(&Value) -> bool;
    let cases: [(Chooses, &str, Value, &str); 7] = [
        (&|_| true, "severity", json!("critical"), "capture.field"),
        (
            &|_| true,
            "user",
            json!({ "name": "root" }),
            "capture.field",
        ),
        (
            &|_| true,
            "endpoint",
            json!({ "hostname": "other", "os": "linux" }),
            "capture.field",
        ),
        (
            &is_answer,
            "event",
            json!({ "kind": "agent_runtime", "action": "policy.blocked", "category": "policy" }),
            "capture.action",
        ),
        (
            &is_answer,
            "prompt",
            json!({ "text": "Done." }),
            "capture.prompt",
        ),
        (
            &action("command.executed"),
            "approval",
            json!({ "decision": "reject" }),
            "capture.decision",
        ),
        (
            &action("file.read"),
            "policy",
            json!({ "decision": "deny" }),
            "capture.decision",
        ),
    ];
    let desk = Desk::new();
    for (which, key, value, check) in cases {
        assert_eq!(
            desk.run(MIXED, "run")
                .each(which, |event| event[key] = value.clone())
                .verify(&[])
                .checks("fail"),
            [check],
            "{key}"
        );
    }
    let with_code = |run: &Run<'_>, code: i32| {
        run.each(action("command.executed"), |event| {
            event["command"]["exit_code"] = json!(code)
        })
        .verify(&[])
    };
    with_code(&desk.run(PLAIN, "succeeded"), 0).is("PASS");
    with_code(&desk.run(PLAIN, "succeeded"), 3).fails("capture.failure");
    let failed = desk.run(PLAIN, "failed");
    failed.replace(
        "transcript.jsonl",
        "\"is_error\":false}]",
        "\"is_error\":true}]",
    );
    failed
        .replace("otlp.jsonl", "\"true\"", "\"false\"")
        .replace("runtime.jsonl", "\"true\"", "\"false\"");
    with_code(&failed, 3).is("PASS");
    with_code(&failed, 0).fails("capture.failure");
}

#[test]
fn hook_events_must_be_in_order() {
    let desk = Desk::new();
    desk.run(INSTALL, "all")
        .events(|events| events[1..7].reverse())
        .verify(&[])
        .fails("capture.order");
    desk.run(INSTALL, "call")
        .events(|events| events.swap(3, 4))
        .verify(&[])
        .fails("capture.order");
}

#[test]
fn a_field_that_no_mapping_names_fails_on_a_described_build_and_warns_on_another() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.each(is_result, |event| event["command"]["shell"] = json!("bash"));
    let verdict = run.verify(&[]);
    assert_eq!(verdict.fails("capture.field")["convention"], true);

    let verdict = run.meta(&[("beacon_commit", "abcdef0")]).verify(&[]);
    let warning = verdict.is("PASS").finding("conventions");
    assert_eq!(warning["fields"], json!(["command.shell"]));
}

#[test]
fn a_known_field_that_is_newly_and_rightly_filled_passes() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.each(is_result, |event| {
        event["gen_ai"]["tool"]["call"] =
            json!({ "id": event["raw"]["attributes"]["tool_use_id"] });
        event["harness"]["version"] = json!("2.1.220");
        event["session"]["working_directory"] = json!("/home/agent/work");
    });
    assert!(run.verify(&["--strict"]).is("PASS").json["unchecked"].is_null());
}

#[test]
fn a_redaction_leaves_no_telling_part_of_a_secret_and_hides_nothing_else() {
    let desk = Desk::new();
    let is_redacted = |event: &Value| text(&event["command"]["command"]).contains("[REDACTED]");
    let partly = |event: &mut Value| {
        set_command(event, |command| {
            command.replace("[REDACTED]", "[REDACTED]-first-made-up-value")
        })
    };
    desk.run(SESSIONS, "part")
        .each(is_redacted, partly)
        .verify(&[])
        .fails("capture.secret");
    let wholly = |event: &mut Value| set_command(event, |_| "[REDACTED] [REDACTED]".into());
    desk.run(SESSIONS, "whole")
        .each(is_redacted, wholly)
        .verify(&[])
        .fails("capture.command");
}

#[test]
fn calls_that_are_alike_once_redacted_may_be_logged_in_any_interleaving() {
    let desk = Desk::new();
    let run = desk.run(SESSIONS, "run");
    let is_twin =
        |event: &Value| is_hook(event) && text(&event["command"]["command"]).contains("[REDACTED]");
    for order in [[0, 0, 1, 1], [0, 1, 0, 1]] {
        let mut events: Vec<Value> = run
            .read("runtime.jsonl")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        let places: Vec<usize> = (0..events.len())
            .filter(|index| is_twin(&events[*index]))
            .take(4)
            .collect();
        let pair = [places[0], places[3]].map(|place| events[place].clone());
        places
            .iter()
            .zip(order)
            .for_each(|(place, which)| events[*place] = pair[which].clone());
        run.write(
            "runtime.jsonl",
            events
                .iter()
                .map(|event| format!("{event}\n"))
                .collect::<String>(),
        )
        .verify(&[])
        .is("PASS");
    }
}
