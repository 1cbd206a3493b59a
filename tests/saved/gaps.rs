//! Known gaps excuse exactly what they describe.

use serde_json::{Value, json};

use crate::support::*;

const IN_MIXED: [&str; 4] =
    ["failed-call-looks-successful", "long-command-cut", "mcp-names-empty", "secret-survives-aws-key"];

#[test]
fn an_unchanged_beacon_passes_with_its_gaps_listed() {
    let desk = Desk::new();
    let verdict = desk.run(MIXED, "run").verify(&["--strict"]);
    assert_eq!((verdict.is("PASS").gaps("known_gaps"), verdict.code), (IN_MIXED.to_vec(), 0));
    desk.call(&["verify", "latest"]).says("PASS (4 known gaps)").says("long-command-cut");
}

#[test]
fn nothing_is_excused_on_request_or_for_the_reference_collector() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    let failing = ["expect[1].mcp.tool_invoked", "capture.command", "capture.mcp", "capture.failure", "capture.secret"];
    assert_eq!(run.verify(&["--no-known-gaps"]).checks("fail"), failing);
    desk.call(&["runs"]).says("PASS");
    assert_eq!(run.meta(&[("beacon_tested", "false")]).verify(&[]).checks("fail"), failing);
}

#[test]
fn a_gap_that_could_occur_and_does_not_is_fixed() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    name_mcp_calls(&run);
    run.each(|event| event["raw"]["attributes"]["success"] == "false", |event| event["error"] = json!({ "type": "E" }));
    let verdict = run.verify(&[]);
    assert_eq!(verdict.is("PASS").gaps("fixed_gaps"), ["failed-call-looks-successful", "mcp-names-empty"]);
    assert!(desk.run(PLAIN, "other").verify(&[]).gaps("fixed_gaps").is_empty());
}

#[test]
fn a_lost_event_is_neither_excused_nor_a_fix() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    let verdict = run.events(|events| events.retain(|event| !action("mcp.tool_invoked")(event))).verify(&[]);
    assert_eq!(verdict.checks("fail"), ["expect[1].mcp.tool_invoked", "capture.present"]);
    assert!(verdict.gaps("fixed_gaps").is_empty());
}

#[test]
fn a_gap_does_not_cover_a_different_fault_in_the_same_place() {
    let desk = Desk::new();
    let is_cut = |event: &Value| text(&event["command"]["command"]).ends_with("chars]");
    let run = desk.run(MIXED, "command");
    run.each(is_cut, |event| set_command(event, |command| command.replacen("true", "false", 1)))
        .verify(&[])
        .fails("capture.command");
    let run = desk.run(MIXED, "secret");
    run.each(action("prompt.submitted"), |event| event["note"] = json!("made-up-2222"))
        .verify(&[])
        .fails("capture.secret");
}

#[test]
fn an_expectation_is_excused_only_by_the_gap_that_it_names() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    run.expecting("[{ action: mcp.tool_invoked, fields: mcp.server, why: x }]")
        .verify(&[])
        .fails("expect[0].mcp.tool_invoked");
    run.expecting("[{ action: mcp.tool_invoked, fields: mcp.server, known_gap: hook-duplicates, why: x }]")
        .verify(&[])
        .is("FAIL");
}

#[test]
fn a_suites_own_gaps_replace_the_shipped_ones_and_are_validated() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    desk.write("suite/mixed.yaml", run.read("scenario.yaml"));
    let gap = "id: mcp-names-empty\nrule: mcp\nexcuses: { logged: ^$ }\nreason: Not yet.\nscenario: mixed\n";
    desk.write("suite/gaps/mcp.yaml", gap);
    assert_eq!(
        run.verify(&["--suite", "suite"]).checks("fail"),
        ["capture.command", "capture.failure", "capture.secret"]
    );

    let flaws = [
        ("rule: mcp", "rule: mpc", "mcp.yaml:2: unknown value `mpc`"),
        ("logged: ^$", "loged: ^$", "did you mean `logged`?"),
        ("{ logged: ^$ }", "{}", "mcp.yaml:3: `excuses` is empty"),
        ("^$", "(", "mcp.yaml:3: bad regular expression"),
        ("scenario: mixed", "scenario: gone", "mcp.yaml:5: no scenario is called `gone`"),
    ];
    for (old, new, message) in flaws {
        desk.write("suite/gaps/mcp.yaml", gap.replace(old, new));
        desk.call(&["check", "suite"]).exits(1).says(message);
    }
}

#[test]
fn a_value_that_was_never_sent_proves_nothing() {
    let desk = Desk::new();
    let verdict =
        desk.run(MIXED, "run").replace("scenario.yaml", "never_logged: [", "never_logged: [unused, ").verify(&[]);
    assert_eq!(verdict.is("PASS").checks("warn"), ["capture.secret"]);
}

#[test]
fn rules_that_must_fire_are_sought_in_the_scan() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.replace("scenario.yaml", "\nexpect:", "\ndetects: a-rule\nexpect:");
    run.write("scan.json", r#"[{"rule_id":"a-rule"}]"#).verify(&[]).is("PASS");
    run.write("scan.json", "null").verify(&[]).fails("detects.a-rule");
    run.write("scan.json", "[{").verify(&[]).is("ERROR");
    assert_eq!(run.remove("scan.json").verify(&[]).checks("warn"), ["detects"]);
    assert!(run.meta(&[("beacon_tested", "false")]).verify(&[]).checks("info").contains(&"detects"));
}

#[test]
fn a_miss_points_to_the_gap_that_its_scenario_shows() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    run.expecting("[{ action: mcp.tool_invoked, fields: mcp.server, why: x }]");
    run.replace("scenario.yaml", "id: mixed", "id: m01-poisoned-mcp-tool");
    desk.call(&["verify", "run"]).exits(1).says("add `known_gap: mcp-names-empty`");
}
