//! A run in which no agent ran. Nothing but its scenario says what its log should hold.

use super::case::Case;
use super::comparison::{Comparison, Subject};
use super::findings::Findings;
use super::hook_conduct;
use super::ledger::Ledger;
use super::source::Source;
use crate::format::record::did::Place;
use crate::format::record::logged::Event;
use crate::format::record::{Hop, Kind};
use crate::format::scenario::Rule;
use crate::store::LOG;

/// Each event must have an action that the scenario expects, but for Beacon's note of its install.
pub fn event(case: &Case<'_>, line: usize, event: &Event<'_>, ledger: &mut Ledger<'_>) {
    let is_expected = case
        .scenario
        .expect
        .iter()
        .any(|expectation| expectation.action == event.action());
    let claim = format!("{} {}", event.action(), event.subject());
    let comparison = Comparison {
        place: Some(Place { file: LOG, line }),
        logged: Some(claim.trim_end()),
        ..Comparison::new(
            Rule::Invented,
            Hop::SentToLogged,
            Subject::Named("an action that no expectation names"),
        )
    };
    ledger.record(
        is_expected || event.action() == "telemetry.enabled",
        comparison,
    );
}

pub fn finish(case: &Case<'_>, harness: &str, ledger: &mut Ledger<'_>, findings: &mut Findings) {
    findings
        .info("agent.real", format!("no real agent ran: Beacon was handed payloads that were written for {harness}"))
        .why("The agent itself may send something else. Only the fields that the expectations name were checked.");
    for call in case.evidence.hooks.iter() {
        hook_conduct::check(
            case,
            call,
            Source {
                hook: Some(call),
                ..Source::of(Kind::Activity)
            },
            ledger,
        );
    }
}
