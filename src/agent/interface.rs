//! The [`Agent`] trait, through which the rest of the program uses any coding agent.

use super::beacon_integration::AgentBeaconIntegration;
use super::description::AgentDescription;
use super::launching::AgentLaunching;
use super::record_parsing::AgentRecordParsing;
use super::script_translation::AgentScriptTranslation;
use crate::format::record::ReportedEventKind;
use crate::format::record::agent_output::{AgentOutputItem, AgentOutputLine};
use crate::format::record::otlp::{OtlpEntry, OtlpExport};
use crate::format::record::sent::{InterpretedEntry, is_runtime_metric};
use crate::format::record::user_action::SessionUserAction;

const SERVICE_NAME_ATTRIBUTE: &str = "service.name";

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

    /// Works out what an entry reports. It may come from another program, such as one that a
    /// command has started, since the collector serves the whole machine.
    pub fn interpret_any_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        if self.is_own_entry(entry) {
            return self.interpret_otlp_entry(entry);
        }
        InterpretedEntry::new(ReportedEventKind::OtherService, &entry.message).into_agent_internal()
    }

    /// Whether the agent sent this entry. A user can rename its service, so the agent's name in the
    /// message or in an attribute's name counts too.
    fn is_own_entry(&self, entry: &OtlpEntry) -> bool {
        let agent_name = self.file().name.as_str();
        let Some(service) = entry.attributes.text(SERVICE_NAME_ATTRIBUTE) else {
            return true;
        };
        let mut attribute_names = entry.attributes.0.keys();
        !self.telemetry_profile().has_reader
            || service.to_lowercase().contains(agent_name)
            || entry.message.starts_with(agent_name)
            || attribute_names.any(|name| name.contains(agent_name))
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
        !is_runtime_metric(&entry.message) && !self.interpret_any_entry(entry).is_agent_internal
    }
}
