//! Gemini CLI's OpenTelemetry records. It tells of each call and each request several times, in logs and in spans.

use serde_json::Value;

use super::tools::{DENIED, tool_use};
use crate::agent::reading::{by_convention, embedded, standard_usage};
use crate::format::record::json::parse_value;
use crate::format::record::otlp::{Attributes, Entry, Signal};
use crate::format::record::sent::{ARGUMENTS, Decision, Detail, Meaning, SentCall};
use crate::format::record::{Kind, Measure};

pub const TOKEN_METRIC: &str = "gemini_cli.token.usage";
/// Counts the same tokens again.
pub const STANDARD_TOKEN_METRIC: &str = "gen_ai.client.token.usage";
/// Ends an attribute of a span that is over 10,000 characters.
const CUT_MARK: &str = "...[TRUNCATED: original length ";

pub fn read(entry: &Entry) -> Meaning {
    let (plain, attributes) = (by_convention(entry, "gemini_cli."), &entry.attributes);
    let of_call = |call| Detail::Call(Box::new(call));
    let (kind, detail) = match (entry.envelope.signal, plain.name.as_str()) {
        (Signal::Logs, "user_prompt") => (Kind::Prompt, Detail::Prompt(attributes.text("prompt"))),
        (Signal::Logs, "tool_call") if attributes.text("error_type").as_deref() == Some(DENIED) => {
            let decision = Decision {
                word: "denied".to_owned(),
                source: None,
                by_user: false,
            };
            (
                Kind::Decision,
                of_call(SentCall {
                    decision: Some(decision),
                    ..call(attributes)
                }),
            )
        }
        (Signal::Logs, "tool_call") => (Kind::Result, of_call(result(attributes))),
        (Signal::Logs, "file_operation") => {
            let tool = tool_use(
                &attributes.text("tool_name").unwrap_or_default(),
                &Value::Null,
            );
            (
                Kind::Repeat,
                of_call(SentCall {
                    tool,
                    ..SentCall::default()
                }),
            )
        }
        (Signal::Logs, "api_error") => (Kind::Error, Detail::None),
        (Signal::Traces, "tool_call") => (Kind::Repeat, of_call(call_of_span(attributes))),
        (Signal::Traces, "llm_call") => {
            return Meaning {
                kind: Kind::Request,
                usage: standard_usage(attributes),
                ..plain
            };
        }
        (Signal::Metrics, _) if entry.message == TOKEN_METRIC => {
            let measure = attributes
                .text("type")
                .and_then(|name| Measure::of_token_type(&name));
            (Kind::Tokens, Detail::Amount(measure, 0.0))
        }
        (Signal::Metrics, STANDARD_TOKEN_METRIC) => (Kind::Repeat, Detail::None),
        _ => return plain,
    };
    Meaning {
        kind,
        detail,
        ..plain
    }
}

/// Its log records name no call by an id.
fn call(attributes: &Attributes) -> SentCall {
    SentCall {
        tool: tool_use(
            &attributes.text("function_name").unwrap_or_default(),
            &embedded(attributes, "function_args"),
        ),
        command_forms: attributes
            .text("function_args")
            .map(|arguments| (ARGUMENTS, arguments))
            .into_iter()
            .collect(),
        ..SentCall::default()
    }
}

fn result(attributes: &Attributes) -> SentCall {
    let exit_code = embedded(attributes, "metadata")["exitCode"].as_i64();
    SentCall {
        decision: attributes.text("decision").map(|word| Decision {
            word,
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

fn call_of_span(attributes: &Attributes) -> SentCall {
    let arguments = attributes
        .text("gen_ai.input.messages")
        .and_then(|request| arguments_in(&request));
    SentCall {
        id: attributes.text("gen_ai.tool.call_id"),
        tool: tool_use(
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
        return Some(parse_value(request).ok()?["args"].take());
    };
    let (_, rest) = kept.split_once(r#""args":"#)?;
    let whole = serde_json::Deserializer::from_str(rest)
        .into_iter()
        .next()?
        .ok();
    let closed_at = |(end, _): (usize, char)| parse_value(&format!(r#"{}"}}"#, &rest[..end])).ok();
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
