//! Judges the *probes* of a scenario that installs Beacon.
//!
//! A probe is an experiment that the runner (which carries out a run) makes after the agent's
//! session: it installs Beacon again, installs a broken collector, or uninstalls. The runner saves
//! what it saw in the run's metadata. A probe that was requested but has no result is a warning.
//!
//! The *collector* is Beacon's server, which receives the agent's telemetry. The *ledger* records
//! the result of each check. It excuses a failure that matches a *known gap*, which is a confirmed
//! fault of Beacon or of the agent.

use std::collections::BTreeSet;

use super::comparison::{NamedCheck, RuleComparison};
use super::install_footprint::{generalize_path, is_systemd_file};
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use super::wording::rule_check_name;
use crate::base::text::{excerpt, pluralize};
use crate::format::record::EvidenceHop;
use crate::format::scenario::mapping::BeaconBehaviour;
use crate::format::scenario::{InstallSettings, JudgeRule};
use crate::store::meta::{InstallProbeResults, ObservedFlag, RunMeta};

/// The most terminal columns of a command's output that a finding shows.
const MAX_OUTPUT_WIDTH: usize = 300;

/// Judges the result of each probe. The scenario's `install` settings say which were requested.
pub fn check(
    install: &InstallSettings,
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    warn_of_late_events(meta, findings);
    if let Some(kind) = &meta.probes.service_kind {
        let summary = format!("Beacon was installed, and its service kind is {kind}");
        findings.pass("install.service", summary);
    }

    check_restart(install, meta, ledger, findings);
    check_rollback(install, meta, ledger, findings);
    check_unprivileged_uninstall(install, meta, ledger, findings);
    warn_of_vector_probe(install, findings);

    if meta.probes.uninstall_ran == ObservedFlag::Yes {
        check_uninstall_exit_code(meta, ledger, findings);
        check_service_removed(meta, ledger, findings);
        check_log_retained(meta, ledger, findings);
        check_status_after_uninstall(meta, ledger, findings);
        check_leftovers(install, meta, ledger, findings);
    } else if install.verify_uninstall {
        warn_of_missing_result("uninstall.probe_ran", "uninstall", None, findings);
    }
}

/// Warns of events that the collector wrote only after the runner had forced it to flush.
fn warn_of_late_events(meta: &RunMeta, findings: &mut FindingCollector) {
    let late_count = meta.conduct.late_events.unwrap_or(0);
    if late_count == 0 {
        return;
    }

    let events = pluralize(late_count as usize, "event");
    let summary = format!("{events} reached the log only after the collector was forced to flush");
    findings.warn("install.flushed_in_time", summary).set_why(
        "The events were not lost, but the collector's own timer may never have written them.",
    );
}

/// Warns if the scenario asks for the Go tool's probe of forwarding by Vector, which we lack.
fn warn_of_vector_probe(install: &InstallSettings, findings: &mut FindingCollector) {
    if install.verify_vector_forwarding {
        findings
            .warn(
                "forwarding.probe_ran",
                "the check that `verify_vector_forwarding` asks for did not run",
            )
            .set_why(
                "beacon-sandbox does not implement this check, so forwarding through Vector was \
                not tested.",
            );
    }
}

/// Returns the start of a command's output, if there is any, as a note for a finding.
fn output_note(output: Option<&String>) -> Option<String> {
    output.map(|output| excerpt(output, MAX_OUTPUT_WIDTH))
}

/// Warns that a probe produced no result. `error` is the reason, if it is known.
fn warn_of_missing_result(
    check_name: &str,
    probe_name: &str,
    error: Option<&String>,
    findings: &mut FindingCollector,
) {
    let summary =
        format!("the scenario asks for the {probe_name} check, but it produced no result");
    findings
        .warn(check_name, summary)
        .add_notes(output_note(error));
}

/// Returns a check with this name. Its rule, which a known gap must name, is `JudgeRule::Probe`.
fn probe_check(name: &str) -> NamedCheck<'_> {
    NamedCheck::new(JudgeRule::Probe, name)
}

/// Checks that installing again replaces the running collector.
fn check_restart(
    install: &InstallSettings,
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = probe_check("reinstall.restarted");
    let probes = &meta.probes;
    let pid_before = probes.reinstall_pid_before.as_deref().unwrap_or("none");
    let pid_after = probes.reinstall_pid_after.as_deref().unwrap_or("none");
    let pids = format!("(pid {pid_before}, then {pid_after})");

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
                    "After an upgrade, the old collector would keep running with its old settings.",
                );
            }
        }
        (None, ObservedFlag::Unknown) if !install.verify_restart_on_reinstall => {}
        (error, _) => warn_of_missing_result(check.name, "restart", error.as_ref(), findings),
    }
}

