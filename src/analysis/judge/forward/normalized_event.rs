//! Converts sent records, logged events and forwarded events into one form, in which they can be
//! compared.
//!
//! Beacon can forward to two *destinations*. Falcon receives Beacon's own events, so every field is
//! compared. Splunk receives the agent's OpenTelemetry records instead. The log keeps the
//! attributes of each such record under `raw`, so for Splunk those are compared.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::format::record::did::RunFileLine;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::json::{lenient_number, parse_lenient_json};
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::otlp::{OtlpEntry, OtlpSignal};
use crate::format::record::schema::parse_log_timestamp;
use crate::format::record::sent::EVENT_NAME_ATTRIBUTE;

/// Where a logged event keeps the attributes of the telemetry record that it was made from.
pub const RAW_ATTRIBUTES_PATH: &str = "raw.attributes";
/// Where a logged event keeps the value of a metric's data point.
pub const METRIC_VALUE_PATH: &str = "raw.metric_value";
/// The field that Beacon sets on an event that was too large to be logged whole. It describes the
/// line in the log and not the event, so it is not compared.
const TRUNCATION_FLAG_FIELD: &str = "field_truncated";

/// Splunk gets a metric's value under the key `metric_name:NAME`, where NAME is the metric's name.
const SPLUNK_METRIC_KEY_PREFIX: &str = "metric_name:";
/// The `host` of a Splunk envelope is the attribute `host.name`, or this if there is none.
const SPLUNK_UNKNOWN_HOST: &str = "unknown";
/// The keys under which Splunk gets the details of a record, among its attributes.
const METRIC_TYPE_KEY: &str = "metric_type";
const SEVERITY_KEY: &str = "otel.log.severity.text";
const TRACE_ID_KEY: &str = "trace_id";
const SPAN_ID_KEY: &str = "span_id";
const PARENT_SPAN_ID_KEY: &str = "parent_span_id";
const DETAIL_KEYS: [&str; 4] = [METRIC_TYPE_KEY, SEVERITY_KEY, TRACE_ID_KEY, SPAN_ID_KEY];
/// The severity as a number, which we do not read from a sent record.
const SEVERITY_NUMBER_KEY: &str = "otel.log.severity.number";
/// The upper bound of one bucket of a histogram.
const BUCKET_BOUND_KEY: &str = "le";

/// The values of an event, by their dotted paths. A list is one value.
pub type FieldsByPath = BTreeMap<String, Value>;

/// How much of a telemetry record an event stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordCoverage {
    /// One log record or span.
    Record,
    /// One data point of a metric. For a histogram, it is the sum of the samples.
    DataPoint,
    /// All of the data points of a metric, of which the log then has only the name.
    WholeMetric,
    /// A record that was too large for the log to keep its attributes.
    NameOnly,
    /// How many samples a histogram has, in all or in one bucket. Only Splunk gets these.
    HistogramCount,
}

/// One record that the agent sent, one event in Beacon's log, or one event in a forwarded request.
pub struct NormalizedForwardEvent {
    /// The line of the run's files that holds the event.
    pub place: RunFileLine,
    /// The name of the span or the metric, or else the message or the body.
    pub name: String,
    pub coverage: RecordCoverage,
    pub time: Option<Timestamp>,
    /// The values to compare, by their paths in the log. The time is not among them.
    pub fields: FieldsByPath,
    /// What a record has besides its attributes, such as its trace id or its value. Only Splunk
    /// gets these as they were sent.
    pub details: FieldsByPath,
    /// What happened, according to one of Beacon's own events. It is `None` for a record.
    pub activity: Option<ReportedActivity>,
}

/// What one of Beacon's events says that the agent did.
#[derive(Clone)]
pub struct ReportedActivity {
    pub action: String,
    pub session: String,
    /// The value that best identifies the event, such as its command or file path.
    pub key_field: String,
    /// The id of the tool call, which may be empty.
    pub call_id: String,
}

impl ReportedActivity {
    pub fn from_event(event: &LoggedEvent<'_>) -> Self {
        Self {
            action: event.action().to_owned(),
            session: event.session().to_owned(),
            key_field: event.key_field().to_owned(),
            call_id: event.text("gen_ai.tool.call.id").to_owned(),
        }
    }
}

impl NormalizedForwardEvent {
    fn empty(place: RunFileLine, name: &str, time: Option<Timestamp>) -> Self {
        Self {
            place,
            name: name.to_owned(),
            coverage: RecordCoverage::Record,
            time,
            fields: FieldsByPath::new(),
            details: FieldsByPath::new(),
            activity: None,
        }
    }

