//! Support for OpenCode.
//!
//! OpenCode exports no telemetry. Instead, Beacon installs a plugin that passes OpenCode's events
//! to Beacon's hook program.

mod output;
mod plugin;
mod tools;

use super::beacon_integration::{AgentBeaconIntegration, InstalledHook};
use super::description::AgentDescription;
use super::launching::{AgentLaunching, ShellOverride};
use super::parse_helpers::interpret_by_otel_conventions;
use super::record_parsing::AgentRecordParsing;
use super::script_translation::{AgentScriptTranslation, ModelRequestPurpose, ModelRequestSummary};
use crate::format::record::ReportedEventKind;
use crate::format::record::agent_output::AgentOutputLine;
use crate::format::record::did::DidCall;
use crate::format::record::hook::{HookPayload, HookRun, HookTrigger};
use crate::format::record::otlp::OtlpEntry;
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::{HookMechanism, TelemetryProfile};
use crate::format::scenario::agent_file::AgentFile;
use crate::format::scenario::{NativeToolCall, Scenario};

/// Where Beacon installs its plugin, relative to the home directory.
const PLUGIN_PATH: &str = ".config/opencode/plugins/beacon.ts";
/// Our substitute for Beacon's plugin, for runs that use the reference collector (our own small
/// collector) instead of a build of Beacon.
const REFERENCE_PLUGIN_SOURCE: &str = include_str!("reference_plugin.ts");

/// OpenCode, run non-interactively as `opencode run`.
pub struct OpenCodeAgent(pub &'static AgentFile);

impl AgentDescription for OpenCodeAgent {
    fn file(&self) -> &'static AgentFile {
        self.0
    }

    fn telemetry_profile(&self) -> &'static TelemetryProfile {
        &TelemetryProfile {
            exports_otlp: false,
            hook_mechanism: HookMechanism::Plugin,
            ..TelemetryProfile::OTLP_ONLY
        }
    }
}

impl AgentLaunching for OpenCodeAgent {
    fn reference_settings_file(&self) -> Option<(&'static str, String)> {
        Some((PLUGIN_PATH, REFERENCE_PLUGIN_SOURCE.to_owned()))
    }

    fn shell_override(&self) -> Option<ShellOverride> {
        Some(ShellOverride::EnvironmentVariable("SHELL"))
    }
}

impl AgentBeaconIntegration for OpenCodeAgent {
    fn beacon_settings_paths(&self) -> &'static [&'static str] {
        &[PLUGIN_PATH]
    }

    fn hooks_in_settings(&self, plugin_source: &str) -> Vec<InstalledHook> {
        Vec::from_iter(plugin::find_hook_in_source(plugin_source))
    }

    /// The plugin passes on every step.
    fn must_call_hook(
        &self,
        _: HookTrigger<'_>,
        _: ReportedEventKind,
        _: Option<&DidCall>,
    ) -> bool {
        true
    }

    fn parse_hook_run(&self, run: &HookRun) -> HookPayload {
        plugin::parse_hook_run(&self.0.tools, run)
    }
}

impl AgentScriptTranslation for OpenCodeAgent {
    fn prerequisite_call(&self, call: &NativeToolCall, result: &str) -> Option<NativeToolCall> {
        tools::prerequisite_call(call, result)
    }

    fn classify_request(
        &self,
        request: &ModelRequestSummary<'_>,
        _scenario: &Scenario,
    ) -> ModelRequestPurpose {
        if let Some(side_request) = request.as_side_request() {
            return side_request;
        }

        // OpenCode runs a subagent as a separate session that has a parent.
        let session_id = (request.header)("x-session-id").unwrap_or_default();
        match (request.header)("x-parent-session-id") {
            Some(parent_id) => ModelRequestPurpose::Turn {
                session: parent_id,
                subagent: Some(session_id),
            },
            None => ModelRequestPurpose::Turn {
                session: session_id,
                subagent: None,
            },
        }
    }
}

impl AgentRecordParsing for OpenCodeAgent {
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine> {
        output::parse_line(&self.0.tools, line)
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        // OpenCode is not expected to export anything, so there is no name prefix to remove.
        interpret_by_otel_conventions(entry, "")
    }
}
