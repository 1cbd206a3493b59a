//! An export, which is one recorded request in the OpenTelemetry protocol (OTLP), and the code that
//! splits its nested JSON body into flat entries: log records, spans and metrics.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::entry::{
    OtlpAttributes, OtlpDataPoint, OtlpEntry, OtlpEnvelope, OtlpMetric, OtlpSignal, OtlpTraceIds,
};
use crate::base::error::{ErrorContext, Result};
use crate::format::record::json::{array_items, lenient_number, replace_lone_surrogates};

const MICROSECONDS_PER_SECOND: f64 = 1e6;

/// The `aggregationTemporality` of a metric whose values are running totals.
const CUMULATIVE_TEMPORALITY: i64 = 2;

/// One request that the agent sent to a collector, which is one line of `otlp.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtlpExport {
    /// When the request was seen, in seconds since the Unix epoch.
    pub t: f64,
    /// The path of the request in OTLP over HTTP, such as `/v1/logs`.
    pub path: String,
    /// The request's body, in OTLP's JSON encoding.
    pub body: Value,
}

/// The keys of the three nested lists in the body of an export. Each resource (a sending process)
/// has scopes (the libraries in it), and each scope has the items: log records, spans or metrics.
struct OtlpBodyKeys {
    resources: &'static str,
    scopes: &'static str,
    items: &'static str,
}

const LOG_KEYS: OtlpBodyKeys = OtlpBodyKeys {
    resources: "resourceLogs",
    scopes: "scopeLogs",
    items: "logRecords",
};
const SPAN_KEYS: OtlpBodyKeys = OtlpBodyKeys {
    resources: "resourceSpans",
    scopes: "scopeSpans",
    items: "spans",
};
const METRIC_KEYS: OtlpBodyKeys = OtlpBodyKeys {
    resources: "resourceMetrics",
    scopes: "scopeMetrics",
    items: "metrics",
};

impl OtlpExport {
    /// Creates an export, stamped with the current time.
    pub fn new(signal: OtlpSignal, body: Value) -> Self {
        Self {
            t: Timestamp::now().as_microsecond() as f64 / MICROSECONDS_PER_SECOND,
            path: signal.url_path(),
            body,
        }
    }

    /// Parses a line of `otlp.jsonl`.
    pub fn parse(line: &str) -> Result<Self> {
        serde_json::from_str(&replace_lone_surrogates(line)).context("not a recorded export")
    }

    /// Returns the export's entries in the order in which they were sent. A metric becomes one
    /// entry, unless `splits_into_points` accepts its name: then each data point becomes one.
    pub fn entries(&self, splits_into_points: impl Fn(&str) -> bool) -> Vec<OtlpEntry> {
        let mut entries = Vec::new();
        self.for_each_item(&LOG_KEYS, |resource_attributes, record| {
            entries.push(log_entry(resource_attributes, record));
        });
        self.for_each_item(&SPAN_KEYS, |resource_attributes, span| {
            entries.push(span_entry(resource_attributes, span));
        });
        self.for_each_item(&METRIC_KEYS, |resource_attributes, metric| {
            if splits_into_points(metric["name"].as_str().unwrap_or_default()) {
                entries.extend(data_point_entries(resource_attributes, metric));
            } else {
                entries.push(metric_entry(metric, resource_attributes.clone(), None));
            }
        });
        entries
    }

    /// Calls `visit` with the resource's attributes and the JSON of each item under `keys`.
    fn for_each_item(&self, keys: &OtlpBodyKeys, mut visit: impl FnMut(&OtlpAttributes, &Value)) {
        for resource in array_items(&self.body[keys.resources]) {
            let attributes = merge_attributes(&OtlpAttributes::default(), &resource["resource"]);
            for scope in array_items(&resource[keys.scopes]) {
                for item in array_items(&scope[keys.items]) {
                    visit(&attributes, item);
                }
            }
        }
    }
}

fn log_entry(resource_attributes: &OtlpAttributes, record: &Value) -> OtlpEntry {
    let own_time = parse_unix_nanos(&record["timeUnixNano"]);
    OtlpEntry {
        message: string_or_empty(&decode_any_value(&record["body"])),
        time: own_time.or_else(|| parse_unix_nanos(&record["observedTimeUnixNano"])),
        attributes: merge_attributes(resource_attributes, record),
        envelope: OtlpEnvelope {
            signal: OtlpSignal::Logs,
            severity: string_or_empty(&record["severityText"]),
            lacks_own_time: own_time.is_none(),
            trace: parse_trace_ids(record),
            ..OtlpEnvelope::default()
        },
    }
}

