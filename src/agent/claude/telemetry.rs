//! Interprets the OpenTelemetry log records and metrics that Claude Code sends. "Entry" is our word
//! for any one of them.

use serde_json::Value;

use super::hooks::hook_event_kind;
use super::tools::{GENERIC_MCP_TOOL_NAME, mcp_tool_name, parse_tool_use};
use crate::agent::parse_helpers::{event_timestamp, parse_json_attribute, token_count_detail};
use crate::format::record::agent_output::ToolCallStart;
use crate::format::record::call::McpToolName;
use crate::format::record::otlp::{OtlpAttributes, OtlpEntry, OtlpSignal};
use crate::format::record::sent::{
    EVENT_NAME_ATTRIBUTE, InterpretedEntry, SentCall, SentDecision, SentEntryDetail,
};
use crate::format::record::{ModelUsage, ReportedEventKind, UsageMeasure};

pub const TOKEN_METRIC: &str = "claude_code.token.usage";
pub const COST_METRIC: &str = "claude_code.cost.usage";

/// What Claude Code sends in place of a prompt when it is not allowed to log prompts.
const REDACTED_PROMPT: &str = "<REDACTED>";

/// Works out what a log record, a span or a metric reports.
pub fn interpret_entry(entry: &OtlpEntry) -> InterpretedEntry {
    let attributes = &entry.attributes;
    let generic = InterpretedEntry {
        session: attributes.text("session.id"),
        agent_version: attributes.text("service.version"),
        model: attributes.text("model"),
        time: event_timestamp(attributes),
        ..InterpretedEntry::new(ReportedEventKind::Activity, short_name(entry))
    };

    match (entry.envelope.signal, entry.message.as_str()) {
        (OtlpSignal::Logs, _) => interpret_log_record(generic, attributes),
        (OtlpSignal::Traces, _) => generic.with_kind(ReportedEventKind::Span),
        // The 0.0 is a placeholder. `SentRecord::add_entry` fills in the real amount.
        (OtlpSignal::Metrics, COST_METRIC) => generic
            .with_kind(ReportedEventKind::Cost)
            .with_detail(SentEntryDetail::UsageAmount(Some(UsageMeasure::Cost), 0.0)),
        (OtlpSignal::Metrics, TOKEN_METRIC) => generic
            .with_kind(ReportedEventKind::Tokens)
            .with_detail(token_count_detail(attributes, "type")),
        (OtlpSignal::Metrics, _) => generic.with_kind(ReportedEventKind::Metric),
    }
}

/// Returns an entry's name without Claude Code's prefix, such as `tool_result`.
fn short_name(entry: &OtlpEntry) -> String {
    if let Some(name) = entry.message.strip_prefix("claude_code.") {
        return name.to_owned();
    }
    let event_name = entry.attributes.text(EVENT_NAME_ATTRIBUTE);
    event_name.unwrap_or_else(|| entry.message.clone())
}

/// Refines the `generic` interpretation of a log record according to the record's name.
fn interpret_log_record(
    generic: InterpretedEntry,
    attributes: &OtlpAttributes,
) -> InterpretedEntry {
    match generic.name.as_str() {
        "user_prompt" => {
            let prompt = attributes.text("prompt");
            generic.into_prompt(prompt.filter(|text| text != REDACTED_PROMPT))
        }
        "tool_decision" => {
            let call = SentCall {
                decision: parse_decision(attributes),
                ..parse_call(attributes)
            };
            generic
                .with_kind(ReportedEventKind::Decision)
                .with_call(call)
        }
        "tool_result" => generic
            .with_kind(ReportedEventKind::Result)
            .with_call(parse_call(attributes)),
        "api_request" => generic
            .with_kind(ReportedEventKind::Request)
            .with_usage(parse_request_usage(attributes)),
        "api_error" | "internal_error" | "api_retries_exhausted" => {
            generic.with_kind(ReportedEventKind::Error)
        }
        "api_refusal" | "permission_mode_changed" => generic.with_kind(ReportedEventKind::Status),
        "mcp_server_connection" => generic.with_kind(ReportedEventKind::Connection),
        "hook_execution_start" => {
            generic.with_detail(parse_hook_start(attributes).unwrap_or_default())
        }
        _ => generic,
    }
}

