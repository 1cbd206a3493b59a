//! Support for Anthropic's Claude Code, the default agent.

mod hooks;
mod input;
mod output;
mod telemetry;
mod tools;

use serde_json::Value;

use super::beacon_integration::{AgentBeaconIntegration, HookWrapper, InstalledHook};
use super::description::AgentDescription;
use super::json_settings::find_beacon_hooks;
use super::launching::{
    AgentLaunchOptions, AgentLaunching, AgentStdinMessage, ResumeArguments, SessionFilesLocation,
    ShellOverride,
};
use super::parse_helpers::object_members;
use super::record_parsing::AgentRecordParsing;
use super::script_translation::{AgentScriptTranslation, ModelRequestPurpose, ModelRequestSummary};
use crate::format::record::agent_output::{AgentOutputLine, ToolCallStart};
use crate::format::record::did::DidCall;
use crate::format::record::hook::{HookPayload, HookRun, HookTrigger};
use crate::format::record::otlp::OtlpEntry;
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::{HookMechanism, TelemetryProfile};
use crate::format::record::{ReportedEventKind, UsageMeasure};
use crate::format::scenario::agent_file::AgentFile;
use crate::format::scenario::{AgentFeature, NativeToolCall, Scenario, ScriptCall};

/// Claude Code, run non-interactively as `claude -p`.
pub struct ClaudeAgent(pub &'static AgentFile);

impl AgentDescription for ClaudeAgent {
    fn file(&self) -> &'static AgentFile {
        self.0
    }

    fn telemetry_profile(&self) -> &'static TelemetryProfile {
        &TelemetryProfile {
            // For every call, whatever its tool, Claude Code reports whether it was allowed.
            tools_with_decisions: None,
            usage_in_requests: UsageMeasure::ALL,
            usage_in_metrics: UsageMeasure::ALL,
            hook_mechanism: HookMechanism::Lifecycle,
            ..TelemetryProfile::OTLP_ONLY
        }
    }

    /// Claude Code has every feature that a scenario can need.
    fn unsupported_reason(&self, _feature: AgentFeature) -> Option<&'static str> {
        None
    }
}

impl AgentLaunching for ClaudeAgent {
    fn launch_arguments(&self, options: &AgentLaunchOptions<'_>) -> Vec<String> {
        input::launch_arguments(options)
    }

    fn resume_arguments(&self) -> ResumeArguments {
        ResumeArguments::BySessionId("--resume")
    }

    fn encode_stdin_message(&self, message: AgentStdinMessage<'_>) -> String {
        format!("{}\n", input::stdin_message_json(message))
    }

    fn scenario_environment(&self, scenario: &Scenario) -> Vec<(&'static str, String)> {
        let conversation = scenario.conversation();
        let mut variables = Vec::new();
        if !conversation.has_background_tasks() {
            variables.push(("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1".to_owned()));
        }
        if conversation.compaction_count() > 0 {
            // Unless it is given a context window size, Claude Code compacts the conversation only
            // after the API has refused a request.
            variables.push(("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "200000".to_owned()));
        }
        variables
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
            // Its default of 2 s is too short for a large last export on a busy machine.
            ("CLAUDE_CODE_OTEL_SHUTDOWN_TIMEOUT_MS", "30000"),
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
        let mut telemetry_variables = Vec::new();
        for (name, _) in object_members(&settings["env"]) {
            if name.starts_with("OTEL_") || name == "CLAUDE_CODE_ENABLE_TELEMETRY" {
                telemetry_variables.push(name.clone());
            }
        }
        Ok(telemetry_variables)
    }

    fn hooks_in_settings(&self, settings: &str) -> Vec<InstalledHook> {
        find_beacon_hooks(settings)
    }

    fn must_call_hook(
        &self,
        trigger: HookTrigger<'_>,
        kind: ReportedEventKind,
        call: Option<&DidCall>,
    ) -> bool {
        hooks::must_call_hook(trigger, kind, call)
    }

    fn hook_wrapper(&self) -> HookWrapper {
        HookWrapper::EnvironmentVariable("CLAUDE_CODE_SHELL_PREFIX")
    }

    fn would_run_hook(&self, hook: &InstalledHook, recorded_run: &HookRun) -> bool {
        hooks::would_run_hook(hook, recorded_run)
    }

    fn parse_hook_run(&self, run: &HookRun) -> HookPayload {
        hooks::parse_hook_run(run)
    }
}

impl AgentScriptTranslation for ClaudeAgent {
    fn to_native_call(&self, step: &ScriptCall) -> NativeToolCall {
        tools::to_native_call(step)
    }

    fn to_script_call(&self, call: &ToolCallStart) -> ScriptCall {
        tools::to_script_call(&call.tool.name, &call.input)
    }

    fn prerequisite_call(&self, call: &NativeToolCall, result: &str) -> Option<NativeToolCall> {
        tools::prerequisite_call(call, result)
    }

    /// Recognises Claude Code's side requests by their shape or wording. Any other request is a
    /// turn, whose headers name its session and subagent.
    fn classify_request(
        &self,
        request: &ModelRequestSummary<'_>,
        scenario: &Scenario,
    ) -> ModelRequestPurpose {
        if request.wants_json {
            return ModelRequestPurpose::SideRequest(r#"{"title":"Scripted session"}"#);
        }

        let user_text = request.latest_user_text;
        if user_text.contains("Your task is to create a detailed summary of") {
            let summary = "<summary>The steps so far were made.</summary>";
            return ModelRequestPurpose::SideRequest(summary);
        }

        // A side request is one that Claude Code makes for its own use, like the title and the
        // summary above. The others either offer no tools, or list the session's tools and forbid
        // their use. Only the wording identifies the second kind.
        let session_has_tools = scenario
            .tools
            .as_ref()
            .is_none_or(|tools| !tools.is_empty());
        let omits_session_tools = session_has_tools && !request.offers_tools;
        if omits_session_tools || user_text.contains("Describe your most recent action in") {
            return ModelRequestPurpose::SideRequest("Scripted.");
        }

        ModelRequestPurpose::Turn {
            session: (request.header)("x-claude-code-session-id").unwrap_or_default(),
            subagent: (request.header)("x-claude-code-agent-id"),
        }
    }
}

impl AgentRecordParsing for ClaudeAgent {
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine> {
        output::parse_line(line)
    }

    fn is_usage_metric(&self, name: &str) -> bool {
        name == telemetry::TOKEN_METRIC || name == telemetry::COST_METRIC
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        telemetry::interpret_entry(entry)
    }

    fn record_key_attributes(&self) -> &'static [&'static str] {
        // Each process numbers its records from zero, even within one session, so the timestamp is
        // needed to tell the processes apart.
        &["session.id", "event.sequence", "event.timestamp"]
    }

    fn call_from_otlp_entry(&self, entry: &OtlpEntry) -> Option<ToolCallStart> {
        telemetry::reconstruct_call(entry)
    }
}
