//! GitHub's Copilot CLI.

mod output;
mod telemetry;
mod tools;

use serde_json::{Map, json};

use super::contract::{Agent, Contents, Journal, Launch, Package, ROOT_CERTIFICATE, Resume};
use crate::format::record::Measure;
use crate::format::record::habits::Habits;
use crate::format::record::otlp::Entry;
use crate::format::record::output::Line;
use crate::format::record::sent::Meaning;
use crate::format::scenario::{Call, Scenario, ToolCall};

const PINNED: &str = "1.0.102";
/// Of the amd64 build.
const INTEGRITY: &str = "sha512-eGHPbsP0p2QgfVZCjtbGBFZPBOJQ0DN7xIbBRAo7oG8b1zfLirQIdfI4h8Iy68Dv2cKJGJZg2/EO7W7KpIMJOw==";

/// Copilot CLI, with its prompt on stdin and a model of the user's own.
pub struct Copilot;

impl Agent for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn title(&self) -> &'static str {
        "Copilot CLI"
    }

    fn harness(&self) -> &'static str {
        "copilot_cli"
    }

    fn beacon_word(&self) -> Option<&'static str> {
        None
    }

    fn habits(&self) -> &'static Habits {
        &Habits {
            in_requests: &[
                Measure::Input,
                Measure::Output,
                Measure::CacheRead,
                Measure::CacheCreation,
            ],
            mask: Some("******"),
            ..Habits::PLAIN
        }
    }

    fn pinned_version(&self) -> &'static str {
        PINNED
    }

    fn package(&self, version: &str, arm: bool) -> Package {
        Package {
            name: format!(
                "@github/copilot-linux-{}",
                if arm { "arm64" } else { "x64" }
            ),
            version: version.to_owned(),
            contents: Contents::Program("package/copilot".to_owned()),
            integrity: (!arm && version == PINNED).then_some(INTEGRITY),
        }
    }

    fn arguments(&self, _: &Launch<'_>) -> Vec<String> {
        [
            "--allow-all",
            "--output-format=json",
            "--disable-builtin-mcps",
        ]
        .map(String::from)
        .into()
    }

    fn files(&self, launch: &Launch<'_>) -> Vec<(&'static str, String)> {
        let server = |(name, words): &(&str, Vec<String>)| {
            let (command, args) = words.split_first()?;
            Some((
                (*name).to_owned(),
                json!({ "type": "local", "command": command, "args": args, "tools": ["*"] }),
            ))
        };
        let servers: Map<_, _> = launch.mcp_servers.iter().filter_map(server).collect();
        vec![(
            ".copilot/mcp-config.json",
            json!({ "mcpServers": servers }).to_string(),
        )]
    }

    fn resume(&self) -> Resume {
        Resume::Latest(&["--continue"])
    }

    /// Beacon configures nothing of it. The last three are what Beacon's manual tells its users to set.
    fn environment(&self, _: &Scenario) -> Vec<(&'static str, String)> {
        let variables = [
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("COPILOT_PROVIDER_TYPE", "anthropic"),
            ("COPILOT_MODEL", "claude-sonnet-4.5"),
            ("SSL_CERT_FILE", ROOT_CERTIFICATE),
            ("COPILOT_OTEL_ENABLED", "true"),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4318"),
            ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true"),
        ];
        variables
            .map(|(name, value)| (name, value.to_owned()))
            .into()
    }

    fn key_variable(&self) -> &'static str {
        "COPILOT_PROVIDER_API_KEY"
    }

    fn model_environment(
        &self,
        base_url: Option<&str>,
        _retries: u32,
    ) -> Vec<(&'static str, String)> {
        base_url
            .map(|url| ("COPILOT_PROVIDER_BASE_URL", url.to_owned()))
            .into_iter()
            .collect()
    }

    fn journal(&self) -> Option<Journal> {
        Some(Journal {
            home: ".copilot",
            moved_by: None,
            folder: "session-state",
        })
    }

    fn tool_call(&self, call: &Call) -> ToolCall {
        tools::tool_call(call)
    }

    fn read_own_line(&self, line: &str) -> Option<Line> {
        output::read(line)
    }

    fn read_entry(&self, entry: &Entry) -> Meaning {
        telemetry::read(entry)
    }
}
