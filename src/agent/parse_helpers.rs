//! What the readers of several agents' output and telemetry share.

use jiff::Timestamp;
use serde_json::Value;

use crate::format::record::json::parse_lenient_json;
use crate::format::record::otlp::{OtlpAttributes, OtlpEntry, OtlpSignal};
use crate::format::record::sent::{EVENT_NAME_ATTRIBUTE, InterpretedEntry};
use crate::format::record::{ModelUsage, ReportedEventKind, UsageMeasure};

/// Empty for what is no text.
pub fn text_or_empty(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn non_empty_text(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
}

pub fn parse_timestamp(value: &Value) -> Option<Timestamp> {
    value.as_str().map_or_else(
        || Timestamp::from_millisecond(value.as_i64()?).ok(),
        |time| time.parse().ok(),
    )
}

/// `None` for a line that is no JSON object.
pub fn parse_json_object(line: &str) -> Option<Value> {
    parse_lenient_json(line).ok().filter(Value::is_object)
}

/// An attribute that holds JSON.
pub fn parse_json_attribute(attributes: &OtlpAttributes, name: &str) -> Value {
    attributes
        .text(name)
        .and_then(|text| parse_lenient_json(&text).ok())
        .unwrap_or_default()
}

/// An entry as far as OpenTelemetry's conventions tell: a metric, or some activity. `prefix` is cut from its name.
pub fn interpret_by_otel_conventions(entry: &OtlpEntry, prefix: &str) -> InterpretedEntry {
    let first = |names: &[&str]| names.iter().find_map(|name| entry.attributes.text(name));
    let name = first(&[EVENT_NAME_ATTRIBUTE]).unwrap_or_else(|| entry.message.clone());
    let kind = if entry.envelope.signal == OtlpSignal::Metrics {
        ReportedEventKind::Metric
    } else {
        ReportedEventKind::Activity
    };
    InterpretedEntry {
        session: first(&["session.id", "conversation.id", "gen_ai.conversation.id"]),
        model: first(&["model", "gen_ai.request.model", "gen_ai.response.model"]),
        time: first(&["event.timestamp"]).and_then(|time| time.parse().ok()),
        ..InterpretedEntry::new(kind, name.strip_prefix(prefix).unwrap_or(&name))
    }
}

/// The tokens in a span's `gen_ai.usage` attributes.
pub fn gen_ai_usage(attributes: &OtlpAttributes) -> Option<Box<ModelUsage>> {
    let amount = |measure: UsageMeasure| match measure {
        UsageMeasure::CacheCreation => attributes.number("gen_ai.usage.cache_write.input_tokens"),
        _ => attributes.number(measure.log_field()),
    };
    Some(Box::new(ModelUsage::from_fn(amount)))
}
