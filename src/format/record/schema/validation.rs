//! The rules that Beacon requires an event to meet before it writes the event to its log.

/// The longest line that Beacon writes. It drops an event whose line would be longer.
pub const MAX_EVENT_BYTES: usize = 65_536;

/// The fields that have the same value in every event, each with that value.
const CONSTANT_FIELDS: [(&str, &str); 2] = [("vendor", "beacon"), ("product", "endpoint-agent")];

/// The fields that must not be empty.
const REQUIRED_FIELDS: [&str; 6] = [
    "schema_version",
    "event.kind",
    "event.action",
    "severity",
    "endpoint.os",
    "harness.name",
];

/// The optional fields that are limited to a few values, each with those values.
const ENUMERATED_FIELDS: [(&str, &[&str]); 2] = [
    ("origin", &["local", "cloud", "ci"]),
    ("content.retention", &["metadata", "redacted", "full"]),
];

/// Checks an event against the rules. `text_at` returns the event's string at a dotted path, or an
/// empty string if it has none.
///
/// The error holds the path of the first field that breaks a rule, and what is wrong with it.
pub fn validate<'event>(
    text_at: impl Fn(&str) -> &'event str,
) -> Result<(), (&'static str, String)> {
    for (path, expected) in CONSTANT_FIELDS {
        if text_at(path) != expected {
            return Err((path, format!("should be {expected:?}")));
        }
    }

    for path in REQUIRED_FIELDS {
        if text_at(path).is_empty() {
            return Err((path, "is empty".to_owned()));
        }
    }

    for (path, allowed_values) in ENUMERATED_FIELDS {
        let value = text_at(path);
        if !value.is_empty() && !allowed_values.contains(&value) {
            let allowed_list = allowed_values.join(", ");
            return Err((path, format!("should be one of {allowed_list}")));
        }
    }
    Ok(())
}
