//! Judging the probes of an install scenario, from what the runner recorded.

use super::comparison::{Comparison, Subject};
use super::findings::Findings;
use super::ledger::Ledger;
use super::wording::rule_check;
use crate::base::text::{count, excerpt};
use crate::format::record::Hop;
use crate::format::scenario::{Install, Rule};
use crate::store::meta::{Meta, Observed};

pub fn check(
    install: Option<&Install>,
    meta: &Meta,
    ledger: &mut Ledger<'_>,
    findings: &mut Findings,
) {
    let asked = install.cloned().unwrap_or_default();
    if let Some(late) = meta.conduct.late_events.filter(|late| *late > 0) {
        findings
            .warn(
                "install.flushed_in_time",
                format!("{} reached the log only after a forced flush", count(late as usize, "event")),
            )
            .why("They were late, not lost, but nothing shows that the collector's own timer would have written them.");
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
    if meta.probes.uninstall_ran == Observed::Yes {
        uninstall(meta, findings);
        leftovers(&asked, meta, ledger, findings);
    } else if asked.verify_uninstall {
        not_run("uninstall.probe_ran", "uninstall", None, findings);
    }
}

fn shown(output: Option<&String>) -> Option<String> {
    output.map(|output| excerpt(output, 300))
}

fn not_run(check: &str, probe: &str, cause: Option<&String>, findings: &mut Findings) {
    findings
        .warn(
            check,
            format!("the {probe} probe was asked for and gave no answer"),
        )
        .notes(shown(cause));
}

fn restart(asked: &Install, meta: &Meta, findings: &mut Findings) {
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
        (None, Observed::Yes) => {
            _ = findings.info(
                CHECK,
                format!("a reinstall replaced the collector (pid {before}, then {after})"),
            )
        }
        (None, Observed::No) => {
            findings
                .fail(
                    CHECK,
                    format!(
                        "a reinstall did not replace the collector (pid {before}, then {after})"
                    ),
                )
                .why("After an upgrade, the old binary and its old settings would go on serving.");
        }
        (None, Observed::Unknown) if !asked.verify_restart_on_reinstall => {}
        (cause, _) => not_run(CHECK, "restart", cause.as_ref(), findings),
    }
}

fn rollback(asked: &Install, meta: &Meta, findings: &mut Findings) {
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
                .why("A broken upgrade would be reported as a success.");
            return;
        }
        (None, _, None) => "an unknown number of collectors".to_owned(),
        (None, _, Some(left)) if left != 1 => count(left as usize, "collector"),
        _ if meta
            .probes
            .rollback_standin_count
            .is_some_and(|left| left > 0) =>
        {
            "the broken collector in place of the old one".to_owned()
        }
        _ if meta.probes.rollback_ready == Observed::No => {
            "a collector that accepts no connections".to_owned()
        }
        _ => {
            findings.info(CHECK, "a failed reinstall left one collector");
            return;
        }
    };
    findings
        .fail(CHECK, format!("a failed reinstall left {wrong}"))
        .why("A rollback must bring back the old collector, and that one alone.")
        .notes(shown(meta.notes.get("rollback_processes")));
}

fn unprivileged(asked: &Install, meta: &Meta, findings: &mut Findings) {
    const CHECK: &str = "uninstall.unprivileged_refused";
    let output = meta.probes.unprivileged_uninstall_output.as_ref();
    match meta.probes.unprivileged_uninstall_refused {
        Observed::Yes => {
            findings.info(CHECK, "an uninstall without root was refused");
        }
        Observed::No => {
            findings
                .fail(CHECK, "an uninstall without root was not cleanly refused")
                .why("The user would think Beacon gone while it runs on, or could remove what an administrator installed.")
                .notes(shown(output));
        }
        Observed::Unknown if asked.verify_unprivileged_uninstall_fails => {
            not_run(CHECK, "unprivileged uninstall", output, findings)
        }
        Observed::Unknown => {}
    }
}

fn uninstall(meta: &Meta, findings: &mut Findings) {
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
            .notes(shown(meta.probes.uninstall_output.as_ref()));
    }

    const REMOVED: &str = "uninstall.service_removed";
    let query = shown(meta.probes.uninstall_service_query.as_ref());
    match meta.probes.uninstall_service_gone {
        Observed::Yes => findings.info(REMOVED, "the service is gone"),
        Observed::No => findings
            .fail(
                REMOVED,
                format!(
                    "the uninstall left the service {}",
                    meta.probes.service_label.as_deref().unwrap_or("in place")
                ),
            )
            .why("Beacon would go on running, or start again at the next boot.")
            .notes(query),
        Observed::Unknown => findings
            .warn(REMOVED, "whether the service is gone was not observed")
            .notes(query),
    };

    const RETAINED: &str = "uninstall.data_retained";
    match meta.probes.uninstall_log_retained {
        Observed::Yes => findings.info(RETAINED, "the log was kept"),
        Observed::No => findings
            .fail(
                RETAINED,
                "the uninstall deleted the log in spite of --keep-logs",
            )
            .why("The log is the user's audit trail."),
        Observed::Unknown => findings.warn(RETAINED, "whether the log was kept was not observed"),
    };

    const STATUS: &str = "uninstall.status_agrees";
    let go_tool_saw_running = meta
        .probes
        .uninstall_status
        .as_ref()
        .is_some_and(|status| status.contains("\"running\":true"));
    match meta.probes.uninstall_status_running {
        Observed::No => findings.pass(STATUS, "status says that nothing runs"),
        Observed::Unknown if !go_tool_saw_running && meta.run.format_version.is_none() => {}
        Observed::Unknown if !go_tool_saw_running => {
            _ = findings.warn(STATUS, "status could not be read after the uninstall")
        }
        _ => {
            findings
                .fail(STATUS, "status says that the service still runs")
                .why("Either the uninstall or the status is wrong.");
        }
    }
}

fn leftovers(asked: &Install, meta: &Meta, ledger: &mut Ledger<'_>, findings: &mut Findings) {
    if meta.probes.uninstall_leftovers_checked != Observed::Yes
        && meta.probes.uninstall_leftovers.is_empty()
    {
        if meta.run.format_version.is_some() {
            findings.warn(
                rule_check(Rule::Leftovers),
                "nothing looked for what the uninstall left behind",
            );
        }
        return;
    }
    let mode = asked.mode.to_string();
    let uninstall = Comparison {
        did: Some(&mode),
        ..Comparison::new(
            Rule::Leftovers,
            Hop::DidToLogged,
            Subject::Named("the uninstall"),
        )
    };
    ledger.record(true, uninstall);
    for leftover in &meta.probes.uninstall_leftovers {
        ledger.record(
            false,
            Comparison {
                logged: Some(leftover),
                ..uninstall
            },
        );
    }
}
