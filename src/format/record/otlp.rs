//! `otlp.jsonl`: what the agent sent, one export a line, with OTLP/JSON bodies.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json::{items, mend_surrogates, number};
use crate::base::problem::{Context, Result};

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
pub enum Signal {
    #[default]
    Logs,
    Metrics,
    Traces,
}

impl Signal {
    /// Its path in OTLP over HTTP.
    pub fn path(self) -> String {
        format!("/v1/{}", <&str>::from(self))
    }

    pub fn of_path(path: &str) -> Option<Self> {
        path.split('?').next()?.rsplit_once("/v1/")?.1.parse().ok()
    }
}

/// One request to a collector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Export {
    /// When it was seen, in Unix seconds.
    pub t: f64,
    pub path: String,
    pub body: Value,
}

/// A resource's attributes under those of its record, as plain JSON values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(pub Map<String, Value>);

impl Attributes {
    /// A value of any type, as text.
    pub fn text(&self, key: &str) -> Option<String> {
        self.0
            .get(key)
            .filter(|value| !value.is_null())
            .map(as_text)
    }

    /// A number, also when it is sent as a string.
    pub fn number(&self, key: &str) -> Option<f64> {
        number(self.0.get(key)?)
    }

    fn with(&self, owner: &Value) -> Self {
        let mut merged = self.0.clone();
        merged.extend(pairs(&owner["attributes"]));
        Self(merged)
    }
}

/// Text as it is, and anything else as JSON.
pub fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// A log record, a span, a metric, or one data point of a metric.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// The body of a log record, or the name of a span or a metric.
    pub message: String,
    /// A whole metric has none.
    pub time: Option<Timestamp>,
    pub attributes: Attributes,
    pub envelope: Envelope,
}

/// What OTLP itself says of an entry, besides its attributes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Envelope {
    pub signal: Signal,
    /// Of a log record.
    pub severity: String,
    pub trace: Option<Box<Trace>>,
    pub metric: Option<Box<Metric>>,
}

/// The span that an entry is, or belongs to. Ids that it lacks are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    pub id: String,
    pub span_id: String,
    pub parent_span_id: String,
}

/// The metric that an entry is, or is a point of.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metric {
    pub description: String,
    pub unit: String,
    pub point: Option<Point>,
}

/// One data point.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Point {
    pub value: f64,
    /// `Sum`, `Gauge` or `Histogram`.
    pub shape: String,
    /// The value is a running total since `start`, and not an increment.
    pub cumulative: bool,
    pub monotonic: bool,
    pub start: Option<Timestamp>,
}

impl Envelope {
    pub fn point(&self) -> Option<&Point> {
        self.metric.as_ref()?.point.as_ref()
    }
}

/// Turns running totals into increments, by remembering the last total of each series.
#[derive(Debug, Default)]
pub struct Increments(HashMap<String, f64>);

impl Increments {
    /// What a data point adds to its series.
    pub fn of(&mut self, entry: &Entry) -> Option<f64> {
        let point = entry.envelope.point()?;
        if !point.cumulative {
            return Some(point.value);
        }
        let series = format!("{} {:?} {:?}", entry.message, point.start, entry.attributes);
        let earlier = self
            .0
            .insert(series, point.value)
            .filter(|earlier| *earlier <= point.value);
        Some(point.value - earlier.unwrap_or(0.0))
    }
}

impl Export {
    /// An export that has just been seen.
    pub fn new(signal: Signal, body: Value) -> Self {
        Self {
            t: Timestamp::now().as_microsecond() as f64 / 1e6,
            path: signal.path(),
            body,
        }
    }

    pub fn parse(line: &str) -> Result<Self> {
        serde_json::from_str(&mend_surrogates(line)).context("not a recorded export")
    }

    /// In the order sent. A metric is one entry, unless `by_point` asks for one for each of its points.
    pub fn entries(&self, by_point: impl Fn(&str) -> bool) -> Vec<Entry> {
        let mut entries = Vec::new();
        self.each_leaf(
            ["resourceLogs", "scopeLogs", "logRecords"],
            |resource, record| {
                entries.push(Entry {
                    message: plain(&record["body"])
                        .as_str()
                        .unwrap_or_default()
                        .to_owned(),
                    time: time(&record["timeUnixNano"])
                        .or_else(|| time(&record["observedTimeUnixNano"])),
                    attributes: resource.with(record),
                    envelope: Envelope {
                        severity: text(&record["severityText"]),
                        trace: trace(record),
                        ..Envelope::default()
                    },
                });
            },
        );
        self.each_leaf(
            ["resourceSpans", "scopeSpans", "spans"],
            |resource, span| {
                entries.push(Entry {
                    message: text(&span["name"]),
                    time: time(&span["startTimeUnixNano"]),
                    attributes: resource.with(span),
                    envelope: Envelope {
                        signal: Signal::Traces,
                        trace: trace(span),
                        ..Envelope::default()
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
        mut visit: impl FnMut(&Attributes, &Value),
    ) {
        for resource in items(&self.body[resources]) {
            let attributes = Attributes::default().with(&resource["resource"]);
            let all = items(&resource[scopes])
                .iter()
                .flat_map(|scope| items(&scope[leaves]));
            all.for_each(|leaf| visit(&attributes, leaf));
        }
    }
}

fn metric_entry(metric: &Value, attributes: Attributes, point: Option<Point>) -> Entry {
    let about = Metric {
        description: text(&metric["description"]),
        unit: text(&metric["unit"]),
        point,
    };
    let envelope = Envelope {
        signal: Signal::Metrics,
        metric: Some(Box::new(about)),
        ..Envelope::default()
    };
    Entry {
        message: text(&metric["name"]),
        time: None,
        attributes,
        envelope,
    }
}

fn points(resource: &Attributes, metric: &Value) -> Vec<Entry> {
    const CUMULATIVE: i64 = 2;
    let mut entries = Vec::new();
    for shape in ["Sum", "Gauge", "Histogram"] {
        let data = &metric[shape.to_lowercase()];
        for sent in items(&data["dataPoints"]) {
            let point = Point {
                value: ["asDouble", "asInt", "sum"]
                    .iter()
                    .find_map(|key| number(&sent[key]))
                    .unwrap_or(0.0),
                shape: shape.to_owned(),
                cumulative: data["aggregationTemporality"] == CUMULATIVE,
                monotonic: data["isMonotonic"] == true,
                start: time(&sent["startTimeUnixNano"]),
            };
            let entry = metric_entry(metric, resource.with(sent), Some(point));
            entries.push(Entry {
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

fn trace(owner: &Value) -> Option<Box<Trace>> {
    let [id, span_id, parent_span_id] =
        ["traceId", "spanId", "parentSpanId"].map(|key| text(&owner[key]));
    (!id.is_empty()).then(|| {
        Box::new(Trace {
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
    items(list)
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
        "arrayValue" => items(&value["values"]).iter().map(plain).collect(),
        "kvlistValue" => pairs(&value["values"]).collect(),
        _ => value.clone(),
    }
}
