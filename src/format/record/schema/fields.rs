//! The fields that an event in Beacon's log can have, and the JSON type of each.

use std::borrow::Cow;

use self::SchemaFieldType::{Any, Bool, Float, Int, Object, StringList};
use crate::format::record::json::BorrowedJson;

/// The JSON type of a field. There is no variant for a string, because an object lists its string
/// members separately.
enum SchemaFieldType {
    /// A whole number.
    Int,
    /// Any number.
    Float,
    Bool,
    StringList,
    /// Any JSON value.
    Any,
    Object(SchemaObjectMembers),
}

/// The known members of an object in an event.
struct SchemaObjectMembers {
    /// The names of the members that are strings.
    strings: &'static [&'static str],
    /// The name and the type of every other member.
    others: &'static [(&'static str, SchemaFieldType)],
}

/// Returns the type of an object, given the names of its string members and then its other members.
/// For example, `object(&["address"], &[("port", Int)])` describes `{"address":"a","port":80}`.
const fn object(
    strings: &'static [&'static str],
    others: &'static [(&'static str, SchemaFieldType)],
) -> SchemaFieldType {
    Object(SchemaObjectMembers { strings, others })
}

// These small objects are used by the two tables below.
const NAME_OBJECT: SchemaFieldType = object(&["name"], &[]);
const ID_OBJECT: SchemaFieldType = object(&["id"], &[]);
const TYPE_OBJECT: SchemaFieldType = object(&["type"], &[]);
const VERSION_OBJECT: SchemaFieldType = object(&["version"], &[]);
const INPUT_TOKENS_OBJECT: SchemaFieldType = object(&[], &[("input_tokens", Int)]);
const MESSAGES_OBJECT: SchemaFieldType = object(&["type"], &[("messages", Any)]);

/// The type of an event's `gen_ai` field, which follows OpenTelemetry's conventions.
const GEN_AI_OBJECT: SchemaFieldType = object(
    &[],
    &[
        (
            "usage",
            object(
                &[],
                &[
                    ("input_tokens", Int),
                    ("output_tokens", Int),
                    ("cost_usd", Float),
                    ("cache_creation", INPUT_TOKENS_OBJECT),
                    ("cache_read", INPUT_TOKENS_OBJECT),
                    ("reasoning", object(&[], &[("output_tokens", Int)])),
                ],
            ),
        ),
        (
            "tool",
            object(
                &["name", "type", "description"],
                &[(
                    "call",
                    object(&["id"], &[("arguments", Any), ("result", Any)]),
                )],
            ),
        ),
        (
            "request",
            object(
                &["model"],
                &[
                    ("choice_count", Int),
                    ("max_tokens", Int),
                    ("seed", Int),
                    ("frequency_penalty", Float),
                    ("presence_penalty", Float),
                    ("temperature", Float),
                    ("top_k", Float),
                    ("top_p", Float),
                    ("stream", Bool),
                    ("encoding_formats", StringList),
                    ("stop_sequences", StringList),
                ],
            ),
        ),
        (
            "response",
            object(
                &["id", "model"],
                &[
                    ("time_to_first_chunk", Float),
                    ("finish_reasons", StringList),
                ],
            ),
        ),
        (
            "evaluation",
            object(
                &["explanation", "name"],
                &[("score", object(&["label"], &[("value", Float)]))],
            ),
        ),
        ("embeddings", object(&[], &[("dimension_count", Int)])),
        (
            "agent",
            object(&["description", "id", "name", "version"], &[]),
        ),
        ("retrieval", object(&["query_text"], &[])),
        ("token", TYPE_OBJECT),
        ("conversation", ID_OBJECT),
        ("data_source", ID_OBJECT),
        ("operation", NAME_OBJECT),
        ("prompt", NAME_OBJECT),
        ("provider", NAME_OBJECT),
        ("workflow", NAME_OBJECT),
        ("input", object(&[], &[])),
        ("output", MESSAGES_OBJECT),
    ],
);

