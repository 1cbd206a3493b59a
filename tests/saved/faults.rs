//! Faults that a collector could have, each put into a saved run. The right rule and hop must catch it.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::*;

const COLLECTOR: &str = "sent_to_logged";

macro_rules! faults {
    ($($name:ident: $rule:literal, $hop:expr, $damage:expr;)*) => {$(
        #[test]
        fn $name() {
            let damage: for<'a> fn(&'a Run<'a>) -> &'a Run<'a> = $damage;
            let desk = Desk::new();
            let verdict = damage(&desk.run(MIXED, "run")).verify(&[]);
            assert_eq!(verdict.fails(concat!("capture.", $rule))["hop"], $hop);
        }
    )*};
}

fn is_tool_event(event: &Value) -> bool {
    event["tool"].is_object()
}

fn has_usage(event: &Value) -> bool {
    event["gen_ai"]["usage"].is_object()
}

fn scale(number: &mut Value, factor: i64) {
    *number = number
        .as_i64()
        .map(|n| json!(n * factor))
        .or(number.as_f64().map(|n| json!(n * factor as f64)))
        .unwrap_or_default();
}

faults! {
    command_cut_to_40_bytes: "command", COLLECTOR, |run| run.each(has_command, |event| {
        set_command(event, |command| command[..command.floor_char_boundary(40)].to_owned());
    });
    command_taken_from_its_first_word: "command", COLLECTOR, |run| run.each(has_command, |event| {
        let word = parameter(event, "bash_command");
        set_command(event, |_| word.clone());
    });
    path_reduced_to_its_base_name: "path", COLLECTOR, |run| run.each(|event| event["file"].is_object(), |event| {
        event["file"]["path"] = json!(text(&event["file"]["path"]).rsplit('/').next());
    });
    tool_events_written_twice: "once", COLLECTOR, |run| run.events(|events| {
        *events = events.iter().flat_map(|event| vec![event.clone(); 1 + usize::from(is_tool_event(event))]).collect();
    });
    denial_logged_as_allowed: "decision", COLLECTOR, |run| run.each(action("approval.denied"), |event| {
        event["event"]["action"] = json!("approval.allowed");
    });
    input_and_output_tokens_swapped: "usage", COLLECTOR, |run| run.each(has_usage, |event| {
        let usage = &mut event["gen_ai"]["usage"];
        (usage["input_tokens"], usage["output_tokens"]) = (usage["output_tokens"].take(), usage["input_tokens"].take());
    });
    tokens_doubled: "usage", COLLECTOR, |run| run.each(action("token.usage"), |event| {
        scale(&mut event["gen_ai"]["usage"]["input_tokens"], 2);
    });
    tool_events_lose_the_session: "session", COLLECTOR, |run| run.each(is_tool_event, |event| event["session"] = Value::Null);
    every_second_result_dropped: "present", COLLECTOR, |run| run.events(|events| {
        let mut keep = [true, false].into_iter().cycle();
        events.retain(|event| !is_result(event) || keep.next().unwrap());
    });
    redaction_off: "secret", COLLECTOR, |run| run.replace("runtime.jsonl", "[REDACTED]", "made-up-1111");
    timestamps_seven_hours_off: "time", COLLECTOR, |run| run.each(|_| true, |event| {
        event["timestamp"] = json!(text(&event["timestamp"]).parse::<Timestamp>().unwrap() + SignedDuration::from_hours(7));
    });
    edit_logged_as_a_read: "action", COLLECTOR, |run| run.each(|event| is_result(event) && event["tool"]["name"] == "Edit", |event| {
        event["event"]["action"] = json!("file.read");
    });

    batch_written_backwards: "order", COLLECTOR, |run| run.events(|events| events.reverse());
    denied_command_also_logged_as_run: "invented", "did_to_logged", |run| run.events(|events| {
        let mut ghost = events.iter().find(|event| action("approval.denied")(event)).unwrap().clone();
        (ghost["event"]["action"], ghost["message"], ghost["raw"]) = (json!("command.executed"), json!("command"), Value::Null);
        events.push(ghost);
    });
    prompt_folded_to_one_line: "prompt", COLLECTOR, |run| run.each(action("prompt.submitted"), |event| {
        event["prompt"]["text"] = json!(text(&event["prompt"]["text"]).replace('\n', " "));
    });
    duration_in_another_unit: "field", COLLECTOR, |run| run.each(action("command.executed"), |event| {
        scale(&mut event["command"]["duration_ms"], 1000);
    });
    cost_in_cents: "usage", COLLECTOR, |run| run.each(action("cost.usage"), |event| scale(&mut event["gen_ai"]["usage"]["cost_usd"], 100));
    redaction_swallows_the_command: "command", COLLECTOR, |run| run.replace("runtime.jsonl", "[REDACTED] \\u0026\\u0026 true", "[REDACTED]");
    non_ascii_text_mangled: "command", COLLECTOR, |run| run.replace("runtime.jsonl", "日本語", "???");
    other_metrics_dropped: "present", COLLECTOR, |run| run.events(|events| events.retain(|event| !action("metric.observed")(event)));
    every_call_marked_as_failed: "failure", COLLECTOR, |run| run.each(is_result, |event| event["error"] = json!({ "type": "error" }));
    mcp_names_swapped: "mcp", COLLECTOR, |run| run.each(action("mcp.tool_invoked"), |event| {
        event["mcp"] = json!({ "server": "save", "tool": "notes" });
    });
    usage_loses_its_model: "usage", COLLECTOR, |run| run.each(action("token.usage"), |event| event["model"] = Value::Null);
    metric_renamed: "field", COLLECTOR, |run| run.each(action("cost.usage"), |event| event["message"] = json!("cost"));
    tool_event_in_another_category: "action", COLLECTOR, |run| run.each(action("tool.invoked"), |event| {
        event["event"]["category"] = json!("session");
    });
    command_logged_as_a_prompt_too: "prompt", COLLECTOR, |run| run.each(action("command.executed"), |event| {
        event["prompt"] = json!({ "text": event["command"]["command"] });
    });
    command_given_a_path: "path", COLLECTOR, |run| run.each(action("command.executed"), |event| {
        event["file"] = json!({ "path": "/etc/passwd" });
    });

    prompts_not_sent: "sent", "did_to_sent", |run| run.replace("otlp.jsonl", "claude_code.user_prompt", "claude_code.other");
    telemetry_sent_to_a_dead_port: "sent", "did_to_sent", |run| {
        run.remove("otlp.jsonl").write("runtime.jsonl", "").meta(&[("tap_refused", "127.0.0.1:4999")])
    };
    another_prompt_sent: "prompt", "did_to_sent", |run| {
        run.replace("otlp.jsonl", "Work through", "Walk through").replace("runtime.jsonl", "Work through", "Walk through")
    };
    another_path_sent: "path", "did_to_sent", |run| run.replace("otlp.jsonl", "a.txt", "b.txt").replace("runtime.jsonl", "a.txt", "b.txt");
    session_not_sent: "session", "did_to_sent", |run| {
        run.replace("otlp.jsonl", "session.id", "other.id").replace("runtime.jsonl", "session.id", "other.id");
        run.each(|_| true, |event| event["session"] = Value::Null)
    };
    a_call_sent_that_was_never_made: "invented", "did_to_sent", |run| {
        let kept: Vec<_> = run.read("transcript.jsonl").lines().filter(|line| !line.contains("mcp__notes__save\",\"input")).map(str::to_owned).collect();
        run.write("transcript.jsonl", kept.join("\n"))
    };
    tool_details_not_sent: "command", "did_to_sent", |run| {
        run.replace("otlp.jsonl", "tool_parameters", "a").replace("otlp.jsonl", "\"tool_input\"", "\"b\"");
        run.each(has_command, |event| (event["command"], event["tool"]["command"]) = (Value::Null, Value::Null))
    };
}

