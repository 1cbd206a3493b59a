//! `otlp.jsonl`: what the agent sent, one export a line, with OTLP/JSON bodies.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json::{array_items, lenient_number, replace_lone_surrogates};
use crate::base::error::{ErrorContext, Result};

/// One of OTLP's three kinds of export.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::EnumIter,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum OtlpSignal {
    #[default]
    Logs,
    Metrics,
    Traces,
}

impl OtlpSignal {
    /// Its path in OTLP over HTTP.
    pub fn url_path(self) -> String {
        format!("/v1/{}", <&str>::from(self))
    }

    pub fn from_url_path(path: &str) -> Option<Self> {
        path.split('?').next()?.rsplit_once("/v1/")?.1.parse().ok()
    }
}

/// One request to a collector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtlpExport {
    /// When it was seen, in Unix seconds.
    pub t: f64,
    pub path: String,
    pub body: Value,
}

/// A resource's attributes under those of its record, as plain JSON values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OtlpAttributes(pub Map<String, Value>);

impl OtlpAttributes {
    /// A value of any type, as text.
    pub fn text(&self, key: &str) -> Option<String> {
        self.0
            .get(key)
            .filter(|value| !value.is_null())
            .map(value_to_text)
    }

    /// A number, also when it is sent as a string.
    pub fn number(&self, key: &str) -> Option<f64> {
        lenient_number(self.0.get(key)?)
    }

    fn with(&self, owner: &Value) -> Self {
        let mut merged = self.0.clone();
        merged.extend(pairs(&owner["attributes"]));
        Self(merged)
    }
}

/// Text as it is, and anything else as JSON.
pub fn value_to_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// A log record, a span, a metric, or one data point of a metric.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OtlpEntry {
    /// The body of a log record, or the name of a span or a metric.
    pub message: String,
    /// A whole metric has none.
    pub time: Option<Timestamp>,
    pub attributes: OtlpAttributes,
    pub envelope: OtlpEnvelope,
}

/// What OTLP itself says of an entry, besides its attributes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OtlpEnvelope {
    pub signal: OtlpSignal,
    /// Of a log record.
    pub severity: String,
    pub trace: Option<Box<OtlpTraceIds>>,
    pub metric: Option<Box<OtlpMetric>>,
}

/// The span that an entry is, or belongs to. Ids that it lacks are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OtlpTraceIds {
    pub id: String,
    pub span_id: String,
    pub parent_span_id: String,
}

/// The metric that an entry is, or is a point of.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OtlpMetric {
    pub description: String,
    pub unit: String,
    pub point: Option<OtlpDataPoint>,
}

/// One data point.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OtlpDataPoint {
    pub value: f64,
    /// `Sum`, `Gauge` or `Histogram`.
    pub metric_type: String,
    /// The value is a running total since `start`, and not an increment.
    pub is_cumulative: bool,
    pub is_monotonic: bool,
    pub start_time: Option<Timestamp>,
}

impl OtlpEnvelope {
    pub fn point(&self) -> Option<&OtlpDataPoint> {
        self.metric.as_ref()?.point.as_ref()
    }
}

/// Turns running totals into increments, by remembering the last total of each series.
#[derive(Debug, Default)]
pub struct MetricDeltaTracker(HashMap<String, f64>);

impl MetricDeltaTracker {
    /// What a data point adds to its series.
    pub fn next_delta(&mut self, entry: &OtlpEntry) -> Option<f64> {
        let point = entry.envelope.point()?;
        if !point.is_cumulative {
            return Some(point.value);
        }
        let series = format!(
            "{} {:?} {:?}",
            entry.message, point.start_time, entry.attributes
        );
        let earlier = self
            .0
            .insert(series, point.value)
            .filter(|earlier| *earlier <= point.value);
        Some(point.value - earlier.unwrap_or(0.0))
    }
}

impl OtlpExport {
    /// An export that has just been seen.
    pub fn new(signal: OtlpSignal, body: Value) -> Self {
        Self {
            t: Timestamp::now().as_microsecond() as f64 / 1e6,
            path: signal.url_path(),
            body,
        }
    }

    pub fn parse(line: &str) -> Result<Self> {
        serde_json::from_str(&replace_lone_surrogates(line)).context("not a recorded export")
    }

