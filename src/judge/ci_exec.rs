//! How `beacon ci exec` ended.

use super::findings::Findings;
use super::ledger;
use crate::scenario::Rule;
use crate::store::meta::{Meta, Observed};
use crate::text::printable;

/// It reads the findings of the capture rules, so it comes after them.
pub fn check(meta: &Meta, findings: &mut Findings) {
    exit_code(meta, findings);
    explain_loss(meta, findings);
}

fn exit_code(meta: &Meta, findings: &mut Findings) {
    const CHECK: &str = "beacon.exit_code";
    // A failed session's code is passed on. The Go tool leaves on a validation that can fail a good log.
    let is_beacons = meta.session_ok == Observed::Yes && meta.format_version.is_some();
    match meta.ci_exec_rc.filter(|_| is_beacons) {
        None => {}
        Some(0) => findings.pass(CHECK, "`beacon ci exec` exited 0"),
        Some(code) => {
            findings
                .fail(CHECK, format!("`beacon ci exec` ended with exit {code} after a session that succeeded"))
                .why("It would fail every CI job that it wraps. It passes on Claude Code's exit code, so see what it printed.")
                .notes(meta.ci_exec_error.as_deref().map(printable));
        }
    }
}

/// The loss is real, and still a FAIL; this says where to look for it.
fn explain_loss(meta: &Meta, findings: &mut Findings) {
    const KILLED_AFTER_MS: u64 = 5000;
    let lost = findings.found.iter().any(|finding| finding.check == ledger::check_name(Rule::Present));
    if let Some(ms) = meta.shutdown_ms.filter(|ms| lost && *ms >= KILLED_AFTER_MS) {
        findings
            .info("beacon.shutdown", format!("`beacon ci exec` ended {:.1} s after the last export", ms as f64 / 1e3))
            .why("It kills a collector that needs over 5 s to flush. On a busy machine, try again with --jobs 1.");
    }
}
