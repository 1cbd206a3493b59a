//! The conventions that hold for every line of the log, and the events that Beacon adds to a
//! stand-in run.

use serde_json::{Value, json};

use crate::support::{Desk, PLAIN, Run, action, is_result};

const MAPPING_FILE: &str = "scenarios/mappings/mine.yaml";
const OTHER_BUILD: [(&str, &str); 1] = [("beacon_commit", "1234567")];

/// Returns a run whose telemetry counts as payloads, with an expectation for each logged action.
fn stand_in_run<'a>(desk: &'a Desk, name: &str) -> Run<'a> {
    let run = desk.run(PLAIN, name);
    let mut expectations = Vec::new();
    for line in run.read("runtime.jsonl").lines() {
        let event: Value = serde_json::from_str(line).unwrap();
        expectations.push(json!({ "action": event["event"]["action"], "why": "A test." }));
    }
    run.expecting(&Value::from(expectations).to_string())
        .meta(&[("stand_in", "otel"), ("scenario_file", "/gone/test.yaml")]);
    run
}

/// Adds a copy of the prompt's event that has another action, and then edits it.
fn add_event(run: &Run<'_>, new_action: &str, edit: impl FnOnce(&mut Value)) {
    run.events(|events| {
        let prompt = events
            .iter()
            .find(|event| action("prompt.submitted")(event));
        let mut event = prompt.unwrap().clone();
        event["event"]["action"] = json!(new_action);
        edit(&mut event);
        events.push(event);
    });
}

fn pad_result(run: &Run<'_>) {
    run.each(is_result, |event| event["padding"] = json!(vec![0; 40_000]));
}

#[test]
fn a_checkout_can_change_the_size_limit() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    pad_result(run.as_go_tool_run());
    run.verify(&[]).fails("invariant.event_size");

    let mapping = |bytes| format!("- {{ field: whole-event, limit: {bytes}, reason: A test. }}");
    desk.write(MAPPING_FILE, mapping(100_000));
    run.verify(&[]).is("PASS");
    desk.write(MAPPING_FILE, mapping(100));
    let intact = desk.run(PLAIN, "intact");
    intact.verify(&[]).fails("invariant.event_size");
}

#[test]
fn a_mapping_of_a_field_changes_which_values_are_valid() {
    for is_go_tool_run in [false, true] {
        let desk = Desk::new();
        let run = desk.run(PLAIN, "run");
        if is_go_tool_run {
            run.as_go_tool_run();
        }
        run.each(|_| true, |event| event["origin"] = json!("laptop"));
        run.verify(&[]).fails("invariant.schema_valid");

        let mapping = "- { field: origin, one_of: [laptop], reason: A test. }";
        desk.write(MAPPING_FILE, mapping);
        run.verify(&[]).is("PASS");
        run.each(is_result, |event| event["origin"] = json!("cloud"));
        run.verify(&[]).fails("invariant.schema_valid");
    }
}

#[test]
fn another_builds_rules_are_one_warning_until_they_are_accepted() {
    for is_stand_in in [false, true] {
        let desk = Desk::new();
        let run = if is_stand_in {
            stand_in_run(&desk, "run")
        } else {
            desk.run(PLAIN, "run")
        };
        run.meta(&OTHER_BUILD);
        run.each(|_| true, |event| event["product"] = json!("sensor"));
        pad_result(&run);
        let verdict = run.verify(&[]);
        assert_eq!(verdict.is("PASS").checks("warn"), ["conventions"]);

        desk.call(&["accept", &run.dir]).exits(0);
        assert_eq!(run.verify(&["--strict"]).is("PASS").code, 0);
        run.each(is_result, |event| event["product"] = json!("other"));
        run.verify(&[]).fails("invariant.schema_valid");
    }
}

#[test]
fn an_event_without_an_action_fails_on_any_build() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.as_go_tool_run().meta(&OTHER_BUILD);
    run.each(is_result, |event| event["event"]["action"] = json!(""));
    run.verify(&[]).fails("invariant.schema_valid");
}

#[test]
fn a_stand_in_run_may_gain_an_event_that_quotes_a_payload() {
    let desk = Desk::new();
    let run = stand_in_run(&desk, "run");
    add_event(&run, "session.context", |_| {});
    run.verify(&[]).fails("capture.unnamed");

    let verdict = run.meta(&OTHER_BUILD).verify(&[]);
    assert_eq!(verdict.is("PASS").checks("warn"), ["conventions"]);
    desk.call(&["accept", &run.dir]).exits(0);
    assert_eq!(run.verify(&["--strict"]).is("PASS").code, 0);

    add_event(&run, "session.context", |_| {});
    run.verify(&[]).fails("capture.invented");
}

#[test]
fn a_stand_in_run_fails_on_any_build_for_an_event_that_says_something_false() {
    let cases = [
        ("agent.message", json!({ "prompt": { "text": "Never." } })),
        ("agent.message", json!({ "answer": "Nobody said this." })),
        ("agent.message", json!({ "session": { "id": "another" } })),
        ("file.read", json!({})),
    ];
    let desk = Desk::new();
    for (new_action, fields) in cases {
        let run = stand_in_run(&desk, "run");
        add_event(&run, new_action, |event| {
            let fields = fields.as_object().unwrap().clone();
            event.as_object_mut().unwrap().extend(fields);
        });
        let verdict = run.meta(&OTHER_BUILD).verify(&[]);
        verdict.fails("capture.invented");
    }
}
