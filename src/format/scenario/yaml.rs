//! Reads and writes the YAML files that users edit.
//!
//! Reading is strict: a file must hold one document of bounded size and depth. Every error names a
//! line where it can, and suggests a fix.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_saphyr::granit_parser::{Event, Parser};
use serde_saphyr::{Error, MessageFormatter, Options, UserMessageFormatter};

use crate::base::error::{ErrorContext, Result};
use crate::base::file::{FileError, spelling_suggestion};
use crate::base::text::truncate_to_width;

/// The most text that a document may hold once its aliases are expanded.
const MAX_EXPANDED_BYTES: usize = 8 << 20;

/// The most scalars, lists and maps that a document may hold.
const MAX_NODES: usize = 250_000;

// An error may quote a key, a value or the parser's message. These limit how many columns it
// quotes.
const MAX_NAME_WIDTH: usize = 60;
const MAX_VALUE_WIDTH: usize = 100;
const MAX_PARSER_MESSAGE_WIDTH: usize = 200;

/// Deserializes `text`. `path` is used only in the error. `T` should have `deny_unknown_fields`,
/// so that a misspelled key is reported.
pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, FileError> {
    let error = match serde_saphyr::from_str_with_options(text, parser_options()) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };

    // The parser takes a closing `---` as the start of a second document, but a person does not.
    if matches!(error, Error::MultipleDocuments { .. })
        && let Some(value) = parse_only_nonempty_document(text)
    {
        return Ok(value);
    }

    let explanation = YamlErrorExplanation::from_error(error.original_error());
    let line = line_of_error(&error, text);
    Err(FileError::new(path, line, explanation.message).with_fix(explanation.fix))
}

/// Whether the first thing wrong with `text` is a key or an enum value that `T` does not have.
pub(super) fn has_unknown_name<T: DeserializeOwned>(text: &str) -> bool {
    let parsed: Result<T, Error> = serde_saphyr::from_str_with_options(text, parser_options());
    parsed.is_err_and(|error| {
        matches!(
            error.original_error(),
            Error::SerdeUnknownField { .. } | Error::SerdeUnknownVariant { .. }
        )
    })
}

/// Serializes a value as YAML, without folding long lines.
pub fn to_string(value: &impl Serialize) -> Result<String> {
    let options =
        serde_saphyr::ser_options! { min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).context("cannot write YAML")
}

/// Returns the parser's size limits, and settings that read scalars as YAML 1.2 does: `no`, `007`
/// and `1_000` are text.
fn parser_options() -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
            max_nodes: MAX_NODES,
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

/// Parses `text` as a series of documents. Returns `None` unless exactly one is not empty, and
/// that one is valid.
fn parse_only_nonempty_document<T: DeserializeOwned>(text: &str) -> Option<T> {
    let documents = serde_saphyr::from_multiple_with_options(text, parser_options()).ok()?;
    let [document]: [T; 1] = documents.try_into().ok()?;
    Some(document)
}

/// Returns the line to report for a parser error, counting from 1.
fn line_of_error(error: &Error, text: &str) -> Option<usize> {
    let line = usize::try_from(error.location()?.line()).ok()?;

    // When a line starts with a tab, the parser blames the value on the line before, which the tab
    // seems to continue.
    let is_syntax_error = matches!(error, Error::ExternalMessage { .. });
    // `line` counts from 1 and `nth` from 0, so this is the line after it.
    let next_line = text.lines().nth(line);
    if is_syntax_error && next_line.is_some_and(|next_line| next_line.starts_with('\t')) {
        Some(line + 1)
    } else {
        Some(line)
    }
}

/// A parser error, reworded for the user.
struct YamlErrorExplanation {
    message: String,
    fix: String,
}

impl YamlErrorExplanation {
    fn new(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            fix: fix.into(),
        }
    }

    fn from_error(error: &Error) -> Self {
        match error {
            Error::SerdeUnknownField {
                field, expected, ..
            } => Self::new(
                format!("unknown key `{}`", truncate_name(field)),
                spelling_suggestion(field, expected),
            ),
            Error::SerdeUnknownVariant {
                variant, expected, ..
            } => Self::new(
                format!("unknown value `{}`", truncate_name(variant)),
                spelling_suggestion(variant, expected),
            ),
            Error::SerdeMissingField { field, .. } => {
                Self::new(format!("`{field}` is missing"), format!("add `{field}:`"))
            }
            Error::DuplicateMappingKey { key, .. } => {
                let key = truncate_name(key.as_deref().unwrap_or("a key"));
                Self::new(format!("`{key}` is given twice"), "keep one of them")
            }
            Error::MultipleDocuments { .. } => Self::new(
                "a second YAML document starts here",
                "give it a file of its own",
            ),
            Error::Eof { .. } => {
                Self::new("the file is empty", "write something in it, or remove it")
            }
            Error::SerdeInvalidType {
                unexpected,
                expected,
                ..
            }
            | Error::SerdeInvalidValue {
                unexpected,
                expected,
                ..
            } => {
                let found = truncate_to_width(unexpected, MAX_VALUE_WIDTH);
                Self::new(
                    format!("found {found}, expected {expected}"),
                    "correct the value",
                )
            }
            Error::InvalidScalar { ty, .. } => Self::new(
                format!("expected {}", describe_type(ty)),
                "correct the value",
            ),
            Error::Unexpected { expected, .. } => Self::new(
                format!("expected {}", describe_type(expected)),
                "correct the value; put text that holds `: ` or starts with `{{` in quotes",
            ),
            Error::Budget { .. }
            | Error::AliasReplayLimitExceeded { .. }
            | Error::AliasReplayStackDepthExceeded { .. } => Self::new(
                "the YAML exceeds the limit on its size or nesting depth",
                "make it smaller, or use less nesting and fewer aliases",
            ),
            Error::ExternalMessage { .. } => Self::new(
                format!("not valid YAML: {}", parser_message(error)),
                "indent with spaces, and quote text that holds `: ` or `{{`",
            ),
            _ => Self::new(parser_message(error), "correct it"),
        }
    }
}

