//! The [`Agent`] trait, through which the rest of the program uses any coding agent.

use super::beacon_integration::AgentBeaconIntegration;
use super::description::AgentDescription;
use super::launching::AgentLaunching;
use super::record_parsing::AgentRecordParsing;
use super::script_translation::AgentScriptTranslation;
use crate::format::record::agent_output::{AgentOutputItem, AgentOutputLine};
use crate::format::record::otlp::{OtlpEntry, OtlpExport};
use crate::format::record::sent::is_runtime_metric;
use crate::format::record::user_action::SessionUserAction;

/// A coding agent: how to get it, how to start it, and how to parse what it prints and sends.
///
/// Any type that implements the five supertraits is an `Agent`. Their default methods go by the
/// agent's file, and suit an agent that takes one prompt in each process and has no hooks.
pub trait Agent:
    AgentDescription
    + AgentLaunching
    + AgentBeaconIntegration
    + AgentScriptTranslation
    + AgentRecordParsing
    + Sync
{
}

impl<T> Agent for T where
    T: AgentDescription
        + AgentLaunching
        + AgentBeaconIntegration
        + AgentScriptTranslation
        + AgentRecordParsing
        + Sync
{
}

impl dyn Agent + '_ {
    /// Parses a line of a run's transcript. That file holds the agent's output, mixed with our own
    /// notes of what the simulated user did. Returns `None` if the line is not a JSON object.
    pub fn parse_transcript_line(&self, line: &str) -> Option<AgentOutputLine> {
        match SessionUserAction::from_transcript_line(line) {
            Some(action) => Some(AgentOutputLine {
                items: vec![AgentOutputItem::UserAction(action)],
                ..AgentOutputLine::default()
            }),
            None => self.parse_output_line(line),
        }
    }

    /// Returns how many events Beacon should log for one export, which is one request of
    /// OpenTelemetry (OTLP) data from the agent.
    pub fn expected_event_count(&self, export: &OtlpExport) -> usize {
        self.otlp_entries(export)
            .iter()
            .filter(|entry| self.should_be_logged(entry))
            .count()
    }

    /// Whether Beacon should log an entry. It deliberately drops metrics about the agent's process,
    /// and entries about the agent's inner workings.
    fn should_be_logged(&self, entry: &OtlpEntry) -> bool {
        !is_runtime_metric(&entry.message) && !self.interpret_otlp_entry(entry).is_agent_internal
    }
}
