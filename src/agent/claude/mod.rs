//! Claude Code.

mod hooks;
mod input;
mod output;
mod telemetry;
mod tools;

use serde_json::Value;

use super::beacon_integration::{AgentBeaconIntegration, HookWrapper, InstalledHook};
use super::description::{AgentDescription, AgentNpmPackage, NpmPackageContents};
use super::launching::{
    AgentLaunchOptions, AgentLaunching, AgentStdinMessage, ResumeArguments, SessionFilesLocation,
    ShellOverride,
};
use super::record_parsing::AgentRecordParsing;
use super::script_translation::{AgentScriptTranslation, ModelRequestPurpose, ModelRequestSummary};
use crate::format::record::agent_output::{AgentOutputLine, ToolCallStart};
use crate::format::record::hook::{HookPayload, HookRun};
use crate::format::record::otlp::OtlpEntry;
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::{HookMechanism, TelemetryProfile};
use crate::format::record::{CollectionMode, UsageMeasure};
use crate::format::scenario::{AgentFeature, NativeToolCall, Scenario, ScriptCall};

const PINNED: &str = "2.1.220";

/// The hashes of some amd64 builds.
const KNOWN_INTEGRITY: [(&str, &str); 2] = [
    (
        PINNED,
        "sha512-3CGFCnI0gpgsqNeJruFALBDGJaKXOuok3alQEg56ty2yOPpIrOx/r2Y0+T4uhJl7kP5Hzw4IFkxo4DZKWvzQ7Q==",
    ),
    (
        "2.1.358",
        "sha512-hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA==",
    ),
];

/// Claude Code, run with `-p`.
pub struct ClaudeAgent;

impl AgentDescription for ClaudeAgent {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn display_name(&self) -> &'static str {
        "Claude Code"
    }

    fn logged_harness_name(&self) -> &'static str {
        "claude_code"
    }

    fn collection_modes(&self) -> &'static [CollectionMode] {
        &CollectionMode::ALL
    }

    fn telemetry_profile(&self) -> &'static TelemetryProfile {
        &TelemetryProfile {
            tools_with_decisions: None,
            usage_in_requests: UsageMeasure::ALL,
            usage_in_metrics: UsageMeasure::ALL,
            hook_mechanism: HookMechanism::Lifecycle,
            modes_with_hooks: &[CollectionMode::System],
            ..TelemetryProfile::OTLP_ONLY
        }
    }

    fn unsupported_reason(&self, _: AgentFeature) -> Option<&'static str> {
        None
    }

    fn pinned_version(&self) -> &'static str {
        PINNED
    }

    fn npm_package(&self, version: &str, arm: bool) -> AgentNpmPackage {
        AgentNpmPackage {
            name: format!(
                "@anthropic-ai/claude-code-linux-{}",
                if arm { "arm64" } else { "x64" }
            ),
            version: version.to_owned(),
            contents: NpmPackageContents::Executable("package/claude".to_owned()),
            integrity: KNOWN_INTEGRITY
                .iter()
                .find(|(known, _)| !arm && *known == version)
                .map(|(_, hash)| *hash),
        }
    }
}

impl AgentLaunching for ClaudeAgent {
    fn launch_arguments(&self, launch: &AgentLaunchOptions<'_>) -> Vec<String> {
        input::launch_arguments(launch)
    }

    fn resume_arguments(&self) -> ResumeArguments {
        ResumeArguments::BySessionId("--resume")
    }

    fn encode_stdin_message(&self, input: AgentStdinMessage<'_>) -> String {
        format!("{}\n", input::stdin_message_json(input))
    }

