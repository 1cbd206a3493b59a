//! Pairs the events of an earlier run with those of a later one, among events that may report the
//! same record.

use std::collections::{HashMap, VecDeque};

use super::input_noise::without_numbers;
use super::traced_run::ComparableEvent;
use crate::format::scenario::mapping::ACTION_FIELD;

/// The ways to recognise an event in another run, from the surest to the least sure.
const PAIRING_KEYS: [fn(&ComparableEvent) -> Option<String>; 7] = [
    |event| Some(format!("{:?}", event.fields)),
    own_content,
    |event| Some(without_numbers(&format!("{:?}", event.fields))),
    raw_content,
    |event| Some(format!("{} {}", event.text(ACTION_FIELD), event.key_field)),
    |event| (!event.key_field.is_empty()).then(|| event.key_field.clone()),
    |event| event.fields.get("message").cloned(),
];

/// Returns the fields of an event apart from the copy of its input.
fn own_content(event: &ComparableEvent) -> Option<String> {
    let mut fields = event.fields.clone();
    fields.retain(|path, _| !path.starts_with("raw."));
    Some(format!("{fields:?}"))
}

/// Returns the copy of its input that an event holds, which no change of its other fields affects.
fn raw_content(event: &ComparableEvent) -> Option<String> {
    let fields = event.fields.iter();
    let raw_fields: Vec<_> = fields
        .filter(|(path, _)| path.starts_with("raw."))
        .collect();
    (!raw_fields.is_empty()).then(|| without_numbers(&format!("{raw_fields:?}")))
}

/// The events of two runs, paired as far as possible.
pub struct PairedEvents<'a> {
    /// Each is `[before, after]`.
    pub pairs: Vec<[&'a ComparableEvent; 2]>,
    pub only_before: Vec<&'a ComparableEvent>,
    pub only_after: Vec<&'a ComparableEvent>,
}

impl<'a> PairedEvents<'a> {
    /// Pairs the events that have something in common.
    pub fn by_content(before: &'a [ComparableEvent], after: &'a [ComparableEvent]) -> Self {
        let mut paired = Self {
            pairs: Vec::new(),
            only_before: before.iter().collect(),
            only_after: after.iter().collect(),
        };
        for key_of in PAIRING_KEYS {
            paired.pair_by(key_of);
        }
        paired
    }

    /// Pairs the remaining events in the order in which they were logged.
    pub fn pair_rest_in_order(&mut self) {
        self.pair_by(|_| Some(String::new()));
    }

    fn pair_by(&mut self, key_of: fn(&ComparableEvent) -> Option<String>) {
        let mut indexes_by_key: HashMap<String, VecDeque<usize>> = HashMap::new();
        for (index, event) in self.only_after.iter().enumerate() {
            if let Some(key) = key_of(event) {
                indexes_by_key.entry(key).or_default().push_back(index);
            }
        }

        let mut later_events: Vec<_> = self.only_after.drain(..).map(Some).collect();
        for earlier in std::mem::take(&mut self.only_before) {
            let index = key_of(earlier).and_then(|key| indexes_by_key.get_mut(&key)?.pop_front());
            match index.and_then(|index| later_events[index].take()) {
                Some(later) => self.pairs.push([earlier, later]),
                None => self.only_before.push(earlier),
            }
        }
        self.only_after.extend(later_events.into_iter().flatten());
    }
}
