//! Events that Beacon reads from the agent's session files, added by hand to a saved run.

use serde_json::{Value, json};

use crate::support::{Desk, INSTALL, Run, action, set_command, text};

const PROMPT: usize = 0;
const CALL_START: usize = 1;
const CALL_END: usize = 2;
const ANSWER: usize = 3;
const TOKENS: usize = 4;

/// Returns what a faithful sync would log for the fixture, in the order of the constants above.
fn true_events(run: &Run<'_>) -> Vec<Value> {
    let parse = |line: &str| serde_json::from_str::<Value>(line).unwrap();
    let log: Vec<Value> = run.read("runtime.jsonl").lines().map(parse).collect();
    let prompt = log
        .iter()
        .find(|event| action("prompt.submitted")(event))
        .unwrap();
    let transcript = run.read("transcript.jsonl");
    let turn = transcript
        .lines()
        .map(parse)
        .find(|line| line["type"] == "assistant")
        .unwrap();
    let call = &turn["message"]["content"][0];
    let command = &call["input"]["command"];
    let usage = &turn["message"]["usage"];

    let event = |action: &str, fields: Value| {
        let mut event = json!({
            "timestamp": turn["timestamp"],
            "vendor": "beacon",
            "product": "endpoint-agent",
            "schema_version": "1.0",
            "event": { "kind": "agent_runtime", "action": action },
            "severity": "info",
            "message": "Read from a session file",
            "endpoint": prompt["endpoint"],
            "harness": { "name": "claude_code", "collection_method": "poll" },
            "session": prompt["session"],
        });
        for (key, value) in fields.as_object().unwrap() {
            event[key] = value.clone();
        }
        event
    };
    let tool = json!({ "name": "Bash", "command": command });
    let call_id = json!({ "tool": { "call": { "id": call["id"] } } });
    let result = json!({ "command": command, "output": run.note("canary") });
    let messages =
        json!([{ "role": "assistant", "parts": [{ "type": "text", "content": "Done." }] }]);
    let counts = json!({
        "input_tokens": usage["input_tokens"],
        "output_tokens": usage["output_tokens"],
        "cache_read": { "input_tokens": usage["cache_read_input_tokens"] },
        "cache_creation": { "input_tokens": usage["cache_creation_input_tokens"] },
    });
    vec![
        event("prompt.submitted", json!({ "prompt": prompt["prompt"] })),
        event("tool.invoked", json!({ "tool": tool, "gen_ai": call_id })),
        event(
            "command.executed",
            json!({ "tool": tool, "command": result, "gen_ai": call_id }),
        ),
        event(
            "agent.message",
            json!({ "gen_ai": { "output": { "messages": messages } } }),
        ),
        event(
            "token.usage",
            json!({ "model": "claude-opus-5", "gen_ai": { "usage": counts } }),
        ),
    ]
}

/// Whether the session was also logged as it ran.
#[derive(Clone, Copy, PartialEq)]
enum LiveCapture {
    Working,
    Removed,
}

/// Returns a run of a later Beacon that ends with a sync. `edit` changes what that sync logs.
fn synced_run<'a>(
    desk: &'a Desk,
    capture: LiveCapture,
    edit: impl FnOnce(&mut Vec<Value>),
) -> Run<'a> {
    let run = desk.run(INSTALL, "synced");
    let mut synced = true_events(&run);
    edit(&mut synced);

    run.meta(&[("beacon_commit", "abc1234")]).expecting(
        "[{ action: prompt.submitted, max_count: 1, why: One prompt. }, \
          { action: command.executed, max_count: 1, why: One command. }]",
    );
    let mut scenario = run.read("scenario.yaml") + "after: [{ sync: true }]\n";
    if capture == LiveCapture::Removed {
        scenario += "before: [{ damage: remove-telemetry }, { damage: remove-hooks }]\n";
        run.remove("otlp.jsonl")
            .events(|events| events.retain(action("telemetry.enabled")));
    }
    let sync = json!({
        "moment": { "after": 0 },
        "words": ["endpoint", "claude", "sync", "--log-path", "/log"],
        "as_root": false,
        "code": 0,
        "stdout": "",
        "stderr": "",
        "first_log_line": run.read("runtime.jsonl").lines().count() + 1,
    });
    run.write("scenario.yaml", scenario)
        .write("commands.jsonl", format!("{sync}\n"));
    if !synced.is_empty() {
        run.events(|events| events.extend(synced));
    }
    run
}

