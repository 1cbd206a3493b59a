//! Interprets the OpenTelemetry data that Gemini CLI sends.
//!
//! Gemini CLI reports each tool call and each request several times, in log records and in spans.
//! The main report of a call is its `tool_call` log record, and that of a request is its `llm_call`
//! span. Other reports of a call, and a second metric of the same tokens, are marked as repeats.

use serde_json::Value;

use super::tools::{POLICY_DENIED_ERROR, parse_tool_use};
use crate::agent::parse_helpers::{
    command_forms_from_arguments, gen_ai_usage, interpret_by_otel_conventions,
    parse_json_attribute, token_count_detail,
};
use crate::format::record::json::parse_lenient_json;
use crate::format::record::otlp::{OtlpAttributes, OtlpEntry, OtlpSignal};
use crate::format::record::sent::{InterpretedEntry, SentCall, SentDecision};
use crate::format::record::{ModelUsage, ReportedEventKind, UsageMeasure};
use crate::format::scenario::agent_file::AgentTools;

pub const TOKEN_METRIC: &str = "gemini_cli.token.usage";
/// OpenTelemetry's standard token metric, which counts the same tokens as [`TOKEN_METRIC`].
pub const STANDARD_TOKEN_METRIC: &str = "gen_ai.client.token.usage";

/// Gemini CLI truncates a span's attribute that has over 10,000 characters. It then appends this
/// marker and the length, as in `...[TRUNCATED: original length 20355]`.
const TRUNCATION_MARKER: &str = "...[TRUNCATED: original length ";

/// The length of the longest escape in a JSON string, such as `\u0000`.
const MAX_JSON_ESCAPE_CHARS: usize = 6;

/// Works out what a log record, a span or a metric reports.
pub fn interpret_entry(tools: &AgentTools, entry: &OtlpEntry) -> InterpretedEntry {
    let attributes = &entry.attributes;
    let generic = interpret_by_otel_conventions(entry, "gemini_cli.");

    match (entry.envelope.signal, generic.name.as_str()) {
        (OtlpSignal::Logs, "user_prompt") => generic.into_prompt(attributes.text("prompt")),
        // A forbidden call never ran, so its record reports a decision and not a result.
        (OtlpSignal::Logs, "tool_call") if is_denied_by_policy(attributes) => generic
            .with_kind(ReportedEventKind::Decision)
            .with_call(parse_denied_call(tools, attributes)),
        (OtlpSignal::Logs, "tool_call") => generic
            .with_kind(ReportedEventKind::Result)
            .with_call(parse_finished_call(tools, attributes)),
        (OtlpSignal::Logs, "file_operation") => generic
            .with_kind(ReportedEventKind::Repeat)
            .with_call(parse_file_operation(tools, attributes)),
        // This restates the usage of the `llm_call` span, and adds the cached tokens.
        (OtlpSignal::Logs, "api_response") => generic.with_usage(parse_response_usage(attributes)),
        (OtlpSignal::Logs, "api_error") => generic.with_kind(ReportedEventKind::Error),

        (OtlpSignal::Traces, "tool_call") => generic
            .with_kind(ReportedEventKind::Repeat)
            .with_call(parse_call_span(tools, attributes)),
        (OtlpSignal::Traces, "llm_call") => generic
            .with_kind(ReportedEventKind::Request)
            .with_usage(gen_ai_usage(attributes)),

        (OtlpSignal::Metrics, _) if entry.message == TOKEN_METRIC => generic
            .with_kind(ReportedEventKind::Tokens)
            .with_detail(token_count_detail(attributes, "type")),
        (OtlpSignal::Metrics, STANDARD_TOKEN_METRIC) => {
            generic.with_kind(ReportedEventKind::Repeat)
        }
        _ => generic,
    }
}

/// Parses the token counts in an `api_response` log record. Gemini CLI counts the results of tools
/// apart from the other input, and thoughts apart from the other output, so each is added.
fn parse_response_usage(attributes: &OtlpAttributes) -> ModelUsage {
    let sum = |main_name, extra_name| {
        let extra = attributes.number(extra_name).unwrap_or_default();
        Some(attributes.number(main_name)? + extra)
    };
    ModelUsage::from_fn(|measure| match measure {
        UsageMeasure::Input => sum("input_token_count", "tool_token_count"),
        UsageMeasure::Output => sum("output_token_count", "thoughts_token_count"),
        UsageMeasure::CacheRead => attributes.number("cached_content_token_count"),
        UsageMeasure::CacheCreation | UsageMeasure::Cost => None,
    })
}

