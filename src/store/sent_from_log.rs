//! Rebuilds the telemetry that an agent sent from Beacon's own log.
//!
//! Beacon copies the attributes of each OTLP entry (a log record, span or metric) into the `raw`
//! field of the event that it logs. When a run has no complete recording of what was sent, these
//! copies take its place. The log can then still be checked against what the agent did, and each
//! event against its own `raw` field.

use crate::agent::{Agent, ScriptedCalls};
use crate::base::error::Result;
use crate::format::record::json::BorrowedJson;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::otlp::{
    OtlpAttributes, OtlpDataPoint, OtlpEntry, OtlpEnvelope, OtlpMetric, OtlpSignal, OtlpTraceIds,
};
use crate::format::record::{BeaconLog, SentRecord};

/// Rebuilds what `agent` sent from the events in `log`. Each entry's line number is that of its
/// event in the log. Lines that cannot be parsed are skipped, but an unreadable log is an error.
pub fn reconstruct(
    log: &BeaconLog,
    agent: &dyn Agent,
    scripted_calls: &ScriptedCalls,
) -> Result<SentRecord> {
    let mut sent = SentRecord::new(agent.record_key_attributes());
    log.for_each_event(|line, parsed| {
        if let Ok(event) = parsed.as_ref()
            && let Some(mut entry) = otlp_entry_from_event(event)
        {
            let interpreted = scripted_calls.identify_in_entry(agent.interpret_any_entry(&entry));
            entry.time = interpreted.time.or(entry.time);
            sent.add_entry(line.number, entry, interpreted);
        }
    })?;
    Ok(sent)
}

/// Rebuilds the OTLP entry that Beacon made `event` from. Returns `None` if the event has no copy
/// of one, as when it came from a hook.
pub fn otlp_entry_from_event(event: &LoggedEvent<'_>) -> Option<OtlpEntry> {
    let signal: OtlpSignal = event.text("raw.otel_signal").parse().ok()?;
    let attributes = event
        .get_path("raw.attributes")?
        .members()
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_value()))
        .collect();

    let is_metric = signal == OtlpSignal::Metrics;
    let message_field = match signal {
        OtlpSignal::Metrics => "raw.metric_name",
        OtlpSignal::Traces if event.is_populated("raw.span_name") => "raw.span_name",
        OtlpSignal::Traces | OtlpSignal::Logs => "message",
    };
    Some(OtlpEntry {
        message: event.text(message_field).to_owned(),
        time: event.time(),
        attributes: OtlpAttributes(attributes),
        envelope: OtlpEnvelope {
            signal,
            severity: event.text("raw.severity").to_owned(),
            trace: trace_ids_from_event(event).map(Box::new),
            metric: is_metric.then(|| Box::new(metric_from_event(event))),
            ..OtlpEnvelope::default()
        },
    })
}

/// Returns the event's trace and span ids, or `None` if it is not part of a trace.
fn trace_ids_from_event(event: &LoggedEvent<'_>) -> Option<OtlpTraceIds> {
    let trace_id = event.text("trace.id");
    if trace_id.is_empty() {
        return None;
    }
    Some(OtlpTraceIds {
        id: trace_id.to_owned(),
        span_id: event.text("trace.span_id").to_owned(),
        parent_span_id: event.text("trace.parent_span_id").to_owned(),
    })
}

fn metric_from_event(event: &LoggedEvent<'_>) -> OtlpMetric {
    OtlpMetric {
        description: event.text("raw.metric_description").to_owned(),
        unit: event.text("raw.metric_unit").to_owned(),
        point: data_point_from_event(event),
    }
}

/// Returns a metric event's data point, or `None` if the event has no numeric value.
fn data_point_from_event(event: &LoggedEvent<'_>) -> Option<OtlpDataPoint> {
    Some(OtlpDataPoint {
        value: event.get_path("raw.metric_value")?.as_f64()?,
        metric_type: event.text("raw.metric_type").to_owned(),
        is_cumulative: event.text("raw.metric_temporality") == "Cumulative",
        is_monotonic: event.get_path("raw.metric_monotonic") == Some(&BorrowedJson::Bool(true)),
        start_time: None,
    })
}
