//! Matches each event in Beacon's log to its *source*, which is the thing that it reports, such as
//! a telemetry record or a step that a hook should log.
//!
//! The algorithm is in [`super::matching`]. This module scores an event by checking its fields
//! against a source, and hands each final match to [`super::event_recorder`]. An event with an
//! action that no source is expected to have waits until the end, for [`super::added_events`].

use std::collections::HashSet;

use jiff::Timestamp;

use super::actions;
use super::added_events::{AddedEvents, EventPlacement, UnexpectedEvent};
use super::event_recorder::{EventRecorder, MatchedEventNotes};
use super::field_checks::check_event_fields;
use super::field_expectation::EventWithSource;
use super::mapping_lookup::MappingLookup;
use super::matching::{MatchEvaluator, MismatchScore, SlotMatcher, SourceSlot};
use super::time_windows::arrival_window;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::format::record::ReportedEventKind;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::mapping::{ACTION_FIELD, EventFact};

/// Matches the events of one writer of the log to their sources. There is one matcher for Beacon's
/// collector, and one for its hooks and installer.
pub struct EventSourceMatcher<'a> {
    context: &'a JudgeContext<'a>,
    slot_matcher: SlotMatcher<'a, EventSource<'a>>,
    /// Every action that the mappings expect of some source.
    expected_actions: HashSet<String>,
    unexpected_events: Vec<UnexpectedEvent>,
    added_events: AddedEvents,
    pub notes: MatchedEventNotes,
}

