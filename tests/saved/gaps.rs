//! Known gaps excuse exactly what they describe.

use serde_json::{Value, json};

use crate::support::*;

const IN_MIXED: [&str; 4] = [
    "failed-call-looks-successful",
    "long-command-cut",
    "mcp-names-empty",
    "secret-survives-aws-key",
];

#[test]
fn an_unchanged_beacon_passes_with_its_gaps_listed() {
    let desk = Desk::new();
    let verdict = desk.run(MIXED, "run").verify(&["--strict"]);
    assert_eq!(
        (verdict.is("PASS").gaps("known_gaps"), verdict.code),
        (IN_MIXED.to_vec(), 0)
    );
    desk.call(&["verify", "latest"])
        .says("PASS (4 known gaps)")
        .says("long-command-cut");
}

#[test]
fn nothing_is_excused_on_request_or_for_the_reference_collector() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    let failing = [
        "expect[1].mcp.tool_invoked",
        "capture.command",
        "capture.mcp",
        "capture.failure",
        "capture.secret",
    ];
    assert_eq!(run.verify(&["--no-known-gaps"]).checks("fail"), failing);
    desk.call(&["runs"]).says("PASS");
    assert_eq!(
        run.meta(&[("beacon_tested", "false")])
            .verify(&[])
            .checks("fail"),
        failing
    );
}

#[test]
fn a_gap_that_could_occur_and_does_not_is_fixed() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    name_mcp_calls(&run);
    run.each(
        |event| event["raw"]["attributes"]["success"] == "false",
        |event| event["error"] = json!({ "type": "E" }),
    );
    let verdict = run.verify(&[]);
    assert_eq!(
        verdict.is("PASS").gaps("fixed_gaps"),
        ["failed-call-looks-successful", "mcp-names-empty"]
    );
    assert!(
        desk.run(PLAIN, "other")
            .verify(&[])
            .gaps("fixed_gaps")
            .is_empty()
    );
}

#[test]
fn a_lost_event_is_neither_excused_nor_a_fix() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    let verdict = run
        .events(|events| events.retain(|event| !action("mcp.tool_invoked")(event)))
        .verify(&[]);
    assert_eq!(
        verdict.checks("fail"),
        ["expect[1].mcp.tool_invoked", "capture.present"]
    );
    assert!(verdict.gaps("fixed_gaps").is_empty());
}

#[test]
fn a_gap_does_not_cover_a_different_fault_in_the_same_place() {
    let desk = Desk::new();
    let is_cut = |event: &Value| text(&event["command"]["command"]).ends_with("chars]");
    let run = desk.run(MIXED, "command");
    run.each(is_cut, |event| {
        set_command(event, |command| command.replacen("true", "false", 1))
    })
    .verify(&[])
    .fails("capture.command");
    let run = desk.run(MIXED, "secret");
    run.each(action("prompt.submitted"), |event| {
        event["note"] = json!("made-up-2222")
    })
    .verify(&[])
    .fails("capture.secret");
}

#[test]
fn a_gap_excuses_an_expectation_that_misses_for_that_very_reason() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    for (keys, outcome) in [
        (
            "action: mcp.tool_invoked, equals: { mcp.server: notes }",
            "PASS",
        ),
        (
            "action: mcp.tool_invoked, equals: { mcp.server: other }, known_gap: mcp-names-empty",
            "FAIL",
        ),
        (
            "action: mcp.tool_invoked, fields: [mcp.server, file.path]",
            "FAIL",
        ),
        (
            "action: mcp.tool_invoked, fields: mcp.server, min_count: 2",
            "FAIL",
        ),
        ("action: file.read, fields: error.type", "PASS"),
        ("action: file.modified, fields: error.type", "FAIL"),
    ] {
        run.expecting(&format!("[{{ {keys}, why: x }}]"))
            .verify(&[])
            .is(outcome);
    }
}

