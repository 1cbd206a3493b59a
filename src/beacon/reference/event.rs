//! An event in the log of the reference collector (our own minimal substitute for Beacon), with
//! methods that fill in its fields under the names that Beacon uses.

use serde_json::Value;

use super::redaction::redact_and_truncate;
use crate::format::record::json::set_at_path;
use crate::format::record::otlp::{OtlpDataPoint, OtlpEntry, OtlpSignal};
use crate::format::record::sent::{CALL_ARGUMENTS_LABEL, SentCall, decision_allows_call};
use crate::format::record::{ToolKind, ToolUse, UsageMeasure};

/// The length at which text such as a prompt or a command is truncated.
const MAX_FIELD_BYTES: usize = 4096;

/// The length at which an OTLP attribute is truncated when it is copied under `raw`.
const MAX_RAW_ATTRIBUTE_BYTES: usize = 2048;

/// Returns the `event.action` for a decision on whether a tool call may run. `decision` is the
/// agent's own word for what was decided. A missing or unknown word counts as a request that is
/// still undecided.
pub fn action_of_decision(decision: Option<&str>) -> &'static str {
    match decision.and_then(decision_allows_call) {
        Some(true) => "approval.allowed",
        Some(false) => "approval.denied",
        None => "approval.requested",
    }
}

/// Returns the `event.action` for a finished call of this kind of tool.
pub fn action_of_result(tool_kind: ToolKind) -> &'static str {
    match tool_kind {
        ToolKind::Shell => "command.executed",
        ToolKind::Read => "file.read",
        ToolKind::Write | ToolKind::Edit | ToolKind::Delete => "file.modified",
        ToolKind::Mcp => "mcp.tool_invoked",
        _ => "tool.invoked",
    }
}

/// Returns a copy of a JSON value in which every string has its secrets masked and is truncated.
pub fn redact_and_truncate_json(value: &Value) -> Value {
    match value {
        Value::String(text) => redact_and_truncate(text, MAX_FIELD_BYTES).into(),
        Value::Array(items) => items.iter().map(redact_and_truncate_json).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| (key, redact_and_truncate_json(member)))
            .collect(),
        other => other.clone(),
    }
}

/// One log event while it is being built. Its fields are written in the order in which they are
/// set.
pub struct ReferenceEvent {
    json: Value,
}

impl ReferenceEvent {
    pub fn new(json: Value) -> Self {
        Self { json }
    }

    /// Returns the event as one line of JSON, with its newline.
    pub fn to_log_line(&self) -> String {
        format!("{}\n", self.json)
    }

