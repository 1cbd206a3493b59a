//! A saved conversation, with the calls of its hooks.

use serde_json::{Value, json};

use crate::support::*;

/// Whether a line of `hooks.jsonl` is a call of this hook.
fn hook(name: &'static str) -> impl Fn(&Value) -> bool {
    move |call| text(&call["input"]).contains(&format!(r#""hook_event_name":"{name}""#))
}

fn hop_of<'a>(verdict: &'a Verdict, check: &str) -> &'a str {
    text(&verdict.fails(check)["hop"])
}

#[test]
fn it_passes_and_shows_the_time_that_hooks_add() {
    let verdict = Desk::new().run(CONVERSATION, "run").verify(&["--strict"]);
    assert_eq!(verdict.is("PASS").code, 0);
    assert!(
        verdict
            .gaps("known_gaps")
            .contains(&"interrupted-call-has-no-hook")
    );
    assert!(text(&verdict.finding("hook.time")["summary"]).contains("ms to a tool call"));
}

#[test]
fn a_missing_hook_event_is_blamed_on_the_hook_only_if_the_hook_was_called() {
    let desk = Desk::new();
    for (name, logged) in [
        ("Stop", "tool.completed"),
        ("PermissionRequest", "approval.requested"),
        ("SessionEnd", "session.ended"),
    ] {
        let run = desk.run(CONVERSATION, name);
        run.events(|events| events.retain(|event| !action(logged)(event)));
        assert_eq!(hop_of(&run.verify(&[]), "capture.hooks"), "sent_to_logged");
        run.lines("hooks.jsonl", |calls| {
            calls.retain(|call| !hook(name)(call))
        });
        assert_eq!(hop_of(&run.verify(&[]), "capture.hooks"), "did_to_sent");
    }
}

#[test]
fn a_bent_command_is_blamed_on_whoever_bent_it() {
    let desk = Desk::new();
    let run = desk.run(CONVERSATION, "run");
    let is_removal =
        |event: &Value| is_hook(event) && event["command"]["command"] == "rm precious.txt";
    run.each(is_removal, |event| {
        set_command(event, |_| "rm other.txt".into())
    });
    assert_eq!(
        hop_of(&run.verify(&[]), "capture.command"),
        "sent_to_logged"
    );
    run.replace("hooks.jsonl", "rm precious.txt", "rm other.txt");
    assert_eq!(hop_of(&run.verify(&[]), "capture.command"), "did_to_sent");
}

#[test]
fn a_redacted_event_that_fits_two_calls_leaves_each_its_own() {
    let desk = Desk::new();
    desk.run(REDACTION, "whole")
        .verify(&["--strict"])
        .is("PASS");
    for command in ["true [REDACTED]", "true sk-ant-made-up-6666-made-up-6666"] {
        let is_its_end = |event: &Value| {
            is_hook(event)
                && action("command.executed")(event)
                && event["command"]["command"] == command
        };
        let lost = desk.run(REDACTION, "lost");
        lost.events(|events| events.retain(|event| !is_its_end(event)))
            .verify(&[])
            .fails("capture.hooks");
        let repeated = desk.run(REDACTION, "repeated");
        repeated.events(|events| {
            let at = events.iter().position(is_its_end).unwrap();
            events.insert(at, events[at].clone());
        });
        repeated.verify(&[]).fails("capture.once");
    }
}

#[test]
fn a_secret_that_only_a_hook_got_inside_json_does_not_show_that_gap_fixed() {
    let desk = Desk::new();
    let run = desk.run(REDACTION, "run");
    let (plain, quoted) = (
        "password=made-up-prompt-1111",
        r#"TOKEN=\"made-up-prompt-1111\""#,
    );
    run.replace("scenario.yaml", "  - made-up-quoted-5555\n", "");
    run.lines("hooks.jsonl", |calls| {
        calls
            .iter_mut()
            .for_each(|call| call["input"] = json!(text(&call["input"]).replace(plain, quoted)));
    });
    assert!(
        !run.verify(&[])
            .gaps("fixed_gaps")
            .contains(&"secret-survives-quoted-token")
    );
}

