//! Support for GitHub's Copilot CLI.
//!
//! Beacon leaves its settings to the user, so we set the three variables that Beacon's manual
//! gives. It masks secrets in its own output, so that part of a command is taken as it was sent. It
//! keeps no record of a call that a hook rewrote, so a run in which it ran a hook has the WARN
//! `capture.journal`.

mod output;
mod shell_result;
mod telemetry;

use super::beacon_integration::AgentBeaconIntegration;
use super::description::AgentDescription;
use super::launching::{AgentLaunching, SessionFilesLocation};
use super::record_parsing::AgentRecordParsing;
use super::script_translation::AgentScriptTranslation;
use crate::format::record::UsageMeasure;
use crate::format::record::agent_output::AgentOutputLine;
use crate::format::record::otlp::OtlpEntry;
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::scenario::agent_file::AgentFile;

/// Copilot CLI, run with its prompt on stdin and with a custom model provider instead of GitHub's.
pub struct CopilotAgent(pub &'static AgentFile);

impl AgentDescription for CopilotAgent {
    fn file(&self) -> &'static AgentFile {
        self.0
    }

    fn telemetry_profile(&self) -> &'static TelemetryProfile {
        &TelemetryProfile {
            usage_in_requests: &[
                UsageMeasure::Input,
                UsageMeasure::Output,
                UsageMeasure::CacheRead,
                UsageMeasure::CacheCreation,
            ],
            input_includes_cache: true,
            did_input_includes_cache: true,
            shows_rewritten_calls: false,
            secret_mask: Some("******"),
            ..TelemetryProfile::OTLP_ONLY
        }
    }
}

impl AgentLaunching for CopilotAgent {
    fn session_files_location(&self) -> Option<SessionFilesLocation> {
        Some(SessionFilesLocation {
            agent_directory: ".copilot",
            directory_override_variable: None,
            sessions_subdirectory: "session-state",
        })
    }
}

/// Beacon writes no settings and installs no hooks for Copilot CLI, so the defaults apply.
impl AgentBeaconIntegration for CopilotAgent {}

impl AgentScriptTranslation for CopilotAgent {}

impl AgentRecordParsing for CopilotAgent {
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine> {
        output::parse_line(&self.0.tools, line)
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        telemetry::interpret_entry(&self.0.tools, entry)
    }
}
