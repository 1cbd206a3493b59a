//! Whether the run left the host alone, kept the key to itself, and tested the build it should have.

use super::findings::Findings;
use crate::base::text::{excerpt, printable};
use crate::store::meta::{CredentialSource, HostState, Meta, Observed};

pub fn check(meta: &Meta, findings: &mut Findings) {
    host(meta, findings);
    if meta.run.replay_of.is_none() && meta.setup.stand_in.is_none() {
        command_lines(meta, findings);
    }
    if !meta.build.stale.is_empty() {
        findings
            .warn("build.fresh", "the build under test may be older than its sources")
            .why("This verdict is about the binary, not about your edits. Run it again without --no-build.")
            .notes(&meta.build.stale);
    }
    if meta.build.tested == Observed::No {
        findings
            .info(
                "build.beacon_tested",
                "Beacon was not tested: this run used the reference collector",
            )
            .why("To test Beacon, run inside its checkout or pass --beacon PATH.");
    }
}

fn host(meta: &Meta, findings: &mut Findings) {
    const CHECK: &str = "safety.host_untouched";
    match &meta.safety.host_state {
        Some(HostState::Clean) => {
            findings.pass(CHECK, "the host's Beacon and agent settings did not change")
        }
        Some(HostState::Changed(changes)) => {
            findings
                .fail(CHECK, "the host changed during the run")
                .why("A run must touch only its guest. If you changed these yourself meanwhile, run it again.")
                .notes(printable(changes).lines().take(20));
        }
        Some(HostState::Partial) => {
            _ = findings.warn(
                CHECK,
                "the host's files did not change, but its services could not be listed",
            )
        }
        Some(HostState::Ephemeral) => {
            findings
                .warn(
                    CHECK,
                    "the guest was the host itself, so nothing was compared",
                )
                .notes(&meta.safety.disposability);
        }
        None => {
            findings.warn(CHECK, "the host was not compared before and after");
        }
    }
}

fn command_lines(meta: &Meta, findings: &mut Findings) {
    const CHECK: &str = "safety.secret_not_in_argv";
    match (meta.safety.secret_in_argv, meta.safety.argv_check_ran) {
        (Observed::Yes, _) => {
            findings
                .fail(CHECK, "the API key appeared in a command line in the guest")
                .why("Every process on a machine can read command lines.")
                .notes(
                    meta.safety
                        .argv_leak_detail
                        .as_deref()
                        .map(|detail| excerpt(detail, 300)),
                );
        }
        (Observed::No, Observed::Yes) => findings.pass(CHECK, "the API key was in no command line"),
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
