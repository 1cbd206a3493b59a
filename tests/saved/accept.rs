//! `accept`, and the runs of a build that the shipped mappings do not describe.

use serde_json::{Value, json};

use crate::support::*;

const LATER_BUILD: [(&str, &str); 1] = [("beacon_commit", "abcdef0")];
const FIELDS_FILE: &str = "scenarios/mappings/accepted-fields.yaml";

/// One of the ways in which a later Beacon logs differently.
type Convention = fn(&mut Vec<Value>);

const CONVENTIONS: [(&str, Convention); 7] = [
    ("a copy of an attribute, under its name", |events| {
        for event in events {
            let id = event["raw"]["attributes"]["prompt.id"].clone();
            if id.is_string() {
                event["prompt"]["id"] = id;
            }
        }
    }),
    ("a constant", |events| {
        for event in events {
            event["event"]["fidelity"] = json!("observed");
        }
    }),
    ("a unique id", |events| {
        for (index, event) in events.iter_mut().enumerate() {
            event["event"]["id"] = json!(format!("{index:08x}-1b2c-5d3e-8f4a-5b6c7d8e9f0a"));
        }
    }),
    ("the form of a time", |events| {
        for event in events {
            event["timestamp"] = json!(text(&event["timestamp"]).replace('Z', ".000000000Z"));
        }
    }),
    ("a copy of the session's id", |events| {
        for event in events {
            if let Some(session) = event["session"]["id"].as_str() {
                event["handoff"] = json!({ "key": format!("session:{session}") });
            }
        }
    }),
    ("a severity", |events| {
        for event in events.iter_mut().filter(|event| is_result(event)) {
            event["severity"] = json!("low");
        }
    }),
    ("an added event", |events| {
        let mut ends = events.iter();
        let position = ends.rposition(action("session.ended")).unwrap();
        let mut added = events[position].clone();
        added["event"]["action"] = json!("session.context");
        if added["event"]["id"].is_string() {
            added["event"]["id"] = json!("ffffffff-1b2c-5d3e-8f4a-5b6c7d8e9f0a");
        }
        events.insert(position, added);
    }),
];

/// Returns a run of a later build that has every convention but the one named `left_out`.
fn later_run<'a>(desk: &'a Desk, name: &str, left_out: &str) -> Run<'a> {
    let run = desk.run(INSTALL, name);
    run.meta(&LATER_BUILD);
    for (convention_name, convention) in CONVENTIONS {
        if convention_name != left_out {
            run.events(convention);
        }
    }
    run
}

#[test]
fn new_conventions_are_one_warning_until_they_are_accepted_and_then_each_is_required() {
    let desk = Desk::new();
    let run = later_run(&desk, "run", "");
    let verdict = run.verify(&[]);
    assert_eq!(verdict.is("PASS").checks("warn"), ["conventions"]);

    desk.call(&["accept", &run.dir]).exits(0).says("event.id");
    desk.call(&["check"]).exits(0);
    assert_eq!(run.verify(&["--strict"]).is("PASS").code, 0);

    for (index, (name, _)) in CONVENTIONS.into_iter().enumerate() {
        let undone = later_run(&desk, &format!("undone-{index}"), name);
        assert_eq!(undone.verify(&[]).code, 1, "{name}");
    }
}

#[test]
fn an_accepted_id_must_be_unique() {
    let desk = Desk::new();
    let run = later_run(&desk, "run", "");
    desk.call(&["accept", &run.dir]).exits(0);
    run.events(|events| events[3]["event"]["id"] = events[4]["event"]["id"].clone());
    run.verify(&[]).fails("capture.field");
}

#[test]
fn accepted_files_are_stable_and_hold_no_value_of_the_run() {
    let desk = Desk::new();
    let run = later_run(&desk, "run", "");
    desk.call(&["accept", &run.dir]).exits(0);
    let accepted = desk.read(FIELDS_FILE);
    assert!(accepted.contains("session:{{session.id}}"), "{accepted}");
    for run_value in [run.note("canary"), "-1b2c-".to_owned()] {
        assert!(!accepted.contains(&run_value), "{accepted}");
    }

    let again = desk.call(&["accept", &run.dir]);
    again.exits(0).says("0 changed conventions");
    assert_eq!(desk.read(FIELDS_FILE), accepted);
}

#[test]
fn the_only_value_of_a_copied_attribute_is_not_taken_for_a_constant() {
    let desk = Desk::new();
    let run = desk.run(INSTALL, "run");
    let is_registration = |event: &Value| event["raw"]["attributes"]["hook_type"].is_string();
    run.meta(&LATER_BUILD).each(is_registration, |event| {
        event["hook"] = json!({ "kind": event["raw"]["attributes"]["hook_type"] });
    });
    desk.call(&["accept", &run.dir])
        .exits(0)
        .says("hook.kind  must hold sent.hook_type");
}

#[test]
fn a_false_fact_is_refused_and_the_true_conventions_are_still_written() {
    let desk = Desk::new();
    let run = later_run(&desk, "run", "");
    run.each(has_command, |event| set_command(event, |_| "true".into()));
    let accepted = desk.call(&["accept", &run.dir]);
    accepted.exits(1).says("refused").says("capture.command");
    assert!(desk.read(FIELDS_FILE).contains("event.fidelity"));
    run.verify(&[]).fails("capture.command");
}

