//! How Beacon's programs behaved around the session: whether they lived, ended, and ended well.

use super::context::JudgeContext;
use super::findings::FindingCollector;
use super::ledger::ComparisonLedger;
use crate::base::text::{excerpt, printable};
use crate::format::scenario::JudgeRule;
use crate::store::meta::{ObservedFlag, RunMeta};

pub fn check(
    case: &JudgeContext<'_>,
    ledger: &ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let meta = case.meta;
    for command in meta.hang_messages() {
        findings
            .fail("beacon.ended", excerpt(&command, 200))
            .set_why("A command that hangs holds up every job and person that runs it.");
    }
    if meta.conduct.collector_died == ObservedFlag::Yes {
        findings
            .fail(
                "beacon.collector_alive",
                "the collector ran when the session began, and not when it ended",
            )
            .set_why(format!(
                "Whatever {} sent after that was lost.",
                case.evidence.agent_title
            ))
            .add_notes(
                meta.tap
                    .refused
                    .iter()
                    .map(|address| format!("nothing listened at {address} when it was dialled")),
            )
            .add_notes(meta.conduct.ci_exec_error.as_deref().map(printable))
            .add_evidence(case.evidence.stderr_tail.clone());
    }
    exit_code(meta, findings);
    if ledger.has_rule_failed(JudgeRule::Present) {
        explain_loss(meta, findings);
    }
}

fn exit_code(meta: &RunMeta, findings: &mut FindingCollector) {
    const CHECK: &str = "beacon.exit_code";
    // A failed session's code is passed on. The Go tool leaves on a validation that can fail a good log.
    let is_beacons = meta.session.ok == ObservedFlag::Yes && meta.run.format_version.is_some();
    match meta.conduct.ci_exec_rc.filter(|_| is_beacons) {
        None => {}
        Some(0) => findings.pass(CHECK, "`beacon ci exec` exited 0"),
        Some(code) => {
            findings
                .fail(CHECK, format!("`beacon ci exec` ended with exit {code} after a session that succeeded"))
                .set_why("It would fail every CI job that it wraps. It passes on the agent's exit code, so see what it printed.")
                .add_notes(meta.conduct.ci_exec_error.as_deref().map(printable));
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
