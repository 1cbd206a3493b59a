//! What the agent sent: each record that Beacon should turn into an event.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::call::ToolUse;
use super::event_kind::ReportedEventKind;
use super::otlp::{MetricDeltaTracker, OtlpEntry, OtlpEnvelope, OtlpSignal, value_to_text};
use super::usage::{ModelUsage, UsageMeasure};

/// The attribute that names a log record.
pub const EVENT_NAME_ATTRIBUTE: &str = "event.name";

/// Among the forms of a command, the whole input of its call.
pub const CALL_ARGUMENTS_LABEL: &str = "the call's arguments";

/// What an agent's reader makes of an entry.
#[derive(Clone, Debug)]
pub struct InterpretedEntry {
    pub kind: ReportedEventKind,
    /// The agent's short name for it, such as `tool_result`.
    pub name: String,
    pub session: Option<String>,
    pub agent_version: Option<String>,
    pub model: Option<String>,
    /// Its time by its own attributes.
    pub time: Option<Timestamp>,
    /// What a request used.
    pub usage: Option<Box<ModelUsage>>,
    /// It tells only of the agent's own workings, and Beacon keeps such chatter out of its log.
    pub is_agent_internal: bool,
    pub detail: SentEntryDetail,
}

impl InterpretedEntry {
    /// With nothing else known.
    pub fn new(kind: ReportedEventKind, name: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
            session: None,
            agent_version: None,
            model: None,
            time: None,
            usage: None,
            is_agent_internal: false,
            detail: SentEntryDetail::None,
        }
    }
}

/// What is particular to one kind of record.
#[derive(Clone, Debug, Default)]
pub enum SentEntryDetail {
    #[default]
    None,
    /// `None` if the agent withheld the text.
    Prompt(Option<String>),
    Call(Box<SentCall>),
    /// Of a data point. The amount is an increment, whichever temporality it was sent in.
    UsageAmount(Option<UsageMeasure>, f64),
    /// The agent ran its hooks of this kind, for this tool if they concern a call.
    HookRun(ReportedEventKind, Option<String>),
}

/// A decision on a call, or its result.
#[derive(Clone, Debug, Default)]
pub struct SentCall {
    pub id: Option<String>,
    /// With the fullest form of its command.
    pub tool: ToolUse,
    /// Each form in which the command was sent, by the attribute that holds it.
    pub command_forms: Vec<(&'static str, String)>,
    pub decision: Option<SentDecision>,
    pub failed: Option<bool>,
    pub error_type: Option<String>,
    pub duration_ms: Option<f64>,
    pub exit_code: Option<i64>,
}

/// A decision in the agent's own words.
#[derive(Clone, Debug)]
pub struct SentDecision {
    pub value: String,
    /// Who or what decided.
    pub source: Option<String>,
    /// That is a person.
    pub by_user: bool,
}

/// Whether a decision's word allows or denies; `None` if it does neither.
pub fn is_allow_decision(word: &str) -> Option<bool> {
    match word {
        "accept"
        | "approve"
        | "approved"
        | "allow"
        | "allowed"
        | "auto_accept"
        | "approved_for_session"
        | "once"
        | "always" => Some(true),
        "reject" | "rejected" | "deny" | "denied" => Some(false),
        _ => None,
    }
}

/// One entry, with what it means.
#[derive(Clone, Debug)]
pub struct SentEntry {
    /// Its export's line in `otlp.jsonl`.
    pub line: usize,
    pub message: String,
    /// Of a whole metric, when its export was seen.
    pub time: Option<Timestamp>,
    pub interpreted: InterpretedEntry,
    pub envelope: OtlpEnvelope,
    /// Shared, since most are the same on every record of a session.
    pub attributes: Vec<Arc<(String, Value)>>,
    /// More than 1 if the agent retried its export.
    pub times_sent: usize,
    /// Its export was larger than a gRPC server takes by default.
    pub is_in_large_export: bool,
    /// Among the entries of its export, counted from 0.
    pub index_in_export: usize,
}

impl SentEntry {
    pub fn attribute(&self, name: &str) -> Option<&Value> {
        self.attributes
            .iter()
            .find(|pair| pair.0 == name)
            .map(|pair| &pair.1)
    }

    /// The name that its own attributes give it. Beacon keeps that, where it may reword the message.
    pub fn event_name(&self) -> Option<&str> {
        self.attribute(EVENT_NAME_ATTRIBUTE)?.as_str()
    }

    pub fn call(&self) -> Option<&SentCall> {
        if let SentEntryDetail::Call(call) = &self.interpreted.detail {
            Some(call)
        } else {
            None
        }
    }

    pub fn prompt(&self) -> Option<&str> {
        if let SentEntryDetail::Prompt(text) = &self.interpreted.detail {
            text.as_deref()
        } else {
            None
        }
    }

    /// The value that says most about it.
    pub fn key_field(&self) -> &str {
        let of_call = self.call().map(|call| {
            let decision = call.decision.as_ref().map(|decision| &decision.value);
            decision
                .or(call.tool.command.as_ref())
                .or(call.tool.path.as_ref())
                .unwrap_or(&call.tool.name)
                .as_str()
        });
        of_call.or(self.prompt()).unwrap_or(&self.interpreted.name)
    }

