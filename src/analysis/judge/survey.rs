//! Counting what is in a log.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::format::record::json::Json;
use crate::format::record::logged::Event;
use crate::store::fingerprint::TRACKED_FIELDS;

/// The counts so far.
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
        // Split once, since most events lack most of these from the first key on.
        static SPLIT: LazyLock<[(&str, &str); TRACKED_FIELDS.len()]> =
            LazyLock::new(|| TRACKED_FIELDS.map(|path| path.split_once('.').unwrap_or((path, ""))));
        for (count, (key, rest)) in self.tracked.iter_mut().zip(*SPLIT) {
            let found = event.fields.member(key).and_then(|value| {
                if rest.is_empty() {
                    Some(value)
                } else {
                    value.at(rest)
                }
            });
            *count += u64::from(found.is_some_and(Json::is_populated));
        }
    }

    pub fn tracked_fields(&self) -> BTreeMap<String, u64> {
        TRACKED_FIELDS
            .into_iter()
            .map(str::to_owned)
            .zip(self.tracked)
            .collect()
    }
}
