//! Strict YAML: one document, bounded in size and depth, with errors that give a line and a fix.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use serde::Deserialize;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::file::{Flaw, suggest};

const MAX_DEPTH: usize = 64;
/// What a document may grow to once its aliases are expanded. Each value counts as 32 bytes more than its text.
const MAX_EXPANDED_BYTES: usize = 8 << 20;

/// The parser's terms, and ours.
const JARGON: [(&str, &str); 8] = [
    ("invalid type: ", "found "),
    ("invalid value: ", "found "),
    ("unit value", "nothing"),
    ("sequence", "list"),
    ("expected i64", "expected a whole number"),
    ("expected u64", "expected a whole number, 0 or more"),
    ("expected u32", "expected a whole number, 0 or more"),
    ("expected f64", "expected a number"),
];

/// Reads `text`, which came from `path`. Give `T` `deny_unknown_fields`.
pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Flaw> {
    refuse_bracket_flood(path, text)?;
    let mut documents = serde_yaml::Deserializer::from_str(text);
    let (spent, merges) = (Cell::new(0), Cell::new(false));
    if let Some(first) = documents.next() {
        Measure { depth: 0, spent: &spent, merges: &merges }
            .deserialize(first)
            .map_err(|error| explain(path, &error))?;
    }
    for extra in documents {
        // A closing `---` with nothing after it is no document to a person.
        if let Err(error) = <()>::deserialize(extra) {
            let line = error.location().map(|place| place.line());
            return Err(Flaw::new(path, line, "a second YAML document starts here").fix("give it a file of its own"));
        }
    }
    let Some(first) = serde_yaml::Deserializer::from_str(text).next() else {
        return Err(Flaw::new(path, None, "the file is empty"));
    };
    if !merges.get() {
        return T::deserialize(first).map_err(|error| explain(path, &error));
    }
    let merged = serde_yaml::Value::deserialize(first).and_then(|mut value| {
        value.apply_merge()?;
        serde_yaml::to_string(&value)
    });
    serde_yaml::from_str(&merged.map_err(|error| explain(path, &error))?).map_err(|error| {
        let message = error.to_string();
        Flaw { line: line_of(text, split_key(&message).0), ..explain(path, &error) }
    })
}

/// The parser's time grows with the square of the nesting, so this much is refused unparsed.
fn refuse_bracket_flood(path: &Path, text: &str) -> Result<(), Flaw> {
    let mut depth = 0_usize;
    for (index, line) in text.lines().enumerate() {
        for byte in line.bytes() {
            match byte {
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > 2000 {
                return Err(Flaw::new(path, Some(index + 1), too_deep()));
            }
        }
    }
    Ok(())
}

fn too_deep() -> String {
    format!("values are nested deeper than the limit of {MAX_DEPTH} levels")
}

/// Splits the parser's `expect[0].why: message` into the key and the message.
fn split_key(message: &str) -> (&str, &str) {
    message.split_once(": ").filter(|(key, _)| !key.contains(' ')).unwrap_or(("", message))
}

fn explain(path: &Path, error: &serde_yaml::Error) -> Flaw {
    let full = error.to_string();
    let (key, message) = split_key(&full);
    let message =
        message.rsplit_once(" at line ").filter(|_| !message.contains(", while ")).map_or(message, |cut| cut.0);
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let within = if key.is_empty() { String::new() } else { format!(" in `{}`", crate::text::clip(key, 60)) };
    let flaw = |what: String| Flaw::new(path, error.location().map(|place| place.line()), what + &within);
    match quoted.as_slice() {
        [name, known @ ..] if message.starts_with("unknown field") => {
            flaw(format!("unknown key `{name}`")).fix(suggest(name, known))
        }
        [name, known @ ..] if message.starts_with("unknown variant") => {
            flaw(format!("unknown value `{name}`")).fix(suggest(name, known))
        }
        [name] if message.starts_with("missing field") => {
            flaw(format!("`{name}` is missing")).fix(format!("add `{name}:`"))
        }
        [name] if message.starts_with("repeated key") => {
            flaw(format!("`{name}` is given twice")).fix("keep one of them")
        }
        _ if message.starts_with("invalid type: map, expected a string") => {
            flaw("expected text, found a mapping".into()).fix("put text that holds `: ` or starts with `{{` in quotes")
        }
        _ if message.starts_with("invalid ") => {
            let plain = JARGON.iter().fold(message.to_owned(), |text, (term, word)| text.replace(term, word));
            flaw(crate::text::clip(&plain, 200)).fix("correct the value")
        }
        _ if message.contains("limit") => flaw(message.into()).fix("write it out more simply"),
        _ if message.contains(", while ") || message.contains("not allowed") => {
            flaw(format!("not valid YAML: {message}")).fix("indent with spaces, and quote text that holds `: ` or `{{`")
        }
        _ => flaw(message.into()),
    }
}

/// Walks a document without keeping it, to refuse repeated keys and one that is too big.
#[derive(Clone, Copy)]
struct Measure<'a> {
    depth: usize,
    spent: &'a Cell<usize>,
    merges: &'a Cell<bool>,
}

