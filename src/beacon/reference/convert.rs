//! Converts what an agent sends, as OpenTelemetry (OTLP) data or as calls of hooks, into lines of a
//! log in Beacon's format. This is the core of the reference collector, our own minimal substitute
//! for Beacon.
//!
//! An *export* is one OTLP request. Each log record, metric data point or span in it is an *entry*,
//! and becomes one *event* in the log, or one for each file of its call.

use jiff::Timestamp;
use serde_json::json;
use strum::IntoEnumIterator;

use super::declared_agent::events_from_transcript;
use super::event::{ReferenceEvent, action_of_decision, action_of_result};
use super::hook_event::fill_from_hook;
use crate::agent::{Agent, AgentName, ScriptedCalls};
use crate::format::record::hook::{HookPayload, HookRun};
use crate::format::record::otlp::{
    MetricDeltaTracker, OtlpEntry, OtlpExport, OtlpSignal, value_to_text,
};
use crate::format::record::schema::action_family;
use crate::format::record::sent::{InterpretedEntry, SentEntryDetail, is_runtime_metric};
use crate::format::record::{ReportedEventKind, UsageMeasure};
use crate::format::scenario::Scenario;

/// The name of both the OTLP attribute and the log field that hold a tool call's result.
const TOOL_RESULT_KEY: &str = "gen_ai.tool.call.result";

/// Turns the telemetry and hook calls of one run into log lines.
pub struct ReferenceEventConverter {
    agent: &'static dyn Agent,
    scripted_calls: ScriptedCalls,
    hostname: String,
    user_name: String,
    /// The last total of each metric. OTLP may send running totals, but the log holds increments,
    /// so the previous total is subtracted.
    metric_deltas: MetricDeltaTracker,
}

impl ReferenceEventConverter {
    /// Creates a converter whose events say that they happened on `hostname`, for `user_name`.
    pub fn new(agent: AgentName, hostname: &str, user_name: &str) -> Self {
        Self {
            agent: agent.adapter(),
            scripted_calls: ScriptedCalls::default(),
            hostname: hostname.to_owned(),
            user_name: user_name.to_owned(),
            metric_deltas: MetricDeltaTracker::default(),
        }
    }

    /// Tells the converter the scenario's calls, for the names of its MCP tools.
    #[must_use]
    pub fn with_scenario(mut self, scenario: &Scenario) -> Self {
        self.scripted_calls = ScriptedCalls::new(self.agent, scenario);
        self
    }

    /// Returns the whole log for an agent whose telemetry we cannot read, from the run's transcript.
    pub fn transcript_lines(&self, transcript: &str) -> String {
        let base_event = |message: &str| self.base_event(Timestamp::now(), message);
        let events = events_from_transcript(self.agent, transcript, base_event);
        events.iter().map(ReferenceEvent::to_log_line).collect()
    }

    /// Returns the log lines for one OTLP export. Each line is a JSON event and ends in a newline.
    /// What is only about the agent's runtime or inner workings is dropped, as Beacon drops it.
    pub fn log_lines(&mut self, export: &OtlpExport) -> String {
        let mut lines = String::new();
        for entry in self.agent.otlp_entries(export) {
            let interpreted = self.agent.interpret_any_entry(&entry);
            let interpreted = self.scripted_calls.identify_in_entry(interpreted);
            if is_runtime_metric(&entry.message) || interpreted.is_agent_internal {
                continue;
            }

            let mut event = self.convert_entry(&entry, &interpreted);
            lines.push_str(&event.to_log_line());
            if let SentEntryDetail::Call(call) = &interpreted.detail
                && interpreted.kind == ReportedEventKind::Result
            {
                for file in &call.tool.other_files {
                    event.set_file_fields(&call.tool.on_file(file));
                    lines.push_str(&event.to_log_line());
                }
            }
        }
        lines
    }

    /// Returns the log lines for one call of a hook. There are none if the agent exports OTLP,
    /// because its events then come from that.
    pub fn hook_lines(&self, hook_run: &HookRun) -> String {
        if self.agent.telemetry_profile().exports_otlp {
            return String::new();
        }

        let mut lines = String::new();
        let mut add_line = |payload: &HookPayload| {
            // The message starts empty, because `fill_from_hook` sets it.
            if let Some(event) = fill_from_hook(self.base_event(hook_run.started, ""), payload) {
                lines.push_str(&event.to_log_line());
            }
        };
        let payload = self
            .scripted_calls
            .identify_in_hook(self.agent.parse_hook_run(hook_run));
        add_line(&payload);
        for additional_payload in &payload.additional_events {
            add_line(additional_payload);
        }
        lines
    }