fn parse_request_usage(attributes: &OtlpAttributes) -> ModelUsage {
    ModelUsage::from_fn(|measure| {
        attributes.number(match measure {
            UsageMeasure::Input => "input_tokens",
            UsageMeasure::Output => "output_tokens",
            UsageMeasure::CacheRead => "cache_read_tokens",
            UsageMeasure::CacheCreation => "cache_creation_tokens",
            UsageMeasure::Cost => "cost_usd",
        })
    })
}

/// Parses what a `tool_decision` or `tool_result` record says about its call, except the decision.
fn parse_call(attributes: &OtlpAttributes) -> SentCall {
    let parameters = parse_json_attribute(attributes, "tool_parameters");
    let input = parse_json_attribute(attributes, "tool_input");
    let command_forms = find_command_forms(&parameters, &input);

    let mut tool = parse_tool_use(&attributes.text("tool_name").unwrap_or_default(), &input);
    tool.command = command_forms.first().map(|(_, command)| command.clone());
    // `tool_input` truncates long values, so it cannot be trusted for the text that was written.
    tool.written_text = None;
    if let Some(server) = parameters["mcp_server_name"].as_str()
        && let Some(tool_name) = parameters["mcp_tool_name"].as_str()
    {
        tool.mcp = Some(McpToolName {
            server: server.to_owned(),
            tool: tool_name.to_owned(),
        });
    }

    SentCall {
        id: attributes.text("tool_use_id"),
        tool,
        name_as_sent: None,
        command_forms,
        decision: None,
        failed: attributes.text("success").map(|success| success == "false"),
        error_type: attributes.text("error_type"),
        duration_ms: attributes.number("duration_ms"),
        exit_code: None,
        output: None,
    }
}

/// Returns each copy of a shell command in a log record, as a pair of the attribute's name and the
/// command. The most complete copy comes first.
fn find_command_forms(parameters: &Value, input: &Value) -> Vec<(&'static str, String)> {
    // `tool_input` truncates a long command, and `bash_command` is only its first word.
    let candidates = [
        ("tool_parameters.full_command", &parameters["full_command"]),
        ("tool_input.command", &input["command"]),
        ("tool_parameters.bash_command", &parameters["bash_command"]),
    ];

    let mut forms = Vec::new();
    for (attribute, value) in candidates {
        if let Some(command) = value.as_str() {
            forms.push((attribute, command.to_owned()));
        }
    }
    forms
}

fn parse_decision(attributes: &OtlpAttributes) -> Option<SentDecision> {
    let value = attributes.text("decision")?;
    let source = attributes.text("source");
    let by_user = source
        .as_ref()
        .is_some_and(|source| source.starts_with("user_"));
    Some(SentDecision {
        value,
        source,
        by_user,
    })
}

/// Parses the record that Claude Code sends when it runs the hooks for an event. Returns `None` for
/// an event that we do not know.
fn parse_hook_start(attributes: &OtlpAttributes) -> Option<SentEntryDetail> {
    let kind = hook_event_kind(&attributes.text("hook_event")?)?;
    // The name of a hook for a tool call looks like `PreToolUse:Bash`.
    let hook_name = attributes.text("hook_name").unwrap_or_default();
    let tool_name = hook_name.split_once(':').map(|(_, tool)| tool.to_owned());
    Some(SentEntryDetail::HookRun(kind, tool_name))
}

/// Reconstructs the tool call that a record reports. An MCP tool gets its real name back, and the
/// turn is left unknown. Returns `None` if the record does not hold the call's input.
pub fn reconstruct_call(entry: &OtlpEntry) -> Option<ToolCallStart> {
    let input = parse_json_attribute(&entry.attributes, "tool_input");
    if !input.is_object() {
        return None;
    }

    let SentCall { id, mut tool, .. } = parse_call(&entry.attributes);
    if tool.name == GENERIC_MCP_TOOL_NAME
        && let Some(mcp) = &tool.mcp
    {
        tool.name = mcp_tool_name(&mcp.server, &mcp.tool);
    }
    Some(ToolCallStart {
        id: id.unwrap_or_default(),
        turn_id: String::new(),
        tool,
        input,
    })
}
