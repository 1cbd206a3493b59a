//! What the log says that it was sent.
//!
//! Beacon keeps each record's attributes in `raw`. Read back, they stand in for the tap's record, so that a run
//! without one is still held to what the agent did, and each event to itself.

use crate::agent::Agent;
use crate::base::problem::Result;
use crate::format::record::json::Json;
use crate::format::record::logged::Event;
use crate::format::record::otlp::{Attributes, Entry, Envelope, Metric, Point, Signal, Trace};
use crate::format::record::{Log, Sent};

pub fn read(log: &Log, agent: &dyn Agent) -> Result<Sent> {
    let mut sent = Sent::new(agent.key_attributes());
    log.each_event(|line, parsed| {
        if let Some(mut entry) = parsed.as_ref().ok().and_then(entry_of) {
            let meaning = agent.read_entry(&entry);
            entry.time = meaning.time.or(entry.time);
            sent.add(line.number, entry, meaning);
        }
    })?;
    Ok(sent)
}

pub fn entry_of(event: &Event<'_>) -> Option<Entry> {
    let text = |path: &str| event.text(path).to_owned();
    let signal: Signal = event.text("raw.otel_signal").parse().ok()?;
    let attributes = event
        .at("raw.attributes")?
        .members()
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_value()));
    let point = event
        .at("raw.metric_value")
        .and_then(Json::as_f64)
        .map(|value| Point {
            value,
            shape: text("raw.metric_type"),
            cumulative: event.text("raw.metric_temporality") == "Cumulative",
            monotonic: event.at("raw.metric_monotonic") == Some(&Json::Bool(true)),
            start: None,
        });
    let metric = Metric {
        description: text("raw.metric_description"),
        unit: text("raw.metric_unit"),
        point,
    };
    let trace = Trace {
        id: text("trace.id"),
        span_id: text("trace.span_id"),
        parent_span_id: text("trace.parent_span_id"),
    };
    Some(Entry {
        message: text(if signal == Signal::Metrics {
            "raw.metric_name"
        } else {
            "message"
        }),
        time: event.time(),
        attributes: Attributes(attributes.collect()),
        envelope: Envelope {
            signal,
            severity: text("raw.severity"),
            trace: (!trace.id.is_empty()).then(|| Box::new(trace)),
            metric: (signal == Signal::Metrics).then(|| Box::new(metric)),
        },
    })
}
