//! Codex's OpenTelemetry records.

use super::tools::{self, full_name, input_of, tool_use};
use crate::agent::reading::by_convention;
use crate::format::record::otlp::{Attributes, Entry, Signal};
use crate::format::record::sent::{ARGUMENTS, Decision, Detail, Meaning, SentCall};
use crate::format::record::{Fate, Kind, Measure};

pub const TOKEN_METRIC: &str = "codex.turn.token_usage";

pub fn read(entry: &Entry) -> Meaning {
    let (plain, attributes) = (by_convention(entry, "codex."), &entry.attributes);
    let (kind, detail) = match (entry.envelope.signal, plain.name.as_str()) {
        (Signal::Logs, "conversation_starts") => (Kind::Start, Detail::None),
        (Signal::Logs, "user_prompt") => (
            Kind::Prompt,
            Detail::Prompt(
                attributes
                    .text("prompt")
                    .filter(|text| text != "[REDACTED]"),
            ),
        ),
        (Signal::Logs, "tool_decision") => {
            (Kind::Decision, Detail::Call(Box::new(decision(attributes))))
        }
        (Signal::Logs, "tool_result") => {
            let call = result(attributes);
            (
                if call.decision.is_some() {
                    Kind::Decision
                } else {
                    Kind::Result
                },
                Detail::Call(Box::new(call)),
            )
        }
        (Signal::Metrics, _) if entry.message == TOKEN_METRIC => {
            let measure = attributes
                .text("token_type")
                .and_then(|name| Measure::of_token_type(&name));
            (Kind::Tokens, Detail::Amount(measure, 0.0))
        }
        // Beacon's documented choice: all else that Codex sends is noise.
        _ => {
            return Meaning {
                is_chatter: true,
                ..plain
            };
        }
    };
    Meaning {
        kind,
        detail,
        agent_version: attributes.text("service.version"),
        ..plain
    }
}

/// Codex counts cached tokens as input too. In Beacon's log the two are apart, so that a sum counts each once.
pub fn without_cached_input(mut entries: Vec<Entry>) -> Vec<Entry> {
    let counts = |entry: &Entry, kind: &str| {
        entry.message == TOKEN_METRIC
            && entry.attributes.text("token_type").as_deref() == Some(kind)
    };
    let amount = |entry: &Entry| Some((entry.time, entry.envelope.point()?.value));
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

fn call(attributes: &Attributes) -> SentCall {
    let text = |name| attributes.text(name).unwrap_or_default();
    let (name, arguments) = (
        full_name(&text("tool_namespace"), &text("tool_name")),
        attributes.text("arguments"),
    );
    SentCall {
        id: attributes.text("call_id"),
        tool: tool_use(
            &name,
            &arguments.as_deref().map(input_of).unwrap_or_default(),
        ),
        command_forms: arguments
            .map(|arguments| (ARGUMENTS, arguments))
            .into_iter()
            .collect(),
        ..SentCall::default()
    }
}

fn decision(attributes: &Attributes) -> SentCall {
    let source = attributes.text("source");
    let by_user = source.as_deref() == Some("User");
    SentCall {
        decision: attributes.text("decision").map(|word| Decision {
            word,
            source,
            by_user,
        }),
        ..call(attributes)
    }
}

/// A command that its policy forbids gets no decision, and a result that tells of the refusal.
fn result(attributes: &Attributes) -> SentCall {
    let (fate, exit_code) = tools::ending(&attributes.text("output").unwrap_or_default());
    if fate == Fate::Denied {
        return SentCall {
            decision: Some(Decision {
                word: "denied".to_owned(),
                source: None,
                by_user: false,
            }),
            ..call(attributes)
        };
    }
    SentCall {
        failed: attributes
            .text("success")
            .map(|success| success == "false" || fate == Fate::Failed),
        duration_ms: attributes.number("duration_ms"),
        exit_code,
        ..call(attributes)
    }
}
