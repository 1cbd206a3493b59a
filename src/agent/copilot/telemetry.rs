//! Copilot CLI's OpenTelemetry spans.

use super::tools::parse_tool_use;
use crate::agent::parse_helpers::{
    gen_ai_usage, interpret_by_otel_conventions, non_empty_text, parse_json_attribute,
};
use crate::format::record::ReportedEventKind;
use crate::format::record::json::array_items;
use crate::format::record::otlp::{OtlpAttributes, OtlpEntry, OtlpSignal};
use crate::format::record::sent::{
    CALL_ARGUMENTS_LABEL, InterpretedEntry, SentCall, SentEntryDetail,
};

const INPUT: &str = "gen_ai.tool.call.arguments";

pub fn interpret_entry(entry: &OtlpEntry) -> InterpretedEntry {
    let attributes = &entry.attributes;
    let mut meaning = InterpretedEntry {
        agent_version: attributes.text("service.version"),
        ..interpret_by_otel_conventions(entry, "")
    };
    meaning.name = attributes
        .text("gen_ai.operation.name")
        .unwrap_or(meaning.name);
    let is_users = attributes.text("github.copilot.initiator").as_deref() == Some("user");
    match (entry.envelope.signal, meaning.name.as_str()) {
        // Beacon's documented choice: its metrics are noise.
        (OtlpSignal::Metrics, _) => InterpretedEntry {
            is_agent_internal: true,
            ..meaning
        },
        (_, "execute_tool") => InterpretedEntry {
            kind: ReportedEventKind::Result,
            detail: SentEntryDetail::Call(Box::new(call(attributes))),
            ..meaning
        },
        // It has no record of a prompt but the request that first carries it.
        (_, "chat") if is_users => InterpretedEntry {
            kind: ReportedEventKind::Prompt,
            detail: SentEntryDetail::Prompt(prompt(attributes)),
            usage: gen_ai_usage(attributes),
            ..meaning
        },
        (_, "chat") => InterpretedEntry {
            kind: ReportedEventKind::Request,
            usage: gen_ai_usage(attributes),
            ..meaning
        },
        _ => meaning,
    }
}

fn prompt(attributes: &OtlpAttributes) -> Option<String> {
    let messages = parse_json_attribute(attributes, "gen_ai.input.messages");
    non_empty_text(
        &array_items(&messages)
            .iter()
            .rfind(|message| message["role"] == "user")?["parts"][0]["content"],
    )
}

fn call(attributes: &OtlpAttributes) -> SentCall {
    let (exit_code, error_type) = (
        attributes
            .number("process.exit.code")
            .map(|code| code as i64),
        attributes.text("error.type"),
    );
    SentCall {
        id: attributes.text("gen_ai.tool.call.id"),
        tool: parse_tool_use(
            &attributes.text("gen_ai.tool.name").unwrap_or_default(),
            &parse_json_attribute(attributes, INPUT),
        ),
        command_forms: attributes
            .text(INPUT)
            .map(|arguments| (CALL_ARGUMENTS_LABEL, arguments))
            .into_iter()
            .collect(),
        failed: Some(error_type.is_some() || exit_code.is_some_and(|code| code != 0)),
        error_type,
        exit_code,
        ..SentCall::default()
    }
}
