//! Converts logged events and forwarded events into one form, in which they can be compared.
//!
//! Beacon can forward to two *destinations*. Falcon receives Beacon's own events, so every field is
//! compared. Splunk receives the agent's OpenTelemetry records instead. The log keeps a copy of
//! each such record in the `raw` field of its event, so for Splunk that copy is compared.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::analysis::judge::text_comparison::{REDACTION_MARKER, is_redacted_or_truncated};
use crate::format::record::did::RunFileLine;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::json::{lenient_number, parse_lenient_json};
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::otlp::value_to_text;
use crate::format::record::schema::parse_log_timestamp;

/// Where a logged event keeps the attributes of the telemetry record that it was made from.
const RAW_ATTRIBUTES_PATH: &str = "raw.attributes";
/// Where a logged event keeps the value of a metric's data point.
const METRIC_VALUE_PATH: &str = "raw.metric_value";
/// The field that Beacon sets on an event that was too large to be logged whole.
const TRUNCATION_FLAG_FIELD: &str = "field_truncated";
/// Splunk gets a metric's value under the key `metric_name:NAME`, where NAME is the metric's name.
const SPLUNK_METRIC_KEY_PREFIX: &str = "metric_name:";

/// One event from Beacon's log or from a forwarded request.
pub struct NormalizedForwardEvent {
    /// The line that holds the event, in the log or in the run's file of forwarded requests.
    pub place: RunFileLine,
    /// The name of the telemetry record or the metric that the event was made from.
    pub name: String,
    /// The event's time in whole Unix seconds, which is all that the log keeps. `None` if it has no
    /// time that can be compared.
    pub unix_second: Option<i64>,
    /// The values to compare, by their dotted paths in the log. The time is not among them.
    pub fields: BTreeMap<String, Value>,
    /// Whether this is one logged event for a whole metric, which Splunk gets point by point.
    pub is_metric_summary: bool,
    /// Whether the log dropped some of the event's fields because the event was too large.
    has_dropped_fields: bool,
}

/// A field whose forwarded value differs from its logged value. `None` means that it is absent.
pub struct ForwardedFieldDifference<'a> {
    pub field: &'a str,
    pub logged: Option<String>,
    pub forwarded: Option<String>,
}

impl ForwardedFieldDifference<'_> {
    /// Whether the field is redacted in the log, and the destination received something else.
    pub fn exposes_a_secret(&self) -> bool {
        let logged = self.logged.as_deref().unwrap_or_default();
        self.forwarded.is_some() && logged.contains(REDACTION_MARKER)
    }
}

impl NormalizedForwardEvent {
    /// Returns what a destination should receive for an event that Beacon's collector (its
    /// telemetry server) logged.
    pub fn from_logged(
        destination: ForwardDestination,
        place: RunFileLine,
        event: &LoggedEvent<'_>,
    ) -> Self {
        let json = parse_lenient_json(event.line).unwrap_or_default();
        let mut fields = BTreeMap::new();
        match destination {
            ForwardDestination::Falcon => {
                insert_leaf_values(&mut fields, "", &json);
                fields.remove("timestamp");
            }
            ForwardDestination::Splunk => {
                insert_leaf_values(&mut fields, RAW_ATTRIBUTES_PATH, &json["raw"]["attributes"]);
                if let Some(value) = event.get_path(METRIC_VALUE_PATH) {
                    fields.insert(METRIC_VALUE_PATH.to_owned(), value.to_value());
                }
            }
        }

        // An event with no `raw.metric_value` stands for a whole metric, and not for one data
        // point. It has no time of its own. The log and the destination each get the moment at
        // which the metric was read for them, so the times cannot be compared.
        let is_whole_metric = event.channel() == LoggedEventChannel::Metrics
            && !event.is_populated(METRIC_VALUE_PATH);
        let time = if is_whole_metric { None } else { event.time() };

        Self {
            place,
            name: event.text("message").to_owned(),
            unix_second: time.map(|time| time.as_second()),
            fields,
            is_metric_summary: is_whole_metric && destination == ForwardDestination::Splunk,
            has_dropped_fields: event.is_populated(TRUNCATION_FLAG_FIELD),
        }
    }

    /// Returns the event in an *envelope*, which is the JSON object that wraps one event in a
    /// request to a destination.
    pub fn from_envelope(
        destination: ForwardDestination,
        place: RunFileLine,
        envelope: &Value,
    ) -> Self {
        match destination {
            ForwardDestination::Falcon => Self::from_falcon_envelope(place, envelope),
            ForwardDestination::Splunk => Self::from_splunk_envelope(place, envelope),
        }
    }

    /// Reads one of Beacon's own events. Its times are left out of `fields`, because the time is
    /// compared separately, as `unix_second`.
    fn from_falcon_envelope(place: RunFileLine, envelope: &Value) -> Self {
        let event = &envelope["event"];
        let mut fields = BTreeMap::new();
        insert_leaf_values(&mut fields, "", event);
        fields.remove("timestamp");
        fields.remove("@timestamp");

        let time = event["timestamp"].as_str().and_then(parse_log_timestamp);
        Self {
            place,
            name: event["message"].as_str().unwrap_or_default().to_owned(),
            unix_second: time.map(|time| time.as_second()),
            fields,
            is_metric_summary: false,
            has_dropped_fields: false,
        }
    }

