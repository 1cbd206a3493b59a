//! Support for Google's Gemini CLI.

mod output;
mod telemetry;
mod tools;

use super::beacon_integration::AgentBeaconIntegration;
use super::description::AgentDescription;
use super::json_settings::parse_commented_json;
use super::launching::{AgentLaunching, SessionFilesLocation, ShellOverride};
use super::parse_helpers::object_members;
use super::record_parsing::AgentRecordParsing;
use super::script_translation::AgentScriptTranslation;
use crate::format::record::UsageMeasure;
use crate::format::record::agent_output::AgentOutputLine;
use crate::format::record::otlp::OtlpEntry;
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::scenario::agent_file::AgentFile;

/// Gemini CLI's settings file, relative to the home directory.
const SETTINGS_PATH: &str = ".gemini/settings.json";

/// Gemini CLI, run non-interactively with its prompt on stdin.
pub struct GeminiAgent(pub &'static AgentFile);

impl AgentDescription for GeminiAgent {
    fn file(&self) -> &'static AgentFile {
        self.0
    }

    fn telemetry_profile(&self) -> &'static TelemetryProfile {
        &TelemetryProfile {
            usage_in_requests: &[UsageMeasure::Input, UsageMeasure::Output],
            usage_in_metrics: &[
                UsageMeasure::Input,
                UsageMeasure::Output,
                UsageMeasure::CacheRead,
            ],
            input_includes_cache: true,
            did_input_includes_cache: true,
            ..TelemetryProfile::OTLP_ONLY
        }
    }
}

impl AgentLaunching for GeminiAgent {
    fn reference_telemetry_environment(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("GEMINI_TELEMETRY_ENABLED", "true"),
            ("GEMINI_TELEMETRY_TARGET", "local"),
            ("GEMINI_TELEMETRY_OTLP_ENDPOINT", "http://127.0.0.1:4317"),
            ("GEMINI_TELEMETRY_OTLP_PROTOCOL", "grpc"),
            ("GEMINI_TELEMETRY_LOG_PROMPTS", "true"),
            ("GEMINI_TELEMETRY_TRACES_ENABLED", "true"),
        ]
    }

    fn session_files_location(&self) -> Option<SessionFilesLocation> {
        Some(SessionFilesLocation {
            agent_directory: ".gemini",
            directory_override_variable: None,
            sessions_subdirectory: "tmp",
        })
    }

    fn shell_override(&self) -> Option<ShellOverride> {
        Some(ShellOverride::FirstBashOnPath)
    }
}

impl AgentBeaconIntegration for GeminiAgent {
    fn beacon_settings_paths(&self) -> &'static [&'static str] {
        &[SETTINGS_PATH]
    }

    fn telemetry_in_settings(&self, settings: &str) -> Result<Vec<String>, String> {
        let settings = parse_commented_json(settings).map_err(|error| error.to_string())?;
        Ok(object_members(&settings["telemetry"])
            .map(|(name, _)| format!("telemetry.{name}"))
            .collect())
    }
}

impl AgentScriptTranslation for GeminiAgent {}

impl AgentRecordParsing for GeminiAgent {
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine> {
        output::parse_line(&self.0.tools, line)
    }

    fn is_usage_metric(&self, name: &str) -> bool {
        name == telemetry::TOKEN_METRIC || name == telemetry::STANDARD_TOKEN_METRIC
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        telemetry::interpret_entry(&self.0.tools, entry)
    }
}
