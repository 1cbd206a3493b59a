//! How Beacon's programs behaved around the session: whether they lived, ended, and ended well.

use super::comparison::NamedCheck;
use super::context::JudgeContext;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use crate::base::text::{excerpt, printable};
use crate::format::scenario::JudgeRule;
use crate::store::meta::{ObservedFlag, RunMeta};

pub fn check(
    context: &JudgeContext<'_>,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    check_commands_ended(context, ledger, findings);
    check_collector_alive(context, ledger, findings);
    check_exit_code(context.meta, ledger, findings);
    if ledger.has_rule_failed(JudgeRule::Present) {
        explain_loss(context.meta, findings);
    }
}

fn check_commands_ended(
    context: &JudgeContext<'_>,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = NamedCheck::new(JudgeRule::Process, "beacon.ended");
    let hang_messages = &context.meta.conduct.hung;
    // A replay leaves out most of Beacon's commands, so it cannot show that a hang is fixed.
    if hang_messages.is_empty() && !context.is_replay() {
        ledger.record_passed_check(check);
    }
    for message in hang_messages {
        if let Some(finding) = ledger.fail_check(check, &excerpt(message, 200), findings) {
            finding.set_why("A command that hangs holds up every job and person that runs it.");
        }
    }
}

fn check_collector_alive(
    context: &JudgeContext<'_>,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = NamedCheck::new(JudgeRule::Process, "beacon.collector_alive");
    let meta = context.meta;
    match meta.conduct.collector_died {
        ObservedFlag::Unknown => return,
        ObservedFlag::No => return ledger.record_passed_check(check),
        ObservedFlag::Yes => {}
    }

    let summary = "the collector ran when the session began, and not when it ended";
    let Some(finding) = ledger.fail_check(check, summary, findings) else {
        return;
    };
    let agent = context.evidence.agent_title;
    finding.set_why(format!("Whatever {agent} sent after that was lost."));
    for address in &meta.tap.refused {
        finding.add_notes([format!("nothing listened at {address} when it was dialled")]);
    }
    finding
        .add_notes(meta.conduct.ci_exec_error.as_deref().map(printable))
        .add_evidence(context.evidence.stderr_tail.clone());
}

fn check_exit_code(
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    // `beacon ci exec` passes on the exit code of a failed session, which is not Beacon's fault.
    if meta.session.ok != ObservedFlag::Yes || meta.unrecorded.beacon_exit_code {
        return;
    }

    let check = NamedCheck::new(JudgeRule::Process, "beacon.exit_code");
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
                    .set_why("It would fail every CI job that it wraps. It passes on the agent's exit code, so see what it printed.")
                    .add_notes(meta.conduct.ci_exec_error.as_deref().map(printable));
            }
        }
    }
}

/// The loss is real, and still a FAIL; this says where to look for it.
fn explain_loss(meta: &RunMeta, findings: &mut FindingCollector) {
    const KILLED_AFTER_MS: u64 = 5000;
    if let Some(ms) = meta.conduct.shutdown_ms.filter(|ms| *ms >= KILLED_AFTER_MS) {
        findings
            .info("beacon.shutdown", format!("`beacon ci exec` ended {:.1} s after the last export", ms as f64 / 1e3))
            .set_why("It kills a collector that needs over 5 s to flush. On a busy machine, try again with --jobs 1.");
    }
}
