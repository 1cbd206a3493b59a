//! `diff`.

use serde_json::{Value, json};

use crate::support::*;

/// Returns each cause of a change from `runs/FROM` to `runs/TO`, as `direction: cause`.
fn causes_between(desk: &Desk, [from, to]: [&str; 2], code: i32) -> Vec<String> {
    desk.call(&["verify", "runs"]);
    let document = desk.call(&["diff", from, to, "--json"]).exits(code).json();
    let describe =
        |cause: &Value| format!("{}: {}", text(&cause["direction"]), text(&cause["cause"]));
    items(&document["causes"]).iter().map(describe).collect()
}

fn causes(desk: &Desk, code: i32) -> Vec<String> {
    causes_between(desk, ["before", "after"], code)
}

fn reverse_causes(desk: &Desk, code: i32) -> Vec<String> {
    causes_between(desk, ["after", "before"], code)
}

/// Returns a desk with two copies of a fixture, of which `edit` has changed the second.
fn with_edited_copy(fixture: &str, edit: impl FnOnce(&Run<'_>)) -> Desk {
    let desk = Desk::new();
    desk.run(fixture, "before");
    edit(&desk.run(fixture, "after"));
    desk
}

#[test]
fn runs_that_differ_only_in_their_canary_have_no_changes() {
    let desk = with_edited_copy(MIXED, |after| {
        let canary = after.note("canary");
        for file in [
            "meta.json",
            "runtime.jsonl",
            "otlp.jsonl",
            "transcript.jsonl",
        ] {
            after.replace(file, &canary, "BEACON_SANDBOX_ffffffffffff");
        }
    });
    assert_eq!(causes(&desk, 0), [""; 0]);
}

#[test]
fn a_value_that_the_agent_sent_differently_is_no_change() {
    let desk = with_edited_copy(GEMINI, |after| {
        for file in ["runtime.jsonl", "otlp.jsonl"] {
            after.replace(
                file,
                "Success: true. Duration: ",
                "Success: true. It took: ",
            );
        }
    });
    assert_eq!(causes(&desk, 0), [""; 0]);
}

#[test]
fn a_fixed_gap_is_one_improvement_and_its_return_one_regression() {
    let desk = with_edited_copy(MIXED, name_mcp_calls);
    assert_eq!(
        causes(&desk, 0),
        ["improvement: fixed: known gap mcp-names-empty"]
    );
    assert_eq!(
        reverse_causes(&desk, 1),
        ["regression: known gap mcp-names-empty"]
    );
}

#[test]
fn fields_that_move_with_their_event_to_another_action_are_one_cause() {
    let desk = with_edited_copy(PLAIN, |after| {
        after.each(is_result, |event| {
            event["event"]["action"] = json!("tool.invoked");
            event["event"]["category"] = json!("tool");
            event["command"] = Value::Null;
        });
    });
    let fault = "an event has the wrong action, category or file operation";
    assert_eq!(causes(&desk, 1), [format!("regression: {fault}")]);
    assert_eq!(
        reverse_causes(&desk, 0),
        [format!("improvement: fixed: {fault}")]
    );
}

#[test]
fn a_fault_of_both_sides_is_inherited_and_hides_no_other() {
    let desk = Desk::new();
    let [_, after] = ["before", "after"].map(|name| {
        let run = desk.run(MIXED, name);
        run.events(|events| events.retain(|event| event["event"]["action"] != "prompt.submitted"));
        run
    });
    assert_eq!(causes(&desk, 0), [""; 0]);
    let document = desk.call(&["diff", "before", "after", "--json"]).json();
    let inherited = items(&document["scenarios"][0]["inherited"]);
    assert!(
        inherited.contains(&json!("something that happened is missing from the log")),
        "{inherited:?}"
    );

    after.events(|events| events.retain(|event| event["event"]["action"] != "mcp.tool_invoked"));
    assert_eq!(
        causes(&desk, 1),
        ["regression: something that happened is missing from the log"]
    );
}

#[test]
fn a_lost_record_that_is_now_logged_wrongly_is_progress() {
    let desk = with_edited_copy(PLAIN, |after| {
        after.each(is_result, |event| {
            set_command(event, |_| "another command".to_owned())
        });
    });
    desk.run(PLAIN, "before")
        .events(|events| events.retain(|event| !is_result(event)));
    assert_eq!(
        causes(&desk, 0),
        ["improvement: fixed: something that happened is missing from the log"]
    );
    desk.call(&["diff", "before", "after"])
        .says("command.command");
    assert_eq!(
        reverse_causes(&desk, 1),
        ["regression: something that happened is missing from the log"]
    );
}

#[test]
fn a_known_gap_that_a_fix_uncovers_is_no_regression() {
    let desk = with_edited_copy(REDACTION, |_| {});
    desk.run(REDACTION, "before")
        .events(|events| events.retain(|event| !is_hook(event)));
    assert_eq!(
        causes(&desk, 0),
        ["improvement: fixed: one of Beacon's hooks was called but did not log the step"]
    );
    assert_eq!(
        reverse_causes(&desk, 1),
        ["regression: one of Beacon's hooks was called but did not log the step"]
    );
}

#[test]
fn a_missing_value_that_becomes_false_is_a_regression() {
    let desk = with_edited_copy(MIXED, |after| {
        after.each(action("mcp.tool_invoked"), |event| {
            event["mcp"] = json!({ "server": "other", "tool": "other" })
        });
    });
    assert_eq!(
        causes(&desk, 1),
        ["regression: an MCP call is logged with a wrong or missing server or tool name"]
    );
}

#[test]
fn a_changed_convention_fails_only_on_request() {
    let desk = with_edited_copy(PLAIN, |after| {
        after.each(|_| true, |event| event["severity"] = json!("critical"));
    });
    assert_eq!(
        causes(&desk, 0),
        ["neutral: severity has a different value"]
    );
    let ran = desk.call(&["diff", "before", "after", "--fail-on-change", "--json"]);
    let summary = &ran.exits(1).json()["summary"];
    assert!(
        summary["behaviour_changes"] == 1 && summary["ok"] == false,
        "{summary}"
    );
}

#[test]
fn a_value_that_leaves_the_log_is_a_regression_unless_a_mapping_says_so() {
    let desk = Desk::new();
    desk.run(PLAIN, "before").each(is_result, |event| {
        event["tool"]["origin"] = json!("built-in")
    });
    let after = desk.run(PLAIN, "after");
    assert_eq!(reverse_causes(&desk, 0), ["neutral: tool.origin is new"]);
    assert!(causes(&desk, 1)[0].starts_with("regression: tool.origin is gone"));

    after.each(is_result, |event| {
        event["tool"]["source"] = json!("built-in")
    });
    assert_eq!(causes(&desk, 0), ["neutral: tool.origin is gone"]);

    desk.run(PLAIN, "after");
    desk.write(
        "scenarios/mappings/origin.yaml",
        "- { field: tool.origin, absent: true, reason: It was dropped. }",
    );
    assert_eq!(causes(&desk, 0), ["neutral: tool.origin is gone"]);
}

#[test]
fn a_threat_rule_that_no_scenario_names_is_a_behaviour_change() {
    let desk = with_edited_copy(MIXED, |after| {
        after.write("scan.json", r#"[{"rule_id":"mcp-rule"}]"#);
    });
    desk.run(MIXED, "before").write("scan.json", "[]");
    assert_eq!(
        causes(&desk, 0),
        ["neutral: the threat rule mcp-rule now fires"]
    );
}

#[test]
fn runs_of_the_go_tool_are_compared_record_by_record_too() {
    let desk = Desk::new();
    desk.run(PLAIN, "before").as_go_tool_run();
    let after = desk.run(PLAIN, "after");
    after.as_go_tool_run();
    assert_eq!(causes(&desk, 0), [""; 0]);

    after.each(is_result, |event| {
        event["event"]["action"] = json!("tool.invoked")
    });
    causes(&desk, 1);
    desk.call(&["diff", "after", "before"])
        .exits(0)
        .says("\"tool.invoked\" → \"command.executed\"");
}

#[test]
fn an_idle_live_agent_is_no_regression() {
    let desk = Desk::new();
    desk.run(PLAIN, "before").as_go_tool_run();
    desk.run(PLAIN, "after")
        .as_go_tool_run()
        .meta(&[("sentinel_present", "false")])
        .events(|events| events.retain(|event| event["tool"].is_null()));
    assert_eq!(causes(&desk, 0), ["neutral: a run has a different outcome"]);
}

#[test]
fn batches_are_paired_by_scenario_and_a_failed_repeat_counts() {
    let desk = Desk::new();
    desk.run(PLAIN, "a").meta(&[("batch", "old")]);
    desk.run(MIXED, "b").meta(&[("batch", "old")]);
    desk.run(PLAIN, "c").meta(&[("batch", "new")]);
    desk.call(&["diff", "old", "new"])
        .exits(0)
        .says("Run only before: mixed");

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
    assert!(desk.read("d.md").starts_with("## 1 regression"));
    assert!(desk.read("d.xml").contains("failures=\"1\""));
    desk.call(&["diff", "a", "b"])
        .exits(1)
        .says("no scenario in common");
}

#[test]
fn markdown_stays_short_and_inert_however_much_differs() {
    let desk = with_edited_copy(GEMINI, |after| {
        let mut number = 0;
        after.each(
            |_| true,
            |event| {
                number += 1;
                event[format!("note{number}")] = json!("</details> @someone");
            },
        );
    });
    desk.call(&["diff", "before", "after", "--markdown", "d.md"])
        .exits(0);
    let markdown = desk.read("d.md");
    let (unfolded, folded) = markdown.split_once("<details>").unwrap();
    assert!(
        unfolded.lines().count() < 15 && folded.contains("Behaviour changes, continued"),
        "{markdown}"
    );
    assert!(
        markdown.matches("</details>").count() == 1 && !markdown.contains("@someone"),
        "{markdown}"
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

#[test]
fn a_mapping_that_neither_side_fits_is_in_the_headline_and_is_no_regression() {
    let desk = with_edited_copy(PLAIN, |_| {});
    assert!(
        !desk
            .call(&["diff", "before", "after"])
            .out
            .contains("`run` fails")
    );
    desk.write(
        "scenarios/mappings/new.yaml",
        "- { field: event.origin_note, is: new, reason: A new field. }",
    );
    desk.call(&["diff", "before", "after"])
        .exits(0)
        .says("`run` fails, because the mappings do not fit event.origin_note");
}
