//! The algorithm that decides which source each event in Beacon's log reports.
//!
//! A *source* is something that should become one event, such as a record that the agent sent or
//! the end of a tool call. Each source has a *slot*, which collects the log lines that report it.
//! In a faithful log, every required slot gets one line and every line gets one slot. An empty slot
//! is a lost event, a slot with two lines is a duplicate, and a line with no slot is invented.
//!
//! The log is read once and is too large to keep, so most events are matched as they arrive:
//!
//! 1. An event whose id names its source goes to that slot, whatever its other fields say
//!    ([`SlotMatcher::assign`]).
//! 2. Any other event is compared with the open slots that share a *label* with it, such as the
//!    name of a tool or a metric ([`SlotMatcher::match_or_defer`]). It *fits* a slot if none of its
//!    fields is wrong for that source, and it takes the slot that it fits best. Ties go to the
//!    earliest slot, so identical calls are paired in order.
//! 3. An event with redacted or truncated text may fit several sources, so it only *reserves* its
//!    slot. An event that fits no open slot is *deferred*, so that a false event cannot take the
//!    slot of a true one that comes later. Only these two kinds of event are kept in memory.
//!
//! Two more steps follow the end of the log:
//!
//! 4. A deferred event that fits a reserved slot gets that slot if the holder can move to another,
//!    which may move a further holder in turn. This is the augmenting path search of bipartite
//!    matching. The reservations then become final ([`SlotMatcher::confirm_reservations`]).
//! 5. Each event that is still deferred goes to an open slot that it fits, else to a filled slot
//!    that it repeats, else to an open slot that it reports wrongly. If there is none, the event is
//!    invented ([`SlotMatcher::match_deferred_events`]).
//!
//! Every search is cut off after [`MAX_CANDIDATES`] slots. An event that is far out of order among
//! sources with the same label may therefore be matched to the wrong one. Its fields are then
//! reported as wrong, so the limit can fail a faithful log but cannot hide a wrong field.
//!
//! This module looks at no source itself. A [`MatchEvaluator`] compares events with
//! sources and receives the results.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;

use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::text_comparison::contains_redaction_or_truncation;
use crate::format::record::logged::LoggedEvent;

/// The most slots that one search compares an event with.
const MAX_CANDIDATES: usize = 64;

/// The most required slots that one search by label tries. Optional slots fill the rest of its
/// limit.
pub const MAX_REQUIRED_CANDIDATES: usize = MAX_CANDIDATES / 2;

/// How many reservations before a deferred event, and how many after it, may be moved for it.
const MAX_NEIGHBOURING_RESERVATIONS: usize = MAX_CANDIDATES / 2;

/// An event whose action or label does not match a source may still be a wrong report of that
/// source. With more wrong fields than this, it counts as invented instead.
pub const MAX_WRONG_FIELDS: usize = 3;

/// A source, and the events that have been matched to it.
pub struct MatchSlot<Source> {
    pub source: Source,
    /// Whether the log must have an event for the source.
    pub is_required: bool,
    /// The line numbers of the matched events, in the order in which they were matched.
    pub logged_lines: Vec<usize>,
}

/// The slot of a real source, as opposed to one in a test of this module.
pub type SourceSlot<'a> = MatchSlot<EventSource<'a>>;

impl<Source> MatchSlot<Source> {
    /// Creates a slot that has no event yet.
    pub fn new(source: Source, is_required: bool) -> Self {
        Self {
            source,
            is_required,
            logged_lines: Vec::new(),
        }
    }

    pub fn is_logged(&self) -> bool {
        !self.logged_lines.is_empty()
    }
}

/// How badly an event fits a source. Lower is better, and the fields are compared in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MismatchScore {
    /// The number of wrong fields that nothing explains.
    pub wrong_fields: usize,
    /// The number of wrong fields with a known cause, such as a known gap (a documented fault of
    /// Beacon or the agent). They do not stop a fit.
    pub explained_fields: usize,
    /// Whether the source need not have an event. A source that must have one is the better choice.
    pub is_optional: bool,
}

impl MismatchScore {
    /// The score that no other can beat.
    const PERFECT: Self = Self {
        wrong_fields: 0,
        explained_fields: 0,
        is_optional: false,
    };

    fn is_fit(self) -> bool {
        self.wrong_fields == 0
    }
}

