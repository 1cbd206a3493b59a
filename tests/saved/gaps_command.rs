//! `gaps`: listing them, keeping them in a repository, and dropping those that are fixed.

use serde_json::json;

use crate::support::*;

fn state_of(desk: &Desk, id: &str) -> String {
    let listed = desk.call(&["gaps", "--json"]).json();
    items(&listed["gaps"]).iter().find(|gap| gap["id"] == id).map_or("absent", |gap| text(&gap["state"])).to_owned()
}

#[test]
fn a_fixed_gap_that_is_dropped_fails_when_it_comes_back() {
    for has_copies in [false, true] {
        let desk = Desk::new();
        assert_eq!(state_of(&desk, "mcp-names-empty"), "not_seen");
        if has_copies {
            desk.call(&["gaps", "--write"]).exits(0);
        }
        let run = desk.run(MIXED, "run");
        run.verify(&["--fail-on-fixed-gaps"]).is("PASS");
        assert_eq!(state_of(&desk, "mcp-names-empty"), "occurred");
        desk.call(&["gaps", "--drop-fixed"]).exits(1).says("no run of your last build");

        name_mcp_calls(&run);
        assert_eq!([run.verify(&[]).code, run.verify(&["--fail-on-fixed-gaps"]).code], [0, 1]);
        desk.call(&["gaps", "--fail-on-fixed-gaps"]).exits(1);
        desk.call(&["gaps", "--drop-fixed"]).exits(0).says("dropped mcp-names-empty");
        desk.call(&["gaps", "--write"]).exits(0);
        assert_eq!([state_of(&desk, "mcp-names-empty"), state_of(&desk, "long-command-cut")], ["dropped", "occurred"]);
        desk.run(MIXED, "again").verify(&[]).fails("capture.mcp");
    }
}

#[test]
fn a_drafted_gap_excuses_its_finding_and_no_other_and_keeps_the_shipped_ones() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    let mislabel = |name: &'static str| {
        run.each(|event| event["message"] == "claude_code.api_request", move |event| event["model"] = json!(name))
    };
    mislabel("it's \"other\" (model)").verify(&[]).fails("capture.field");
    desk.call(&["gaps", "--draft", &run.dir, "--check", "capture.mcp"]).exits(1).says("name one of capture.field");
    desk.call(&["gaps", "--draft", &run.dir]).exits(0).says("claude-field-1.yaml");
    let verdict = run.verify(&[]);
    assert!(["claude-field-1", "mcp-names-empty"].iter().all(|id| verdict.is("PASS").gaps("known_gaps").contains(id)));
    mislabel("a third").verify(&[]).fails("capture.field");
}

#[test]
fn dropping_an_unknown_gap_changes_nothing() {
    let desk = Desk::new();
    desk.call(&["gaps", "--drop", "mcp-names-emty"]).exits(1).says("did you mean `mcp-names-empty`?");
    assert!(!desk.path("scenarios").exists());
}
