//! Whether the run left the host alone, kept the key to itself, and tested the build it should have.

use super::comparison::NamedCheck;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use crate::base::text::{excerpt, printable};
use crate::format::scenario::JudgeRule;
use crate::store::meta::{CredentialSource, HostGuardResult, ObservedFlag, RunMeta};

pub fn check(meta: &RunMeta, ledger: &mut ComparisonLedger<'_>, findings: &mut FindingCollector) {
    host(meta, ledger, findings);
    if meta.run.replay_of.is_none() && meta.setup.stand_in.is_none() {
        command_lines(meta, ledger, findings);
    }
    if !meta.build.stale.is_empty() {
        findings
            .warn("build.fresh", "the build under test may be older than its sources")
            .set_why("This verdict is about the binary, not about your edits. Run it again without --no-build.")
            .add_notes(&meta.build.stale);
    }
    if meta.build.tested == ObservedFlag::No {
        findings
            .info(
                "build.beacon_tested",
                "Beacon was not tested: this run used the reference collector",
            )
            .set_why("To test Beacon, run inside its checkout or pass --beacon PATH.");
    }
}

fn host(meta: &RunMeta, ledger: &mut ComparisonLedger<'_>, findings: &mut FindingCollector) {
    const CHECK: &str = "safety.host_untouched";
    let check = NamedCheck::new(JudgeRule::Safety, CHECK);
    match &meta.safety.host_state {
        Some(HostGuardResult::Clean) => {
            ledger.record_passed_check(check);
            findings.pass(CHECK, "the host's Beacon and agent settings did not change")
        }
        Some(HostGuardResult::Changed(changes)) => {
            let summary = "the host changed during the run";
            if let Some(finding) = ledger.fail_check(check, summary, findings) {
                finding
                    .set_why("A run must touch only its guest. If you changed these yourself meanwhile, run it again.")
                    .add_notes(printable(changes).lines().take(20));
            }
        }
        Some(HostGuardResult::Partial) => {
            _ = findings.warn(
                CHECK,
                "the host's files did not change, but its services could not be listed",
            )
        }
        Some(HostGuardResult::Ephemeral) => {
            findings
                .warn(
                    CHECK,
                    "the guest was the host itself, so nothing was compared",
                )
                .add_notes(&meta.safety.disposability);
        }
        None => {
            findings.warn(CHECK, "the host was not compared before and after");
        }
    }
}

fn command_lines(
    meta: &RunMeta,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    const CHECK: &str = "safety.secret_not_in_argv";
    let check = NamedCheck::new(JudgeRule::Safety, CHECK);
    match (meta.safety.secret_in_argv, meta.safety.argv_check_ran) {
        (ObservedFlag::Yes, _) => {
            let summary = "the API key appeared in a command line in the guest";
            let detail = meta.safety.argv_leak_detail.as_deref();
            if let Some(finding) = ledger.fail_check(check, summary, findings) {
                finding
                    .set_why("Every process on a machine can read command lines.")
                    .add_notes(detail.map(|detail| excerpt(detail, 300)));
            }
        }
        (ObservedFlag::No, ObservedFlag::Yes) => {
            ledger.record_passed_check(check);
            findings.pass(CHECK, "the API key was in no command line")
        }
        _ if meta.safety.credential_source == Some(CredentialSource::ProviderSecret) => {
            findings.warn(
                CHECK,
                "command lines were not searched for the key, which only the provider knows",
            );
        }
        _ => {
            findings.warn(CHECK, "no scan of command lines saw the agent running");
        }
    }
}