impl<'a> EventSourceMatcher<'a> {
    /// Creates a matcher. `labels_of` returns the labels under which events can find a source,
    /// such as the name of its tool or its metric.
    pub fn new(
        context: &'a JudgeContext<'a>,
        slots: Vec<SourceSlot<'a>>,
        labels_of: impl Fn(&EventSource<'a>) -> Vec<&'a str>,
    ) -> Self {
        let mut expected_actions = HashSet::new();
        for slot in &slots {
            let actions = MappingLookup::new(context, &slot.source).expected_actions();
            expected_actions.extend(actions.into_iter().map(str::to_owned));
        }
        Self {
            context,
            slot_matcher: SlotMatcher::new(slots, labels_of),
            expected_actions,
            unexpected_events: Vec::new(),
            added_events: AddedEvents::default(),
            notes: MatchedEventNotes::default(),
        }
    }

    pub fn slots(&self) -> &[SourceSlot<'a>] {
        self.slot_matcher.slots()
    }

    /// Returns whether any event has fitted no source so far.
    pub fn has_deferred_events(&self) -> bool {
        self.slot_matcher.has_deferred_events() || !self.unexpected_events.is_empty()
    }

    /// Keeps the event for later, if its action is one that might stand beside a source's own.
    fn defer_if_unexpected(
        &mut self,
        slot_index: Option<usize>,
        line: usize,
        event: &LoggedEvent<'_>,
    ) -> bool {
        let action = event.action();
        let is_unexpected = !self.expected_actions.contains(action)
            && actions::can_be_added(self.context.mappings, action);
        if is_unexpected {
            let text = event.line.to_owned();
            self.unexpected_events.push(UnexpectedEvent {
                line,
                text,
                slot_index,
            });
        }
        is_unexpected
    }

    /// Matches an event to the slot that its id names, and checks its fields.
    pub fn assign(
        &mut self,
        slot_index: usize,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        if !self.defer_if_unexpected(Some(slot_index), line, event) {
            let mut recorder = EventRecorder::new(self.context, ledger, &mut self.notes);
            self.slot_matcher
                .assign(slot_index, line, event, &mut recorder);
        }
    }

    /// Matches an event to a source that it fits, or keeps it until the log has ended. The `labels`
    /// are tried in turn, so the least specific comes last.
    pub fn match_or_defer(
        &mut self,
        labels: &[&str],
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        if !self.defer_if_unexpected(None, line, event) {
            let mut recorder = EventRecorder::new(self.context, ledger, &mut self.notes);
            self.slot_matcher
                .match_or_defer(labels, line, event, &mut recorder);
        }
    }

    /// Records an event that can have no source, and does not keep it.
    pub fn record_invented(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        EventRecorder::new(self.context, ledger, &mut self.notes)
            .record_invented_event(line, event);
    }

    /// Makes the reservations final. An event with redacted or truncated text only reserves its
    /// source, since a later event may fit that source better. Call this when the log has ended,
    /// before [`Self::match_deferred_events`].
    pub fn confirm_reservations(&mut self, ledger: &mut ComparisonLedger<'_>) {
        let mut recorder = EventRecorder::new(self.context, ledger, &mut self.notes);
        self.slot_matcher.confirm_reservations(&mut recorder);
    }

    /// Matches each remaining event to its likeliest source, or records it as invented.
    pub fn match_deferred_events(&mut self, ledger: &mut ComparisonLedger<'_>) {
        let context = self.context;
        let mut recorder = EventRecorder::new(context, ledger, &mut self.notes);
        self.slot_matcher.match_deferred_events(&mut recorder);

        for UnexpectedEvent {
            line,
            text,
            slot_index,
        } in std::mem::take(&mut self.unexpected_events)
        {
            let Ok(event) = LoggedEvent::parse(&text) else {
                continue;
            };
            let slots = self.slot_matcher.slots();
            match self
                .added_events
                .find_placement(context, slots, slot_index, &event)
            {
                EventPlacement::OwnEventOf(index) => {
                    self.slot_matcher.assign(index, line, &event, &mut recorder);
                }
                EventPlacement::AddedTo(index) => {
                    let slot = Some((index, &slots[index].source));
                    self.added_events.record(slot, line, &event, &mut recorder);
                }
                EventPlacement::BeaconsOwn => {
                    self.added_events.record(None, line, &event, &mut recorder)
                }
                EventPlacement::Invented => recorder.record_invented_event(line, &event),
            }
        }
        self.added_events
            .check_presence(context, self.slot_matcher.slots(), ledger);
    }
}

impl MatchEvaluator<EventSource<'_>> for EventRecorder<'_, '_> {
    fn score(&self, slot: &SourceSlot<'_>, event: &LoggedEvent<'_>) -> MismatchScore {
        let source = &slot.source;
        // If every hook call was recorded, a step without one is unlikely to have an event. It is
        // ranked with the optional steps.
        let was_hook_never_called = self.context.has_all_hook_calls()
            && source.kind.is_hook()
            && source.hook_call.is_none();
        let mut score = MismatchScore {
            wrong_fields: 0,
            explained_fields: 0,
            is_optional: !slot.is_required || was_hook_never_called,
        };

        let results = check_event_fields(EventWithSource::new(self.context, source, event));
        for field in results.fields.iter().filter(|field| !field.passed) {
            // Of the conventions, only these two tell one source from another. The others tend to
            // differ in every event of a new build.
            if !field.is_false() {
                let names_the_step = field.path == ACTION_FIELD || field.path == "message";
                score.explained_fields += usize::from(names_the_step);
                continue;
            }
            // A value that is the same for the whole run tells no source from another either.
            let fact = self
                .context
                .mappings
                .field(&field.path)
                .and_then(|mapped| mapped.fact);
            if fact.is_some_and(EventFact::is_same_throughout_run) {
                continue;
            }
            // A wrong value that was copied from another part of this source, such as a shortened
            // form of its command, still shows that the event is about this source. No gap looks at
            // the line number, so 0 stands in for it.
            let is_explained = field.copy_of.is_some()
                || self
                    .ledger
                    .would_excuse(&field.to_comparison(source, event, 0));
            if is_explained {
                score.explained_fields += 1;
            } else {
                score.wrong_fields += 1;
            }
        }
        score
    }

    fn has_accepted_action(&self, source: &EventSource<'_>, event: &LoggedEvent<'_>) -> bool {
        // A second report is often logged with the action of the first, which is a fault of its own.
        source.kind == ReportedEventKind::Repeat
            || actions::is_true_action(EventWithSource::new(self.context, source, event))
    }

    fn is_plausible_time(&self, source: &EventSource<'_>, time: Timestamp) -> bool {
        if source.window.is_none_or(|window| window.contains(time)) {
            return true;
        }
        // Beacon may have logged the time at which the record reached it.
        source
            .sent_record
            .and_then(|record| arrival_window(self.context, record.time?))
            .is_some_and(|window| window.contains(time))
    }

    fn start_time(&self, source: &EventSource<'_>) -> Option<Timestamp> {
        source
            .hook_call
            .and(source.window)
            .map(|window| window.from)
    }

    fn record_match(&mut self, slot: &SourceSlot<'_>, line: usize, event: &LoggedEvent<'_>) {
        self.record_event(slot, line, event);
    }

    fn record_invented(&mut self, line: usize, event: &LoggedEvent<'_>) {
        self.record_invented_event(line, event);
    }
}
