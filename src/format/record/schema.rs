//! Beacon's event schema: the types of its fields, its validation rules and its vocabulary.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use self::SchemaFieldType::{Any, Bool, Float, Int, Object, Texts};
use super::json::BorrowedJson;

/// Beacon drops an event whose line would be longer.
pub const MAX_EVENT_BYTES: usize = 65_536;

#[rustfmt::skip]
pub const KNOWN_ACTIONS: &[&str] = &[
    "session.started", "session.ended", "session.activity", "session.compacting", "session.event", "session.created",
    "session.deleted", "session.idle", "session.error", "session.compacted", "session.status", "prompt.submitted",
    "tool.invoked", "tool.completed", "tool.failed", "command.executed", "command.invoked", "file.read",
    "file.modified", "file.created", "mcp.tool_invoked", "mcp.connection", "approval.requested", "approval.allowed",
    "approval.denied", "policy.blocked", "subagent.started", "subagent.stopped", "agent.reasoning", "agent.response",
    "agent.response.completed", "agent.detected", "model.retry", "token.usage", "cost.usage", "metric.observed", "trace.unclassified",
    "telemetry.enabled", "telemetry.disabled", "telemetry.misconfigured", "inventory.heartbeat", "inventory.snapshot",
    "installation.updated", "endpoint.health_failed", "endpoint.tamper_detected", "endpoint.validation",
];

/// The part before the first dot: `file` for `file.read`.
pub fn action_family(action: &str) -> &str {
    action.split('.').next().unwrap_or_default()
}

/// Whether only a tool call can cause this action.
pub fn is_tool_action(action: &str) -> bool {
    matches!(
        action_family(action),
        "tool" | "command" | "file" | "approval" | "subagent"
    ) || action == "mcp.tool_invoked"
}

/// Whether Beacon logs this action for its own install or commands, rather than for an agent's activity.
pub fn is_endpoint_action(action: &str) -> bool {
    matches!(
        action_family(action),
        "telemetry" | "inventory" | "installation" | "endpoint"
    ) || action == "agent.detected"
}

/// The type of a field that is no plain text.
enum SchemaFieldType {
    Int,
    Float,
    Bool,
    Texts,
    Any,
    /// The names of its string members, then its other members.
    Object(
        &'static [&'static str],
        &'static [(&'static str, SchemaFieldType)],
    ),
}

const NAME: SchemaFieldType = Object(&["name"], &[]);
const ID: SchemaFieldType = Object(&["id"], &[]);
const TYPE: SchemaFieldType = Object(&["type"], &[]);
const VERSION: SchemaFieldType = Object(&["version"], &[]);
const INPUT_TOKENS: SchemaFieldType = Object(&[], &[("input_tokens", Int)]);
const MESSAGES: SchemaFieldType = Object(&["type"], &[("messages", Any)]);

#[rustfmt::skip]
const GEN_AI: SchemaFieldType = Object(&[], &[
    ("usage", Object(&[], &[
        ("input_tokens", Int), ("output_tokens", Int), ("cost_usd", Float), ("cache_creation", INPUT_TOKENS),
        ("cache_read", INPUT_TOKENS), ("reasoning", Object(&[], &[("output_tokens", Int)])),
    ])),
    ("tool", Object(&["name", "type", "description"], &[("call", Object(&["id"], &[("arguments", Any), ("result", Any)]))])),
    ("request", Object(&["model"], &[
        ("choice_count", Int), ("max_tokens", Int), ("seed", Int), ("frequency_penalty", Float),
        ("presence_penalty", Float), ("temperature", Float), ("top_k", Float), ("top_p", Float), ("stream", Bool),
        ("encoding_formats", Texts), ("stop_sequences", Texts),
    ])),
    ("response", Object(&["id", "model"], &[("time_to_first_chunk", Float), ("finish_reasons", Texts)])),
    ("evaluation", Object(&["explanation", "name"], &[("score", Object(&["label"], &[("value", Float)]))])),
    ("embeddings", Object(&[], &[("dimension_count", Int)])),
    ("agent", Object(&["description", "id", "name", "version"], &[])),
    ("retrieval", Object(&["query_text"], &[])),
    ("token", TYPE), ("conversation", ID), ("data_source", ID), ("operation", NAME), ("prompt", NAME),
    ("provider", NAME), ("workflow", NAME), ("input", Object(&[], &[])), ("output", MESSAGES),
]);

