//! Claude Code's OpenTelemetry records.

use serde_json::Value;

use super::hooks;
use super::tools::{GENERIC_MCP_TOOL_NAME, parse_tool_use};
use crate::agent::parse_helpers::parse_json_attribute;
use crate::format::record::agent_output::ToolCallStart;
use crate::format::record::call::McpToolName;
use crate::format::record::otlp::{OtlpAttributes, OtlpEntry, OtlpSignal};
use crate::format::record::sent::{InterpretedEntry, SentCall, SentDecision, SentEntryDetail};
use crate::format::record::{ModelUsage, ReportedEventKind, UsageMeasure};

pub const TOKEN_METRIC: &str = "claude_code.token.usage";
pub const COST_METRIC: &str = "claude_code.cost.usage";

pub fn interpret_entry(entry: &OtlpEntry) -> InterpretedEntry {
    let attributes = &entry.attributes;
    let own_name = entry
        .message
        .strip_prefix("claude_code.")
        .map(str::to_owned);
    let name = own_name
        .or_else(|| attributes.text("event.name"))
        .unwrap_or_else(|| entry.message.clone());
    let (kind, detail) = match (entry.envelope.signal, entry.message.as_str()) {
        (OtlpSignal::Logs, _) => log_record(&name, attributes),
        (OtlpSignal::Traces, _) => (ReportedEventKind::Span, SentEntryDetail::None),
        (OtlpSignal::Metrics, COST_METRIC) => (
            ReportedEventKind::Cost,
            SentEntryDetail::UsageAmount(Some(UsageMeasure::Cost), 0.0),
        ),
        (OtlpSignal::Metrics, TOKEN_METRIC) => {
            let measure = attributes
                .text("type")
                .and_then(|name| UsageMeasure::from_token_type(&name));
            (
                ReportedEventKind::Tokens,
                SentEntryDetail::UsageAmount(measure, 0.0),
            )
        }
        (OtlpSignal::Metrics, _) => (ReportedEventKind::Metric, SentEntryDetail::None),
    };
    InterpretedEntry {
        kind,
        name,
        session: attributes.text("session.id"),
        agent_version: attributes.text("service.version"),
        model: attributes.text("model"),
        time: attributes
            .text("event.timestamp")
            .and_then(|time| time.parse().ok()),
        usage: (kind == ReportedEventKind::Request).then(|| Box::new(usage(attributes))),
        is_agent_internal: false,
        detail,
    }
}

fn log_record(name: &str, attributes: &OtlpAttributes) -> (ReportedEventKind, SentEntryDetail) {
    match name {
        "user_prompt" => (
            ReportedEventKind::Prompt,
            SentEntryDetail::Prompt(
                attributes
                    .text("prompt")
                    .filter(|text| text != "<REDACTED>"),
            ),
        ),
        "tool_decision" => (
            ReportedEventKind::Decision,
            SentEntryDetail::Call(Box::new(call(attributes))),
        ),
        "tool_result" => (
            ReportedEventKind::Result,
            SentEntryDetail::Call(Box::new(SentCall {
                decision: None,
                ..call(attributes)
            })),
        ),
        "api_request" => (ReportedEventKind::Request, SentEntryDetail::None),
        "api_error" | "internal_error" | "api_retries_exhausted" => {
            (ReportedEventKind::Error, SentEntryDetail::None)
        }
        "api_refusal" | "permission_mode_changed" => {
            (ReportedEventKind::Status, SentEntryDetail::None)
        }
        "mcp_server_connection" => (ReportedEventKind::Connection, SentEntryDetail::None),
        "hook_execution_start" => (
            ReportedEventKind::Activity,
            hook_run(attributes).unwrap_or_default(),
        ),
        _ => (ReportedEventKind::Activity, SentEntryDetail::None),
    }
}

fn usage(attributes: &OtlpAttributes) -> ModelUsage {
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

fn call(attributes: &OtlpAttributes) -> SentCall {
    let (parameters, input) = (
        parse_json_attribute(attributes, "tool_parameters"),
        parse_json_attribute(attributes, "tool_input"),
    );
    // The fullest first: `tool_input` cuts a long command short, and `bash_command` is its first word.
    let forms = [
        ("tool_parameters.full_command", &parameters["full_command"]),
        ("tool_input.command", &input["command"]),
        ("tool_parameters.bash_command", &parameters["bash_command"]),
    ];
    let command_forms: Vec<(&str, String)> = forms
        .into_iter()
        .filter_map(|(place, form)| Some((place, form.as_str()?.to_owned())))
        .collect();
    let mut tool = parse_tool_use(&attributes.text("tool_name").unwrap_or_default(), &input);
    tool.command = command_forms.first().map(|(_, form)| form.clone());
    tool.written_text = None;
    if let (Some(server), Some(name)) = (
        parameters["mcp_server_name"].as_str(),
        parameters["mcp_tool_name"].as_str(),
    ) {
        tool.mcp = Some(McpToolName {
            server: server.to_owned(),
            tool: name.to_owned(),
        });
    }
    SentCall {
        id: attributes.text("tool_use_id"),
        tool,
        command_forms,
        decision: attributes.text("decision").map(|word| {
            let source = attributes.text("source");
            SentDecision {
                value: word,
                by_user: source
                    .as_ref()
                    .is_some_and(|source| source.starts_with("user_")),
                source,
            }
        }),
        failed: attributes.text("success").map(|success| success == "false"),
        error_type: attributes.text("error_type"),
        duration_ms: attributes.number("duration_ms"),
        exit_code: None,
    }
}

fn hook_run(attributes: &OtlpAttributes) -> Option<SentEntryDetail> {
    let kind = hooks::hook_event_kind(&attributes.text("hook_event")?)?;
    let tool = attributes
        .text("hook_name")
        .and_then(|name| Some(name.split_once(':')?.1.to_owned()));
    Some(SentEntryDetail::HookRun(kind, tool))
}

pub fn call_from_entry(entry: &OtlpEntry) -> Option<ToolCallStart> {
    let input =
        Some(parse_json_attribute(&entry.attributes, "tool_input")).filter(Value::is_object)?;
    let SentCall { id, mut tool, .. } = call(&entry.attributes);
    if let Some(McpToolName { server, tool: name }) = tool
        .mcp
        .as_ref()
        .filter(|_| tool.name == GENERIC_MCP_TOOL_NAME)
    {
        tool.name = format!("mcp__{server}__{name}");
    }
    Some(ToolCallStart {
        id: id.unwrap_or_default(),
        turn_id: String::new(),
        tool,
        input,
    })
}
