//! Gemini CLI's OpenTelemetry records. It tells of each call and each request several times, in logs and in spans.

use serde_json::Value;

use super::tools::{DENIED, tool_use};
use crate::agent::reading::{by_convention, embedded, standard_usage};
use crate::record::otlp::{Attributes, Entry, Signal};
use crate::record::sent::{ARGUMENTS, Decision, Detail, Meaning, SentCall};
use crate::record::{Kind, Measure};

pub const TOKEN_METRIC: &str = "gemini_cli.token.usage";
/// Counts the same tokens again.
pub const STANDARD_TOKEN_METRIC: &str = "gen_ai.client.token.usage";

pub fn read(entry: &Entry) -> Meaning {
    let (plain, attributes) = (by_convention(entry, "gemini_cli."), &entry.attributes);
    let of_call = |call| Detail::Call(Box::new(call));
    let (kind, detail) = match (entry.envelope.signal, plain.name.as_str()) {
        (Signal::Logs, "user_prompt") => (Kind::Prompt, Detail::Prompt(attributes.text("prompt"))),
        (Signal::Logs, "tool_call") if attributes.text("error_type").as_deref() == Some(DENIED) => {
            let decision = Decision { word: "denied".to_owned(), source: None, by_user: false };
            (Kind::Decision, of_call(SentCall { decision: Some(decision), ..call(attributes) }))
        }
        (Signal::Logs, "tool_call") => (Kind::Result, of_call(result(attributes))),
        (Signal::Logs, "file_operation") => {
            let tool = tool_use(&attributes.text("tool_name").unwrap_or_default(), &Value::Null);
            (Kind::Repeat, of_call(SentCall { tool, ..SentCall::default() }))
        }
        (Signal::Logs, "api_error") => (Kind::Error, Detail::None),
        (Signal::Traces, "tool_call") => (Kind::Repeat, of_call(call_of_span(attributes))),
        (Signal::Traces, "llm_call") => {
            return Meaning { kind: Kind::Request, usage: standard_usage(attributes), ..plain };
        }
        (Signal::Metrics, _) if entry.message == TOKEN_METRIC => {
            let measure = attributes.text("type").and_then(|name| Measure::of_token_type(&name));
            (Kind::Tokens, Detail::Amount(measure, 0.0))
        }
        (Signal::Metrics, STANDARD_TOKEN_METRIC) => (Kind::Repeat, Detail::None),
        _ => return plain,
    };
    Meaning { kind, detail, ..plain }
}

/// Its log records name no call by an id.
fn call(attributes: &Attributes) -> SentCall {
    SentCall {
        tool: tool_use(&attributes.text("function_name").unwrap_or_default(), &embedded(attributes, "function_args")),
        command_forms: attributes.text("function_args").map(|arguments| (ARGUMENTS, arguments)).into_iter().collect(),
        ..SentCall::default()
    }
}

fn result(attributes: &Attributes) -> SentCall {
    let exit_code = embedded(attributes, "metadata")["exitCode"].as_i64();
    SentCall {
        decision: attributes.text("decision").map(|word| Decision { word, source: None, by_user: false }),
        failed: attributes.text("success").map(|success| success == "false" || exit_code.is_some_and(|code| code != 0)),
        error_type: attributes.text("error_type"),
        duration_ms: attributes.number("duration_ms"),
        exit_code,
        ..call(attributes)
    }
}

fn call_of_span(attributes: &Attributes) -> SentCall {
    let request = embedded(attributes, "gen_ai.input.messages");
    SentCall {
        id: attributes.text("gen_ai.tool.call_id"),
        tool: tool_use(&attributes.text("gen_ai.tool.name").unwrap_or_default(), &request["args"]),
        ..SentCall::default()
    }
}