/// Checks that installing a broken collector fails, and brings the old collector back.
fn check_rollback(
    install: &InstallSettings,
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let probes = &meta.probes;
    let error = probes.rollback_error.as_ref();
    // `rollback_install_rc` is the exit code of the install with the broken collector.
    if error.is_some() || probes.rollback_install_rc.is_none() {
        if error.is_some() || install.verify_rollback_on_failed_reinstall {
            warn_of_missing_result("rollback.probe_ran", "rollback", error, findings);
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
    let Some(left_running) = describe_bad_rollback(probes) else {
        ledger.record_passed_check(check);
        findings.info(
            check.name,
            "after a failed reinstall, exactly one collector was running",
        );
        return;
    };
    let summary = format!("a failed reinstall left {left_running}");
    if let Some(finding) = ledger.fail_check(check, &summary, findings) {
        finding
            .set_why(
                "After a failed reinstall, the old collector must be running again, and no other.",
            )
            .add_notes(output_note(meta.notes.get("rollback_processes")));
    }
}

/// Describes what a rollback left running. Returns `None` if that was the old collector alone.
fn describe_bad_rollback(probes: &InstallProbeResults) -> Option<String> {
    let Some(count) = probes.rollback_collector_count else {
        return Some("an unknown number of collectors".to_owned());
    };
    // The "standin" is the broken collector that the probe tried to install.
    let is_broken_collector_running = probes.rollback_standin_count.is_some_and(|count| count > 0);
    if count != 1 {
        Some(pluralize(count as usize, "collector"))
    } else if is_broken_collector_running {
        Some("the broken collector in place of the old one".to_owned())
    } else if probes.rollback_ready == ObservedFlag::No {
        Some("a collector that accepts no connections".to_owned())
    } else {
        None
    }
}

/// Checks that a user without root cannot remove a system install.
fn check_unprivileged_uninstall(
    install: &InstallSettings,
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
                    .set_why(
                        "A user could believe that Beacon is gone while it still runs, or could \
                        remove what an administrator installed.",
                    )
                    .add_notes(output_note(output));
            }
        }
        ObservedFlag::Unknown if install.verify_unprivileged_uninstall_fails => {
            warn_of_missing_result(check.name, "unprivileged uninstall", output, findings);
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
        finding.add_notes(output_note(meta.probes.uninstall_output.as_ref()));
    }
}

/// Checks that the uninstall removed the service that runs Beacon's collector.
fn check_service_removed(
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = probe_check("uninstall.service_removed");
    let service_query = output_note(meta.probes.uninstall_service_query.as_ref());
    match meta.probes.uninstall_service_gone {
        ObservedFlag::Yes => {
            ledger.record_passed_check(check);
            findings.info(check.name, "the uninstall removed Beacon's service");
        }
        ObservedFlag::No => {
            let label = meta.probes.service_label.as_deref().unwrap_or("in place");
            let summary = format!("the uninstall left the service {label}");
            if let Some(finding) = ledger.fail_check(check, &summary, findings) {
                finding
                    .set_why("Beacon would go on running, or start again at the next boot.")
                    .add_notes(service_query);
            }
        }
        ObservedFlag::Unknown => {
            findings
                .warn(
                    check.name,
                    "it is not known whether the uninstall removed Beacon's service",
                )
                .add_notes(service_query);
        }
    }
}

/// Checks that an uninstall with `--keep-logs` did not delete the log.
fn check_log_retained(
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = probe_check("uninstall.data_retained");
    match meta.probes.uninstall_log_retained {
        ObservedFlag::Yes => {
            ledger.record_passed_check(check);
            findings.info(check.name, "the uninstall kept the log");
        }
        ObservedFlag::No => {
            let summary = "the uninstall deleted the log in spite of --keep-logs";
            if let Some(finding) = ledger.fail_check(check, summary, findings) {
                finding.set_why("The log is the user's audit trail.");
            }
        }
        ObservedFlag::Unknown => {
            findings.warn(
                check.name,
                "it is not known whether the uninstall kept the log",
            );
        }
    }
}

/// Checks that Beacon's `status` command reports no running service after the uninstall.
fn check_status_after_uninstall(
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = probe_check("uninstall.status_agrees");
    match meta.probes.uninstall_status_running {
        ObservedFlag::No => {
            ledger.record_passed_check(check);
            findings.pass(
                check.name,
                "after the uninstall, Beacon's status says that the service is not running",
            );
        }
        // This flag marks a run of the earlier Go tool, which did not make this observation.
        ObservedFlag::Unknown if meta.unrecorded.uninstall_aftermath => {}
        ObservedFlag::Unknown => {
            findings.warn(
                check.name,
                "Beacon's status could not be read after the uninstall",
            );
        }
        ObservedFlag::Yes => {
            let summary = "status says that the service still runs";
            if let Some(finding) = ledger.fail_check(check, summary, findings) {
                finding.set_why("Either the uninstall or the status is wrong.");
            }
        }
    }
}

/// Records a failure for each setting, hook or systemd file that the uninstall left behind, as these
/// go on having an effect. Which other files it leaves is a convention. Warns if nothing searched.
fn check_leftovers(
    install: &InstallSettings,
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let leftovers = &meta.probes.uninstall_leftovers;
    let was_searched = meta.probes.uninstall_leftovers_checked == ObservedFlag::Yes;
    if !was_searched && leftovers.is_empty() {
        // This flag marks a run of the earlier Go tool, which did not make this search.
        if !meta.unrecorded.uninstall_aftermath {
            let summary =
                "the run did not check whether the uninstall left files or settings behind";
            findings.warn(rule_check_name(JudgeRule::Leftovers), summary);
        }
        return;
    }

    let install_mode = install.mode.to_string();
    let mut comparison = RuleComparison::for_named(
        JudgeRule::Leftovers,
        EvidenceHop::DidToLogged,
        "the uninstall",
    );
    // For a gap to match, `did` holds the install mode, and `logged` each thing that was left.
    comparison.did = Some(&install_mode);

    // The ledger reports a gap as fixed only if a matching comparison passed. Record one pass for
    // the search itself, so that it notices when a known leftover is gone.
    ledger.record(true, comparison);
    let mut harmless_files = BTreeSet::new();
    for leftover in leftovers {
        let failure = RuleComparison {
            logged: Some(leftover),
            ..comparison
        };
        match leftover.strip_prefix("file: ") {
            Some(path) if !is_systemd_file(path) && !ledger.would_excuse(&failure) => {
                harmless_files.insert(generalize_path(path));
            }
            _ => {
                ledger.record(false, failure);
            }
        }
    }
    ledger.check_behaviour(
        BeaconBehaviour::FilesAfterUninstall,
        &harmless_files,
        comparison,
    );
}