    /// Returns a log record, a span or a data point that the agent sent, in the form in which a
    /// destination gets it.
    pub fn from_sent(
        destination: ForwardDestination,
        place: RunFileLine,
        entry: OtlpEntry,
    ) -> Self {
        let time = entry.time.filter(|_| !entry.envelope.lacks_own_time);
        let mut event = Self::empty(place, &entry.message, time);
        let envelope = entry.envelope;
        event.set_detail(SEVERITY_KEY, &envelope.severity);
        if let Some(trace) = &envelope.trace {
            event.set_detail(TRACE_ID_KEY, &trace.id);
            event.set_detail(SPAN_ID_KEY, &trace.span_id);
            if envelope.signal == OtlpSignal::Traces {
                event.set_detail(PARENT_SPAN_ID_KEY, &trace.parent_span_id);
            }
        }
        event.add_attributes(destination, &Value::Object(entry.attributes.0));
        if let Some(point) = envelope.point() {
            event.set_detail(METRIC_TYPE_KEY, &point.metric_type);
            event.set_metric_value(point.value.into());
        }
        event
    }

    /// Returns what a destination should receive for one of Beacon's events.
    pub fn from_logged(
        destination: ForwardDestination,
        place: RunFileLine,
        logged: &LoggedEvent<'_>,
    ) -> Self {
        let json = parse_lenient_json(logged.line).unwrap_or_default();
        let raw = &json["raw"];
        let name = [&raw["metric_name"], &raw["span_name"], &json["message"]]
            .into_iter()
            .find_map(Value::as_str);

        let mut event = Self::empty(place, name.unwrap_or_default(), logged.time());
        event.activity = Some(ReportedActivity::from_event(logged));
        match destination {
            ForwardDestination::Splunk => event.add_attributes(destination, &raw["attributes"]),
            ForwardDestination::Falcon => {
                insert_leaf_values(&mut event.fields, "", &json);
                for path in ["timestamp", "@timestamp", TRUNCATION_FLAG_FIELD] {
                    event.fields.remove(path);
                }
            }
        }

        let is_metric = match raw["otel_signal"].as_str() {
            Some(signal) => signal.parse() == Ok(OtlpSignal::Metrics),
            None => logged.channel() == LoggedEventChannel::Metrics,
        };
        if raw.is_null() && logged.is_populated(TRUNCATION_FLAG_FIELD) {
            event.coverage = RecordCoverage::NameOnly;
        } else if is_metric && raw["metric_value"].is_null() {
            event.coverage = RecordCoverage::WholeMetric;
        } else if is_metric {
            event.set_metric_value(raw["metric_value"].clone());
        }
        event
    }

    /// Returns the event in an *envelope*, which is the JSON object that wraps one event in a
    /// request to a destination.
    pub fn from_envelope(
        destination: ForwardDestination,
        place: RunFileLine,
        envelope: &Value,
    ) -> Self {
        match destination {
            ForwardDestination::Falcon => Self::from_falcon_event(place, &envelope["event"]),
            ForwardDestination::Splunk => Self::from_splunk_envelope(place, envelope),
        }
    }

    /// Reads one of Beacon's own events.
    fn from_falcon_event(place: RunFileLine, json: &Value) -> Self {
        if let Ok(event) = LoggedEvent::parse(&json.to_string()) {
            return Self::from_logged(ForwardDestination::Falcon, place, &event);
        }
        // A field has the wrong type, which the comparison of the fields will show.
        let name = json["message"].as_str().unwrap_or_default();
        let time = json["timestamp"].as_str().and_then(parse_log_timestamp);
        let mut event = Self::empty(place, name, time);
        insert_leaf_values(&mut event.fields, "", json);
        event
    }

    /// Reads a log record, a span or a metric's data point. Each has its name in a different place.
    fn from_splunk_envelope(place: RunFileLine, envelope: &Value) -> Self {
        let splunk = ForwardDestination::Splunk;
        let body = &envelope["event"];
        let name = body.as_str().or(body["name"].as_str());
        let time = lenient_number(&envelope["time"])
            .and_then(|seconds| Timestamp::from_millisecond((seconds * 1e3).round() as i64).ok());
        let mut event = Self::empty(place, name.unwrap_or_default(), time);

        if !envelope["host"].is_null() && envelope["host"] != SPLUNK_UNKNOWN_HOST {
            let path = attribute_path("host.name");
            event.fields.insert(path, envelope["host"].clone());
        }
        event.add_attributes(splunk, &envelope["fields"]);
        event.add_attributes(splunk, &body["attributes"]);
        event.fields.remove(&attribute_path(SEVERITY_NUMBER_KEY));
        for key in [TRACE_ID_KEY, SPAN_ID_KEY, PARENT_SPAN_ID_KEY] {
            event.set_detail(key, body[key].as_str().unwrap_or_default());
        }
        if body == "metric" {
            event.take_splunk_metric();
        }
        event
    }

