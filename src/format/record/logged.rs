//! One event in Beacon's log, parsed from its line of JSON.
//!
//! An event has the fields of Beacon's schema, such as `event.action`. It may also have a `raw`
//! object, in which Beacon keeps the original data that it received from the agent.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;

use jiff::Timestamp;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::json::{BorrowedJson, BorrowedJsonKey};
use super::schema;

/// Room for the top-level fields of a usual event, which is reserved to avoid reallocation.
const USUAL_FIELD_COUNT: usize = 18;

/// The fields that can identify an event to a reader, with the most informative first.
const KEY_FIELD_PATHS: [&str; 5] = [
    "command.command",
    "file.path",
    "prompt.text",
    "mcp.tool",
    "tool.name",
];

/// The actions that tell the collector's metrics from its other events, without parsing `raw`.
const METRIC_ACTIONS: [&str; 3] = ["token.usage", "cost.usage", "metric.observed"];

/// One event in Beacon's log. It borrows from the line that it was parsed from.
pub struct LoggedEvent<'a> {
    /// The JSON text of the whole event.
    pub line: &'a str,
    /// Every field except `raw`.
    pub fields: BorrowedJson<'a>,
    /// A copy of `event.action`, which every check needs.
    action: Cow<'a, str>,
    /// The JSON text of `raw`, as a slice of `line`. It makes up more than half of a line and is
    /// seldom needed, so it is parsed only on demand.
    raw_text: Option<&'a str>,
    parsed_raw: OnceCell<BorrowedJson<'a>>,
}

/// The route by which an event reached the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoggedEventChannel {
    /// Beacon's collector made the event from an OpenTelemetry log record or span.
    Logs,
    /// Beacon's collector made the event from an OpenTelemetry metric.
    Metrics,
    /// A hook, or one of Beacon's own commands, wrote the event directly.
    Direct,
}

impl<'a> LoggedEvent<'a> {
    /// Parses a line of the log. It fails where Beacon's own decoder would: on invalid JSON, and on
    /// a known field of the wrong type. The error is a message for the user.
    pub fn parse(line: &'a str) -> Result<Self, String> {
        let LoggedEventParts { fields, raw_text } = parse_parts(line).map_err(|error| {
            // The parser sees only this line, so its line number would mislead.
            let message = error.to_string();
            message.replace(" at line 1 column ", " at column ")
        })?;

        if let Some(raw_text) = raw_text {
            // The text is valid JSON, so only `null` can start with `n`.
            let is_object_or_null = raw_text.starts_with(['{', 'n']);
            if !is_object_or_null {
                return Err("raw should be an object".to_owned());
            }
        }
        schema::check_types(&fields)?;

        let action = match fields.get_path("event.action") {
            Some(BorrowedJson::Text(action)) => action.clone(),
            _ => Cow::Borrowed(""),
        };
        Ok(Self {
            line,
            fields,
            action,
            raw_text,
            parsed_raw: OnceCell::new(),
        })
    }

    /// Whether the field at a dotted path may have a value of this type.
    pub fn can_hold(path: &str, value: &serde_json::Value) -> bool {
        let mut event = serde_json::json!({});
        super::json::set_at_path(&mut event, path, value.clone());
        LoggedEvent::parse(&event.to_string()).is_ok()
    }

