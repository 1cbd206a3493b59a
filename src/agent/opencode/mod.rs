//! OpenCode. It exports nothing: a plugin of Beacon's hands its events to the hook program.

mod output;
mod plugin;
mod tools;

use serde_json::{Map, json};

use super::contract::{
    Agent, Contents, InstalledHook, Launch, ModelRequest, Package, Purpose, Resume, ShellChoice,
    usual_lack,
};
use super::reading::by_convention;
use crate::format::record::Via;
use crate::format::record::habits::{Habits, Hooking};
use crate::format::record::hook::{HookMeaning, HookRun};
use crate::format::record::otlp::Entry;
use crate::format::record::output::Line;
use crate::format::record::sent::Meaning;
use crate::format::scenario::{Call, Feature, Scenario, ToolCall};

const PINNED: &str = "1.19.5";
/// Of the amd64 build.
const INTEGRITY: &str = "sha512-i1qh7VooLGML9xX6ud93y0JA8j/1aPeDYRKjsmYXrJX1TjIWHgBBMkEbEJPZthpWbsJg//XfBgR6Kb7+NPaJiQ==";
const PLUGIN: &str = ".config/opencode/plugins/beacon.ts";

/// OpenCode, run as `opencode run`.
pub struct OpenCode;

impl Agent for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn title(&self) -> &'static str {
        "OpenCode"
    }

    fn harness(&self) -> &'static str {
        "opencode"
    }

    fn habits(&self) -> &'static Habits {
        &Habits {
            exports: false,
            hooks: Hooking::Plugin,
            hooks_by: &[Via::User, Via::System],
            ..Habits::PLAIN
        }
    }

    fn lack_of(&self, feature: Feature) -> Option<&'static str> {
        usual_lack(feature).filter(|_| feature != Feature::Subagent)
    }

    fn pinned_version(&self) -> &'static str {
        PINNED
    }

    fn package(&self, version: &str, arm: bool) -> Package {
        Package {
            name: format!("opencode-linux-{}", if arm { "arm64" } else { "x64" }),
            version: version.to_owned(),
            contents: Contents::Program("package/bin/opencode".to_owned()),
            integrity: (!arm && version == PINNED).then_some(INTEGRITY),
        }
    }

    fn arguments(&self, _: &Launch<'_>) -> Vec<String> {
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

    fn files(&self, launch: &Launch<'_>) -> Vec<(&'static str, String)> {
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
            .for_reference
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

    fn resume(&self) -> Resume {
        Resume::Latest(&["--continue"])
    }

    fn environment(&self, _: &Scenario) -> Vec<(&'static str, String)> {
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

    fn key_variable(&self) -> &'static str {
        "ANTHROPIC_API_KEY"
    }

    fn settings_files(&self) -> &'static [&'static str] {
        &[PLUGIN]
    }

    fn hooks_in_settings(&self, settings: &str) -> Vec<InstalledHook> {
        plugin::hook_in(settings).into_iter().collect()
    }

    fn read_hook(&self, run: &HookRun) -> HookMeaning {
        plugin::read(run)
    }

    fn shell_choice(&self) -> Option<ShellChoice> {
        Some(ShellChoice::Variable("SHELL"))
    }

    fn tool_call(&self, call: &Call) -> ToolCall {
        tools::tool_call(call)
    }

    fn prerequisite(&self, call: &ToolCall, result: &str) -> Option<ToolCall> {
        tools::prerequisite(call, result)
    }

    /// A subagent is a session with a parent.
    fn purpose(&self, request: &ModelRequest<'_>, _: &Scenario) -> Purpose {
        let own = (request.header)("x-session-id").unwrap_or_default();
        request
            .aside()
            .unwrap_or(match (request.header)("x-parent-session-id") {
                Some(parent) => Purpose::Turn {
                    session: parent,
                    subagent: Some(own),
                },
                None => Purpose::Turn {
                    session: own,
                    subagent: None,
                },
            })
    }

    fn read_own_line(&self, line: &str) -> Option<Line> {
        output::read(line)
    }

    fn read_entry(&self, entry: &Entry) -> Meaning {
        by_convention(entry, "")
    }
}
