//! Checks a *stand-in* run, in which no agent ran and Beacon was given hand-written payloads that
//! imitate one. There is no record of what an agent did, so only the scenario says what the log
//! should hold.

use super::comparison::RuleComparison;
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

/// The action of the event that Beacon logs about its own install.
const INSTALL_ACTION: &str = "telemetry.enabled";

/// Checks that the scenario's `expect` list names this event's action, and records the result in
/// the `ledger`, from which the verdict is built. Any other event, except the one about Beacon's
/// install, counts as invented.
pub fn check_event(
    context: &JudgeContext<'_>,
    line: usize,
    event: &LoggedEvent<'_>,
    ledger: &mut ComparisonLedger<'_>,
) {
    let action = event.action();
    let mut expectations = context.scenario.expect.iter();
    let is_expected = expectations.any(|expectation| expectation.action == action);

    let subject = "an action that no expectation names";
    let event_summary = format!("{action} {}", event.key_field());
    let comparison = RuleComparison {
        place: Some(RunFileLine { file: LOG, line }),
        logged: Some(event_summary.trim_end()),
        ..RuleComparison::for_named(JudgeRule::Invented, EvidenceHop::SentToLogged, subject)
    };
    ledger.record(is_expected || action == INSTALL_ACTION, comparison);
}

/// Notes that no real agent ran, and checks that each call of Beacon's hook program ended properly.
/// `harness` is Beacon's name for the agent that was imitated.
pub fn finish(
    context: &JudgeContext<'_>,
    harness: &str,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let summary =
        format!("no real agent ran: Beacon was handed payloads that were written for {harness}");
    findings
        .info("agent.real", summary)
        .set_why("The agent itself may send something else. Only the fields that the expectations name were checked.");

    for call in context.evidence.hook_calls.iter() {
        // The call belongs to no step of an agent, so it gets the generic kind `Activity`.
        let source = EventSource {
            hook_call: Some(call),
            ..EventSource::from_kind(ReportedEventKind::Activity)
        };
        hook_behavior::check(context, call, source, ledger);
    }
}
