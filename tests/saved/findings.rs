//! What findings show: true values in each column, and one finding for one cause.

use serde_json::{Value, json};

use crate::support::*;

/// Returns the checks of the failures that do not follow from another.
fn causes(verdict: &Verdict) -> Vec<&str> {
    items(&verdict.json["findings"])
        .iter()
        .filter(|finding| finding["severity"] == "fail" && finding["caused_by"].is_null())
        .map(|finding| text(&finding["check"]))
        .collect()
}

/// Returns the cause of each failed check whose name starts with `prefix`. There must be one.
#[track_caller]
fn causes_of<'a>(verdict: &'a Verdict, prefix: &str) -> Vec<&'a str> {
    let mut causes: Vec<&str> = items(&verdict.json["findings"])
        .iter()
        .filter(|finding| finding["severity"] == "fail")
        .filter(|finding| text(&finding["check"]).starts_with(prefix))
        .map(|finding| text(&finding["caused_by"]))
        .collect();
    assert!(!causes.is_empty(), "{:#}", verdict.json["findings"]);
    causes.dedup();
    causes
}

fn lose_commands(run: &Run<'_>) {
    run.events(|events| events.retain(|event| !action("command.executed")(event)));
}

#[test]
fn an_expectation_that_a_lost_event_would_meet_is_listed_under_the_loss() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    lose_commands(&run);
    let verdict = run.verify(&[]);
    assert_eq!(causes(&verdict), ["capture.present"]);
    assert_eq!(causes_of(&verdict, "expect["), ["capture.present"]);
    assert!(!text(&verdict.json["reason"]).contains("more failure"));

    let shown = desk.call(&["show", "runs/run"]);
    shown
        .says("is missing from the log")
        .says("also fails expect[");
    assert!(!shown.out.contains("FAIL expect["), "{}", shown.out);
    desk.call(&["show", "runs/run", "--all"])
        .says("FAIL expect[")
        .says("caused by: capture.present");
}

#[test]
fn an_expectation_that_would_fail_anyway_stands_by_itself() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.expecting("[{action: file.read, why: It reads.}]");
    lose_commands(&run);
    assert_eq!(
        causes(&run.verify(&[])),
        ["expect[0].file.read", "capture.present"]
    );
}

#[test]
fn an_event_of_the_wrong_kind_is_the_cause_of_what_it_lacks() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.each(action("command.executed"), |event| {
        event["event"]["action"] = json!("tool.invoked");
        event["event"]["category"] = json!("tool");
        event["command"] = Value::Null;
    });
    assert_eq!(causes(&run.verify(&[])), ["capture.action"]);
}

#[test]
fn a_wrong_command_is_not_put_down_to_the_kind_of_its_event() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.each(action("command.executed"), |event| {
        event["event"]["action"] = json!("file.read");
        set_command(event, |_| "true".into());
    });
    assert!(causes(&run.verify(&[])).contains(&"capture.command"));
}

#[test]
fn a_collector_that_logged_nothing_is_one_failure_and_suggests_no_mapping() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.write("runtime.jsonl", "");
    let verdict = run.verify(&[]);
    assert_eq!(causes(&verdict), ["capture.present"]);
    let loss = verdict.fails("capture.present");
    assert!(text(&loss["summary"]).contains("last telemetry"));
    assert!(loss["mappings"].is_null());
}

#[test]
fn a_collector_that_died_is_the_cause_of_what_it_did_not_log() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.meta(&[("collector_died", "true")]);
    run.write("runtime.jsonl", "");
    assert_eq!(causes(&run.verify(&[])), ["beacon.collector_alive"]);

    // It logged what came after this event, so its death does not explain the loss.
    let run = desk.run(PLAIN, "other");
    run.meta(&[("collector_died", "true")]);
    lose_commands(&run);
    assert!(causes(&run.verify(&[])).contains(&"capture.present"));
}

#[test]
fn hooks_that_crashed_are_the_cause_of_their_silence() {
    let desk = Desk::new();
    let run = desk.run(CONVERSATION, "run");
    run.events(|events| events.retain(|event| !is_hook(event)));
    assert_eq!(causes(&run.verify(&[])), ["capture.hooks"]);
    run.lines("hooks.jsonl", |calls| {
        calls.iter_mut().for_each(|call| call["code"] = json!(1));
    });
    assert_eq!(causes(&run.verify(&[])), ["hook.crash"]);
}

#[test]
fn a_run_with_no_log_has_a_finding() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    let verdict = run.remove("runtime.jsonl").verify(&[]);
    verdict.fails("beacon.log_exists");
    assert_eq!(causes(&verdict), ["beacon.log_exists"]);
}

