//! Counting what is in a log.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::format::record::json::BorrowedJson;
use crate::format::record::logged::LoggedEvent;
use crate::store::fingerprint::TRACKED_FIELDS;

/// The counts so far.
#[derive(Clone, Debug, Default)]
pub struct LogContentCounts {
    /// Undecodable ones included.
    pub lines: u64,
    pub actions: BTreeMap<String, u64>,
    pub harnesses: BTreeMap<String, u64>,
    tracked: [u64; TRACKED_FIELDS.len()],
}

/// Allocates only for a name's first occurrence.
pub fn increment_count(counts: &mut BTreeMap<String, u64>, name: &str) {
    match counts.get_mut(name) {
        Some(count) => *count += 1,
        None => drop(counts.insert(name.to_owned(), 1)),
    }
}

impl LogContentCounts {
    pub fn count_event(&mut self, event: &LoggedEvent<'_>) {
        increment_count(&mut self.actions, event.action());
        increment_count(&mut self.harnesses, event.harness());
        // Split once, since most events lack most of these from the first key on.
        static SPLIT: LazyLock<[(&str, &str); TRACKED_FIELDS.len()]> =
            LazyLock::new(|| TRACKED_FIELDS.map(|path| path.split_once('.').unwrap_or((path, ""))));
        for (count, (key, rest)) in self.tracked.iter_mut().zip(*SPLIT) {
            let found = event.fields.member(key).and_then(|value| {
                if rest.is_empty() {
                    Some(value)
                } else {
                    value.get_path(rest)
                }
            });
            *count += u64::from(found.is_some_and(BorrowedJson::is_populated));
        }
    }

    pub fn tracked_field_counts(&self) -> BTreeMap<String, u64> {
        TRACKED_FIELDS
            .into_iter()
            .map(str::to_owned)
            .zip(self.tracked)
            .collect()
    }
}
