//! One line of Beacon's log.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;

use jiff::Timestamp;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::json::{BorrowedJson, BorrowedJsonKey};
use super::schema;

/// One event, borrowed from its line.
pub struct LoggedEvent<'a> {
    pub line: &'a str,
    /// Everything but `raw`.
    pub fields: BorrowedJson<'a>,
    /// Every check asks for it.
    action: Cow<'a, str>,
    /// More than half of a line, and seldom needed, so it is parsed on demand.
    raw_text: Option<&'a str>,
    raw: OnceCell<BorrowedJson<'a>>,
}

/// The way by which an event reached the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoggedEventChannel {
    /// Log records and spans.
    Logs,
    Metrics,
    /// Written by a hook, or by Beacon itself.
    Direct,
}

impl<'a> LoggedEvent<'a> {
    /// Fails where Beacon's own decoder would: on broken JSON, or a known field of the wrong type.
    pub fn parse(line: &'a str) -> Result<Self, String> {
        let mut parser = serde_json::Deserializer::from_str(line);
        let (fields, raw_text) = parser
            .deserialize_any(LoggedEventVisitor)
            .and_then(|parts| parser.end().map(|()| parts))
            .map_err(|error| {
                error
                    .to_string()
                    .replace(" at line 1 column ", " at column ")
            })?;
        if raw_text.is_some_and(|raw| !raw.starts_with(['{', 'n'])) {
            return Err("raw should be an object".to_owned());
        }
        schema::check_types(&fields)?;
        let action = if let Some(BorrowedJson::Text(action)) = fields.get_path("event.action") {
            action.clone()
        } else {
            "".into()
        };
        Ok(Self {
            line,
            fields,
            action,
            raw_text,
            raw: OnceCell::new(),
        })
    }

    /// The field that breaks the first of Beacon's validation rules, and what is wrong with it.
    pub fn validate(&self) -> Result<(), (&'static str, String)> {
        schema::validate(|path| self.text(path))
    }

    pub fn raw(&self) -> &BorrowedJson<'a> {
        self.raw.get_or_init(|| {
            self.raw_text
                .and_then(|text| serde_json::from_str(text).ok())
                .unwrap_or(BorrowedJson::Null)
        })
    }

    /// The value at a dotted path.
    pub fn get_path(&self, path: &str) -> Option<&BorrowedJson<'a>> {
        match path.strip_prefix("raw") {
            Some("") => Some(self.raw()),
            Some(rest) if rest.starts_with('.') => self.raw().get_path(&rest[1..]),
            _ => self.fields.get_path(path),
        }
    }

    /// The text at a dotted path; empty if there is none.
    pub fn text(&self, path: &str) -> &str {
        self.get_path(path)
            .and_then(BorrowedJson::as_str)
            .unwrap_or_default()
    }

    pub fn is_populated(&self, path: &str) -> bool {
        self.get_path(path).is_some_and(BorrowedJson::is_populated)
    }

    pub fn action(&self) -> &str {
        &self.action
    }

    pub fn session(&self) -> &str {
        self.text("session.id")
    }

    pub fn harness(&self) -> &str {
        self.text("harness.name")
    }

    pub fn time(&self) -> Option<Timestamp> {
        schema::parse_time(self.text("timestamp"))
    }

    pub fn channel(&self) -> LoggedEventChannel {
        if matches!(
            self.action(),
            "token.usage" | "cost.usage" | "metric.observed"
        ) {
            return LoggedEventChannel::Metrics;
        }
        // Beacon drops `raw` from an oversized event and keeps the message, which is then a record's name, not words.
        let message = self.text("message");
        let is_name = message.contains('.') && !message.contains(' ');
        // Some agents' records are words too.
        if is_name || self.is_truncated_otlp_record() || self.is_populated("raw.otel_signal") {
            LoggedEventChannel::Logs
        } else {
            LoggedEventChannel::Direct
        }
    }

    /// Whether it came by OTLP and was too large to keep its `raw`. A hook's event that was cut still names its folder.
    pub fn is_truncated_otlp_record(&self) -> bool {
        self.is_populated("field_truncated")
            && !self.is_populated("raw")
            && !self.is_populated("session.working_directory")
    }

    /// The first of these that it has says most about it.
    pub fn key_field(&self) -> &str {
        let telling = [
            "command.command",
            "file.path",
            "prompt.text",
            "mcp.tool",
            "tool.name",
        ];
        telling
            .iter()
            .map(|path| self.text(path))
            .find(|text| !text.is_empty())
            .unwrap_or_default()
    }

    /// Whether the text is in the event outside `raw`, decoded or as written.
    pub fn contains_outside_raw(&self, text: &str) -> bool {
        let raw_start = self.raw_text.map_or(self.line.len(), |raw| {
            raw.as_ptr().addr() - self.line.as_ptr().addr()
        });
        let (before, after) = (
            &self.line[..raw_start],
            &self.line[raw_start + self.raw_text.map_or(0, str::len)..],
        );
        !text.is_empty()
            && (before.contains(text) || after.contains(text) || self.fields.contains_text(text))
    }
}

/// Reads the object that an event is.
struct LoggedEventVisitor;

impl<'de> Visitor<'de> for LoggedEventVisitor {
    type Value = (BorrowedJson<'de>, Option<&'de str>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    /// Beacon decodes `null` as an event with nothing in it.
    fn visit_unit<E: serde::de::Error>(self) -> Result<Self::Value, E> {
        Ok((BorrowedJson::Null, None))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let (mut members, mut raw) = (Vec::with_capacity(18), None);
        while let Some(BorrowedJsonKey(key)) = entries.next_key()? {
            if key == "raw" {
                raw = Some(entries.next_value::<&RawValue>()?.get());
            } else {
                members.push((key, entries.next_value()?));
            }
        }
        Ok((BorrowedJson::Object(members), raw))
    }
}
