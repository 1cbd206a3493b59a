//! What each install and repair left running.

use super::ran::{Claim, Ran};
use crate::analysis::judge::ledger::Ledger;
use crate::base::text::count;
use crate::format::record::commands::{Host, Moment, Verb};
use crate::format::scenario::{EARLIER_BIN, Install, Rule};

/// The probes and a scenario's own commands may rightly fail, and are judged elsewhere.
pub fn check(plan: &Install, all: &[Ran<'_>], ledger: &mut Ledger<'_>) {
    for ran in all.iter().filter(|ran| {
        ran.step.is_none() && matches!(ran.run.verb(), Some(Verb::Install | Verb::Configure))
    }) {
        let Some(host) = &ran.run.host else { continue };
        match (ran.run.moment, ran.run.verb()) {
            (Moment::Probe | Moment::EarlierBuild, _) => {}
            (Moment::PortTaken, _) => was_refused(ran, host, ledger),
            (_, Some(Verb::Install)) => {
                succeeded(ran, ledger);
                left_a_collector(plan, ran, host, ledger);
            }
            _ => succeeded(ran, ledger),
        }
    }
}

fn succeeded(ran: &Ran<'_>, ledger: &mut Ledger<'_>) {
    let claim = Claim {
        field: "code",
        wanted: "exit 0",
        found: &ran.run.ending(),
    };
    ran.hold(Rule::Install, ran.run.code == Some(0), claim, ledger);
}

fn was_refused(ran: &Ran<'_>, host: &Host, ledger: &mut Ledger<'_>) {
    let claim = Claim {
        field: "code",
        wanted: "a refusal",
        found: &ran.run.ending(),
    };
    ran.hold(Rule::Install, ran.run.code != Some(0), claim, ledger);
    collectors(0, ran, host, ledger);
}

fn collectors(wanted: usize, ran: &Ran<'_>, host: &Host, ledger: &mut Ledger<'_>) {
    let [wanted, found] = [wanted, host.collectors.len()].map(|number| count(number, "collector"));
    ran.compare(
        Rule::Install,
        Claim {
            field: "host.collectors",
            wanted: &wanted,
            found: &found,
        },
        ledger,
    );
}

fn left_a_collector(plan: &Install, ran: &Ran<'_>, host: &Host, ledger: &mut Ledger<'_>) {
    if ran.run.has_flag("--no-start") {
        return;
    }
    collectors(1, ran, host, ledger);
    for program in &host.collectors {
        let claim = Claim {
            field: "host.collectors",
            wanted: "the collector of the build under test",
            found: program,
        };
        ran.hold(
            Rule::Install,
            !program.starts_with(EARLIER_BIN),
            claim,
            ledger,
        );
    }
    for port in [plan.ports().grpc, plan.ports().http] {
        let (wanted, found) = (
            format!("a listener on {port}"),
            format!("listeners on {:?}", host.ports),
        );
        let claim = Claim {
            field: "host.ports",
            wanted: &wanted,
            found: &found,
        };
        ran.hold(Rule::Install, host.ports.contains(&port), claim, ledger);
    }
}
