//! What the log says that it was sent.
//!
//! Beacon keeps each record's attributes in `raw`. Read back, they stand in for the tap's record, so that a run
//! without one is still held to what the agent did, and each event to itself.

use crate::agent::Agent;
use crate::base::error::Result;
use crate::format::record::json::BorrowedJson;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::otlp::{
    OtlpAttributes, OtlpDataPoint, OtlpEntry, OtlpEnvelope, OtlpMetric, OtlpSignal, OtlpTraceIds,
};
use crate::format::record::{BeaconLog, SentRecord};

pub fn reconstruct(log: &BeaconLog, agent: &dyn Agent) -> Result<SentRecord> {
    let mut sent = SentRecord::new(agent.record_key_attributes());
    log.for_each_event(|line, parsed| {
        if let Some(mut entry) = parsed.as_ref().ok().and_then(otlp_entry_from_event) {
            let meaning = agent.interpret_otlp_entry(&entry);
            entry.time = meaning.time.or(entry.time);
            sent.add_entry(line.number, entry, meaning);
        }
    })?;
    Ok(sent)
}

pub fn otlp_entry_from_event(event: &LoggedEvent<'_>) -> Option<OtlpEntry> {
    let text = |path: &str| event.text(path).to_owned();
    let signal: OtlpSignal = event.text("raw.otel_signal").parse().ok()?;
    let attributes = event
        .get_path("raw.attributes")?
        .members()
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_value()));
    let point = event
        .get_path("raw.metric_value")
        .and_then(BorrowedJson::as_f64)
        .map(|value| OtlpDataPoint {
            value,
            metric_type: text("raw.metric_type"),
            is_cumulative: event.text("raw.metric_temporality") == "Cumulative",
            is_monotonic: event.get_path("raw.metric_monotonic") == Some(&BorrowedJson::Bool(true)),
            start_time: None,
        });
    let metric = OtlpMetric {
        description: text("raw.metric_description"),
        unit: text("raw.metric_unit"),
        point,
    };
    let trace = OtlpTraceIds {
        id: text("trace.id"),
        span_id: text("trace.span_id"),
        parent_span_id: text("trace.parent_span_id"),
    };
    Some(OtlpEntry {
        message: text(if signal == OtlpSignal::Metrics {
            "raw.metric_name"
        } else {
            "message"
        }),
        time: event.time(),
        attributes: OtlpAttributes(attributes.collect()),
        envelope: OtlpEnvelope {
            signal,
            severity: text("raw.severity"),
            trace: (!trace.id.is_empty()).then(|| Box::new(trace)),
            metric: (signal == OtlpSignal::Metrics).then(|| Box::new(metric)),
        },
    })
}
