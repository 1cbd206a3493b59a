//! Collects the telemetry entries that an agent sent during a run, storing each only once even if
//! the agent sent it again. An entry is one log record, span or metric, and an export is one
//! request that carries entries.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use serde_json::Value;

use super::entry::{InterpretedEntry, SentEntry, SentEntryDetail};
use crate::format::record::event_kind::ReportedEventKind;
use crate::format::record::otlp::{MetricDeltaTracker, OtlpEntry, OtlpSignal, value_to_text};

/// Every telemetry entry that the agent sent during a run.
#[derive(Debug, Default)]
pub struct SentRecord {
    /// The entries, in the order in which they were first sent.
    pub entries: Vec<SentEntry>,

    /// The attributes that together identify a log record, even across processes.
    key_attributes: &'static [&'static str],
    /// The index in `entries` for each key. A key is a hash of what identifies an entry.
    index_by_key: HashMap<u64, usize>,
    key_hasher: RandomState,
    /// One copy of each distinct attribute name and value, which the entries share.
    interned_attributes: HashSet<Arc<(String, Value)>>,
    /// The name of every attribute that any entry has.
    attribute_names: HashSet<String>,
    metric_deltas: MetricDeltaTracker,
}

impl SentRecord {
    /// Returns an empty record for an agent whose log records are identified by `key_attributes`.
    pub fn new(key_attributes: &'static [&'static str]) -> Self {
        Self {
            key_attributes,
            ..Self::default()
        }
    }

    /// Adds an entry from the given line of `otlp.jsonl`, and returns `None`. For a data point of a
    /// token or cost metric, it also fills in the amount, as an increment.
    ///
    /// If the entry was sent before, as happens when an agent retries an export, nothing is added
    /// and the earlier entry is returned, so that the caller can raise its `times_sent`.
    pub fn add_entry(
        &mut self,
        line: usize,
        entry: OtlpEntry,
        mut interpreted: InterpretedEntry,
    ) -> Option<&mut SentEntry> {
        if let Some(key) = self.entry_key(&entry, interpreted.kind) {
            let new_index = self.entries.len();
            let index = *self.index_by_key.entry(key).or_insert(new_index);
            if index != new_index {
                return self.entries.get_mut(index);
            }
        }

        if let Some(delta) = self.metric_deltas.next_delta(&entry)
            && let SentEntryDetail::UsageAmount(_, amount) = &mut interpreted.detail
        {
            *amount = delta;
        }

        let attributes = entry
            .attributes
            .0
            .into_iter()
            .map(|attribute| self.intern_attribute(attribute))
            .collect();
        self.entries.push(SentEntry {
            line,
            message: entry.message,
            time: entry.time,
            interpreted,
            envelope: entry.envelope,
            attributes,
            times_sent: 1,
            // These two describe the export, so `store::evidence_reader` sets them afterwards.
            is_in_large_export: false,
            index_in_export: 0,
        });
        None
    }

    /// Returns the key by which this entry is recognised if it is sent again, or `None` if nothing
    /// identifies it. A span is identified by its id, a token or cost data point by its name, time
    /// and attributes, and a log record by its key attributes. Other metrics have no key.
    fn entry_key(&self, entry: &OtlpEntry, kind: ReportedEventKind) -> Option<u64> {
        let envelope = &entry.envelope;
        if envelope.signal == OtlpSignal::Traces {
            let span_id = &envelope.trace.as_ref()?.span_id;
            return Some(self.key_hasher.hash_one(span_id));
        }

        if matches!(kind, ReportedEventKind::Tokens | ReportedEventKind::Cost) {
            // A data point with no start time was rebuilt from Beacon's log by
            // `store::sent_from_log`. There, its timestamp is too coarse to identify it.
            let has_precise_time = envelope.point()?.start_time.is_some();
            let identity = (&entry.message, entry.time, &entry.attributes.0);
            return has_precise_time.then(|| self.key_hasher.hash_one(identity));
        }

        if envelope.signal == OtlpSignal::Metrics {
            return None;
        }
        self.log_record_key(|name| entry.attributes.0.get(name).map(value_to_text))
    }

    /// Returns the key of a log record, or `None` if it has none of the key attributes.
    /// `attribute_text` looks up one of the log record's attributes by name.
    fn log_record_key(&self, attribute_text: impl Fn(&str) -> Option<String>) -> Option<u64> {
        let values: Vec<Option<String>> = self
            .key_attributes
            .iter()
            .map(|name| attribute_text(name))
            .collect();
        if values.iter().all(Option::is_none) {
            return None;
        }
        Some(self.key_hasher.hash_one(values))
    }

    /// Returns the shared copy of an attribute's name and value, making it if this is the first.
    fn intern_attribute(&mut self, attribute: (String, Value)) -> Arc<(String, Value)> {
        if let Some(shared) = self.interned_attributes.get(&attribute) {
            return Arc::clone(shared);
        }

        let (name, _) = &attribute;
        self.attribute_names.insert(name.clone());
        let shared = Arc::new(attribute);
        self.interned_attributes.insert(Arc::clone(&shared));
        shared
    }

    /// Finds a log record by its key attributes, whose values `attribute_text` looks up by name.
    ///
    /// Returns `None` if there are no such values to search by, `Some(None)` if no log record has
    /// them, and otherwise its index in `entries`.
    pub fn find_by_key(
        &self,
        attribute_text: impl Fn(&str) -> Option<String>,
    ) -> Option<Option<usize>> {
        let key = self.log_record_key(attribute_text)?;
        Some(self.index_by_key.get(&key).copied())
    }

    /// Whether any entry has an attribute with this name.
    pub fn has_attribute(&self, name: &str) -> bool {
        self.attribute_names.contains(name)
    }

    /// Returns one pair for each time that the agent reported running its hooks in a session. The
    /// pair is the kind of event, and the tool's name if the event was about a tool call.
    pub fn hook_runs<'a>(
        &'a self,
        session: &'a str,
    ) -> impl Iterator<Item = (ReportedEventKind, Option<&'a str>)> {
        self.entries
            .iter()
            .filter(move |entry| entry.interpreted.session.as_deref() == Some(session))
            .filter_map(|entry| match &entry.interpreted.detail {
                SentEntryDetail::HookRun(kind, tool) => Some((*kind, tool.as_deref())),
                _ => None,
            })
    }
}