    /// Returns the `raw` object, parsing it on first use. It is null if the event has none.
    pub fn raw(&self) -> &BorrowedJson<'a> {
        self.parsed_raw.get_or_init(|| {
            self.raw_text
                .and_then(|text| serde_json::from_str(text).ok())
                .unwrap_or(BorrowedJson::Null)
        })
    }

    /// Returns the value at a dotted path, which may lead into `raw`.
    pub fn get_path(&self, path: &str) -> Option<&BorrowedJson<'a>> {
        if path == "raw" {
            return Some(self.raw());
        }
        match path.strip_prefix("raw.") {
            Some(path_in_raw) => self.raw().get_path(path_in_raw),
            None => self.fields.get_path(path),
        }
    }

    /// Returns the string at a dotted path. It is empty if the value is missing or not a string.
    pub fn text(&self, path: &str) -> &str {
        self.get_path(path)
            .and_then(BorrowedJson::as_str)
            .unwrap_or_default()
    }

    /// Whether a dotted path has a value other than null, a blank string, `{}` and `[]`.
    pub fn is_populated(&self, path: &str) -> bool {
        self.get_path(path).is_some_and(BorrowedJson::is_populated)
    }

    /// Returns what the event reports, such as `file.read`. It is empty if the field is missing.
    pub fn action(&self) -> &str {
        &self.action
    }

    /// Returns the id of the session, which is empty if the event has none.
    pub fn session(&self) -> &str {
        self.text("session.id")
    }

    /// Returns Beacon's name for the agent that the event is about, which may be empty.
    pub fn harness(&self) -> &str {
        self.text("harness.name")
    }

    /// Returns the event's timestamp, or `None` if it is missing or Go could not parse it.
    pub fn time(&self) -> Option<Timestamp> {
        schema::parse_log_timestamp(self.text("timestamp"))
    }

    /// Infers from the event's content how it reached the log.
    pub fn channel(&self) -> LoggedEventChannel {
        // `raw.otel_signal` marks an event from OpenTelemetry data, but Beacon drops `raw` from an
        // oversized event. It keeps the message, which for a log record is usually a dotted name
        // such as `claude_code.tool_result`. Some agents use a sentence instead, so all three tests
        // are needed.
        let message = self.text("message");
        let is_record_name = message.contains('.') && !message.contains(' ');
        let is_from_collector = is_record_name
            || self.is_truncated_otlp_record()
            || self.is_populated("raw.otel_signal");
        if !is_from_collector {
            LoggedEventChannel::Direct
        } else if METRIC_ACTIONS.contains(&self.action()) {
            LoggedEventChannel::Metrics
        } else {
            LoggedEventChannel::Logs
        }
    }

    /// Whether the event says that Beacon read it from an agent's session files.
    pub fn is_marked_as_synced(&self) -> bool {
        self.text("harness.collection_method") == "poll"
    }

    /// Whether the event came from OpenTelemetry data and was too large for Beacon to keep its
    /// `raw`. A truncated event from a hook differs in that it still has a working directory.
    pub fn is_truncated_otlp_record(&self) -> bool {
        self.is_populated("field_truncated")
            && !self.is_populated("raw")
            && !self.is_populated("session.working_directory")
    }

    /// Returns the text that best identifies the event to a reader, such as its command or its file
    /// path. It is empty if the event has no such field.
    pub fn key_field(&self) -> &str {
        KEY_FIELD_PATHS
            .iter()
            .map(|path| self.text(path))
            .find(|text| !text.is_empty())
            .unwrap_or_default()
    }

    /// Whether `needle` occurs outside `raw`, either in the JSON text as written or in a decoded
    /// string. An empty needle is never found.
    pub fn contains_outside_raw(&self, needle: &str) -> bool {
        if needle.is_empty() {
            return false;
        }

        let is_in_json_text = match self.raw_text {
            Some(raw_text) => {
                // `raw_text` is a slice of `line`, so the difference of their addresses is its
                // offset.
                let raw_start = raw_text.as_ptr().addr() - self.line.as_ptr().addr();
                let raw_end = raw_start + raw_text.len();
                self.line[..raw_start].contains(needle) || self.line[raw_end..].contains(needle)
            }
            None => self.line.contains(needle),
        };
        is_in_json_text || self.fields.contains_text(needle)
    }
}

/// An event's JSON, split into its parsed fields and the unparsed text of `raw`.
struct LoggedEventParts<'a> {
    fields: BorrowedJson<'a>,
    raw_text: Option<&'a str>,
}

fn parse_parts(line: &str) -> serde_json::Result<LoggedEventParts<'_>> {
    let mut deserializer = serde_json::Deserializer::from_str(line);
    let parts = deserializer.deserialize_any(LoggedEventVisitor)?;
    deserializer.end()?;
    Ok(parts)
}

/// The serde visitor that builds [`LoggedEventParts`] from an event's top-level object.
struct LoggedEventVisitor;

impl<'de> Visitor<'de> for LoggedEventVisitor {
    type Value = LoggedEventParts<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    /// Accepts `null`, which Beacon decodes as an event with no fields.
    fn visit_unit<E: serde::de::Error>(self) -> Result<Self::Value, E> {
        Ok(LoggedEventParts {
            fields: BorrowedJson::Null,
            raw_text: None,
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(USUAL_FIELD_COUNT);
        let mut raw_text = None;
        while let Some(BorrowedJsonKey(key)) = map.next_key()? {
            if key == "raw" {
                raw_text = Some(map.next_value::<&RawValue>()?.get());
            } else {
                members.push((key, map.next_value()?));
            }
        }
        Ok(LoggedEventParts {
            fields: BorrowedJson::Object(members),
            raw_text,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_of_tokens_is_a_metric_only_if_the_collector_wrote_it() {
        let channel = |rest: &str| {
            let line = format!(r#"{{"event":{{"action":"token.usage"}},{rest}}}"#);
            LoggedEvent::parse(&line).unwrap().channel()
        };
        let metric = r#""message":"tokens","raw":{"otel_signal":"metrics"}"#;
        assert_eq!(channel(metric), LoggedEventChannel::Metrics);
        assert_eq!(
            channel(r#""message":"Usage of a turn""#),
            LoggedEventChannel::Direct
        );
    }

    #[test]
    fn the_error_for_a_known_field_of_the_wrong_type_names_the_field() {
        let parse_error = |line| LoggedEvent::parse(line).err();
        assert_eq!(
            parse_error(r#"{"command":{"duration_ms":1.0}}"#).unwrap(),
            "command.duration_ms should be a whole number"
        );
        assert_eq!(
            parse_error(r#"{"user":{"uid":0}}"#).unwrap(),
            "user.uid should be a string"
        );
        assert_eq!(
            parse_error(r#"{"command":"ls"}"#).unwrap(),
            "command should be an object"
        );
        assert_eq!(
            parse_error(r#"{"new":[1],"user":null,"gen_ai":{"usage":{"cost_usd":1}}}"#),
            None
        );
    }
}
