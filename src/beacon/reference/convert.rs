//! An agent's OTLP as Beacon events.

use jiff::Timestamp;
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::privacy::clean;
use crate::agent::{Agent, AgentName};
use crate::record::json::set;
use crate::record::otlp::{Entry, Export, Increments, Signal, as_text};
use crate::record::sent::{Detail, Meaning, SentCall, allows, is_runtime_metric};
use crate::record::{Kind, Measure, ToolKind};

const LONGEST_FIELD: usize = 4096;
const LONGEST_RAW: usize = 2048;

/// Turns the exports of one run into log lines.
pub struct Converter {
    agent: &'static dyn Agent,
    hostname: String,
    user: String,
    increments: Increments,
}

impl Converter {
    /// Its events name this machine and this user.
    pub fn new(agent: AgentName, hostname: &str, user: &str) -> Self {
        Self {
            agent: agent.get(),
            hostname: hostname.to_owned(),
            user: user.to_owned(),
            increments: Increments::default(),
        }
    }

    /// Each line ends in a newline.
    pub fn log_lines(&mut self, export: &Export) -> String {
        let entries = self.agent.entries(export).into_iter().filter(|entry| !is_runtime_metric(&entry.message));
        entries.map(|entry| format!("{}\n", self.event(&entry).0)).collect()
    }

    fn event(&mut self, entry: &Entry) -> Event {
        let meaning = self.agent.read_entry(entry);
        let mut event = Event(json!({
            "timestamp": format!("{:.0}", entry.time.unwrap_or_else(Timestamp::now)),
            "vendor": "beacon", "product": "endpoint-agent", "schema_version": "1.0",
            "event": {"kind": "agent_runtime"}, "severity": "info",
            "endpoint": {"hostname": self.hostname, "os": "linux"}, "user": {"name": self.user},
            "harness": {"name": self.agent.harness()}, "message": entry.message,
        }));
        event.set("session.id", meaning.session.clone());
        event.set("harness.version", meaning.agent_version.clone());
        event.set("model", meaning.model.clone());
        event.copy_envelope(entry);
        match &meaning.detail {
            Detail::Prompt(text) => event.set("prompt.text", text.as_ref().map(|text| clean(text, LONGEST_FIELD))),
            Detail::Call(call) => event.describe_call(call),
            // The cost is counted once, from its metric.
            Detail::Usage(usage) => {
                Measure::iter().filter(|one| *one != Measure::Cost).for_each(|one| event.count(one, usage.get(one)))
            }
            Detail::Amount(Some(measure), _) => {
                event.count(*measure, self.increments.of(entry));
                let mut words = entry.attributes.0.values().map(as_text);
                event.set("gen_ai.token.type", words.find(|word| Measure::of_token_type(word) == Some(*measure)));
            }
            Detail::Amount(None, _) | Detail::HookRun(..) | Detail::None => {}
        }
        let action = action(&meaning);
        event.set("event.action", action);
        event.set(
            "event.category",
            if entry.envelope.signal == Signal::Metrics { Some("metric") } else { action.split('.').next() },
        );
        event
    }
}

fn action(meaning: &Meaning) -> &'static str {
    let call = if let Detail::Call(call) = &meaning.detail { Some(call) } else { None };
    match meaning.kind {
        Kind::Prompt => "prompt.submitted",
        Kind::Decision => match call.and_then(|call| allows(&call.decision.as_ref()?.word)) {
            Some(true) => "approval.allowed",
            Some(false) => "approval.denied",
            None => "approval.requested",
        },
        Kind::Result => match call.map(|call| call.tool.kind).unwrap_or_default() {
            ToolKind::Shell => "command.executed",
            ToolKind::Read => "file.read",
            ToolKind::Write | ToolKind::Edit => "file.modified",
            ToolKind::Mcp => "mcp.tool_invoked",
            _ => "tool.invoked",
        },
        Kind::Error => "session.error",
        Kind::Status => "session.status",
        Kind::Connection => "mcp.connection",
        Kind::Tokens => "token.usage",
        Kind::Cost => "cost.usage",
        Kind::Metric => "metric.observed",
        Kind::Span => "trace.unclassified",
        _ => "session.activity",
    }
}