    /// Returns an event with only the fields that every event has.
    fn base_event(&self, time: Timestamp, message: &str) -> ReferenceEvent {
        ReferenceEvent::new(json!({
            "timestamp": format!("{time:.0}"),
            "vendor": "beacon",
            "product": "endpoint-agent",
            "schema_version": "1.0",
            "event": {"kind": "agent_runtime"},
            "severity": "info",
            "endpoint": {"hostname": self.hostname, "os": "linux"},
            "user": {"name": self.user_name},
            "harness": {"name": self.agent.logged_harness_name()},
            "message": message,
        }))
    }

    /// Converts one log record, data point or span.
    fn convert_entry(
        &mut self,
        entry: &OtlpEntry,
        interpreted: &InterpretedEntry,
    ) -> ReferenceEvent {
        let message = if entry.message.is_empty() {
            &interpreted.name
        } else {
            &entry.message
        };
        let mut event = self.base_event(entry.time.unwrap_or_else(Timestamp::now), message);
        event.set("session.id", interpreted.session.clone());
        event.set("harness.version", interpreted.agent_version.clone());
        event.set("model", interpreted.model.clone());
        event.set_raw_otlp_fields(entry);
        self.set_detail_fields(&mut event, entry, interpreted);

        // Plain activity only restates what the record of a request has counted.
        if let Some(usage) = &interpreted.usage
            && interpreted.kind != ReportedEventKind::Activity
        {
            for measure in UsageMeasure::iter() {
                // The cost is logged from its metric alone, so that it is counted once.
                if measure != UsageMeasure::Cost {
                    event.set_usage(measure, usage.get(measure));
                }
            }
        }

        let is_metric = entry.envelope.signal == OtlpSignal::Metrics;
        // A `Repeat` reports a call or token counts that another entry already reports.
        let action = if is_metric && interpreted.kind == ReportedEventKind::Repeat {
            "metric.observed"
        } else {
            action_of_entry(interpreted)
        };
        let category = if is_metric {
            "metric"
        } else {
            action_family(action)
        };
        event.set("event.action", action);
        event.set("event.category", category);
        event
    }

    /// Sets the fields that are particular to a prompt, a tool call or a usage metric.
    fn set_detail_fields(
        &mut self,
        event: &mut ReferenceEvent,
        entry: &OtlpEntry,
        interpreted: &InterpretedEntry,
    ) {
        match &interpreted.detail {
            SentEntryDetail::Prompt(text) => event.set_redacted("prompt.text", text.as_deref()),
            // Another entry reports the same call, which must not be logged twice.
            SentEntryDetail::Call(_) if interpreted.kind == ReportedEventKind::Repeat => {}
            SentEntryDetail::Call(call) => {
                event.set_call_fields(call);
                let result = entry.attributes.text(TOOL_RESULT_KEY);
                event.set_redacted(TOOL_RESULT_KEY, result.as_deref());
            }
            SentEntryDetail::UsageAmount(Some(measure), _) => {
                event.set_usage(*measure, self.metric_deltas.next_delta(entry));
                // The log keeps the agent's own word for this type of token.
                let mut attribute_values = entry.attributes.0.values().map(value_to_text);
                let token_type = attribute_values
                    .find(|value| UsageMeasure::from_token_type(value) == Some(*measure));
                event.set("gen_ai.token.type", token_type);
            }
            SentEntryDetail::UsageAmount(None, _)
            | SentEntryDetail::HookRun(..)
            | SentEntryDetail::None => {}
        }
    }
}

/// Returns the `event.action` that an OTLP entry is logged with.
fn action_of_entry(entry: &InterpretedEntry) -> &'static str {
    let call = match &entry.detail {
        SentEntryDetail::Call(call) => Some(call),
        _ => None,
    };
    match entry.kind {
        ReportedEventKind::Prompt => "prompt.submitted",
        ReportedEventKind::Decision => {
            let decision = call.and_then(|call| call.decision.as_ref());
            action_of_decision(decision.map(|decision| decision.value.as_str()))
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
