//! Judges the events whose action the mappings expect of no source, such as `agent.message`. A
//! *source* is something that should become one event, and its *slot* collects those events.
//!
//! Such an event is judged by its facts. It needs a source of which it says nothing false. If that
//! source has no other event, Beacon has only renamed the action. Otherwise the event is *added*,
//! which is a convention that the mappings declare with `adds`.

use std::collections::{BTreeSet, HashSet};

use super::event_recorder::EventRecorder;
use super::field_checks::check_event_fields;
use super::field_expectation::EventWithSource;
use super::mapping_lookup::{MappedPresence, MappingLookup};
use super::matching::{MAX_WRONG_FIELDS, SourceSlot};
use super::presence::observe_presence;
use crate::analysis::judge::comparison::{ComparisonOutcome, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::{EventSource, SourceRoute};
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::observation::ConventionSubject;
use crate::analysis::judge::repair::LogRepair;
use crate::format::record::ReportedEventKind;
use crate::format::record::did::RunFileLine;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::MappedConvention;
use crate::store::LOG;

/// The most sources that one event is compared with.
const MAX_CANDIDATES: usize = 64;

/// An event with an unexpected action, which is kept until the other events have their sources.
pub struct UnexpectedEvent {
    pub line: usize,
    /// The event's line of JSON.
    pub text: String,
    /// The index of the slot that the event's id names, if it has such an id.
    pub slot_index: Option<usize>,
}

/// Where an unexpected event belongs.
pub enum EventPlacement {
    /// It is the only event of the slot with this index.
    OwnEventOf(usize),
    /// It stands beside the event of the slot with this index.
    AddedTo(usize),
    /// Beacon wrote it about itself, and it claims nothing about the agent.
    BeaconsOwn,
    Invented,
}

/// How badly an event fits a source. Lower is better, and the fields are compared in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PlacementScore {
    false_fields: usize,
    is_repeat: bool,
    is_undeclared: bool,
    /// Whether the source has its event or needs none. A missing event is the likelier explanation.
    needs_no_event: bool,
    /// Whether the event's time fits the source only if it was rounded down.
    is_early: bool,
}

/// The added events of one log.
#[derive(Default)]
pub struct AddedEvents {
    /// The index of the slot and the action of each.
    placed: HashSet<(usize, String)>,
}

impl AddedEvents {
    fn contains(&self, slot_index: usize, action: &str) -> bool {
        self.placed.contains(&(slot_index, action.to_owned()))
    }

