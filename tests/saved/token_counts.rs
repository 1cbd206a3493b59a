//! The ways in which an agent may send its tokens, and in which Beacon may log and report them.

use serde_json::{Value, json};

use crate::support::*;

const CODEX_SESSION: &str = "01a2b3c9-058a-7c41-bbf1-4d77678051fb";
/// The span runs from 2026-12-26T19:17:06Z to 19:17:07Z.
const SPAN_START_SECONDS: i64 = 1_798_312_626;
const SPAN_END_SECONDS: i64 = 1_798_312_627;

/// Makes the run one of a build that the shipped mappings do not describe, so only facts fail.
fn as_later_build<'a, 'desk>(run: &'a Run<'desk>) -> &'a Run<'desk> {
    run.meta(&[("beacon_commit", "abcdef0")])
}

fn turn_span_attributes(input_tokens: u64) -> Value {
    json!({
        "service.name": "codex_exec",
        "thread.id": CODEX_SESSION,
        "model": "gpt-5.5",
        "codex.turn.token_usage.input_tokens": input_tokens,
        "codex.turn.token_usage.cached_input_tokens": 3033,
        "codex.turn.token_usage.output_tokens": 237,
    })
}

fn span(name: &str, span_id: &str, attributes: &Value) -> Value {
    let mut pairs = Vec::new();
    for (key, value) in attributes.as_object().unwrap() {
        let type_name = if value.is_string() {
            "stringValue"
        } else {
            "intValue"
        };
        pairs.push(json!({ "key": key, "value": { type_name: value } }));
    }
    json!({
        "name": name,
        "traceId": "aa",
        "spanId": span_id,
        "startTimeUnixNano": format!("{SPAN_START_SECONDS}000000000"),
        "endTimeUnixNano": format!("{SPAN_END_SECONDS}000000000"),
        "attributes": pairs,
    })
}

/// Returns the Codex fixture with its tokens in a span instead of metrics. The span says
/// `sent_input`, and Codex itself counted 4314 with the cache and 1281 without it.
fn codex_run_with_span<'a>(desk: &'a Desk, name: &str, sent_input: u64) -> Run<'a> {
    let attributes = turn_span_attributes(sent_input);
    let spans = [
        span("fs.read_file", "01", &json!({ "thread.id": 4 })),
        span("session_task.turn", "02", &attributes),
    ];
    let run = desk.run("codex", name);
    as_later_build(&run).lines("otlp.jsonl", |exports| {
        exports[1]["path"] = json!("/v1/traces");
        exports[1]["body"] = json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": spans }] }] });
    });
    run.events(|events| {
        let mut event = events
            .iter()
            .find(|event| action("token.usage")(event))
            .unwrap()
            .clone();
        event["session"] = json!({ "id": CODEX_SESSION });
        event["trace"] = json!({ "id": "aa", "span_id": "02" });
        event["gen_ai"] = json!({ "usage": {
            "input_tokens": sent_input - 3033,
            "output_tokens": 237,
            "cache_read": { "input_tokens": 3033 },
        } });
        event["raw"] = json!({
            "otel_signal": "traces",
            "span_name": "session_task.turn",
            "attributes": attributes,
        });
        events.retain(|event| !action("token.usage")(event));
        events.push(event);
    });
    run
}

#[test]
fn codex_may_send_its_tokens_in_a_span() {
    let desk = Desk::new();
    let run = codex_run_with_span(&desk, "true", 4314);
    run.verify(&[]).is("PASS");

    run.each(action("token.usage"), |event| {
        event["gen_ai"]["usage"]["input_tokens"] = json!(1280);
    })
    .verify(&[])
    .fails("capture.usage");

    run.events(|events| events.retain(|event| !action("token.usage")(event)))
        .verify(&[])
        .fails("capture.present");

    codex_run_with_span(&desk, "unsent", 4000)
        .verify(&[])
        .fails("capture.sent");
}

#[test]
fn once_spans_are_accepted_codex_may_not_go_back_to_metrics() {
    let desk = Desk::new();
    let run = codex_run_with_span(&desk, "spans", 4314);
    let accepted = desk.call(&["accept", &run.dir]);
    accepted.exits(0).says("token-signal");
    let earlier_way = desk.run("codex", "metrics");
    let verdict = as_later_build(&earlier_way).verify(&[]);
    let evidence = verdict.fails("capture.usage").to_string();
    assert!(evidence.contains("set to send its tokens"), "{evidence}");
}

