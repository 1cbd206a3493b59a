//! GitHub's Copilot CLI.

mod output;
mod telemetry;
mod tools;

use serde_json::{Map, json};

use super::beacon_integration::AgentBeaconIntegration;
use super::description::{AgentDescription, AgentNpmPackage, NpmPackageContents};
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

const PINNED: &str = "1.0.102";
/// Of the amd64 build.
const INTEGRITY: &str = "sha512-eGHPbsP0p2QgfVZCjtbGBFZPBOJQ0DN7xIbBRAo7oG8b1zfLirQIdfI4h8Iy68Dv2cKJGJZg2/EO7W7KpIMJOw==";

/// Copilot CLI, with its prompt on stdin and a model of the user's own.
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
            secret_mask: Some("******"),
            ..TelemetryProfile::OTLP_ONLY
        }
    }

    fn pinned_version(&self) -> &'static str {
        PINNED
    }

    fn npm_package(&self, version: &str, arm: bool) -> AgentNpmPackage {
        AgentNpmPackage {
            name: format!(
                "@github/copilot-linux-{}",
                if arm { "arm64" } else { "x64" }
            ),
            version: version.to_owned(),
            contents: NpmPackageContents::Executable("package/copilot".to_owned()),
            integrity: (!arm && version == PINNED).then_some(INTEGRITY),
        }
    }
}

impl AgentLaunching for CopilotAgent {
    fn launch_arguments(&self, _: &AgentLaunchOptions<'_>) -> Vec<String> {
        [
            "--allow-all",
            "--output-format=json",
            "--disable-builtin-mcps",
        ]
        .map(String::from)
        .into()
    }

    fn initial_settings_files(
        &self,
        launch: &AgentLaunchOptions<'_>,
    ) -> Vec<(&'static str, String)> {
        let server = |(name, words): &(&str, Vec<String>)| {
            let (command, args) = words.split_first()?;
            Some((
                (*name).to_owned(),
                json!({ "type": "local", "command": command, "args": args, "tools": ["*"] }),
            ))
        };
        let servers: Map<_, _> = launch.mcp_servers.iter().filter_map(server).collect();
        vec![(
            ".copilot/mcp-config.json",
            json!({ "mcpServers": servers }).to_string(),
        )]
    }

    fn resume_arguments(&self) -> ResumeArguments {
        ResumeArguments::LatestSession(&["--continue"])
    }

    /// Beacon configures nothing of it. The last three are what Beacon's manual tells its users to set.
    fn base_environment(&self, _: &Scenario) -> Vec<(&'static str, String)> {
        let variables = [
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("COPILOT_PROVIDER_TYPE", "anthropic"),
            ("COPILOT_MODEL", "claude-sonnet-4.5"),
            ("SSL_CERT_FILE", DUMMY_ROOT_CERTIFICATE_PATH),
            ("COPILOT_OTEL_ENABLED", "true"),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4318"),
            ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true"),
        ];
        variables
            .map(|(name, value)| (name, value.to_owned()))
            .into()
    }

    fn api_key_variable(&self) -> &'static str {
        "COPILOT_PROVIDER_API_KEY"
    }

    fn model_environment(
        &self,
        base_url: Option<&str>,
        _retries: u32,
    ) -> Vec<(&'static str, String)> {
        base_url
            .map(|url| ("COPILOT_PROVIDER_BASE_URL", url.to_owned()))
            .into_iter()
            .collect()
    }

    fn session_files_location(&self) -> Option<SessionFilesLocation> {
        Some(SessionFilesLocation {
            agent_directory: ".copilot",
            directory_override_variable: None,
            sessions_subdirectory: "session-state",
        })
    }
}

impl AgentBeaconIntegration for CopilotAgent {}

impl AgentScriptTranslation for CopilotAgent {
    fn to_native_call(&self, call: &ScriptCall) -> NativeToolCall {
        tools::to_native_call(call)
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
