//! A JSON value that borrows its strings from the line that it was parsed from.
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

/// A JSON value whose strings borrow from the parsed text, unless they contain escapes.
#[derive(Clone, Debug, PartialEq)]
pub enum BorrowedJson<'a> {
    Null,
    Bool(bool),
    /// A number that is written without a fraction or an exponent, and that fits in an `i64`.
    Int(i64),
    /// Any other number.
    Float(f64),
    Text(Cow<'a, str>),
    List(Vec<BorrowedJson<'a>>),
    /// The keys and values in the order written, including any repeated keys.
    Object(Vec<(Cow<'a, str>, BorrowedJson<'a>)>),
}

impl<'a> BorrowedJson<'a> {
    /// Returns the value of `key` in an object. If the key is repeated, the last value wins.
    pub fn member(&self, key: &str) -> Option<&Self> {
        let first_byte = key.as_bytes().first();
        for (name, value) in self.members().iter().rev() {
            // The length and the first byte rule out most keys without a call of `memcmp`.
            if name.len() == key.len() && name.as_bytes().first() == first_byte && name == key {
                return Some(value);
            }
        }
        None
    }

    /// Returns the keys and values of an object. Any other value has none.
    pub fn members(&self) -> &[(Cow<'a, str>, Self)] {
        match self {
            Self::Object(members) => members,
            _ => &[],
        }
    }

    /// Returns the value at a dotted path such as `session.id`.
    ///
    /// A key may itself contain dots, as the names of OpenTelemetry attributes do, so each dot is
    /// tried as the end of the first key, from left to right.
    pub fn get_path(&self, path: &str) -> Option<&Self> {
        for (index, byte) in path.bytes().enumerate() {
            if byte == b'.'
                && let Some(child) = self.member(&path[..index])
                && let Some(value) = child.get_path(&path[index + 1..])
            {
                return Some(value);
            }
        }
        self.member(path)
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Returns any number, whole or not, as an `f64`.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// Whether this is anything but null, a blank string, `{}` or `[]`. Zero and `false` count as
    /// populated.
    pub fn is_populated(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Text(text) => !text.trim_start().is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Object(members) => !members.is_empty(),
            Self::Bool(_) | Self::Int(_) | Self::Float(_) => true,
        }
    }

    /// Returns a string without quotes, and any other value as JSON text.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self.as_str() {
            Some(text) => Cow::Borrowed(text),
            None => Cow::Owned(self.to_value().to_string()),
        }
    }

    /// Copies the value into an owned `serde_json::Value`.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::from(*flag),
            Self::Int(number) => Value::from(*number),
            Self::Float(number) => Value::from(*number),
            Self::Text(text) => Value::from(text.as_ref()),
            Self::List(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(members) => members
                .iter()
                .map(|(key, value)| (key.as_ref(), value.to_value()))
                .collect(),
        }
    }

    /// Calls `visit` with the dotted path and the text of every string value, at any depth. `path`
    /// is the path of this value itself. The items of a list share the list's path.
    pub fn for_each_string(&self, path: &str, visit: &mut impl FnMut(&str, &str)) {
        match self {
            Self::Text(text) => visit(path, text),
            Self::List(items) => {
                for item in items {
                    item.for_each_string(path, visit);
                }
            }
            Self::Object(members) => {
                for (key, value) in members {
                    if path.is_empty() {
                        value.for_each_string(key, visit);
                    } else {
                        value.for_each_string(&format!("{path}.{key}"), visit);
                    }
                }
            }
            Self::Null | Self::Bool(_) | Self::Int(_) | Self::Float(_) => {}
        }
    }

    /// Whether any string value, at any depth, contains `needle`. Keys are not searched.
    pub fn contains_text(&self, needle: &str) -> bool {
        match self {
            Self::Text(text) => text.contains(needle),
            Self::List(items) => items.iter().any(|item| item.contains_text(needle)),
            Self::Object(members) => members.iter().any(|(_, value)| value.contains_text(needle)),
            Self::Null | Self::Bool(_) | Self::Int(_) | Self::Float(_) => false,
        }
    }
}

/// The key of an object, which is borrowed unless it contains an escape. The wrapper is needed
/// because serde always copies a bare `Cow`.
#[derive(serde::Deserialize)]
pub struct BorrowedJsonKey<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'de> Deserialize<'de> for BorrowedJson<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(BorrowedJsonVisitor)
    }
}

/// The serde visitor that builds a [`BorrowedJson`] from any JSON value.
struct BorrowedJsonVisitor;

impl<'de> Visitor<'de> for BorrowedJsonVisitor {
    type Value = BorrowedJson<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(BorrowedJson::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(BorrowedJson::Bool(flag))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        Ok(BorrowedJson::Int(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        match i64::try_from(number) {
            Ok(signed) => Ok(BorrowedJson::Int(signed)),
            Err(_) => Ok(BorrowedJson::Float(number as f64)),
        }
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self::Value, E> {
        Ok(BorrowedJson::Float(number))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(BorrowedJson::Text(Cow::Borrowed(text)))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(BorrowedJson::Text(Cow::Owned(text.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element()? {
            items.push(item);
        }
        Ok(BorrowedJson::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((BorrowedJsonKey(key), value)) = map.next_entry()? {
            members.push((key, value));
        }
        Ok(BorrowedJson::Object(members))
    }
}
