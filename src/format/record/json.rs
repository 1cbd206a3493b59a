//! A JSON value that borrows its strings from the line that it was parsed from, and helpers for
//! `serde_json::Value`.
//!
//! [`BorrowedJson`] parses several times as fast as `serde_json::Value`, which matters for large
//! logs. The `serde_json_borrow` crate has a similar type, but using it would save no code:
//!
//! - Its lookup returns the first value of a repeated key, while Beacon's decoder keeps the last.
//! - It has no dotted paths, so every method here would have to stay, in a wrapper.
//! - It hides whether a number is whole inside an opaque type, and callers match on that.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// A JSON value whose texts borrow from the line that it was read from.
#[derive(Clone, Debug, PartialEq)]
pub enum BorrowedJson<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Cow<'a, str>),
    List(Vec<BorrowedJson<'a>>),
    Object(Vec<(Cow<'a, str>, BorrowedJson<'a>)>),
}

impl<'a> BorrowedJson<'a> {
    /// Of a repeated key, the last value.
    pub fn member(&self, key: &str) -> Option<&Self> {
        // The length and the first byte settle most comparisons without a call.
        let (length, first) = (key.len(), key.as_bytes().first());
        let is_key =
            |name: &str| name.len() == length && name.as_bytes().first() == first && name == key;
        self.members()
            .iter()
            .rev()
            .find(|(name, _)| is_key(name))
            .map(|(_, value)| value)
    }

    pub fn members(&self) -> &[(Cow<'a, str>, Self)] {
        if let Self::Object(members) = self {
            members
        } else {
            &[]
        }
    }

    /// Follows a dotted path. A key may itself hold dots, as OTLP attribute names do.
    pub fn get_path(&self, path: &str) -> Option<&Self> {
        let mut dots = path.bytes().enumerate().filter(|(_, byte)| *byte == b'.');
        dots.find_map(|(dot, _)| self.member(&path[..dot])?.get_path(&path[dot + 1..]))
            .or_else(|| self.member(path))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self {
            Some(text)
        } else {
            None
        }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// Anything but null, blank text, `{}` and `[]`. Zero and `false` are values.
    pub fn is_populated(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Text(text) => !text.trim_start().is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Object(members) => !members.is_empty(),
            _ => true,
        }
    }

    /// Text as it is, and anything else as JSON.
    pub fn to_text(&self) -> Cow<'_, str> {
        self.as_str()
            .map_or_else(|| self.to_value().to_string().into(), Cow::from)
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Int(number) => (*number).into(),
            Self::Float(number) => (*number).into(),
            Self::Text(text) => text.as_ref().into(),
            Self::List(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(members) => members
                .iter()
                .map(|(key, value)| (key.as_ref(), value.to_value()))
                .collect(),
        }
    }

    /// Visits every string with its dotted path, which starts with `path`.
    pub fn for_each_string(&self, path: &str, visit: &mut impl FnMut(&str, &str)) {
        match self {
            Self::Text(text) => visit(path, text),
            Self::List(items) => items
                .iter()
                .for_each(|item| item.for_each_string(path, visit)),
            Self::Object(members) => {
                for (key, value) in members {
                    value.for_each_string(
                        &if path.is_empty() {
                            key.to_string()
                        } else {
                            format!("{path}.{key}")
                        },
                        visit,
                    );
                }
            }
            _ => {}
        }
    }

    pub fn contains_text(&self, needle: &str) -> bool {
        match self {
            Self::Text(text) => text.contains(needle),
            Self::List(items) => items.iter().any(|item| item.contains_text(needle)),
            other => other
                .members()
                .iter()
                .any(|(_, value)| value.contains_text(needle)),
        }
    }
}

/// An object's key, borrowed unless it holds an escape.
#[derive(serde::Deserialize)]
pub(super) struct BorrowedJsonKey<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'de> Deserialize<'de> for BorrowedJson<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(BorrowedJsonVisitor)
    }
}

/// Reads a [`Json`] of any kind.
struct BorrowedJsonVisitor;

impl<'de> Visitor<'de> for BorrowedJsonVisitor {
    type Value = BorrowedJson<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<BorrowedJson<'de>, E> {
        Ok(BorrowedJson::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<BorrowedJson<'de>, E> {
        Ok(BorrowedJson::Bool(flag))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<BorrowedJson<'de>, E> {
        Ok(BorrowedJson::Int(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<BorrowedJson<'de>, E> {
        Ok(i64::try_from(number).map_or(BorrowedJson::Float(number as f64), BorrowedJson::Int))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<BorrowedJson<'de>, E> {
        Ok(BorrowedJson::Float(number))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<BorrowedJson<'de>, E> {
        Ok(BorrowedJson::Text(text.into()))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<BorrowedJson<'de>, E> {
        Ok(BorrowedJson::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<BorrowedJson<'de>, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(BorrowedJson::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<BorrowedJson<'de>, A::Error> {
        let mut members = Vec::new();
        while let Some((BorrowedJsonKey(key), value)) = entries.next_entry()? {
            members.push((key, value));
        }
        Ok(BorrowedJson::Object(members))
    }
}

/// Replaces the escape of half a surrogate pair with that of U+FFFD. JavaScript writes these when it
/// cuts a string, and Go reads them; `serde_json` does not.
pub fn replace_lone_surrogates(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut mended = Cow::Borrowed(text);
    let mut at = 0;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        match unit(at) {
            Some(0xd800..=0xdbff) if matches!(unit(at + 6), Some(0xdc00..=0xdfff)) => at += 10,
            Some(0xd800..=0xdfff) => mended.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
        at += 2;
    }
    mended
}

/// Parses JSON that JavaScript wrote.
pub fn parse_lenient_json(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(&replace_lone_surrogates(text))
}

/// The items of a list; anything else has none.
pub fn array_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A number, also when it is written as a string.
pub fn lenient_number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// Puts a value at a dotted path, making the objects on the way. `null` takes the member out.
pub fn set_at_path(document: &mut Value, path: &str, new: Value) {
    if !document.is_object() {
        *document = Value::Object(serde_json::Map::new());
    }
    let Some(members) = document.as_object_mut() else {
        return;
    };
    // A key may itself hold dots, as OTLP attribute names do.
    match path.split_once('.').filter(|_| !members.contains_key(path)) {
        Some((key, _)) if new.is_null() && !members.contains_key(key) => {}
        Some((key, rest)) => set_at_path(members.entry(key).or_insert(Value::Null), rest, new),
        None if new.is_null() => drop(members.shift_remove(path)),
        None => drop(members.insert(path.to_owned(), new)),
    }
}
