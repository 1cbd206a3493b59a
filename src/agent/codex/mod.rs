//! Support for OpenAI's Codex CLI.

mod hooks;
mod output;
mod telemetry;
mod tools;

use std::collections::HashMap;

use serde_json::Value;

use super::beacon_integration::{AgentBeaconIntegration, HookWrapper, InstalledHook};
use super::description::{
    AgentDescription, AgentNpmPackage, NpmPackageContents, default_unsupported_reason,
    npm_architecture,
};
use super::json_settings::find_beacon_hooks;
use super::launching::{
    AgentLaunchOptions, AgentLaunching, DUMMY_ROOT_CERTIFICATE_PATH, ResumeArguments,
    SessionFilesLocation,
};
use super::parse_helpers::object_members;
use super::record_parsing::AgentRecordParsing;
use super::script_translation::AgentScriptTranslation;
use crate::format::record::agent_output::AgentOutputLine;
use crate::format::record::hook::{HookPayload, HookRun};
use crate::format::record::otlp::{OtlpEntry, OtlpExport};
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::{HookMechanism, TelemetryProfile};
use crate::format::record::{CollectionMode, UsageMeasure};
use crate::format::scenario::{AgentFeature, NativeToolCall, Scenario, ScriptCall};

const PINNED_VERSION: &str = "0.177.3";
/// The hash of the pinned version's npm package for amd64.
const PINNED_AMD64_INTEGRITY: &str = "sha512-l6avzBA53njl5CfebGNa2PN/sYb7QrNMgb598P9SRgpGmemNGVrt3IeW8Ov4ZCsZdMzkoZvl897mBzR+RjzRmg==";

/// The model that Codex is told it is using. Codex chooses its tools by the model's name, and with
/// this one it offers the plain function tools that `tools.rs` calls.
const MODEL_NAME: &str = "gpt-5.5";
const API_KEY_VARIABLE: &str = "OPENAI_API_KEY";
/// Codex's settings file, relative to the home directory.
const SETTINGS_PATH: &str = ".codex/config.toml";

/// The settings that make Codex send its telemetry to the reference collector, our own substitute
/// for Beacon.
const REFERENCE_COLLECTOR_SETTINGS: &str = r#"[otel]
log_user_prompt = true
exporter = { otlp-grpc = { endpoint = "http://127.0.0.1:4317" } }
metrics_exporter = { otlp-grpc = { endpoint = "http://127.0.0.1:4317" } }
"#;

/// Codex, run non-interactively as `codex exec`.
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
            usage_span_child: Some("session_task.run"),
            input_includes_cache: true,
            metrics_have_sessions: false,
            hook_mechanism: HookMechanism::OnceTrusted,
            ..TelemetryProfile::OTLP_ONLY
        }
    }

    fn unsupported_reason(&self, feature: AgentFeature) -> Option<&'static str> {
        match feature {
            AgentFeature::Read => Some("it has no tool that reads a file"),
            _ => default_unsupported_reason(feature),
        }
    }

    fn pinned_version(&self) -> &'static str {
        PINNED_VERSION
    }

    fn npm_package(&self, version: &str, is_arm: bool) -> AgentNpmPackage {
        let rust_architecture = if is_arm { "aarch64" } else { "x86_64" };
        let executable = format!("package/vendor/{rust_architecture}-unknown-linux-musl/bin/codex");
        AgentNpmPackage {
            name: "@openai/codex".to_owned(),
            version: format!("{version}-linux-{}", npm_architecture(is_arm)),
            contents: NpmPackageContents::Executable(executable),
            integrity: (!is_arm && version == PINNED_VERSION).then_some(PINNED_AMD64_INTEGRITY),
        }
    }
}

impl AgentLaunching for CodexAgent {
    fn launch_arguments(&self, options: &AgentLaunchOptions<'_>) -> Vec<String> {
        let fixed_arguments = [
            "exec",
            "--json",
            "--skip-git-repo-check",
            "--dangerously-bypass-approvals-and-sandbox",
            "-m",
            MODEL_NAME,
        ];
        let mut arguments = Vec::from(fixed_arguments.map(String::from));
        for setting in command_line_settings(options) {
            arguments.push(format!("--config={setting}"));
        }
        arguments
    }

