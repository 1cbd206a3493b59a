//! Checks that each source has its event. A *source* is something that should become one event,
//! and its *slot* collects the log lines that report it.
//!
//! A missing event is a lost fact if it is about something that an audit counts, such as a call,
//! and no other event has that. It is only a convention if Beacon has kept another report of the
//! same thing, or leaves out every record of some minor kind.

use std::collections::HashSet;

use super::expected_event::{build_expected_event, record_presence};
use super::mapping_lookup::{MappedPresence, MappingLookup};
use super::matching::SourceSlot;
use crate::analysis::judge::comparison::{ComparisonOutcome, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::observation::{
    ConventionObservation, ConventionSubject, ObservationScope, ObservedForm,
};
use crate::analysis::judge::repair::LogRepair;
use crate::format::record::{EvidenceHop, ReportedEventKind};

/// Whether another event reports the same thing as a source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OtherReport {
    Missing,
    /// One does, but Beacon normally logs both.
    Logged,
    /// One does, and takes the place of the source's own, so that the thing counts once.
    ReplacesIt,
}

/// Whether a source that should be logged needs an event, once the mappings have had their say.
/// They have none about an essential source.
pub fn needs_event(context: &JudgeContext<'_>, source: &EventSource<'_>) -> bool {
    is_essential(source)
        || MappingLookup::new(context, source).presence().presence == MappedPresence::Required
}

/// Whether a log that has no report of this source fails to say what happened.
fn is_essential(source: &EventSource<'_>) -> bool {
    use ReportedEventKind as Kind;
    match source.kind {
        Kind::Request => source.usage().total_tokens() > 0,
        Kind::Status
        | Kind::Connection
        | Kind::Activity
        | Kind::Metric
        | Kind::Repeat
        | Kind::Span
        | Kind::OtherService
        | Kind::HookBefore
        | Kind::HookWords
        | Kind::HookThought
        | Kind::HookStatus
        | Kind::HookAnswer
        | Kind::Install => false,
        _ => true,
    }
}

/// Records whether each required slot has an event. `find_other_report` says whether another event
/// stands in for a source, and `describe` returns the comparison to record for it.
pub fn check_presence<'a>(
    context: &JudgeContext<'_>,
    slots: &[SourceSlot<'a>],
    find_other_report: impl Fn(&EventSource<'a>) -> OtherReport,
    describe: impl Fn(&EventSource<'a>) -> RuleComparison<'a>,
    ledger: &mut ComparisonLedger<'_>,
) {
    let is_missing = |slot: &&SourceSlot<'a>| slot.is_required && !slot.is_logged();
    let mut logged_stages = HashSet::new();
    let mut has_lost_a_fact = false;
    for slot in slots.iter().filter(is_missing) {
        has_lost_a_fact |= is_essential(&slot.source)
            && find_other_report(&slot.source) == OtherReport::Missing
            && !ledger.would_excuse(&describe(&slot.source));
    }
    if slots.iter().any(|slot| is_missing(&slot)) {
        let logged_slots = slots.iter().filter(|slot| slot.is_logged());
        logged_stages.extend(logged_slots.map(|slot| slot.source.stage_name()));
    }

    for slot in slots {
        let source = &slot.source;
        if !is_missing(&slot) {
            if slot.is_required {
                ledger.record(true, describe(source));
            }
            observe_settled_slot(context, slot, ledger);
            continue;
        }

        let mut comparison = describe(source);
        let other_report = find_other_report(source);
        let is_left_out_by_kind =
            !is_essential(source) && !logged_stages.contains(&source.stage_name());
        // Beside a real loss, the other missing events are far likelier to be lost than left out.
        let is_convention = comparison.hop != EvidenceHop::DidToSent
            && !has_lost_a_fact
            && (other_report != OtherReport::Missing || is_left_out_by_kind);
        if other_report == OtherReport::ReplacesIt {
            ledger.record(true, comparison);
        } else if is_convention {
            comparison.expected = Some("an event");
            record_left_out_event(context, source, comparison, ledger);
        } else {
            record_presence(context, false, comparison, ledger);
        }
    }
}

/// Compares an event that Beacon seems to leave out on purpose with the mappings.
fn record_left_out_event(
    context: &JudgeContext<'_>,
    source: &EventSource<'_>,
    comparison: RuleComparison<'_>,
    ledger: &mut ComparisonLedger<'_>,
) {
    let convention = MappingLookup::new(context, source).presence();
    let passed = convention.presence.allows(false);
    let basis = context.convention_basis(convention.mapping);
    let comparison = RuleComparison {
        basis,
        ..comparison
    };
    let outcome = record_presence(context, passed, comparison, ledger);
    if matches!(outcome, ComparisonOutcome::Excused(_)) {
        return;
    }

    let expected_event = build_expected_event(context, source);
    ledger
        .convention_repairs
        .push(LogRepair::AddEvent(expected_event));
    let subject = ConventionSubject::Logged;
    let observe = || observe_presence(context, source, false);
    ledger.suggest_mapping(&comparison, || observe().suggest_mapping(&subject));
    ledger.observations.add(&subject, !passed, observe);
}

/// Notes a slot that has an event, or that the mappings say has none.
fn observe_settled_slot(
    context: &JudgeContext<'_>,
    slot: &SourceSlot<'_>,
    ledger: &mut ComparisonLedger<'_>,
) {
    if ledger.observations.watched().is_none() {
        return;
    }
    let convention = MappingLookup::new(context, &slot.source).presence();
    let is_logged = slot.is_logged();
    if is_logged || convention.presence == MappedPresence::Forbidden {
        let needs_mapping = !convention.presence.allows(is_logged);
        let observe = || observe_presence(context, &slot.source, is_logged);
        ledger
            .observations
            .add(&ConventionSubject::Logged, needs_mapping, observe);
    }
}

/// Returns the observation that a source has an event, or that it has none.
pub fn observe_presence(
    context: &JudgeContext<'_>,
    source: &EventSource<'_>,
    is_logged: bool,
) -> ConventionObservation {
    let form = if is_logged {
        ObservedForm::Present
    } else {
        ObservedForm::Absent
    };
    let scope = ObservationScope::new(context, Some(source), "");
    ConventionObservation::new(scope.into(), vec![form])
}
