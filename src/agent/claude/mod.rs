//! Claude Code.

mod output;
mod telemetry;
mod tools;

use serde_json::{Value, json};

use super::contract::{Agent, Package};
use crate::record::otlp::Entry;
use crate::record::output::{CallStart, Line};
use crate::record::sent::Meaning;
use crate::scenario::{Scenario, ToolCall};

const PINNED: &str = "2.1.220";

/// The hashes of some amd64 builds.
const KNOWN_INTEGRITY: [(&str, &str); 2] = [
    (PINNED, "sha512-3CGFCnI0gpgsqNeJruFALBDGJaKXOuok3alQEg56ty2yOPpIrOx/r2Y0+T4uhJl7kP5Hzw4IFkxo4DZKWvzQ7Q=="),
    ("2.1.358", "sha512-hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA=="),
];

/// Claude Code, run with `-p`.
pub struct Claude;

impl Agent for Claude {
    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn harness(&self) -> &'static str {
        "claude_code"
    }

    fn pinned_version(&self) -> &'static str {
        PINNED
    }

    fn package(&self, version: &str, arm: bool) -> Package {
        Package {
            name: format!("@anthropic-ai/claude-code-linux-{}", if arm { "arm64" } else { "x64" }),
            program: "package/claude",
            integrity: KNOWN_INTEGRITY.iter().find(|(known, _)| !arm && *known == version).map(|(_, hash)| *hash),
        }
    }

    fn program(&self) -> &'static str {
        "/home/agent/.local/bin/claude"
    }

    fn arguments(&self, scenario: &Scenario, budget: Option<f64>) -> Vec<String> {
        let always = ["-p", "--output-format", "stream-json", "--verbose", "--dangerously-skip-permissions"];
        let mut words = always.map(String::from).to_vec();
        words.extend(budget.map(|dollars| format!("--max-budget-usd={dollars}")));
        words.extend(scenario.tools.iter().flat_map(|tools| ["--tools".into(), tools.join(",")]));
        if !scenario.disallowed_tools.is_empty() {
            words.push(format!("--disallowedTools={}", scenario.disallowed_tools.join(",")));
        }
        words
    }

    fn environment(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("ENABLE_TOOL_SEARCH", "false"),
            ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
        ]
    }

    fn key_variable(&self) -> &'static str {
        "ANTHROPIC_API_KEY"
    }

    fn model_environment(&self, base_url: Option<&str>, live: bool) -> Vec<(&'static str, String)> {
        // Its own ten retries take three minutes.
        let retries = ("CLAUDE_CODE_MAX_RETRIES", if live { "4" } else { "0" }.to_owned());
        base_url.map(|url| ("ANTHROPIC_BASE_URL", url.to_owned())).into_iter().chain([retries]).collect()
    }

    fn telemetry_environment(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("CLAUDE_CODE_ENABLE_TELEMETRY", "1"),
            ("OTEL_LOGS_EXPORTER", "otlp"),
            ("OTEL_METRICS_EXPORTER", "otlp"),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4317"),
            ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "delta"),
            ("OTEL_LOG_TOOL_DETAILS", "1"),
            ("OTEL_LOG_USER_PROMPTS", "1"),
        ]
    }

    fn settings_files(&self) -> &'static [&'static str] {
        &[".claude/settings.json", ".claude/settings.local.json"]
    }

    fn beacon_in_settings(&self, settings: &Value) -> [Vec<String>; 2] {
        let members = |section: &str| settings[section].as_object().into_iter().flatten();
        let variables =
            members("env").filter(|(name, _)| name.starts_with("OTEL_") || *name == "CLAUDE_CODE_ENABLE_TELEMETRY");
        let hooks = members("hooks").filter(|(_, hook)| hook.to_string().contains("beacon"));
        [variables.map(|(name, _)| name.clone()).collect(), hooks.map(|(name, _)| name.clone()).collect()]
    }

    fn journal_folder(&self) -> &'static str {
        ".claude/projects"
    }

    fn subagent_call(&self, prompt: &str, description: &str) -> ToolCall {
        ToolCall::new("Agent", json!({"description": description, "prompt": prompt, "run_in_background": false}))
    }

    fn read_line(&self, line: &str) -> Option<Line> {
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
