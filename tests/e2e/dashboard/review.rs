//! Reviewing a change and triaging gaps without leaving the dashboard, with the fake Beacon.

use super::pty::Terminal;
use crate::support::repository::{FAULT, Repository};
use crate::support::{Home, Tested, named_trials, slow};

const FIXED_LIST: &str = "work/beacon-sandbox/scenarios/gaps/fixed.txt";
const ACCEPTED_FIELDS: &str = "work/beacon-sandbox/scenarios/mappings/accepted-fields.yaml";

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![the_worst_gaps_come_first_and_one_is_copied_as_a_bug_report,];
    trials.extend(slow(named_trials![
        a_fix_is_reviewed_and_its_gap_dropped_and_restored,
        a_new_field_is_accepted_and_fails_when_a_later_save_breaks_it,
    ]));
    trials
}

fn read(home: &Home, path: &str) -> Option<String> {
    std::fs::read_to_string(home.path(path)).ok()
}

fn a_fix_is_reviewed_and_its_gap_dropped_and_restored() -> Tested {
    let repository = Repository::new()?;
    repository.commit("drops-mcp-names", "Lose the names");
    repository.git(&["branch", "--force", "main"]);
    let home = &repository.0;
    home.write(FAULT, "none");

    let mut terminal = Terminal::dashboard(home, &[], 80, 24);
    terminal.see("▌s01").press("/p01\r").see("▌p01").press("V");
    terminal.see(" session ");
    terminal.see("No regressions").see("gap can be dropped");
    terminal
        .press("\r")
        .see("The whole event")
        .see("mcp.server");
    terminal.press("y").see("Copied").see("## No regressions");
    terminal
        .press("\rf")
        .see("Drop 1 known gap?")
        .press("y")
        .see("Dropped 1 gap");
    let dropped = read(home, FIXED_LIST).expect("a list of fixed gaps");

    home.write(FIXED_LIST, format!("{dropped}# mine\n"));
    terminal
        .press("u")
        .see("Undo?")
        .press("y")
        .see("Cannot undo");
    assert!(read(home, FIXED_LIST).is_some_and(|text| text.ends_with("# mine\n")));

    home.write(FIXED_LIST, dropped);
    terminal
        .press("\ru")
        .see("Undo?")
        .press("y")
        .see("Undid dropping");
    assert!(!home.path("work/beacon-sandbox").exists());
    Ok(())
}

fn a_new_field_is_accepted_and_fails_when_a_later_save_breaks_it() -> Tested {
    let repository = Repository::new()?;
    let home = &repository.0;
    // With the fault `label-X`, the fake logs X in a new field.
    let last_fault = "    if FAULT == \"never-exits\":\n";
    let label_fault = "    if FAULT.startswith(\"label-\"):\n        \
        log.write_text(log.read_text().replace('\"hostname\":', f'\"label\":\"{FAULT[6:]}\",\"hostname\":'))\n";
    let fake = read(home, "@FAULT@/beacon").expect("the fake Beacon");
    home.write(
        "@FAULT@/beacon",
        fake.replace(last_fault, &format!("{label_fault}{last_fault}")),
    );
    home.write(FAULT, "label-laptop");

    let mut terminal = Terminal::dashboard(home, &[], 160, 45);
    terminal.see("▌s01").press("/s02\r").see("▌s02").press("8w");
    terminal.see(" session ");
    terminal.see("endpoint.label is new").see("not accepted");
    terminal
        .press("a")
        .see("This writes the mappings below")
        .see("is: laptop");
    assert_eq!(read(home, ACCEPTED_FIELDS), None);
    terminal.press("y").see("Comparing again");
    terminal.until("the change as accepted", |screen| {
        let text = screen.contents();
        text.contains("  accepted") && text.contains("copy report")
    });
    assert!(read(home, ACCEPTED_FIELDS).is_some_and(|text| text.contains("endpoint.label")));

    home.write(FAULT, "");
    terminal.see("The comparison could not be made");
    home.write(FAULT, "label-server");
    terminal.see("FAIL: breaks a mapping").see("\"server\"");
    // Without the field, the two builds log the same, and the runs fail all the same.
    home.write(FAULT, "none");
    terminal
        .see("no behaviour changed")
        .see("Runs that fail because");
    Ok(())
}

fn the_worst_gaps_come_first_and_one_is_copied_as_a_bug_report() -> Tested {
    let home = Home::new();
    let mut terminal = Terminal::dashboard(&home, &[], 80, 24);
    terminal.see("▌s01").press("7").see("▌high");
    terminal
        .press("/mcp-names-empty\r")
        .see("╭ mcp-names-empty");
    terminal.press("y").see("Copied").see("## mcp-names-empty");
    Ok(())
}
