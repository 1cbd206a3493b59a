//! `gaps`: listing them, keeping them in a repository, and dropping those that are fixed.

use serde_json::json;

use crate::support::*;

fn state_of(desk: &Desk, id: &str) -> String {
    let listed = desk.call(&["gaps", "--json"]).json();
    items(&listed["gaps"])
        .iter()
        .find(|gap| gap["id"] == id)
        .map_or("absent", |gap| text(&gap["state"]))
        .to_owned()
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
        desk.call(&["gaps", "--drop-fixed"])
            .exits(1)
            .says("no run of your last build");

        name_mcp_calls(&run);
        assert_eq!(
            [
                run.verify(&[]).code,
                run.verify(&["--fail-on-fixed-gaps"]).code
            ],
            [0, 1]
        );
        desk.call(&["gaps", "--fail-on-fixed-gaps"]).exits(1);
        desk.call(&["gaps", "--drop-fixed"])
            .exits(0)
            .says("dropped mcp-names-empty");
        desk.call(&["gaps", "--write"]).exits(0);
        assert_eq!(
            [
                state_of(&desk, "mcp-names-empty"),
                state_of(&desk, "long-command-cut")
            ],
            ["dropped", "occurred"]
        );
        desk.run(MIXED, "again").verify(&[]).fails("capture.mcp");
    }
}

#[test]
fn a_drafted_gap_excuses_its_finding_and_no_other_and_keeps_the_shipped_ones() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    let mislabel = |name: &'static str| {
        run.each(
            |event| event["message"] == "claude_code.api_request",
            move |event| event["model"] = json!(name),
        )
    };
    mislabel("it's \"other\" (model)")
        .verify(&[])
        .fails("capture.field");
    desk.call(&["gaps", "--draft", &run.dir, "--check", "capture.mcp"])
        .exits(1)
        .says("name one of capture.field");
    desk.call(&["gaps", "--draft", &run.dir])
        .exits(0)
        .says("claude-field-1.yaml");
    let verdict = run.verify(&[]);
    assert!(
        ["claude-field-1", "mcp-names-empty"]
            .iter()
            .all(|id| verdict.is("PASS").gaps("known_gaps").contains(id))
    );
    mislabel("a third").verify(&[]).fails("capture.field");
}

#[test]
fn dropping_an_unknown_gap_changes_nothing() {
    let desk = Desk::new();
    desk.call(&["gaps", "--drop", "mcp-names-emty"])
        .exits(1)
        .says("did you mean `mcp-names-empty`?");
    assert!(!desk.path("scenarios").exists());
}

fn shipped_gap_path(id: &str) -> std::path::PathBuf {
    format!("{}/scenarios/gaps/{id}.yaml", env!("CARGO_MANIFEST_DIR")).into()
}

/// Copies shipped gaps into the user's folder, as `gaps --write` did in format 1.
fn copy_shipped(desk: &Desk, ids: &[&str]) {
    for id in ids {
        desk.write(
            &format!("scenarios/gaps/{id}.yaml"),
            std::fs::read(shipped_gap_path(id)).unwrap(),
        );
    }
}

fn dropped_gaps(desk: &Desk) -> Vec<String> {
    let listed = desk.call(&["gaps", "--json"]).json();
    let dropped = items(&listed["gaps"])
        .iter()
        .filter(|gap| gap["state"] == "dropped");
    dropped.map(|gap| text(&gap["id"]).to_owned()).collect()
}

#[test]
fn an_empty_folder_a_few_copies_or_a_deleted_copy_drop_nothing() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    std::fs::create_dir_all(desk.path("scenarios/gaps")).unwrap();
    run.verify(&[]).is("PASS");
    copy_shipped(&desk, &["hook-duplicates"]);
    assert_eq!(desk.call(&["verify", "run"]).exits(0).err, "");
    copy_shipped(&desk, &["long-command-cut"]);
    desk.call(&["verify", "run"])
        .exits(0)
        .says("replaces 2 shipped gaps, and the others still apply");

    desk.call(&["gaps", "--write"]).exits(0);
    std::fs::remove_file(desk.path("scenarios/gaps/mcp-names-empty.yaml")).unwrap();
    assert_eq!(desk.call(&["verify", "run"]).exits(0).err, "");
}

#[test]
fn what_was_deleted_from_a_folder_in_format_1_stays_dropped() {
    let (first_release, later) = include_str!("../../src/format/scenario/gaps_of_format_1.txt")
        .split_once("\n\n")
        .unwrap();
    for shipped in [
        first_release.to_owned(),
        format!("{first_release}\n{later}"),
    ] {
        let desk = Desk::new();
        let run = desk.run(MIXED, "run");
        let kept: Vec<&str> = shipped
            .lines()
            .filter(|id| !id.starts_with('#') && *id != "mcp-names-empty")
            .filter(|id| shipped_gap_path(id).exists())
            .collect();
        copy_shipped(&desk, &kept);
        desk.call(&["verify", "run"])
            .exits(1)
            .says("with 1 gap missing");
        assert_eq!(dropped_gaps(&desk), ["mcp-names-empty"]);

        desk.call(&["gaps", "--drop", "hook-duplicates"]).exits(0);
        assert!(
            desk.read("scenarios/gaps/fixed.txt")
                .contains("\nmcp-names-empty\n")
        );
        desk.call(&["gaps", "--write"]).exits(0);
        assert_eq!(dropped_gaps(&desk), ["hook-duplicates", "mcp-names-empty"]);
        run.verify(&[]).fails("capture.mcp");
    }
}
