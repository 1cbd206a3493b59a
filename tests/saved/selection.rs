//! Choosing scenarios and runs: globs, filters, broken files, subfolders and batches.

use crate::support::*;

fn listed(desk: &Desk, flags: &[&str]) -> String {
    let document = desk.call(&[&["list", "--json"], flags].concat()).json();
    items(&document["scenarios"])
        .iter()
        .map(|scenario| &text(&scenario["id"])[..3])
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn any_glob_may_match_and_every_filter_must() {
    let desk = Desk::new();
    assert_eq!(
        listed(&desk, &["--scenario", "s0[12]*", "--scenario", "m01"]),
        "m01 s01 s02"
    );
    assert_eq!(
        listed(&desk, &["--scenario", "a*", "--filter", "agent:codex"]),
        "a01 a05 a06"
    );
    assert_eq!(
        listed(&desk, &["--filter", "agent:cursor", "--filter", "CLOUD"]),
        "x02"
    );
    assert_eq!(
        listed(&desk, &["--scenario", "i*", "--filter", "via:system"]),
        "i02 i03"
    );
    assert!(listed(&desk, &["--filter", "path:rules"]).contains("t08"));
    desk.call(&["list", "--scenario", "zz*"])
        .exits(1)
        .says("no scenario matches `zz*`");
    desk.call(&["list", "--filter", "via:car"]).exits(2);
}

#[test]
fn a_broken_scenario_stops_only_what_needs_it_and_a_subfolder_is_named() {
    let desk = Desk::new();
    desk.write("scenarios/mine.yaml", "\t: nonsense");
    desk.write("scenarios/later/deep/one.yaml", "");
    desk.run(PLAIN, "run").verify(&[]).is("PASS");
    desk.call(&["run", "--scenario", "mine"])
        .exits(1)
        .says("mine.yaml:1");
    desk.call(&["list", "--scenario", "s01"])
        .says("scenarios/later is ignored")
        .says("mine.yaml has errors, but is not needed");
}

#[test]
fn a_batch_is_exported_as_one_archive_whose_runs_verify() {
    let desk = Desk::new();
    for (fixture, name) in [(PLAIN, "plain"), (MIXED, "mixed")] {
        desk.run(fixture, name).meta(&[("batch", "both")]);
    }
    desk.call(&["export", "latest-batch"])
        .exits(0)
        .says("both.tar.gz");
    desk.call(&["verify", "both.tar.gz"])
        .exits(0)
        .says("2 passed");
    desk.call(&["show", "both.tar.gz/plain"])
        .exits(0)
        .says("s02");
}