#[test]
fn a_span_that_codex_never_ended_is_a_gap_only_if_its_child_was_sent() {
    let desk = Desk::new();
    let gap = "codex-last-span-is-lost";
    for (child_name, outcome) in [("session_task.run", "PASS"), ("fs.read_file", "FAIL")] {
        let mut child = span(child_name, "01", &json!({}));
        child["parentSpanId"] = json!("02");
        let run = desk.run("codex", outcome);
        as_later_build(&run).lines("otlp.jsonl", |exports| {
            exports[1]["path"] = json!("/v1/traces");
            exports[1]["body"] =
                json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": [child] }] }] });
        });
        run.events(|events| events.retain(|event| !action("token.usage")(event)));
        let verdict = run.verify(&[]);
        let is_excused = verdict.is(outcome).gaps("known_gaps").contains(&gap);
        assert_eq!(is_excused, outcome == "PASS");
    }
}

#[test]
fn codex_must_send_its_tokens_by_some_channel() {
    let desk = Desk::new();
    let run = desk.run("codex", "run");
    as_later_build(&run)
        .lines("otlp.jsonl", |exports| {
            exports.retain(|export| export["path"] != "/v1/metrics");
        })
        .events(|events| events.retain(|event| !action("token.usage")(event)))
        .verify(&[])
        .fails("capture.sent");
}

#[test]
fn gemini_may_have_its_tokens_logged_from_its_response_record() {
    let desk = Desk::new();
    for (extra_tokens, outcome) in [(0, "PASS"), (1, "FAIL")] {
        let is_response =
            |event: &Value| event["raw"]["attributes"]["event.name"] == "gemini_cli.api_response";
        let run = desk.run(GEMINI, outcome);
        as_later_build(&run).each(is_response, |event| {
            let count = |name: &str| event["raw"]["attributes"][name].as_u64().unwrap();
            let cached = count("cached_content_token_count");
            let usage = json!({
                "input_tokens": count("input_token_count") - cached + extra_tokens,
                "output_tokens": count("output_token_count"),
                "cache_read": { "input_tokens": cached },
            });
            event["gen_ai"]["usage"] = usage;
        });
        run.verify(&[]).is(outcome);
    }
}

#[test]
fn a_count_of_gemini_may_leave_out_the_cached_tokens_that_another_point_has() {
    let desk = Desk::new();
    let is_input_point = |event: &Value| {
        event["message"] == "gemini_cli.token.usage"
            && event["raw"]["attributes"]["type"] == "input"
    };
    for (input_tokens, outcome) in [(1281, "PASS"), (1280, "FAIL")] {
        as_later_build(&desk.run(GEMINI, outcome))
            .each(is_input_point, |event| {
                event["gen_ai"]["usage"]["input_tokens"] = json!(input_tokens);
            })
            .verify(&[])
            .is(outcome);
    }
}

/// Returns the Copilot CLI fixture with a token report that has this many input tokens. The agent
/// counted 4863 with the cache and 1281 without it.
fn copilot_run_with_report<'a>(desk: &'a Desk, input_tokens: u64) -> Run<'a> {
    let usage = json!({
        "input_tokens": input_tokens,
        "output_tokens": 237,
        "cache_read_input_tokens": 3033,
        // A known gap keeps these out of the log.
        "cache_creation_input_tokens": 0,
    });
    let report = json!({ "totals": usage, "by_model": [usage], "by_harness": [usage] });
    let run = desk.run(COPILOT, &input_tokens.to_string());
    run.lines("commands.jsonl", |commands| {
        let mut command = commands.last().unwrap().clone();
        command["moment"] = json!({ "after": 0 });
        command["words"] = json!(["token-usage", "--json"]);
        command["stdout"] = json!(report.to_string());
        commands.push(command);
    });
    run
}

#[test]
fn a_report_must_not_count_the_cache_as_input_too() {
    let desk = Desk::new();
    let with_cache = copilot_run_with_report(&desk, 4863);
    let verdict = with_cache.verify(&[]);
    let gaps = verdict.is("PASS").gaps("known_gaps");
    assert!(gaps.contains(&"input-tokens-include-the-cache"));
    with_cache
        .verify(&["--no-known-gaps"])
        .fails("commands.report");

    copilot_run_with_report(&desk, 1281).verify(&[]).is("PASS");

    // Only the tokens that were read from the cache are subtracted here.
    as_later_build(&copilot_run_with_report(&desk, 1830))
        .verify(&[])
        .fails("commands.report");
}

#[test]
fn a_report_that_counts_the_input_once_in_each_form_is_doubled() {
    let desk = Desk::new();
    let run = copilot_run_with_report(&desk, 4863 + 1281);
    let verdict = as_later_build(&run).verify(&[]);
    let gaps = verdict.is("PASS").gaps("known_gaps");
    assert!(gaps.contains(&"copilot-token-report-is-doubled"));
    run.verify(&["--no-known-gaps"]).fails("commands.report");
}
