//! Matching events to their sources, one to one, and recording how each match fares.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::expected::Pair;
use super::fields::{self, Checked, Inspection};
use super::links::arrival_of;
use super::{actions, suggestion};
use crate::analysis::judge::case::Case;
use crate::analysis::judge::comparison::{Comparison, Ruling, Subject};
use crate::analysis::judge::fidelity;
use crate::analysis::judge::ledger::Ledger;
use crate::analysis::judge::repair::Repair;
use crate::analysis::judge::source::Source;
use crate::base::text::count;
use crate::format::record::did::Place;
use crate::format::record::logged::Event;
use crate::format::record::{Hop, Kind};
use crate::format::scenario::Rule;
use crate::format::scenario::mapping::Change;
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
pub struct Slot<'a> {
    pub source: Source<'a>,
    /// Whether its event must be in the log.
    pub required: bool,
    /// The lines of its events.
    pub lines: Vec<usize>,
}

/// How badly an event fits a source. Less is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Misfit {
    faults: usize,
    excused: usize,
    optional: bool,
}

/// An event that is kept until the log has ended.
#[derive(Clone)]
struct Held {
    line: usize,
    /// The widest of its labels.
    label: String,
    text: String,
}

/// The slot that an event with redacted or cut text has for now. Such an event may fit several.
struct Reservation {
    event: Held,
    slot: usize,
}

/// The sources of one channel.
///
/// An event that fits a source is matched at once, or reserves it. Any other waits until the log has ended, so that a
/// false event cannot take the place of a true one that comes later.
pub struct Matching<'a> {
    case: &'a Case<'a>,
    pub slots: Vec<Slot<'a>>,
    /// By the label that their events have, the slots that have none yet.
    open: HashMap<&'a str, VecDeque<usize>>,
    labels: Vec<Vec<&'a str>>,
    waiting: Vec<Held>,
    /// In the order of the log.
    reservations: Vec<Reservation>,
    pub unchecked: BTreeSet<String>,
}

impl<'a> Matching<'a> {
    pub fn new(
        case: &'a Case<'a>,
        slots: Vec<Slot<'a>>,
        labels_of: impl Fn(&Source<'a>) -> Vec<&'a str>,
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
            unchecked: BTreeSet::new(),
        }
    }

    fn inspect(&self, slot: usize, event: &Event<'_>) -> Inspection {
        fields::inspect(Pair {
            case: self.case,
            source: &self.slots[slot].source,
            event,
        })
    }

    fn misfit(&self, slot: usize, event: &Event<'_>, ledger: &Ledger<'_>) -> Misfit {
        let Slot {
            source, required, ..
        } = &self.slots[slot];
        let inspection = self.inspect(slot, event);
        let wrong: Vec<&Checked> = inspection
            .fields
            .iter()
            .filter(|field| !field.kept)
            .collect();
        // A faithful copy of something else in this very source speaks for the match.
        let is_explained = |field: &Checked| {
            field.copy_of.is_some() || ledger.would_excuse(&field.comparison(source, 0))
        };
        let excused = wrong.iter().filter(|field| is_explained(field)).count();
        let was_never_called =
            self.case.knows_hook_calls() && source.kind.is_hook() && source.hook.is_none();
        Misfit {
            faults: wrong.len() - excused,
            excused,
            optional: !required || was_never_called,
        }
    }

