//! A run in which no agent ran. Nothing but its scenario says what its log should hold.

use super::comparison::{ComparisonSubject, RuleComparison};
use super::context::JudgeContext;
use super::event_source::EventSource;
use super::hook_behavior;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use crate::format::record::did::RunFileLine;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::{EvidenceHop, ReportedEventKind};
use crate::format::scenario::JudgeRule;
use crate::store::LOG;

/// Each event must have an action that the scenario expects, but for Beacon's note of its install.
pub fn check_event(
    case: &JudgeContext<'_>,
    line: usize,
    event: &LoggedEvent<'_>,
    ledger: &mut ComparisonLedger<'_>,
) {
    let is_expected = case
        .scenario
        .expect
        .iter()
        .any(|expectation| expectation.action == event.action());
    let claim = format!("{} {}", event.action(), event.key_field());
    let comparison = RuleComparison {
        place: Some(RunFileLine { file: LOG, line }),
        logged: Some(claim.trim_end()),
        ..RuleComparison::new(
            JudgeRule::Invented,
            EvidenceHop::SentToLogged,
            ComparisonSubject::Named("an action that no expectation names"),
        )
    };
    ledger.record(
        is_expected || event.action() == "telemetry.enabled",
        comparison,
    );
}

pub fn finish(
    case: &JudgeContext<'_>,
    harness: &str,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    findings
        .info("agent.real", format!("no real agent ran: Beacon was handed payloads that were written for {harness}"))
        .set_why("The agent itself may send something else. Only the fields that the expectations name were checked.");
    for call in case.evidence.hook_calls.iter() {
        hook_behavior::check(
            case,
            call,
            EventSource {
                hook_call: Some(call),
                ..EventSource::from_kind(ReportedEventKind::Activity)
            },
            ledger,
        );
    }
}
