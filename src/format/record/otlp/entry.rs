//! A single log record, span or metric of the OpenTelemetry protocol (OTLP), in a flat form that is
//! easier to read than the protocol's nested JSON.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::format::record::json::lenient_number;

/// One of the three kinds of data that OTLP carries.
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
    /// Returns the path to which this signal is posted in OTLP over HTTP, such as `/v1/logs`.
    pub fn url_path(self) -> String {
        let name: &str = self.into();
        format!("/v1/{name}")
    }

    /// Returns the signal that a URL's path ends with, ignoring any query string.
    pub fn from_url_path(path: &str) -> Option<Self> {
        let without_query = path.split('?').next()?;
        let (_, name) = without_query.rsplit_once("/v1/")?;
        name.parse().ok()
    }
}

/// A log record, a span, a whole metric, or one data point of a metric.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OtlpEntry {
    /// The body of a log record, or the name of a span or a metric.
    pub message: String,
    /// When the entry was recorded, or when a span started. A whole metric has no time.
    pub time: Option<Timestamp>,
    pub attributes: OtlpAttributes,
    pub envelope: OtlpEnvelope,
}

/// An entry's attributes, as plain JSON values. They include the attributes of its resource (the
/// process that sent it), except where the entry has its own with the same name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OtlpAttributes(pub Map<String, Value>);

impl OtlpAttributes {
    /// Returns an attribute of any type as text, or `None` if it is missing or null.
    pub fn text(&self, key: &str) -> Option<String> {
        match self.0.get(key)? {
            Value::Null => None,
            value => Some(value_to_text(value)),
        }
    }

    /// Returns an attribute as a number, even if it was sent as a string.
    pub fn number(&self, key: &str) -> Option<f64> {
        lenient_number(self.0.get(key)?)
    }
}

/// Returns a string without quotes, and any other value as JSON text.
pub fn value_to_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The fields of an entry that the protocol itself defines, as opposed to its free-form attributes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OtlpEnvelope {
    pub signal: OtlpSignal,
    /// The severity of a log record. It is empty for other entries.
    pub severity: String,
    /// Whether a log record has no time of its own, so that the entry has the time at which the
    /// agent's exporter saw it.
    pub lacks_own_time: bool,
    /// The entry's place in a trace, or `None` if it has no trace id.
    pub trace: Option<Box<OtlpTraceIds>>,
    /// When a span ended, or `None` for other entries.
    pub span_end: Option<Timestamp>,
    /// The names of the events that a span lists.
    pub span_events: Vec<String>,
    /// The details of a metric or a data point, or `None` for other entries.
    pub metric: Option<Box<OtlpMetric>>,
}

impl OtlpEnvelope {
    /// Returns the data point, if the entry is a single data point of a metric.
    pub fn point(&self) -> Option<&OtlpDataPoint> {
        self.metric.as_ref()?.point.as_ref()
    }

    /// Returns the same data point as [`Self::point`], for changing it.
    pub fn point_mut(&mut self) -> Option<&mut OtlpDataPoint> {
        self.metric.as_mut()?.point.as_mut()
    }
}

/// The ids that place an entry in a trace. A span has its own ids, and a log record has those of
/// the span that it belongs to. A missing id is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OtlpTraceIds {
    /// The id of the whole trace.
    pub id: String,
    pub span_id: String,
    pub parent_span_id: String,
}

/// The details of a metric, for an entry that is either the whole metric or one of its data points.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OtlpMetric {
    pub description: String,
    pub unit: String,
    /// The data point, or `None` if the entry stands for the whole metric.
    pub point: Option<OtlpDataPoint>,
}

/// One measurement of a metric.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OtlpDataPoint {
    /// The measured value. For a histogram, it is the sum of the samples.
    pub value: f64,
    /// The type of the metric: `Sum`, `Gauge` or `Histogram`.
    pub metric_type: String,
    /// Whether the value is a running total since `start_time`, rather than an increment.
    pub is_cumulative: bool,
    /// Whether the metric is declared never to decrease.
    pub is_monotonic: bool,
    /// The start of the period that the value covers.
    pub start_time: Option<Timestamp>,
}

/// Converts running totals to increments, by remembering the last total of each series. A series is
/// the data points that have the same metric name, start time and attributes.
#[derive(Debug, Default)]
pub struct MetricDeltaTracker {
    last_total_by_series: HashMap<String, f64>,
}

impl MetricDeltaTracker {
    /// Records a data point, and returns how much it adds to its series. Returns `None` if the
    /// entry is not a data point.
    pub fn next_delta(&mut self, entry: &OtlpEntry) -> Option<f64> {
        let point = entry.envelope.point()?;
        if !point.is_cumulative {
            return Some(point.value);
        }

        let series = format!(
            "{} {:?} {:?}",
            entry.message, point.start_time, entry.attributes
        );
        match self.last_total_by_series.insert(series, point.value) {
            Some(last_total) if last_total <= point.value => Some(point.value - last_total),
            // The series is new, or its total went down, which means that it was reset.
            _ => Some(point.value),
        }
    }
}
