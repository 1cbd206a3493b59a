//! Defines the settings of snapshots, which hold all that is particular to Beacon. The shipped file,
//! `payloads/snapshot-settings.yaml`, explains each key.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::case::{SnapshotCase, SnapshotStep};

/// The content of the files that a snapshot reads.
#[derive(Clone, Debug)]
pub struct SnapshotInputs {
    pub settings: SnapshotSettings,
    /// A log of Beacon's, which the steps that make a home can copy.
    pub known_log: String,
    pub recorded_payloads: Vec<RecordedPayload>,
}

/// The input that a real agent gave to a hook.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedPayload {
    /// The hook's subcommand.
    pub hook: String,
    pub input: Value,
}

/// How to discover and use Beacon's commands, hooks and servers.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SnapshotSettings {
    pub version_command: String,
    /// Output by which a command says that it does nothing in this kind of build.
    pub declined_when: Vec<String>,
    /// Variables for every step.
    pub env: BTreeMap<String, String>,
    /// Steps to run first. What they write outside the home directory and `/tmp` stays.
    pub setup: Vec<SnapshotStep>,
    /// The steps that make each home out of an empty one.
    pub homes: BTreeMap<String, Vec<SnapshotStep>>,
    /// The values to try for a flag, an argument or a parameter, by its name or else by its type.
    values: BTreeMap<String, Vec<String>>,
    pub commands: CommandSettings,
    pub hooks: HookSettings,
    /// The command that scans its standard input with the rule `{{rule}}`.
    pub rule_command: String,
    pub web: Option<WebSettings>,
    pub mcp: Option<McpSettings>,
}

impl SnapshotSettings {
    /// Whether a value is the first for this name, which is one that should work. Others are guesses.
    pub fn is_usual_value(&self, name: &str, value: &String) -> bool {
        self.values.get(name).and_then(|values| values.first()) == Some(value)
    }

    /// Returns the values to try for something with this name and this type, such as `string`.
    pub fn values_for(&self, name: &str, type_name: &str) -> &[String] {
        let by_name = self.values.get(&name.replace('_', "-"));
        let found = by_name.or_else(|| self.values.get(type_name));
        found.map_or(&[], Vec::as_slice)
    }
}

/// How to run the commands that `--help` leads to.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CommandSettings {
    /// The home in which each flag is tried. Each command also runs in an empty one.
    pub home: Option<String>,
    /// A home with damaged files, in which each command is run too.
    pub troubled_home: Option<String>,
    /// Commands that `--help` does not list.
    pub hidden: Vec<String>,
    pub skipped_flags: Vec<String>,
    /// The arguments that a command needs to do its work.
    pub arguments: BTreeMap<String, String>,
    /// For the last word of a command, that of the command which undoes it.
    pub undo: BTreeMap<String, String>,
}

/// How to install and call hooks. In steps, `{{platform}}` stands for the platform.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HookSettings {
    /// The name of the program that each hook's command runs.
    pub program: String,
    /// A command that prints a JSON object with a key for each platform.
    pub platforms_from: String,
    /// The platform of an example that names none. It is always tried.
    pub default_platform: String,
    /// The steps that install a platform's hooks.
    pub install: Vec<SnapshotStep>,
    /// For platforms that Beacon does not install, steps that print their hooks.
    pub other_platforms: BTreeMap<String, Vec<SnapshotStep>>,
    /// Cases that install, repair and uninstall one platform.
    pub lifecycle: Vec<SnapshotCase>,
    /// Globs of the checkout's files that hold examples of payloads.
    pub examples: Vec<String>,
    /// Keys that show that an example is something other than a payload.
    pub other_keys: Vec<String>,
    /// Fields to lay over a payload, such as those of a failure.
    pub overlays: Vec<Map<String, Value>>,
    /// The keys that hold a tool's name, and other names to put there.
    pub tool_keys: Vec<String>,
    pub tool_names: Vec<String>,
    /// Values to put in place of a field's.
    pub odd_values: Vec<Value>,
    /// Sets of variables to call a hook with.
    pub environments: Vec<BTreeMap<String, String>>,
}

/// How to find the endpoints of the web dashboard. The first group of each pattern is what it finds.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebSettings {
    pub home: Option<String>,
    pub command: String,
    pub address: String,
    /// Globs of the checkout's files in which to look for routes and parameters.
    pub sources: Vec<String>,
    pub route_pattern: String,
    pub parameter_pattern: String,
    /// Finds further paths in a response.
    pub link_pattern: String,
}

/// How to start the MCP server on standard input.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpSettings {
    pub home: Option<String>,
    pub command: String,
}
