//! How Beacon's programs behaved around the session: whether they lived, ended, and ended well.

use super::case::Case;
use super::findings::Findings;
use super::ledger::Ledger;
use crate::base::text::{excerpt, printable};
use crate::format::scenario::Rule;
use crate::store::meta::{Meta, Observed};

pub fn check(case: &Case<'_>, ledger: &Ledger<'_>, findings: &mut Findings) {
    let meta = case.meta;
    for command in meta.hung() {
        findings
            .fail("beacon.ended", excerpt(&command, 200))
            .why("A command that hangs holds up every job and person that runs it.");
    }
    if meta.conduct.collector_died == Observed::Yes {
        findings
            .fail(
                "beacon.collector_alive",
                "the collector ran when the session began, and not when it ended",
            )
            .why(format!(
                "Whatever {} sent after that was lost.",
                case.evidence.agent_title
            ))
            .notes(
                meta.tap
                    .refused
                    .iter()
                    .map(|address| format!("nothing listened at {address} when it was dialled")),
            )
            .notes(meta.conduct.ci_exec_error.as_deref().map(printable))
            .evidence(case.evidence.stderr.clone());
    }
    exit_code(meta, findings);
    if ledger.is_broken(Rule::Present) {
        explain_loss(meta, findings);
    }
}

fn exit_code(meta: &Meta, findings: &mut Findings) {
    const CHECK: &str = "beacon.exit_code";
    // A failed session's code is passed on. The Go tool leaves on a validation that can fail a good log.
    let is_beacons = meta.session.ok == Observed::Yes && meta.run.format_version.is_some();
    match meta.conduct.ci_exec_rc.filter(|_| is_beacons) {
        None => {}
        Some(0) => findings.pass(CHECK, "`beacon ci exec` exited 0"),
        Some(code) => {
            findings
                .fail(CHECK, format!("`beacon ci exec` ended with exit {code} after a session that succeeded"))
                .why("It would fail every CI job that it wraps. It passes on the agent's exit code, so see what it printed.")
                .notes(meta.conduct.ci_exec_error.as_deref().map(printable));
        }
    }
}

/// The loss is real, and still a FAIL; this says where to look for it.
fn explain_loss(meta: &Meta, findings: &mut Findings) {
    const KILLED_AFTER_MS: u64 = 5000;
    if let Some(ms) = meta.conduct.shutdown_ms.filter(|ms| *ms >= KILLED_AFTER_MS) {
        findings
            .info("beacon.shutdown", format!("`beacon ci exec` ended {:.1} s after the last export", ms as f64 / 1e3))
            .why("It kills a collector that needs over 5 s to flush. On a busy machine, try again with --jobs 1.");
    }
}
