//! One entry (a log record, a span or a metric) of the telemetry that an agent sent to Beacon, and
//! its meaning in terms that are the same for every agent.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::format::record::call::ToolUse;
use crate::format::record::event_kind::ReportedEventKind;
use crate::format::record::otlp::OtlpEnvelope;
use crate::format::record::usage::{ModelUsage, UsageMeasure};

/// The attribute that holds the name of a log record.
pub const EVENT_NAME_ATTRIBUTE: &str = "event.name";

/// The label in [`SentCall::command_forms`] for the whole input of a call, as opposed to an
/// attribute that holds only the command.
pub const CALL_ARGUMENTS_LABEL: &str = "the call's arguments";

/// The name prefixes of the metrics that describe the agent's process or its JavaScript runtime.
const RUNTIME_METRIC_PREFIXES: [&str; 4] = ["process.", "nodejs.", "runtime.nodejs.", "v8js."];

/// The meaning of an entry, as the parser for its agent worked it out. A field is `None` if the
/// entry does not have it.
#[derive(Clone, Debug)]
pub struct InterpretedEntry {
    pub kind: ReportedEventKind,
    /// The agent's name for this type of entry, without any prefix that names the agent.
    pub name: String,
    /// The id of the session.
    pub session: Option<String>,
    pub agent_version: Option<String>,
    pub model: Option<String>,
    /// The time in the entry's attributes, which may differ from its OTLP timestamp.
    pub time: Option<Timestamp>,
    /// The tokens and the cost of the request to the model that the entry reports.
    pub usage: Option<Box<ModelUsage>>,
    /// Whether the entry reports nothing that the agent did for its user. A run does not wait for such an
    /// entry to be logged, and the reference collector drops it.
    pub is_agent_internal: bool,
    /// Whether the entry says that the agent ran a hook of its user's.
    pub ran_user_hook: bool,
    pub detail: SentEntryDetail,
}

impl InterpretedEntry {
    /// Returns an interpretation in which only the kind and the name are known.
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
            ran_user_hook: false,
            detail: SentEntryDetail::None,
        }
    }

    #[must_use]
    pub fn with_kind(self, kind: ReportedEventKind) -> Self {
        Self { kind, ..self }
    }

    #[must_use]
    pub fn with_detail(self, detail: SentEntryDetail) -> Self {
        Self { detail, ..self }
    }

    /// Sets the detail to a tool call.
    #[must_use]
    pub fn with_call(self, call: SentCall) -> Self {
        self.with_detail(SentEntryDetail::Call(Box::new(call)))
    }

    #[must_use]
    pub fn with_usage(mut self, usage: ModelUsage) -> Self {
        self.usage = Some(Box::new(usage));
        self
    }

    /// Marks the entry as the report of a prompt. `text` is `None` if the agent withheld it.
    #[must_use]
    pub fn into_prompt(self, text: Option<String>) -> Self {
        self.with_kind(ReportedEventKind::Prompt)
            .with_detail(SentEntryDetail::Prompt(text))
    }

    /// Marks the entry as one that reports nothing that the agent did for its user.
    #[must_use]
    pub fn into_agent_internal(mut self) -> Self {
        self.is_agent_internal = true;
        self
    }
}

/// The data that only some kinds of entry have.
#[derive(Clone, Debug, Default)]
pub enum SentEntryDetail {
    #[default]
    None,
    /// The text of a prompt, or `None` if the agent withheld it.
    Prompt(Option<String>),
    Call(Box<SentCall>),
    /// A data point of a token or cost metric. The first field is what it counts, or `None` for an
    /// unknown type of token. The second is the amount. That is an increment even if the agent sent
    /// a running total.
    UsageAmount(Option<UsageMeasure>, f64),
    /// The agent ran its hooks for this kind of event. The string is the name of the tool, if the
    /// event was about a tool call.
    HookRun(ReportedEventKind, Option<String>),
}

