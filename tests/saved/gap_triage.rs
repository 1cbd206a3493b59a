//! `gaps` for a maintainer: the order, the filters, the disabled threat rules and the bug report.

use serde_json::{Value, json};

use crate::support::*;

fn listed(desk: &Desk, flags: &[&str]) -> Vec<Value> {
    let ran = desk.call(&[&["gaps", "--json"], flags].concat());
    items(&ran.exits(0).json()["gaps"]).to_vec()
}

fn listed_ids(desk: &Desk, flags: &[&str]) -> Vec<String> {
    let gaps = listed(desk, flags);
    gaps.iter().map(|gap| text(&gap["id"]).to_owned()).collect()
}

#[test]
fn the_worst_faults_come_first_and_each_has_its_gaps_together() {
    let gaps = listed(&Desk::new(), &[]);
    assert_eq!(gaps[0]["id"], "falcon-gets-secrets");
    assert_eq!(gaps[1]["id"], "splunk-gets-secrets");

    let groups: Vec<&[Value]> = gaps
        .chunk_by(|left, right| left["fault"] == right["fault"])
        .collect();
    let mut faults: Vec<&str> = groups
        .iter()
        .map(|group| text(&group[0]["fault"]))
        .collect();
    faults.sort_unstable();
    faults.dedup();
    assert_eq!(faults.len(), groups.len());
    assert!(groups.len() < gaps.len());

    let mut severities: Vec<&str> = groups
        .iter()
        .map(|group| text(&group[0]["severity"]))
        .collect();
    severities.dedup();
    assert_eq!(severities, ["high", "medium", "low"]);
}

#[test]
fn every_filter_must_match() {
    let desk = Desk::new();
    assert_eq!(
        listed_ids(
            &desk,
            &[
                "--severity",
                "high",
                "--agent",
                "opencode",
                "--filter",
                "MCP-names"
            ]
        ),
        ["opencode-mcp-names-empty"]
    );
    let by_design = listed_ids(&desk, &["--owner", "by_design"]);
    assert!(by_design.contains(&"uninstall-leaves-hooks".to_owned()));
    assert!(!by_design.contains(&"mcp-names-empty".to_owned()));
    desk.call(&["gaps", "--agent", "codx"])
        .exits(1)
        .says("did you mean `codex`?");
}

#[test]
fn a_gap_shows_the_threat_rules_that_it_disables_before_any_run() {
    let gaps = listed(&Desk::new(), &["--filter", "curl-pipe-to-shell"]);
    let ids: Vec<&str> = gaps.iter().map(|gap| text(&gap["id"])).collect();
    assert!(ids.contains(&"gemini-command-is-missing"), "{ids:?}");
    assert!(ids.contains(&"copilot-rules-cannot-fire"), "{ids:?}");
}

#[test]
fn a_bug_report_has_the_values_versions_and_command_of_the_users_own_run() {
    let desk = Desk::new();
    desk.call(&["gaps", "mcp-names-empty"])
        .exits(0)
        .says("not a run on this machine");

    desk.run(MIXED, "run").verify(&[]).is("PASS");
    let ran = desk.call(&["gaps", "mcp-names-empty"]);
    ran.exits(0)
        .says("An MCP call is logged without its server and tool")
        .says("Beacon 0f3a369, claude 2.1.220, collection mode ci")
        .says("\n  logged    -\n")
        .says("run --scenario mixed --agent claude@2.1.220 --via ci --no-known-gaps");
    assert!(!ran.out.contains("not a run on this machine"));

    let report = desk.call(&["gaps", "mcp-names-empty", "--json"]).json();
    let values = &report["occurrence"]["example"]["values"];
    assert!(!text(&values["sent"]).is_empty(), "{report:#}");
    assert_eq!(values["did"], values["sent"]);
}

#[test]
fn a_bug_report_on_an_unknown_or_dropped_gap_is_refused() {
    let desk = Desk::new();
    desk.call(&["gaps", "mcp-names-emty"])
        .exits(1)
        .says("did you mean `mcp-names-empty`?");
    desk.call(&["gaps", "--drop", "mcp-names-empty"]).exits(0);
    desk.call(&["gaps", "mcp-names-empty"])
        .exits(1)
        .says("was dropped");
}

#[test]
fn a_users_text_stays_text_in_a_bug_report() {
    let desk = Desk::new();
    desk.write(
        "scenarios/gaps/mine.yaml",
        "id: mine\nrule: mcp\nexcuses: { logged: ^$ }\n\
         reason: \"<img src=x> @someone \\e[31m\"\nscenario: \"a; touch b\"\n",
    );
    let report = desk.call(&["gaps", "mine"]).exits(0).out.clone();
    for markup in ["<img", "@someone", "\x1b"] {
        assert!(!report.contains(markup), "{report}");
    }
    assert!(report.contains("--scenario 'a; touch b'"), "{report}");
}

#[test]
fn the_sessions_of_rules_count() {
    let desk = Desk::new();
    let session = desk.run(PLAIN, "rules/session");
    let state_and_rules = || {
        let gap = listed(&desk, &["--filter", "approval-has-no-path"]).remove(0);
        (
            gap["state"].clone(),
            items(&gap["disables"]).contains(&json!("my-rule")),
        )
    };
    assert_eq!(state_and_rules(), (json!("not_seen"), false));

    let occurrence =
        json!({ "gap": "approval-has-no-path", "threat_rule": "my-rule", "is_silent": true });
    session.write(
        "fixture-gaps.json",
        json!({ "occurrences": [occurrence] }).to_string(),
    );
    assert_eq!(state_and_rules(), (json!("occurred"), true));
    desk.call(&["gaps", "approval-has-no-path"])
        .says("beacon-sandbox rules my-rule --agent claude@2.1.220");

    session.write(
        "fixture-gaps.json",
        r#"{ "fixed_gaps": ["approval-has-no-path"] }"#,
    );
    assert_eq!(state_and_rules(), (json!("fixed"), false));
}