/// The type of a whole event, except for its `raw` field.
const EVENT_OBJECT: SchemaFieldType = object(
    &[
        "timestamp",
        "vendor",
        "product",
        "schema_version",
        "severity",
        "origin",
        "model",
        "repository",
        "branch",
        "message",
    ],
    &[
        ("event", object(&["kind", "action", "category"], &[])),
        (
            "endpoint",
            object(&["hostname", "os", "agent_version"], &[]),
        ),
        ("user", object(&["name", "uid"], &[])),
        (
            "harness",
            object(&["name", "version", "executable_path", "config_path"], &[]),
        ),
        ("session", object(&["id", "working_directory"], &[])),
        ("gen_ai", GEN_AI_OBJECT),
        ("tool", object(&["name", "command", "path"], &[])),
        (
            "command",
            object(
                &["command", "output"],
                &[("exit_code", Int), ("duration_ms", Int)],
            ),
        ),
        (
            "file",
            object(
                &["path", "operation", "language", "diff", "diff_hash"],
                &[("diff_bytes", Int)],
            ),
        ),
        (
            "approval",
            object(&["decision", "reason"], &[("required", Bool)]),
        ),
        ("prompt", object(&["text"], &[])),
        ("trace", object(&["id", "span_id", "parent_span_id"], &[])),
        (
            "policy",
            object(&["id", "name", "decision", "enforcement", "reason"], &[]),
        ),
        (
            "mcp",
            object(
                &["server", "tool"],
                &[
                    ("method", NAME_OBJECT),
                    ("protocol", VERSION_OBJECT),
                    ("resource", object(&["uri"], &[])),
                    ("session", ID_OBJECT),
                ],
            ),
        ),
        (
            "content",
            object(
                &["retention", "hash"],
                &[
                    ("included", Bool),
                    ("redacted", Bool),
                    ("truncated", Bool),
                    ("bytes", Int),
                ],
            ),
        ),
        (
            "run",
            object(
                &[
                    "provider",
                    "run_id",
                    "run_attempt",
                    "workflow",
                    "job",
                    "event_name",
                    "commit",
                    "repository",
                    "branch",
                    "pr",
                    "pr_number",
                    "actor",
                ],
                &[("ephemeral", Bool)],
            ),
        ),
        ("server", object(&["address"], &[("port", Int)])),
        (
            "network",
            object(
                &["transport"],
                &[("protocol", object(&["name", "version"], &[]))],
            ),
        ),
        (
            "rpc",
            object(&[], &[("response", object(&["status_code"], &[]))]),
        ),
        (
            "jsonrpc",
            object(&[], &[("request", ID_OBJECT), ("protocol", VERSION_OBJECT)]),
        ),
        ("destination", object(&["type", "mode", "status"], &[])),
        ("health", object(&["component", "status", "reason"], &[])),
        ("error", TYPE_OBJECT),
        ("field_truncated", Bool),
    ],
);

/// Whether Beacon's schema has a field with this dotted path. Any path inside `raw` is accepted.
pub fn has_field(path: &str) -> bool {
    path == "raw" || path.starts_with("raw.") || has_nested_field(&EVENT_OBJECT, path)
}

/// Whether a value of `field_type` can have a field at the dotted `path` inside it.
fn has_nested_field(field_type: &SchemaFieldType, path: &str) -> bool {
    let members = match field_type {
        Object(members) => members,
        Any => return true,
        Int | Float | Bool | StringList => return false,
    };

    match path.split_once('.') {
        Some((key, rest)) => members
            .non_string_type(key)
            .is_some_and(|member_type| has_nested_field(member_type, rest)),
        None => members.strings.contains(&path) || members.non_string_type(path).is_some(),
    }
}

/// Checks that every known field of an event has the right type. Unknown fields are accepted, and
/// so is null for any field. The error names the first wrong field and the type it should have.
pub fn check_types(fields: &BorrowedJson<'_>) -> Result<(), String> {
    check_value(&EVENT_OBJECT, fields).map_err(|error| error.trim_start_matches('.').to_owned())
}

/// Checks one value against its type. The error is the end of a message, such as ` should be a
/// number`, and each enclosing object puts `.key` in front of it.
fn check_value(field_type: &SchemaFieldType, value: &BorrowedJson<'_>) -> Result<(), String> {
    match (field_type, value) {
        (Object(members), BorrowedJson::Object(values)) => members.check(values),
        (StringList, BorrowedJson::List(items)) if items.iter().all(is_string_or_null) => Ok(()),
        (Any, _)
        | (_, BorrowedJson::Null)
        | (Int | Float, BorrowedJson::Int(_))
        | (Float, BorrowedJson::Float(_))
        | (Bool, BorrowedJson::Bool(_)) => Ok(()),

        (Int, _) => Err(" should be a whole number".to_owned()),
        (Float, _) => Err(" should be a number".to_owned()),
        (Bool, _) => Err(" should be true or false".to_owned()),
        (StringList, _) => Err(" should be a list of strings".to_owned()),
        (Object(_), _) => Err(" should be an object".to_owned()),
    }
}

impl SchemaObjectMembers {
    /// Returns the type of the member named `key`, or `None` if it is a string or is unknown.
    fn non_string_type(&self, key: &str) -> Option<&'static SchemaFieldType> {
        // Comparing the first byte rules out most names without a call of `memcmp`.
        let first_byte = key.as_bytes().first();
        let (_, member_type) = self
            .others
            .iter()
            .find(|(name, _)| name.as_bytes().first() == first_byte && *name == key)?;
        Some(member_type)
    }

    /// Checks the keys and values of a JSON object, with errors like those of [`check_value`].
    fn check(&self, values: &[(Cow<'_, str>, BorrowedJson<'_>)]) -> Result<(), String> {
        for (key, value) in values {
            if let Some(member_type) = self.non_string_type(key) {
                check_value(member_type, value).map_err(|error| format!(".{key}{error}"))?;
            } else if !is_string_or_null(value) && self.strings.contains(&key.as_ref()) {
                return Err(format!(".{key} should be a string"));
            }
        }
        Ok(())
    }
}

fn is_string_or_null(value: &BorrowedJson<'_>) -> bool {
    matches!(value, BorrowedJson::Text(_) | BorrowedJson::Null)
}
