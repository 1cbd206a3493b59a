//! Counting what is in a log.

use std::collections::BTreeMap;

use crate::event::log::Event;
use crate::store::fingerprint::TRACKED_FIELDS;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// Undecodable ones included.
    pub lines: u64,
    pub actions: BTreeMap<String, u64>,
    pub harnesses: BTreeMap<String, u64>,
    tracked: [u64; TRACKED_FIELDS.len()],
}

/// Allocates only for a name's first occurrence.
pub fn bump(counts: &mut BTreeMap<String, u64>, name: &str) {
    match counts.get_mut(name) {
        Some(count) => *count += 1,
        None => drop(counts.insert(name.to_owned(), 1)),
    }
}

impl Survey {
    pub fn event(&mut self, event: &Event<'_>) {
        bump(&mut self.actions, event.action());
        bump(&mut self.harnesses, event.harness());
        for (count, path) in self.tracked.iter_mut().zip(TRACKED_FIELDS) {
            *count += u64::from(event.has(path));
        }
    }

    pub fn tracked_fields(&self) -> BTreeMap<String, u64> {
        TRACKED_FIELDS.into_iter().map(str::to_owned).zip(self.tracked).collect()
    }
}