    /// Reads a log record, a span or a metric's data point. Each has its name in a different place.
    fn from_splunk_envelope(place: RunFileLine, envelope: &Value) -> Self {
        let event = &envelope["event"];
        let mut fields = BTreeMap::new();
        insert_leaf_values(&mut fields, RAW_ATTRIBUTES_PATH, &envelope["fields"]);
        insert_leaf_values(&mut fields, RAW_ATTRIBUTES_PATH, &event["attributes"]);

        let name = if let Some((metric_name, value)) = find_splunk_metric(envelope) {
            fields.insert(METRIC_VALUE_PATH.to_owned(), value.clone());
            metric_name
        } else if let Some(log_body) = event.as_str() {
            log_body
        } else {
            event["name"].as_str().unwrap_or_default()
        };

        Self {
            place,
            name: name.to_owned(),
            unix_second: lenient_number(&envelope["time"]).map(|seconds| seconds as i64),
            fields,
            is_metric_summary: false,
            has_dropped_fields: false,
        }
    }

    /// Returns the fields in which a `forwarded` event wrongly differs from this logged event.
    pub fn differences<'a>(
        &'a self,
        forwarded: &'a Self,
        destination: ForwardDestination,
    ) -> Vec<ForwardedFieldDifference<'a>> {
        // Extra fields are fine if the log dropped some. Beacon's exporter for Splunk also adds
        // fields of its own.
        let may_have_extra_fields =
            self.has_dropped_fields || destination == ForwardDestination::Splunk;
        let unexpected_paths = forwarded
            .fields
            .keys()
            .filter(|path| !may_have_extra_fields && !self.fields.contains_key(*path));

        self.fields
            .keys()
            .chain(unexpected_paths)
            .filter_map(|path| {
                compare_field(path, self.fields.get(path), forwarded.fields.get(path))
            })
            .collect()
    }
}

/// Returns how a field's forwarded value differs from its logged value, or `None` if it is right.
/// Numbers are compared by value, even if one is written as a string, and everything else as text.
fn compare_field<'a>(
    field: &'a str,
    logged: Option<&Value>,
    forwarded: Option<&Value>,
) -> Option<ForwardedFieldDifference<'a>> {
    // The flag describes the line in the log, not the event.
    if field == TRUNCATION_FLAG_FIELD {
        return None;
    }
    let logged_number = logged.and_then(lenient_number);
    if logged_number.is_some() && logged_number == forwarded.and_then(lenient_number) {
        return None;
    }

    let difference = ForwardedFieldDifference {
        field,
        logged: logged.map(value_to_text),
        forwarded: forwarded.map(value_to_text),
    };
    if difference.logged == difference.forwarded {
        return None;
    }
    if difference.exposes_a_secret() {
        return Some(difference);
    }

    // A text that is only truncated in the log may be forwarded whole.
    let is_truncated_in_log = difference
        .logged
        .as_deref()
        .is_some_and(is_redacted_or_truncated);
    if is_truncated_in_log && difference.forwarded.is_some() {
        return None;
    }
    Some(difference)
}

/// Returns the name and the value of the metric in a Splunk envelope, if it holds one.
fn find_splunk_metric(envelope: &Value) -> Option<(&str, &Value)> {
    for (key, value) in envelope["fields"].as_object()? {
        if let Some(name) = key.strip_prefix(SPLUNK_METRIC_KEY_PREFIX) {
            return Some((name, value));
        }
    }
    None
}

/// Flattens `value` into `fields`, so that `{"file": {"path": "a"}}` becomes the entry `file.path`.
/// A `null` is left out, and a list is one value. `path` is the dotted path of `value` itself, and
/// is empty for a whole event.
fn insert_leaf_values(fields: &mut BTreeMap<String, Value>, path: &str, value: &Value) {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Compares two events as Falcon's, and returns each differing field with whether it exposes a
    /// secret.
    fn falcon_differences(logged: Value, forwarded: Value) -> Vec<(String, bool)> {
        let falcon = ForwardDestination::Falcon;
        let place = RunFileLine { file: "", line: 1 };
        let line = logged.to_string();
        let event = LoggedEvent::parse(&line).unwrap();
        let logged = NormalizedForwardEvent::from_logged(falcon, place, &event);
        let envelope = json!({ "event": forwarded });
        let forwarded = NormalizedForwardEvent::from_envelope(falcon, place, &envelope);
        logged
            .differences(&forwarded, falcon)
            .iter()
            .map(|difference| (difference.field.to_owned(), difference.exposes_a_secret()))
            .collect()
    }

    #[test]
    fn a_changed_missing_or_added_field_is_a_difference() {
        let event = || json!({ "file": { "path": "a" } });
        let expected = [("file.path".to_owned(), false)];
        assert_eq!(falcon_differences(event(), event()), []);
        assert_eq!(
            falcon_differences(event(), json!({ "file": { "path": "b" } })),
            expected
        );
        assert_eq!(falcon_differences(event(), json!({})), expected);
        assert_eq!(falcon_differences(json!({}), event()), expected);
    }

    #[test]
    fn a_truncated_text_may_be_forwarded_whole_but_a_redacted_one_may_not() {
        let event = |text: &str| json!({ "message": text });
        assert_eq!(
            falcon_differences(event("ab...[truncated]"), event("abc")),
            []
        );
        assert_eq!(
            falcon_differences(event("token=[REDACTED]"), event("token=abc")),
            [("message".to_owned(), true)]
        );
    }
}
