//! `diff`.

use serde_json::{Value, json};

use crate::support::*;

/// Each change between `runs/before` and `runs/after`, as `direction topic subject`.
fn changes(desk: &Desk, code: i32) -> Vec<String> {
    desk.call(&["verify", "runs"]);
    let document = desk
        .call(&["diff", "before", "after", "--json"])
        .exits(code)
        .json();
    let line = |change: &Value| {
        ["direction", "topic", "subject"]
            .map(|key| text(&change[key]))
            .join(" ")
            .trim()
            .to_owned()
    };
    items(&document["scenarios"][0]["changes"])
        .iter()
        .map(line)
        .collect()
}

#[test]
fn runs_that_differ_only_in_their_canary_have_no_changes() {
    let desk = Desk::new();
    desk.run(MIXED, "before");
    let after = desk.run(MIXED, "after");
    let canary = after.note("canary");
    for file in [
        "meta.json",
        "runtime.jsonl",
        "otlp.jsonl",
        "transcript.jsonl",
    ] {
        after.replace(file, &canary, "BEACON_SANDBOX_ffffffffffff");
    }
    assert_eq!(changes(&desk, 0), [""; 0]);
}

#[test]
fn any_field_that_an_action_loses_is_a_regression() {
    let desk = Desk::new();
    desk.run(PLAIN, "before").as_go_tool_run();
    desk.run(PLAIN, "after")
        .as_go_tool_run()
        .each(action("approval.allowed"), |event| {
            event["user"] = Value::Null
        });
    assert_eq!(
        changes(&desk, 1),
        ["regression field user.name on approval.allowed"]
    );
}

#[test]
fn fixing_a_gap_shows_as_fields_values_and_rules_gained() {
    let desk = Desk::new();
    desk.run(MIXED, "before").write("scan.json", "[]");
    let after = desk.run(MIXED, "after");
    name_mcp_calls(&after);
    after
        .write("scan.json", r#"[{"rule_id":"mcp-rule"}]"#)
        .each(action("command.executed"), |event| {
            let whole = parameter(event, "full_command");
            set_command(event, |command| {
                if command.ends_with("chars]") {
                    whole.clone()
                } else {
                    command.to_owned()
                }
            });
        });
    let found = changes(&desk, 0);
    assert!(
        found.contains(&"neutral rule mcp-rule".to_owned()),
        "no scenario expects it: {found:#?}"
    );
    for gain in [
        "gap long-command-cut",
        "gap mcp-names-empty",
        "field mcp.server on mcp.tool_invoked",
        "call Bash `true xxx",
    ] {
        assert!(
            found
                .iter()
                .any(|change| change.starts_with(&format!("improvement {gain}"))),
            "no {gain} in {found:#?}"
        );
    }
    desk.call(&["diff", "after", "before"])
        .exits(1)
        .says("mcp.server of its tool_result: \"notes\" → missing");
}

#[test]
fn a_reclassification_is_called_one() {
    let desk = Desk::new();
    desk.run(PLAIN, "before").as_go_tool_run();
    desk.run(PLAIN, "after")
        .as_go_tool_run()
        .each(is_result, |event| {
            event["event"]["action"] = json!("tool.invoked")
        });
    assert_eq!(
        changes(&desk, 1),
        ["regression outcome", "regression reclassified 1 event"]
    );
    desk.call(&["diff", "after", "before"])
        .exits(0)
        .says("tool.invoked → command.executed");
}

#[test]
fn an_idle_agent_is_no_regression() {
    let desk = Desk::new();
    desk.run(PLAIN, "before").as_go_tool_run();
    let after = desk.run(PLAIN, "after");
    after
        .as_go_tool_run()
        .meta(&[("sentinel_present", "false")])
        .events(|events| events.retain(|event| event["tool"].is_null()));
    assert_eq!(
        changes(&desk, 0),
        [
            "neutral outcome",
            "neutral action approval.allowed",
            "neutral action command.executed"
        ]
    );
}

#[test]
fn batches_are_paired_by_scenario_and_a_failed_repeat_counts() {
    let desk = Desk::new();
    desk.run(PLAIN, "a").meta(&[("batch", "old")]);
    desk.run(MIXED, "b").meta(&[("batch", "old")]);
    desk.run(PLAIN, "c").meta(&[("batch", "new")]);
    desk.call(&["diff", "old", "new"])
        .exits(0)
        .says("run only before: mixed");
    desk.run(PLAIN, "d")
        .meta(&[("batch", "new"), ("secret_in_argv", "true")])
        .verify(&[]);
    desk.call(&[
        "diff",
        "old",
        "new",
        "--junit",
        "d.xml",
        "--markdown",
        "d.md",
    ])
    .exits(1);
    assert!(
        desk.read("d.md").contains("- outcome: PASS → FAIL")
            && desk.read("d.xml").contains("failures=\"1\"")
    );
    desk.call(&["diff", "a", "b"])
        .exits(1)
        .says("share no scenario");
}

#[test]
fn every_changed_value_and_each_total_of_tokens_is_shown() {
    let desk = Desk::new();
    desk.run(PLAIN, "before").as_go_tool_run();
    let after = desk.run(PLAIN, "after");
    after
        .as_go_tool_run()
        .each(|_| true, |event| event["severity"] = json!("critical"));
    after.each(
        |event| event["gen_ai"]["token"]["type"] == "input",
        |event| event["gen_ai"]["usage"]["input_tokens"] = json!(846),
    );
    desk.call(&["verify", "runs"]);
    desk.call(&["diff", "before", "after"])
        .says("value severity on token.usage (4 events): \"info\" → \"critical\"")
        .says("usage input tokens on token.usage: 423 → 846");
}

#[test]
fn ids_times_and_durations_are_noise() {
    let desk = Desk::new();
    desk.run(PLAIN, "before").as_go_tool_run();
    desk.run(PLAIN, "after")
        .as_go_tool_run()
        .each(is_result, |event| {
            event["timestamp"] = json!(text(&event["timestamp"]).replace('Z', ".5Z"));
            event["command"]["duration_ms"] = json!(1);
            event["raw"]["attributes"]["tool_use_id"] = json!("toolu_01A09q90qw90lq917835lq9X");
            event["raw"]["attributes"]["prompt.id"] = json!("00000000-0000-4000-8000-000000000000");
        });
    assert_eq!(changes(&desk, 0), [""; 0]);
}

#[test]
fn of_two_failures_the_one_with_more_wrong_is_a_regression() {
    let desk = Desk::new();
    let [_, after] = ["before", "after"].map(|name| {
        let run = desk.run(MIXED, name);
        run.each(action("prompt.submitted"), |event| {
            event["severity"] = json!("high")
        });
        run
    });
    assert_eq!(changes(&desk, 0), [""; 0]);
    after.each(action("cost.usage"), |event| {
        (event["note"], event["severity"]) = (json!("made-up-1111"), json!("high"))
    });
    let found = changes(&desk, 1);
    assert!(
        ["capture.field", "capture.secret"]
            .iter()
            .all(|check| found.contains(&format!("regression finding {check}"))),
        "{found:#?}"
    );
}

#[test]
fn a_stale_build_is_in_the_markdown() {
    let desk = Desk::new();
    desk.run(PLAIN, "before");
    desk.run(PLAIN, "after")
        .meta(&[("stale_build", "converter.go is newer than the collector")]);
    desk.call(&["diff", "before", "after", "--markdown", "d.md"]);
    assert!(
        desk.read("d.md")
            .contains("the build after may be stale: converter.go is newer")
    );
}
