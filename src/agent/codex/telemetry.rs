//! Codex's OpenTelemetry records.

use super::tools::{self, parse_tool_input, parse_tool_use, qualified_tool_name};
use crate::agent::parse_helpers::interpret_by_otel_conventions;
use crate::format::record::otlp::{OtlpAttributes, OtlpEntry, OtlpSignal};
use crate::format::record::sent::{
    CALL_ARGUMENTS_LABEL, InterpretedEntry, SentCall, SentDecision, SentEntryDetail,
};
use crate::format::record::{CallOutcome, ReportedEventKind, UsageMeasure};

pub const TOKEN_METRIC: &str = "codex.turn.token_usage";

pub fn interpret_entry(entry: &OtlpEntry) -> InterpretedEntry {
    let (plain, attributes) = (
        interpret_by_otel_conventions(entry, "codex."),
        &entry.attributes,
    );
    let (kind, detail) = match (entry.envelope.signal, plain.name.as_str()) {
        (OtlpSignal::Logs, "conversation_starts") => {
            (ReportedEventKind::Start, SentEntryDetail::None)
        }
        (OtlpSignal::Logs, "user_prompt") => (
            ReportedEventKind::Prompt,
            SentEntryDetail::Prompt(
                attributes
                    .text("prompt")
                    .filter(|text| text != "[REDACTED]"),
            ),
        ),
        (OtlpSignal::Logs, "tool_decision") => (
            ReportedEventKind::Decision,
            SentEntryDetail::Call(Box::new(decision(attributes))),
        ),
        (OtlpSignal::Logs, "tool_result") => {
            let call = result(attributes);
            (
                if call.decision.is_some() {
                    ReportedEventKind::Decision
                } else {
                    ReportedEventKind::Result
                },
                SentEntryDetail::Call(Box::new(call)),
            )
        }
        (OtlpSignal::Metrics, _) if entry.message == TOKEN_METRIC => {
            let measure = attributes
                .text("token_type")
                .and_then(|name| UsageMeasure::from_token_type(&name));
            (
                ReportedEventKind::Tokens,
                SentEntryDetail::UsageAmount(measure, 0.0),
            )
        }
        // Beacon's documented choice: all else that Codex sends is noise.
        _ => {
            return InterpretedEntry {
                is_agent_internal: true,
                ..plain
            };
        }
    };
    InterpretedEntry {
        kind,
        detail,
        agent_version: attributes.text("service.version"),
        ..plain
    }
}

/// Codex counts cached tokens as input too. In Beacon's log the two are apart, so that a sum counts each once.
pub fn subtract_cached_input_tokens(mut entries: Vec<OtlpEntry>) -> Vec<OtlpEntry> {
    let counts = |entry: &OtlpEntry, kind: &str| {
        entry.message == TOKEN_METRIC
            && entry.attributes.text("token_type").as_deref() == Some(kind)
    };
    let amount = |entry: &OtlpEntry| Some((entry.time, entry.envelope.point()?.value));
    let cached: Vec<_> = entries
        .iter()
        .filter(|entry| counts(entry, "cached_input"))
        .filter_map(amount)
        .collect();
    for entry in entries.iter_mut().filter(|entry| counts(entry, "input")) {
        let included: f64 = cached
            .iter()
            .filter(|(time, _)| *time == entry.time)
            .map(|(_, tokens)| tokens)
            .sum();
        if let Some(point) = entry
            .envelope
            .metric
            .as_mut()
            .and_then(|metric| metric.point.as_mut())
        {
            point.value -= included;
        }
    }
    entries
}

fn call(attributes: &OtlpAttributes) -> SentCall {
    let text = |name| attributes.text(name).unwrap_or_default();
    let (name, arguments) = (
        qualified_tool_name(&text("tool_namespace"), &text("tool_name")),
        attributes.text("arguments"),
    );
    SentCall {
        id: attributes.text("call_id"),
        tool: parse_tool_use(
            &name,
            &arguments
                .as_deref()
                .map(parse_tool_input)
                .unwrap_or_default(),
        ),
        command_forms: arguments
            .map(|arguments| (CALL_ARGUMENTS_LABEL, arguments))
            .into_iter()
            .collect(),
        ..SentCall::default()
    }
}

fn decision(attributes: &OtlpAttributes) -> SentCall {
    let source = attributes.text("source");
    let by_user = source.as_deref() == Some("User");
    SentCall {
        decision: attributes.text("decision").map(|word| SentDecision {
            value: word,
            source,
            by_user,
        }),
        ..call(attributes)
    }
}

/// A command that its policy forbids gets no decision, and a result that tells of the refusal.
fn result(attributes: &OtlpAttributes) -> SentCall {
    let (fate, exit_code) =
        tools::parse_call_outcome(&attributes.text("output").unwrap_or_default());
    if fate == CallOutcome::Denied {
        return SentCall {
            decision: Some(SentDecision {
                value: "denied".to_owned(),
                source: None,
                by_user: false,
            }),
            ..call(attributes)
        };
    }
    SentCall {
        failed: attributes
            .text("success")
            .map(|success| success == "false" || fate == CallOutcome::Failed),
        duration_ms: attributes.number("duration_ms"),
        exit_code,
        ..call(attributes)
    }
}