#[test]
fn a_hook_that_is_installed_twice_is_no_excuse_for_two_events() {
    let desk = Desk::new();
    let run = desk.run(CONVERSATION, "run");
    let repeat_first = |lines: &mut Vec<Value>, which: &dyn Fn(&Value) -> bool| {
        let at = lines.iter().position(which).unwrap();
        lines.insert(at, lines[at].clone());
    };
    run.lines("hooks.jsonl", |calls| {
        repeat_first(calls, &hook("PreToolUse"))
    });
    run.events(|events| repeat_first(events, &action("tool.invoked")));
    assert_eq!(hop_of(&run.verify(&[]), "capture.once"), "did_to_sent");
}

#[test]
fn a_hook_that_interferes_or_is_cut_off_fails_though_it_logged() {
    let desk = Desk::new();
    let decides =
        |word| json!(json!({ "hookSpecificOutput": { "permissionDecision": word } }).to_string());
    let cases = [
        ("PreToolUse", "stdout", decides("deny"), "hook.block"),
        ("PreToolUse", "stdout", decides("allow"), "hook.block"),
        (
            "UserPromptSubmit",
            "stdout",
            json!("debug: here"),
            "hook.block",
        ),
        (
            "Stop",
            "stdout",
            json!(r#"{"continue":false}"#),
            "hook.block",
        ),
        ("SessionEnd", "code", json!(2), "hook.crash"),
        ("SessionEnd", "ms", Value::Null, "hook.hang"),
    ];
    for (name, key, value, check) in cases {
        let run = desk.run(CONVERSATION, "run");
        run.lines("hooks.jsonl", |calls| {
            calls.iter_mut().rfind(|call| hook(name)(call)).unwrap()[key] = value
        });
        assert_eq!(run.verify(&[]).checks("fail"), [check], "{name} {key}");
    }
}

#[test]
fn a_users_answer_must_be_sent_and_logged_as_theirs() {
    let desk = Desk::new();
    let run = desk.run(CONVERSATION, "run");
    run.replace(
        "runtime.jsonl",
        r#""reason":"user_reject""#,
        r#""reason":"config""#,
    );
    assert_eq!(
        hop_of(&run.verify(&[]), "capture.decision"),
        "sent_to_logged"
    );
    run.replace("runtime.jsonl", "user_reject", "config")
        .replace("otlp.jsonl", "user_reject", "config");
    assert_eq!(hop_of(&run.verify(&[]), "capture.decision"), "did_to_sent");
}

#[test]
fn an_action_that_a_hook_and_the_collector_both_log_counts_once() {
    let desk = Desk::new();
    let run = desk.run(CONVERSATION, "run");
    let verdict = |counts: &str| {
        run.expecting(&format!("[{{action: mcp.tool_invoked, {counts}, why: x}}]"))
            .verify(&[])
    };
    verdict("max_count: 1").is("PASS");
    verdict("min_count: 2").fails("expect[0].mcp.tool_invoked");
}

#[test]
fn a_diff_must_have_every_line_that_was_written() {
    let desk = Desk::new();
    let run = desk.run(CONVERSATION, "run");
    let verdict = run
        .replace("runtime.jsonl", r"+# Two lines.\n", "")
        .verify(&[]);
    assert!(items(&verdict.fails("capture.field")["fields"]).contains(&json!("file.diff")));
}

#[test]
fn what_the_user_had_no_chance_to_do_is_never_a_pass() {
    let desk = Desk::new();
    desk.run(CONVERSATION, "run")
        .meta(&[("unplayed", "never asked the user")])
        .verify(&[])
        .is("INCONCLUSIVE");
    desk.run(CONVERSATION, "lost")
        .remove("hooks.jsonl")
        .verify(&[])
        .is("ERROR");
}

#[test]
fn a_draft_has_the_users_part_and_portable_steps() {
    let desk = Desk::new();
    desk.run(CONVERSATION, "run");
    desk.call(&["new", "again", "--from", "run"]).exits(0);
    desk.call(&["check", "scenarios/again.yaml"]).exits(0);
    let draft = desk.read("scenarios/again.yaml");
    let steps = [
        "- think: A plan comes first.\n",
        "- shell: rm precious.txt\n  answer: deny\n",
        "- api_error: 500\n",
        "- compact: true\n",
        "    server: notes\n",
        "  interrupt_when: \"{{workdir}}/started\"\n- user: Go on in the background.\n",
        "  background: true\n",
        "- resume: Finish.\n",
        "    old: one\n",
    ];
    steps
        .iter()
        .for_each(|step| assert!(draft.contains(step), "no {step:?} in:\n{draft}"));
}