/// Compares events with sources for a [`SlotMatcher`], and receives its decisions.
pub trait MatchEvaluator<Source> {
    /// Returns how badly the event fits the slot's source.
    fn score(&self, slot: &MatchSlot<Source>, event: &LoggedEvent<'_>) -> MismatchScore;

    /// Returns whether the event's action is one that an event of this source may have.
    fn has_accepted_action(&self, source: &Source, event: &LoggedEvent<'_>) -> bool;

    /// Returns whether an event of this source could have this timestamp.
    fn is_plausible_time(&self, source: &Source, time: Timestamp) -> bool;

    /// Returns when a source began to be reported, if that is known.
    fn start_time(&self, source: &Source) -> Option<Timestamp>;

    /// Receives a final match. The slot's `logged_lines` already end with `line`.
    fn record_match(&mut self, slot: &MatchSlot<Source>, line: usize, event: &LoggedEvent<'_>);

    /// Receives an event that has no source.
    fn record_invented(&mut self, line: usize, event: &LoggedEvent<'_>);
}

/// A slot that an event has been compared with, and the result.
#[derive(Clone, Copy)]
struct ScoredSlot {
    slot_index: usize,
    score: MismatchScore,
}

/// An event that is kept until the log has ended.
#[derive(Clone)]
struct DeferredEvent {
    line: usize,
    /// The least specific of the event's labels.
    label: String,
    /// The event's line of JSON, which is parsed again when it is needed.
    text: String,
}

/// The provisional match of an event with redacted or truncated text.
struct SlotReservation {
    event: DeferredEvent,
    slot_index: usize,
}

/// Matches the events of one log to a fixed list of slots. See the module's description.
pub struct SlotMatcher<'a, Source> {
    slots: Vec<MatchSlot<Source>>,
    /// The labels of each slot, by the slot's index.
    slot_labels: Vec<Vec<&'a str>>,
    /// The indexes of the slots that are neither filled nor reserved, in ascending order.
    open_slots_by_label: HashMap<&'a str, VecDeque<usize>>,
    /// The events that have no slot yet, in the order of the log.
    deferred_events: Vec<DeferredEvent>,
    /// The provisional matches, in the order of the log.
    reservations: Vec<SlotReservation>,
}

impl<'a, Source> SlotMatcher<'a, Source> {
    /// Creates a matcher. `labels_of` returns the labels under which events can find a source.
    pub fn new(slots: Vec<MatchSlot<Source>>, labels_of: impl Fn(&Source) -> Vec<&'a str>) -> Self {
        let slot_labels: Vec<Vec<&str>> =
            slots.iter().map(|slot| labels_of(&slot.source)).collect();

        let mut open_slots_by_label: HashMap<&str, VecDeque<usize>> = HashMap::new();
        for (slot_index, labels) in slot_labels.iter().enumerate() {
            for label in labels {
                let open_slots = open_slots_by_label.entry(label).or_default();
                open_slots.push_back(slot_index);
            }
        }

        Self {
            slots,
            slot_labels,
            open_slots_by_label,
            deferred_events: Vec::new(),
            reservations: Vec::new(),
        }
    }

    pub fn slots(&self) -> &[MatchSlot<Source>] {
        &self.slots
    }

    pub fn has_deferred_events(&self) -> bool {
        !self.deferred_events.is_empty()
    }

    /// Matches an event to this slot permanently, whether or not it fits or the slot is filled.
    pub fn assign(
        &mut self,
        slot_index: usize,
        line: usize,
        event: &LoggedEvent<'_>,
        evaluator: &mut impl MatchEvaluator<Source>,
    ) {
        self.close_slot(slot_index);
        let slot = &mut self.slots[slot_index];
        slot.logged_lines.push(line);
        evaluator.record_match(slot, line, event);
    }

    /// Matches an event to the open slot that it fits best, reserves that slot, or defers the
    /// event if it fits none. The `labels` are tried in turn, so the least specific comes last.
    pub fn match_or_defer(
        &mut self,
        labels: &[&str],
        line: usize,
        event: &LoggedEvent<'_>,
        evaluator: &mut impl MatchEvaluator<Source>,
    ) {
        let fitting_slot = labels
            .iter()
            .find_map(|label| self.find_fitting_open_slot(label, event, evaluator));
        if let Some(slot_index) = fitting_slot
            && !contains_redaction_or_truncation(event.line)
        {
            self.assign(slot_index, line, event, evaluator);
            return;
        }

        let event = DeferredEvent {
            line,
            label: labels.last().copied().unwrap_or_default().to_owned(),
            text: event.line.to_owned(),
        };
        match fitting_slot {
            Some(slot_index) => {
                self.close_slot(slot_index);
                let reservation = SlotReservation { event, slot_index };
                self.reservations.push(reservation);
            }
            None => self.deferred_events.push(event),
        }
    }

    /// Moves reservations to make room for deferred events, and then makes all of these matches
    /// final, in the order of the log. Call it when the log has ended.
    pub fn confirm_reservations(&mut self, evaluator: &mut impl MatchEvaluator<Source>) {
        let mut confirmed = Vec::new();
        for event in std::mem::take(&mut self.deferred_events) {
            let mut movable = self.reservations_near(event.line);
            match self.free_reserved_slot_for(&event, &mut movable, evaluator) {
                Some(slot_index) => confirmed.push(SlotReservation { event, slot_index }),
                None => self.deferred_events.push(event),
            }
        }

        confirmed.append(&mut self.reservations);
        confirmed.sort_by_key(|reservation| reservation.event.line);
        self.order_lookalikes_by_time(&mut confirmed, evaluator);
        for SlotReservation { event, slot_index } in confirmed {
            if let Ok(parsed) = LoggedEvent::parse(&event.text) {
                self.assign(slot_index, event.line, &parsed, evaluator);
            }
        }
    }

    /// Redaction can make the events of different calls the same. Such events get their slots in the
    /// order in which the sources were reported, which for parallel calls is not that of the slots.
    fn order_lookalikes_by_time(
        &self,
        reservations: &mut [SlotReservation],
        evaluator: &impl MatchEvaluator<Source>,
    ) {
        let mut positions_by_look: HashMap<[String; 2], Vec<usize>> = HashMap::new();
        for (position, reservation) in reservations.iter().enumerate() {
            if let Ok(event) = LoggedEvent::parse(&reservation.event.text) {
                let look = [event.action(), event.key_field()].map(str::to_owned);
                positions_by_look.entry(look).or_default().push(position);
            }
        }

        for positions in positions_by_look.into_values() {
            let mut slot_indexes: Vec<usize> = positions
                .iter()
                .map(|position| reservations[*position].slot_index)
                .collect();
            slot_indexes.sort_by_key(|index| evaluator.start_time(&self.slots[*index].source));
            let fits_as_well = |(position, slot_index): (&usize, &usize)| {
                let reservation = &reservations[*position];
                reservation.slot_index == *slot_index
                    || LoggedEvent::parse(&reservation.event.text).is_ok_and(|event| {
                        evaluator.score(&self.slots[*slot_index], &event)
                            <= evaluator.score(&self.slots[reservation.slot_index], &event)
                    })
            };
            if positions.iter().zip(&slot_indexes).all(fits_as_well) {
                for (position, slot_index) in positions.into_iter().zip(slot_indexes) {
                    reservations[position].slot_index = slot_index;
                }
            }
        }
    }

    /// Matches each deferred event to its likeliest source, or records it as invented. Call it
    /// after [`Self::confirm_reservations`].
    pub fn match_deferred_events(&mut self, evaluator: &mut impl MatchEvaluator<Source>) {
        for DeferredEvent { line, label, text } in std::mem::take(&mut self.deferred_events) {
            let Ok(event) = LoggedEvent::parse(&text) else {
                continue;
            };
            match self.find_likeliest_slot(&label, &event, evaluator) {
                Some(slot_index) => self.assign(slot_index, line, &event, evaluator),
                None => evaluator.record_invented(line, &event),
            }
        }
    }

    /// Removes a slot from the open ones, if it is still among them.
    fn close_slot(&mut self, slot_index: usize) {
        for label in &self.slot_labels[slot_index] {
            if let Some(open_slots) = self.open_slots_by_label.get_mut(label)
                && let Ok(position) = open_slots.binary_search(&slot_index)
            {
                open_slots.remove(position);
            }
        }
    }

    /// Returns the slot with the lowest score among the first [`MAX_CANDIDATES`] of these, and the
    /// earliest of those that tie. Returns `None` only if there are no slots.
    fn find_best_slot(
        &self,
        slot_indexes: impl Iterator<Item = usize>,
        event: &LoggedEvent<'_>,
        evaluator: &impl MatchEvaluator<Source>,
    ) -> Option<ScoredSlot> {
        let mut best: Option<ScoredSlot> = None;
        for slot_index in slot_indexes.take(MAX_CANDIDATES) {
            let score = evaluator.score(&self.slots[slot_index], event);
            if best.is_none_or(|best| score < best.score) {
                best = Some(ScoredSlot { slot_index, score });
            }
            if score == MismatchScore::PERFECT {
                break;
            }
        }
        best
    }

    /// Returns the best of the open slots with this label, whether or not the event fits it.
    /// Required slots are tried before optional ones.
    fn find_best_open_slot(
        &self,
        label: &str,
        event: &LoggedEvent<'_>,
        evaluator: &impl MatchEvaluator<Source>,
    ) -> Option<ScoredSlot> {
        let open_slots = self.open_slots_by_label.get(label)?.iter().copied();
        let required = open_slots
            .clone()
            .filter(|index| self.slots[*index].is_required);
        let optional = open_slots.filter(|index| !self.slots[*index].is_required);
        let candidates = required.take(MAX_REQUIRED_CANDIDATES).chain(optional);
        self.find_best_slot(candidates, event, evaluator)
    }

    /// Returns the best of the open slots with this label, or `None` if the event fits none.
    fn find_fitting_open_slot(
        &self,
        label: &str,
        event: &LoggedEvent<'_>,
        evaluator: &impl MatchEvaluator<Source>,
    ) -> Option<usize> {
        let best = self.find_best_open_slot(label, event, evaluator)?;
        best.score.is_fit().then_some(best.slot_index)
    }

    /// Returns the indexes of the reservations whose events are closest to this line of the log.
    fn reservations_near(&self, line: usize) -> Vec<usize> {
        let first_after = self
            .reservations
            .partition_point(|reservation| reservation.event.line < line);
        let start = first_after.saturating_sub(MAX_NEIGHBOURING_RESERVATIONS);
        let end = (first_after + MAX_NEIGHBOURING_RESERVATIONS).min(self.reservations.len());
        (start..end).collect()
    }

    /// Frees a reserved slot that `claimant` fits. The event that has reserved it, its *holder*, is
    /// moved to another slot that it fits. Returns the freed slot, or `None` if no holder can move.
    ///
    /// `movable` lists the reservations that may be moved. Each is removed when it is tried, so the
    /// recursion ends.
    fn free_reserved_slot_for(
        &mut self,
        claimant: &DeferredEvent,
        movable: &mut Vec<usize>,
        evaluator: &impl MatchEvaluator<Source>,
    ) -> Option<usize> {
        let claimant_event = LoggedEvent::parse(&claimant.text).ok()?;
        loop {
            let position = movable.iter().position(|reservation_index| {
                let slot = &self.slots[self.reservations[*reservation_index].slot_index];
                evaluator.score(slot, &claimant_event).is_fit()
            })?;
            let reservation_index = movable.remove(position);

            let holder = self.reservations[reservation_index].event.clone();
            let open_slot = {
                let holder_event = LoggedEvent::parse(&holder.text).ok()?;
                self.find_fitting_open_slot(&holder.label, &holder_event, evaluator)
            };
            let new_slot =
                open_slot.or_else(|| self.free_reserved_slot_for(&holder, movable, evaluator));
            if let Some(new_slot) = new_slot {
                self.close_slot(new_slot);
                let held_slot = &mut self.reservations[reservation_index].slot_index;
                return Some(std::mem::replace(held_slot, new_slot));
            }
        }
    }

    /// Returns the slot that a deferred event most likely reports, or `None` if it is invented.
    fn find_likeliest_slot(
        &self,
        label: &str,
        event: &LoggedEvent<'_>,
        evaluator: &impl MatchEvaluator<Source>,
    ) -> Option<usize> {
        let best_open = self.find_best_open_slot(label, event, evaluator);
        if let Some(open) = best_open
            && open.score.is_fit()
        {
            return Some(open.slot_index);
        }

        if let Some(slot_index) = self.find_repeated_slot(label, event, evaluator) {
            return Some(slot_index);
        }

        if let Some(open) = best_open
            && self.is_wrong_report_of(open, event, evaluator)
        {
            return Some(open.slot_index);
        }

        // The label itself may be what is wrong, so the slots with other labels are tried too.
        let missing_slots = (0..self.slots.len()).filter(|index| {
            let slot = &self.slots[*index];
            slot.is_required && !slot.is_logged()
        });
        let best = self.find_best_slot(missing_slots, event, evaluator)?;
        (best.score.wrong_fields <= MAX_WRONG_FIELDS).then_some(best.slot_index)
    }

    /// Returns a filled slot with this label that the event fits, which makes it a duplicate.
    fn find_repeated_slot(
        &self,
        label: &str,
        event: &LoggedEvent<'_>,
        evaluator: &impl MatchEvaluator<Source>,
    ) -> Option<usize> {
        // In a long log, the time narrows the search to the few slots that are worth comparing.
        let time = event.time();
        let filled_slots = (0..self.slots.len()).filter(|index| {
            let slot = &self.slots[*index];
            slot.is_logged()
                && self.slot_labels[*index].contains(&label)
                && time.is_none_or(|time| evaluator.is_plausible_time(&slot.source, time))
        });
        let best = self.find_best_slot(filled_slots, event, evaluator)?;
        best.score.is_fit().then_some(best.slot_index)
    }

    /// Returns whether an event that does not fit a slot is still close enough to be about it. That
    /// is so if its action is right, or if the slot is required and few fields are wrong.
    fn is_wrong_report_of(
        &self,
        candidate: ScoredSlot,
        event: &LoggedEvent<'_>,
        evaluator: &impl MatchEvaluator<Source>,
    ) -> bool {
        let ScoredSlot { slot_index, score } = candidate;
        evaluator.has_accepted_action(&self.slots[slot_index].source, event)
            || (score.wrong_fields <= MAX_WRONG_FIELDS && !score.is_optional)
    }
}
