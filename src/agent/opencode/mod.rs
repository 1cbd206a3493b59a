//! OpenCode. It exports nothing: a plugin of Beacon's hands its events to the hook program.

mod output;
mod plugin;
mod tools;

use serde_json::{Map, json};

use super::beacon_integration::{AgentBeaconIntegration, InstalledHook};
use super::description::{
    AgentDescription, AgentNpmPackage, NpmPackageContents, default_unsupported_reason,
};
use super::launching::{AgentLaunchOptions, AgentLaunching, ResumeArguments, ShellOverride};
use super::parse_helpers::interpret_by_otel_conventions;
use super::record_parsing::AgentRecordParsing;
use super::script_translation::{AgentScriptTranslation, ModelRequestPurpose, ModelRequestSummary};
use crate::format::record::CollectionMode;
use crate::format::record::agent_output::AgentOutputLine;
use crate::format::record::hook::{HookPayload, HookRun};
use crate::format::record::otlp::OtlpEntry;
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::{HookMechanism, TelemetryProfile};
use crate::format::scenario::{AgentFeature, NativeToolCall, Scenario, ScriptCall};

const PINNED: &str = "1.19.5";
/// Of the amd64 build.
const INTEGRITY: &str = "sha512-i1qh7VooLGML9xX6ud93y0JA8j/1aPeDYRKjsmYXrJX1TjIWHgBBMkEbEJPZthpWbsJg//XfBgR6Kb7+NPaJiQ==";
const PLUGIN: &str = ".config/opencode/plugins/beacon.ts";

/// OpenCode, run as `opencode run`.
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
            modes_with_hooks: &[CollectionMode::User, CollectionMode::System],
            ..TelemetryProfile::OTLP_ONLY
        }
    }

    fn unsupported_reason(&self, feature: AgentFeature) -> Option<&'static str> {
        default_unsupported_reason(feature).filter(|_| feature != AgentFeature::Subagent)
    }

    fn pinned_version(&self) -> &'static str {
        PINNED
    }

    fn npm_package(&self, version: &str, arm: bool) -> AgentNpmPackage {
        AgentNpmPackage {
            name: format!("opencode-linux-{}", if arm { "arm64" } else { "x64" }),
            version: version.to_owned(),
            contents: NpmPackageContents::Executable("package/bin/opencode".to_owned()),
            integrity: (!arm && version == PINNED).then_some(INTEGRITY),
        }
    }
}

impl AgentLaunching for OpenCodeAgent {
    fn launch_arguments(&self, _: &AgentLaunchOptions<'_>) -> Vec<String> {
        [
            "run",
            "--format=json",
            "--thinking",
            "--title=Scripted",
            "--model=anthropic/claude-sonnet-4-5",
        ]
        .map(String::from)
        .into()
    }

    fn initial_settings_files(
        &self,
        launch: &AgentLaunchOptions<'_>,
    ) -> Vec<(&'static str, String)> {
        let server = |(name, words): &(&str, Vec<String>)| {
            (
                (*name).to_owned(),
                json!({ "type": "local", "command": words }),
            )
        };
        let settings = json!({
            "autoupdate": false, "share": "disabled", "snapshot": false, "permission": "allow",
            "provider": { "anthropic": { "options": { "baseURL": format!("{}/v1", launch.model_url) } } },
            "mcp": launch.mcp_servers.iter().map(server).collect::<Map<_, _>>(),
        });
        let plugin = launch
            .uses_reference_collector
            .then(|| (PLUGIN, include_str!("reference_plugin.ts").to_owned()));
        // As after an earlier start. Otherwise it tries to install this, under a lock that holds up its next process.
        let lock =
            json!({ "packages": { "": { "dependencies": { "@opencode-ai/plugin": "*" } } } });
        let files = [
            (".config/opencode/opencode.json", settings.to_string()),
            (".config/opencode/package-lock.json", lock.to_string()),
            (".config/opencode/node_modules/.keep", String::new()),
        ];
        files.into_iter().chain(plugin).collect()
    }

    fn resume_arguments(&self) -> ResumeArguments {
        ResumeArguments::LatestSession(&["--continue"])
    }

    fn base_environment(&self, _: &Scenario) -> Vec<(&'static str, String)> {
        let switches = [
            "OPENCODE_DISABLE_AUTOUPDATE",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS",
            "OPENCODE_DISABLE_LSP_DOWNLOAD",
            "OPENCODE_DISABLE_MODELS_FETCH",
            // With any plugin, it would wait for a package of its own.
            "npm_config_offline",
        ];
        switches.map(|name| (name, "true".to_owned())).into()
    }

    fn api_key_variable(&self) -> &'static str {
        "ANTHROPIC_API_KEY"
    }

    fn shell_override(&self) -> Option<ShellOverride> {
        Some(ShellOverride::EnvironmentVariable("SHELL"))
    }
}

impl AgentBeaconIntegration for OpenCodeAgent {
    fn beacon_settings_paths(&self) -> &'static [&'static str] {
        &[PLUGIN]
    }

    fn hooks_in_settings(&self, settings: &str) -> Vec<InstalledHook> {
        plugin::find_hook_in_source(settings).into_iter().collect()
    }

    fn parse_hook_run(&self, run: &HookRun) -> HookPayload {
        plugin::parse_hook_run(run)
    }
}

impl AgentScriptTranslation for OpenCodeAgent {
    fn to_native_call(&self, call: &ScriptCall) -> NativeToolCall {
        tools::to_native_call(call)
    }

    fn prerequisite_call(&self, call: &NativeToolCall, result: &str) -> Option<NativeToolCall> {
        tools::prerequisite_call(call, result)
    }

    /// A subagent is a session with a parent.
    fn classify_request(
        &self,
        request: &ModelRequestSummary<'_>,
        _: &Scenario,
    ) -> ModelRequestPurpose {
        let own = (request.header)("x-session-id").unwrap_or_default();
        request
            .as_side_request()
            .unwrap_or(match (request.header)("x-parent-session-id") {
                Some(parent) => ModelRequestPurpose::Turn {
                    session: parent,
                    subagent: Some(own),
                },
                None => ModelRequestPurpose::Turn {
                    session: own,
                    subagent: None,
                },
            })
    }
}

impl AgentRecordParsing for OpenCodeAgent {
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine> {
        output::parse_line(line)
    }

    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry {
        interpret_by_otel_conventions(entry, "")
    }
}
