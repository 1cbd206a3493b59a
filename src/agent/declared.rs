//! An agent that is only a file. We cannot read what it prints or sends, so the scripted model's
//! record of the session says what it did.

use super::beacon_integration::{AgentBeaconIntegration, HookWrapper};
use super::description::{AgentDescription, default_unsupported_reason};
use super::launching::AgentLaunching;
use super::parse_helpers::interpret_by_otel_conventions;
use super::record_parsing::AgentRecordParsing;
use super::script_translation::AgentScriptTranslation;
use crate::format::record::agent_output::AgentOutputLine;
use crate::format::record::model_record::ModelEvent;
use crate::format::record::otlp::OtlpEntry;
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::scenario::AgentFeature;
use crate::format::scenario::agent_file::AgentFile;

/// An agent that has no Rust code of its own.
pub struct DeclaredAgent(pub &'static AgentFile);

impl AgentDescription for DeclaredAgent {
    fn file(&self) -> &'static AgentFile {
        self.0
    }

    fn telemetry_profile(&self) -> &'static TelemetryProfile {
        &TelemetryProfile {
            has_reader: false,
            ..TelemetryProfile::OTLP_ONLY
        }
    }

    fn unsupported_reason(&self, feature: AgentFeature) -> Option<&'static str> {
        match feature {
            AgentFeature::Subagent => Some("subagents are checked only for the built-in agents"),
            _ => default_unsupported_reason(self.0, feature),
        }
    }
}

impl AgentLaunching for DeclaredAgent {}

impl AgentBeaconIntegration for DeclaredAgent {
    fn hook_wrapper(&self) -> HookWrapper {
        HookWrapper::HookProgram
    }
}

impl AgentScriptTranslation for DeclaredAgent {}

impl AgentRecordParsing for DeclaredAgent {
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine> {
        ModelEvent::parse_transcript_line(line)
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        interpret_by_otel_conventions(entry, "")
    }
}
