//! The steps under `before` and `after`: Beacon's commands, and what a user or a mishap does to an install.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::lenient;

/// Stands for the path of Beacon's log in a step.
pub const LOG_PLACEHOLDER: &str = "{{log}}";

/// One step. It has one of `beacon`, `again` and `damage`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a step, such as `beacon: endpoint status --json`"
)]
pub struct BeaconOperation {
    /// The arguments of a `beacon` command, quoted as in a shell. No shell runs them.
    #[serde(deserialize_with = "lenient::text")]
    pub beacon: Option<String>,
    /// Do this part of the install again.
    pub again: Option<RepeatedInstallAction>,
    /// Break the install, and then ask `status` and `doctor`.
    pub damage: Option<InstallDamage>,
    /// Who runs the command.
    #[serde(rename = "as")]
    pub account: OperationAccount,
    /// Added to the command's environment.
    pub env: BTreeMap<String, String>,
    /// How long the command may take. The default is 30.
    pub timeout_seconds: Option<u16>,
    /// The exit code that it must have.
    pub exit: u8,
    /// Text that it must print.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub contains: Vec<String>,
    /// Text that it must not print.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub lacks: Vec<String>,
    /// Files that must exist afterwards, by their paths from the folder in which it runs.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub creates: Vec<String>,
    /// Dotted paths that must be populated in the JSON that it prints. In a list, `0` is the first item and `*` any.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub fields: Vec<String>,
    /// Such paths and the values they must have.
    pub equals: BTreeMap<String, serde_json::Value>,
    /// Such paths, or `stdout` or `stderr`, and regular expressions that their values must match.
    pub matches: BTreeMap<String, String>,
    /// Why it matters; shown with a miss.
    #[serde(deserialize_with = "lenient::text")]
    pub why: Option<String>,
}

/// Who runs a command.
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
    /// Only pointing the user's agent at a system install.
    Configure,
}

/// A mishap that `doctor` should notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum InstallDamage {
    StopCollector,
    RemoveHooks,
    RemoveTelemetry,
}

impl BeaconOperation {
    /// The command's arguments; `None` if it is no command, or its quotes do not close.
    pub fn arguments(&self) -> Option<Vec<String>> {
        let words = shlex::split(self.beacon.as_deref()?)?;
        Some(
            words
                .into_iter()
                .skip_while(|word| word == "beacon")
                .collect(),
        )
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(
            self.timeout_seconds
                .filter(|seconds| *seconds > 0)
                .unwrap_or(30)
                .into(),
        )
    }
}
