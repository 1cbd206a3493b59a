//! Judging the probes of an install scenario, from what the runner recorded.

use super::comparison::{ComparisonSubject, RuleComparison};
use super::findings::FindingCollector;
use super::ledger::ComparisonLedger;
use super::wording::rule_check_name;
use crate::base::text::{excerpt, pluralize};
use crate::format::record::EvidenceHop;
use crate::format::scenario::{InstallSettings, JudgeRule};
use crate::store::meta::{ObservedFlag, RunMeta};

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
    restart(&asked, meta, findings);
    rollback(&asked, meta, findings);
    unprivileged(&asked, meta, findings);
    if meta.probes.uninstall_ran == ObservedFlag::Yes {
        uninstall(meta, findings);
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

fn restart(asked: &InstallSettings, meta: &RunMeta, findings: &mut FindingCollector) {
    const CHECK: &str = "reinstall.restarted";
    let [before, after] = [
        &meta.probes.reinstall_pid_before,
        &meta.probes.reinstall_pid_after,
    ]
    .map(|pid| pid.as_deref().unwrap_or("none"));
    match (
        &meta.probes.reinstall_error,
        meta.probes.reinstall_restarted,
    ) {
        (None, ObservedFlag::Yes) => {
            _ = findings.info(
                CHECK,
                format!("a reinstall replaced the collector (pid {before}, then {after})"),
            )
        }
        (None, ObservedFlag::No) => {
            findings
                .fail(
                    CHECK,
                    format!(
                        "a reinstall did not replace the collector (pid {before}, then {after})"
                    ),
                )
                .set_why(
                    "After an upgrade, the old binary and its old settings would go on serving.",
                );
        }
        (None, ObservedFlag::Unknown) if !asked.verify_restart_on_reinstall => {}
        (cause, _) => not_run(CHECK, "restart", cause.as_ref(), findings),
    }
}

fn rollback(asked: &InstallSettings, meta: &RunMeta, findings: &mut FindingCollector) {
    const CHECK: &str = "rollback.left_one_collector";
    let wrong = match (
        &meta.probes.rollback_error,
        meta.probes.rollback_install_rc,
        meta.probes.rollback_collector_count,
    ) {
        (None, None, _) if !asked.verify_rollback_on_failed_reinstall => return,
        (cause @ Some(_), ..) | (cause, None, _) => {
            return not_run("rollback.probe_ran", "rollback", cause.as_ref(), findings);
        }
        (None, Some(0), _) => {
            findings
                .fail(
                    "rollback.install_failed",
                    "an install whose collector never listens exited 0",
                )
                .set_why("A broken upgrade would be reported as a success.");
            return;
        }
        (None, _, None) => "an unknown number of collectors".to_owned(),
        (None, _, Some(left)) if left != 1 => pluralize(left as usize, "collector"),
        _ if meta
            .probes
            .rollback_standin_count
            .is_some_and(|left| left > 0) =>
        {
            "the broken collector in place of the old one".to_owned()
        }
        _ if meta.probes.rollback_ready == ObservedFlag::No => {
            "a collector that accepts no connections".to_owned()
        }
        _ => {
            findings.info(CHECK, "a failed reinstall left one collector");
            return;
        }
    };
    findings
        .fail(CHECK, format!("a failed reinstall left {wrong}"))
        .set_why("A rollback must bring back the old collector, and that one alone.")
        .add_notes(shown(meta.notes.get("rollback_processes")));
}

fn unprivileged(asked: &InstallSettings, meta: &RunMeta, findings: &mut FindingCollector) {
    const CHECK: &str = "uninstall.unprivileged_refused";
    let output = meta.probes.unprivileged_uninstall_output.as_ref();
    match meta.probes.unprivileged_uninstall_refused {
        ObservedFlag::Yes => {
            findings.info(CHECK, "an uninstall without root was refused");
        }
        ObservedFlag::No => {
            findings
                .fail(CHECK, "an uninstall without root was not cleanly refused")
                .set_why("The user would think Beacon gone while it runs on, or could remove what an administrator installed.")
                .add_notes(shown(output));
        }
        ObservedFlag::Unknown if asked.verify_unprivileged_uninstall_fails => {
            not_run(CHECK, "unprivileged uninstall", output, findings)
        }
        ObservedFlag::Unknown => {}
    }
}

fn uninstall(meta: &RunMeta, findings: &mut FindingCollector) {
    if meta.probes.uninstall_rc == Some(0) {
        findings.pass("uninstall.command_succeeded", "the uninstall exited 0");
    } else {
        let code = meta
            .probes
            .uninstall_rc
            .map_or("no exit code".to_owned(), |code| {
                format!("exit code {code}")
            });
        findings
            .fail(
                "uninstall.command_succeeded",
                format!("the uninstall ended with {code}"),
            )
            .add_notes(shown(meta.probes.uninstall_output.as_ref()));
    }

    const REMOVED: &str = "uninstall.service_removed";
    let query = shown(meta.probes.uninstall_service_query.as_ref());
    match meta.probes.uninstall_service_gone {
        ObservedFlag::Yes => findings.info(REMOVED, "the service is gone"),
        ObservedFlag::No => findings
            .fail(
                REMOVED,
                format!(
                    "the uninstall left the service {}",
                    meta.probes.service_label.as_deref().unwrap_or("in place")
                ),
            )
            .set_why("Beacon would go on running, or start again at the next boot.")
            .add_notes(query),
        ObservedFlag::Unknown => findings
            .warn(REMOVED, "whether the service is gone was not observed")
            .add_notes(query),
    };

    const RETAINED: &str = "uninstall.data_retained";
    match meta.probes.uninstall_log_retained {
        ObservedFlag::Yes => findings.info(RETAINED, "the log was kept"),
        ObservedFlag::No => findings
            .fail(
                RETAINED,
                "the uninstall deleted the log in spite of --keep-logs",
            )
            .set_why("The log is the user's audit trail."),
        ObservedFlag::Unknown => {
            findings.warn(RETAINED, "whether the log was kept was not observed")
        }
    };

    const STATUS: &str = "uninstall.status_agrees";
    let go_tool_saw_running = meta
        .probes
        .uninstall_status
        .as_ref()
        .is_some_and(|status| status.contains("\"running\":true"));
    match meta.probes.uninstall_status_running {
        ObservedFlag::No => findings.pass(STATUS, "status says that nothing runs"),
        ObservedFlag::Unknown if !go_tool_saw_running && meta.run.format_version.is_none() => {}
        ObservedFlag::Unknown if !go_tool_saw_running => {
            _ = findings.warn(STATUS, "status could not be read after the uninstall")
        }
        _ => {
            findings
                .fail(STATUS, "status says that the service still runs")
                .set_why("Either the uninstall or the status is wrong.");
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
        if meta.run.format_version.is_some() {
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
