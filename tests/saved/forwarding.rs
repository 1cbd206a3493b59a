//! A run in which Beacon forwards its events to Splunk and Falcon, and faults in what they received.

use serde_json::{Deserializer, Value, json};

use crate::support::*;

const DESTINATIONS: [&str; 2] = ["splunk", "falcon"];
/// The run's file of the requests that the destinations received.
const FORWARDED: &str = "forwarded.jsonl";
/// The name of the record that reports the user's prompt.
const PROMPT_RECORD: &str = "claude_code.user_prompt";

/// Whether this is the request in which the destination accepted the session's log records.
fn is_accepted_delivery(request: &Value, destination: &str) -> bool {
    request["destination"] == destination
        && request["was_refused"] == false
        && text(&request["body"]).contains(PROMPT_RECORD)
}

/// Edits the log records that a destination accepted, each as JSON text. The prompt comes first.
fn edit_delivered_events(run: &Run<'_>, destination: &str, edit: impl FnOnce(&mut Vec<String>)) {
    run.lines(FORWARDED, |requests| {
        let request = requests
            .iter_mut()
            .find(|request| is_accepted_delivery(request, destination))
            .unwrap();
        let mut events: Vec<String> = Deserializer::from_str(text(&request["body"]))
            .into_iter::<Value>()
            .map(|event| event.unwrap().to_string())
            .collect();

        edit(&mut events);
        request["body"] = json!(events.join("\n"));
    });
}

/// Asserts that the edit fails `forward.events`, and no other check, at each destination.
#[track_caller]
fn assert_delivery_fault_fails(edit: impl Fn(&mut Vec<String>)) {
    let desk = Desk::new();
    for destination in DESTINATIONS {
        let run = desk.run(FORWARDING, destination);
        edit_delivered_events(&run, destination, &edit);

        let verdict = run.verify(&[]);
        assert_eq!(verdict.checks("fail"), ["forward.events"], "{destination}");
        verdict.fails("forward.events");
    }
}

/// Returns the made-up token with which Beacon authenticated to the destination.
fn destination_token(run: &Run<'_>, destination: &str) -> String {
    let request = run
        .read(FORWARDED)
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .find(|request| request["destination"] == destination)
        .unwrap();
    let (_scheme, token) = text(&request["authorization"]).split_once(' ').unwrap();
    token.to_owned()
}

#[test]
fn the_run_passes_with_exactly_its_gaps() {
    let desk = Desk::new();
    let verdict = desk.run(FORWARDING, "run").verify(&["--strict"]);
    assert_eq!(
        verdict.is("PASS").gaps("known_gaps"),
        ["falcon-gets-secrets", "splunk-gets-secrets"]
    );
    assert_eq!(verdict.code, 0);
}

#[test]
fn forwarded_secrets_fail_without_the_known_gaps() {
    let desk = Desk::new();
    desk.run(FORWARDING, "run")
        .verify(&["--no-known-gaps"])
        .fails("forward.exposure");
}

#[test]
fn every_mutation_is_caught() {
    let desk = Desk::new();
    let run = desk.run(FORWARDING, "run");
    desk.call(&["verify", &run.dir, "--mutate", "all"])
        .exits(0)
        .says("forward.events")
        .says("forward.protocol")
        .says("forward.token");
}

/// Shows that the faults below fail because of their edits, not because the body was rewritten.
#[test]
fn a_delivery_that_is_only_reformatted_passes() {
    let desk = Desk::new();
    for destination in DESTINATIONS {
        let run = desk.run(FORWARDING, destination);
        edit_delivered_events(&run, destination, |events| events[0].push(' '));
        run.verify(&["--strict"]).is("PASS");
    }
}

#[test]
fn a_lost_delivery_fails() {
    assert_delivery_fault_fails(|events| {
        events.remove(0);
    });
}

#[test]
fn an_altered_delivery_fails() {
    assert_delivery_fault_fails(|events| {
        for event in events {
            *event = event.replace("| tee", "| cat");
        }
    });
}

#[test]
fn a_repeated_delivery_fails() {
    assert_delivery_fault_fails(|events| events.push(events[0].clone()));
}

#[test]
fn an_invented_delivery_fails() {
    assert_delivery_fault_fails(|events| {
        events.push(events[0].replace(PROMPT_RECORD, "claude_code.invented"));
    });
}

#[test]
fn a_refused_request_does_not_count_as_a_delivery() {
    let desk = Desk::new();
    for destination in DESTINATIONS {
        desk.run(FORWARDING, destination)
            .lines(FORWARDED, |requests| {
                for request in requests {
                    if is_accepted_delivery(request, destination) {
                        request["was_refused"] = json!(true);
                    }
                }
            })
            .verify(&[])
            .fails("forward.events");
    }
}

#[test]
fn a_token_in_the_log_a_readable_file_or_a_commands_output_fails() {
    let desk = Desk::new();
    for destination in DESTINATIONS {
        // The first record of `files.jsonl` is the collector's output, which other users can read.
        for (file, field) in [
            ("runtime.jsonl", "message"),
            ("files.jsonl", "text"),
            ("commands.jsonl", "stderr"),
        ] {
            let run = desk.run(FORWARDING, &format!("{destination}-{field}"));
            let token = destination_token(&run, destination);
            run.lines(file, |records| records[0][field] = json!(token))
                .verify(&[])
                .fails("forward.token");
        }
    }
}

