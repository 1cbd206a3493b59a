//! Interprets the OpenTelemetry spans and metrics that Copilot CLI sends.

use super::shell_result::find_exit_code;
use crate::agent::parse_helpers::{
    command_forms_from_arguments, gen_ai_usage, interpret_by_otel_conventions, non_empty_text,
    parse_json_attribute,
};
use crate::format::record::json::array_items;
use crate::format::record::otlp::{OtlpAttributes, OtlpEntry, OtlpSignal};
use crate::format::record::sent::{InterpretedEntry, SentCall};
use crate::format::record::{ReportedEventKind, ToolKind};
use crate::format::scenario::agent_file::AgentTools;

/// The attribute that holds a tool call's input, as JSON text.
const ARGUMENTS_ATTRIBUTE: &str = "gen_ai.tool.call.arguments";

/// The event that a span lists for each hook that runs.
const HOOK_START_EVENT: &str = "github.copilot.hook.start";

/// Works out what a span or a metric reports.
pub fn interpret_entry(tools: &AgentTools, entry: &OtlpEntry) -> InterpretedEntry {
    let attributes = &entry.attributes;
    // Copilot CLI's span names do not start with the agent's name, so no prefix is removed.
    let mut generic = interpret_by_otel_conventions(entry, "");
    generic.agent_version = attributes.text("service.version");
    let span_events = &entry.envelope.span_events;
    generic.ran_user_hook = span_events.iter().any(|name| name == HOOK_START_EVENT);
    if let Some(operation) = attributes.text("gen_ai.operation.name") {
        generic.name = operation;
    }

    // Beacon documents that it drops Copilot CLI's metrics, as noise.
    if entry.envelope.signal == OtlpSignal::Metrics {
        return generic.into_agent_internal();
    }

    match generic.name.as_str() {
        "execute_tool" => generic
            .with_kind(ReportedEventKind::Result)
            .with_call(parse_call(tools, attributes)),
        // Copilot CLI sends no span for a prompt. So the first request to the model that carries
        // the prompt, which is marked as initiated by the user, counts as its report.
        "chat" if is_initiated_by_user(attributes) => generic
            .into_prompt(latest_user_message(attributes))
            .with_usage(gen_ai_usage(attributes)),
        "chat" => generic
            .with_kind(ReportedEventKind::Request)
            .with_usage(gen_ai_usage(attributes)),
        _ => generic,
    }
}

fn is_initiated_by_user(attributes: &OtlpAttributes) -> bool {
    match attributes.text("github.copilot.initiator") {
        Some(initiator) => initiator == "user",
        // Older versions only number the requests that follow each prompt.
        None => attributes.text("github.copilot.turn_id").as_deref() == Some("0"),
    }
}

/// Returns the text of the last user message in a request to the model, if the span includes it.
fn latest_user_message(attributes: &OtlpAttributes) -> Option<String> {
    let messages = parse_json_attribute(attributes, "gen_ai.input.messages");
    let message = array_items(&messages)
        .iter()
        .rfind(|message| message["role"] == "user")?;
    non_empty_text(&message["parts"][0]["content"])
}

/// Parses the attributes of an `execute_tool` span.
fn parse_call(tools: &AgentTools, attributes: &OtlpAttributes) -> SentCall {
    let tool_name = attributes.text("gen_ai.tool.name").unwrap_or_default();
    let input = parse_json_attribute(attributes, ARGUMENTS_ATTRIBUTE);
    let tool = tools.describe_call(&tool_name, &input);
    let error_type = attributes.text("error.type");
    let exit_code = attributes
        .number("process.exit.code")
        .map(|code| code as i64)
        .or_else(|| {
            let result = attributes.text("gen_ai.tool.call.result")?;
            find_exit_code(&result).filter(|_| tool.kind == ToolKind::Shell)
        });

    SentCall {
        id: attributes.text("gen_ai.tool.call.id"),
        tool,
        command_forms: command_forms_from_arguments(attributes.text(ARGUMENTS_ATTRIBUTE)),
        failed: Some(error_type.is_some() || exit_code.is_some_and(|code| code != 0)),
        error_type,
        exit_code,
        ..SentCall::default()
    }
}
