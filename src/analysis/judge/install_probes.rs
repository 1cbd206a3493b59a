//! Judging the probes of an install scenario, from what the runner recorded.

use super::comparison::{ComparisonSubject, NamedCheck, RuleComparison};
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use super::wording::rule_check_name;
use crate::base::text::{excerpt, pluralize};
use crate::format::record::EvidenceHop;
use crate::format::scenario::{InstallSettings, JudgeRule};
use crate::store::meta::{InstallProbeResults, ObservedFlag, RunMeta};

pub fn check(
    install: Option<&InstallSettings>,
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let asked = install.cloned().unwrap_or_default();
    if let Some(late) = meta.conduct.late_events.filter(|late| *late > 0) {
        findings
            .warn(
                "install.flushed_in_time",
                format!("{} reached the log only after a forced flush", pluralize(late as usize, "event")),
            )
            .set_why("They were late, not lost, but nothing shows that the collector's own timer would have written them.");
    }
    if let Some(kind) = &meta.probes.service_kind {
        findings.pass(
            "install.service",
            format!("Beacon installed, with a service of kind {kind}"),
        );
    }
    check_restart(&asked, meta, ledger, findings);
    check_rollback(&asked, meta, ledger, findings);
    check_unprivileged_uninstall(&asked, meta, ledger, findings);
    if meta.probes.uninstall_ran == ObservedFlag::Yes {
        check_uninstall_exit_code(meta, ledger, findings);
        check_service_removed(meta, ledger, findings);
        check_log_retained(meta, ledger, findings);
        check_status_after_uninstall(meta, ledger, findings);
        leftovers(&asked, meta, ledger, findings);
    } else if asked.verify_uninstall {
        not_run("uninstall.probe_ran", "uninstall", None, findings);
    }
}

fn shown(output: Option<&String>) -> Option<String> {
    output.map(|output| excerpt(output, 300))
}

fn not_run(check: &str, probe: &str, cause: Option<&String>, findings: &mut FindingCollector) {
    findings
        .warn(
            check,
            format!("the {probe} probe was asked for and gave no answer"),
        )
        .add_notes(shown(cause));
}

/// Returns the check with this name under the rule that all install probes share.
fn probe_check(name: &str) -> NamedCheck<'_> {
    NamedCheck::new(JudgeRule::Probe, name)
}

/// Checks that installing again replaces the running collector.
fn check_restart(
    asked: &InstallSettings,
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = probe_check("reinstall.restarted");
    let probes = &meta.probes;
    let before = probes.reinstall_pid_before.as_deref().unwrap_or("none");
    let after = probes.reinstall_pid_after.as_deref().unwrap_or("none");
    let pids = format!("(pid {before}, then {after})");

    match (&probes.reinstall_error, probes.reinstall_restarted) {
        (None, ObservedFlag::Yes) => {
            ledger.record_passed_check(check);
            findings.info(
                check.name,
                format!("a reinstall replaced the collector {pids}"),
            );
        }
        (None, ObservedFlag::No) => {
            // A gap matches the text without the pids, which differ from run to run.
            let fault = "a reinstall did not replace the collector";
            let summary = format!("{fault} {pids}");
            if let Some(finding) = ledger.fail_check(check.with_logged(fault), &summary, findings) {
                finding.set_why(
                    "After an upgrade, the old binary and its old settings would go on serving.",
                );
            }
        }
        (None, ObservedFlag::Unknown) if !asked.verify_restart_on_reinstall => {}
        (cause, _) => not_run(check.name, "restart", cause.as_ref(), findings),
    }
}

/// Checks that installing a broken collector fails, and brings the old collector back.
fn check_rollback(
    asked: &InstallSettings,
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let probes = &meta.probes;
    let error = probes.rollback_error.as_ref();
    if error.is_some() || probes.rollback_install_rc.is_none() {
        if error.is_some() || asked.verify_rollback_on_failed_reinstall {
            not_run("rollback.probe_ran", "rollback", error, findings);
        }
        return;
    }

    let install_check = probe_check("rollback.install_failed");
    if probes.rollback_install_rc == Some(0) {
        let summary = "an install whose collector never listens exited 0";
        if let Some(finding) = ledger.fail_check(install_check, summary, findings) {
            finding.set_why("A broken upgrade would be reported as a success.");
        }
        return;
    }
    ledger.record_passed_check(install_check);

    let check = probe_check("rollback.left_one_collector");
    let Some(remains) = wrong_rollback_remains(probes) else {
        ledger.record_passed_check(check);
        findings.info(check.name, "a failed reinstall left one collector");
        return;
    };
    let summary = format!("a failed reinstall left {remains}");
    if let Some(finding) = ledger.fail_check(check, &summary, findings) {
        finding
            .set_why("A rollback must bring back the old collector, and that one alone.")
            .add_notes(shown(meta.notes.get("rollback_processes")));
    }
}

