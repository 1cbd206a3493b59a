//! Support for OpenCode.
//!
//! OpenCode exports no telemetry. Instead, Beacon installs a plugin that passes OpenCode's events
//! to Beacon's hook program.

mod output;
mod plugin;
mod tools;

use serde_json::{Map, Value, json};

use super::beacon_integration::{AgentBeaconIntegration, InstalledHook};
use super::description::{
    AgentDescription, AgentNpmPackage, NpmPackageContents, default_unsupported_reason,
    npm_architecture,
};
use super::launching::{AgentLaunchOptions, AgentLaunching, ResumeArguments, ShellOverride};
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
use crate::format::scenario::{AgentFeature, NativeToolCall, Scenario, ScriptCall};

const PINNED_VERSION: &str = "1.19.5";
/// The hash of the pinned version's npm package for amd64.
const PINNED_AMD64_INTEGRITY: &str = "sha512-i1qh7VooLGML9xX6ud93y0JA8j/1aPeDYRKjsmYXrJX1TjIWHgBBMkEbEJPZthpWbsJg//XfBgR6Kb7+NPaJiQ==";

/// Where Beacon installs its plugin, relative to the home directory.
const PLUGIN_PATH: &str = ".config/opencode/plugins/beacon.ts";
/// Our substitute for Beacon's plugin, for runs that use the reference collector (our own small
/// collector) instead of a build of Beacon.
const REFERENCE_PLUGIN_SOURCE: &str = include_str!("reference_plugin.ts");

/// OpenCode, run non-interactively as `opencode run`.
pub struct OpenCodeAgent;

impl AgentDescription for OpenCodeAgent {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn display_name(&self) -> &'static str {
        "OpenCode"
    }

    fn logged_harness_name(&self) -> &'static str {
        "opencode"
    }

    fn telemetry_profile(&self) -> &'static TelemetryProfile {
        &TelemetryProfile {
            exports_otlp: false,
            hook_mechanism: HookMechanism::Plugin,
            ..TelemetryProfile::OTLP_ONLY
        }
    }

    fn unsupported_reason(&self, feature: AgentFeature) -> Option<&'static str> {
        match feature {
            AgentFeature::Subagent => None,
            _ => default_unsupported_reason(feature),
        }
    }

    fn pinned_version(&self) -> &'static str {
        PINNED_VERSION
    }

    fn npm_package(&self, version: &str, is_arm: bool) -> AgentNpmPackage {
        AgentNpmPackage {
            name: format!("opencode-linux-{}", npm_architecture(is_arm)),
            version: version.to_owned(),
            contents: NpmPackageContents::Executable("package/bin/opencode".to_owned()),
            integrity: (!is_arm && version == PINNED_VERSION).then_some(PINNED_AMD64_INTEGRITY),
        }
    }
}

impl AgentLaunching for OpenCodeAgent {
    fn launch_arguments(&self, _options: &AgentLaunchOptions<'_>) -> Vec<String> {
        let arguments = [
            "run",
            "--format=json",
            "--thinking",
            "--title=Scripted",
            "--model=anthropic/claude-sonnet-4-5",
        ];
        Vec::from(arguments.map(String::from))
    }

    fn initial_settings_files(
        &self,
        options: &AgentLaunchOptions<'_>,
    ) -> Vec<(&'static str, String)> {
        let settings = user_settings(options);
        // This file and `node_modules` make the plugin package look installed. Otherwise OpenCode
        // tries to install it, while holding a lock that delays its next process.
        let package_lock =
            json!({ "packages": { "": { "dependencies": { "@opencode-ai/plugin": "*" } } } });

        let mut files = vec![
            (".config/opencode/opencode.json", settings.to_string()),
            (
                ".config/opencode/package-lock.json",
                package_lock.to_string(),
            ),
            (".config/opencode/node_modules/.keep", String::new()),
        ];
        if options.uses_reference_collector {
            files.push((PLUGIN_PATH, REFERENCE_PLUGIN_SOURCE.to_owned()));
        }
        files
    }

    fn resume_arguments(&self) -> ResumeArguments {
        ResumeArguments::LatestSession(&["--continue"])
    }

    fn base_environment(&self, _scenario: &Scenario) -> Vec<(&'static str, String)> {
        let switches = [
            "OPENCODE_DISABLE_AUTOUPDATE",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS",
            "OPENCODE_DISABLE_LSP_DOWNLOAD",
            "OPENCODE_DISABLE_MODELS_FETCH",
            // When any plugin is present, OpenCode would otherwise wait for a package download.
            "npm_config_offline",
        ];
        Vec::from(switches.map(|name| (name, "true".to_owned())))
    }

    fn api_key_variable(&self) -> &'static str {
        "ANTHROPIC_API_KEY"
    }

    fn shell_override(&self) -> Option<ShellOverride> {
        Some(ShellOverride::EnvironmentVariable("SHELL"))
    }
}

/// Returns the content of `opencode.json`, which names the model's URL and the MCP servers.
fn user_settings(options: &AgentLaunchOptions<'_>) -> Value {
    let mut mcp_servers = Map::new();
    for (name, command_line) in &options.mcp_servers {
        let server = json!({ "type": "local", "command": command_line });
        mcp_servers.insert((*name).to_owned(), server);
    }

    let base_url = format!("{}/v1", options.model_url);
    json!({
        "autoupdate": false,
        "share": "disabled",
        "snapshot": false,
        "permission": "allow",
        "provider": { "anthropic": { "options": { "baseURL": base_url } } },
        "mcp": mcp_servers,
    })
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
        plugin::parse_hook_run(run)
    }
}

impl AgentScriptTranslation for OpenCodeAgent {
    fn to_native_call(&self, step: &ScriptCall) -> NativeToolCall {
        tools::to_native_call(step)
    }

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
        output::parse_line(line)
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        // OpenCode is not expected to export anything, so there is no name prefix to remove.
        interpret_by_otel_conventions(entry, "")
    }
}
