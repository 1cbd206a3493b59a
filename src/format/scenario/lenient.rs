//! Deserializers that accept other unambiguous ways of writing a YAML value, such as one string in
//! place of a list, or `yes` in place of `true`. Use them with `#[serde(deserialize_with)]`.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};

use crate::base::text::one_line;

/// Returns the JSON Schema of the values that [`list`] accepts.
pub fn list_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({
        "type": ["array", "string"],
        "items": { "type": ["string", "number"] },
    })
}

/// Deserializes a list of strings or of enum variant names. A single value is read as a list of
/// one, and null as an empty list.
pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    Ok(optional_list(deserializer)?.unwrap_or_default())
}

/// Deserializes a list like [`list`], but reads null as `None`.
pub fn optional_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<Vec<T>>, D::Error> {
    deserializer.deserialize_any(LenientListVisitor(PhantomData))
}

/// Deserializes a boolean, and also accepts YAML 1.1's `yes`, `no`, `y`, `n`, `on` and `off`, in
/// any letter case.
pub fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    deserializer.deserialize_str(LenientBoolVisitor)
}

/// Returns the value of a word that [`flag`] accepts, or `None` for any other text.
pub(super) fn parse_flag(word: &str) -> Option<bool> {
    match word.to_lowercase().as_str() {
        "true" | "yes" | "y" | "on" => Some(true),
        "false" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}

/// Deserializes the reason under an optional key, and puts it on one line. A blank reason is read
/// as the empty string, so that validation can tell it from an absent key.
pub fn reason<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(one_line(&required_text(deserializer)?)))
}

/// Deserializes an optional string, and reads a blank one as `None`.
pub fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    Ok(text.filter(|text| !text.trim().is_empty()))
}

/// Deserializes a required string. `null`, `~` and blank text are read as the empty string, which
/// validation then rejects.
pub fn required_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(text(deserializer)?.unwrap_or_default())
}

/// The visitor behind [`optional_list`].
struct LenientListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for LenientListVisitor<T> {
    type Value = Option<Vec<T>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of strings")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        let item = T::deserialize(de::value::StrDeserializer::new(text))?;
        Ok(Some(vec![item]))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut list = Vec::new();
        while let Some(nullable_item) = items.next_element::<Option<T>>()? {
            let Some(item) = nullable_item else {
                return Err(de::Error::custom("a list item is empty"));
            };
            list.push(item);
        }
        Ok(Some(list))
    }
}

/// The visitor behind [`flag`].
struct LenientBoolVisitor;

impl Visitor<'_> for LenientBoolVisitor {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("true or false")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<bool, E> {
        parse_flag(word).ok_or_else(|| E::invalid_value(de::Unexpected::Str(word), &self))
    }
}
