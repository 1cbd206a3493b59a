//! Strict YAML: one document, bounded in size and depth, with errors that give a line and a fix.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_saphyr::granit_parser::{Event, Parser};
use serde_saphyr::{Error, MessageFormatter, Options, UserMessageFormatter};

use crate::base::error::{ErrorContext, Result};
use crate::base::file::{FileError, spelling_suggestion};
use crate::base::text::truncate_to_width;

/// What the text of a document may grow to once its aliases are expanded.
const MAX_EXPANDED_BYTES: usize = 8 << 20;
const MAX_VALUES: usize = 250_000;

/// The parser's limits, and scalars as YAML 1.2 has them: `no`, `007` and `1_000` are text.
fn options() -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
            max_nodes: MAX_VALUES,
            enforce_alias_anchor_ratio: false,
        },
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        lowercase_radix_prefixes_only: true,
        null_as_string: true,
        reject_unsupported_tags: true,
        with_snippet: false,
    }
}

/// Reads `text`, which came from `path`. Give `T` `deny_unknown_fields`.
pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, FileError> {
    let parsed = serde_saphyr::from_str_with_options(text, options());
    parsed
        .or_else(|error| only_document(text, &error).ok_or(error))
        .map_err(|error| {
            let line = error
                .location()
                .and_then(|place| usize::try_from(place.line()).ok());
            // A tab that starts a line is blamed on the value that it seems to continue.
            let is_before_tab = |line: usize| {
                text.lines()
                    .nth(line)
                    .is_some_and(|next| next.starts_with('\t'))
            };
            let line = line.map(|line| {
                line + usize::from(
                    matches!(error, Error::ExternalMessage { .. }) && is_before_tab(line),
                )
            });
            let (what, fix) = explain(error.original_error());
            FileError::new(path, line, what).with_fix(fix)
        })
}

/// A closing `---` with nothing after it is no document to a person.
fn only_document<T: DeserializeOwned>(text: &str, error: &Error) -> Option<T> {
    let all = matches!(error, Error::MultipleDocuments { .. })
        .then(|| serde_saphyr::from_multiple_with_options(text, options()));
    let [only]: [T; 1] = all?.ok()?.try_into().ok()?;
    Some(only)
}

pub fn to_string(value: &impl Serialize) -> Result<String> {
    let options =
        serde_saphyr::ser_options! { min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).context("cannot write YAML")
}

/// What is wrong, and its fix.
fn explain(error: &Error) -> (String, String) {
    let said = truncate_to_width(&UserMessageFormatter.format_message(error), 200);
    let (what, fix) = match error {
        Error::SerdeUnknownField {
            field, expected, ..
        } => {
            return (
                format!("unknown key `{}`", truncate_to_width(field, 60)),
                spelling_suggestion(field, expected),
            );
        }
        Error::SerdeUnknownVariant {
            variant, expected, ..
        } => {
            return (
                format!("unknown value `{}`", truncate_to_width(variant, 60)),
                spelling_suggestion(variant, expected),
            );
        }
        Error::SerdeMissingField { field, .. } => {
            return (format!("`{field}` is missing"), format!("add `{field}:`"));
        }
        Error::DuplicateMappingKey { key, .. } => (
            format!(
                "`{}` is given twice",
                truncate_to_width(key.as_deref().unwrap_or("a key"), 60)
            ),
            "keep one of them",
        ),
        Error::MultipleDocuments { .. } => (
            "a second YAML document starts here".into(),
            "give it a file of its own",
        ),
        Error::Eof { .. } => (
            "the file is empty".into(),
            "write something in it, or remove it",
        ),
        Error::SerdeInvalidType {
            unexpected,
            expected,
            ..
        }
        | Error::SerdeInvalidValue {
            unexpected,
            expected,
            ..
        } => (
            format!(
                "found {}, expected {expected}",
                truncate_to_width(unexpected, 100)
            ),
            "correct the value",
        ),
        Error::InvalidScalar { ty, .. } => {
            (format!("expected {}", kind_of(ty)), "correct the value")
        }
        Error::Unexpected { expected, .. } => (
            format!("expected {}", kind_of(expected)),
            "correct the value; put text that holds `: ` or starts with `{{` in quotes",
        ),
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => (
            "the document is past the limit of its size or depth".into(),
            "write it out more simply",
        ),
        Error::ExternalMessage { .. } => (
            format!("not valid YAML: {said}"),
            "indent with spaces, and quote text that holds `: ` or `{{`",
        ),
        _ => (said, "correct it"),
    };
    (what, fix.to_owned())
}

/// Our words for the parser's name of a type.
fn kind_of(name: &str) -> &str {
    match name {
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "i32" | "i64" => "a whole number",
        "f64" | "floating point" => "a number",
        "string scalar" => "text",
        "sequence start" => "a list",
        "mapping start" => "keys and values",
        other => other,
    }
}

/// A list or a mapping that the walk is in.
struct OpenYamlContainer {
    /// Its own key, such as `expect[2]`.
    key: String,
    is_list: bool,
    /// How many items, or keys and values, it has had.
    nodes: usize,
    last_name: String,
}

impl OpenYamlContainer {
    /// The key that its next node starts or belongs to.
    fn key_of_next(&mut self, text: &str) -> String {
        self.nodes += 1;
        if self.is_list {
            return format!("{}[{}]", self.key, self.nodes - 1);
        }
        if !self.nodes.is_multiple_of(2) {
            text.clone_into(&mut self.last_name);
        }
        if self.key.is_empty() {
            self.last_name.clone()
        } else {
            format!("{}.{}", self.key, self.last_name)
        }
    }
}

/// The line of a key such as `expect[2].why`, or of the nearest thing around it that exists.
pub fn line_of_key(text: &str, wanted: &str) -> Option<usize> {
    let (mut open, mut nearest) = (Vec::<OpenYamlContainer>::new(), None);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
            open.pop();
        }
        if !event.is_node() {
            continue;
        }
        let name = event.scalar().map_or("", |(text, _)| text);
        let key = open
            .last_mut()
            .map(|around| around.key_of_next(name))
            .unwrap_or_default();
        match wanted.strip_prefix(&key) {
            Some("") => return Some(span.start.line()),
            Some(rest) if key.is_empty() || rest.starts_with(['.', '[']) => {
                nearest = Some(span.start.line())
            }
            _ => {}
        }
        let is_list = matches!(event, Event::SequenceStart { .. });
        if is_list || matches!(event, Event::MappingStart { .. }) {
            open.push(OpenYamlContainer {
                key,
                is_list,
                nodes: 0,
                last_name: String::new(),
            });
        }
    }
    nearest
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn any_text_reads_back_as_it_was_written(text in "(no|~|null|007|1e3|---|: |[ \t\r\n#'\"\\\\{}*&!|>a-]|\u{2028}|\u{85}|\u{feff}|.){0,8}") {
            let document = json!({ "key": text, "list": [text, { text.clone(): 1 }] });
            prop_assert_eq!(parse::<Value>(Path::new("a"), &to_string(&document).unwrap()).unwrap(), document);
        }
    }
}