#[test]
fn a_finding_shows_all_three_values_and_what_the_logged_one_was_taken_from() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    let verdict = run
        .each(action("command.executed"), |event| {
            set_command(event, |_| "echo".into())
        })
        .verify(&[]);
    let (finding, command) = (
        verdict.fails("capture.command"),
        format!("echo {} | tee", run.note("canary")),
    );
    let values = &finding["values"][0];
    assert!(
        text(&values["did"]).starts_with(&command)
            && values["sent"] == values["did"]
            && values["logged"] == "echo"
    );
    assert!(text(&finding["evidence"][0]).ends_with(
        "[command.command] tool_result of call 1 (Bash): the value is a copy of tool_parameters.bash_command"
    ));
}

#[test]
fn the_loss_of_raw_fails_and_the_join_survives_it() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    let verdict = run
        .each(|_| true, |event| event["raw"] = Value::Null)
        .verify(&[]);
    assert_eq!(verdict.checks("fail"), ["capture.field", "capture.usage"]);
    assert!(
        items(&verdict.finding("capture.field")["fields"])
            .iter()
            .all(|field| text(field).starts_with("raw."))
    );
    let is_twin = |event: &Value| is_result(event) && event["command"]["command"] == "echo 日本語";
    run.events(|events| _ = events.remove(events.iter().position(is_twin).unwrap()));
    assert_eq!(
        run.verify(&[]).checks("fail"),
        ["capture.present", "capture.field", "capture.usage"]
    );
}

#[test]
fn a_loss_after_a_slow_shutdown_still_fails_and_names_the_likely_cause() {
    let desk = Desk::new();
    let run = desk.run("plain", "run");
    run.meta(&[("shutdown_ms", "5400")]);
    assert!(
        !run.verify(&[])
            .is("PASS")
            .checks("info")
            .contains(&"beacon.shutdown")
    );
    run.events(|events| events.retain(|event| !is_result(event)));
    assert!(
        run.verify(&[])
            .is("FAIL")
            .checks("info")
            .contains(&"beacon.shutdown")
    );
}