    pub fn usage(&self) -> ModelUsage {
        match self.interpreted.detail {
            SentEntryDetail::UsageAmount(counted, amount) => {
                ModelUsage::from_fn(|measure| (Some(measure) == counted).then_some(amount))
            }
            _ => self
                .interpreted
                .usage
                .as_deref()
                .copied()
                .unwrap_or_default(),
        }
    }

    /// Whether a log loses nothing without it: a running total that has not moved, or a metric of the agent's runtime.
    pub fn is_noise(&self) -> bool {
        is_runtime_metric(&self.message)
            || matches!(
                self.interpreted.detail,
                SentEntryDetail::UsageAmount(_, 0.0)
            )
    }
}

/// Beacon drops these on purpose.
pub fn is_runtime_metric(name: &str) -> bool {
    ["process.", "nodejs.", "runtime.nodejs.", "v8js."]
        .iter()
        .any(|start| name.starts_with(start))
}

/// All the records of a run.
#[derive(Debug, Default)]
pub struct SentRecord {
    pub entries: Vec<SentEntry>,
    /// The attributes that together tell one log record from every other, in any process.
    key_attributes: &'static [&'static str],
    by_key: HashMap<u64, usize>,
    hasher: RandomState,
    pairs: HashSet<Arc<(String, Value)>>,
    names: HashSet<String>,
    increments: MetricDeltaTracker,
}

impl SentRecord {
    pub fn new(key_attributes: &'static [&'static str]) -> Self {
        Self {
            key_attributes,
            ..Self::default()
        }
    }

    /// `None` unless `attribute` gives one of the key's attributes.
    fn key(&self, attribute: impl Fn(&str) -> Option<String>) -> Option<u64> {
        let parts: Vec<Option<String>> = self
            .key_attributes
            .iter()
            .map(|name| attribute(name))
            .collect();
        parts
            .iter()
            .any(Option::is_some)
            .then(|| self.hasher.hash_one(parts))
    }

    /// A retried export brings the same entry again.
    fn key_of(&self, entry: &OtlpEntry, kind: ReportedEventKind) -> Option<u64> {
        match kind {
            _ if entry.envelope.signal == OtlpSignal::Traces => entry
                .envelope
                .trace
                .as_ref()
                .map(|trace| self.hasher.hash_one(&trace.span_id)),
            // A point without a start was read back from the log, where its time is too coarse to tell it by.
            ReportedEventKind::Tokens | ReportedEventKind::Cost => {
                entry.envelope.point()?.start_time.map(|_| {
                    self.hasher
                        .hash_one((&entry.message, entry.time, &entry.attributes.0))
                })
            }
            _ if entry.envelope.signal == OtlpSignal::Metrics => None,
            _ => self.key(|name| entry.attributes.0.get(name).map(value_to_text)),
        }
    }

    /// Adds an entry. Returns the record that it repeats, if it does.
    pub fn add_entry(
        &mut self,
        line: usize,
        entry: OtlpEntry,
        mut meaning: InterpretedEntry,
    ) -> Option<&mut SentEntry> {
        let next = self.entries.len();
        let index = self
            .key_of(&entry, meaning.kind)
            .map_or(next, |key| *self.by_key.entry(key).or_insert(next));
        if index != next {
            return self.entries.get_mut(index);
        }
        if let (SentEntryDetail::UsageAmount(_, amount), Some(increment)) =
            (&mut meaning.detail, self.increments.next_delta(&entry))
        {
            *amount = increment;
        }
        let attributes = entry
            .attributes
            .0
            .into_iter()
            .map(|pair| self.share(pair))
            .collect();
        let OtlpEntry {
            message,
            time,
            envelope,
            ..
        } = entry;
        self.entries.push(SentEntry {
            line,
            message,
            time,
            interpreted: meaning,
            envelope,
            attributes,
            times_sent: 1,
            is_in_large_export: false,
            index_in_export: 0,
        });
        None
    }

    fn share(&mut self, pair: (String, Value)) -> Arc<(String, Value)> {
        self.pairs.get(&pair).cloned().unwrap_or_else(|| {
            self.names.insert(pair.0.clone());
            let shared = Arc::new(pair);
            self.pairs.insert(shared.clone());
            shared
        })
    }

    /// Looks up a log record by its attributes: `None` if they hold no key, and `Some(None)` if no record has it.
    pub fn find_by_key(&self, attribute: impl Fn(&str) -> Option<String>) -> Option<Option<usize>> {
        self.key(attribute)
            .map(|key| self.by_key.get(&key).copied())
    }

    /// Whether any record has an attribute of this name.
    pub fn has_attribute(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// The records that tell of a run of the agent's hooks in one session: the kind of hook, and the tool.
    pub fn hook_runs<'a>(
        &'a self,
        session: &'a str,
    ) -> impl Iterator<Item = (ReportedEventKind, Option<&'a str>)> {
        let own = self
            .entries
            .iter()
            .filter(move |record| record.interpreted.session.as_deref() == Some(session));
        own.filter_map(|record| match &record.interpreted.detail {
            SentEntryDetail::HookRun(kind, tool) => Some((*kind, tool.as_deref())),
            _ => None,
        })
    }
}
