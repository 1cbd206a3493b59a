//! A checkout's scenarios that replace or disable others, or that have a key which we lack.

use serde_json::json;

use crate::scenario_files::OVERRIDE_KEYS;
use crate::support::*;

const S02: &str = "s02-bash-command";
const REASON: &str = "Commands are logged by hooks now.";
const OWN: &str =
    "id: own\nprompt: Hi\nscript: []\nexpect: [{ action: prompt.submitted, why: x }]\n";

/// Returns a desk that is a Beacon checkout with these scenario files, which are named by number.
fn checkout(files: &[&str]) -> Desk {
    let desk = Desk::new();
    desk.write("cli/beacon/go.mod", "");
    for (index, file) in files.iter().enumerate() {
        desk.write(&format!("beacon-sandbox/scenarios/{index}.yaml"), file);
    }
    desk
}

/// Returns the ids that a glob selects, and each skipped one with whether it fails `--strict`.
fn listed(desk: &Desk, glob: &str) -> serde_json::Value {
    let document = desk
        .call(&["list", "--json", "--scenario", glob])
        .exits(0)
        .json();
    let ids: Vec<_> = items(&document["scenarios"])
        .iter()
        .map(|item| &item["id"])
        .collect();
    let skipped: Vec<_> = items(&document["skipped"])
        .iter()
        .map(|item| [&item["scenario"], &item["strict"]])
        .collect();
    json!([ids, skipped])
}

#[test]
fn a_replacement_runs_alone_and_every_report_gives_its_reason() {
    let desk = checkout(&[OVERRIDE_KEYS]);
    assert_eq!(listed(&desk, "s02*"), json!([[S02], []]));
    desk.call(&["list"]).exits(0).says(REASON);

    let file = desk.path("beacon-sandbox/scenarios/0.yaml");
    let run = desk.run(PLAIN, "run");
    run.meta(&[("scenario_file", file.to_str().unwrap())]);
    let saved = run.read("scenario.yaml");
    desk.write(
        "beacon-sandbox/scenarios/0.yaml",
        format!("replaces_shipped: {REASON}\n{saved}"),
    );
    desk.call(&["verify", "runs/run", "--strict", "--markdown", "report.md"])
        .exits(0)
        .says(REASON);
    assert!(
        desk.read("report.md")
            .contains("Commands are logged by hooks now")
    );
    let report = desk.call(&["verify", "runs/run", "--json"]).json();
    assert_eq!(report["summary"]["replaced"], json!({ S02: REASON }));
}

#[test]
fn a_disabled_scenario_is_skipped_with_its_reason_whoever_wrote_it() {
    let weaker = OWN.replace("own", S02);
    let desk = checkout(&[
        "id: own\ndisabled: Not yet.",
        OWN,
        &weaker,
        "id: s02-bash-command\ndisabled: Outdated.",
    ]);
    assert_eq!(
        listed(&desk, "{own,s0[12]}*"),
        json!([["s01-hello"], [["own", false], [S02, false]]])
    );
    desk.call(&["list"])
        .exits(0)
        .says("3.yaml disables it: Outdated.");
    desk.call(&["run", "--scenario", "s02"])
        .exits(1)
        .says("3.yaml disables it: Outdated.");
    desk.call(&["check"]).exits(0).says("Not yet.");
    desk.call(&["check", "beacon-sandbox/scenarios/0.yaml"])
        .exits(0);
    desk.run(PLAIN, "run").verify(&[]).is("PASS");

    let in_its_own_file = checkout(&[&format!("{OWN}disabled: Not yet.\nnew_key: 1")]);
    assert_eq!(
        listed(&in_its_own_file, "{own,s01}*"),
        json!([["s01-hello"], [["own", false]]])
    );
}

#[test]
fn an_override_needs_a_reason_and_something_to_override() {
    for (file, message) in [
        ("id: s01-hello\ndisabled:", ":2: `disabled` gives no reason"),
        ("id: s01-hello\ndisabled: ' '", "gives no reason"),
        ("id: s01-hello\ndisabled: false", "gives no reason"),
        ("id: s01-helo\ndisabled: Old.", "did you mean `s01-hello`?"),
        ("id: s01-hello.shipped\ndisabled: Old.", "replaces_shipped"),
        (
            &OVERRIDE_KEYS.replace(REASON, ""),
            "`replaces_shipped` gives no reason",
        ),
        (
            &OVERRIDE_KEYS.replace(S02, "own"),
            "no shipped scenario is called `own`",
        ),
    ] {
        let desk = checkout(&[file]);
        desk.call(&["check"]).exits(1).says(message);
        desk.call(&["list"]).exits(1).says(message);
    }
}

#[test]
fn a_key_that_we_lack_stops_only_its_own_scenario() {
    for unknown in [
        "new_key: 1",
        "via: [kernel]",
        "before: [{ beacon: a, new_key: 1 }]",
    ] {
        let newer = format!("{OVERRIDE_KEYS}{unknown}");
        let desk = checkout(&[&newer, &format!("{OWN}never_loged: a")]);
        assert_eq!(
            listed(&desk, "{own,s02}*"),
            json!([["s02-bash-command.shipped"], [[S02, true], ["own", true]]])
        );

        let hint = "did you mean `never_logged`?";
        desk.call(&["list"]).exits(0).says(hint);
        desk.call(&["check"]).exits(1).says(hint);
        desk.call(&["run", "--scenario", "own"]).exits(1).says(hint);
        desk.call(&["list", "--scenario", "s02"])
            .exits(1)
            .says("0.yaml:12: unknown");

        let run = desk.run(PLAIN, "run");
        run.verify(&[]).is("PASS");
        let file = desk.path("beacon-sandbox/scenarios/0.yaml");
        run.meta(&[("scenario_file", file.to_str().unwrap())])
            .verify(&[])
            .is("ERROR");
    }
}

#[test]
fn the_vector_probe_is_accepted_and_is_a_warning() {
    let desk = Desk::new();
    let run = desk.run(INSTALL, "run");
    run.replace(
        "scenario.yaml",
        "\ninstall:\n",
        "\ninstall:\n  verify_vector_forwarding: true\n",
    );
    let verdict = run.verify(&[]);
    assert_eq!(verdict.is("PASS").checks("warn"), ["forwarding.probe_ran"]);
}
