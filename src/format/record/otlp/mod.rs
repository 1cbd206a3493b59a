//! The telemetry that an agent sends to Beacon in the OpenTelemetry protocol (OTLP).
//!
//! An export is one request to Beacon's collector, and a run saves each as a line of `otlp.jsonl`.
//! An export is split into entries: its individual log records, spans and metrics.

mod entry;
mod export;

pub use entry::{
    MetricDeltaTracker, OtlpAttributes, OtlpDataPoint, OtlpEntry, OtlpEnvelope, OtlpMetric,
    OtlpSignal, OtlpTraceIds, value_to_text,
};
pub use export::OtlpExport;
