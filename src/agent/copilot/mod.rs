//! Support for GitHub's Copilot CLI.

mod output;
mod telemetry;
mod tools;

use serde_json::{Map, json};

use super::beacon_integration::AgentBeaconIntegration;
use super::description::{AgentDescription, AgentNpmPackage, NpmPackageContents, npm_architecture};
use super::launching::{
    AgentLaunchOptions, AgentLaunching, DUMMY_ROOT_CERTIFICATE_PATH, ResumeArguments,
    SessionFilesLocation,
};
use super::record_parsing::AgentRecordParsing;
use super::script_translation::AgentScriptTranslation;
use crate::format::record::UsageMeasure;
use crate::format::record::agent_output::AgentOutputLine;
use crate::format::record::otlp::OtlpEntry;
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::scenario::{NativeToolCall, Scenario, ScriptCall};

const PINNED_VERSION: &str = "1.0.102";
/// The hash of the pinned version's npm package for amd64.
const PINNED_AMD64_INTEGRITY: &str = "sha512-eGHPbsP0p2QgfVZCjtbGBFZPBOJQ0DN7xIbBRAo7oG8b1zfLirQIdfI4h8Iy68Dv2cKJGJZg2/EO7W7KpIMJOw==";

/// Copilot CLI, run with its prompt on stdin and with a custom model provider instead of GitHub's.
pub struct CopilotAgent;

impl AgentDescription for CopilotAgent {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn display_name(&self) -> &'static str {
        "Copilot CLI"
    }

    fn logged_harness_name(&self) -> &'static str {
        "copilot_cli"
    }

    /// Beacon does not configure Copilot CLI. `base_environment` turns its telemetry on instead.
    fn harness_flag_value(&self) -> Option<&'static str> {
        None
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
            secret_mask: Some("******"),
            ..TelemetryProfile::OTLP_ONLY
        }
    }

    fn pinned_version(&self) -> &'static str {
        PINNED_VERSION
    }

    fn npm_package(&self, version: &str, is_arm: bool) -> AgentNpmPackage {
        AgentNpmPackage {
            name: format!("@github/copilot-linux-{}", npm_architecture(is_arm)),
            version: version.to_owned(),
            contents: NpmPackageContents::Executable("package/copilot".to_owned()),
            integrity: (!is_arm && version == PINNED_VERSION).then_some(PINNED_AMD64_INTEGRITY),
        }
    }
}

impl AgentLaunching for CopilotAgent {
    fn launch_arguments(&self, _options: &AgentLaunchOptions<'_>) -> Vec<String> {
        vec![
            "--allow-all".to_owned(),
            "--output-format=json".to_owned(),
            "--disable-builtin-mcps".to_owned(),
        ]
    }

    fn initial_settings_files(
        &self,
        options: &AgentLaunchOptions<'_>,
    ) -> Vec<(&'static str, String)> {
        let mut servers = Map::new();
        for server in options.mcp_server_commands() {
            let settings = json!({
                "type": "local",
                "command": server.program,
                "args": server.arguments,
                "tools": ["*"],
            });
            servers.insert(server.name.to_owned(), settings);
        }

        let mcp_config = json!({ "mcpServers": servers });
        vec![(".copilot/mcp-config.json", mcp_config.to_string())]
    }

    fn resume_arguments(&self) -> ResumeArguments {
        ResumeArguments::LatestSession(&["--continue"])
    }

    fn base_environment(&self, _scenario: &Scenario) -> Vec<(&'static str, String)> {
        let variables = [
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("COPILOT_PROVIDER_TYPE", "anthropic"),
            ("COPILOT_MODEL", "claude-sonnet-4.5"),
            ("SSL_CERT_FILE", DUMMY_ROOT_CERTIFICATE_PATH),
            // Beacon does not configure Copilot CLI. Beacon's manual tells users to set these
            // three.
            ("COPILOT_OTEL_ENABLED", "true"),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4318"),
            ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true"),
        ];
        Vec::from(variables.map(|(name, value)| (name, value.to_owned())))
    }

    fn api_key_variable(&self) -> &'static str {
        "COPILOT_PROVIDER_API_KEY"
    }

    fn model_environment(
        &self,
        base_url: Option<&str>,
        _retries: u32,
    ) -> Vec<(&'static str, String)> {
        match base_url {
            Some(url) => vec![("COPILOT_PROVIDER_BASE_URL", url.to_owned())],
            None => Vec::new(),
        }
    }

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

impl AgentScriptTranslation for CopilotAgent {
    fn to_native_call(&self, step: &ScriptCall) -> NativeToolCall {
        tools::to_native_call(step)
    }
}

impl AgentRecordParsing for CopilotAgent {
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine> {
        output::parse_line(line)
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        telemetry::interpret_entry(entry)
    }
}
