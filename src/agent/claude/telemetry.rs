//! Claude Code's OpenTelemetry records.

use serde_json::Value;

use super::hooks;
use super::tools::{ANY_MCP_TOOL, tool_use};
use crate::agent::reading::embedded;
use crate::format::record::call::McpName;
use crate::format::record::otlp::{Attributes, Entry, Signal};
use crate::format::record::output::CallStart;
use crate::format::record::sent::{Decision, Detail, Meaning, SentCall};
use crate::format::record::{Kind, Measure, Usage};

pub const TOKEN_METRIC: &str = "claude_code.token.usage";
pub const COST_METRIC: &str = "claude_code.cost.usage";

pub fn read(entry: &Entry) -> Meaning {
    let attributes = &entry.attributes;
    let own_name = entry
        .message
        .strip_prefix("claude_code.")
        .map(str::to_owned);
    let name = own_name
        .or_else(|| attributes.text("event.name"))
        .unwrap_or_else(|| entry.message.clone());
    let (kind, detail) = match (entry.envelope.signal, entry.message.as_str()) {
        (Signal::Logs, _) => log_record(&name, attributes),
        (Signal::Traces, _) => (Kind::Span, Detail::None),
        (Signal::Metrics, COST_METRIC) => (Kind::Cost, Detail::Amount(Some(Measure::Cost), 0.0)),
        (Signal::Metrics, TOKEN_METRIC) => {
            let measure = attributes
                .text("type")
                .and_then(|name| Measure::of_token_type(&name));
            (Kind::Tokens, Detail::Amount(measure, 0.0))
        }
        (Signal::Metrics, _) => (Kind::Metric, Detail::None),
    };
    Meaning {
        kind,
        name,
        session: attributes.text("session.id"),
        agent_version: attributes.text("service.version"),
        model: attributes.text("model"),
        time: attributes
            .text("event.timestamp")
            .and_then(|time| time.parse().ok()),
        usage: (kind == Kind::Request).then(|| Box::new(usage(attributes))),
        is_chatter: false,
        detail,
    }
}

fn log_record(name: &str, attributes: &Attributes) -> (Kind, Detail) {
    match name {
        "user_prompt" => (
            Kind::Prompt,
            Detail::Prompt(
                attributes
                    .text("prompt")
                    .filter(|text| text != "<REDACTED>"),
            ),
        ),
        "tool_decision" => (Kind::Decision, Detail::Call(Box::new(call(attributes)))),
        "tool_result" => (
            Kind::Result,
            Detail::Call(Box::new(SentCall {
                decision: None,
                ..call(attributes)
            })),
        ),
        "api_request" => (Kind::Request, Detail::None),
        "api_error" | "internal_error" | "api_retries_exhausted" => (Kind::Error, Detail::None),
        "api_refusal" | "permission_mode_changed" => (Kind::Status, Detail::None),
        "mcp_server_connection" => (Kind::Connection, Detail::None),
        "hook_execution_start" => (Kind::Activity, hook_run(attributes).unwrap_or_default()),
        _ => (Kind::Activity, Detail::None),
    }
}

fn usage(attributes: &Attributes) -> Usage {
    Usage::from_fn(|measure| {
        attributes.number(match measure {
            Measure::Input => "input_tokens",
            Measure::Output => "output_tokens",
            Measure::CacheRead => "cache_read_tokens",
            Measure::CacheCreation => "cache_creation_tokens",
            Measure::Cost => "cost_usd",
        })
    })
}

fn call(attributes: &Attributes) -> SentCall {
    let (parameters, input) = (
        embedded(attributes, "tool_parameters"),
        embedded(attributes, "tool_input"),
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
    let mut tool = tool_use(&attributes.text("tool_name").unwrap_or_default(), &input);
    tool.command = command_forms.first().map(|(_, form)| form.clone());
    tool.written = None;
    if let (Some(server), Some(name)) = (
        parameters["mcp_server_name"].as_str(),
        parameters["mcp_tool_name"].as_str(),
    ) {
        tool.mcp = Some(McpName {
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
            Decision {
                word,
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

fn hook_run(attributes: &Attributes) -> Option<Detail> {
    let kind = hooks::kind_of(&attributes.text("hook_event")?)?;
    let tool = attributes
        .text("hook_name")
        .and_then(|name| Some(name.split_once(':')?.1.to_owned()));
    Some(Detail::HookRun(kind, tool))
}

pub fn call_in(entry: &Entry) -> Option<CallStart> {
    let input = Some(embedded(&entry.attributes, "tool_input")).filter(Value::is_object)?;
    let SentCall { id, mut tool, .. } = call(&entry.attributes);
    if let Some(McpName { server, tool: name }) =
        tool.mcp.as_ref().filter(|_| tool.name == ANY_MCP_TOOL)
    {
        tool.name = format!("mcp__{server}__{name}");
    }
    Some(CallStart {
        id: id.unwrap_or_default(),
        turn: String::new(),
        tool,
        input,
    })
}