    fn base_environment(&self, scenario: &Scenario) -> Vec<(&'static str, String)> {
        let always = [
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("ENABLE_TOOL_SEARCH", "false"),
        ];
        let foreground = (!scenario.conversation().has_background_tasks())
            .then_some(("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"));
        // Without a window of its own, it waits for the API to refuse a request.
        let window = (scenario.conversation().compaction_count() > 0)
            .then_some(("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "200000"));
        always
            .into_iter()
            .chain(foreground)
            .chain(window)
            .map(|(name, value)| (name, value.to_owned()))
            .collect()
    }

    fn api_key_variable(&self) -> &'static str {
        "ANTHROPIC_API_KEY"
    }

    fn model_environment(
        &self,
        base_url: Option<&str>,
        retries: u32,
    ) -> Vec<(&'static str, String)> {
        let retries = ("CLAUDE_CODE_MAX_RETRIES", retries.to_string());
        base_url
            .map(|url| ("ANTHROPIC_BASE_URL", url.to_owned()))
            .into_iter()
            .chain([retries])
            .collect()
    }

    fn reference_telemetry_environment(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("CLAUDE_CODE_ENABLE_TELEMETRY", "1"),
            ("OTEL_LOGS_EXPORTER", "otlp"),
            ("OTEL_METRICS_EXPORTER", "otlp"),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4317"),
            ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "delta"),
            ("OTEL_METRIC_EXPORT_INTERVAL", "5000"),
            ("OTEL_LOG_TOOL_DETAILS", "1"),
            ("OTEL_LOG_USER_PROMPTS", "1"),
        ]
    }

    fn session_files_location(&self) -> Option<SessionFilesLocation> {
        Some(SessionFilesLocation {
            agent_directory: ".claude",
            directory_override_variable: None,
            sessions_subdirectory: "projects",
        })
    }

    fn shell_override(&self) -> Option<ShellOverride> {
        Some(ShellOverride::EnvironmentVariable("CLAUDE_CODE_SHELL"))
    }
}

impl AgentBeaconIntegration for ClaudeAgent {
    fn beacon_settings_paths(&self) -> &'static [&'static str] {
        &[".claude/settings.json", ".claude/settings.local.json"]
    }

    fn telemetry_in_settings(&self, settings: &str) -> Result<Vec<String>, String> {
        let settings: Value = serde_json::from_str(settings).map_err(|error| error.to_string())?;
        let names = settings["env"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name);
        Ok(names
            .filter(|name| name.starts_with("OTEL_") || *name == "CLAUDE_CODE_ENABLE_TELEMETRY")
            .cloned()
            .collect())
    }

    fn hooks_in_settings(&self, settings: &str) -> Vec<InstalledHook> {
        hooks::hooks_in_settings(&serde_json::from_str(settings).unwrap_or_default())
    }

    fn hook_wrapper(&self) -> HookWrapper {
        HookWrapper::EnvironmentVariable("CLAUDE_CODE_SHELL_PREFIX")
    }

    fn would_run_hook(&self, hook: &InstalledHook, call: &HookRun) -> bool {
        hooks::would_run_hook(hook, call)
    }

    fn parse_hook_run(&self, run: &HookRun) -> HookPayload {
        hooks::parse_hook_run(run)
    }
}

impl AgentScriptTranslation for ClaudeAgent {
    fn to_native_call(&self, call: &ScriptCall) -> NativeToolCall {
        tools::to_native_call(call)
    }

    fn to_script_call(&self, call: &ToolCallStart) -> ScriptCall {
        tools::to_script_call(&call.tool.name, &call.input)
    }

    fn prerequisite_call(&self, call: &NativeToolCall, result: &str) -> Option<NativeToolCall> {
        tools::prerequisite_call(call, result)
    }

    fn classify_request(
        &self,
        request: &ModelRequestSummary<'_>,
        scenario: &Scenario,
    ) -> ModelRequestPurpose {
        let has_tools = scenario
            .tools
            .as_ref()
            .is_none_or(|tools| !tools.is_empty());
        match request.latest_user_text {
            _ if request.wants_json => {
                ModelRequestPurpose::SideRequest(r#"{"title":"Scripted session"}"#)
            }
            words if words.contains("Your task is to create a detailed summary of") => {
                ModelRequestPurpose::SideRequest("<summary>The steps so far were made.</summary>")
            }
            // Its side requests offer no tools, or borrow the session's and forbid their use.
            words
                if (has_tools && !request.offers_tools)
                    || words.contains("Describe your most recent action in") =>
            {
                ModelRequestPurpose::SideRequest("Scripted.")
            }
            _ => ModelRequestPurpose::Turn {
                session: (request.header)("x-claude-code-session-id").unwrap_or_default(),
                subagent: (request.header)("x-claude-code-agent-id"),
            },
        }
    }
}

impl AgentRecordParsing for ClaudeAgent {
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine> {
        output::parse_line(line)
    }

    fn is_usage_metric(&self, name: &str) -> bool {
        [telemetry::TOKEN_METRIC, telemetry::COST_METRIC].contains(&name)
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        telemetry::interpret_entry(entry)
    }

    fn record_key_attributes(&self) -> &'static [&'static str] {
        // Each process counts from zero, also within one session. The time tells the processes apart.
        &["session.id", "event.sequence", "event.timestamp"]
    }

    fn call_from_otlp_entry(&self, entry: &OtlpEntry) -> Option<ToolCallStart> {
        telemetry::call_from_entry(entry)
    }
}
