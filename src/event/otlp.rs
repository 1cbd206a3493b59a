//! `otlp.jsonl`: what Claude Code sent, one export a line, with OTLP/JSON bodies.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json::{items, mend_surrogates, number};
use crate::problem::{Context, Result};

pub const LOGS_PATH: &str = "/v1/logs";
pub const METRICS_PATH: &str = "/v1/metrics";
pub const TOKEN_METRIC: &str = "claude_code.token.usage";
pub const COST_METRIC: &str = "claude_code.cost.usage";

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
            .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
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

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub time: Option<Timestamp>,
    /// Such as `claude_code.tool_result`.
    pub body: String,
    pub attributes: Attributes,
}

impl Record {
    /// Such as `tool_result`.
    pub fn name(&self) -> &str {
        let named = || self.attributes.0.get("event.name")?.as_str();
        self.body.strip_prefix("claude_code.").or_else(named).unwrap_or(&self.body)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub name: String,
    pub description: String,
    pub unit: String,
    /// The resource's alone.
    pub attributes: Attributes,
    pub points: Vec<Point>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub time: Option<Timestamp>,
    pub value: f64,
    pub attributes: Attributes,
}

impl Metric {
    /// Beacon logs these point by point, and any other metric as one event.
    pub fn is_usage(&self) -> bool {
        self.name == TOKEN_METRIC || self.name == COST_METRIC
    }

    /// How many events Beacon logs for it.
    pub fn expected_events(&self) -> usize {
        let dropped =
            ["process.", "nodejs.", "runtime.nodejs.", "v8js."].iter().any(|start| self.name.starts_with(start));
        if self.is_usage() { self.points.len() } else { usize::from(!dropped) }
    }
}

impl Export {
    pub fn parse(line: &str) -> Result<Self> {
        serde_json::from_str(&mend_surrogates(line)).context("not a recorded export")
    }

    pub fn records(&self) -> Vec<Record> {
        self.leaves(["resourceLogs", "scopeLogs", "logRecords"], |resource, record| Record {
            time: time(&record["timeUnixNano"]).or_else(|| time(&record["observedTimeUnixNano"])),
            body: plain(&record["body"]).as_str().unwrap_or_default().to_owned(),
            attributes: resource.with(record),
        })
    }

    pub fn metrics(&self) -> Vec<Metric> {
        self.leaves(["resourceMetrics", "scopeMetrics", "metrics"], |resource, metric| {
            let text = |key: &str| metric[key].as_str().unwrap_or_default().to_owned();
            let point = |point: &Value| Point {
                time: time(&point["timeUnixNano"]),
                value: ["asDouble", "asInt", "sum"].iter().find_map(|key| number(&point[key])).unwrap_or(0.0),
                attributes: resource.with(point),
            };
            let points = ["sum", "gauge", "histogram"].iter().flat_map(|kind| items(&metric[kind]["dataPoints"]));
            Metric {
                name: text("name"),
                description: text("description"),
                unit: text("unit"),
                attributes: resource.clone(),
                points: points.map(point).collect(),
            }
        })
    }

    /// How many events Beacon should log for this export.
    pub fn expected_events(&self) -> usize {
        self.records().len() + self.metrics().iter().map(Metric::expected_events).sum::<usize>()
    }

    fn leaves<T>(&self, [resources, scopes, leaves]: [&str; 3], read: impl Fn(&Attributes, &Value) -> T) -> Vec<T> {
        let mut found = Vec::new();
        for resource in items(&self.body[resources]) {
            let attributes = Attributes::default().with(&resource["resource"]);
            let all = items(&resource[scopes]).iter().flat_map(|scope| items(&scope[leaves]));
            found.extend(all.map(|leaf| read(&attributes, leaf)));
        }
        found
    }
}

/// OTLP/JSON writes a 64-bit integer as a number or as a string.
fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

fn time(nanos: &Value) -> Option<Timestamp> {
    Timestamp::from_nanosecond(integer(nanos).filter(|nanos| *nanos != 0)?.into()).ok()
}

fn pairs(list: &Value) -> impl Iterator<Item = (String, Value)> {
    items(list).iter().filter_map(|pair| Some((pair["key"].as_str()?.to_owned(), plain(&pair["value"]))))
}

/// Unwraps an `AnyValue`.
fn plain(any: &Value) -> Value {
    let Some((kind, value)) = any.as_object().and_then(|kinds| kinds.iter().next()) else { return Value::Null };
    match kind.as_str() {
        "intValue" => integer(value).into(),
        "arrayValue" => items(&value["values"]).iter().map(plain).collect(),
        "kvlistValue" => pairs(&value["values"]).collect(),
        _ => value.clone(),
    }
}