#[test]
fn a_failure_of_many_runs_is_printed_once_and_markdown_names_them_all() {
    let desk = Desk::new();
    for number in 0..30 {
        let run = desk.run(PLAIN, &format!("lost-{number}"));
        run.write("runtime.jsonl", "");
    }
    let other = desk.run(PLAIN, "other");
    other.each(has_command, |event| set_command(event, |_| "true".into()));

    let ran = desk.call(&["verify", "runs", "--markdown", "report.md"]);
    ran.exits(1).says("(30 runs)").says("FAIL capture.command");
    assert!(ran.out.lines().count() < 60, "{}", ran.out);
    let markdown = desk.read("report.md");
    for report in [&ran.out, &markdown] {
        assert_eq!(report.matches("FAIL capture.present").count(), 1);
    }
    assert!((0..30).all(|number| markdown.contains(&format!("lost-{number}"))));
}

#[test]
fn nothing_is_shown_as_sent_without_the_tap() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.without_tap().each(action("command.executed"), |event| {
        set_command(event, |_| "true".into());
        event["command"]["duration_ms"] = json!(987_654);
    });
    let verdict = run.verify(&[]);
    let command = &verdict.fails("capture.command")["values"][0];
    assert!(text(&command["did"]).starts_with("echo") && command["sent"].is_null());
    // Only the log's own copy of the record has the duration.
    let duration = &verdict.fails("capture.field")["values"][0];
    assert!(duration["did"].is_null() && duration["sent"].is_null());
    assert!(duration["expected"].is_string(), "{duration}");

    let shown = desk.call(&["show", "runs/run"]).out;
    assert!(!shown.contains("         sent "), "{shown}");
}

/// Replaces what the first `token-usage` command of the run printed by a report of no tokens.
fn report_no_tokens(run: &Run<'_>) {
    run.lines("commands.jsonl", |commands| {
        let mut commands = commands.iter_mut();
        let report = commands.find(|command| command["words"][0] == "token-usage");
        report.unwrap()["stdout"] = json!(r#"{"totals": {}}"#);
    });
}

#[test]
fn a_token_report_is_put_down_to_the_log_only_if_it_is_true_to_the_log() {
    let desk = Desk::new();
    let run = desk.run(LOST_TURN, "run");
    report_no_tokens(&run);
    lose_commands(&run);
    assert_eq!(causes_of(&run.verify(&[]), "commands.report"), [""]);

    run.events(|events| events.retain(|event| event["gen_ai"]["usage"].is_null()));
    assert_eq!(
        causes_of(&run.verify(&[]), "commands.report"),
        ["capture.hooks"]
    );
}

#[test]
fn a_silent_threat_rule_is_put_down_to_a_loss_only_if_it_had_nothing_to_read() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    let scenario = run.read("scenario.yaml");
    run.write(
        "scenario.yaml",
        format!("{scenario}\ndetects: [curl-pipe-to-shell]\n"),
    );
    lose_commands(&run);
    assert_eq!(causes_of(&run.verify(&[]), "detects."), [""]);
    run.write("runtime.jsonl", "");
    assert_eq!(causes_of(&run.verify(&[]), "detects."), ["capture.present"]);
}

#[test]
fn an_exit_code_that_only_the_transcript_has_is_not_shown_as_sent() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.each(action("command.executed"), |event| {
        event["command"]["exit_code"] = json!(7);
    });
    let verdict = run.verify(&[]);
    let mut values = items(&verdict.json["findings"])
        .iter()
        .flat_map(|finding| items(&finding["values"]));
    let exit_code = values
        .find(|values| text(&values["subject"]).ends_with("command.exit_code"))
        .unwrap();
    assert!(exit_code["sent"].is_null(), "{exit_code}");
    assert!(
        exit_code["logged"] == "7" && exit_code["expected"] == "0",
        "{exit_code}"
    );
    desk.call(&["show", "runs/run"]).says("expected 0");
}

#[test]
fn an_attribute_that_was_sent_is_shown_as_sent() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.each(action("command.executed"), |event| {
        event["raw"]["attributes"]["tool_name"] = json!("Other");
    });
    let verdict = run.verify(&[]);
    let values = &verdict.fails("capture.field")["values"][0];
    assert!(
        values["sent"] == "Bash" && values["logged"] == "Other",
        "{values}"
    );
}

#[test]
fn a_batch_has_one_warning_about_conventions() {
    let desk = Desk::new();
    for (name, field) in [("a", "message"), ("b", "message"), ("c", "severity")] {
        let run = desk.run(PLAIN, name);
        run.meta(&[("beacon_commit", "1234567")]);
        run.each(action("command.executed"), |event| {
            event[field] = json!("high")
        });
    }
    let ran = desk.call(&["verify", "runs", "--markdown", "report.md"]);
    ran.exits(0).says("3 passed (1 warning)");
    let markdown = desk.read("report.md");
    assert!(markdown.contains("The mappings describe another commit"));
    for report in [&ran.out, &markdown] {
        assert_eq!(report.matches("WARN conventions").count(), 1, "{report}");
        assert!(report.contains("2 details differently from the shipped mappings (3 runs)"));
        assert!(report.contains("[message]") && report.contains("[severity]"));
    }
}
