//! What the rest of the program needs to know of an agent.

use super::beacon_integration::AgentBeaconIntegration;
use super::description::AgentDescription;
use super::launching::AgentLaunching;
use super::record_parsing::AgentRecordParsing;
use super::script_translation::AgentScriptTranslation;
use crate::format::record::agent_output::{AgentOutputItem, AgentOutputLine};
use crate::format::record::otlp::{OtlpEntry, OtlpExport};
use crate::format::record::sent::is_runtime_metric;
use crate::format::record::user_action::SessionUserAction;

/// A coding agent. Any type that implements the five parts is one.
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
    /// Reads a line of a transcript, which also has the user's acts.
    pub fn parse_transcript_line(&self, line: &str) -> Option<AgentOutputLine> {
        let users = SessionUserAction::from_transcript_line(line).map(|act| AgentOutputLine {
            items: vec![AgentOutputItem::UserAction(act)],
            ..AgentOutputLine::default()
        });
        users.or_else(|| self.parse_output_line(line))
    }

    /// How many events Beacon should log for an export.
    pub fn expected_event_count(&self, export: &OtlpExport) -> usize {
        let is_logged = |entry: &&OtlpEntry| {
            !is_runtime_metric(&entry.message)
                && !self.interpret_otlp_entry(entry).is_agent_internal
        };
        self.otlp_entries(export).iter().filter(is_logged).count()
    }
}
