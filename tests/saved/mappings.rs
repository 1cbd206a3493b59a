//! A contributor's word that Beacon now logs something differently.

use serde_json::{Value, json};

use crate::support::*;

type Change = fn(&mut Vec<Value>);

fn each_answer(events: &mut [Value], edit: impl FnMut(&mut Value)) {
    events
        .iter_mut()
        .filter(|event| event["message"] == "claude_code.assistant_response")
        .for_each(edit);
}

#[test]
fn the_mapping_that_a_finding_shows_makes_the_new_way_pass_and_the_old_way_fail() {
    let changes: [Change; 5] = [
        |events| {
            each_answer(events, |event| {
                event["event"]["action"] = json!("session.answered")
            })
        },
        |events| each_answer(events, |event| event["model"] = Value::Null),
        |events| each_answer(events, |event| event["prompt"] = json!({ "text": "Done." })),
        |events| events.retain(|event| event["message"] != "claude_code.assistant_response"),
        |events| {
            events
                .iter_mut()
                .filter(|event| is_result(event))
                .for_each(|event| event["severity"] = json!("low"))
        },
    ];
    for change in changes {
        let desk = Desk::new();
        let run = desk.run(PLAIN, "changed");
        let verdict = run.events(change).verify(&[]);
        let suggested: String = items(&verdict.is("FAIL").json["findings"])
            .iter()
            .flat_map(|finding| items(&finding["mappings"]))
            .map(text)
            .collect();
        desk.write("scenarios/mappings/mine.yaml", &suggested);
        desk.call(&["check"]).exits(0);
        assert_eq!(run.verify(&["--strict"]).is("PASS").code, 0, "{suggested}");
        desk.run(PLAIN, "unchanged").verify(&[]).is("FAIL");
    }
}

#[test]
fn an_event_that_beacon_adds_by_itself_can_be_declared() {
    let desk = Desk::new();
    let run = desk.run(INSTALL, "run");
    run.events(|events| {
        events.push(events[0].clone());
        events[0]["event"]["action"] = json!("telemetry.checked");
    });
    desk.write(
        "scenarios/mappings/mine.yaml",
        text(&run.verify(&[]).fails("capture.invented")["mappings"][0]),
    );
    assert_eq!(run.verify(&["--strict"]).is("PASS").code, 0);
}

#[test]
fn a_broken_mapping_is_named_and_nothing_is_judged_without_it() {
    let desk = Desk::new();
    desk.write(
        "scenarios/mappings/mine.yaml",
        "- { field: severity, reason: Louder. }",
    );
    desk.call(&["check"])
        .exits(1)
        .says("mine.yaml:1: the mapping does not say what value the field has");
    desk.run(PLAIN, "run").verify(&[]).is("ERROR");
}

#[test]
fn the_manuals_mappings_are_valid() {
    let page = include_str!("../../docs/conventions.md");
    let desk = Desk::new();
    for rest in page.split("```yaml\n").skip(1) {
        let (example, _) = rest.split_once("```").unwrap();
        desk.write("scenarios/mappings/mine.yaml", example);
        desk.call(&["check"]).exits(0);
    }
}
