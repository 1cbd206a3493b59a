//! Interprets the OpenTelemetry log records, metrics and spans that Codex sends.
//!
//! Codex's settings turn on metrics and spans separately, and each reports all of its tokens. Codex
//! calls all that it does for one prompt a "turn".

use jiff::Timestamp;

use super::tools::{parse_call_result, parse_tool_input, parse_tool_use, qualified_tool_name};
use crate::agent::normalize_tool_name;
use crate::agent::parse_helpers::{
    command_forms_from_arguments, interpret_by_otel_conventions, token_count_detail,
};
use crate::format::record::otlp::{OtlpAttributes, OtlpEntry, OtlpSignal};
use crate::format::record::sent::{InterpretedEntry, SentCall, SentDecision};
use crate::format::record::{CallOutcome, ModelUsage, ReportedEventKind, UsageMeasure};

pub const TOKEN_METRIC: &str = "codex.turn.token_usage";

/// The attribute that says which type of token a data point of [`TOKEN_METRIC`] counts.
const TOKEN_TYPE_ATTRIBUTE: &str = "token_type";

/// The attribute with the count of input tokens, which only the span of a whole turn has.
const TURN_INPUT_ATTRIBUTE: &str = "codex.turn.token_usage.input_tokens";

/// What Codex sends in place of a prompt when it is not allowed to log prompts.
const REDACTED_PROMPT: &str = "[REDACTED]";

/// Works out what a log record, a span or a metric reports.
pub fn interpret_entry(entry: &OtlpEntry) -> InterpretedEntry {
    let attributes = &entry.attributes;
    let generic = interpret_by_otel_conventions(entry, "codex.");

    let mut interpreted = match (entry.envelope.signal, generic.name.as_str()) {
        (OtlpSignal::Logs, "conversation_starts") => generic.with_kind(ReportedEventKind::Start),
        (OtlpSignal::Logs, "user_prompt") => {
            let prompt = attributes.text("prompt");
            generic.into_prompt(prompt.filter(|text| text != REDACTED_PROMPT))
        }
        (OtlpSignal::Logs, "tool_decision") => generic
            .with_kind(ReportedEventKind::Decision)
            .with_call(parse_decision_record(attributes)),
        (OtlpSignal::Logs, "tool_result") => {
            let call = parse_result_record(attributes);
            // A forbidden command is reported only as a result. See `parse_result_record`.
            let kind = if call.decision.is_some() {
                ReportedEventKind::Decision
            } else {
                ReportedEventKind::Result
            };
            generic.with_kind(kind).with_call(call)
        }
        (OtlpSignal::Metrics, _) if entry.message == TOKEN_METRIC => generic
            .with_kind(ReportedEventKind::Tokens)
            .with_detail(token_count_detail(attributes, TOKEN_TYPE_ATTRIBUTE)),
        (OtlpSignal::Traces, _) if attributes.0.contains_key(TURN_INPUT_ATTRIBUTE) => {
            InterpretedEntry {
                // In other spans, this attribute may be the number of a thread of the process.
                session: attributes.text("thread.id"),
                ..generic
                    .with_kind(ReportedEventKind::Tokens)
                    .with_usage(parse_turn_usage(attributes))
            }
        }
        // Beacon documents that it drops everything else that Codex sends, as noise.
        _ => return generic.into_agent_internal(),
    };
    interpreted.agent_version = attributes.text("service.version");
    interpreted
}

/// Parses the token counts in the span of a turn. Its input count includes the cached tokens.
fn parse_turn_usage(attributes: &OtlpAttributes) -> ModelUsage {
    ModelUsage::from_fn(|measure| {
        attributes.number(match measure {
            UsageMeasure::Input => TURN_INPUT_ATTRIBUTE,
            UsageMeasure::Output => "codex.turn.token_usage.output_tokens",
            UsageMeasure::CacheRead => "codex.turn.token_usage.cached_input_tokens",
            UsageMeasure::CacheCreation => "codex.turn.token_usage.cache_write_input_tokens",
            UsageMeasure::Cost => return None,
        })
    })
}

/// The number of cached input tokens in one data point of the token metric.
struct CachedTokenCount {
    series: TokenSeries,
    tokens: f64,
}