#[test]
fn true_events_pass_and_count_once_with_or_without_live_capture() {
    for capture in [LiveCapture::Working, LiveCapture::Removed] {
        synced_run(&Desk::new(), capture, |_| {})
            .verify(&[])
            .is("PASS");
    }
}

#[test]
fn a_sync_may_leave_out_only_what_is_already_logged() {
    synced_run(&Desk::new(), LiveCapture::Working, Vec::clear)
        .verify(&[])
        .is("PASS");
    for lost in [PROMPT, CALL_END] {
        synced_run(&Desk::new(), LiveCapture::Removed, |events| {
            _ = events.remove(lost)
        })
        .verify(&[])
        .fails("capture.present");
    }
}

#[test]
fn a_repeat_of_any_event_fails() {
    for repeated in [PROMPT, CALL_START, CALL_END, ANSWER, TOKENS] {
        let repeat = |events: &mut Vec<Value>| events.push(events[repeated].clone());
        synced_run(&Desk::new(), LiveCapture::Working, repeat)
            .verify(&[])
            .fails("capture.once");
    }
}

#[test]
fn each_false_fact_fails_its_rule() {
    let cases = [
        (PROMPT, "/prompt/text", json!("Something else"), "prompt"),
        (CALL_START, "/tool/command", json!("ls"), "command"),
        (CALL_END, "/command/command", json!("ls"), "command"),
        (CALL_END, "/command/output", json!("other output"), "field"),
        (CALL_END, "/event/action", json!("file.read"), "action"),
        (CALL_END, "/session/id", json!("other"), "session"),
        (CALL_END, "/harness/name", json!("cursor"), "session"),
        (
            CALL_END,
            "/timestamp",
            json!("2026-12-25T12:13:00Z"),
            "time",
        ),
        (CALL_END, "/gen_ai/tool/call/id", json!("other"), "invented"),
        (
            ANSWER,
            "/gen_ai/output/messages/0/parts/0/content",
            json!("Gone."),
            "invented",
        ),
        (TOKENS, "/gen_ai/usage/input_tokens", json!(5), "usage"),
    ];
    for (index, pointer, value, rule) in cases {
        let falsify =
            |events: &mut Vec<Value>| *events[index].pointer_mut(pointer).unwrap() = value;
        synced_run(&Desk::new(), LiveCapture::Working, falsify)
            .verify(&[])
            .fails(&format!("capture.{rule}"));
    }
}

#[test]
fn a_call_that_was_never_made_fails_even_without_an_id() {
    let invent = |events: &mut Vec<Value>| {
        let mut call = events[CALL_END].clone();
        set_command(&mut call, |_| "rm -r /tmp/x".to_owned());
        call["gen_ai"] = Value::Null;
        events.push(call);
    };
    synced_run(&Desk::new(), LiveCapture::Working, invent)
        .verify(&[])
        .fails("capture.invented");
}

#[test]
fn a_synced_event_is_known_by_its_place_or_by_its_method() {
    let desk = Desk::new();
    let unmark = |events: &mut Vec<Value>| {
        for event in events {
            event["harness"] = json!({ "name": "claude_code" });
        }
    };
    synced_run(&desk, LiveCapture::Working, unmark)
        .verify(&[])
        .is("PASS");

    let run = desk.run(INSTALL, "backfilled");
    let backfill = true_events(&run);
    run.meta(&[("beacon_commit", "abc1234")])
        .events(|events| _ = events.splice(1..1, backfill));
    run.verify(&[]).is("PASS");
}

#[test]
fn a_beacon_without_the_command_passes_unless_the_scenario_relies_on_it() {
    let desk = Desk::new();
    let verify_without_command = |capture| {
        let run = synced_run(&desk, capture, Vec::clear);
        run.meta(&[("beacon_commit", "0f3a369")])
            .lines("commands.jsonl", |commands| {
                commands[0]["code"] = json!(1);
                commands[0]["stderr"] = json!("Error: unknown flag: --log-path");
            });
        run.verify(&[])
    };

    let verdict = verify_without_command(LiveCapture::Working);
    assert_eq!(verdict.is("PASS").checks("warn"), [""; 0]);
    assert!(text(&verdict.finding("commands.sync")["summary"]).contains("was skipped"));
    verify_without_command(LiveCapture::Removed).is("FAIL");

    desk.write(
        "scenarios/mappings/mine.yaml",
        "- { behaviour: sync-command, is: [present], reason: It can sync. }",
    );
    verify_without_command(LiveCapture::Working).fails("commands.step");
}
