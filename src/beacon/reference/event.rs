//! One event of the reference collector's, and the fields that it is given.

use serde_json::Value;

use super::redaction::redact_and_truncate;
use crate::format::record::json::set_at_path;
use crate::format::record::otlp::{OtlpEntry, OtlpSignal};
use crate::format::record::sent::{CALL_ARGUMENTS_LABEL, SentCall, is_allow_decision};
use crate::format::record::{ToolKind, UsageMeasure};

pub const MAX_FIELD_BYTES: usize = 4096;
const LONGEST_RAW: usize = 2048;

pub fn action_of_decision(word: Option<&str>) -> &'static str {
    match word.and_then(is_allow_decision) {
        Some(true) => "approval.allowed",
        Some(false) => "approval.denied",
        None => "approval.requested",
    }
}

pub fn action_of_result(tool: ToolKind) -> &'static str {
    match tool {
        ToolKind::Shell => "command.executed",
        ToolKind::Read => "file.read",
        ToolKind::Write | ToolKind::Edit | ToolKind::Delete => "file.modified",
        ToolKind::Mcp => "mcp.tool_invoked",
        _ => "tool.invoked",
    }
}

/// With every text in it redacted and cut.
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

/// An event that is being filled.
pub struct ReferenceEvent(pub Value);

impl ReferenceEvent {
    /// Nothing is written for `None`.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) {
        set_at_path(&mut self.0, path, value.into());
    }

    pub fn set_usage(&mut self, measure: UsageMeasure, amount: Option<f64>) {
        let whole = |amount: f64| {
            if measure == UsageMeasure::Cost {
                Value::from(amount)
            } else {
                Value::from(amount as u64)
            }
        };
        self.set(measure.log_field(), amount.map(whole));
    }

    pub fn copy_envelope(&mut self, entry: &OtlpEntry) {
        let cleaned = |value: &Value| {
            value.as_str().map_or_else(
                || value.clone(),
                |text| redact_and_truncate(text, LONGEST_RAW).into(),
            )
        };
        let envelope = &entry.envelope;
        self.set(
            "raw.attributes",
            entry
                .attributes
                .0
                .iter()
                .map(|(key, value)| (key, cleaned(value)))
                .collect::<Value>(),
        );
        self.set("raw.otel_signal", <&str>::from(envelope.signal));
        match envelope.signal {
            OtlpSignal::Logs => self.set("raw.severity", envelope.severity.as_str()),
            OtlpSignal::Metrics => self.set("raw.metric_name", entry.message.as_str()),
            OtlpSignal::Traces => self.set("raw.span_name", entry.message.as_str()),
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
            self.set("raw.metric_type", point.metric_type.as_str());
            self.set(
                "raw.metric_temporality",
                (point.metric_type != "Gauge").then_some(if point.is_cumulative {
                    "Cumulative"
                } else {
                    "Delta"
                }),
            );
            self.set(
                "raw.metric_monotonic",
                (point.metric_type == "Sum").then_some(point.is_monotonic),
            );
        }
    }

    pub fn set_call_fields(&mut self, call: &SentCall) {
        let tool = &call.tool;
        self.set("tool.name", tool.name.as_str());
        self.set("gen_ai.tool.name", tool.name.as_str());
        self.set("gen_ai.tool.call.id", call.id.clone());
        self.set(
            "mcp.server",
            tool.mcp.as_ref().map(|name| name.server.as_str()),
        );
        self.set("mcp.tool", tool.mcp.as_ref().map(|name| name.tool.as_str()));
        let arguments = call
            .command_forms
            .iter()
            .find(|(attribute, _)| *attribute == CALL_ARGUMENTS_LABEL);
        let arguments = arguments.and_then(|(_, json)| serde_json::from_str(json).ok());
        self.set(
            "gen_ai.tool.call.arguments",
            arguments.as_ref().map(redact_and_truncate_json),
        );
        if let Some(command) = tool
            .command
            .as_ref()
            .filter(|_| tool.kind == ToolKind::Shell)
        {
            ["command.command", "tool.command"]
                .into_iter()
                .for_each(|field| self.set(field, redact_and_truncate(command, MAX_FIELD_BYTES)));
            self.set("command.exit_code", call.exit_code);
            self.set("command.duration_ms", call.duration_ms.map(|ms| ms as u64));
        }
        if let Some(path) = tool.path.as_deref().filter(|_| tool.is_file_operation()) {
            ["file.path", "tool.path"]
                .into_iter()
                .for_each(|field| self.set(field, path));
            let operation = match tool.kind {
                ToolKind::Read => "read",
                ToolKind::Write => "create",
                ToolKind::Delete => "delete",
                _ => "modify",
            };
            self.set("file.operation", operation);
        }
        if let Some(decision) = &call.decision {
            self.set("approval.required", true);
            self.set("approval.decision", decision.value.as_str());
            self.set("approval.reason", decision.source.clone());
        }
        if call.failed == Some(true) {
            self.set(
                "error.type",
                call.error_type.as_deref().unwrap_or("tool_error"),
            );
        }
    }
}