/// What the data points that count the tokens of one turn have in common. A subagent's differ from
/// the main agent's only by their attributes.
#[derive(PartialEq)]
struct TokenSeries {
    time: Option<Timestamp>,
    /// Every attribute but the type of token.
    attributes: OtlpAttributes,
}

impl TokenSeries {
    fn of(entry: &OtlpEntry) -> Self {
        let mut attributes = entry.attributes.clone();
        attributes.0.remove(TOKEN_TYPE_ATTRIBUTE);
        Self {
            time: entry.time,
            attributes,
        }
    }
}

/// Subtracts from each count of input tokens the cached tokens that were reported with it.
///
/// Codex includes cached tokens in its input count. Beacon's log keeps the two separate, so that a
/// sum counts each token once.
pub fn subtract_cached_input_tokens(entries: &mut [OtlpEntry]) {
    let mut cached_counts = Vec::new();
    for entry in entries.iter() {
        if is_token_count(entry, "cached_input")
            && let Some(point) = entry.envelope.point()
        {
            cached_counts.push(CachedTokenCount {
                series: TokenSeries::of(entry),
                tokens: point.value,
            });
        }
    }

    for entry in entries {
        if !is_token_count(entry, "input") {
            continue;
        }
        let series = TokenSeries::of(entry);
        let cached_tokens: f64 = cached_counts
            .iter()
            .filter(|count| count.series == series)
            .map(|count| count.tokens)
            .sum();
        if let Some(point) = entry.envelope.point_mut() {
            point.value -= cached_tokens;
        }
    }
}

fn is_token_count(entry: &OtlpEntry, token_type: &str) -> bool {
    entry.message == TOKEN_METRIC
        && entry.attributes.text(TOKEN_TYPE_ATTRIBUTE).as_deref() == Some(token_type)
}

/// Returns the qualified name of a record's tool. Older versions send no namespace, and join the
/// names of an MCP server and its tool with nothing between them.
fn parse_tool_name(attributes: &OtlpAttributes) -> String {
    let name = attributes.text("tool_name").unwrap_or_default();
    if let Some(namespace) = attributes.text("tool_namespace") {
        return qualified_tool_name(&namespace, &name);
    }

    let server = attributes.text("mcp_server").unwrap_or_default();
    let namespace = normalize_tool_name(&format!("mcp__{server}"));
    match name.strip_prefix(&namespace) {
        Some(tool) if !server.is_empty() => {
            qualified_tool_name(&namespace, tool.trim_start_matches("__"))
        }
        _ => name,
    }
}

/// Parses the attributes that identify the call in a `tool_decision` or `tool_result` record.
fn parse_call(attributes: &OtlpAttributes) -> SentCall {
    let name = parse_tool_name(attributes);
    let arguments = attributes.text("arguments");
    let input = arguments.as_deref().map(parse_tool_input);

    SentCall {
        id: attributes.text("call_id"),
        tool: parse_tool_use(&name, &input.unwrap_or_default()),
        name_as_sent: attributes.text("tool_name"),
        command_forms: command_forms_from_arguments(arguments),
        ..SentCall::default()
    }
}

fn parse_decision_record(attributes: &OtlpAttributes) -> SentCall {
    let source = attributes.text("source");
    let by_user = source.as_deref() == Some("User");
    let decision = attributes.text("decision").map(|value| SentDecision {
        value,
        source,
        by_user,
    });
    SentCall {
        decision,
        ..parse_call(attributes)
    }
}

/// Parses a `tool_result` record. When Codex's policy forbids a command, Codex sends no
/// `tool_decision` record, only a result that says so. Such a result is returned as a denial.
fn parse_result_record(attributes: &OtlpAttributes) -> SentCall {
    let call = parse_call(attributes);
    let output = attributes.text("output");
    let result = parse_call_result(output.as_deref().unwrap_or_default());
    if result.outcome == CallOutcome::Denied {
        return SentCall {
            decision: Some(SentDecision::without_source("denied")),
            output,
            ..call
        };
    }

    // A command that exited non-zero has failed, whatever `success` says.
    let failed = attributes
        .text("success")
        .map(|success| success == "false" || result.outcome == CallOutcome::Failed);
    SentCall {
        failed,
        duration_ms: attributes.number("duration_ms"),
        exit_code: result.exit_code,
        output,
        ..call
    }
}
