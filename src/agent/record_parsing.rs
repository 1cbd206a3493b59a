//! How a coding agent's output and its OpenTelemetry (OTLP) data are parsed into types that are the
//! same for every agent.
//!
//! An export is one OTLP request. It holds entries, which are log records, spans and metrics.

use crate::format::record::agent_output::{AgentOutputLine, ToolCallStart};
use crate::format::record::otlp::{OtlpEntry, OtlpExport};
use crate::format::record::sent::InterpretedEntry;

/// Parses an agent's output, which says what it did, and its telemetry, which is what it sent to
/// Beacon.
pub trait AgentRecordParsing {
    /// Parses a line that the agent printed or saved in a session file. A line of an unknown type
    /// has no items. Returns `None` if the line is damaged.
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine>;

    /// Whether the metric with this name counts tokens or money. Each data point of such a metric
    /// becomes an entry of its own.
    fn is_usage_metric(&self, _name: &str) -> bool {
        false
    }

    /// Splits an export into entries, each of which becomes at most one event in Beacon's log. An
    /// agent may also adjust the values to those that Beacon should log, as Codex does for tokens.
    fn otlp_entries(&self, export: &OtlpExport) -> Vec<OtlpEntry> {
        export.entries(|name| self.is_usage_metric(name))
    }

    /// Works out what an entry reports, such as a prompt or the result of a tool call.
    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry;

    /// Returns the attributes that together identify one of the agent's log records, even across
    /// processes. The list is empty if no attributes do.
    fn record_key_attributes(&self) -> &'static [&'static str] {
        &[]
    }

    /// Reconstructs the tool call whose result `entry` reports. This lets a scenario be drafted
    /// from a run that saved none of the agent's output. Returns `None` if the entry does not hold
    /// the call's input.
    fn call_from_otlp_entry(&self, _entry: &OtlpEntry) -> Option<ToolCallStart> {
        None
    }
}