#[test]
fn no_mapping_excuses_a_false_fact() {
    let false_facts: [(&str, Convention); 3] = [
        ("field: session.id, is: other", |events| {
            let is_sent = |event: &&mut Value| event["session"].is_object();
            for event in events.iter_mut().filter(is_sent) {
                event["session"]["id"] = json!("other");
            }
        }),
        ("dropped: true, kinds: result", |events| {
            events.retain(|event| !is_result(event));
        }),
        ("field: prompt.text, absent: true", |events| {
            for event in events {
                event.as_object_mut().unwrap().remove("prompt");
            }
        }),
    ];
    for (mapping, change) in false_facts {
        let desk = Desk::new();
        let mapping_file = format!("- {{ {mapping}, reason: A test. }}");
        desk.write("scenarios/mappings/mine.yaml", mapping_file);
        let run = desk.run(PLAIN, "run");
        run.meta(&LATER_BUILD).events(change).verify(&[]).is("FAIL");
    }
}

#[test]
fn every_mutation_fails_on_a_build_whose_conventions_are_not_accepted() {
    let desk = Desk::new();
    let run = later_run(&desk, "run", "");
    desk.call(&["verify", &run.dir, "--mutate", "all"]).exits(0);
}

#[test]
fn a_file_of_the_users_with_the_name_of_an_accepted_one_is_not_overwritten() {
    let desk = Desk::new();
    let mine = "- { field: severity, also: [low], reason: Mine. }\n";
    desk.write(FIELDS_FILE, mine);
    let run = later_run(&desk, "run", "");
    desk.call(&["accept", &run.dir])
        .exits(1)
        .says("move them to a file of another name");
    assert_eq!(desk.read(FIELDS_FILE), mine);
}

#[test]
fn a_new_event_about_the_answer_must_have_words_that_were_said() {
    let desk = Desk::new();
    for (index, (answer, outcome)) in [("Done.", "PASS"), ("Nobody said this.", "FAIL")]
        .into_iter()
        .enumerate()
    {
        let run = desk.run(INSTALL, &format!("run-{index}"));
        run.meta(&LATER_BUILD).events(|events| {
            let position = events.iter().position(action("tool.completed")).unwrap();
            let mut added = events[position].clone();
            added["event"]["action"] = json!("agent.message");
            added["event"]["category"] = json!("session");
            added["answer"] = json!({ "text": answer });
            events.insert(position, added);
        });
        run.verify(&[]).is(outcome);
    }
}

#[test]
fn a_new_limit_is_accepted_and_then_required() {
    let desk = Desk::new();
    let cut_run = |name, limit: usize| {
        let run = desk.run(INSTALL, name);
        run.meta(&LATER_BUILD).events(|events| {
            let marker = "...[truncated]";
            for event in events.iter_mut().filter(|event| event["raw"].is_object()) {
                let attributes = event["raw"]["attributes"].as_object_mut();
                for (_, value) in attributes.into_iter().flatten() {
                    if let Some(long) = value.as_str().filter(|text| text.len() > limit) {
                        *value = json!(format!("{}{marker}", &long[..limit - marker.len()]));
                    }
                }
            }
        });
        run
    };
    let run = cut_run("cut", 100);
    assert_eq!(run.verify(&[]).is("PASS").checks("warn"), ["conventions"]);
    desk.call(&["accept", &run.dir]).exits(0).says("limit 100");
    assert_eq!(run.verify(&["--strict"]).is("PASS").code, 0);

    let uncut = desk.run(INSTALL, "uncut");
    uncut.meta(&LATER_BUILD).verify(&[]).fails("capture.field");
}

#[test]
fn an_agent_whose_runs_were_never_accepted_has_a_warning_and_not_a_failure() {
    let desk = Desk::new();
    let run = later_run(&desk, "run", "");
    desk.call(&["accept", &run.dir]).exits(0);

    let other_run = desk.run("codex", "other");
    let verdict = other_run.meta(&LATER_BUILD).verify(&[]);
    assert_eq!(verdict.is("PASS").checks("warn"), ["conventions"]);
}

#[test]
fn losing_one_of_two_reports_of_the_tokens_is_noticed_as_a_convention() {
    let desk = Desk::new();
    let run = later_run(&desk, "run", "");
    // A scenario with no file counts as shipped, and so assumes the shipped conventions.
    run.replace("meta.json", "scenario_file", "unused_key")
        .meta(&[("scenario", "tokens")])
        .replace("scenario.yaml", "i02-install-systemd", "tokens")
        .expecting("[{ action: token.usage, why: A test. }]");
    let mutated = desk.call(&["verify", &run.dir, "--mutate", "expect:0"]);
    mutated.exits(0).says("caught by conventions");
}

#[test]
fn a_gap_is_dropped_whichever_scenario_shows_that_it_is_fixed() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    assert!(!desk.call(&["accept", &run.dir]).out.contains("dropped"));
    name_mcp_calls(&run);
    desk.call(&["accept", &run.dir])
        .exits(0)
        .says("dropped the fixed gap mcp-names-empty");
    desk.run(MIXED, "again").verify(&[]).fails("capture.mcp");
}