#[rustfmt::skip]
const EVENT: SchemaFieldType = Object(
    &["timestamp", "vendor", "product", "schema_version", "severity", "origin", "model", "repository", "branch", "message"],
    &[
        ("event", Object(&["kind", "action", "category"], &[])),
        ("endpoint", Object(&["hostname", "os", "agent_version"], &[])),
        ("user", Object(&["name", "uid"], &[])),
        ("harness", Object(&["name", "version", "executable_path", "config_path"], &[])),
        ("session", Object(&["id", "working_directory"], &[])),
        ("gen_ai", GEN_AI),
        ("tool", Object(&["name", "command", "path"], &[])),
        ("command", Object(&["command", "output"], &[("exit_code", Int), ("duration_ms", Int)])),
        ("file", Object(&["path", "operation", "language", "diff", "diff_hash"], &[("diff_bytes", Int)])),
        ("approval", Object(&["decision", "reason"], &[("required", Bool)])),
        ("prompt", Object(&["text"], &[])),
        ("trace", Object(&["id", "span_id", "parent_span_id"], &[])),
        ("policy", Object(&["id", "name", "decision", "enforcement", "reason"], &[])),
        ("mcp", Object(&["server", "tool"], &[
            ("method", NAME), ("protocol", VERSION), ("resource", Object(&["uri"], &[])), ("session", ID),
        ])),
        ("content", Object(&["retention", "hash"], &[
            ("included", Bool), ("redacted", Bool), ("truncated", Bool), ("bytes", Int),
        ])),
        ("run", Object(
            &["provider", "run_id", "run_attempt", "workflow", "job", "event_name", "commit", "repository", "branch",
              "pr", "pr_number", "actor"],
            &[("ephemeral", Bool)],
        )),
        ("server", Object(&["address"], &[("port", Int)])),
        ("network", Object(&["transport"], &[("protocol", Object(&["name", "version"], &[]))])),
        ("rpc", Object(&[], &[("response", Object(&["status_code"], &[]))])),
        ("jsonrpc", Object(&[], &[("request", ID), ("protocol", VERSION)])),
        ("destination", Object(&["type", "mode", "status"], &[])),
        ("health", Object(&["component", "status", "reason"], &[])),
        ("error", TYPE),
        ("field_truncated", Bool),
    ],
);

/// Whether Beacon's schema has a field with this dotted path. Anything may be inside `raw`.
pub fn has_field(path: &str) -> bool {
    fn has(shape: &SchemaFieldType, path: &str) -> bool {
        let Object(texts, others) = shape else {
            return matches!(shape, Any);
        };
        let (key, rest) = path
            .split_once('.')
            .map_or((path, None), |(key, rest)| (key, Some(rest)));
        let member = others.iter().find(|(name, _)| *name == key);
        texts.contains(&path)
            || member.is_some_and(|(_, inner)| rest.is_none_or(|rest| has(inner, rest)))
    }
    path == "raw" || path.starts_with("raw.") || has(&EVENT, path)
}

pub(super) fn check_types(fields: &BorrowedJson<'_>) -> Result<(), String> {
    check(&EVENT, fields).map_err(|complaint| complaint.trim_start_matches('.').to_owned())
}

/// Unknown keys and `null` are accepted anywhere.
fn check(shape: &SchemaFieldType, value: &BorrowedJson<'_>) -> Result<(), String> {
    let is_text =
        |value: &BorrowedJson<'_>| matches!(value, BorrowedJson::Text(_) | BorrowedJson::Null);
    let wanted = match (shape, value) {
        (Any, _)
        | (_, BorrowedJson::Null)
        | (Int | Float, BorrowedJson::Int(_))
        | (Float, BorrowedJson::Float(_))
        | (Bool, BorrowedJson::Bool(_)) => {
            return Ok(());
        }
        (Texts, BorrowedJson::List(items)) if items.iter().all(is_text) => return Ok(()),
        (Object(texts, others), BorrowedJson::Object(members)) => {
            for (key, member) in members {
                if let Some((_, shape)) = others.iter().find(|(name, _)| {
                    name.as_bytes().first() == key.as_bytes().first() && name == key
                }) {
                    check(shape, member).map_err(|complaint| format!(".{key}{complaint}"))?;
                } else if !is_text(member) && texts.contains(&key.as_ref()) {
                    return Err(format!(".{key} should be a string"));
                }
            }
            return Ok(());
        }
        (Int, _) => "a whole number",
        (Float, _) => "a number",
        (Bool, _) => "true or false",
        (Texts, _) => "a list of strings",
        (Object(..), _) => "an object",
    };
    Err(format!(" should be {wanted}"))
}