fn truncate_name(name: &str) -> String {
    truncate_to_width(name, MAX_NAME_WIDTH)
}

fn parser_message(error: &Error) -> String {
    let message = UserMessageFormatter.format_message(error);
    truncate_to_width(&message, MAX_PARSER_MESSAGE_WIDTH)
}

/// Translates the parser's name for a type into words that a user understands.
fn describe_type(parser_name: &str) -> &str {
    match parser_name {
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "i32" | "i64" => "a whole number",
        "f64" | "floating point" => "a number",
        "string scalar" => "text",
        "sequence start" => "a list",
        "mapping start" => "keys and values",
        other => other,
    }
}

/// Returns an error that points to the line of `key` in the file at `path`, whose text is `text`.
pub(super) fn error_at_key(
    path: &Path,
    text: &str,
    key: &str,
    message: impl Into<String>,
) -> FileError {
    FileError::new(path, line_of_key(text, key), message)
}

/// Returns the line, counting from 1, of a key such as `expect[2].why` in a YAML document.
///
/// If the key is absent, returns the line of its nearest ancestor that exists. `None` means that
/// the document is empty, or invalid from its start.
pub fn line_of_key(text: &str, wanted_key: &str) -> Option<usize> {
    let mut open_containers: Vec<OpenYamlContainer> = Vec::new();
    let mut nearest_ancestor_line = None;

    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
            open_containers.pop();
        }
        if !event.is_node() {
            continue;
        }

        let scalar_text = event.scalar().map_or("", |(text, _)| text);
        let key = match open_containers.last_mut() {
            Some(parent) => parent.add_child(scalar_text),
            None => String::new(),
        };
        if key == wanted_key {
            return Some(span.start.line());
        }
        if is_ancestor_key(&key, wanted_key) {
            nearest_ancestor_line = Some(span.start.line());
        }

        let is_list = matches!(event, Event::SequenceStart { .. });
        if is_list || matches!(event, Event::MappingStart { .. }) {
            open_containers.push(OpenYamlContainer {
                key,
                is_list,
                child_count: 0,
                current_entry_name: String::new(),
            });
        }
    }
    nearest_ancestor_line
}

/// Whether the value at `key` is inside the one at `ancestor`. The document's root has an empty
/// key.
fn is_ancestor_key(ancestor: &str, key: &str) -> bool {
    key.strip_prefix(ancestor)
        .is_some_and(|rest| ancestor.is_empty() || rest.starts_with(['.', '[']))
}

/// A YAML list or map that [`line_of_key`] has entered and not yet left.
struct OpenYamlContainer {
    /// The container's full key, such as `expect[2]`.
    key: String,
    is_list: bool,
    /// The number of child nodes so far. In a map, names and values count separately.
    child_count: usize,
    /// The name of the latest entry, if the container is a map.
    current_entry_name: String,
}

impl OpenYamlContainer {
    /// Counts the container's next child node, and returns that node's full key. The name and the
    /// value of a map's entry have the same key. `scalar_text` is empty unless the node is a
    /// scalar.
    fn add_child(&mut self, scalar_text: &str) -> String {
        let index = self.child_count;
        self.child_count += 1;
        if self.is_list {
            return format!("{}[{index}]", self.key);
        }

        let is_entry_name = index.is_multiple_of(2);
        if is_entry_name {
            scalar_text.clone_into(&mut self.current_entry_name);
        }
        if self.key.is_empty() {
            self.current_entry_name.clone()
        } else {
            format!("{}.{}", self.key, self.current_entry_name)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    /// A regular expression that generates short texts out of pieces that are special in YAML.
    const TEXT_WITH_YAML_SYNTAX: &str =
        "(no|~|null|007|1e3|---|: |[ \t\r\n#'\"\\\\{}*&!|>a-]|\u{2028}|\u{85}|\u{feff}|.){0,8}";

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_reads_back_as_it_was_written(text in TEXT_WITH_YAML_SYNTAX) {
            let document = json!({ "key": text, "list": [text, { text.clone(): 1 }] });
            let yaml = to_string(&document).unwrap();
            prop_assert_eq!(parse::<Value>(Path::new("a"), &yaml).unwrap(), document);
        }
    }
}
