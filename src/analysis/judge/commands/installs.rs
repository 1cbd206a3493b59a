//! Checks that each install or repair of Beacon succeeded and left one working collector, which is
//! Beacon's telemetry server. If another program held the collector's port, Beacon must have
//! refused to install instead.
//!
//! The evidence is a snapshot of the guest (the run's disposable machine), taken just after each
//! command.

use super::judged_command::{CommandAssertion, JudgedCommand};
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::base::text::pluralize;
use crate::format::record::commands::{BeaconCommandKind, CommandPhase, GuestInstallSnapshot};
use crate::format::scenario::{EARLIER_BUILD_DIRECTORY, InstallSettings, JudgeRule};

/// Checks the install commands that the runner issued by itself to set up the run.
///
/// Other install commands may be meant to fail, so they are skipped here. `steps.rs` checks those
/// that a scenario spells out. `install_probes.rs` checks the probes, which are tests of the
/// install at the end of a run.
pub fn check(
    install: &InstallSettings,
    commands: &[JudgedCommand<'_>],
    ledger: &mut ComparisonLedger<'_>,
) {
    for command in commands {
        let run = command.run;
        let kind = run.kind();
        let is_install = kind == Some(BeaconCommandKind::Install);
        let is_user_configuration = kind == Some(BeaconCommandKind::Configure);
        if command.step.is_some() || !(is_install || is_user_configuration) {
            continue;
        }
        // Despite its name, `host` is the snapshot of the guest.
        let Some(snapshot) = &run.host else {
            continue;
        };

        let succeeded = run.code == Some(0);
        // `moment` is the phase of the run in which the command started.
        match run.moment {
            // The earlier build, from which a scenario upgrades, is not under test.
            CommandPhase::Probe | CommandPhase::EarlierBuild => {}
            // `broken_settings.rs` checks this refusal.
            CommandPhase::SettingsRefused => {}
            CommandPhase::PortTaken => {
                command.record_exit_check(JudgeRule::Install, !succeeded, "a refusal", ledger);
                check_collector_count(0, command, snapshot, ledger);
            }
            _ => {
                command.record_exit_check(JudgeRule::Install, succeeded, "exit 0", ledger);
                if is_install && !run.has_flag("--no-start") {
                    check_working_collector(install, command, snapshot, ledger);
                }
            }
        }
    }
}

/// Checks how many collectors were running just after the command.
fn check_collector_count(
    expected_count: usize,
    command: &JudgedCommand<'_>,
    snapshot: &GuestInstallSnapshot,
    ledger: &mut ComparisonLedger<'_>,
) {
    let assertion = CommandAssertion {
        field: "host.collectors",
        expected: &pluralize(expected_count, "collector"),
        actual: &pluralize(snapshot.collectors.len(), "collector"),
    };
    command.check_equal(JudgeRule::Install, assertion, ledger);
}

/// Checks that the command left exactly one collector running, that it is from the build under
/// test, and that both of its ports have a listener.
fn check_working_collector(
    install: &InstallSettings,
    command: &JudgedCommand<'_>,
    snapshot: &GuestInstallSnapshot,
    ledger: &mut ComparisonLedger<'_>,
) {
    check_collector_count(1, command, snapshot, ledger);

    for executable in &snapshot.collectors {
        let is_build_under_test = !executable.starts_with(EARLIER_BUILD_DIRECTORY);
        let assertion = CommandAssertion {
            field: "host.collectors",
            expected: "the collector of the build under test",
            actual: executable,
        };
        command.record_check(JudgeRule::Install, is_build_under_test, assertion, ledger);
    }

    let ports = install.ports();
    for port in [ports.grpc, ports.http] {
        let has_listener = snapshot.ports.contains(&port);
        let assertion = CommandAssertion {
            field: "host.ports",
            expected: &format!("a listener on {port}"),
            actual: &format!("listeners on {:?}", snapshot.ports),
        };
        command.record_check(JudgeRule::Install, has_listener, assertion, ledger);
    }
}
