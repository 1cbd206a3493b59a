//! An agent's OTLP as Beacon events.

use jiff::Timestamp;
use serde_json::json;
use strum::IntoEnumIterator;

use super::event::{MAX_FIELD_BYTES, ReferenceEvent, action_of_decision, action_of_result};
use super::hook_event;
use super::redaction::redact_and_truncate;
use crate::agent::{Agent, AgentName};
use crate::format::record::hook::HookRun;
use crate::format::record::otlp::{
    MetricDeltaTracker, OtlpEntry, OtlpExport, OtlpSignal, value_to_text,
};
use crate::format::record::sent::{InterpretedEntry, SentEntryDetail, is_runtime_metric};
use crate::format::record::{ReportedEventKind, UsageMeasure};

/// The field and the attribute have one name.
const RESULT: &str = "gen_ai.tool.call.result";

/// Turns the exports of one run into log lines.
pub struct ReferenceEventConverter {
    agent: &'static dyn Agent,
    hostname: String,
    user: String,
    increments: MetricDeltaTracker,
}

impl ReferenceEventConverter {
    /// Its events name this machine and this user.
    pub fn new(agent: AgentName, hostname: &str, user: &str) -> Self {
        Self {
            agent: agent.adapter(),
            hostname: hostname.to_owned(),
            user: user.to_owned(),
            increments: MetricDeltaTracker::default(),
        }
    }

    /// Each line ends in a newline.
    pub fn log_lines(&mut self, export: &OtlpExport) -> String {
        let entries = self
            .agent
            .otlp_entries(export)
            .into_iter()
            .filter(|entry| !is_runtime_metric(&entry.message));
        entries
            .filter_map(|entry| Some(format!("{}\n", self.event(&entry)?.0)))
            .collect()
    }

    /// The same for one call of a hook, of an agent that has no other way to tell what it does.
    pub fn hook_lines(&self, call: &HookRun) -> String {
        if self.agent.telemetry_profile().exports_otlp {
            return String::new();
        }
        let meaning = self.agent.parse_hook_run(call);
        let told = std::iter::once(&meaning).chain(&meaning.additional_events);
        let events = told.filter_map(|meaning| {
            hook_event::fill_from_hook(self.blank(call.started, ""), meaning)
        });
        events.map(|event| format!("{}\n", event.0)).collect()
    }

    fn blank(&self, time: Timestamp, message: &str) -> ReferenceEvent {
        ReferenceEvent(json!({
            "timestamp": format!("{time:.0}"),
            "vendor": "beacon", "product": "endpoint-agent", "schema_version": "1.0",
            "event": {"kind": "agent_runtime"}, "severity": "info",
            "endpoint": {"hostname": self.hostname, "os": "linux"}, "user": {"name": self.user},
            "harness": {"name": self.agent.logged_harness_name()}, "message": message,
        }))
    }

    /// `None` for chatter.
    fn event(&mut self, entry: &OtlpEntry) -> Option<ReferenceEvent> {
        let meaning = Some(self.agent.interpret_otlp_entry(entry))
            .filter(|meaning| !meaning.is_agent_internal)?;
        let message = if entry.message.is_empty() {
            &meaning.name
        } else {
            &entry.message
        };
        let mut event = self.blank(entry.time.unwrap_or_else(Timestamp::now), message);
        event.set("session.id", meaning.session.clone());
        event.set("harness.version", meaning.agent_version.clone());
        event.set("model", meaning.model.clone());
        event.copy_envelope(entry);
        match &meaning.detail {
            SentEntryDetail::Prompt(text) => event.set(
                "prompt.text",
                text.as_ref()
                    .map(|text| redact_and_truncate(text, MAX_FIELD_BYTES)),
            ),
            SentEntryDetail::Call(_) if meaning.kind == ReportedEventKind::Repeat => {}
            SentEntryDetail::Call(call) => {
                event.set_call_fields(call);
                event.set(
                    RESULT,
                    entry
                        .attributes
                        .text(RESULT)
                        .map(|result| redact_and_truncate(&result, MAX_FIELD_BYTES)),
                );
            }
            SentEntryDetail::UsageAmount(Some(measure), _) => {
                event.set_usage(*measure, self.increments.next_delta(entry));
                let mut words = entry.attributes.0.values().map(value_to_text);
                event.set(
                    "gen_ai.token.type",
                    words.find(|word| UsageMeasure::from_token_type(word) == Some(*measure)),
                );
            }
            SentEntryDetail::UsageAmount(None, _)
            | SentEntryDetail::HookRun(..)
            | SentEntryDetail::None => {}
        }
        // The cost is counted once, from its metric.
        if let Some(usage) = &meaning.usage {
            UsageMeasure::iter()
                .filter(|one| *one != UsageMeasure::Cost)
                .for_each(|one| event.set_usage(one, usage.get(one)));
        }
        let action = if entry.envelope.signal == OtlpSignal::Metrics
            && meaning.kind == ReportedEventKind::Repeat
        {
            "metric.observed"
        } else {
            action(&meaning)
        };
        event.set("event.action", action);
        event.set(
            "event.category",
            if entry.envelope.signal == OtlpSignal::Metrics {
                Some("metric")
            } else {
                action.split('.').next()
            },
        );
        Some(event)
    }
}

fn action(meaning: &InterpretedEntry) -> &'static str {
    let call = if let SentEntryDetail::Call(call) = &meaning.detail {
        Some(call)
    } else {
        None
    };
    match meaning.kind {
        ReportedEventKind::Prompt => "prompt.submitted",
        ReportedEventKind::Decision => {
            action_of_decision(call.and_then(|call| Some(call.decision.as_ref()?.value.as_str())))
        }
        ReportedEventKind::Result => {
            action_of_result(call.map(|call| call.tool.kind).unwrap_or_default())
        }
        ReportedEventKind::Start => "session.started",
        ReportedEventKind::Error => "session.error",
        ReportedEventKind::Status => "session.status",
        ReportedEventKind::Connection => "mcp.connection",
        ReportedEventKind::Tokens => "token.usage",
        ReportedEventKind::Cost => "cost.usage",
        ReportedEventKind::Metric => "metric.observed",
        ReportedEventKind::Span => "trace.unclassified",
        _ => "session.activity",
    }
}