    /// Moves the name and the value of a data point out of the attributes, where Splunk has them.
    fn take_splunk_metric(&mut self) {
        let prefix = attribute_path(SPLUNK_METRIC_KEY_PREFIX);
        let mut paths = self.fields.keys();
        let Some(path) = paths.find(|path| path.starts_with(&prefix)).cloned() else {
            return;
        };
        let value = self.fields.remove(&path).unwrap_or_default();
        self.set_metric_value(value);
        self.name = path[prefix.len()..].to_owned();

        // A data point of a histogram arrives as several events, whose names have these suffixes.
        if !self.is_histogram() {
            return;
        }
        match self.name.rsplit_once('_') {
            Some((metric_name, "sum")) => self.name = metric_name.to_owned(),
            Some((metric_name, "count" | "bucket")) => {
                self.name = metric_name.to_owned();
                self.coverage = RecordCoverage::HistogramCount;
                let bound = self.fields.remove(&attribute_path(BUCKET_BOUND_KEY));
                let bound_key = BUCKET_BOUND_KEY.to_owned();
                self.details.insert(bound_key, bound.unwrap_or_default());
            }
            _ => {}
        }
    }

    /// Adds the attributes of a record. Splunk cannot tell an attribute from a detail of the same
    /// name, so there such an attribute counts as that detail.
    fn add_attributes(&mut self, destination: ForwardDestination, attributes: &Value) {
        insert_leaf_values(&mut self.fields, RAW_ATTRIBUTES_PATH, attributes);
        if destination == ForwardDestination::Splunk {
            for key in DETAIL_KEYS {
                if let Some(value) = self.fields.remove(&attribute_path(key)) {
                    self.details.insert(key.to_owned(), value);
                }
            }
        }
    }

    fn set_detail(&mut self, key: &str, text: &str) {
        if !text.is_empty() {
            self.details.insert(key.to_owned(), text.into());
        }
    }

    fn set_metric_value(&mut self, value: Value) {
        self.coverage = RecordCoverage::DataPoint;
        self.details.insert(METRIC_VALUE_PATH.to_owned(), value);
    }

    /// Returns the value, if the event is a data point.
    pub fn metric_value(&self) -> Option<f64> {
        lenient_number(self.details.get(METRIC_VALUE_PATH)?)
    }

    pub fn is_histogram(&self) -> bool {
        let metric_type = self.details.get(METRIC_TYPE_KEY);
        metric_type.is_some_and(|metric_type| metric_type == "Histogram")
    }

    /// Whether the two events are of the same type, so that one may be a copy of the other. Beacon
    /// may reword the body of a log record, but it keeps the attribute `event.name`.
    pub fn has_same_type(&self, other: &Self) -> bool {
        if self.name == other.name {
            return true;
        }
        let path = attribute_path(EVENT_NAME_ATTRIBUTE);
        let record_name = self.fields.get(&path);
        record_name.is_some() && record_name == other.fields.get(&path)
    }

    /// Whether the two events are the same in everything but their place.
    pub fn is_identical_to(&self, other: &Self) -> bool {
        self.name == other.name
            && self.time == other.time
            && self.fields == other.fields
            && self.details == other.details
    }
}

/// Returns the path at which the log keeps the attribute with this name.
fn attribute_path(name: &str) -> String {
    format!("{RAW_ATTRIBUTES_PATH}.{name}")
}

/// Flattens `value` into `fields`, so that `{"file": {"path": "a"}}` becomes the entry `file.path`.
/// A `null` is left out, and a list is one value. `path` is the dotted path of `value` itself, and
/// is empty for a whole event.
fn insert_leaf_values(fields: &mut FieldsByPath, path: &str, value: &Value) {
    match value {
        Value::Null => {}
        Value::Object(members) => {
            for (name, member) in members {
                if path.is_empty() {
                    insert_leaf_values(fields, name, member);
                } else {
                    insert_leaf_values(fields, &format!("{path}.{name}"), member);
                }
            }
        }
        _ => {
            fields.insert(path.to_owned(), value.clone());
        }
    }
}
