//! Gemini CLI's OpenTelemetry records. It tells of each call and each request several times, in logs and in spans.

use serde_json::Value;

use super::tools::{POLICY_DENIED_ERROR, parse_tool_use};
use crate::agent::parse_helpers::{
    gen_ai_usage, interpret_by_otel_conventions, parse_json_attribute,
};
use crate::format::record::json::parse_lenient_json;
use crate::format::record::otlp::{OtlpAttributes, OtlpEntry, OtlpSignal};
use crate::format::record::sent::{
    CALL_ARGUMENTS_LABEL, InterpretedEntry, SentCall, SentDecision, SentEntryDetail,
};
use crate::format::record::{ReportedEventKind, UsageMeasure};

pub const TOKEN_METRIC: &str = "gemini_cli.token.usage";
/// Counts the same tokens again.
pub const STANDARD_TOKEN_METRIC: &str = "gen_ai.client.token.usage";
/// Ends an attribute of a span that is over 10,000 characters.
const CUT_MARK: &str = "...[TRUNCATED: original length ";

pub fn interpret_entry(entry: &OtlpEntry) -> InterpretedEntry {
    let (plain, attributes) = (
        interpret_by_otel_conventions(entry, "gemini_cli."),
        &entry.attributes,
    );
    let of_call = |call| SentEntryDetail::Call(Box::new(call));
    let (kind, detail) = match (entry.envelope.signal, plain.name.as_str()) {
        (OtlpSignal::Logs, "user_prompt") => (
            ReportedEventKind::Prompt,
            SentEntryDetail::Prompt(attributes.text("prompt")),
        ),
        (OtlpSignal::Logs, "tool_call")
            if attributes.text("error_type").as_deref() == Some(POLICY_DENIED_ERROR) =>
        {
            let decision = SentDecision {
                value: "denied".to_owned(),
                source: None,
                by_user: false,
            };
            (
                ReportedEventKind::Decision,
                of_call(SentCall {
                    decision: Some(decision),
                    ..call(attributes)
                }),
            )
        }
        (OtlpSignal::Logs, "tool_call") => (ReportedEventKind::Result, of_call(result(attributes))),
        (OtlpSignal::Logs, "file_operation") => {
            let tool = parse_tool_use(
                &attributes.text("tool_name").unwrap_or_default(),
                &Value::Null,
            );
            (
                ReportedEventKind::Repeat,
                of_call(SentCall {
                    tool,
                    ..SentCall::default()
                }),
            )
        }
        (OtlpSignal::Logs, "api_error") => (ReportedEventKind::Error, SentEntryDetail::None),
        (OtlpSignal::Traces, "tool_call") => {
            (ReportedEventKind::Repeat, of_call(call_of_span(attributes)))
        }
        (OtlpSignal::Traces, "llm_call") => {
            return InterpretedEntry {
                kind: ReportedEventKind::Request,
                usage: gen_ai_usage(attributes),
                ..plain
            };
        }
        (OtlpSignal::Metrics, _) if entry.message == TOKEN_METRIC => {
            let measure = attributes
                .text("type")
                .and_then(|name| UsageMeasure::from_token_type(&name));
            (
                ReportedEventKind::Tokens,
                SentEntryDetail::UsageAmount(measure, 0.0),
            )
        }
        (OtlpSignal::Metrics, STANDARD_TOKEN_METRIC) => {
            (ReportedEventKind::Repeat, SentEntryDetail::None)
        }
        _ => return plain,
    };
    InterpretedEntry {
        kind,
        detail,
        ..plain
    }
}

/// Its log records name no call by an id.
fn call(attributes: &OtlpAttributes) -> SentCall {
    SentCall {
        tool: parse_tool_use(
            &attributes.text("function_name").unwrap_or_default(),
            &parse_json_attribute(attributes, "function_args"),
        ),
        command_forms: attributes
            .text("function_args")
            .map(|arguments| (CALL_ARGUMENTS_LABEL, arguments))
            .into_iter()
            .collect(),
        ..SentCall::default()
    }
}

fn result(attributes: &OtlpAttributes) -> SentCall {
    let exit_code = parse_json_attribute(attributes, "metadata")["exitCode"].as_i64();
    SentCall {
        decision: attributes.text("decision").map(|word| SentDecision {
            value: word,
            source: None,
            by_user: false,
        }),
        failed: attributes
            .text("success")
            .map(|success| success == "false" || exit_code.is_some_and(|code| code != 0)),
        error_type: attributes.text("error_type"),
        duration_ms: attributes.number("duration_ms"),
        exit_code,
        ..call(attributes)
    }
}

fn call_of_span(attributes: &OtlpAttributes) -> SentCall {
    let arguments = attributes
        .text("gen_ai.input.messages")
        .and_then(|request| arguments_in(&request));
    SentCall {
        id: attributes.text("gen_ai.tool.call_id"),
        tool: parse_tool_use(
            &attributes.text("gen_ai.tool.name").unwrap_or_default(),
            &arguments.unwrap_or_default(),
        ),
        ..SentCall::default()
    }
}

/// The arguments in a request's JSON, or as much of them as a cut has left.
fn arguments_in(request: &str) -> Option<Value> {
    /// The length of `\u0000`, in which the cut may fall.
    const LONGEST_ESCAPE: usize = 6;
    let Some((kept, _)) = request
        .rsplit_once(CUT_MARK)
        .filter(|_| request.ends_with(']'))
    else {
        return Some(parse_lenient_json(request).ok()?["args"].take());
    };
    let (_, rest) = kept.split_once(r#""args":"#)?;
    let whole = serde_json::Deserializer::from_str(rest)
        .into_iter()
        .next()?
        .ok();
    let closed_at =
        |(end, _): (usize, char)| parse_lenient_json(&format!(r#"{}"}}"#, &rest[..end])).ok();
    whole.or_else(|| {
        rest.char_indices()
            .rev()
            .take(LONGEST_ESCAPE)
            .find_map(closed_at)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_that_was_cut_keeps_the_start_of_its_command() {
        let command = "true 'one\u{1}\"é two'";
        let request = json!({ "args": { "command": command }, "description": command }).to_string();
        assert_eq!(arguments_in(&request), Some(json!({ "command": command })));
        for (end, _) in request.char_indices().skip(request.find("one").unwrap()) {
            let arguments = arguments_in(&format!("{}{CUT_MARK}20355]", &request[..end])).unwrap();
            let kept = arguments["command"].as_str().unwrap();
            assert!(
                kept.starts_with("true") && command.starts_with(kept),
                "{kept}"
            );
        }
    }
}
