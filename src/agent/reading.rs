//! What the readers of several agents' output and telemetry share.

use jiff::Timestamp;
use serde_json::Value;

use crate::format::record::json::parse_value;
use crate::format::record::otlp::{Attributes, Entry, Signal};
use crate::format::record::sent::{EVENT_NAME, Meaning};
use crate::format::record::{Kind, Measure, Usage};

/// Empty for what is no text.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn optional_text(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
}

pub fn time(value: &Value) -> Option<Timestamp> {
    value.as_str().map_or_else(
        || Timestamp::from_millisecond(value.as_i64()?).ok(),
        |time| time.parse().ok(),
    )
}

/// `None` for a line that is no JSON object.
pub fn object(line: &str) -> Option<Value> {
    parse_value(line).ok().filter(Value::is_object)
}

/// An attribute that holds JSON.
pub fn embedded(attributes: &Attributes, name: &str) -> Value {
    attributes
        .text(name)
        .and_then(|text| parse_value(&text).ok())
        .unwrap_or_default()
}

/// An entry as far as OpenTelemetry's conventions tell: a metric, or some activity. `prefix` is cut from its name.
pub fn by_convention(entry: &Entry, prefix: &str) -> Meaning {
    let first = |names: &[&str]| names.iter().find_map(|name| entry.attributes.text(name));
    let name = first(&[EVENT_NAME]).unwrap_or_else(|| entry.message.clone());
    let kind = if entry.envelope.signal == Signal::Metrics {
        Kind::Metric
    } else {
        Kind::Activity
    };
    Meaning {
        session: first(&["session.id", "conversation.id", "gen_ai.conversation.id"]),
        model: first(&["model", "gen_ai.request.model", "gen_ai.response.model"]),
        time: first(&["event.timestamp"]).and_then(|time| time.parse().ok()),
        ..Meaning::of(kind, name.strip_prefix(prefix).unwrap_or(&name))
    }
}

/// The tokens in a span's `gen_ai.usage` attributes.
pub fn standard_usage(attributes: &Attributes) -> Option<Box<Usage>> {
    let amount = |measure: Measure| match measure {
        Measure::CacheCreation => attributes.number("gen_ai.usage.cache_write.input_tokens"),
        _ => attributes.number(measure.field()),
    };
    Some(Box::new(Usage::from_fn(amount)))
}
