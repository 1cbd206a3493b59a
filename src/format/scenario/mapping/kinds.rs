//! Sets of the kinds of thing that an event can report, and the names that mappings have for them.

use strum::IntoEnumIterator;

use crate::format::record::ReportedEventKind;

/// A set of event kinds, with one bit for each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventKindSet(u64);

pub const NO_KINDS: EventKindSet = EventKindSet(0);
/// The kinds that the agent sends to the collector as OTLP.
pub const SENT_KINDS: EventKindSet =
    EventKindSet::range(ReportedEventKind::Prompt, ReportedEventKind::Span);
/// The kinds that Beacon's hooks log.
pub const HOOK_KINDS: EventKindSet =
    EventKindSet::range(ReportedEventKind::HookStart, ReportedEventKind::HookEnd);
const ALL_KINDS: EventKindSet =
    EventKindSet::range(ReportedEventKind::Prompt, ReportedEventKind::Install);
/// The OTLP log records of which the judge reads only the name and the usage.
pub const NAME_ONLY_KINDS: EventKindSet =
    EventKindSet::range(ReportedEventKind::Error, ReportedEventKind::Activity);
/// The kinds that hooks log about a tool call.
const CALL_HOOK_KINDS: EventKindSet =
    EventKindSet::range(ReportedEventKind::HookBefore, ReportedEventKind::HookAfter);
/// The kinds that are about a tool call, whether a hook or the collector logs them.
pub const CALL_KINDS: EventKindSet =
    EventKindSet::range(ReportedEventKind::Decision, ReportedEventKind::Result)
        .union(CALL_HOOK_KINDS);

/// The sets that a mapping can call by one name, with the largest first.
const NAMED_SETS: [(&str, EventKindSet); 5] = [
    ("all", ALL_KINDS),
    ("sent", SENT_KINDS),
    ("hooks", HOOK_KINDS),
    ("calls", CALL_KINDS),
    ("call-hooks", CALL_HOOK_KINDS),
];

impl EventKindSet {
    /// Returns the set that holds only this kind.
    pub const fn one(kind: ReportedEventKind) -> Self {
        Self(1 << kind as u32)
    }

    /// Returns the kinds from `first` to `last` inclusive, in the order of their declaration. For
    /// example, bits 1 to 3 are `0b10000 - 0b10`, which is `0b1110`.
    const fn range(first: ReportedEventKind, last: ReportedEventKind) -> Self {
        Self((2 << last as u32) - (1 << first as u32))
    }

    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn contains(self, kind: ReportedEventKind) -> bool {
        self.includes(Self::one(kind))
    }

    /// Returns the number of kinds in the set.
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether every kind of `other` is in this set.
    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Returns every name that a mapping can use, each with the kinds that it stands for.
    pub fn all_names() -> impl Iterator<Item = (&'static str, Self)> {
        let single_kinds = ReportedEventKind::iter().map(|kind| (kind.into(), Self::one(kind)));
        NAMED_SETS.into_iter().chain(single_kinds)
    }

    /// Returns the kinds that a name such as `hooks` or `result` stands for.
    pub fn from_name(name: &str) -> Option<Self> {
        let (_, kinds) = Self::all_names().find(|(known_name, _)| *known_name == name)?;
        Some(kinds)
    }

    /// Returns the kinds that some valid names stand for, or `None` if there are no names.
    pub fn from_names(names: &[String]) -> Option<Self> {
        let sets = names.iter().filter_map(|name| Self::from_name(name));
        sets.reduce(Self::union)
    }

    /// Returns a short list of names that together stand for this set.
    pub fn to_names(self) -> Vec<String> {
        let mut names = Vec::new();
        let mut named_kinds = NO_KINDS;
        for (name, kinds) in Self::all_names() {
            if self.includes(kinds) && !named_kinds.includes(kinds) {
                names.push(name.to_owned());
                named_kinds = named_kinds.union(kinds);
            }
        }
        names
    }
}
