//! Matching events to their sources, one to one, and recording how each match fares.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::field_checks::{self, CheckedField, EventFieldResults};
use super::field_expectation::EventWithSource;
use super::sent_sources::arrival_window;
use super::{actions, mapping_suggestion};
use crate::analysis::judge::comparison::{ComparisonOutcome, ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::repair::LogRepair;
use crate::analysis::judge::text_comparison;
use crate::base::text::pluralize;
use crate::format::record::did::RunFileLine;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::{EvidenceHop, ReportedEventKind};
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::MappingChange;
use crate::store::LOG;

/// How many sources an event without a key is tried against.
const LOOKAHEAD: usize = 64;
/// With more wrong fields than this, and another action, an event is no report of a source.
const MOST_FAULTS: usize = 3;
/// Fields that hold the same value. One fault in both is reported once.
const TWINS: [(&str, &str); 2] = [
    ("tool.command", "command.command"),
    ("tool.path", "file.path"),
];

/// A source, and what became of it.
pub struct SourceSlot<'a> {
    pub source: EventSource<'a>,
    /// Whether its event must be in the log.
    pub required: bool,
    /// The lines of its events.
    pub logged_lines: Vec<usize>,
}

/// How badly an event fits a source. Less is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct MismatchScore {
    faults: usize,
    excused: usize,
    optional: bool,
}

/// An event that is kept until the log has ended.
#[derive(Clone)]
struct DeferredEvent {
    line: usize,
    /// The widest of its labels.
    label: String,
    text: String,
}

/// The slot that an event with redacted or cut text has for now. Such an event may fit several.
struct SlotReservation {
    event: DeferredEvent,
    slot: usize,
}

/// The sources of one channel.
///
/// An event that fits a source is matched at once, or reserves it. Any other waits until the log has ended, so that a
/// false event cannot take the place of a true one that comes later.
pub struct EventSourceMatcher<'a> {
    case: &'a JudgeContext<'a>,
    pub slots: Vec<SourceSlot<'a>>,
    /// By the label that their events have, the slots that have none yet.
    open: HashMap<&'a str, VecDeque<usize>>,
    labels: Vec<Vec<&'a str>>,
    waiting: Vec<DeferredEvent>,
    /// In the order of the log.
    reservations: Vec<SlotReservation>,
    pub unchecked_fields: BTreeSet<String>,
}

