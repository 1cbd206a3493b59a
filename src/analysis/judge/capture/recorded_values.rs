//! Looks up what the agent's own record, and what it sent to Beacon, hold for a field that failed a
//! check. A finding shows these beside the logged value. Where a record has no such value, the
//! finding shows none, and never what we expected in its place.

use super::expected_values::expected_value;
use super::field_expectation::EventWithSource;
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::format::record::ToolUse;
use crate::format::record::otlp::value_to_text;
use crate::format::record::usage::format_amount;
use crate::format::scenario::mapping::{
    EventFact, EventHeaderFact, GuestFact, ModelFact, RAW_ATTRIBUTES, TextFact, ToolCallFact,
};

/// One value as the agent recorded it, and as it sent it.
#[derive(Default)]
pub struct RecordedValues {
    pub did: Option<String>,
    pub sent: Option<String>,
}

/// Without the tap, a sent record is Beacon's copy of it in the log. A failed comparison then has
/// that copy's value as `logged`, and its finding shows nothing as sent.
pub fn with_rebuilt_value<'a>(
    context: &JudgeContext<'_>,
    passed: bool,
    mut comparison: RuleComparison<'a>,
) -> RuleComparison<'a> {
    if !passed && !context.is_tapped() {
        comparison.logged = comparison.sent;
    }
    comparison
}

/// Returns the values behind the pair's field. `fact` is what the field states, if it states one.
/// `attribute` is the name of the sent attribute that a mapping says it copies, if one does.
pub fn find_recorded_values(
    fact: Option<EventFact>,
    attribute: Option<&str>,
    pair: EventWithSource<'_, '_>,
) -> RecordedValues {
    let source = pair.source;
    let mut values = RecordedValues {
        did: fact.and_then(|fact| did_value(fact, pair)),
        sent: fact.and_then(|fact| sent_value(fact, pair)),
    };
    if let Some(record) = source.sent_record {
        let raw_name = pair
            .path
            .strip_prefix(RAW_ATTRIBUTES)
            .and_then(|name| name.strip_prefix('.'));
        let name = attribute.or(raw_name).unwrap_or(pair.path);
        if values.sent.is_none() || attribute.is_some() {
            values.sent = record.attribute(name).map(value_to_text);
        }
        // Without the tap, the record was rebuilt from the log, and is no evidence of its own.
        if !pair.context.is_tapped() {
            values.sent = None;
        }
    }
    values
}

fn did_value(fact: EventFact, pair: EventWithSource<'_, '_>) -> Option<String> {
    let source = pair.source;
    match fact {
        EventFact::Guest(GuestFact::AgentVersion) => pair.context.meta.agent_version().cloned(),
        EventFact::Header(EventHeaderFact::Action) => {
            let call = source.call?;
            Some(format!("{}, {}", call.tool.name, call.outcome))
        }
        EventFact::Header(EventHeaderFact::Session) => Some(source.call?.session.clone()),
        EventFact::Text(TextFact::Prompt) => source.prompt?.1.text.clone(),
        EventFact::Usage(measure) => source.turn?.usage.get(measure).map(format_amount),
        EventFact::Call(ToolCallFact::Id) => Some(source.call?.id.clone()),
        EventFact::Call(ToolCallFact::ExitCode) => Some(source.call?.exit_code?.to_string()),
        EventFact::Call(ToolCallFact::ErrorType | ToolCallFact::Decision) => {
            Some(source.call?.outcome.to_string())
        }
        EventFact::Call(ToolCallFact::Output | ToolCallFact::Result) => {
            source.call?.result_text.clone()
        }
        EventFact::Call(ToolCallFact::Arguments) => Some(source.call_as_done()?.1.to_string()),
        EventFact::Call(fact) => tool_detail(fact, source.call_as_done()?.0),
        _ => None,
    }
}

fn sent_value(fact: EventFact, pair: EventWithSource<'_, '_>) -> Option<String> {
    let source = pair.source;
    let record = source.sent_record.map(|record| &record.interpreted);
    let payload = source.hook_call.map(|hook| &hook.payload);
    match fact {
        EventFact::Header(EventHeaderFact::Time) => Some(source.sent_record?.time?.to_string()),
        EventFact::Header(EventHeaderFact::Action) => match record {
            Some(record) => Some(record.name.clone()),
            None => Some(payload?.name.clone()),
        },
        EventFact::Header(EventHeaderFact::Session) => match record {
            Some(record) => record.session.clone(),
            None => payload?.session.clone(),
        },
        EventFact::Model(ModelFact::Name) => match record {
            Some(record) => record.model.clone(),
            None => payload?.model.clone(),
        },
        EventFact::Text(TextFact::Prompt) => match source.sent_record {
            Some(record) => record.prompt().map(str::to_owned),
            None => payload?.prompt.clone(),
        },
        EventFact::Text(TextFact::Answer) => payload?.answer.clone(),
        EventFact::Guest(GuestFact::AgentVersion) => record?.agent_version.clone(),
        EventFact::Guest(GuestFact::Directory) => payload?.directory.clone(),
        EventFact::Usage(measure) if source.is_sent() => {
            // A data point holds a running total as it stands, and not the increment.
            let point = source
                .sent_record
                .and_then(|record| record.envelope.point());
            let amount = source.usage().get(measure)?;
            Some(format_amount(point.map_or(amount, |point| point.value)))
        }
        EventFact::Envelope(_) => expected_value(fact, pair).value.display_text(),
        EventFact::Call(fact) => sent_call_value(fact, source),
        _ => None,
    }
}

fn sent_call_value(fact: ToolCallFact, source: &EventSource<'_>) -> Option<String> {
    let sent = source.sent_call();
    let payload = source.hook_call.map(|hook| &hook.payload);
    match fact {
        ToolCallFact::Id => source.reported_call_id().cloned(),
        ToolCallFact::ExitCode => {
            let code = source
                .reported_exit_code()
                .or_else(|| payload?.stated_exit_code);
            Some(code?.to_string())
        }
        ToolCallFact::Decision => source.reported_decision().map(str::to_owned),
        ToolCallFact::DecidedBy => sent?.decision.as_ref()?.source.clone(),
        ToolCallFact::Arguments => Some(payload?.call.as_ref()?.1.to_string()),
        ToolCallFact::ErrorType => {
            let has_failed = match sent {
                Some(sent) => sent.failed?,
                None => payload?.failed,
            };
            Some(if has_failed { "failed" } else { "succeeded" }.to_owned())
        }
        ToolCallFact::Duration => match sent {
            Some(sent) => sent.duration_ms.map(format_amount),
            None => payload?.duration_ms.map(format_amount),
        },
        ToolCallFact::Output | ToolCallFact::Result => match sent {
            Some(sent) => sent.output.clone(),
            None => payload?.result_text.clone(),
        },
        _ => match sent {
            Some(sent) => tool_detail(fact, &sent.tool),
            None => tool_detail(fact, source.hook_call?.tool()?),
        },
    }
}

/// Returns a fact that the description of a tool call holds.
fn tool_detail(fact: ToolCallFact, tool: &ToolUse) -> Option<String> {
    match fact {
        ToolCallFact::Name => Some(tool.name.clone()),
        ToolCallFact::Command => tool.command.clone(),
        ToolCallFact::Path => tool.path.clone(),
        ToolCallFact::McpServer => Some(tool.mcp.as_ref()?.server.clone()),
        ToolCallFact::McpTool => Some(tool.mcp.as_ref()?.tool.clone()),
        _ => None,
    }
}
