//! Runs of other agents: the shipped p01 under a user install, with Codex, OpenCode, Gemini CLI and
//! Copilot CLI.

use serde_json::{Value, json};

use crate::support::*;

const GEMINI_GAPS: &[&str] = &[
    "gemini-activity-looks-like-a-call",
    "gemini-approval-mode-looks-like-a-question",
    "gemini-cache-reads-are-dropped",
    "gemini-call-is-counted-twice",
    "gemini-calls-are-not-classified",
    "gemini-command-has-no-duration",
    "gemini-command-is-missing",
    "gemini-edit-has-no-file-event",
    "gemini-edit-strategy-looks-like-a-write",
    "gemini-failed-command-looks-successful",
    "gemini-mcp-tool-has-its-prefix",
    "gemini-path-is-missing",
    "gemini-request-looks-like-a-prompt",
    "gemini-second-count-looks-like-usage",
    "gemini-tokens-are-counted-twice",
    "gemini-tool-command-is-the-arguments",
    "input-tokens-include-the-cache",
];

const COPILOT_GAPS: &[&str] = &[
    "copilot-cache-writes-are-dropped",
    "copilot-calls-are-not-classified",
    "copilot-command-is-missing",
    "copilot-failed-command-looks-successful",
    "copilot-mcp-names-empty",
    "copilot-path-is-missing",
    "copilot-prompt-has-a-preamble",
    "copilot-tool-command-is-the-arguments",
    "input-tokens-include-the-cache",
];

/// Whether the event reports the scenario's last shell command, `echo done`.
fn is_last_command(event: &Value) -> bool {
    text(&event["tool"]["command"]).contains("echo done")
}

/// Whether the event reports the user's prompt. Gemini CLI's requests to the model have the same
/// action, but their text starts with the session context.
fn is_user_prompt(event: &Value) -> bool {
    let is_model_request = text(&event["prompt"]["text"]).starts_with("<session_context>");
    action("prompt.submitted")(event) && !is_model_request
}

#[test]
fn each_passes_with_its_own_gaps_and_no_damage_survives() {
    for agent in ["codex", "opencode"] {
        let desk = Desk::new();
        let run = desk.run(agent, "run");
        let verdict = run.verify(&["--strict"]);
        let gaps = verdict.is("PASS").gaps("known_gaps");
        assert!(
            !gaps.is_empty() && gaps.iter().all(|id| id.starts_with(agent)),
            "{gaps:?}"
        );
        desk.call(&["verify", &run.dir, "--mutate", "all"]).exits(0);
    }
}

#[test]
fn gemini_and_copilot_pass_with_exactly_their_gaps() {
    let desk = Desk::new();
    for (fixture, gaps) in [(GEMINI, GEMINI_GAPS), (COPILOT, COPILOT_GAPS)] {
        let verdict = desk.run(fixture, fixture).verify(&["--strict"]);
        assert_eq!(verdict.is("PASS").gaps("known_gaps"), gaps);
        assert_eq!(verdict.code, 0, "{fixture}");
    }
}

#[test]
fn a_lost_call_of_gemini_or_copilot_fails() {
    let desk = Desk::new();
    for fixture in [GEMINI, COPILOT] {
        desk.run(fixture, fixture)
            .events(|events| events.retain(|event| !is_last_command(event)))
            .verify(&[])
            .fails("capture.present");
    }
}

#[test]
fn a_wrong_command_of_gemini_or_copilot_fails() {
    let desk = Desk::new();
    for fixture in [GEMINI, COPILOT] {
        // Known gaps excuse the call's arguments in `tool.command`, but not the wrong arguments.
        desk.run(fixture, &format!("{fixture}-arguments"))
            .each(is_last_command, |event| {
                let arguments = text(&event["tool"]["command"]).replace("echo done", "echo other");
                event["tool"]["command"] = json!(arguments);
            })
            .verify(&[])
            .fails("capture.command");

        // They also excuse a missing `command.command`, but not a wrong one.
        desk.run(fixture, &format!("{fixture}-command"))
            .each(is_last_command, |event| {
                event["command"] = json!({ "command": "echo other" });
            })
            .verify(&[])
            .fails("capture.command");
    }
}