/// Describes what a rollback left running. Returns `None` if that was the old collector alone.
fn wrong_rollback_remains(probes: &InstallProbeResults) -> Option<String> {
    let Some(count) = probes.rollback_collector_count else {
        return Some("an unknown number of collectors".to_owned());
    };
    if count != 1 {
        Some(pluralize(count as usize, "collector"))
    } else if probes.rollback_standin_count.is_some_and(|count| count > 0) {
        Some("the broken collector in place of the old one".to_owned())
    } else if probes.rollback_ready == ObservedFlag::No {
        Some("a collector that accepts no connections".to_owned())
    } else {
        None
    }
}

/// Checks that a user without root cannot remove a system install.
fn check_unprivileged_uninstall(
    asked: &InstallSettings,
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = probe_check("uninstall.unprivileged_refused");
    let output = meta.probes.unprivileged_uninstall_output.as_ref();
    match meta.probes.unprivileged_uninstall_refused {
        ObservedFlag::Yes => {
            ledger.record_passed_check(check);
            findings.info(check.name, "an uninstall without root was refused");
        }
        ObservedFlag::No => {
            let summary = "an uninstall without root was not cleanly refused";
            if let Some(finding) = ledger.fail_check(check, summary, findings) {
                finding
                    .set_why("The user would think Beacon gone while it runs on, or could remove what an administrator installed.")
                    .add_notes(shown(output));
            }
        }
        ObservedFlag::Unknown if asked.verify_unprivileged_uninstall_fails => {
            not_run(check.name, "unprivileged uninstall", output, findings);
        }
        ObservedFlag::Unknown => {}
    }
}

fn check_uninstall_exit_code(
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = probe_check("uninstall.command_succeeded");
    let summary = match meta.probes.uninstall_rc {
        Some(0) => {
            ledger.record_passed_check(check);
            findings.pass(check.name, "the uninstall exited 0");
            return;
        }
        Some(code) => format!("the uninstall ended with exit code {code}"),
        None => "the uninstall ended with no exit code".to_owned(),
    };
    if let Some(finding) = ledger.fail_check(check, &summary, findings) {
        finding.add_notes(shown(meta.probes.uninstall_output.as_ref()));
    }
}

fn check_service_removed(
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = probe_check("uninstall.service_removed");
    let query = shown(meta.probes.uninstall_service_query.as_ref());
    match meta.probes.uninstall_service_gone {
        ObservedFlag::Yes => {
            ledger.record_passed_check(check);
            findings.info(check.name, "the service is gone");
        }
        ObservedFlag::No => {
            let label = meta.probes.service_label.as_deref().unwrap_or("in place");
            let summary = format!("the uninstall left the service {label}");
            if let Some(finding) = ledger.fail_check(check, &summary, findings) {
                finding
                    .set_why("Beacon would go on running, or start again at the next boot.")
                    .add_notes(query);
            }
        }
        ObservedFlag::Unknown => {
            findings
                .warn(check.name, "whether the service is gone was not observed")
                .add_notes(query);
        }
    }
}

fn check_log_retained(
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = probe_check("uninstall.data_retained");
    match meta.probes.uninstall_log_retained {
        ObservedFlag::Yes => {
            ledger.record_passed_check(check);
            findings.info(check.name, "the log was kept");
        }
        ObservedFlag::No => {
            let summary = "the uninstall deleted the log in spite of --keep-logs";
            if let Some(finding) = ledger.fail_check(check, summary, findings) {
                finding.set_why("The log is the user's audit trail.");
            }
        }
        ObservedFlag::Unknown => {
            findings.warn(check.name, "whether the log was kept was not observed");
        }
    }
}

fn check_status_after_uninstall(
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = probe_check("uninstall.status_agrees");
    match meta.probes.uninstall_status_running {
        ObservedFlag::No => {
            ledger.record_passed_check(check);
            findings.pass(check.name, "status says that nothing runs");
        }
        ObservedFlag::Unknown if meta.unrecorded.uninstall_aftermath => {}
        ObservedFlag::Unknown => {
            findings.warn(check.name, "status could not be read after the uninstall");
        }
        ObservedFlag::Yes => {
            let summary = "status says that the service still runs";
            if let Some(finding) = ledger.fail_check(check, summary, findings) {
                finding.set_why("Either the uninstall or the status is wrong.");
            }
        }
    }
}

fn leftovers(
    asked: &InstallSettings,
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    if meta.probes.uninstall_leftovers_checked != ObservedFlag::Yes
        && meta.probes.uninstall_leftovers.is_empty()
    {
        if !meta.unrecorded.uninstall_aftermath {
            findings.warn(
                rule_check_name(JudgeRule::Leftovers),
                "nothing looked for what the uninstall left behind",
            );
        }
        return;
    }
    let mode = asked.mode.to_string();
    let uninstall = RuleComparison {
        did: Some(&mode),
        ..RuleComparison::new(
            JudgeRule::Leftovers,
            EvidenceHop::DidToLogged,
            ComparisonSubject::Named("the uninstall"),
        )
    };
    ledger.record(true, uninstall);
    for leftover in &meta.probes.uninstall_leftovers {
        ledger.record(
            false,
            RuleComparison {
                logged: Some(leftover),
                ..uninstall
            },
        );
    }
}