    /// Finds the source of which an unexpected event says the fewest false things.
    pub fn find_placement(
        &self,
        context: &JudgeContext<'_>,
        slots: &[SourceSlot<'_>],
        slot_index: Option<usize>,
        event: &LoggedEvent<'_>,
    ) -> EventPlacement {
        let action = event.action();
        let time = event.time();
        let fits_time = |index: &usize| {
            let window = slots[*index].source.window;
            time.zip(window)
                .is_none_or(|(time, window)| window.contains(time))
        };
        let mut candidates: Vec<usize> = (0..slots.len()).filter(fits_time).collect();
        // A source whose hook or record is known has a narrow window, so it is the likelier one.
        candidates.sort_by_key(|index| !slots[*index].source.is_sent());
        candidates.truncate(MAX_CANDIDATES);
        if let Some(slot_index) = slot_index {
            candidates = vec![slot_index];
        }

        let mut best: Option<(PlacementScore, EventPlacement)> = None;
        for index in candidates {
            let slot = &slots[index];
            let lookup = MappingLookup::new(context, &slot.source);
            let is_declared =
                lookup.added_event_presence(action).presence != MappedPresence::Forbidden;
            let is_added = slot.is_logged() || is_declared;
            let (source, placement) = if is_added {
                (as_added(&slot.source), EventPlacement::AddedTo(index))
            } else {
                (slot.source, EventPlacement::OwnEventOf(index))
            };
            let score = PlacementScore {
                false_fields: count_false_fields(context, &source, event),
                is_repeat: self.contains(index, action),
                is_undeclared: !is_declared,
                needs_no_event: is_added || !slot.is_required,
                is_early: time
                    .zip(source.window)
                    .is_some_and(|(time, window)| time < window.from),
            };
            if best
                .as_ref()
                .is_none_or(|(best_score, _)| score < *best_score)
            {
                best = Some((score, placement));
            }
        }

        match best {
            Some((score, placement)) if score.false_fields == 0 || slot_index.is_some() => {
                placement
            }
            _ if count_false_fields(context, &beacons_own_source(), event) == 0 => {
                EventPlacement::BeaconsOwn
            }
            Some((score, placement)) if score.false_fields <= MAX_WRONG_FIELDS => placement,
            _ => EventPlacement::Invented,
        }
    }

    /// Records an added event: that it is declared, that it is not repeated, and its fields. The
    /// slot is `None` for an event that Beacon wrote about itself.
    pub fn record(
        &mut self,
        slot: Option<(usize, &EventSource<'_>)>,
        line: usize,
        event: &LoggedEvent<'_>,
        recorder: &mut EventRecorder<'_, '_>,
    ) {
        let context = recorder.context;
        let action = event.action();
        let beacons_own = EventSource::from_kind(ReportedEventKind::Install);
        let host = slot.map_or(&beacons_own, |(_, source)| source);
        let source = as_added(host);
        let ledger = &mut *recorder.ledger;
        let comparison = RuleComparison {
            place: Some(RunFileLine { file: LOG, line }),
            logged: Some(action),
            ..RuleComparison::for_source(JudgeRule::Once, source)
        };
        if let Some((slot_index, _)) = slot {
            let is_first = self.placed.insert((slot_index, action.to_owned()));
            // Beacon may report on itself as often as it likes.
            ledger.record(
                is_first || host.kind == ReportedEventKind::Install,
                comparison,
            );
        }

        let convention = MappingLookup::new(context, host).added_event_presence(action);
        let is_declared = convention.presence.allows(true);
        let comparison = RuleComparison {
            rule: JudgeRule::Invented,
            basis: context.convention_basis(convention.mapping),
            ..comparison
        };
        let outcome = ledger.record(is_declared, comparison);
        ledger.add_repair(&outcome, || LogRepair::RemoveLine { line });
        ledger
            .convention_repairs
            .push(LogRepair::RemoveLine { line });
        ledger.add_logged(&source, line, event);
        ledger
            .leaked_line_sources
            .add_source(context, line, &source);

        // A mapping that names no kinds declares the action, and says nothing about the fields.
        let is_described = convention
            .mapping
            .is_none_or(|mapping| mapping.kinds.is_some());
        let pair = EventWithSource::new(context, &source, event);
        let is_true = recorder.record_fields(pair, line, is_described);
        if is_true && !matches!(outcome, ComparisonOutcome::Excused(_)) {
            let subject = ConventionSubject::AddedAction(action.to_owned());
            let observe = || observe_presence(context, host, true);
            recorder
                .ledger
                .suggest_mapping(&comparison, || observe().suggest_mapping(&subject));
            recorder
                .ledger
                .observations
                .add(&subject, !is_declared, observe);
        }
    }

    /// Records a difference for each logged source that lacks an event which the mappings add.
    pub fn check_presence(
        &self,
        context: &JudgeContext<'_>,
        slots: &[SourceSlot<'_>],
        ledger: &mut ComparisonLedger<'_>,
    ) {
        for action in list_added_actions(context, ledger) {
            let subject = ConventionSubject::AddedAction(action.clone());
            for (slot_index, slot) in slots.iter().enumerate() {
                if !slot.is_logged() || self.contains(slot_index, &action) {
                    continue;
                }
                let convention =
                    MappingLookup::new(context, &slot.source).added_event_presence(&action);
                let passed = convention.presence.allows(false);
                if !passed {
                    let comparison = RuleComparison {
                        basis: context.convention_basis(convention.mapping),
                        expected: Some(&action),
                        ..RuleComparison::for_source(JudgeRule::Present, slot.source)
                    };
                    ledger.record(false, comparison);
                }
                let observe = || observe_presence(context, &slot.source, false);
                ledger.observations.add(&subject, !passed, observe);
            }
        }
    }
}

/// Returns the actions that the mappings add, and those that `accept` is watching.
fn list_added_actions(
    context: &JudgeContext<'_>,
    ledger: &ComparisonLedger<'_>,
) -> BTreeSet<String> {
    let mut actions = BTreeSet::new();
    for mapping in context.mappings.other_mappings() {
        if let MappedConvention::Adds { action, .. } = &mapping.convention {
            actions.insert(action.clone());
        }
    }
    for subject in ledger.observations.watched().into_iter().flatten() {
        if let ConventionSubject::AddedAction(action) = subject {
            actions.insert(action.clone());
        }
    }
    actions
}

fn as_added<'a>(source: &EventSource<'a>) -> EventSource<'a> {
    EventSource {
        route: SourceRoute::Added,
        ..*source
    }
}

/// Returns the source of an event that Beacon writes about itself, at any time.
fn beacons_own_source() -> EventSource<'static> {
    as_added(&EventSource::from_kind(ReportedEventKind::Install))
}

fn count_false_fields(
    context: &JudgeContext<'_>,
    source: &EventSource<'_>,
    event: &LoggedEvent<'_>,
) -> usize {
    let results = check_event_fields(EventWithSource::new(context, source, event));
    results
        .fields
        .iter()
        .filter(|field| field.is_false())
        .count()
}