impl<'a> EventSourceMatcher<'a> {
    pub fn new(
        case: &'a JudgeContext<'a>,
        slots: Vec<SourceSlot<'a>>,
        labels_of: impl Fn(&EventSource<'a>) -> Vec<&'a str>,
    ) -> Self {
        let labels: Vec<Vec<&str>> = slots.iter().map(|slot| labels_of(&slot.source)).collect();
        let mut open: HashMap<&str, VecDeque<usize>> = HashMap::new();
        for (index, labels) in labels.iter().enumerate() {
            labels
                .iter()
                .for_each(|label| open.entry(label).or_default().push_back(index));
        }
        Self {
            case,
            slots,
            open,
            labels,
            waiting: Vec::new(),
            reservations: Vec::new(),
            unchecked_fields: BTreeSet::new(),
        }
    }

    fn inspect(&self, slot: usize, event: &LoggedEvent<'_>) -> EventFieldResults {
        field_checks::check_event_fields(EventWithSource {
            case: self.case,
            source: &self.slots[slot].source,
            event,
        })
    }

    fn misfit(
        &self,
        slot: usize,
        event: &LoggedEvent<'_>,
        ledger: &ComparisonLedger<'_>,
    ) -> MismatchScore {
        let SourceSlot {
            source, required, ..
        } = &self.slots[slot];
        let inspection = self.inspect(slot, event);
        let wrong: Vec<&CheckedField> = inspection
            .fields
            .iter()
            .filter(|field| !field.passed)
            .collect();
        // A faithful copy of something else in this very source speaks for the match.
        let is_explained = |field: &CheckedField| {
            field.copy_of.is_some() || ledger.would_excuse(&field.to_comparison(source, 0))
        };
        let excused = wrong.iter().filter(|field| is_explained(field)).count();
        let was_never_called =
            self.case.has_all_hook_calls() && source.kind.is_hook() && source.hook_call.is_none();
        MismatchScore {
            faults: wrong.len() - excused,
            excused,
            optional: !required || was_never_called,
        }
    }

    fn best(
        &self,
        slots: impl Iterator<Item = usize>,
        event: &LoggedEvent<'_>,
        ledger: &ComparisonLedger<'_>,
    ) -> Option<(MismatchScore, usize)> {
        let mut best: Option<(MismatchScore, usize)> = None;
        for slot in slots.take(LOOKAHEAD) {
            best = best
                .into_iter()
                .chain([(self.misfit(slot, event, ledger), slot)])
                .min_by_key(|(misfit, _)| *misfit);
            if best.is_some_and(|(misfit, _)| misfit == MismatchScore::default()) {
                break;
            }
        }
        best
    }

    /// The open slots with this label: the required ones, and then the others.
    fn candidates(&self, label: &str) -> impl Iterator<Item = usize> + Clone {
        let open = self.open.get(label).into_iter().flatten().copied();
        let (required, optional) = (
            open.clone().filter(|slot| self.slots[*slot].required),
            open.filter(|slot| !self.slots[*slot].required),
        );
        required.take(LOOKAHEAD / 2).chain(optional)
    }

    /// Takes an event whose source is not known yet. Its `labels` are tried in turn, so the widest comes last.
    pub fn match_or_defer(
        &mut self,
        labels: &[&str],
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let label = labels.last().copied().unwrap_or_default();
        let held = || DeferredEvent {
            line,
            label: label.to_owned(),
            text: event.line.to_owned(),
        };
        match labels
            .iter()
            .find_map(|label| self.open_fit(label, event, ledger))
        {
            Some(slot) if text_comparison::contains_redaction_or_truncation(event.line) => {
                self.close(slot);
                self.reservations.push(SlotReservation {
                    event: held(),
                    slot,
                });
            }
            Some(slot) => self.record_match(slot, line, event, ledger),
            None => self.waiting.push(held()),
        }
    }

    fn open_fit(
        &self,
        label: &str,
        event: &LoggedEvent<'_>,
        ledger: &ComparisonLedger<'_>,
    ) -> Option<usize> {
        self.best(self.candidates(label), event, ledger)
            .filter(|(misfit, _)| misfit.faults == 0)
            .map(|(_, slot)| slot)
    }

    /// Matches the events that have reserved a slot, once they have made room for those that fit no other.
    pub fn confirm_reservations(&mut self, ledger: &mut ComparisonLedger<'_>) {
        let mut matches = Vec::new();
        for event in std::mem::take(&mut self.waiting) {
            let next = self
                .reservations
                .partition_point(|other| other.event.line < event.line);
            let neighbours = next.saturating_sub(LOOKAHEAD / 2)
                ..self.reservations.len().min(next + LOOKAHEAD / 2);
            match self.vacate_for(&event, &mut neighbours.collect(), ledger) {
                Some(slot) => matches.push(SlotReservation { event, slot }),
                None => self.waiting.push(event),
            }
        }
        matches.append(&mut self.reservations);
        matches.sort_by_key(|reservation| reservation.event.line);
        for SlotReservation {
            event: DeferredEvent { line, text, .. },
            slot,
        } in matches
        {
            LoggedEvent::parse(&text)
                .iter()
                .for_each(|event| self.record_match(slot, line, event, ledger));
        }
    }

    /// Frees a reserved slot that this event fits, by moving its holder to another. Each `movable` one is asked once.
    fn vacate_for(
        &mut self,
        held: &DeferredEvent,
        movable: &mut Vec<usize>,
        ledger: &ComparisonLedger<'_>,
    ) -> Option<usize> {
        let event = LoggedEvent::parse(&held.text).ok()?;
        loop {
            let fits = |index: &usize| {
                self.misfit(self.reservations[*index].slot, &event, ledger)
                    .faults
                    == 0
            };
            let index = movable.remove(movable.iter().position(fits)?);
            let holder = self.reservations[index].event.clone();
            let open = self.open_fit(
                &holder.label,
                &LoggedEvent::parse(&holder.text).ok()?,
                ledger,
            );
            if let Some(other) = open.or_else(|| self.vacate_for(&holder, movable, ledger)) {
                self.close(other);
                return Some(std::mem::replace(&mut self.reservations[index].slot, other));
            }
        }
    }

    pub fn has_deferred_events(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Matches the events that have waited. One without a source is invented.
    pub fn match_deferred_events(&mut self, ledger: &mut ComparisonLedger<'_>) {
        for DeferredEvent { line, label, text } in std::mem::take(&mut self.waiting) {
            let Ok(event) = LoggedEvent::parse(&text) else {
                continue;
            };
            match self.nearest(&label, &event, ledger) {
                Some(slot) => self.record_match(slot, line, &event, ledger),
                None => record_invented_event(self.case, line, &event, ledger),
            }
        }
    }

    /// The source of an event that fitted none at first: one that it repeats, or else one that it reports wrongly.
    fn nearest(
        &self,
        label: &str,
        event: &LoggedEvent<'_>,
        ledger: &ComparisonLedger<'_>,
    ) -> Option<usize> {
        let all = || (0..self.slots.len()).map(|index| (index, &self.slots[index]));
        let fits = |(misfit, _): &(MismatchScore, usize)| misfit.faults == 0;
        let open = self.best(self.candidates(label), event, ledger);
        let filled = all().filter(|(index, slot)| {
            !slot.logged_lines.is_empty() && self.labels[*index].contains(&label)
        });
        let is_timely = |source: &EventSource<'_>, time| {
            let arrival = source
                .sent_record
                .and_then(|record| arrival_window(self.case, record.time?));
            source.window.is_none_or(|window| window.contains(time))
                || arrival.is_some_and(|window| window.contains(time))
        };
        let alike = filled.filter(|(_, slot)| {
            event
                .time()
                .is_none_or(|time| is_timely(&slot.source, time))
        });
        let repeated = || {
            self.best(alike.map(|(index, _)| index), event, ledger)
                .filter(fits)
        };
        // Its label may be what is wrong.
        let relabelled = || {
            self.best(
                all()
                    .filter(|(_, slot)| slot.required && slot.logged_lines.is_empty())
                    .map(|(index, _)| index),
                event,
                ledger,
            )
        };
        let is_near = |(misfit, slot): &(MismatchScore, usize)| {
            let has_action =
                actions::accepted_actions(&self.slots[*slot].source).contains(&event.action());
            has_action || (misfit.faults <= MOST_FAULTS && !misfit.optional)
        };
        let found = open.filter(fits).or_else(repeated).or(open.filter(is_near));
        found
            .or_else(|| relabelled().filter(|(misfit, _)| misfit.faults <= MOST_FAULTS))
            .map(|(_, slot)| slot)
    }

    /// Offers a slot to no further event.
    fn close(&mut self, slot: usize) {
        for label in &self.labels[slot] {
            let open = self.open.get_mut(label);
            let _ = open.and_then(|open| open.remove(open.binary_search(&slot).ok()?));
        }
    }

    /// Records an event as a report of this slot's source.
    pub fn record_match(
        &mut self,
        slot: usize,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        self.close(slot);
        self.slots[slot].logged_lines.push(line);
        let SourceSlot {
            source,
            logged_lines: lines,
            ..
        } = &self.slots[slot];
        ledger.timeline.add_logged(source, line, event);

        let allowed = if must_not_be_logged(self.case, source) {
            0
        } else {
            source.sent_record.map_or(1, |record| record.times_sent)
        };
        let (wanted, logged) = (pluralize(allowed, "time"), pluralize(lines.len(), "time"));
        let (did, sent) = if source.is_sent() {
            (None, Some(wanted.as_str()))
        } else {
            (Some(wanted.as_str()), None)
        };
        let once = RuleComparison {
            place: Some(RunFileLine { file: LOG, line }),
            did,
            sent,
            logged: Some(&logged),
            ..RuleComparison::for_source(JudgeRule::Once, *source)
        };
        let ruling = ledger.record(lines.len() <= allowed, once);
        ledger.add_repair(&ruling, || LogRepair::RemoveLine { line });
        if allowed == 0
            && source
                .sent_record
                .is_some_and(|record| record.interpreted.is_agent_internal)
        {
            return ledger.suggest_mapping(&once, || {
                mapping_suggestion::for_chatter(source, event.action())
            });
        }

        let EventFieldResults {
            fields,
            unchecked_fields: unchecked,
        } = self.inspect(slot, event);
        self.record_fields(
            EventWithSource {
                case: self.case,
                source,
                event,
            },
            line,
            &fields,
            ledger,
        );
        self.unchecked_fields.extend(unchecked);
    }

    /// Records whether a source's event is in the log. If none like it is, it may have been dropped on purpose.
    pub fn require_event(
        &self,
        is_there: bool,
        comparison: RuleComparison<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let ruling = record_presence(self.case, is_there, comparison, ledger);
        let Some(source) = comparison
            .source()
            .filter(|_| matches!(ruling, ComparisonOutcome::Failed(_)))
        else {
            return;
        };
        let mut logged = self
            .slots
            .iter()
            .filter(|slot| !slot.logged_lines.is_empty())
            .map(|slot| &slot.source);
        ledger.suggest_mapping(&comparison, || {
            let has_lost_only_its_kind = logged.clone().next().is_some()
                && logged.all(|other| other.stage_name() != source.stage_name());
            mapping_suggestion::for_dropped_source(source).filter(|_| has_lost_only_its_kind)
        });
    }

    fn record_fields(
        &self,
        pair: EventWithSource<'_, '_>,
        line: usize,
        fields: &[CheckedField],
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let mut rulings: Vec<(&CheckedField, ComparisonOutcome)> = Vec::new();
        for field in fields {
            let is_twin = |other: &CheckedField| {
                TWINS.contains(&(&field.path, &other.path)) && other.logged == field.logged
            };
            let comparison = field.to_comparison(pair.source, line);
            let ruling = match rulings.iter().find(|(other, _)| is_twin(other)) {
                Some((_, ruling)) if !field.passed => ruling.clone(),
                _ => ledger.record(field.passed, comparison),
            };
            ledger.add_repair(&ruling, || LogRepair::SetField {
                line,
                path: field.path.to_string(),
                value: field.expected.example(),
            });
            // An event without a path is not asked what was done to it.
            if field.path == "file.path" && field.logged.is_none() {
                let value = || {
                    field_checks::build_expected_event(pair.case, pair.source)["file"]["operation"]
                        .take()
                };
                ledger.add_repair(&ruling, || LogRepair::SetField {
                    line,
                    path: "file.operation".to_owned(),
                    value: value(),
                });
            }
            if matches!(ruling, ComparisonOutcome::Failed(_)) {
                ledger.suggest_mapping(&comparison, || mapping_suggestion::for_field(pair, field));
            }
            rulings.extend((!field.passed).then_some((field, ruling)));
        }
    }
}

/// Whether this source must not be logged: a mapping says so, or it is chatter that no mapping speaks of.
pub fn must_not_be_logged(case: &JudgeContext<'_>, source: &EventSource<'_>) -> bool {
    let is_spoken_of = || {
        field_checks::declared_changes(case, source)
            .any(|change| matches!(change, MappingChange::Field(path, _) if path == "event.action"))
    };
    let is_chatter = source
        .sent_record
        .is_some_and(|record| record.interpreted.is_agent_internal);
    (is_chatter && !is_spoken_of())
        || field_checks::declared_changes(case, source)
            .any(|change| *change == MappingChange::Dropped)
}

/// Records whether a source's event, or its record, is there.
pub fn record_presence(
    case: &JudgeContext<'_>,
    is_there: bool,
    comparison: RuleComparison<'_>,
    ledger: &mut ComparisonLedger<'_>,
) -> ComparisonOutcome {
    let ruling = ledger.record(is_there, comparison);
    if let Some(source) = comparison.source() {
        ledger.add_repair(&ruling, || {
            LogRepair::AddEvent(field_checks::build_expected_event(case, source))
        });
        if let (ComparisonOutcome::Excused(_), ReportedEventKind::HookTurn, Some(turn)) =
            (&ruling, source.kind, source.turn)
        {
            ledger.lost_turn_usage.insert(turn.id.clone(), turn.usage);
        }
    }
    ruling
}

/// Records an event that nothing explains.
pub fn record_invented_event(
    case: &JudgeContext<'_>,
    line: usize,
    event: &LoggedEvent<'_>,
    ledger: &mut ComparisonLedger<'_>,
) {
    let is_direct = event.channel() == crate::format::record::logged::LoggedEventChannel::Direct;
    let claim = format!("{} {}", event.action(), event.key_field());
    let subject = format!("{} under the harness {}", event.action(), event.harness());
    let hop = if is_direct && !case.has_all_hook_calls() {
        EvidenceHop::DidToLogged
    } else {
        EvidenceHop::SentToLogged
    };
    let comparison = RuleComparison {
        place: Some(RunFileLine { file: LOG, line }),
        logged: Some(claim.trim_end()),
        ..RuleComparison::new(JudgeRule::Invented, hop, ComparisonSubject::Named(&subject))
    };
    let ruling = ledger.record(false, comparison);
    ledger.add_repair(&ruling, || LogRepair::RemoveLine { line });
    if is_direct && event.harness() != case.evidence.harness {
        ledger.suggest_mapping(&comparison, || {
            mapping_suggestion::for_added_action(event.action())
        });
    }
}
