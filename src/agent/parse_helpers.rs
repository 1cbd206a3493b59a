//! Small functions that are shared by the parsers of several agents' output and telemetry. In the
//! telemetry, an entry is one OpenTelemetry log record, span or metric.

use jiff::Timestamp;
use serde_json::Value;

use crate::format::record::json::parse_lenient_json;
use crate::format::record::otlp::{OtlpAttributes, OtlpEntry, OtlpSignal};
use crate::format::record::sent::{
    CALL_ARGUMENTS_LABEL, EVENT_NAME_ATTRIBUTE, InterpretedEntry, SentEntryDetail,
};
use crate::format::record::{ModelUsage, ReportedEventKind, UsageMeasure};

/// Copies a JSON string. Returns an empty string for any other value.
pub fn text_or_empty(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Copies a JSON string, even an empty one. Returns `None` for any other value.
pub fn optional_text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// Copies a JSON string. Returns `None` for an empty string and for any other value.
pub fn non_empty_text(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
}

/// Copies the value of the first of `keys` that holds a string in `object`.
pub fn first_text(object: &Value, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| optional_text(&object[key]))
}

/// Returns the keys and values of a JSON object. Any other value has none.
pub fn object_members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Parses a time that is written as an RFC 3339 string or as milliseconds since the Unix epoch.
pub fn parse_timestamp(value: &Value) -> Option<Timestamp> {
    match value.as_str() {
        Some(text) => text.parse().ok(),
        None => Timestamp::from_millisecond(value.as_i64()?).ok(),
    }
}

/// Parses a line of JSON. Returns `None` if it is invalid or is not an object.
pub fn parse_json_object(line: &str) -> Option<Value> {
    parse_lenient_json(line).ok().filter(Value::is_object)
}

/// Parses an attribute whose value is JSON text. Returns null if it is missing or invalid.
pub fn parse_json_attribute(attributes: &OtlpAttributes, name: &str) -> Value {
    attributes
        .text(name)
        .and_then(|text| parse_lenient_json(&text).ok())
        .unwrap_or_default()
}

/// Interprets an entry using only OpenTelemetry's standard attributes, as either a metric or
/// unspecified activity. `name_prefix` is removed from the start of the entry's name.
pub fn interpret_by_otel_conventions(entry: &OtlpEntry, name_prefix: &str) -> InterpretedEntry {
    let attributes = &entry.attributes;
    let first_attribute = |names: &[&str]| names.iter().find_map(|name| attributes.text(name));

    let full_name = attributes
        .text(EVENT_NAME_ATTRIBUTE)
        .unwrap_or_else(|| entry.message.clone());
    let name = full_name.strip_prefix(name_prefix).unwrap_or(&full_name);
    let kind = match entry.envelope.signal {
        OtlpSignal::Metrics => ReportedEventKind::Metric,
        OtlpSignal::Logs | OtlpSignal::Traces => ReportedEventKind::Activity,
    };

    InterpretedEntry {
        session: first_attribute(&["session.id", "conversation.id", "gen_ai.conversation.id"]),
        model: first_attribute(&["model", "gen_ai.request.model", "gen_ai.response.model"]),
        time: event_timestamp(attributes),
        ..InterpretedEntry::new(kind, name)
    }
}

/// Returns the time in an entry's `event.timestamp` attribute.
pub fn event_timestamp(attributes: &OtlpAttributes) -> Option<Timestamp> {
    attributes.text("event.timestamp")?.parse().ok()
}

/// Returns the token counts in a span's `gen_ai.usage` attributes.
pub fn gen_ai_usage(attributes: &OtlpAttributes) -> ModelUsage {
    ModelUsage::from_fn(|measure| match measure {
        // OpenTelemetry has renamed this count, and Beacon's log has the earlier name.
        UsageMeasure::CacheCreation => attributes
            .number("gen_ai.usage.cache_write.input_tokens")
            .or_else(|| attributes.number(measure.log_field())),
        _ => attributes.number(measure.log_field()),
    })
}

/// Describes a data point of a token metric. `type_attribute` is the attribute that names the type
/// of token, such as `input`. The amount is left at zero, and `SentRecord::add_entry` fills it in.
pub fn token_count_detail(attributes: &OtlpAttributes, type_attribute: &str) -> SentEntryDetail {
    let measure = attributes
        .text(type_attribute)
        .and_then(|token_type| UsageMeasure::from_token_type(&token_type));
    SentEntryDetail::UsageAmount(measure, 0.0)
}

/// Returns the value for `SentCall::command_forms`, which lists each copy of a command in an entry.
/// Some agents send the command only inside the text of the call's arguments, so that text is the
/// one copy.
pub fn command_forms_from_arguments(arguments: Option<String>) -> Vec<(&'static str, String)> {
    match arguments {
        Some(arguments) => vec![(CALL_ARGUMENTS_LABEL, arguments)],
        None => Vec::new(),
    }
}