fn span_entry(resource_attributes: &OtlpAttributes, span: &Value) -> OtlpEntry {
    OtlpEntry {
        message: string_or_empty(&span["name"]),
        time: parse_unix_nanos(&span["startTimeUnixNano"]),
        attributes: merge_attributes(resource_attributes, span),
        envelope: OtlpEnvelope {
            signal: OtlpSignal::Traces,
            trace: parse_trace_ids(span),
            span_end: parse_unix_nanos(&span["endTimeUnixNano"]),
            span_events: array_items(&span["events"])
                .iter()
                .map(|event| string_or_empty(&event["name"]))
                .collect(),
            ..OtlpEnvelope::default()
        },
    }
}

/// Returns an entry, without a time, for one data point of a metric or for the whole metric.
fn metric_entry(
    metric: &Value,
    attributes: OtlpAttributes,
    point: Option<OtlpDataPoint>,
) -> OtlpEntry {
    let details = OtlpMetric {
        description: string_or_empty(&metric["description"]),
        unit: string_or_empty(&metric["unit"]),
        point,
    };
    OtlpEntry {
        message: string_or_empty(&metric["name"]),
        time: None,
        attributes,
        envelope: OtlpEnvelope {
            signal: OtlpSignal::Metrics,
            metric: Some(Box::new(details)),
            ..OtlpEnvelope::default()
        },
    }
}

/// Returns one entry for each data point of a metric.
fn data_point_entries(resource_attributes: &OtlpAttributes, metric: &Value) -> Vec<OtlpEntry> {
    let mut entries = Vec::new();
    for metric_type in ["Sum", "Gauge", "Histogram"] {
        let data = &metric[metric_type.to_lowercase()];
        for point_json in array_items(&data["dataPoints"]) {
            // A sum or a gauge has one of the first two keys, and a histogram has `sum`.
            let value = ["asDouble", "asInt", "sum"]
                .iter()
                .find_map(|key| lenient_number(&point_json[key]));
            let point = OtlpDataPoint {
                value: value.unwrap_or(0.0),
                metric_type: metric_type.to_owned(),
                is_cumulative: data["aggregationTemporality"] == CUMULATIVE_TEMPORALITY,
                is_monotonic: data["isMonotonic"] == true,
                start_time: parse_unix_nanos(&point_json["startTimeUnixNano"]),
            };

            let attributes = merge_attributes(resource_attributes, point_json);
            let mut entry = metric_entry(metric, attributes, Some(point));
            entry.time = parse_unix_nanos(&point_json["timeUnixNano"]);
            entries.push(entry);
        }
    }
    entries
}

/// Returns `inherited` together with the attributes of `item`, which take precedence.
fn merge_attributes(inherited: &OtlpAttributes, item: &Value) -> OtlpAttributes {
    let mut merged = inherited.clone();
    merged.0.extend(decode_key_values(&item["attributes"]));
    merged
}

/// Returns the trace and span ids of a log record or a span, or `None` if it has no trace id.
fn parse_trace_ids(item: &Value) -> Option<Box<OtlpTraceIds>> {
    let id = string_or_empty(&item["traceId"]);
    if id.is_empty() {
        return None;
    }
    Some(Box::new(OtlpTraceIds {
        id,
        span_id: string_or_empty(&item["spanId"]),
        parent_span_id: string_or_empty(&item["parentSpanId"]),
    }))
}

fn string_or_empty(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Parses a 64-bit integer, which OTLP's JSON encoding may write as a number or as a string.
fn parse_integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// Parses a time in nanoseconds since the Unix epoch. Zero means that the time is not set.
fn parse_unix_nanos(value: &Value) -> Option<Timestamp> {
    match parse_integer(value)? {
        0 => None,
        nanoseconds => Timestamp::from_nanosecond(nanoseconds.into()).ok(),
    }
}

/// Converts a list of OTLP `KeyValue` messages to names and plain JSON values.
fn decode_key_values(list: &Value) -> impl Iterator<Item = (String, Value)> {
    array_items(list).iter().filter_map(|pair| {
        let key = pair["key"].as_str()?;
        Some((key.to_owned(), decode_any_value(&pair["value"])))
    })
}

/// Converts an OTLP `AnyValue`, such as `{"stringValue": "a"}`, to a plain JSON value.
fn decode_any_value(any_value: &Value) -> Value {
    let only_member = any_value.as_object().and_then(|map| map.iter().next());
    let Some((type_name, value)) = only_member else {
        return Value::Null;
    };

    match type_name.as_str() {
        "intValue" => parse_integer(value).into(),
        "arrayValue" => array_items(&value["values"])
            .iter()
            .map(decode_any_value)
            .collect(),
        "kvlistValue" => decode_key_values(&value["values"]).collect(),
        _ => value.clone(),
    }
}
