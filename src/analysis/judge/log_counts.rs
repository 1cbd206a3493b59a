//! Counts the lines, actions, harnesses (agent names) and populated fields in Beacon's log. The
//! counts go into the verdict, and into the fingerprint by which two runs are compared.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::format::record::json::BorrowedJson;
use crate::format::record::logged::LoggedEvent;
use crate::store::fingerprint::TRACKED_FIELDS;

/// A dotted path that has been split after its first key.
struct SplitFieldPath {
    first_key: &'static str,
    /// The remainder of the path. Empty if the path is a single key.
    rest: &'static str,
}

/// The [`TRACKED_FIELDS`], split in advance for speed. Most of them can be ruled out for an event
/// by looking up only the first key.
static SPLIT_TRACKED_FIELDS: LazyLock<[SplitFieldPath; TRACKED_FIELDS.len()]> =
    LazyLock::new(|| {
        TRACKED_FIELDS.map(|path| {
            let (first_key, rest) = path.split_once('.').unwrap_or((path, ""));
            SplitFieldPath { first_key, rest }
        })
    });

/// The counts for the part of a log that has been read so far.
#[derive(Clone, Debug, Default)]
pub struct LogContentCounts {
    /// The number of lines, including those that cannot be parsed. The caller increments this.
    pub lines: u64,
    /// The number of events with each action.
    pub actions: BTreeMap<String, u64>,
    /// The number of events with each harness name, which is Beacon's name for an agent.
    pub harnesses: BTreeMap<String, u64>,
    /// For each of [`TRACKED_FIELDS`], the number of events in which it is populated.
    populated_counts: [u64; TRACKED_FIELDS.len()],
}

impl LogContentCounts {
    pub fn count_event(&mut self, event: &LoggedEvent<'_>) {
        increment_count(&mut self.actions, event.action());
        increment_count(&mut self.harnesses, event.harness());

        for (count, path) in self.populated_counts.iter_mut().zip(&*SPLIT_TRACKED_FIELDS) {
            let Some(top_level_value) = event.fields.member(path.first_key) else {
                continue;
            };
            let value = if path.rest.is_empty() {
                Some(top_level_value)
            } else {
                top_level_value.get_path(path.rest)
            };
            if value.is_some_and(BorrowedJson::is_populated) {
                *count += 1;
            }
        }
    }

    /// Returns the number of events in which each tracked field is populated, by its dotted path.
    pub fn tracked_field_counts(&self) -> BTreeMap<String, u64> {
        let paths = TRACKED_FIELDS.into_iter().map(str::to_owned);
        paths.zip(self.populated_counts).collect()
    }
}

/// Adds 1 to the count for `name`. Unlike `BTreeMap::entry`, this allocates only for a new name.
pub fn increment_count(counts: &mut BTreeMap<String, u64>, name: &str) {
    if let Some(count) = counts.get_mut(name) {
        *count += 1;
    } else {
        counts.insert(name.to_owned(), 1);
    }
}
