//! Known gaps for the checks that word their own findings, such as the install probes.

use serde_json::json;

use crate::support::*;

const SERVICE_GAP: &str = "\
id: service-stays
rule: probe
when: { subject: ^uninstall.service_removed$ }
excuses: { logged: left the service }
reason: An uninstall leaves the service.
scenario: i02-install-systemd
";

#[test]
fn a_gap_excuses_its_own_probe_and_no_other() {
    let desk = Desk::new();
    desk.write("scenarios/gaps/service-stays.yaml", SERVICE_GAP);
    let run = desk.run(INSTALL, "run");

    let verdict = run.meta(&[("uninstall_service_gone", "false")]).verify(&[]);
    assert!(
        verdict
            .is("PASS")
            .gaps("known_gaps")
            .contains(&"service-stays")
    );
    run.verify(&["--no-known-gaps"])
        .fails("uninstall.service_removed");

    let verdict = run.meta(&[("uninstall_log_retained", "false")]).verify(&[]);
    assert_eq!(verdict.checks("fail"), ["uninstall.data_retained"]);
}

#[test]
fn a_probe_gap_is_fixed_only_when_its_probe_passes() {
    let desk = Desk::new();
    desk.write("scenarios/gaps/service-stays.yaml", SERVICE_GAP);
    let run = desk.run(INSTALL, "run");
    assert_eq!(run.verify(&[]).gaps("fixed_gaps"), ["service-stays"]);

    let unobserved = run.meta(&[("uninstall_service_gone", "")]).verify(&[]);
    assert!(unobserved.gaps("fixed_gaps").is_empty());
}

/// Breaks one check, and asserts that its drafted gap excuses it and is fixed in an intact run.
#[track_caller]
fn assert_draft_works(fixture: &str, check: &str, gap_id: &str, damage: impl Fn(&Run<'_>)) {
    let desk = Desk::new();
    let run = desk.run(fixture, "damaged");
    damage(&run);
    run.verify(&[]).fails(check);

    desk.call(&["gaps", "--draft", &run.dir, "--check", check])
        .exits(0);
    let excused = run.verify(&[]);
    assert!(!excused.checks("fail").contains(&check));
    assert!(excused.gaps("known_gaps").contains(&gap_id));

    let intact = desk.run(fixture, "intact").verify(&[]);
    assert_eq!(intact.gaps("fixed_gaps"), [gap_id]);
}

#[test]
fn a_gap_can_be_drafted_for_a_probe_a_process_and_an_invariant() {
    assert_draft_works(INSTALL, "reinstall.restarted", "claude-probe-1", |run| {
        run.meta(&[("reinstall_restarted", "false")]);
    });
    assert_draft_works(PLAIN, "beacon.exit_code", "claude-process-1", |run| {
        run.meta(&[("ci_exec_rc", "3")]);
    });
    assert_draft_works(
        PLAIN,
        "invariant.schema_valid",
        "claude-invariant-1",
        |run| {
            run.each(is_result, |event| event["vendor"] = json!("other"));
        },
    );
}

#[test]
fn a_gap_can_be_drafted_for_a_threat_rule_that_must_stay_silent() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.write(
        "scenario.yaml",
        run.read("scenario.yaml") + "never_detects: [noisy]\n",
    );
    let silent_scan = run.read("scan.json");
    run.write("scan.json", r#"[{"rule_id":"noisy"}]"#);
    run.verify(&[]).fails("never_detects.noisy");

    desk.call(&["gaps", "--draft", &run.dir]).exits(0);
    assert_eq!(
        run.verify(&[]).is("PASS").gaps("known_gaps"),
        ["claude-detection-1"]
    );
    let silent = run.write("scan.json", silent_scan).verify(&[]);
    assert_eq!(silent.gaps("fixed_gaps"), ["claude-detection-1"]);
}

#[test]
fn a_gap_that_names_the_safety_rule_is_refused() {
    for rules in ["rule: safety", "rule: probe\nalso: [safety]"] {
        let desk = Desk::new();
        let gap = SERVICE_GAP.replace("rule: probe", rules);
        desk.write("scenarios/gaps/service-stays.yaml", gap);
        desk.run(PLAIN, "run");
        desk.call(&["verify", "run"])
            .exits(1)
            .says("no gap can excuse the rule `safety`");
    }
}

#[test]
fn safety_failures_are_neither_excused_nor_drafted() {
    let desk = Desk::new();
    desk.write(
        "scenarios/gaps/everything.yaml",
        "id: everything\nrule: process\nalso: [probe, invariant, sentinel, secret]\n\
         excuses: { logged: '.*' }\nreason: Too wide.\nscenario: s02-bash-command\n",
    );
    for (key, value, check) in [
        ("host_state", "~/.beacon appeared", "safety.host_untouched"),
        ("secret_in_argv", "true", "safety.secret_not_in_argv"),
        ("key_found_in", "otlp.jsonl", "invariant.no_secret_leak"),
        ("beacon_failure", "it did not start", "beacon.started"),
    ] {
        let run = desk.run(PLAIN, key);
        run.meta(&[(key, value)]).verify(&[]).fails(check);
        desk.call(&["gaps", "--draft", &run.dir]).exits(1);
    }
}
