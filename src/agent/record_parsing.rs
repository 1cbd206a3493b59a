//! How an agent's output and telemetry are parsed.

use crate::format::record::agent_output::{AgentOutputLine, ToolCallStart};
use crate::format::record::otlp::{OtlpEntry, OtlpExport};
use crate::format::record::sent::InterpretedEntry;

/// How an agent's output and telemetry are parsed.
pub trait AgentRecordParsing {
    /// Reads a line that it printed, or kept in its journal. One of an unknown type has no items, and a damaged one
    /// is `None`.
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine>;

    /// Whether a metric counts tokens or money, and so is read point by point.
    fn is_usage_metric(&self, _name: &str) -> bool {
        false
    }

    /// The entries of an export, each of which Beacon should log as one event.
    fn otlp_entries(&self, export: &OtlpExport) -> Vec<OtlpEntry> {
        export.entries(|name| self.is_usage_metric(name))
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry;

    /// The attributes that together tell one of its log records from every other, in any process, if any do.
    fn record_key_attributes(&self) -> &'static [&'static str] {
        &[]
    }

    /// The call that a result record tells of, for a run that kept no output.
    fn call_from_otlp_entry(&self, _entry: &OtlpEntry) -> Option<ToolCallStart> {
        None
    }
}
