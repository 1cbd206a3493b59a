//! Support for OpenAI's Codex CLI.
//!
//! A patch of several files may be logged as one event or as one for each file, so only an
//! expectation can require the later files. Codex keeps no record of some calls that a program
//! makes in code mode, such as typing into a command, and those are taken as they were sent.

mod finished_items;
mod hooks;
mod output;
mod telemetry;
mod tools;

use std::collections::HashMap;

use serde_json::Value;

use super::beacon_integration::{AgentBeaconIntegration, HookWrapper, InstalledHook};
use super::description::{
    AgentDescription, AgentNpmPackage, default_unsupported_reason, npm_architecture,
};
use super::json_settings::find_beacon_hooks;
use super::launching::{AgentLaunchOptions, AgentLaunching, SessionFilesLocation};
use super::parse_helpers::object_members;
use super::record_parsing::AgentRecordParsing;
use super::script_translation::AgentScriptTranslation;
use crate::format::record::UsageMeasure;
use crate::format::record::agent_output::AgentOutputLine;
use crate::format::record::hook::{HookPayload, HookRun};
use crate::format::record::otlp::{OtlpEntry, OtlpExport};
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::{HookMechanism, TelemetryProfile};
use crate::format::scenario::agent_file::AgentFile;
use crate::format::scenario::{AgentFeature, NativeToolCall, ScriptCall};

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
pub struct CodexAgent(pub &'static AgentFile);

impl AgentDescription for CodexAgent {
    fn file(&self) -> &'static AgentFile {
        self.0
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
            program_tool: Some(tools::PROGRAM_TOOL),
            hook_mechanism: HookMechanism::OnceTrusted,
            ..TelemetryProfile::OTLP_ONLY
        }
    }

    /// Patches and MCP calls are built in `tools.rs`, so the file does not list them.
    fn unsupported_reason(&self, feature: AgentFeature) -> Option<&'static str> {
        match feature {
            AgentFeature::Write | AgentFeature::Edit | AgentFeature::Mcp => None,
            _ => default_unsupported_reason(self.0, feature),
        }
    }

    /// Each platform's program is a version of its own.
    fn npm_package(&self, version: &str, is_arm: bool) -> AgentNpmPackage {
        AgentNpmPackage {
            version: format!("{version}-linux-{}", npm_architecture(is_arm)),
            ..AgentNpmPackage::from_file(self.0, version, is_arm)
        }
    }
}

impl AgentLaunching for CodexAgent {
    fn launch_arguments(&self, options: &AgentLaunchOptions<'_>) -> Vec<String> {
        let mut arguments = options.arguments_of(self.0);
        for server in options.mcp_server_commands() {
            // JSON strings and lists of strings are also valid TOML.
            let program = Value::from(server.program);
            let program_arguments = Value::from(server.arguments);
            arguments.push(format!(
                "--config=mcp_servers.{}={{command={program},args={program_arguments},required=true}}",
                server.name
            ));
        }
        arguments
    }

    fn reference_settings_file(&self) -> Option<(&'static str, String)> {
        Some((SETTINGS_PATH, REFERENCE_COLLECTOR_SETTINGS.to_owned()))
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
        let call = self.0.tools.call_for(&step.action);
        call.unwrap_or_else(|| tools::to_native_call(step))
    }

    fn follow_up_call(&self, call: &NativeToolCall, result: &str) -> Option<NativeToolCall> {
        tools::wait_for_subagent(call, result)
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
