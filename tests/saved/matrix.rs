//! `matrix`: the shipped results, and when a cell may say "captured".

use serde_json::Value;

use crate::support::*;

/// Returns the cell for Claude Code under `beacon ci exec`.
fn cell(desk: &Desk, capability: &str) -> Value {
    let matrix = desk.call(&["matrix", "--json"]).exits(0).json();
    let is_wanted = |cell: &&Value| {
        cell["agent"] == "claude" && cell["via"] == "ci" && cell["capability"] == capability
    };
    items(&matrix["cells"])
        .iter()
        .find(is_wanted)
        .unwrap()
        .clone()
}

/// Saves a passing run under the id of another scenario.
fn add_run_of(desk: &Desk, scenario: &str) {
    let run = desk.run(PLAIN, scenario);
    run.verify(&[]).is("PASS");
    let id = |id: &str| format!("\"scenario\": \"{id}\"");
    run.replace("verdict.json", &id("s02-bash-command"), &id(scenario));
}

#[test]
fn without_runs_it_shows_the_shipped_results_as_such() {
    let desk = Desk::new();
    desk.call(&["matrix"])
        .exits(0)
        .says("Shipped results for Beacon 0f3a369, not your build")
        .says("claude 2.1.220")
        .says("captured*");
    let prompt = cell(&desk, "prompt");
    assert_eq!(prompt["status"], "not_tested");
    assert_eq!(prompt["shipped"]["status"], "captured");
}

#[test]
fn a_cell_is_captured_only_once_every_scenario_that_tests_it_has_run() {
    let desk = Desk::new();
    add_run_of(&desk, "s02-bash-command");
    assert_eq!(cell(&desk, "command")["status"], "incomplete");
    desk.call(&["matrix"])
        .says("not run yet; the shipped result is \"partly\"");

    for scenario in items(&cell(&desk, "command")["scenarios_not_run"]) {
        add_run_of(&desk, text(scenario));
    }
    assert_eq!(cell(&desk, "command")["status"], "captured");

    // Nothing says what a new scenario tests until it has run.
    desk.call(&["new", "my-test"]).exits(0);
    assert_eq!(cell(&desk, "command")["status"], "incomplete");
}

#[test]
fn only_the_version_that_was_tested_last_counts_and_is_named() {
    let desk = Desk::new();
    desk.run(MIXED, "older").verify(&[]);
    let newer = desk.run(PLAIN, "newer");
    newer.meta(&[("claude_version", "2.1.300")]).verify(&[]);
    desk.call(&["matrix"])
        .says("from 1 run")
        .says("claude 2.1.300");
    assert_eq!(cell(&desk, "mcp")["status"], "not_tested");
}
