//! Each install probe, against a fake Beacon that is broken for it.

use crate::support::{Home, Tested, named_trials, trial};

const USER: &str = "i01";
const SYSTEM: &str = "system";

/// The fault, the scenario, the check that must fail and what it must say.
const FAULTS: [(&str, &str, &str, &str); 15] = [
    ("install-fails", USER, "beacon", "no room for the service"),
    (
        "garbled-status",
        USER,
        "beacon",
        "did not print a valid status",
    ),
    ("wrong-port", USER, "", "127.0.0.1:4999"),
    ("drops-commands", USER, "command.executed", ""),
    ("old-collector-kept", USER, "reinstall.restarted", ""),
    (
        "orphan-after-rollback",
        USER,
        "rollback.left_one_collector",
        "2 collectors",
    ),
    (
        "stand-in-kept",
        USER,
        "rollback.left_one_collector",
        "the broken collector",
    ),
    (
        "failure-reported-as-success",
        USER,
        "rollback.install_failed",
        "",
    ),
    (
        "service-left",
        USER,
        "uninstall.service_removed",
        "still runs",
    ),
    ("log-deleted", USER, "uninstall.data_retained", ""),
    ("file-left", USER, "leftovers", "forgotten.yaml"),
    ("wrong-user", SYSTEM, "token.usage", ""),
    (
        "no-user-found",
        SYSTEM,
        "beacon",
        "did not configure any user",
    ),
    (
        "no-refusal-without-root",
        SYSTEM,
        "uninstall.unprivileged_refused",
        "reported success",
    ),
    (
        "crashes-without-root",
        SYSTEM,
        "uninstall.unprivileged_refused",
        "crashed",
    ),
];

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![
        a_sound_user_install_passes_every_probe,
        a_system_install_without_hooks_fails_for_that_alone,
        a_run_goes_on_after_broken_settings_are_refused_by_name
    ];
    trials.extend(FAULTS.map(|(fault, scenario, check, phrase)| {
        trial(format!("cli::installs::catches::{fault}"), move || {
            let home = with_system_scenario()?;
            home.verdict(scenario, &["--beacon", &home.fake_beacon(fault)])?
                .1
                .is("FAIL", phrase)
                .has("fail", check);
            Ok(())
        })
    }));
    trials
}

fn with_system_scenario() -> Result<Home, crate::support::Skip> {
    let home = Home::ready()?;
    let install = "{ mode: system, service: none, nss_only_user: true, verify_unprivileged_uninstall_fails: true, verify_uninstall: true }";
    home.scenario(
        SYSTEM,
        &format!(
            "install: {install}\nscript: []\nexpect: [{{ action: token.usage, why: OTLP works. }}]"
        ),
    );
    Ok(home)
}

fn a_sound_user_install_passes_every_probe() -> Tested {
    let home = Home::ready()?;
    let (_, verdict) = home.verdict(
        USER,
        &["--beacon", &home.fake_beacon("none"), "--no-known-gaps"],
    )?;
    verdict
        .is_clean()
        .has("info", "reinstall.restarted")
        .has("info", "rollback.left_one_collector")
        .has("info", "uninstall.service_removed");
    Ok(())
}

fn a_system_install_without_hooks_fails_for_that_alone() -> Tested {
    let home = with_system_scenario()?;
    let (_, verdict) = home.verdict(SYSTEM, &["--beacon", &home.fake_beacon("none")])?;
    verdict
        .is("FAIL", "hook")
        .has("info", "uninstall.unprivileged_refused")
        .has("info", "uninstall.service_removed");
    assert!(
        verdict
            .checks("fail")
            .iter()
            .all(|check| check.contains("hook") || *check == "commands.install"),
        "{:#}",
        verdict.0
    );
    Ok(())
}

fn a_run_goes_on_after_broken_settings_are_refused_by_name() -> Tested {
    let home = Home::ready()?;
    let install = "{ mode: user, service: none, settings: { .claude/settings.json: '{ oops' } }";
    let expect = "[{ action: token.usage, why: OTLP works. }]";
    home.scenario(
        "broken",
        &format!("install: {install}\nscript: []\nexpect: {expect}"),
    );

    // The shipped mappings say that such a file is rewritten, so any refusal differs from them.
    for (fault, is_file_named) in [("refuses-clearly", true), ("refuses-vaguely", false)] {
        let (_, verdict) = home.verdict("broken", &["--beacon", &home.fake_beacon(fault)])?;
        verdict.is("FAIL", "refused");
        let mut failed_checks = verdict.checks("fail");
        failed_checks.dedup();
        assert_eq!(failed_checks, ["commands.install"]);
        let text = verdict.0.to_string();
        assert_eq!(text.contains("names the broken file"), !is_file_named);
    }
    Ok(())
}
