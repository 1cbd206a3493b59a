//! Working on a change without leaving the dashboard, in a repository whose commands build the fake Beacon.

use super::pty::Terminal;
use crate::support::repository::{CONFIG, FAULT, Repository};
use crate::support::{Home, Tested, named_trials, slow};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![
        a_gap_is_fixed_and_dropped_on_a_small_screen,
        a_stale_build_and_another_terminals_run_show_without_a_key,
        a_copy_of_a_stand_in_has_its_payloads,
        a_broken_gap_file_stops_both_fronts_from_running,
    ];
    trials.extend(slow(named_trials![
        a_gap_is_fixed_and_dropped_on_a_large_screen
    ]));
    trials
}

fn a_gap_is_fixed_and_dropped_on_a_small_screen() -> Tested {
    fix_a_gap(80, 24)
}

fn a_gap_is_fixed_and_dropped_on_a_large_screen() -> Tested {
    fix_a_gap(160, 45)
}

fn fix_a_gap(columns: u16, rows: u16) -> Tested {
    let home = Repository::new()?.0;
    home.write(CONFIG, "");
    home.write(FAULT, "drops-mcp-names");
    let mut terminal =
        Terminal::dashboard(&home, &["--agent", "claude", "--via", "ci"], columns, rows);
    terminal
        .see("not ready")
        .press("/p01\r")
        .see("▌p01")
        .press("w")
        .see("Which command builds the collector?");
    terminal
        .press("\x15sh ./build.sh\r")
        .see("GAP  mcp-names-empty")
        .until("the round's end", is_idle);
    assert!(
        std::fs::read_to_string(home.path(CONFIG))
            .expect("a config")
            .contains("sh ./build.sh")
    );

    home.write(FAULT, "");
    terminal.see("nothing was run");
    home.write(FAULT, "none");
    terminal
        .see("FIXED mcp-names-empty")
        .until("the round's end", is_idle)
        .press("f")
        .see("mcp-names-empty")
        .see("Drop 2 known gaps?");
    terminal
        .press("y")
        .see("Dropped")
        .until("a round", |screen| !is_idle(screen))
        .until("its end", is_idle);
    terminal
        .press("M")
        .see("Copied")
        .see("beacon-sandbox passed")
        .press("\r");

    home.write(FAULT, "drops-mcp-names");
    terminal.see("FAIL capture.mcp").see("logged");
    Ok(())
}

fn is_idle(screen: &vt100::Screen) -> bool {
    !screen.contents().contains("cancel all")
}

fn a_stale_build_and_another_terminals_run_show_without_a_key() -> Tested {
    let home = Repository::new()?.0;
    let mut terminal = Terminal::dashboard(&home, &[], 160, 45);
    terminal
        .see("▌s01-hello")
        .see("is missing")
        .press("\r")
        .see("PASS s01-hello")
        .see("Doctor ready");
    home.write("work/cli/beacon/new.go", "package main\n");
    terminal.see("stale").press("2").see("1 run");
    home.run(&["run", "--scenario", "s02", "--beacon", "reference"])
        .expect(0, &[]);
    terminal.see("2 runs");
    Ok(())
}

fn a_copy_of_a_stand_in_has_its_payloads() -> Tested {
    let home = Home::new().with("EDITOR", "true");
    let mut terminal = Terminal::dashboard(&home, &[], 160, 45);
    terminal
        .see("▌s01-hello")
        .press("/x01\r")
        .see("▌x01")
        .press("e")
        .see("now replaces");
    assert!(
        home.path("work/scenarios/payloads/cursor-session.jsonl")
            .is_file()
    );
    home.run(&["check", "scenarios"]).expect(0, &["1 scenario"]);
    Ok(())
}

fn a_broken_gap_file_stops_both_fronts_from_running() -> Tested {
    let home = Home::ready()?;
    let gap_file = home.write(
        "work/scenarios/gaps/mine.yaml",
        "id: mine\nrule: no-such-rule\n",
    );
    home.run(&["run", "--scenario", "s01"])
        .expect(1, &["mine.yaml"]);

    let mut terminal = Terminal::dashboard(&home, &[], 160, 45);
    terminal
        .see("mine")
        .press("/s01\r")
        .see("▌s01-hello")
        .press("\r");
    terminal.see("Cannot run").see("mine.yaml");
    let saved_runs = home.run(&["runs", "--json"]).json();
    assert_eq!(saved_runs["runs"], serde_json::json!([]));

    std::fs::remove_file(gap_file).expect("the gap file");
    terminal
        .press("\r")
        .see("▌s01-hello")
        .press("\r")
        .see("PASS s01-hello");
    Ok(())
}
