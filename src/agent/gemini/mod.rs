//! Google's Gemini CLI.

mod output;
mod telemetry;
mod tools;

use serde_json::{Map, Value, json};

use super::contract::{Agent, Contents, Journal, Launch, Package, Resume, ShellChoice};
use crate::format::record::Measure;
use crate::format::record::habits::Habits;
use crate::format::record::otlp::Entry;
use crate::format::record::output::Line;
use crate::format::record::sent::Meaning;
use crate::format::scenario::{Call, Scenario, ToolCall};

const PINNED: &str = "0.72.0";
const INTEGRITY: &str = "sha512-xPmxRGr5Aur4/Kru8qdLNYxpXgc68UcHeQiu4Kt96HqH+5SMU32ND66tZCtgTkYeCC2uKrGP6MzIepOk/yl5ww==";
const SETTINGS: &str = ".gemini/settings.json";

/// Gemini CLI, with its prompt on stdin.
pub struct Gemini;

impl Agent for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn harness(&self) -> &'static str {
        "gemini_cli"
    }

    fn habits(&self) -> &'static Habits {
        &Habits {
            in_requests: &[Measure::Input, Measure::Output],
            in_metrics: &[Measure::Input, Measure::Output, Measure::CacheRead],
            ..Habits::PLAIN
        }
    }

    fn pinned_version(&self) -> &'static str {
        PINNED
    }

    fn package(&self, version: &str, _arm: bool) -> Package {
        Package {
            name: "@google/gemini-cli".to_owned(),
            version: version.to_owned(),
            contents: Contents::NodeScript("package/bundle/gemini.js"),
            integrity: (version == PINNED).then_some(INTEGRITY),
        }
    }

    /// With a model named, it asks no other which to take.
    fn arguments(&self, _: &Launch<'_>) -> Vec<String> {
        [
            "--yolo",
            "--model=gemini-2.5-pro",
            "--output-format=stream-json",
        ]
        .map(String::from)
        .into()
    }

    fn files(&self, launch: &Launch<'_>) -> Vec<(&'static str, String)> {
        let server = |(name, words): &(&str, Vec<String>)| {
            let (command, args) = words.split_first()?;
            Some((
                (*name).to_owned(),
                json!({ "command": command, "args": args }),
            ))
        };
        let settings = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": launch.retries + 1 },
            // A script may rightly repeat a call.
            "model": { "disableLoopDetection": true },
            "mcpServers": launch.mcp_servers.iter().filter_map(server).collect::<Map<_, _>>(),
        });
        vec![(SETTINGS, settings.to_string())]
    }

    fn resume(&self) -> Resume {
        Resume::Latest(&["--resume=latest"])
    }

    fn environment(&self, _: &Scenario) -> Vec<(&'static str, String)> {
        ["GEMINI_CLI_NO_RELAUNCH", "GEMINI_CLI_TRUST_WORKSPACE"]
            .map(|name| (name, "true".to_owned()))
            .into()
    }

    fn key_variable(&self) -> &'static str {
        "GEMINI_API_KEY"
    }

    fn model_environment(
        &self,
        base_url: Option<&str>,
        _retries: u32,
    ) -> Vec<(&'static str, String)> {
        base_url
            .map(|url| ("GOOGLE_GEMINI_BASE_URL", url.to_owned()))
            .into_iter()
            .collect()
    }

    fn telemetry_environment(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("GEMINI_TELEMETRY_ENABLED", "true"),
            ("GEMINI_TELEMETRY_TARGET", "local"),
            ("GEMINI_TELEMETRY_OTLP_ENDPOINT", "http://127.0.0.1:4317"),
            ("GEMINI_TELEMETRY_OTLP_PROTOCOL", "grpc"),
            ("GEMINI_TELEMETRY_LOG_PROMPTS", "true"),
            ("GEMINI_TELEMETRY_TRACES_ENABLED", "true"),
        ]
    }

    fn settings_files(&self) -> &'static [&'static str] {
        &[SETTINGS]
    }

    fn telemetry_in_settings(&self, settings: &str) -> Result<Vec<String>, String> {
        let settings: Value = serde_json::from_str(settings).map_err(|error| error.to_string())?;
        Ok(settings["telemetry"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| format!("telemetry.{name}"))
            .collect())
    }

    fn journal(&self) -> Option<Journal> {
        Some(Journal {
            home: ".gemini",
            moved_by: None,
            folder: "tmp",
        })
    }

    fn shell_choice(&self) -> Option<ShellChoice> {
        Some(ShellChoice::FirstOnPath)
    }

    fn tool_call(&self, call: &Call) -> ToolCall {
        tools::tool_call(call)
    }

    fn read_own_line(&self, line: &str) -> Option<Line> {
        output::read(line)
    }

    fn is_usage_metric(&self, name: &str) -> bool {
        [telemetry::TOKEN_METRIC, telemetry::STANDARD_TOKEN_METRIC].contains(&name)
    }

    fn read_entry(&self, entry: &Entry) -> Meaning {
        telemetry::read(entry)
    }
}
