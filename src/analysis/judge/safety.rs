//! Whether the run left the host alone, kept the key to itself, and tested the build it should have.

use super::findings::FindingCollector;
use crate::base::text::{excerpt, printable};
use crate::store::meta::{CredentialSource, HostGuardResult, ObservedFlag, RunMeta};

pub fn check(meta: &RunMeta, findings: &mut FindingCollector) {
    host(meta, findings);
    if meta.run.replay_of.is_none() && meta.setup.stand_in.is_none() {
        command_lines(meta, findings);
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

fn host(meta: &RunMeta, findings: &mut FindingCollector) {
    const CHECK: &str = "safety.host_untouched";
    match &meta.safety.host_state {
        Some(HostGuardResult::Clean) => {
            findings.pass(CHECK, "the host's Beacon and agent settings did not change")
        }
        Some(HostGuardResult::Changed(changes)) => {
            findings
                .fail(CHECK, "the host changed during the run")
                .set_why("A run must touch only its guest. If you changed these yourself meanwhile, run it again.")
                .add_notes(printable(changes).lines().take(20));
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

fn command_lines(meta: &RunMeta, findings: &mut FindingCollector) {
    const CHECK: &str = "safety.secret_not_in_argv";
    match (meta.safety.secret_in_argv, meta.safety.argv_check_ran) {
        (ObservedFlag::Yes, _) => {
            findings
                .fail(CHECK, "the API key appeared in a command line in the guest")
                .set_why("Every process on a machine can read command lines.")
                .add_notes(
                    meta.safety
                        .argv_leak_detail
                        .as_deref()
                        .map(|detail| excerpt(detail, 300)),
                );
        }
        (ObservedFlag::No, ObservedFlag::Yes) => {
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