impl Measure<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.spent.set(self.spent.get() + bytes + 32);
        if self.spent.get() > MAX_EXPANDED_BYTES {
            return Err(E::custom(format!("the document expands past the limit of {} MiB", MAX_EXPANDED_BYTES >> 20)));
        }
        Ok(())
    }

    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        self.spend(0)?;
        if self.depth < MAX_DEPTH { Ok(Self { depth: self.depth + 1, ..self }) } else { Err(E::custom(too_deep())) }
    }
}

impl<'de> DeserializeSeed<'de> for Measure<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! measure_scalars {
    ($($method:ident($($type:ty)?)),*) => {$(
        fn $method<E: de::Error>(self $(, _: $type)?) -> Result<(), E> {
            self.spend(0)
        }
    )*};
}

impl<'de> Visitor<'de> for Measure<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without a `!` tag")
    }

    measure_scalars!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    measure_scalars!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.spend(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.deeper()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let inner = self.deeper()?;
        let mut seen = HashSet::new();
        while let Some(key) = entries.next_key_seed(Key(|key: &str| {
            if seen.insert(key.to_owned()) { Ok(()) } else { Err(format!("repeated key `{key}`")) }
        }))? {
            self.merges.set(self.merges.get() || key == "<<");
            self.spend(key.len())?;
            entries.next_value_seed(inner)?;
        }
        Ok(())
    }
}

/// Reads a key and checks it on the spot, so that an error carries the key's own line.
struct Key<F>(F);

impl<'de, F: FnOnce(&str) -> Result<(), String>> DeserializeSeed<'de> for Key<F> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<F: FnOnce(&str) -> Result<(), String>> Visitor<'_> for Key<F> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        (self.0)(key).map(|()| key.to_owned()).map_err(E::custom)
    }
}

/// The line of a key such as `expect[2].why`, or of the nearest thing around it that exists.
pub fn line_of(text: &str, key: &str) -> Option<usize> {
    // The parser tells a place only in an error, so the walk fails on purpose when it arrives.
    let document = serde_yaml::Deserializer::from_str(text).next()?;
    Seek(key).deserialize(document).err()?.location().map(|place| place.line())
}

struct Seek<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if let Some((index, rest)) = self.0.strip_prefix('[').and_then(|key| key.split_once(']')) {
            for _ in 0..index.parse().unwrap_or(0_usize) {
                items.next_element::<IgnoredAny>()?;
            }
            items.next_element_seed(Seek(rest.trim_start_matches('.')))?;
        }
        Err(de::Error::custom("here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let stop_at_wanted = |key: &str| if key == self.0 { Err("here".to_owned()) } else { Ok(()) };
        while let Some(key) = entries.next_key_seed(Key(stop_at_wanted))? {
            match self.0.strip_prefix(&key).filter(|rest| rest.starts_with(['.', '['])) {
                Some(rest) => entries.next_value_seed(Seek(rest.trim_start_matches('.')))?,
                None => drop(entries.next_value::<IgnoredAny>()?),
            }
        }
        Err(de::Error::custom("here"))
    }
}