#[test]
fn a_wrong_token_count_of_gemini_or_copilot_fails() {
    let desk = Desk::new();
    // Each agent reports its tokens in several kinds of record, and each kind must be right.
    for (fixture, message) in [
        (GEMINI, "gemini_cli.token.usage"),
        (GEMINI, "gen_ai.client.token.usage"),
        (GEMINI, "llm_call"),
        (COPILOT, "chat claude-sonnet-4.5"),
        (COPILOT, "invoke_agent"),
    ] {
        let reports_input_tokens = |event: &Value| {
            event["message"] == message && event["gen_ai"]["usage"]["input_tokens"].is_number()
        };
        desk.run(fixture, message)
            .each(reports_input_tokens, |event| {
                event["gen_ai"]["usage"]["input_tokens"] = json!(1);
            })
            .verify(&[])
            .fails("capture.usage");
    }
}

#[test]
fn a_lost_prompt_of_gemini_or_copilot_fails() {
    let desk = Desk::new();
    for fixture in [GEMINI, COPILOT] {
        desk.run(fixture, &format!("{fixture}-event"))
            .events(|events| events.retain(|event| !is_user_prompt(event)))
            .verify(&[])
            .fails("capture.present");

        desk.run(fixture, &format!("{fixture}-text"))
            .each(is_user_prompt, |event| {
                event.as_object_mut().unwrap().remove("prompt");
            })
            .verify(&[])
            .fails("capture.prompt");
    }
}

#[test]
fn losing_the_rest_of_what_a_gap_spoils_still_fails() {
    let desk = Desk::new();
    let is_patch =
        |event: &Value| event["tool"]["name"] == "apply_patch" && action("tool.invoked")(event);
    desk.run("codex", "lost")
        .events(|events| events.retain(|event| !is_patch(event)))
        .verify(&[])
        .fails("capture.present");
    desk.run("codex", "bent")
        .each(is_patch, |event| {
            event["tool"]["command"] = json!("another")
        })
        .verify(&[])
        .fails("capture.command");
}

#[test]
fn cached_tokens_that_are_counted_as_input_too_fail() {
    let desk = Desk::new();
    let is_input = |event: &Value| event["gen_ai"]["token"]["type"] == "input";
    let run = desk.run("codex", "run");
    run.each(is_input, |event| {
        event["gen_ai"]["usage"]["input_tokens"] = json!(4314)
    })
    .verify(&[])
    .fails("capture.usage");
}

#[test]
fn a_token_report_may_lack_the_turn_that_a_gap_lost_and_nothing_more() {
    let desk = Desk::new();
    let verdict = desk.run(LOST_TURN, "true").verify(&["--strict"]);
    assert_eq!(
        verdict.is("PASS").gaps("known_gaps"),
        ["opencode-closing-events-are-lost"]
    );
    desk.run(LOST_TURN, "unexcused")
        .verify(&["--no-known-gaps"])
        .fails("commands.report");
    for wrong in ["210", "423"] {
        let tokens = |amount: &str| format!(r#"\"input_tokens\": {amount}"#);
        let run = desk.run(LOST_TURN, wrong);
        run.replace("commands.jsonl", &tokens("211"), &tokens(wrong))
            .verify(&[])
            .fails("commands.report");
    }
}

#[test]
fn the_keys_for_agents_are_valid_and_an_unknown_agent_is_named() {
    let (desk, text) = (Desk::new(), include_str!("agent-keys.yaml"));
    desk.write("scenarios/agents.yaml", text);
    desk.call(&["check"]).exits(0);
    desk.write("scenarios/agents.yaml", text.replace("codex]", "kodex]"));
    desk.call(&["check"])
        .exits(1)
        .says("agents.yaml:3")
        .says("did you mean `codex`?");
}