/// The secret in the run's prompt and in its second command.
const SECRET: &str = "made-up-forwarded-1111";

/// Replaces a text in every request to a destination.
fn replace_in_requests(run: &Run<'_>, destination: &str, old: &str, new: &str) {
    run.lines(FORWARDED, |requests| {
        for request in requests {
            if request["destination"] == destination {
                request["body"] = json!(text(&request["body"]).replace(old, new));
            }
        }
    });
}

#[test]
fn a_field_that_the_log_redacts_must_arrive_as_it_was_sent() {
    for (old, new) in [("true api_key", "rm api_key"), (SECRET, "another-value")] {
        assert_delivery_fault_fails(|events| {
            for event in events {
                *event = event.replace(old, new);
            }
        });
    }
}

#[test]
fn the_gaps_do_not_excuse_a_secret_where_it_was_not_sent() {
    let desk = Desk::new();
    for destination in DESTINATIONS {
        let run = desk.run(FORWARDING, destination);
        edit_delivered_events(&run, destination, |events| {
            events[0] = events[0].replace("beacon-endpoint-agent", SECRET);
        });
        let verdict = run.verify(&[]);
        let values = &verdict.fails("forward.exposure")["values"][0];
        assert_eq!(values["forwarded"], SECRET);
        assert!(values["logged"].is_null(), "{values}");
    }
}

#[test]
fn redacted_deliveries_pass_and_fix_the_gaps() {
    let desk = Desk::new();
    let run = desk.run(FORWARDING, "run");
    for destination in DESTINATIONS {
        replace_in_requests(&run, destination, SECRET, "[REDACTED]");
    }
    let verdict = run.verify(&["--strict"]);
    assert_eq!(
        verdict.is("PASS").gaps("fixed_gaps"),
        ["falcon-gets-secrets", "splunk-gets-secrets"]
    );
}

#[test]
fn an_invented_delivery_fails_even_if_its_name_starts_with_a_real_one() {
    assert_delivery_fault_fails(|events| {
        events.push(events[0].replace(PROMPT_RECORD, &format!("{PROMPT_RECORD}_again")));
    });
    assert_delivery_fault_fails(|events| {
        let redacted = events[0].replace(SECRET, "[REDACTED]");
        events.push(redacted.replace("| tee", "| cat"));
    });
}

#[test]
fn a_data_point_that_the_log_only_names_must_reach_splunk_unaltered() {
    let desk = Desk::new();
    let run = desk.run(FORWARDING, "run");
    replace_in_requests(&run, "splunk", "session.count\":1", "session.count\":2");
    let verdict = run.verify(&[]);
    let values = &verdict.fails("forward.events")["values"][0];
    assert_eq!(values["forwarded"], "2");
    assert!(values["logged"].is_null(), "{values}");
}

#[test]
fn deliveries_are_still_checked_without_the_tap() {
    let desk = Desk::new();
    for destination in DESTINATIONS {
        let run = desk.run(FORWARDING, destination);
        run.without_tap().verify(&[]).is("PASS");
        replace_in_requests(&run, destination, "true api_key", "rm api_key");
        run.verify(&[]).fails("forward.events");
    }
}

#[test]
#[ignore = "takes a quarter of a minute; .ci/run has it"]
fn a_sweep_of_the_forwarded_events_leaves_no_survivor() {
    let desk = Desk::new();
    let run = desk.run(FORWARDING, "run");
    let ran = desk.call(&["verify", &run.dir, "--mutate", "sweep:100", "--json"]);
    let sweep = &ran.json()["sweeps"][0];
    assert!(sweep["mutants"].as_u64() > Some(200), "{sweep}");
    for survivors in items(&sweep["survivors"]) {
        assert!(!text(&survivors["subject"]).contains(": "), "{survivors}");
    }
}

/// Gives every logged event an id that the destinations do not get.
fn add_ids_to_log(run: &Run<'_>) {
    run.events(|events| {
        for (index, event) in events.iter_mut().enumerate() {
            event["event"]["id"] = json!(format!("id-{index}"));
        }
    });
}

#[test]
fn a_field_that_states_no_fact_may_be_left_out_by_another_build() {
    let desk = Desk::new();
    let run = desk.run(FORWARDING, "run");
    add_ids_to_log(&run);
    let verdict = run.verify(&[]);
    let values = &verdict.fails("forward.events")["values"][0];
    assert_eq!(values["forwarded"], "lacks event.id");
    assert!(values["logged"].is_null(), "{values}");

    run.meta(&[("beacon_commit", "1234567")]);
    run.verify(&[]).is("PASS");
    replace_in_requests(
        &run,
        "falcon",
        r#""command":{"command""#,
        r#""command":{"other""#,
    );
    run.verify(&[]).fails("forward.events");
}