    fn best(
        &self,
        slots: impl Iterator<Item = usize>,
        event: &Event<'_>,
        ledger: &Ledger<'_>,
    ) -> Option<(Misfit, usize)> {
        let mut best: Option<(Misfit, usize)> = None;
        for slot in slots.take(LOOKAHEAD) {
            best = best
                .into_iter()
                .chain([(self.misfit(slot, event, ledger), slot)])
                .min_by_key(|(misfit, _)| *misfit);
            if best.is_some_and(|(misfit, _)| misfit == Misfit::default()) {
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
    pub fn offer(
        &mut self,
        labels: &[&str],
        line: usize,
        event: &Event<'_>,
        ledger: &mut Ledger<'_>,
    ) {
        let label = labels.last().copied().unwrap_or_default();
        let held = || Held {
            line,
            label: label.to_owned(),
            text: event.line.to_owned(),
        };
        match labels
            .iter()
            .find_map(|label| self.open_fit(label, event, ledger))
        {
            Some(slot) if fidelity::has_alterations(event.line) => {
                self.close(slot);
                self.reservations.push(Reservation {
                    event: held(),
                    slot,
                });
            }
            Some(slot) => self.join(slot, line, event, ledger),
            None => self.waiting.push(held()),
        }
    }

    fn open_fit(&self, label: &str, event: &Event<'_>, ledger: &Ledger<'_>) -> Option<usize> {
        self.best(self.candidates(label), event, ledger)
            .filter(|(misfit, _)| misfit.faults == 0)
            .map(|(_, slot)| slot)
    }

    /// Matches the events that have reserved a slot, once they have made room for those that fit no other.
    pub fn confirm_reservations(&mut self, ledger: &mut Ledger<'_>) {
        let mut matches = Vec::new();
        for event in std::mem::take(&mut self.waiting) {
            let next = self
                .reservations
                .partition_point(|other| other.event.line < event.line);
            let neighbours = next.saturating_sub(LOOKAHEAD / 2)
                ..self.reservations.len().min(next + LOOKAHEAD / 2);
            match self.vacate_for(&event, &mut neighbours.collect(), ledger) {
                Some(slot) => matches.push(Reservation { event, slot }),
                None => self.waiting.push(event),
            }
        }
        matches.append(&mut self.reservations);
        matches.sort_by_key(|reservation| reservation.event.line);
        for Reservation {
            event: Held { line, text, .. },
            slot,
        } in matches
        {
            Event::parse(&text)
                .iter()
                .for_each(|event| self.join(slot, line, event, ledger));
        }
    }

    /// Frees a reserved slot that this event fits, by moving its holder to another. Each `movable` one is asked once.
    fn vacate_for(
        &mut self,
        held: &Held,
        movable: &mut Vec<usize>,
        ledger: &Ledger<'_>,
    ) -> Option<usize> {
        let event = Event::parse(&held.text).ok()?;
        loop {
            let fits = |index: &usize| {
                self.misfit(self.reservations[*index].slot, &event, ledger)
                    .faults
                    == 0
            };
            let index = movable.remove(movable.iter().position(fits)?);
            let holder = self.reservations[index].event.clone();
            let open = self.open_fit(&holder.label, &Event::parse(&holder.text).ok()?, ledger);
            if let Some(other) = open.or_else(|| self.vacate_for(&holder, movable, ledger)) {
                self.close(other);
                return Some(std::mem::replace(&mut self.reservations[index].slot, other));
            }
        }
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Matches the events that have waited. One without a source is invented.
    pub fn match_the_rest(&mut self, ledger: &mut Ledger<'_>) {
        for Held { line, label, text } in std::mem::take(&mut self.waiting) {
            let Ok(event) = Event::parse(&text) else {
                continue;
            };
            match self.nearest(&label, &event, ledger) {
                Some(slot) => self.join(slot, line, &event, ledger),
                None => invented(self.case, line, &event, ledger),
            }
        }
    }

    /// The source of an event that fitted none at first: one that it repeats, or else one that it reports wrongly.
    fn nearest(&self, label: &str, event: &Event<'_>, ledger: &Ledger<'_>) -> Option<usize> {
        let all = || (0..self.slots.len()).map(|index| (index, &self.slots[index]));
        let fits = |(misfit, _): &(Misfit, usize)| misfit.faults == 0;
        let open = self.best(self.candidates(label), event, ledger);
        let filled = all()
            .filter(|(index, slot)| !slot.lines.is_empty() && self.labels[*index].contains(&label));
        let is_timely = |source: &Source<'_>, time| {
            let arrival = source
                .record
                .and_then(|record| arrival_of(self.case, record.time?));
            source.window.is_none_or(|window| window.holds(time))
                || arrival.is_some_and(|window| window.holds(time))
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
                    .filter(|(_, slot)| slot.required && slot.lines.is_empty())
                    .map(|(index, _)| index),
                event,
                ledger,
            )
        };
        let is_near = |(misfit, slot): &(Misfit, usize)| {
            let has_action = actions::accepted(&self.slots[*slot].source).contains(&event.action());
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
    pub fn join(&mut self, slot: usize, line: usize, event: &Event<'_>, ledger: &mut Ledger<'_>) {
        self.close(slot);
        self.slots[slot].lines.push(line);
        let Slot { source, lines, .. } = &self.slots[slot];
        ledger.timeline.add_logged(source, line, event);

        let allowed = if is_dropped(self.case, source) {
            0
        } else {
            source.record.map_or(1, |record| record.times_sent)
        };
        let (wanted, logged) = (count(allowed, "time"), count(lines.len(), "time"));
        let (did, sent) = if source.is_sent() {
            (None, Some(wanted.as_str()))
        } else {
            (Some(wanted.as_str()), None)
        };
        let once = Comparison {
            place: Some(Place { file: LOG, line }),
            did,
            sent,
            logged: Some(&logged),
            ..Comparison::of(Rule::Once, *source)
        };
        let ruling = ledger.record(lines.len() <= allowed, once);
        ledger.add_repair(&ruling, || Repair::Remove { line });
        if allowed == 0
            && source
                .record
                .is_some_and(|record| record.meaning.is_chatter)
        {
            return ledger.suggest(&once, || suggestion::for_chatter(source, event.action()));
        }

        let Inspection { fields, unchecked } = self.inspect(slot, event);
        self.record_fields(
            Pair {
                case: self.case,
                source,
                event,
            },
            line,
            &fields,
            ledger,
        );
        self.unchecked.extend(unchecked);
    }

    /// Records whether a source's event is in the log. If none like it is, it may have been dropped on purpose.
    pub fn require(&self, is_there: bool, comparison: Comparison<'_>, ledger: &mut Ledger<'_>) {
        let ruling = record_presence(self.case, is_there, comparison, ledger);
        let Some(source) = comparison
            .source()
            .filter(|_| matches!(ruling, Ruling::Broken(_)))
        else {
            return;
        };
        let mut logged = self
            .slots
            .iter()
            .filter(|slot| !slot.lines.is_empty())
            .map(|slot| &slot.source);
        ledger.suggest(&comparison, || {
            let has_lost_only_its_kind = logged.clone().next().is_some()
                && logged.all(|other| other.stage() != source.stage());
            suggestion::for_dropped(source).filter(|_| has_lost_only_its_kind)
        });
    }

    fn record_fields(
        &self,
        pair: Pair<'_, '_>,
        line: usize,
        fields: &[Checked],
        ledger: &mut Ledger<'_>,
    ) {
        let mut rulings: Vec<(&Checked, Ruling)> = Vec::new();
        for field in fields {
            let is_twin = |other: &Checked| {
                TWINS.contains(&(&field.path, &other.path)) && other.logged == field.logged
            };
            let comparison = field.comparison(pair.source, line);
            let ruling = match rulings.iter().find(|(other, _)| is_twin(other)) {
                Some((_, ruling)) if !field.kept => ruling.clone(),
                _ => ledger.record(field.kept, comparison),
            };
            ledger.add_repair(&ruling, || Repair::Field {
                line,
                path: field.path.to_string(),
                value: field.wanted.example(),
            });
            // An event without a path is not asked what was done to it.
            if field.path == "file.path" && field.logged.is_none() {
                let value =
                    || fields::ideal_event(pair.case, pair.source)["file"]["operation"].take();
                ledger.add_repair(&ruling, || Repair::Field {
                    line,
                    path: "file.operation".to_owned(),
                    value: value(),
                });
            }
            if matches!(ruling, Ruling::Broken(_)) {
                ledger.suggest(&comparison, || suggestion::for_field(pair, field));
            }
            rulings.extend((!field.kept).then_some((field, ruling)));
        }
    }
}

/// Whether this source must not be logged: a mapping says so, or it is chatter that no mapping speaks of.
pub fn is_dropped(case: &Case<'_>, source: &Source<'_>) -> bool {
    let is_spoken_of = || {
        fields::declared(case, source)
            .any(|change| matches!(change, Change::Field(path, _) if path == "event.action"))
    };
    let is_chatter = source
        .record
        .is_some_and(|record| record.meaning.is_chatter);
    (is_chatter && !is_spoken_of())
        || fields::declared(case, source).any(|change| *change == Change::Dropped)
}

/// Records whether a source's event, or its record, is there.
pub fn record_presence(
    case: &Case<'_>,
    is_there: bool,
    comparison: Comparison<'_>,
    ledger: &mut Ledger<'_>,
) -> Ruling {
    let ruling = ledger.record(is_there, comparison);
    if let Some(source) = comparison.source() {
        ledger.add_repair(&ruling, || Repair::Add(fields::ideal_event(case, source)));
        if let (Ruling::Excused(_), Kind::HookTurn, Some(turn)) =
            (&ruling, source.kind, source.turn)
        {
            ledger.lost_turns.insert(turn.id.clone(), turn.usage);
        }
    }
    ruling
}

/// Records an event that nothing explains.
pub fn invented(case: &Case<'_>, line: usize, event: &Event<'_>, ledger: &mut Ledger<'_>) {
    let is_direct = event.channel() == crate::format::record::logged::Channel::Direct;
    let claim = format!("{} {}", event.action(), event.subject());
    let subject = format!("{} under the harness {}", event.action(), event.harness());
    let hop = if is_direct && !case.knows_hook_calls() {
        Hop::DidToLogged
    } else {
        Hop::SentToLogged
    };
    let comparison = Comparison {
        place: Some(Place { file: LOG, line }),
        logged: Some(claim.trim_end()),
        ..Comparison::new(Rule::Invented, hop, Subject::Named(&subject))
    };
    let ruling = ledger.record(false, comparison);
    ledger.add_repair(&ruling, || Repair::Remove { line });
    if is_direct && event.harness() != case.evidence.harness {
        ledger.suggest(&comparison, || suggestion::for_added(event.action()));
    }
}