/// The field that breaks the first of Beacon's validation rules, and what is wrong with it.
pub(super) fn validate<'e>(text: impl Fn(&str) -> &'e str) -> Result<(), (&'static str, String)> {
    for (path, wanted) in [("vendor", "beacon"), ("product", "endpoint-agent")] {
        if text(path) != wanted {
            return Err((path, format!("should be {wanted:?}")));
        }
    }
    let required = [
        "schema_version",
        "event.kind",
        "event.action",
        "severity",
        "endpoint.os",
        "harness.name",
    ];
    if let Some(path) = required.into_iter().find(|path| text(path).is_empty()) {
        return Err((path, "is empty".to_owned()));
    }
    for (path, allowed) in [
        ("origin", ["local", "cloud", "ci"]),
        ("content.retention", ["metadata", "redacted", "full"]),
    ] {
        let value = text(path);
        if !value.is_empty() && !allowed.contains(&value) {
            return Err((path, format!("should be one of {}", allowed.join(", "))));
        }
    }
    Ok(())
}

/// RFC 3339 exactly as Go reads it, since Go programs read the log. Date libraries accept more.
pub fn parse_time(text: &str) -> Option<Timestamp> {
    fn number<T: std::str::FromStr>(
        digits: &str,
        widths: std::ops::RangeInclusive<usize>,
    ) -> Option<T> {
        (widths.contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit()))
            .then(|| digits.parse().ok())?
    }
    fn three(text: &str, separator: char) -> Option<[&str; 3]> {
        let mut parts = text.splitn(3, separator);
        Some([parts.next()?, parts.next()?, parts.next()?])
    }

    let (date, rest) = text.split_once('T')?;
    let (clock, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
    let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, "0"));
    let ([year, month, day], [hour, minute, second]) = (three(date, '-')?, three(clock, ':')?);
    let (nanos, finer) = fraction.split_at_checked(fraction.len().min(9))?;
    let nanos = number::<i32>(nanos, 1..=9)? * 10_i32.pow(9 - u32::try_from(nanos.len()).ok()?);
    let offset = if zone == "Z" {
        0
    } else {
        let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_once(':')?;
        let (hours, minutes): (i32, i32) = (number(hours, 2..=2)?, number(minutes, 2..=2)?);
        (hours <= 24 && minutes <= 60)
            .then_some((hours * 60 + minutes) * if zone.starts_with('-') { -60 } else { 60 })?
    };
    finer
        .bytes()
        .all(|byte| byte.is_ascii_digit())
        .then_some(())?;
    let (year, month, day) = (
        number(year, 4..=4)?,
        number(month, 2..=2)?,
        number(day, 2..=2)?,
    );
    let civil = DateTime::new(
        year,
        month,
        day,
        number(hour, 1..=2)?,
        number(minute, 2..=2)?,
        number(second, 2..=2)?,
        nanos,
    );
    Offset::from_seconds(offset)
        .ok()?
        .to_timestamp(civil.ok()?)
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::record::logged::LoggedEvent;

    #[test]
    fn times_are_read_as_go_reads_them() {
        let noon = "2026-01-02T12:00:00Z".parse::<Timestamp>().ok();
        for same in [
            "2026-01-02T12:00:00Z",
            "2026-01-02T12:00:00,0000000000Z",
            "2026-01-02T9:30:00-02:30",
        ] {
            assert_eq!(parse_time(same), noon, "{same}");
        }
        let clocks = [
            " 12:00:00Z",
            "t12:00:00Z",
            "T12:00:00+0000",
            "T12:00:60Z",
            "T12:00Z",
            "T12:00:00",
            "T12:00:00.Z",
        ];
        for clock in clocks {
            assert_eq!(parse_time(&format!("2026-01-02{clock}")), None, "{clock}");
        }
    }

    #[test]
    fn a_known_field_of_the_wrong_type_is_named() {
        let complaint = |line| LoggedEvent::parse(line).err();
        assert_eq!(
            complaint(r#"{"command":{"duration_ms":1.0}}"#).unwrap(),
            "command.duration_ms should be a whole number"
        );
        assert_eq!(
            complaint(r#"{"user":{"uid":0}}"#).unwrap(),
            "user.uid should be a string"
        );
        assert_eq!(
            complaint(r#"{"command":"ls"}"#).unwrap(),
            "command should be an object"
        );
        assert_eq!(
            complaint(r#"{"new":[1],"user":null,"gen_ai":{"usage":{"cost_usd":1}}}"#),
            None
        );
    }
}
