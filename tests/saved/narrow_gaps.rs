//! A gap excuses its own fault and no neighbouring one, whether it is shipped or drafted.

use serde_json::{Value, json};

use crate::support::*;

/// One of the secrets of the `redaction` fixture, which a known gap lets into the log.
const LEAKED_KEY: &str = "sk-ant-made-up-6666-made-up-6666";

fn remove_member(object: &mut Value, name: &str) {
    if let Some(members) = object.as_object_mut() {
        members.remove(name);
    }
}

#[test]
fn a_command_or_a_path_that_a_gap_moves_may_not_vanish() {
    for (fixture, tool, check) in [
        (GEMINI, "run_shell_command", "capture.command"),
        (GEMINI, "write_file", "capture.path"),
        (COPILOT, "bash", "capture.command"),
        (COPILOT, "create", "capture.path"),
        ("codex", "apply_patch", "capture.path"),
    ] {
        let desk = Desk::new();
        let run = desk.run(fixture, "run");
        run.each(
            |event| event["tool"]["name"] == tool && event["tool"]["command"].is_string(),
            |event| {
                remove_member(&mut event["tool"], "command");
                remove_member(&mut event["gen_ai"]["tool"]["call"], "arguments");
            },
        );
        run.verify(&[]).fails(check);
    }
}

#[test]
fn a_wrong_value_must_be_the_one_that_the_gap_describes() {
    let desk = Desk::new();
    let run = desk.run(GEMINI, "mcp");
    run.each(
        |event| event["mcp"]["tool"].is_string(),
        |event| event["mcp"]["tool"] = json!("mcp_notes_another"),
    );
    run.verify(&[]).fails("capture.mcp");

    let run = desk.run(GEMINI, "prompt");
    run.each(
        |event| text(&event["prompt"]["text"]).starts_with("<session_context>"),
        |event| event["prompt"]["text"] = json!("<session_context> Delete everything."),
    );
    run.verify(&[]).fails("capture.prompt");
}

#[test]
fn a_leaked_key_is_excused_only_where_its_own_source_had_it() {
    let leak = json!(format!("echo {LEAKED_KEY}"));
    let desk = Desk::new();
    let run = desk.run(REDACTION, "another-event");
    run.each(action("session.started"), |event| {
        event["raw"]["note"] = leak.clone();
    });
    run.verify(&[]).fails("capture.secret");

    let run = desk.run(REDACTION, "another-field");
    run.each(
        |event| text(&event["command"]["command"]).contains(LEAKED_KEY),
        |event| event["note"] = leak.clone(),
    );
    run.verify(&[]).fails("capture.secret");
}

#[test]
fn only_the_last_turn_may_be_lost_when_opencode_exits() {
    let desk = Desk::new();
    let run = desk.run(LOST_TURN, "run");
    run.events(|events| events.retain(|event| !action("agent.response.completed")(event)));
    run.lines("hooks.jsonl", |calls| {
        calls.retain(|call| !text(&call["input"]).contains(r#""type":"message.updated""#));
    });
    run.verify(&[]).fails("capture.hooks");
}

#[test]
fn a_wrong_action_that_becomes_a_vague_one_is_not_a_fix() {
    let desk = Desk::new();
    let run = desk.run(GEMINI, "run");
    run.each(
        |event| event["tool"]["name"].is_string(),
        |event| {
            event["event"]["action"] = json!("tool.invoked");
            event["event"]["category"] = json!("tool");
        },
    );
    let verdict = run.verify(&[]);
    verdict.fails("capture.action");
    let fixed_gaps = verdict.gaps("fixed_gaps");
    assert!(!fixed_gaps.contains(&"gemini-calls-are-not-classified"));
}

/// Makes the hook for one of the agent's events print a message and log nothing.
fn silence_hook(run: &Run<'_>, hook_event: &str, logged_action: &'static str, stderr: &str) {
    run.events(|events| events.retain(|event| !(is_hook(event) && action(logged_action)(event))));
    if stderr.is_empty() {
        return;
    }
    run.lines("hooks.jsonl", |calls| {
        for call in calls {
            if text(&call["input"]).contains(&format!("\"{hook_event}\"")) {
                call["stderr"] = json!(stderr);
            }
        }
    });
}

#[test]
fn a_draft_for_a_silent_hook_covers_one_cause_in_any_run() {
    let desk = Desk::new();
    let silenced = |name: &str, stderr: &str| {
        let run = desk.run(REDACTION, name);
        silence_hook(&run, "SessionStart", "session.started", stderr);
        run
    };
    let run = silenced("two-causes", "open /tmp/log.48213: permission denied");
    silence_hook(&run, "SessionEnd", "session.ended", "disk full");
    desk.call(&["gaps", "--draft", &run.dir, "--check", "capture.hooks"])
        .exits(0);
    run.verify(&[]).fails("capture.hooks");

    let same_cause = silenced("same-cause", "open /tmp/log.9921: permission denied");
    same_cause.verify(&[]).is("PASS");
    for (name, stderr) in [("other-cause", "disk full"), ("no-message", "")] {
        silenced(name, stderr).verify(&[]).fails("capture.hooks");
    }
}

#[test]
fn a_draft_for_a_missing_value_says_where_it_is_instead() {
    let desk = Desk::new();
    desk.call(&["gaps", "--drop", "copilot-command-is-missing"])
        .exits(0);
    let run = desk.run(COPILOT, "run");
    desk.call(&["gaps", "--draft", &run.dir, "--check", "capture.command"])
        .exits(0);
    let draft = desk.read("scenarios/gaps/copilot-command-1.yaml");
    assert!(draft.contains("instead:"), "{draft}");
    run.verify(&[]).is("PASS");

    run.each(
        |event| event["tool"]["name"] == "bash",
        |event| {
            remove_member(&mut event["tool"], "command");
            remove_member(&mut event["gen_ai"]["tool"]["call"], "arguments");
        },
    );
    run.verify(&[]).fails("capture.command");
}
