//! Claude Code.

mod hooks;
mod input;
mod output;
mod telemetry;
mod tools;

use serde_json::Value;

use super::contract::{
    Agent, Contents, HookWrapper, Input, InstalledHook, Journal, Launch, ModelRequest, Package,
    Purpose, Resume, ShellChoice,
};
use crate::format::record::habits::{Habits, Hooking};
use crate::format::record::hook::{HookMeaning, HookRun};
use crate::format::record::otlp::Entry;
use crate::format::record::output::{CallStart, Line};
use crate::format::record::sent::Meaning;
use crate::format::record::{Measure, Via};
use crate::format::scenario::{Call, Feature, Scenario, ToolCall};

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
pub struct Claude;

impl Agent for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn harness(&self) -> &'static str {
        "claude_code"
    }

    fn paths(&self) -> &'static [Via] {
        &Via::ALL
    }

    fn habits(&self) -> &'static Habits {
        &Habits {
            decides_on: None,
            in_requests: Measure::ALL,
            in_metrics: Measure::ALL,
            hooks: Hooking::Lifecycle,
            hooks_by: &[Via::System],
            ..Habits::PLAIN
        }
    }

    fn lack_of(&self, _: Feature) -> Option<&'static str> {
        None
    }

    fn pinned_version(&self) -> &'static str {
        PINNED
    }

    fn package(&self, version: &str, arm: bool) -> Package {
        Package {
            name: format!(
                "@anthropic-ai/claude-code-linux-{}",
                if arm { "arm64" } else { "x64" }
            ),
            version: version.to_owned(),
            contents: Contents::Program("package/claude".to_owned()),
            integrity: KNOWN_INTEGRITY
                .iter()
                .find(|(known, _)| !arm && *known == version)
                .map(|(_, hash)| *hash),
        }
    }

    fn arguments(&self, launch: &Launch<'_>) -> Vec<String> {
        input::arguments(launch)
    }

    fn resume(&self) -> Resume {
        Resume::ById("--resume")
    }

    fn input_line(&self, input: Input<'_>) -> String {
        format!("{}\n", input::message(input))
    }

    fn environment(&self, scenario: &Scenario) -> Vec<(&'static str, String)> {
        let always = [
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("ENABLE_TOOL_SEARCH", "false"),
        ];
        let foreground = (!scenario.conversation().has_background_tasks())
            .then_some(("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"));
        // Without a window of its own, it waits for the API to refuse a request.
        let window = (scenario.conversation().compactions() > 0)
            .then_some(("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "200000"));
        always
            .into_iter()
            .chain(foreground)
            .chain(window)
            .map(|(name, value)| (name, value.to_owned()))
            .collect()
    }

    fn key_variable(&self) -> &'static str {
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

    fn telemetry_environment(&self) -> &'static [(&'static str, &'static str)] {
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

    fn settings_files(&self) -> &'static [&'static str] {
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
        hooks::in_settings(&serde_json::from_str(settings).unwrap_or_default())
    }

    fn hook_wrapper(&self) -> HookWrapper {
        HookWrapper::Variable("CLAUDE_CODE_SHELL_PREFIX")
    }

    fn would_run(&self, hook: &InstalledHook, call: &HookRun) -> bool {
        hooks::would_run(hook, call)
    }

    fn read_hook(&self, run: &HookRun) -> HookMeaning {
        hooks::read(run)
    }

    fn journal(&self) -> Option<Journal> {
        Some(Journal {
            home: ".claude",
            moved_by: None,
            folder: "projects",
        })
    }

    fn shell_choice(&self) -> Option<ShellChoice> {
        Some(ShellChoice::Variable("CLAUDE_CODE_SHELL"))
    }

    fn tool_call(&self, call: &Call) -> ToolCall {
        tools::tool_call(call)
    }

    fn step_of(&self, call: &CallStart) -> Call {
        tools::step_of(&call.tool.name, &call.input)
    }

    fn prerequisite(&self, call: &ToolCall, result: &str) -> Option<ToolCall> {
        tools::prerequisite(call, result)
    }

    fn purpose(&self, request: &ModelRequest<'_>, scenario: &Scenario) -> Purpose {
        let has_tools = scenario
            .tools
            .as_ref()
            .is_none_or(|tools| !tools.is_empty());
        match request.latest_words {
            _ if request.wants_json => Purpose::Aside(r#"{"title":"Scripted session"}"#),
            words if words.contains("Your task is to create a detailed summary of") => {
                Purpose::Aside("<summary>The steps so far were made.</summary>")
            }
            // Its side requests offer no tools, or borrow the session's and forbid their use.
            words
                if (has_tools && !request.offers_tools)
                    || words.contains("Describe your most recent action in") =>
            {
                Purpose::Aside("Scripted.")
            }
            _ => Purpose::Turn {
                session: (request.header)("x-claude-code-session-id").unwrap_or_default(),
                subagent: (request.header)("x-claude-code-agent-id"),
            },
        }
    }

    fn read_own_line(&self, line: &str) -> Option<Line> {
        output::read(line)
    }

    fn is_usage_metric(&self, name: &str) -> bool {
        [telemetry::TOKEN_METRIC, telemetry::COST_METRIC].contains(&name)
    }

    fn read_entry(&self, entry: &Entry) -> Meaning {
        telemetry::read(entry)
    }

    fn key_attributes(&self) -> &'static [&'static str] {
        // Each process counts from zero, also within one session. The time tells the processes apart.
        &["session.id", "event.sequence", "event.timestamp"]
    }

    fn call_in(&self, entry: &Entry) -> Option<CallStart> {
        telemetry::call_in(entry)
    }
}