/// An event that is being filled.
struct Event(Value);

impl Event {
    /// Nothing is written for `None`.
    fn set(&mut self, path: &str, value: impl Into<Value>) {
        set(&mut self.0, path, value.into());
    }

    fn count(&mut self, measure: Measure, amount: Option<f64>) {
        let whole =
            |amount: f64| if measure == Measure::Cost { Value::from(amount) } else { Value::from(amount as u64) };
        self.set(measure.field(), amount.map(whole));
    }

    fn copy_envelope(&mut self, entry: &Entry) {
        let cleaned =
            |value: &Value| value.as_str().map_or_else(|| value.clone(), |text| clean(text, LONGEST_RAW).into());
        let envelope = &entry.envelope;
        self.set(
            "raw.attributes",
            entry.attributes.0.iter().map(|(key, value)| (key, cleaned(value))).collect::<Value>(),
        );
        self.set("raw.otel_signal", <&str>::from(envelope.signal));
        match envelope.signal {
            Signal::Logs => self.set("raw.severity", envelope.severity.as_str()),
            Signal::Metrics => self.set("raw.metric_name", entry.message.as_str()),
            Signal::Traces => self.set("raw.span_name", entry.message.as_str()),
        }
        if let Some(trace) = &envelope.trace {
            for (field, id) in [
                ("trace.id", &trace.id),
                ("trace.span_id", &trace.span_id),
                ("trace.parent_span_id", &trace.parent_span_id),
            ] {
                self.set(field, Some(id.as_str()).filter(|id| !id.is_empty()));
            }
        }
        if let Some(metric) = &envelope.metric {
            self.set("raw.metric_description", metric.description.as_str());
            self.set("raw.metric_unit", metric.unit.as_str());
        }
        if let Some(point) = envelope.point() {
            self.set("raw.metric_value", point.value);
            self.set("raw.metric_type", point.shape.as_str());
            self.set(
                "raw.metric_temporality",
                (point.shape != "Gauge").then_some(if point.cumulative { "Cumulative" } else { "Delta" }),
            );
            self.set("raw.metric_monotonic", (point.shape == "Sum").then_some(point.monotonic));
        }
    }

    fn describe_call(&mut self, call: &SentCall) {
        let tool = &call.tool;
        self.set("tool.name", tool.name.as_str());
        self.set("gen_ai.tool.name", tool.name.as_str());
        self.set("gen_ai.tool.call.id", call.id.clone());
        self.set("mcp.server", tool.mcp.as_ref().map(|name| name.server.as_str()));
        self.set("mcp.tool", tool.mcp.as_ref().map(|name| name.tool.as_str()));
        if let Some(command) = tool.command.as_ref().filter(|_| tool.kind == ToolKind::Shell) {
            ["command.command", "tool.command"]
                .into_iter()
                .for_each(|field| self.set(field, clean(command, LONGEST_FIELD)));
            self.set("command.duration_ms", call.duration_ms.map(|ms| ms as u64));
        }
        if let Some(path) = tool.path.as_deref().filter(|_| tool.works_on_a_file()) {
            ["file.path", "tool.path"].into_iter().for_each(|field| self.set(field, path));
            let operation = match tool.kind {
                ToolKind::Read => "read",
                ToolKind::Write => "create",
                _ => "modify",
            };
            self.set("file.operation", operation);
        }
        if let Some(decision) = &call.decision {
            self.set("approval.required", true);
            self.set("approval.decision", decision.word.as_str());
            self.set("approval.reason", decision.source.clone());
        }
        if call.failed == Some(true) {
            self.set("error.type", call.error_type.as_deref().unwrap_or("tool_error"));
        }
    }
}