    /// In the order sent. A metric is one entry, unless `by_point` asks for one for each of its points.
    pub fn entries(&self, by_point: impl Fn(&str) -> bool) -> Vec<OtlpEntry> {
        let mut entries = Vec::new();
        self.each_leaf(
            ["resourceLogs", "scopeLogs", "logRecords"],
            |resource, record| {
                entries.push(OtlpEntry {
                    message: plain(&record["body"])
                        .as_str()
                        .unwrap_or_default()
                        .to_owned(),
                    time: time(&record["timeUnixNano"])
                        .or_else(|| time(&record["observedTimeUnixNano"])),
                    attributes: resource.with(record),
                    envelope: OtlpEnvelope {
                        severity: text(&record["severityText"]),
                        trace: trace(record),
                        ..OtlpEnvelope::default()
                    },
                });
            },
        );
        self.each_leaf(
            ["resourceSpans", "scopeSpans", "spans"],
            |resource, span| {
                entries.push(OtlpEntry {
                    message: text(&span["name"]),
                    time: time(&span["startTimeUnixNano"]),
                    attributes: resource.with(span),
                    envelope: OtlpEnvelope {
                        signal: OtlpSignal::Traces,
                        trace: trace(span),
                        ..OtlpEnvelope::default()
                    },
                });
            },
        );
        self.each_leaf(
            ["resourceMetrics", "scopeMetrics", "metrics"],
            |resource, metric| {
                if by_point(metric["name"].as_str().unwrap_or_default()) {
                    entries.extend(points(resource, metric));
                } else {
                    entries.push(metric_entry(metric, resource.clone(), None));
                }
            },
        );
        entries
    }

    fn each_leaf(
        &self,
        [resources, scopes, leaves]: [&str; 3],
        mut visit: impl FnMut(&OtlpAttributes, &Value),
    ) {
        for resource in array_items(&self.body[resources]) {
            let attributes = OtlpAttributes::default().with(&resource["resource"]);
            let all = array_items(&resource[scopes])
                .iter()
                .flat_map(|scope| array_items(&scope[leaves]));
            all.for_each(|leaf| visit(&attributes, leaf));
        }
    }
}

fn metric_entry(
    metric: &Value,
    attributes: OtlpAttributes,
    point: Option<OtlpDataPoint>,
) -> OtlpEntry {
    let about = OtlpMetric {
        description: text(&metric["description"]),
        unit: text(&metric["unit"]),
        point,
    };
    let envelope = OtlpEnvelope {
        signal: OtlpSignal::Metrics,
        metric: Some(Box::new(about)),
        ..OtlpEnvelope::default()
    };
    OtlpEntry {
        message: text(&metric["name"]),
        time: None,
        attributes,
        envelope,
    }
}

fn points(resource: &OtlpAttributes, metric: &Value) -> Vec<OtlpEntry> {
    const CUMULATIVE: i64 = 2;
    let mut entries = Vec::new();
    for shape in ["Sum", "Gauge", "Histogram"] {
        let data = &metric[shape.to_lowercase()];
        for sent in array_items(&data["dataPoints"]) {
            let point = OtlpDataPoint {
                value: ["asDouble", "asInt", "sum"]
                    .iter()
                    .find_map(|key| lenient_number(&sent[key]))
                    .unwrap_or(0.0),
                metric_type: shape.to_owned(),
                is_cumulative: data["aggregationTemporality"] == CUMULATIVE,
                is_monotonic: data["isMonotonic"] == true,
                start_time: time(&sent["startTimeUnixNano"]),
            };
            let entry = metric_entry(metric, resource.with(sent), Some(point));
            entries.push(OtlpEntry {
                time: time(&sent["timeUnixNano"]),
                ..entry
            });
        }
    }
    entries
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn trace(owner: &Value) -> Option<Box<OtlpTraceIds>> {
    let [id, span_id, parent_span_id] =
        ["traceId", "spanId", "parentSpanId"].map(|key| text(&owner[key]));
    (!id.is_empty()).then(|| {
        Box::new(OtlpTraceIds {
            id,
            span_id,
            parent_span_id,
        })
    })
}

/// OTLP/JSON writes a 64-bit integer as a number or as a string.
fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

fn time(nanos: &Value) -> Option<Timestamp> {
    Timestamp::from_nanosecond(integer(nanos).filter(|nanos| *nanos != 0)?.into()).ok()
}

fn pairs(list: &Value) -> impl Iterator<Item = (String, Value)> {
    array_items(list)
        .iter()
        .filter_map(|pair| Some((pair["key"].as_str()?.to_owned(), plain(&pair["value"]))))
}

/// Unwraps an `AnyValue`.
fn plain(any: &Value) -> Value {
    let Some((kind, value)) = any.as_object().and_then(|kinds| kinds.iter().next()) else {
        return Value::Null;
    };
    match kind.as_str() {
        "intValue" => integer(value).into(),
        "arrayValue" => array_items(&value["values"]).iter().map(plain).collect(),
        "kvlistValue" => pairs(&value["values"]).collect(),
        _ => value.clone(),
    }
}