/// What an entry says about a tool call: the decision to allow or deny it, or its result. A field
/// is `None` if the entry does not have it.
#[derive(Clone, Debug, Default)]
pub struct SentCall {
    pub id: Option<String>,
    /// The tool and its main arguments. Its command is the most complete copy that was sent.
    pub tool: ToolUse,
    /// The tool's name as the entry spells it, if that may differ from `tool.name`.
    pub name_as_sent: Option<String>,
    /// Each copy of the command in the entry, as a pair of a label and the text. The label says
    /// where the copy was found, such as `tool_input.command`.
    pub command_forms: Vec<(&'static str, String)>,
    pub decision: Option<SentDecision>,
    pub failed: Option<bool>,
    /// The agent's name for the kind of error.
    pub error_type: Option<String>,
    pub duration_ms: Option<f64>,
    pub exit_code: Option<i64>,
    /// The call's output or error message, with any header that the agent puts before it.
    pub output: Option<String>,
}

/// The decision to allow or deny a tool call, in the agent's own words.
#[derive(Clone, Debug)]
pub struct SentDecision {
    /// What was decided, such as `accept` or `denied`. See [`decision_allows_call`].
    pub value: String,
    /// Who or what decided, if the agent says.
    pub source: Option<String>,
    /// Whether a person decided, rather than a setting or a hook.
    pub by_user: bool,
}

impl SentDecision {
    /// Returns a decision for which the agent does not say who made it.
    pub fn without_source(value: impl Into<String>) -> Self {
        Self {
            value: value.into(),
            source: None,
            by_user: false,
        }
    }
}

/// Returns `Some(true)` if an agent's word for a decision allows the call, `Some(false)` if it
/// denies the call, and `None` for any other word.
pub fn decision_allows_call(decision: &str) -> Option<bool> {
    match decision {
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

/// An entry as it is stored in `SentRecord`, the list of all that the agent sent: its content, its
/// meaning, and how it was sent.
#[derive(Clone, Debug)]
pub struct SentEntry {
    /// The line of `otlp.jsonl` that holds the export (the request) in which it was first sent.
    pub line: usize,
    /// The body of a log record, or the name of a span or a metric.
    pub message: String,
    /// The entry's OTLP timestamp. A whole metric has none, and gets the time of its export.
    pub time: Option<Timestamp>,
    pub interpreted: InterpretedEntry,
    pub envelope: OtlpEnvelope,
    /// The name and the value of each attribute. They are shared between entries, since most are
    /// the same throughout a session.
    pub attributes: Vec<Arc<(String, Value)>>,
    /// How many times the entry was sent. It is more than 1 if the agent retried the export.
    pub times_sent: usize,
    /// Whether the export was larger than the 4 MiB that a gRPC server accepts by default.
    pub is_in_large_export: bool,
    /// The entry's position in its export, counted from 0.
    pub index_in_export: usize,
}

impl SentEntry {
    /// Returns the value of the attribute with this name.
    pub fn attribute(&self, name: &str) -> Option<&Value> {
        for attribute in &self.attributes {
            let (attribute_name, value) = attribute.as_ref();
            if attribute_name == name {
                return Some(value);
            }
        }
        None
    }

    /// Returns the `event.name` attribute. Beacon logs that unchanged, whereas it may reword the
    /// message.
    pub fn event_name(&self) -> Option<&str> {
        self.attribute(EVENT_NAME_ATTRIBUTE)?.as_str()
    }

    /// Returns the tool call that the entry reports, if it reports one.
    pub fn call(&self) -> Option<&SentCall> {
        match &self.interpreted.detail {
            SentEntryDetail::Call(call) => Some(call),
            _ => None,
        }
    }

    /// Returns the text of the prompt, if the entry reports a prompt and includes its text.
    pub fn prompt(&self) -> Option<&str> {
        match &self.interpreted.detail {
            SentEntryDetail::Prompt(text) => text.as_deref(),
            _ => None,
        }
    }

    /// Returns the text that best identifies the entry to a reader: a decision, a command, a path,
    /// a tool's name, a prompt, or failing those the entry's own name.
    pub fn key_field(&self) -> &str {
        let Some(call) = self.call() else {
            return self.prompt().unwrap_or(&self.interpreted.name);
        };
        match &call.decision {
            Some(decision) => &decision.value,
            None => call.tool.command_or_path().unwrap_or(&call.tool.name),
        }
    }

    /// Returns the tokens and the cost that the entry reports, whether it is a data point or the
    /// record of a request.
    pub fn usage(&self) -> ModelUsage {
        if let SentEntryDetail::UsageAmount(counted_measure, amount) = self.interpreted.detail {
            return ModelUsage::from_fn(|measure| {
                (Some(measure) == counted_measure).then_some(amount)
            });
        }
        match &self.interpreted.usage {
            Some(usage) => **usage,
            None => ModelUsage::default(),
        }
    }

    /// Whether the entry is a data point that adds nothing to its total.
    pub fn adds_nothing(&self) -> bool {
        matches!(
            self.interpreted.detail,
            SentEntryDetail::UsageAmount(_, 0.0)
        )
    }
}

/// Whether a metric is about the agent's process or runtime. A run does not wait for such a
/// metric to be logged, and the reference collector drops it.
pub fn is_runtime_metric(name: &str) -> bool {
    RUNTIME_METRIC_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
}
