//! Google's Gemini CLI.

mod output;
mod telemetry;
mod tools;

use serde_json::{Map, Value, json};

use super::beacon_integration::AgentBeaconIntegration;
use super::description::{AgentDescription, AgentNpmPackage, NpmPackageContents};
use super::launching::{
    AgentLaunchOptions, AgentLaunching, ResumeArguments, SessionFilesLocation, ShellOverride,
};
use super::record_parsing::AgentRecordParsing;
use super::script_translation::AgentScriptTranslation;
use crate::format::record::UsageMeasure;
use crate::format::record::agent_output::AgentOutputLine;
use crate::format::record::otlp::OtlpEntry;
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::scenario::{NativeToolCall, Scenario, ScriptCall};

const PINNED: &str = "0.72.0";
const INTEGRITY: &str = "sha512-xPmxRGr5Aur4/Kru8qdLNYxpXgc68UcHeQiu4Kt96HqH+5SMU32ND66tZCtgTkYeCC2uKrGP6MzIepOk/yl5ww==";
const SETTINGS: &str = ".gemini/settings.json";

/// Gemini CLI, with its prompt on stdin.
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
            ..TelemetryProfile::OTLP_ONLY
        }
    }

    fn pinned_version(&self) -> &'static str {
        PINNED
    }

    fn npm_package(&self, version: &str, _arm: bool) -> AgentNpmPackage {
        AgentNpmPackage {
            name: "@google/gemini-cli".to_owned(),
            version: version.to_owned(),
            contents: NpmPackageContents::NodeScript("package/bundle/gemini.js"),
            integrity: (version == PINNED).then_some(INTEGRITY),
        }
    }
}

impl AgentLaunching for GeminiAgent {
    /// With a model named, it asks no other which to take.
    fn launch_arguments(&self, _: &AgentLaunchOptions<'_>) -> Vec<String> {
        [
            "--yolo",
            "--model=gemini-2.5-pro",
            "--output-format=stream-json",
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
                json!({ "command": command, "args": args }),
            ))
        };
        let settings = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": launch.retries + 1 },
            // A script may rightly repeat a call.
            "model": { "disableLoopDetection": true },
            "mcpServers": launch.mcp_servers.iter().filter_map(server).collect::<Map<_, _>>(),
        });
        vec![(SETTINGS, settings.to_string())]
    }

    fn resume_arguments(&self) -> ResumeArguments {
        ResumeArguments::LatestSession(&["--resume=latest"])
    }

    fn base_environment(&self, _: &Scenario) -> Vec<(&'static str, String)> {
        ["GEMINI_CLI_NO_RELAUNCH", "GEMINI_CLI_TRUST_WORKSPACE"]
            .map(|name| (name, "true".to_owned()))
            .into()
    }

    fn api_key_variable(&self) -> &'static str {
        "GEMINI_API_KEY"
    }

    fn model_environment(
        &self,
        base_url: Option<&str>,
        _retries: u32,
    ) -> Vec<(&'static str, String)> {
        base_url
            .map(|url| ("GOOGLE_GEMINI_BASE_URL", url.to_owned()))
            .into_iter()
            .collect()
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
        &[SETTINGS]
    }

    fn telemetry_in_settings(&self, settings: &str) -> Result<Vec<String>, String> {
        let settings: Value = serde_json::from_str(settings).map_err(|error| error.to_string())?;
        Ok(settings["telemetry"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| format!("telemetry.{name}"))
            .collect())
    }
}

impl AgentScriptTranslation for GeminiAgent {
    fn to_native_call(&self, call: &ScriptCall) -> NativeToolCall {
        tools::to_native_call(call)
    }
}

impl AgentRecordParsing for GeminiAgent {
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine> {
        output::parse_line(line)
    }

    fn is_usage_metric(&self, name: &str) -> bool {
        [telemetry::TOKEN_METRIC, telemetry::STANDARD_TOKEN_METRIC].contains(&name)
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        telemetry::interpret_entry(entry)
    }
}
