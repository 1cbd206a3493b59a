//! Defines the steps under a scenario's `before` and `after` keys. A step runs a `beacon` command,
//! has Beacon read the agent's session files, repeats part of Beacon's install, or damages the
//! install on purpose. The code calls such a step an *operation*, to tell it from a step of the
//! scenario's `script`.
//!
//! The doc comments on types that derive `JsonSchema` are shown to users by the `schema` command.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::lenient;
use super::serve::RequestCheck;
use crate::format::record::commands::BeaconCommandKind;

/// The placeholder for the path of Beacon's log, which a step's `beacon` command may use.
pub const LOG_PLACEHOLDER: &str = "{{log}}";

const DEFAULT_COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

/// A step before or after the session.
/// It has exactly one of `beacon`, `sync`, `again` and `damage`. A replay and the reference
/// collector leave these steps out. If Beacon does not know a command or a flag, the scenario is
/// skipped.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a step, such as `beacon: endpoint status --json`"
)]
pub struct BeaconOperation {
    /// The arguments of a `beacon` command, quoted as in a shell. No shell runs them. `{{log}}` is
    /// the log's path. `status --json`, `doctor --json` and an unfiltered `token-usage --json` need
    /// no conditions: they are always checked against the real state.
    #[serde(deserialize_with = "lenient::text")]
    pub beacon: Option<String>,
    /// Has Beacon read the agent's session files into its log. Skipped if this Beacon has no such
    /// command. It runs `beacon endpoint AGENT sync`. Afterwards every prompt and call must be in
    /// the log, and no two synced events may report the same thing.
    #[serde(deserialize_with = "lenient::flag")]
    pub sync: bool,
    /// Repeats this part of the install. The run then asks `status` and `doctor`. A scenario with
    /// `again` or `damage` runs only with its own install.
    pub again: Option<RepeatedInstallAction>,
    /// Breaks the install in this way, and then runs Beacon's `status` and `doctor`.
    pub damage: Option<InstallDamage>,
    /// The account that runs the command.
    #[serde(rename = "as")]
    pub account: OperationAccount,
    /// Variables to add to the command's environment.
    pub env: BTreeMap<String, String>,
    /// The most seconds that the command may take. The default is 30.
    pub timeout_seconds: Option<u16>,
    /// The exit code that the command must return. A panic or a hang always fails.
    pub exit: u8,
    /// Text that the command must print.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub contains: Vec<String>,
    /// Text that the command must not print.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub lacks: Vec<String>,
    /// Files that must exist afterwards, relative to the folder in which the command runs.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub creates: Vec<String>,
    /// Dotted paths that must be populated in the JSON that the command prints.
    /// In a list, `0` is the first item and `*` is any item.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub fields: Vec<String>,
    /// Dotted paths in the printed JSON, each with the value that it must have.
    pub equals: BTreeMap<String, serde_json::Value>,
    /// Dotted paths in the printed JSON, or `stdout` or `stderr`.
    /// Each has a regular expression that its value must match.
    pub matches: BTreeMap<String, String>,
    /// Requests that the services under `serve` must get during the step.
    pub requests: Vec<RequestCheck>,
    /// Why the step matters. This is shown when one of its conditions is not met.
    #[serde(deserialize_with = "lenient::text")]
    pub why: Option<String>,
}

impl BeaconOperation {
    /// Splits the `beacon` command into its arguments, and drops a leading `beacon`. Returns
    /// `None` if the step is not a command, or if a quote is not closed.
    pub fn arguments(&self) -> Option<Vec<String>> {
        let words = shlex::split(self.beacon.as_deref()?)?;
        let arguments = words.into_iter().skip_while(|word| word == "beacon");
        Some(arguments.collect())
    }

    /// Whether the step runs one command, whose result it may put conditions on.
    pub fn is_command(&self) -> bool {
        self.beacon.is_some() || self.sync
    }

    /// Whether the step has Beacon read session files, by `sync` or by spelling out the command.
    pub fn reads_session_files(&self) -> bool {
        let arguments = self.arguments().unwrap_or_default();
        self.sync || BeaconCommandKind::from_arguments(&arguments) == Some(BeaconCommandKind::Sync)
    }

    /// Returns how long the command may take. A timeout of 0 means the default.
    pub fn timeout(&self) -> Duration {
        match self.timeout_seconds {
            Some(seconds) if seconds > 0 => Duration::from_secs(seconds.into()),
            _ => DEFAULT_COMMAND_TIMEOUT,
        }
    }
}

/// The guest account that runs a command: the agent's user, or root.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OperationAccount {
    #[default]
    User,
    Root,
}

/// A part of the install that must be safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RepeatedInstallAction {
    Install,
    Repair,
    /// Only the step that points the user's agent at a system install.
    Configure,
}

/// A way of breaking an install that Beacon's `doctor` should notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum InstallDamage {
    StopCollector,
    // These two remove what Beacon added to the agent's settings.
    RemoveHooks,
    RemoveTelemetry,
}
