//! What each install and repair left running.

use super::judged_command::{CommandAssertion, JudgedCommand};
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::base::text::pluralize;
use crate::format::record::commands::{BeaconCommandKind, CommandPhase, GuestInstallSnapshot};
use crate::format::scenario::{EARLIER_BUILD_DIRECTORY, InstallSettings, JudgeRule};

/// The probes and a scenario's own commands may rightly fail, and are judged elsewhere.
pub fn check(plan: &InstallSettings, all: &[JudgedCommand<'_>], ledger: &mut ComparisonLedger<'_>) {
    for ran in all.iter().filter(|ran| {
        ran.step.is_none()
            && matches!(
                ran.run.kind(),
                Some(BeaconCommandKind::Install | BeaconCommandKind::Configure)
            )
    }) {
        let Some(host) = &ran.run.host else { continue };
        match (ran.run.moment, ran.run.kind()) {
            (CommandPhase::Probe | CommandPhase::EarlierBuild, _) => {}
            (CommandPhase::PortTaken, _) => was_refused(ran, host, ledger),
            (_, Some(BeaconCommandKind::Install)) => {
                succeeded(ran, ledger);
                left_a_collector(plan, ran, host, ledger);
            }
            _ => succeeded(ran, ledger),
        }
    }
}

fn succeeded(ran: &JudgedCommand<'_>, ledger: &mut ComparisonLedger<'_>) {
    let claim = CommandAssertion {
        field: "code",
        expected: "exit 0",
        actual: &ran.run.exit_summary(),
    };
    ran.record_check(JudgeRule::Install, ran.run.code == Some(0), claim, ledger);
}

fn was_refused(
    ran: &JudgedCommand<'_>,
    host: &GuestInstallSnapshot,
    ledger: &mut ComparisonLedger<'_>,
) {
    let claim = CommandAssertion {
        field: "code",
        expected: "a refusal",
        actual: &ran.run.exit_summary(),
    };
    ran.record_check(JudgeRule::Install, ran.run.code != Some(0), claim, ledger);
    collectors(0, ran, host, ledger);
}

fn collectors(
    wanted: usize,
    ran: &JudgedCommand<'_>,
    host: &GuestInstallSnapshot,
    ledger: &mut ComparisonLedger<'_>,
) {
    let [wanted, found] =
        [wanted, host.collectors.len()].map(|number| pluralize(number, "collector"));
    ran.check_equal(
        JudgeRule::Install,
        CommandAssertion {
            field: "host.collectors",
            expected: &wanted,
            actual: &found,
        },
        ledger,
    );
}

fn left_a_collector(
    plan: &InstallSettings,
    ran: &JudgedCommand<'_>,
    host: &GuestInstallSnapshot,
    ledger: &mut ComparisonLedger<'_>,
) {
    if ran.run.has_flag("--no-start") {
        return;
    }
    collectors(1, ran, host, ledger);
    for program in &host.collectors {
        let claim = CommandAssertion {
            field: "host.collectors",
            expected: "the collector of the build under test",
            actual: program,
        };
        ran.record_check(
            JudgeRule::Install,
            !program.starts_with(EARLIER_BUILD_DIRECTORY),
            claim,
            ledger,
        );
    }
    for port in [plan.ports().grpc, plan.ports().http] {
        let (wanted, found) = (
            format!("a listener on {port}"),
            format!("listeners on {:?}", host.ports),
        );
        let claim = CommandAssertion {
            field: "host.ports",
            expected: &wanted,
            actual: &found,
        };
        ran.record_check(
            JudgeRule::Install,
            host.ports.contains(&port),
            claim,
            ledger,
        );
    }
}