    /// Sets the field at a dotted path such as `session.id`. For `None`, the field is left out.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) {
        set_at_path(&mut self.json, path, value.into());
    }

    /// Like [`Self::set`], but masks any secrets in the text and truncates it.
    pub fn set_redacted(&mut self, path: &str, text: Option<&str>) {
        let redacted = text.map(|text| redact_and_truncate(text, MAX_FIELD_BYTES));
        self.set(path, redacted);
    }

    /// Sets the field for a cost or a count of tokens. Counts are written as integers.
    pub fn set_usage(&mut self, measure: UsageMeasure, amount: Option<f64>) {
        if measure == UsageMeasure::Cost {
            self.set(measure.log_field(), amount);
        } else {
            self.set(measure.log_field(), amount.map(|count| count as u64));
        }
    }

    /// Sets the `raw.*` and `trace.*` fields, which preserve an OTLP entry (a log record, metric
    /// data point or span of the agent's telemetry) much as it was sent.
    pub fn set_raw_otlp_fields(&mut self, entry: &OtlpEntry) {
        let attributes: Value = entry
            .attributes
            .0
            .iter()
            .map(|(key, value)| (key, redact_raw_attribute(value)))
            .collect();
        self.set("raw.attributes", attributes);

        let envelope = &entry.envelope;
        self.set("raw.otel_signal", <&str>::from(envelope.signal));
        match envelope.signal {
            OtlpSignal::Logs => self.set("raw.severity", envelope.severity.as_str()),
            OtlpSignal::Metrics => self.set("raw.metric_name", entry.message.as_str()),
            OtlpSignal::Traces => self.set("raw.span_name", entry.message.as_str()),
        }

        if let Some(trace) = &envelope.trace {
            self.set_unless_empty("trace.id", &trace.id);
            self.set_unless_empty("trace.span_id", &trace.span_id);
            self.set_unless_empty("trace.parent_span_id", &trace.parent_span_id);
        }
        if let Some(metric) = &envelope.metric {
            self.set("raw.metric_description", metric.description.as_str());
            self.set("raw.metric_unit", metric.unit.as_str());
        }
        if let Some(point) = envelope.point() {
            self.set_data_point_fields(point);
        }
    }

    fn set_unless_empty(&mut self, path: &str, text: &str) {
        if !text.is_empty() {
            self.set(path, text);
        }
    }

    fn set_data_point_fields(&mut self, point: &OtlpDataPoint) {
        self.set("raw.metric_value", point.value);
        self.set("raw.metric_type", point.metric_type.as_str());
        // In OTLP, a gauge has no temporality, and only a sum can be monotonic.
        if point.metric_type != "Gauge" {
            let temporality = if point.is_cumulative {
                "Cumulative"
            } else {
                "Delta"
            };
            self.set("raw.metric_temporality", temporality);
        }
        if point.metric_type == "Sum" {
            self.set("raw.metric_monotonic", point.is_monotonic);
        }
    }

    /// Sets the fields that describe a tool call: the tool, its arguments, its command or file, the
    /// decision on it, and any error.
    pub fn set_call_fields(&mut self, call: &SentCall) {
        let tool = &call.tool;
        self.set("tool.name", tool.name.as_str());
        self.set("gen_ai.tool.name", tool.name.as_str());
        self.set("gen_ai.tool.call.id", call.id.clone());
        if let Some(mcp) = &tool.mcp {
            self.set("mcp.server", mcp.server.as_str());
            self.set("mcp.tool", mcp.tool.as_str());
        }
        if let Some(arguments) = parse_arguments(call) {
            let redacted = redact_and_truncate_json(&arguments);
            self.set("gen_ai.tool.call.arguments", redacted);
        }

        if tool.kind == ToolKind::Shell {
            self.set_redacted("command.command", tool.command.as_deref());
            self.set_redacted("tool.command", tool.command.as_deref());
            self.set("command.exit_code", call.exit_code);
            self.set("command.duration_ms", call.duration_ms.map(|ms| ms as u64));
        }

        self.set_file_fields(tool);

        if let Some(decision) = &call.decision {
            self.set("approval.required", true);
            self.set("approval.decision", decision.value.as_str());
            self.set("approval.reason", decision.source.clone());
        }
        if call.failed == Some(true) {
            let error_type = call.error_type.as_deref().unwrap_or("tool_error");
            self.set("error.type", error_type);
        }
    }

    /// Sets the fields that name the file of a call, if it has one.
    pub fn set_file_fields(&mut self, tool: &ToolUse) {
        if tool.is_file_operation()
            && let Some(path) = tool.path.as_deref()
        {
            self.set("file.path", path);
            self.set("tool.path", path);
            self.set("file.operation", tool.kind.file_operation());
        }
    }
}

/// Masks secrets in a text attribute and truncates it. Other values are returned unchanged.
fn redact_raw_attribute(value: &Value) -> Value {
    match value {
        Value::String(text) => redact_and_truncate(text, MAX_RAW_ATTRIBUTE_BYTES).into(),
        other => other.clone(),
    }
}

/// Returns the whole input of a call, or `None` if the agent did not send it as valid JSON.
fn parse_arguments(call: &SentCall) -> Option<Value> {
    // `command_forms` holds the labelled copies of the call's input that the entry contains.
    let (_label, json) = call
        .command_forms
        .iter()
        .find(|(label, _)| *label == CALL_ARGUMENTS_LABEL)?;
    serde_json::from_str(json).ok()
}
