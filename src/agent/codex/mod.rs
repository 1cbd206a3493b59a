//! OpenAI's Codex CLI.

mod output;
mod telemetry;
mod tools;

use std::collections::HashMap;

use serde_json::Value;

use super::contract::{
    Agent, Contents, Journal, Launch, Package, ROOT_CERTIFICATE, Resume, usual_lack,
};
use crate::format::record::habits::Habits;
use crate::format::record::otlp::{Entry, Export};
use crate::format::record::output::Line;
use crate::format::record::sent::Meaning;
use crate::format::record::{Measure, Via};
use crate::format::scenario::{Call, Feature, Scenario, ToolCall};

const PINNED: &str = "0.177.3";
/// Of the amd64 build.
const INTEGRITY: &str = "sha512-l6avzBA53njl5CfebGNa2PN/sYb7QrNMgb598P9SRgpGmemNGVrt3IeW8Ov4ZCsZdMzkoZvl897mBzR+RjzRmg==";
/// Under this name it offers plain function tools.
const MODEL: &str = "gpt-5.5";
const KEY_VARIABLE: &str = "OPENAI_API_KEY";
const SETTINGS: &str = ".codex/config.toml";

const TO_REFERENCE: &str = r#"[otel]
log_user_prompt = true
exporter = { otlp-grpc = { endpoint = "http://127.0.0.1:4317" } }
metrics_exporter = { otlp-grpc = { endpoint = "http://127.0.0.1:4317" } }
"#;

/// Codex, run as `codex exec`.
pub struct Codex;

impl Agent for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn title(&self) -> &'static str {
        "Codex"
    }

    fn harness(&self) -> &'static str {
        "codex_cli"
    }

    fn paths(&self) -> &'static [Via] {
        &Via::ALL
    }

    fn habits(&self) -> &'static Habits {
        &Habits {
            decides_on: Some(&[tools::SHELL, tools::PATCH]),
            decisions_have_commands: false,
            in_metrics: &[Measure::Input, Measure::Output, Measure::CacheRead],
            metrics_have_sessions: false,
            ..Habits::PLAIN
        }
    }

    fn lack_of(&self, feature: Feature) -> Option<&'static str> {
        if feature == Feature::Read {
            Some("it has no tool that reads a file")
        } else {
            usual_lack(feature)
        }
    }

    fn pinned_version(&self) -> &'static str {
        PINNED
    }

    fn package(&self, version: &str, arm: bool) -> Package {
        let (platform, target) = if arm {
            ("arm64", "aarch64")
        } else {
            ("x64", "x86_64")
        };
        Package {
            name: "@openai/codex".to_owned(),
            version: format!("{version}-linux-{platform}"),
            contents: Contents::Program(format!(
                "package/vendor/{target}-unknown-linux-musl/bin/codex"
            )),
            integrity: (!arm && version == PINNED).then_some(INTEGRITY),
        }
    }

    /// Its settings go on the command line, since `beacon ci exec` gives it another home.
    fn arguments(&self, launch: &Launch<'_>) -> Vec<String> {
        let provider = format!(
            r#"{{name="scripted",base_url="{}/v1",env_key="{KEY_VARIABLE}",request_max_retries={},stream_max_retries=0}}"#,
            launch.model_url, launch.retries
        );
        let mut settings = vec![
            "model_provider=scripted".to_owned(),
            format!("model_providers.scripted={provider}"),
            "check_for_update_on_startup=false".to_owned(),
            "feedback.enabled=false".to_owned(),
        ];
        settings.extend(
            ["plugins", "apps", "remote_plugin"].map(|feature| format!("features.{feature}=false")),
        );
        for (name, words) in &launch.mcp_servers {
            let Some((command, args)) = words.split_first() else {
                continue;
            };
            let (command, args) = (Value::from(command.as_str()), Value::from(args));
            settings.push(format!(
                "mcp_servers.{name}={{command={command},args={args},required=true}}"
            ));
        }
        let fixed = [
            "exec",
            "--json",
            "--skip-git-repo-check",
            "--dangerously-bypass-approvals-and-sandbox",
            "-m",
            MODEL,
        ];
        fixed
            .map(String::from)
            .into_iter()
            .chain(settings.iter().map(|setting| format!("--config={setting}")))
            .collect()
    }

    fn files(&self, launch: &Launch<'_>) -> Vec<(&'static str, String)> {
        launch
            .for_reference
            .then(|| (SETTINGS, TO_REFERENCE.to_owned()))
            .into_iter()
            .collect()
    }

    fn resume(&self) -> Resume {
        Resume::Latest(&["resume", "--last", "-"])
    }

    fn environment(&self, _: &Scenario) -> Vec<(&'static str, String)> {
        vec![("SSL_CERT_FILE", ROOT_CERTIFICATE.to_owned())]
    }

    fn key_variable(&self) -> &'static str {
        KEY_VARIABLE
    }

    fn settings_files(&self) -> &'static [&'static str] {
        &[SETTINGS]
    }

    fn telemetry_in_settings(&self, settings: &str) -> Result<Vec<String>, String> {
        let settings: Value =
            toml::from_str(settings).map_err(|error| error.message().to_owned())?;
        Ok(settings["otel"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| format!("otel.{name}"))
            .collect())
    }

    fn journal(&self) -> Option<Journal> {
        Some(Journal {
            home: ".codex",
            moved_by: Some("CODEX_HOME"),
            folder: "sessions",
        })
    }

    fn tool_call(&self, call: &Call) -> ToolCall {
        tools::tool_call(call)
    }

    fn complete(&self, call: ToolCall, results: &HashMap<String, String>) -> ToolCall {
        tools::with_terminal(call, results)
    }

    fn read_own_line(&self, line: &str) -> Option<Line> {
        output::read(line)
    }

    fn is_usage_metric(&self, name: &str) -> bool {
        name == telemetry::TOKEN_METRIC
    }

    fn entries(&self, export: &Export) -> Vec<Entry> {
        telemetry::without_cached_input(export.entries(|name| self.is_usage_metric(name)))
    }

    fn read_entry(&self, entry: &Entry) -> Meaning {
        telemetry::read(entry)
    }
}
