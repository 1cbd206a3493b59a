//! Checks how Beacon's processes behaved around the agent's session: they left a log, no command
//! hung, the collector (Beacon's telemetry server) kept running, and `beacon ci exec`, which wraps
//! the agent, exited 0.
//!
//! The *ledger* records the result of each check. It excuses a failure that matches a *known gap*,
//! which is a confirmed fault of Beacon or of the agent.

use super::comparison::NamedCheck;
use super::context::JudgeContext;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use crate::base::text::{excerpt, printable};
use crate::format::scenario::JudgeRule;
use crate::store::LOG;
use crate::store::meta::{ObservedFlag, RunMeta};

/// The name of the check that the collector outlived the session.
pub const COLLECTOR_ALIVE_CHECK: &str = "beacon.collector_alive";
/// The name of the check that the run has a log.
pub const LOG_EXISTS_CHECK: &str = "beacon.log_exists";

/// How long `beacon ci exec` lets its collector flush before it kills the collector.
const COLLECTOR_KILL_TIMEOUT_MS: u64 = 5000;

/// Runs the checks on Beacon's processes. Call this after the log has been compared with what was
/// sent, because it adds a likely cause if events were lost.
pub fn check(
    context: &JudgeContext<'_>,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    check_log_exists(context, ledger, findings);
    check_commands_ended(context, ledger, findings);
    check_collector_alive(context, ledger, findings);
    check_exit_code(context.meta, ledger, findings);
    if ledger.has_rule_failed(JudgeRule::Present) {
        report_slow_shutdown(context.meta, findings);
    }
}

/// Fails a run that reached its end and has no log.
fn check_log_exists(
    context: &JudgeContext<'_>,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    if context.evidence.log.is_some() {
        return;
    }
    // The rule is `Safety` so that no known gap can excuse this failure.
    let check = NamedCheck::new(JudgeRule::Safety, LOG_EXISTS_CHECK);
    let summary = format!("there is no log: the run has no {LOG}");
    if let Some(finding) = ledger.fail_check(check, &summary, findings) {
        finding
            .set_why("Beacon wrote no log where the run looked for one, or the file was removed from the saved run.")
            .add_notes(context.meta.conduct.ci_exec_error.as_deref().map(printable));
    }
}

/// Fails for each `beacon` command that did not end within its time limit.
fn check_commands_ended(
    context: &JudgeContext<'_>,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = NamedCheck::new(JudgeRule::Process, "beacon.ended");
    let hang_messages = &context.meta.conduct.hung;
    // A recorded pass would mark a known hang as fixed. A replay (which only resends an earlier
    // run's telemetry) leaves out most of Beacon's commands, so it cannot show that.
    if hang_messages.is_empty() && !context.is_replay() {
        ledger.record_passed_check(check);
    }
    for message in hang_messages {
        if let Some(finding) = ledger.fail_check(check, &excerpt(message, 200), findings) {
            finding.set_why(
                "A Beacon command that hangs blocks the CI job or the person that runs it.",
            );
        }
    }
}

/// Checks that the collector that ran when the session began was still running when it ended.
fn check_collector_alive(
    context: &JudgeContext<'_>,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = NamedCheck::new(JudgeRule::Process, COLLECTOR_ALIVE_CHECK);
    let meta = context.meta;
    match meta.conduct.collector_died {
        ObservedFlag::Unknown => return,
        ObservedFlag::No => {
            ledger.record_passed_check(check);
            return;
        }
        ObservedFlag::Yes => {}
    }

    let summary = "the collector ran when the session began, and not when it ended";
    let Some(finding) = ledger.fail_check(check, summary, findings) else {
        return;
    };
    let agent = context.evidence.agent_display_name;
    finding.set_why(format!("Whatever {agent} sent after that was lost."));
    for address in &meta.tap.refused {
        finding.add_notes([format!(
            "a connection to {address} failed, because nothing was listening there"
        )]);
    }
    finding
        .add_notes(meta.conduct.ci_exec_error.as_deref().map(printable))
        .add_evidence(context.evidence.stderr_tail.clone());
}

/// Checks that `beacon ci exec` exited 0, if it was used and the agent's session succeeded.
fn check_exit_code(
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    // `beacon ci exec` passes on the exit code of a failed session, which is not Beacon's fault.
    // `unrecorded.beacon_exit_code` marks a run of the earlier Go tool, in which `ci exec` could
    // fail even though the log was good.
    if meta.session.ok != ObservedFlag::Yes || meta.unrecorded.beacon_exit_code {
        return;
    }

    let check = NamedCheck::new(JudgeRule::Process, "beacon.exit_code");
    // `ci_exec_rc` is the exit code of `beacon ci exec`, or `None` if the run recorded none.
    match meta.conduct.ci_exec_rc {
        None => {}
        Some(0) => {
            ledger.record_passed_check(check);
            findings.pass(check.name, "`beacon ci exec` exited 0");
        }
        Some(code) => {
            let summary =
                format!("`beacon ci exec` ended with exit {code} after a session that succeeded");
            if let Some(finding) = ledger.fail_check(check, &summary, findings) {
                finding
                    .set_why(
                        "This would fail every CI job that uses it. It should pass on the \
                        agent's exit code; see what it printed.",
                    )
                    .add_notes(meta.conduct.ci_exec_error.as_deref().map(printable));
            }
        }
    }
}

/// `beacon ci exec` kills a collector that is slow to flush, which loses events. Adds a note if the
/// shutdown took long enough for that to have happened. The lost events still fail the run; the
/// note only says where to look for the cause.
fn report_slow_shutdown(meta: &RunMeta, findings: &mut FindingCollector) {
    let Some(shutdown_ms) = meta.conduct.shutdown_ms else {
        return;
    };
    if shutdown_ms < COLLECTOR_KILL_TIMEOUT_MS {
        return;
    }

    let seconds = shutdown_ms as f64 / 1e3;
    let summary =
        format!("`beacon ci exec` took {seconds:.1} s to end after the agent's last telemetry");
    findings.info("beacon.shutdown", summary).set_why(
        "It kills a collector that takes over 5 s to flush, which can lose events. On a busy \
            machine, try again with --jobs 1.",
    );
}
