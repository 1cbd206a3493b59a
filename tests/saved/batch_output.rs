//! What is printed for many runs: their failures and warnings once each, and a summary.

use serde_json::json;

use crate::support::*;

const SCREEN_HEIGHT: usize = 24;
const SCREEN_WIDTH: usize = 80;

/// Returns how many rows the text takes on a small terminal, where long lines wrap.
fn screen_rows(text: &str) -> usize {
    let rows_of = |line: &str| line.chars().count().max(1).div_ceil(SCREEN_WIDTH);
    text.lines().map(rows_of).sum()
}

/// Copies two fixtures of one batch until there are `count` runs.
fn batch_of(desk: &Desk, count: usize) -> Vec<Run<'_>> {
    let fixtures = [PLAIN, MIXED].into_iter().cycle().take(count);
    let copy = |(number, fixture)| desk.run(fixture, &format!("run-{number}"));
    fixtures.enumerate().map(copy).collect()
}

#[test]
fn passing_runs_are_only_counted_and_so_are_their_gaps() {
    let desk = Desk::new();
    batch_of(&desk, 40);
    let ran = desk.call(&["verify", "runs"]);
    ran.exits(0)
        .says("40 passed (")
        .says(" known gaps)")
        .says("beacon-sandbox gaps")
        .says("beacon-sandbox show 20261225-121241-a65e");
    assert!(screen_rows(&ran.out) <= SCREEN_HEIGHT, "{}", ran.out);
    assert!(!ran.out.contains("mcp-names-empty"), "{}", ran.out);

    desk.call(&["show", "20261225-121241-a65e"])
        .says("mcp-names-empty")
        .says(" events: ");
}

#[test]
fn one_fault_in_forty_runs_is_explained_once_in_two_screens() {
    let desk = Desk::new();
    for run in batch_of(&desk, 40) {
        run.each(has_command, |event| {
            set_command(event, |_| "another command".to_owned())
        });
    }
    let ran = desk.call(&["verify", "runs"]);
    ran.exits(1)
        .says("40 failed")
        .says("another command")
        .says("details: beacon-sandbox show run-");
    assert_eq!(
        ran.out.matches("FAIL capture.command").count(),
        1,
        "{}",
        ran.out
    );
    assert!(screen_rows(&ran.out) <= 2 * SCREEN_HEIGHT, "{}", ran.out);
}

#[test]
fn a_rare_failure_and_a_run_that_cannot_be_read_are_not_lost_among_many() {
    let desk = Desk::new();
    let runs = batch_of(&desk, 12);
    for run in &runs[2..] {
        run.each(has_command, |event| {
            set_command(event, |_| "another command".to_owned())
        });
    }
    runs[0].each(action("prompt.submitted"), |event| {
        event["prompt"]["text"] = json!("another prompt")
    });
    runs[1].write("meta.json", "{");
    desk.call(&["verify", "runs"])
        .exits(1)
        .says("FAIL capture.command")
        .says("FAIL capture.prompt")
        .says("show run-0")
        .says("ERROR run-1");
}

#[test]
fn a_single_scenario_shows_its_events_however_often_it_ran() {
    let desk = Desk::new();
    desk.run(PLAIN, "first");
    desk.call(&["verify", "runs"]).says("command.executed 1");
    desk.run(PLAIN, "second");
    desk.call(&["verify", "runs"]).says("command.executed 1");
}

#[test]
fn a_single_scenario_and_its_shipped_twin_name_each_gap_once() {
    let desk = Desk::new();
    desk.run(MIXED, "own");
    let twin = desk.run(MIXED, "twin");
    twin.meta(&[("scenario", "mixed.shipped")]).replace(
        "scenario.yaml",
        "id: mixed",
        "id: mixed.shipped",
    );
    let ran = desk.call(&["verify", "runs"]);
    ran.exits(0).says("mixed.shipped").says(" events: ");
    assert_eq!(ran.out.matches("GAP  mcp-names-empty").count(), 1);
}

#[test]
fn two_versions_of_an_agent_end_with_what_the_upgrade_changes() {
    let desk = Desk::new();
    desk.run(PLAIN, "older");
    // As text, this version would sort before the older one.
    let newer = desk.run(PLAIN, "newer");
    newer.meta(&[("claude_version", "2.1.1000")]);
    let last_line = || {
        let ran = desk.call(&["verify", "runs"]);
        ran.out.lines().last().unwrap().to_owned()
    };
    assert_eq!(
        last_line(),
        "Upgrading claude 2.1.220 → 2.1.1000: no outcome, known gap or kind of event changes in 1 run"
    );

    newer.events(|events| events.retain(|event| !has_command(event)));
    assert_eq!(
        last_line(),
        "Upgrading claude 2.1.220 → 2.1.1000: no longer passes s02-bash-command"
    );
}

#[test]
fn the_help_starts_with_the_everyday_commands() {
    let help = Desk::new().call(&["--help"]).out;
    let (_, commands) = help.split_once("Everyday commands:\n").unwrap();
    let names = commands
        .lines()
        .map_while(|line| line.split_whitespace().next());
    assert_eq!(
        Vec::from_iter(names),
        ["compare", "run", "doctor", "accept"]
    );
}
