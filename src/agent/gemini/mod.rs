//! Support for Google's Gemini CLI.

mod output;
mod telemetry;
mod tools;

use serde_json::{Map, json};

use super::beacon_integration::AgentBeaconIntegration;
use super::description::{AgentDescription, AgentNpmPackage, NpmPackageContents};
use super::json_settings::parse_commented_json;
use super::launching::{
    AgentLaunchOptions, AgentLaunching, ResumeArguments, SessionFilesLocation, ShellOverride,
};
use super::parse_helpers::object_members;
use super::record_parsing::AgentRecordParsing;
use super::script_translation::AgentScriptTranslation;
use crate::format::record::UsageMeasure;
use crate::format::record::agent_output::AgentOutputLine;
use crate::format::record::otlp::OtlpEntry;
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::scenario::{NativeToolCall, Scenario, ScriptCall};

const PINNED_VERSION: &str = "0.72.0";
/// The hash of the pinned version's npm package, which is the same for every architecture.
const PINNED_INTEGRITY: &str = "sha512-xPmxRGr5Aur4/Kru8qdLNYxpXgc68UcHeQiu4Kt96HqH+5SMU32ND66tZCtgTkYeCC2uKrGP6MzIepOk/yl5ww==";

/// Gemini CLI's settings file, relative to the home directory.
const SETTINGS_PATH: &str = ".gemini/settings.json";

/// Gemini CLI, run non-interactively with its prompt on stdin.
pub struct GeminiAgent;

impl AgentDescription for GeminiAgent {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn display_name(&self) -> &'static str {
        "Gemini CLI"
    }

    fn logged_harness_name(&self) -> &'static str {
        "gemini_cli"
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

    fn pinned_version(&self) -> &'static str {
        PINNED_VERSION
    }

    fn npm_package(&self, version: &str, _is_arm: bool) -> AgentNpmPackage {
        AgentNpmPackage {
            name: "@google/gemini-cli".to_owned(),
            version: version.to_owned(),
            contents: NpmPackageContents::NodeScript("package/bundle/gemini.js"),
            integrity: (version == PINNED_VERSION).then_some(PINNED_INTEGRITY),
        }
    }
}

impl AgentLaunching for GeminiAgent {
    fn launch_arguments(&self, _options: &AgentLaunchOptions<'_>) -> Vec<String> {
        vec![
            "--yolo".to_owned(),
            // Unless a model is named, Gemini CLI first asks another model which one to use.
            "--model=gemini-2.5-pro".to_owned(),
            "--output-format=stream-json".to_owned(),
        ]
    }

    fn initial_settings_files(
        &self,
        options: &AgentLaunchOptions<'_>,
    ) -> Vec<(&'static str, String)> {
        let mut mcp_servers = Map::new();
        for server in options.mcp_server_commands() {
            let command = json!({ "command": server.program, "args": server.arguments });
            mcp_servers.insert(server.name.to_owned(), command);
        }

        let settings = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
            "general": {
                "enableAutoUpdate": false,
                "enableAutoUpdateNotification": false,
                // The attempts include the first request, which is not a retry.
                "maxAttempts": options.retries + 1,
            },
            // A script may repeat a call on purpose.
            "model": { "disableLoopDetection": true },
            "mcpServers": mcp_servers,
        });
        vec![(SETTINGS_PATH, settings.to_string())]
    }

    fn resume_arguments(&self) -> ResumeArguments {
        ResumeArguments::LatestSession(&["--resume=latest"])
    }

    fn base_environment(&self, _scenario: &Scenario) -> Vec<(&'static str, String)> {
        vec![
            ("GEMINI_CLI_NO_RELAUNCH", "true".to_owned()),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true".to_owned()),
        ]
    }

    fn api_key_variable(&self) -> &'static str {
        "GEMINI_API_KEY"
    }

    fn model_environment(
        &self,
        base_url: Option<&str>,
        _retries: u32,
    ) -> Vec<(&'static str, String)> {
        match base_url {
            Some(url) => vec![("GOOGLE_GEMINI_BASE_URL", url.to_owned())],
            None => Vec::new(),
        }
    }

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

impl AgentScriptTranslation for GeminiAgent {
    fn to_native_call(&self, step: &ScriptCall) -> NativeToolCall {
        tools::to_native_call(step)
    }
}

impl AgentRecordParsing for GeminiAgent {
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine> {
        output::parse_line(line)
    }

    fn is_usage_metric(&self, name: &str) -> bool {
        name == telemetry::TOKEN_METRIC || name == telemetry::STANDARD_TOKEN_METRIC
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        telemetry::interpret_entry(entry)
    }
}
