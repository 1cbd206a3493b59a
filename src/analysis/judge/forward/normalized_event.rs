//! A logged event and a forwarded one, brought into one form so that they can be compared.
//!
//! Falcon is sent Beacon's own events. Splunk is sent the OTLP records, which the log keeps under `raw`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::analysis::judge::text_comparison::is_redacted_or_truncated;
use crate::format::record::did::RunFileLine;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::json::{lenient_number, parse_lenient_json};
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::otlp::value_to_text;
use crate::format::record::schema::parse_time;

/// What stands in Beacon's log for a secret.
const MASK: &str = "[REDACTED]";
/// Splunk's key for a metric's value starts with this.
const METRIC_KEY: &str = "metric_name:";

/// One event.
pub struct NormalizedForwardEvent {
    pub place: RunFileLine,
    /// The name of the record or the metric that it came from.
    pub name: String,
    /// Its time in whole Unix seconds, which is all that the log keeps.
    pub unix_second: Option<i64>,
    /// By their dotted paths in the log.
    pub fields: BTreeMap<String, Value>,
    /// A metric that the log has as a whole, and Splunk point by point.
    pub is_metric_summary: bool,
    /// The log dropped some fields, since the event was too large.
    is_partial: bool,
}

/// How one field of a forwarded event differs from the log's.
pub struct ForwardedFieldDifference<'a> {
    pub field: &'a str,
    pub logged: Option<String>,
    pub forwarded: Option<String>,
}

impl ForwardedFieldDifference<'_> {
    pub fn exposes_a_secret(&self) -> bool {
        self.forwarded.is_some()
            && self
                .logged
                .as_ref()
                .is_some_and(|logged| logged.contains(MASK))
    }
}

fn flatten(prefix: &str, value: &Value, into: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(members) => {
            let path = |name| {
                if prefix.is_empty() {
                    String::clone(name)
                } else {
                    format!("{prefix}.{name}")
                }
            };
            members
                .iter()
                .for_each(|(name, member)| flatten(&path(name), member, into));
        }
        Value::Null => {}
        leaf => drop(into.insert(prefix.to_owned(), leaf.clone())),
    }
}

fn fields_of(prefix: &str, value: &Value) -> BTreeMap<String, Value> {
    let mut fields = BTreeMap::new();
    flatten(prefix, value, &mut fields);
    fields
}

impl NormalizedForwardEvent {
    /// What a destination should get of an event of the collector's.
    pub fn from_logged(
        destination: ForwardDestination,
        place: RunFileLine,
        event: &LoggedEvent<'_>,
    ) -> Self {
        let whole = parse_lenient_json(event.line).unwrap_or_default();
        let mut fields = match destination {
            ForwardDestination::Falcon => fields_of("", &whole),
            ForwardDestination::Splunk => fields_of("raw.attributes", &whole["raw"]["attributes"]),
        };
        let value = event
            .get_path("raw.metric_value")
            .filter(|_| destination == ForwardDestination::Splunk);
        fields.extend(value.map(|value| ("raw.metric_value".to_owned(), value.to_value())));
        fields.remove("timestamp");
        // A whole metric has no time of its own, so each exporter gives it the moment at which it is read.
        let is_whole_metric = event.channel() == LoggedEventChannel::Metrics
            && !event.is_populated("raw.metric_value");
        let second = event
            .time()
            .filter(|_| !is_whole_metric)
            .map(|time| time.as_second());
        let (name, is_summary) = (
            event.text("message").to_owned(),
            is_whole_metric && destination == ForwardDestination::Splunk,
        );
        Self {
            place,
            name,
            unix_second: second,
            fields,
            is_metric_summary: is_summary,
            is_partial: event.is_populated("field_truncated"),
        }
    }

    pub fn from_envelope(
        destination: ForwardDestination,
        place: RunFileLine,
        envelope: &Value,
    ) -> Self {
        let event = &envelope["event"];
        let mut second = lenient_number(&envelope["time"]).map(|time| time as i64);
        let (name, fields) = match destination {
            ForwardDestination::Falcon => {
                let mut fields = fields_of("", event);
                fields.retain(|field, _| !["timestamp", "@timestamp"].contains(&field.as_str()));
                second = event["timestamp"]
                    .as_str()
                    .and_then(parse_time)
                    .map(|time| time.as_second());
                (
                    event["message"].as_str().unwrap_or_default().to_owned(),
                    fields,
                )
            }
            ForwardDestination::Splunk => of_splunk(envelope),
        };
        Self {
            place,
            name,
            unix_second: second,
            fields,
            is_metric_summary: false,
            is_partial: false,
        }
    }

    /// How a forwarded event differs from this logged one. A text that the log has only cut may arrive whole.
    pub fn differences<'a>(
        &'a self,
        forwarded: &'a Self,
        destination: ForwardDestination,
    ) -> Vec<ForwardedFieldDifference<'a>> {
        // Splunk adds fields of its own.
        let may_add = self.is_partial || destination == ForwardDestination::Splunk;
        let added = forwarded
            .fields
            .keys()
            .filter(|field| !may_add && !self.fields.contains_key(*field));
        let difference = |field: &'a String| {
            let (logged, forwarded) = (self.fields.get(field), forwarded.fields.get(field));
            let is_same_number = logged
                .and_then(lenient_number)
                .zip(forwarded.and_then(lenient_number))
                .is_some_and(|(a, b)| a == b);
            let difference = ForwardedFieldDifference {
                field,
                logged: logged.map(value_to_text),
                forwarded: forwarded.map(value_to_text),
            };
            let is_cut = difference.forwarded.is_some()
                && difference
                    .logged
                    .as_deref()
                    .is_some_and(is_redacted_or_truncated);
            let is_same = is_same_number
                || difference.logged == difference.forwarded
                || field == "field_truncated";
            (!is_same && (difference.exposes_a_secret() || !is_cut)).then_some(difference)
        };
        self.fields
            .keys()
            .chain(added)
            .filter_map(difference)
            .collect()
    }
}

/// The name and the attributes of a log record, a span or a data point.
fn of_splunk(envelope: &Value) -> (String, BTreeMap<String, Value>) {
    let event = &envelope["event"];
    let mut fields = fields_of("raw.attributes", &envelope["fields"]);
    flatten("raw.attributes", &event["attributes"], &mut fields);
    let members = envelope["fields"].as_object().into_iter().flatten();
    let metric = members
        .into_iter()
        .find_map(|(key, value)| Some((key.strip_prefix(METRIC_KEY)?, value)));
    fields.extend(metric.map(|(_, value)| ("raw.metric_value".to_owned(), value.clone())));
    let name = metric
        .map(|(name, _)| name)
        .or(event.as_str())
        .or(event["name"].as_str());
    (name.unwrap_or_default().to_owned(), fields)
}
