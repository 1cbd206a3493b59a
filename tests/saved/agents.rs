//! Runs of other agents: the shipped p01 under a user install, with Codex and with OpenCode.

use serde_json::json;

use crate::support::*;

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
fn losing_the_rest_of_what_a_gap_spoils_still_fails() {
    let desk = Desk::new();
    let is_patch = |event: &serde_json::Value| {
        event["tool"]["name"] == "apply_patch" && action("tool.invoked")(event)
    };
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
    let is_input = |event: &serde_json::Value| event["gen_ai"]["token"]["type"] == "input";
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