    fn initial_settings_files(
        &self,
        options: &AgentLaunchOptions<'_>,
    ) -> Vec<(&'static str, String)> {
        if options.uses_reference_collector {
            vec![(SETTINGS_PATH, REFERENCE_COLLECTOR_SETTINGS.to_owned())]
        } else {
            Vec::new()
        }
    }

    fn resume_arguments(&self) -> ResumeArguments {
        // The final `-` makes Codex read the prompt from stdin.
        ResumeArguments::LatestSession(&["resume", "--last", "-"])
    }

    fn base_environment(&self, _scenario: &Scenario) -> Vec<(&'static str, String)> {
        vec![("SSL_CERT_FILE", DUMMY_ROOT_CERTIFICATE_PATH.to_owned())]
    }

    fn api_key_variable(&self) -> &'static str {
        API_KEY_VARIABLE
    }

    fn session_files_location(&self) -> Option<SessionFilesLocation> {
        Some(SessionFilesLocation {
            agent_directory: ".codex",
            directory_override_variable: Some("CODEX_HOME"),
            sessions_subdirectory: "sessions",
        })
    }
}

/// Returns our settings for Codex, each as `key=value` in TOML. They are passed as arguments, and
/// not in the settings file, because `beacon ci exec` gives Codex a different home directory.
fn command_line_settings(options: &AgentLaunchOptions<'_>) -> Vec<String> {
    let model_provider = format!(
        r#"{{name="scripted",base_url="{}/v1",env_key="{API_KEY_VARIABLE}",request_max_retries={},stream_max_retries=0}}"#,
        options.model_url, options.retries
    );
    let mut settings = vec![
        "model_provider=scripted".to_owned(),
        format!("model_providers.scripted={model_provider}"),
        "check_for_update_on_startup=false".to_owned(),
        "feedback.enabled=false".to_owned(),
        "features.plugins=false".to_owned(),
        "features.apps=false".to_owned(),
        "features.remote_plugin=false".to_owned(),
    ];

    for server in options.mcp_server_commands() {
        // JSON strings and lists of strings are also valid TOML.
        let program = Value::from(server.program);
        let arguments = Value::from(server.arguments);
        settings.push(format!(
            "mcp_servers.{}={{command={program},args={arguments},required=true}}",
            server.name
        ));
    }
    settings
}

impl AgentBeaconIntegration for CodexAgent {
    fn beacon_settings_paths(&self) -> &'static [&'static str] {
        &[SETTINGS_PATH, ".codex/hooks.json"]
    }

    fn telemetry_in_settings(&self, settings: &str) -> Result<Vec<String>, String> {
        // The file of hooks is JSON, and has no telemetry settings.
        if serde_json::from_str::<Value>(settings).is_ok() {
            return Ok(Vec::new());
        }
        let settings: Value =
            toml::from_str(settings).map_err(|error| error.message().to_owned())?;
        Ok(object_members(&settings["otel"])
            .map(|(name, _)| format!("otel.{name}"))
            .collect())
    }

    fn hooks_in_settings(&self, settings: &str) -> Vec<InstalledHook> {
        find_beacon_hooks(settings)
    }

    fn hook_wrapper(&self) -> HookWrapper {
        HookWrapper::BashStartupFile
    }

    fn parse_hook_run(&self, run: &HookRun) -> HookPayload {
        hooks::parse_hook_run(run)
    }
}

impl AgentScriptTranslation for CodexAgent {
    fn to_native_call(&self, step: &ScriptCall) -> NativeToolCall {
        tools::to_native_call(step)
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
        let mut entries = export.entries(|name| self.is_usage_metric(name));
        telemetry::subtract_cached_input_tokens(&mut entries);
        entries
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        telemetry::interpret_entry(entry)
    }
}
