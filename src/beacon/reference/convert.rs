//! Claude Code's OTLP as Beacon events.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::privacy::clean;
use crate::event::log::CLAUDE_HARNESS;
use crate::event::otlp::{Attributes, COST_METRIC, Export, Metric, Point, Record};

const LONGEST_FIELD: usize = 4096;
const LONGEST_RAW: usize = 2048;
/// The attribute on a request, the `type` of a data point, and the field that both fill.
const TOKENS: [(&str, &str, &str); 4] = [
    ("input_tokens", "input", "gen_ai.usage.input_tokens"),
    ("output_tokens", "output", "gen_ai.usage.output_tokens"),
    ("cache_read_tokens", "cacheRead", "gen_ai.usage.cache_read.input_tokens"),
    ("cache_creation_tokens", "cacheCreation", "gen_ai.usage.cache_creation.input_tokens"),
];

struct Event(Value);

impl Event {
    fn new(signal: &str, message: &str, time: Option<Timestamp>, attributes: &Attributes) -> Self {
        let cleaned =
            |value: &Value| value.as_str().map_or_else(|| value.clone(), |text| clean(text, LONGEST_RAW).into());
        let raw: Value = attributes.0.iter().map(|(key, value)| (key, cleaned(value))).collect();
        let mut event = Self(json!({
            "timestamp": format!("{:.0}", time.unwrap_or_else(Timestamp::now)),
            "vendor": "beacon", "product": "endpoint-agent", "schema_version": "1.0",
            "event": {"kind": "agent_runtime"}, "severity": "info",
            "endpoint": {"hostname": "reference", "os": "linux"}, "harness": {"name": CLAUDE_HARNESS},
            "message": message, "raw": {"attributes": raw, "otel_signal": signal},
        }));
        event.set("session.id", attributes.text("session.id"));
        event.set("harness.version", attributes.text("service.version"));
        event.set("model", attributes.text("model"));
        event
    }

    /// Nothing is written for `None`.
    fn set(&mut self, path: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() {
            *path.split('.').fold(&mut self.0, |inside, key| &mut inside[key]) = value;
        }
    }

    fn line(mut self, action: &str) -> String {
        self.set("event.action", action);
        let is_metric = self.0["raw"]["otel_signal"] == "metrics";
        self.set("event.category", if is_metric { Some("metric") } else { action.split('.').next() });
        format!("{}\n", self.0)
    }
}

/// Fills what a decision and a result share, and gives the action of the result.
fn describe_tool(event: &mut Event, attributes: &Attributes) -> &'static str {
    let embedded =
        |key| attributes.text(key).and_then(|text| serde_json::from_str::<Value>(&text).ok()).unwrap_or_default();
    let (parameters, input) = (embedded("tool_parameters"), embedded("tool_input"));
    let name = attributes.text("tool_name").unwrap_or_default();
    event.set("tool.name", name.as_str());
    event.set("gen_ai.tool.name", name.as_str());
    event.set("gen_ai.tool.call.id", attributes.text("tool_use_id"));
    let mut on_file = |operation: &str, action| {
        let path = input["file_path"].as_str().or(input["notebook_path"].as_str());
        event.set("file.path", path);
        event.set("tool.path", path);
        event.set("file.operation", path.map(|_| operation));
        action
    };
    match name.as_str() {
        "Read" => on_file("read", "file.read"),
        "Write" => on_file("create", "file.modified"),
        "Edit" | "NotebookEdit" => on_file("modify", "file.modified"),
        "Bash" => {
            // `tool_input` cuts a long command short.
            let command = parameters["full_command"]
                .as_str()
                .or(input["command"].as_str())
                .map(|command| clean(command, LONGEST_FIELD));
            event.set("command.command", command.clone());
            event.set("tool.command", command);
            event.set("command.duration_ms", attributes.number("duration_ms").map(|ms| ms as u64));
            "command.executed"
        }
        _ if name == "mcp_tool" || name.starts_with("mcp__") => {
            let in_name = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
            event.set("mcp.server", parameters["mcp_server_name"].as_str().or(in_name.map(|(server, _)| server)));
            event.set("mcp.tool", parameters["mcp_tool_name"].as_str().or(in_name.map(|(_, tool)| tool)));
            "mcp.tool_invoked"
        }
        _ => "tool.invoked",
    }
}

fn of_record(record: &Record) -> String {
    let attributes = &record.attributes;
    let mut event = Event::new("logs", &record.body, record.time, attributes);
    let action = match record.name() {
        "user_prompt" => {
            event.set("prompt.text", attributes.text("prompt").map(|prompt| clean(&prompt, LONGEST_FIELD)));
            "prompt.submitted"
        }
        "tool_decision" => {
            describe_tool(&mut event, attributes);
            let decision = attributes.text("decision");
            event.set("approval.required", true);
            event.set("approval.decision", decision.clone());
            event.set("approval.reason", attributes.text("source"));
            match decision.as_deref() {
                Some("accept") => "approval.allowed",
                Some("reject") => "approval.denied",
                _ => "approval.requested",
            }
        }
        "tool_result" => {
            if attributes.text("success").as_deref() == Some("false") {
                event.set("error.type", attributes.text("error_type").unwrap_or_else(|| "tool_error".into()));
            }
            describe_tool(&mut event, attributes)
        }
        "api_request" => {
            for (attribute, _, field) in TOKENS {
                event.set(field, attributes.number(attribute).map(|count| count as u64));
            }
            "session.activity"
        }
        "api_error" | "internal_error" | "api_retries_exhausted" => "session.error",
        "api_refusal" | "permission_mode_changed" => "session.status",
        "mcp_server_connection" => "mcp.connection",
        _ => "session.activity",
    };
    event.line(action)
}

fn of_usage(metric: &Metric, point: &Point) -> String {
    let mut event = Event::new("metrics", &metric.name, point.time, &point.attributes);
    event.set("raw.metric_name", metric.name.as_str());
    event.set("raw.metric_value", point.value);
    if metric.name == COST_METRIC {
        event.set("gen_ai.usage.cost_usd", point.value);
        return event.line("cost.usage");
    }
    let kind = point.attributes.text("type");
    if let Some((_, _, field)) = TOKENS.iter().find(|(_, name, _)| kind.as_deref() == Some(name)) {
        event.set(field, point.value as u64);
    }
    event.set("gen_ai.token.type", kind);
    event.line("token.usage")
}

fn of_metric(metric: &Metric) -> String {
    if metric.is_usage() {
        return metric.points.iter().map(|point| of_usage(metric, point)).collect();
    }
    let mut event = Event::new("metrics", &metric.name, None, &metric.attributes);
    event.set("raw.metric_name", metric.name.as_str());
    event.line("metric.observed").repeat(metric.expected_events())
}

/// Each line ends in a newline.
pub fn log_lines(export: &Export) -> String {
    export.records().iter().map(of_record).chain(export.metrics().iter().map(of_metric)).collect()
}
