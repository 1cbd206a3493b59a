//! OpenAI's Codex CLI.

mod output;
mod telemetry;
mod tools;

use std::collections::HashMap;

use serde_json::Value;

use super::beacon_integration::AgentBeaconIntegration;
use super::description::{
    AgentDescription, AgentNpmPackage, NpmPackageContents, default_unsupported_reason,
};
use super::launching::{
    AgentLaunchOptions, AgentLaunching, DUMMY_ROOT_CERTIFICATE_PATH, ResumeArguments,
    SessionFilesLocation,
};
use super::record_parsing::AgentRecordParsing;
use super::script_translation::AgentScriptTranslation;
use crate::format::record::agent_output::AgentOutputLine;
use crate::format::record::otlp::{OtlpEntry, OtlpExport};
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::record::{CollectionMode, UsageMeasure};
use crate::format::scenario::{AgentFeature, NativeToolCall, Scenario, ScriptCall};

const PINNED: &str = "0.177.3";
/// Of the amd64 build.
const INTEGRITY: &str = "sha512-l6avzBA53njl5CfebGNa2PN/sYb7QrNMgb598P9SRgpGmemNGVrt3IeW8Ov4ZCsZdMzkoZvl897mBzR+RjzRmg==";
/// Under this name it offers plain function tools.
const MODEL: &str = "gpt-5.5";
const KEY_VARIABLE: &str = "OPENAI_API_KEY";
const SETTINGS: &str = ".codex/config.toml";

const TO_REFERENCE: &str = r#"[otel]
log_user_prompt = true
exporter = { otlp-grpc = { endpoint = "http://127.0.0.1:4317" } }
metrics_exporter = { otlp-grpc = { endpoint = "http://127.0.0.1:4317" } }
"#;

/// Codex, run as `codex exec`.
pub struct CodexAgent;

impl AgentDescription for CodexAgent {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn display_name(&self) -> &'static str {
        "Codex"
    }

    fn logged_harness_name(&self) -> &'static str {
        "codex_cli"
    }

    fn collection_modes(&self) -> &'static [CollectionMode] {
        &CollectionMode::ALL
    }

    fn telemetry_profile(&self) -> &'static TelemetryProfile {
        &TelemetryProfile {
            tools_with_decisions: Some(&[tools::SHELL_TOOL, tools::PATCH_TOOL]),
            decisions_have_commands: false,
            usage_in_metrics: &[
                UsageMeasure::Input,
                UsageMeasure::Output,
                UsageMeasure::CacheRead,
            ],
            metrics_have_sessions: false,
            ..TelemetryProfile::OTLP_ONLY
        }
    }

    fn unsupported_reason(&self, feature: AgentFeature) -> Option<&'static str> {
        if feature == AgentFeature::Read {
            Some("it has no tool that reads a file")
        } else {
            default_unsupported_reason(feature)
        }
    }

    fn pinned_version(&self) -> &'static str {
        PINNED
    }

    fn npm_package(&self, version: &str, arm: bool) -> AgentNpmPackage {
        let (platform, target) = if arm {
            ("arm64", "aarch64")
        } else {
            ("x64", "x86_64")
        };
        AgentNpmPackage {
            name: "@openai/codex".to_owned(),
            version: format!("{version}-linux-{platform}"),
            contents: NpmPackageContents::Executable(format!(
                "package/vendor/{target}-unknown-linux-musl/bin/codex"
            )),
            integrity: (!arm && version == PINNED).then_some(INTEGRITY),
        }
    }
}

impl AgentLaunching for CodexAgent {
    /// Its settings go on the command line, since `beacon ci exec` gives it another home.
    fn launch_arguments(&self, launch: &AgentLaunchOptions<'_>) -> Vec<String> {
        let provider = format!(
            r#"{{name="scripted",base_url="{}/v1",env_key="{KEY_VARIABLE}",request_max_retries={},stream_max_retries=0}}"#,
            launch.model_url, launch.retries
        );
        let mut settings = vec![
            "model_provider=scripted".to_owned(),
            format!("model_providers.scripted={provider}"),
            "check_for_update_on_startup=false".to_owned(),
            "feedback.enabled=false".to_owned(),
        ];
        settings.extend(
            ["plugins", "apps", "remote_plugin"].map(|feature| format!("features.{feature}=false")),
        );
        for (name, words) in &launch.mcp_servers {
            let Some((command, args)) = words.split_first() else {
                continue;
            };
            let (command, args) = (Value::from(command.as_str()), Value::from(args));
            settings.push(format!(
                "mcp_servers.{name}={{command={command},args={args},required=true}}"
            ));
        }
        let fixed = [
            "exec",
            "--json",
            "--skip-git-repo-check",
            "--dangerously-bypass-approvals-and-sandbox",
            "-m",
            MODEL,
        ];
        fixed
            .map(String::from)
            .into_iter()
            .chain(settings.iter().map(|setting| format!("--config={setting}")))
            .collect()
    }

    fn initial_settings_files(
        &self,
        launch: &AgentLaunchOptions<'_>,
    ) -> Vec<(&'static str, String)> {
        launch
            .uses_reference_collector
            .then(|| (SETTINGS, TO_REFERENCE.to_owned()))
            .into_iter()
            .collect()
    }

    fn resume_arguments(&self) -> ResumeArguments {
        ResumeArguments::LatestSession(&["resume", "--last", "-"])
    }

    fn base_environment(&self, _: &Scenario) -> Vec<(&'static str, String)> {
        vec![("SSL_CERT_FILE", DUMMY_ROOT_CERTIFICATE_PATH.to_owned())]
    }

    fn api_key_variable(&self) -> &'static str {
        KEY_VARIABLE
    }

    fn session_files_location(&self) -> Option<SessionFilesLocation> {
        Some(SessionFilesLocation {
            agent_directory: ".codex",
            directory_override_variable: Some("CODEX_HOME"),
            sessions_subdirectory: "sessions",
        })
    }
}

impl AgentBeaconIntegration for CodexAgent {
    fn beacon_settings_paths(&self) -> &'static [&'static str] {
        &[SETTINGS]
    }

    fn telemetry_in_settings(&self, settings: &str) -> Result<Vec<String>, String> {
        let settings: Value =
            toml::from_str(settings).map_err(|error| error.message().to_owned())?;
        Ok(settings["otel"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| format!("otel.{name}"))
            .collect())
    }
}

impl AgentScriptTranslation for CodexAgent {
    fn to_native_call(&self, call: &ScriptCall) -> NativeToolCall {
        tools::to_native_call(call)
    }

    fn fill_runtime_arguments(
        &self,
        call: NativeToolCall,
        results: &HashMap<String, String>,
    ) -> NativeToolCall {
        tools::fill_running_session_id(call, results)
    }
}

impl AgentRecordParsing for CodexAgent {
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine> {
        output::parse_line(line)
    }

    fn is_usage_metric(&self, name: &str) -> bool {
        name == telemetry::TOKEN_METRIC
    }

    fn otlp_entries(&self, export: &OtlpExport) -> Vec<OtlpEntry> {
        telemetry::subtract_cached_input_tokens(export.entries(|name| self.is_usage_metric(name)))
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        telemetry::interpret_entry(entry)
    }
}
