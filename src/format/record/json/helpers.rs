//! Functions that parse, read and edit a `serde_json::Value`, and that tolerate the JSON that
//! agents really write.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use serde_json::{Map, Value};

/// The length of an escape such as `\u00e9`.
const UNICODE_ESCAPE_BYTES: usize = 6;
/// The length of an escape such as `\n`.
const SHORT_ESCAPE_BYTES: usize = 2;

/// The UTF-16 code units that are the first half of a surrogate pair.
const HIGH_SURROGATES: RangeInclusive<u16> = 0xd800..=0xdbff;
/// The UTF-16 code units that are the second half of a surrogate pair.
const LOW_SURROGATES: RangeInclusive<u16> = 0xdc00..=0xdfff;

/// Replaces each escape of an unpaired UTF-16 surrogate in JSON text with the escape of U+FFFD.
///
/// JavaScript writes such escapes when it truncates a string in the middle of a character. Go, in
/// which Beacon is written, accepts them, but `serde_json` does not.
pub fn replace_lone_surrogates(text: &str) -> Cow<'_, str> {
    let mut fixed = Cow::Borrowed(text);
    let mut position = 0;
    while let Some(rest) = text.as_bytes().get(position..)
        && let Some(offset) = memchr::memchr(b'\\', rest)
    {
        position += offset;
        let escape_end = position + UNICODE_ESCAPE_BYTES;

        if let Some(unit) = parse_unicode_escape(text, position) {
            let is_high = HIGH_SURROGATES.contains(&unit);
            let starts_pair = is_high
                && parse_unicode_escape(text, escape_end)
                    .is_some_and(|next| LOW_SURROGATES.contains(&next));
            if starts_pair {
                position = escape_end + UNICODE_ESCAPE_BYTES;
                continue;
            }
            if is_high || LOW_SURROGATES.contains(&unit) {
                // The replacement is as long as the original, so positions in `text` stay valid.
                fixed
                    .to_mut()
                    .replace_range(position..escape_end, "\\ufffd");
            }
        }
        // Skip the escaped character too, since it may be another backslash.
        position += SHORT_ESCAPE_BYTES;
    }
    fixed
}

/// Returns the code unit of the `\uXXXX` escape that starts at `position`, if one does.
fn parse_unicode_escape(text: &str, position: usize) -> Option<u16> {
    let escape = text.get(position..position + UNICODE_ESCAPE_BYTES)?;
    u16::from_str_radix(escape.strip_prefix("\\u")?, 16).ok()
}

/// Parses JSON, accepting the unpaired surrogates that JavaScript can write.
pub fn parse_lenient_json(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(&replace_lone_surrogates(text))
}

/// Returns the items of an array. Any other value has none.
pub fn array_items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => &[],
    }
}

/// Returns a number, even if it is written as a string.
pub fn lenient_number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// Sets the value at a dotted path, creating objects along the way and replacing any non-object
/// that is in the way. Setting null removes the member.
pub fn set_at_path(document: &mut Value, path: &str, new_value: Value) {
    if !document.is_object() {
        *document = Value::Object(Map::new());
    }
    let Some(members) = document.as_object_mut() else {
        return;
    };

    // A key may itself contain dots, as the names of OpenTelemetry attributes do.
    if !members.contains_key(path)
        && let Some((key, rest)) = path.split_once('.')
    {
        let has_nothing_to_remove = new_value.is_null() && !members.contains_key(key);
        if !has_nothing_to_remove {
            set_at_path(members.entry(key).or_insert(Value::Null), rest, new_value);
        }
    } else if new_value.is_null() {
        members.shift_remove(path);
    } else {
        members.insert(path.to_owned(), new_value);
    }
}
