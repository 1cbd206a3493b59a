//! Checks that a run was safe: it left the user's own machine (the host) unchanged, and the API key
//! was in no command line. No known gap (a confirmed fault that normally does not fail a run) can
//! excuse a failure of these checks.
//!
//! This module also says when a run did not test the build that the user probably meant to test.

use super::comparison::NamedCheck;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use crate::base::text::{excerpt, printable};
use crate::format::scenario::JudgeRule;
use crate::store::meta::{CredentialSource, HostGuardResult, ObservedFlag, RunMeta};

/// The most changes to the host that a finding lists.
const MAX_LISTED_HOST_CHANGES: usize = 20;

/// Runs the safety checks on what was recorded in the metadata during the run.
pub fn check(meta: &RunMeta, ledger: &mut ComparisonLedger<'_>, findings: &mut FindingCollector) {
    check_host_unchanged(meta, ledger, findings);

    // A replay resends an earlier run's telemetry, and a stand-in sends hand-written payloads.
    // Neither starts an agent whose command line could hold the key.
    let has_real_agent = meta.run.replay_of.is_none() && meta.setup.stand_in.is_none();
    if has_real_agent {
        check_key_not_in_command_lines(meta, ledger, findings);
    }

    report_build_caveats(meta, findings);
}

/// Checks that Beacon's and the agents' settings on the host were the same after the run as before.
fn check_host_unchanged(
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = NamedCheck::new(JudgeRule::Safety, "safety.host_untouched");
    match &meta.safety.host_state {
        Some(HostGuardResult::Clean) => {
            ledger.record_passed_check(check);
            let summary = "this machine's own Beacon and agent settings did not change";
            findings.pass(check.name, summary);
        }
        Some(HostGuardResult::Changed(changes)) => {
            let summary = "this machine's own Beacon or agent setup changed during the run";
            if let Some(finding) = ledger.fail_check(check, summary, findings) {
                finding
                    .set_why(
                        "A run must change only its guest (the sandbox). If you made these \
                        changes yourself, run it again.",
                    )
                    .add_notes(printable(changes).lines().take(MAX_LISTED_HOST_CHANGES));
            }
        }
        Some(HostGuardResult::Partial) => {
            let summary = "this machine's Beacon and agent files did not change, but its \
                services could not be checked";
            findings.warn(check.name, summary);
        }
        Some(HostGuardResult::Ephemeral) => {
            let summary =
                "the run was made directly on the host, so the host was not checked for changes";
            findings
                .warn(check.name, summary)
                .add_notes(&meta.safety.disposability);
        }
        None => {
            findings.warn(
                check.name,
                "the host was not checked for changes made by the run",
            );
        }
    }
}

/// Reports the search of command lines in the guest, the disposable machine that the agent ran in.
/// The key cannot be searched for if only the guest's provider, such as Modal, knows it.
fn check_key_not_in_command_lines(
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let check = NamedCheck::new(JudgeRule::Safety, "safety.secret_not_in_argv");
    let safety = &meta.safety;
    let was_searched = safety.argv_check_ran == ObservedFlag::Yes;

    if safety.secret_in_argv == ObservedFlag::Yes {
        let summary = "the API key appeared in a command line in the guest";
        let detail = safety.argv_leak_detail.as_deref();
        if let Some(finding) = ledger.fail_check(check, summary, findings) {
            finding
                .set_why("Every process on a machine can read command lines.")
                .add_notes(detail.map(|detail| excerpt(detail, 300)));
        }
    } else if safety.secret_in_argv == ObservedFlag::No && was_searched {
        ledger.record_passed_check(check);
        findings.pass(check.name, "the API key did not appear in any command line");
    } else if safety.credential_source == Some(CredentialSource::ProviderSecret) {
        let summary =
            "command lines were not searched for the API key, because only Modal knows its value";
        findings.warn(check.name, summary);
    } else {
        findings.warn(
            check.name,
            "the agent's command line was never seen, so it was not searched for the API key",
        );
    }
}

/// Reports a build that is older than its sources, and a run that did not use Beacon at all.
fn report_build_caveats(meta: &RunMeta, findings: &mut FindingCollector) {
    if !meta.build.stale.is_empty() {
        let summary = "the build under test may be older than its sources";
        findings
            .warn("build.fresh", summary)
            .set_why(
                "The result may not reflect your latest edits. Run it again without --no-build.",
            )
            .add_notes(&meta.build.stale);
    }

    // `build.tested` is `No` if our own reference collector took Beacon's place.
    if meta.build.tested == ObservedFlag::No {
        let summary =
            "Beacon was not tested: this run used the built-in reference collector instead";
        findings
            .info("build.beacon_tested", summary)
            .set_why("To test Beacon, run inside its checkout or pass --beacon PATH.");
    }
}