#[test]
fn an_agents_gap_holds_for_its_versions_alone_and_with_any_collector() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    run.replace(
        "transcript.jsonl",
        "Permission to use",
        "Claude requested permissions to use",
    );
    let is_denial = |event: &Value| event["approval"]["decision"] == "reject";
    run.events(|events| events.retain(|event| !is_denial(event)));
    let exports = run.read("otlp.jsonl");
    let without_denial = exports.lines().map(|line| {
        let mut export: Value = serde_json::from_str(line).unwrap();
        if let Some(Value::Array(records)) =
            export.pointer_mut("/body/resourceLogs/0/scopeLogs/0/logRecords")
        {
            records.retain(|record| !record.to_string().contains("\"reject\""));
        }
        format!("{export}\n")
    });
    run.write("otlp.jsonl", without_denial.collect::<String>());
    run.expecting("[{ action: approval.denied, contains: rm -f, why: x }]");
    assert!(
        run.verify(&[])
            .is("PASS")
            .gaps("known_gaps")
            .contains(&"unanswered-question-is-not-sent")
    );
    assert_eq!(
        run.meta(&[("beacon_tested", "false")])
            .verify(&[])
            .gaps("known_gaps"),
        ["unanswered-question-is-not-sent"]
    );
    let newer = run
        .meta(&[("beacon_tested", "true"), ("claude_version", "2.1.358")])
        .verify(&[]);
    assert_eq!(newer.fails("capture.sent")["hop"], "did_to_sent");
}

#[test]
fn a_suites_own_gap_replaces_only_its_namesake_and_is_validated() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    desk.write("suite/mixed.yaml", run.read("scenario.yaml"));
    let gap = "id: mcp-names-empty\nrule: mcp\nexcuses: { logged: ^$ }\nreason: Not yet.\nscenario: mixed\n";
    desk.write("suite/gaps/mcp.yaml", gap);
    run.verify(&["--suite", "suite"]).is("PASS");
    desk.write("suite/gaps/mcp.yaml", gap.replace("^$", "^other$"));
    assert_eq!(
        run.verify(&["--suite", "suite"]).checks("fail"),
        ["expect[1].mcp.tool_invoked", "capture.mcp"]
    );

    let flaws = [
        ("rule: mcp", "rule: mpc", "mcp.yaml:2: unknown value `mpc`"),
        ("logged: ^$", "loged: ^$", "did you mean `logged`?"),
        ("{ logged: ^$ }", "{}", "mcp.yaml:3: `excuses` is empty"),
        ("^$", "(", "mcp.yaml:3: bad regular expression"),
        (
            "scenario: mixed",
            "scenario: gone",
            "mcp.yaml:5: no scenario is called `gone`",
        ),
    ];
    for (old, new, message) in flaws {
        desk.write("suite/gaps/mcp.yaml", gap.replace(old, new));
        desk.call(&["check", "suite"]).exits(1).says(message);
    }
}

#[test]
fn a_value_that_was_never_sent_proves_nothing() {
    let desk = Desk::new();
    let verdict = desk
        .run(MIXED, "run")
        .replace(
            "scenario.yaml",
            "never_logged: [",
            "never_logged: [unused, ",
        )
        .verify(&[]);
    assert_eq!(verdict.is("PASS").checks("warn"), ["capture.secret"]);
}

#[test]
fn rules_that_must_fire_are_sought_in_the_scan() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.replace("scenario.yaml", "\nexpect:", "\ndetects: a-rule\nexpect:");
    run.write("scan.json", r#"[{"rule_id":"a-rule"}]"#)
        .verify(&[])
        .is("PASS");
    run.write("scan.json", "null")
        .verify(&[])
        .fails("detects.a-rule");
    run.write("scan.json", "[{").verify(&[]).is("ERROR");
    run.remove("scan.json").verify(&[]).is("ERROR");
    assert_eq!(
        run.meta(&[("scan_error", "cannot unpack the rules")])
            .verify(&[])
            .checks("warn"),
        ["detects"]
    );
    assert!(
        run.meta(&[("beacon_tested", "false")])
            .verify(&[])
            .checks("info")
            .contains(&"detects")
    );
}