fn is_denied_by_policy(attributes: &OtlpAttributes) -> bool {
    attributes.text("error_type").as_deref() == Some(POLICY_DENIED_ERROR)
}

/// Parses the tool and the arguments in a `tool_call` log record. These records have no call id.
fn parse_call_record(tools: &AgentTools, attributes: &OtlpAttributes) -> SentCall {
    let tool_name = attributes.text("function_name").unwrap_or_default();
    let input = parse_json_attribute(attributes, "function_args");
    SentCall {
        tool: parse_tool_use(tools, &tool_name, &input),
        command_forms: command_forms_from_arguments(attributes.text("function_args")),
        ..SentCall::default()
    }
}

fn parse_denied_call(tools: &AgentTools, attributes: &OtlpAttributes) -> SentCall {
    SentCall {
        decision: Some(SentDecision::without_source("denied")),
        ..parse_call_record(tools, attributes)
    }
}

fn parse_finished_call(tools: &AgentTools, attributes: &OtlpAttributes) -> SentCall {
    let exit_code = parse_json_attribute(attributes, "metadata")["exitCode"].as_i64();
    let failed = attributes
        .text("success")
        .map(|success| success == "false" || exit_code.is_some_and(|code| code != 0));

    SentCall {
        decision: attributes
            .text("decision")
            .map(SentDecision::without_source),
        failed,
        error_type: attributes.text("error_type"),
        duration_ms: attributes.number("duration_ms"),
        exit_code,
        ..parse_call_record(tools, attributes)
    }
}

/// Parses a `file_operation` log record, which names the tool but has none of its arguments.
fn parse_file_operation(tools: &AgentTools, attributes: &OtlpAttributes) -> SentCall {
    let tool_name = attributes.text("tool_name").unwrap_or_default();
    SentCall {
        tool: parse_tool_use(tools, &tool_name, &Value::Null),
        ..SentCall::default()
    }
}

/// Parses the attributes of a `tool_call` span.
fn parse_call_span(tools: &AgentTools, attributes: &OtlpAttributes) -> SentCall {
    let tool_name = attributes.text("gen_ai.tool.name").unwrap_or_default();
    let arguments = attributes
        .text("gen_ai.input.messages")
        .and_then(|request| extract_arguments(&request));
    SentCall {
        id: attributes.text("gen_ai.tool.call_id"),
        tool: parse_tool_use(tools, &tool_name, &arguments.unwrap_or_default()),
        ..SentCall::default()
    }
}

/// Returns the `args` in the JSON text of a tool request. If the text was truncated, returns as
/// much of them as can be recovered.
fn extract_arguments(request: &str) -> Option<Value> {
    if request.ends_with(']')
        && let Some((truncated_request, _)) = request.rsplit_once(TRUNCATION_MARKER)
    {
        return recover_arguments(truncated_request);
    }

    let mut request = parse_lenient_json(request).ok()?;
    Some(request["args"].take())
}

/// Recovers the `args` from the start of a tool request's JSON text.
fn recover_arguments(truncated_request: &str) -> Option<Value> {
    let (_, arguments_onward) = truncated_request.split_once(r#""args":"#)?;

    // The text may have been cut only after the end of the arguments.
    let mut values = serde_json::Deserializer::from_str(arguments_onward).into_iter();
    if let Ok(arguments) = values.next()? {
        return Some(arguments);
    }

    // Otherwise assume that the cut fell inside a string, and close that string and the object. The
    // cut may have split an escape, so drop one more character for each attempt.
    let last_characters = arguments_onward.char_indices().rev();
    for (end, _) in last_characters.take(MAX_JSON_ESCAPE_CHARS) {
        let closed_text = format!(r#"{}"}}"#, &arguments_onward[..end]);
        if let Ok(arguments) = parse_lenient_json(&closed_text) {
            return Some(arguments);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_start_of_a_command_is_recovered_wherever_its_request_is_truncated() {
        let command = "true 'one\u{1}\"é two'";
        let request = json!({ "args": { "command": command }, "description": command }).to_string();
        assert_eq!(
            extract_arguments(&request),
            Some(json!({ "command": command }))
        );

        for (end, _) in request.char_indices().skip(request.find("one").unwrap()) {
            let truncated = format!("{}{TRUNCATION_MARKER}20355]", &request[..end]);
            let arguments = extract_arguments(&truncated).unwrap();
            let recovered = arguments["command"].as_str().unwrap();
            assert!(recovered.starts_with("true"), "{recovered}");
            assert!(command.starts_with(recovered), "{recovered}");
        }
    }
}
