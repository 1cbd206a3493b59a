//! Defines a scenario's `snapshot` key, which says what part of Beacon it records.

use schemars::JsonSchema;
use serde::Deserialize;

use super::case::SnapshotCase;
use crate::format::coverage::InstrumentedProgram;
use crate::format::scenario::lenient;
use crate::format::scenario::serve::ServiceReply;

/// What a snapshot's run has in place of an agent's name.
pub const SNAPSHOT_LABEL: &str = "snapshot";

/// What a snapshot records.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a snapshot, with `commands`, `hooks`, `servers`, `rules` or `cases`"
)]
pub struct SnapshotScope {
    /// Runs the commands that Beacon's `--help` lists. `{}` means all of them. Each runs in an
    /// empty, a used and a damaged home, with `--json`, and with each flag. One that changes a file
    /// is run again, and then undone.
    pub commands: Option<NameFilter>,
    /// Installs each platform's hooks and calls them. `{}` means every platform. A hook gets
    /// recorded payloads, the examples in the checkout's tests and docs, and two seeded variations
    /// of each.
    pub hooks: Option<NameFilter>,
    /// Whether to query Beacon's web dashboard and MCP server about a fixed sample log.
    #[serde(deserialize_with = "lenient::flag")]
    pub servers: bool,
    /// Whether to scan each fixture of each threat rule with that rule.
    #[serde(deserialize_with = "lenient::flag")]
    pub rules: bool,
    /// Cases whose steps the scenario lists itself.
    pub cases: Vec<SnapshotCase>,
    /// Failure replies to try. Each of `cases` runs again once for each of these replies and each
    /// of its requests.
    pub failures: Vec<ServiceReply>,
    /// A file next to the scenario, in place of the shipped settings. Those are in
    /// `scenarios/payloads/snapshot-settings.yaml`: the homes, the values of flags, and how to list
    /// and install platforms.
    pub settings: Option<String>,
    /// A file next to the scenario, in place of the shipped sample log.
    pub log: Option<String>,
    /// A file next to the scenario, in place of the shipped inputs of hooks. It holds JSON lines
    /// with `hook` and `input`.
    pub payloads: Option<String>,
}

impl SnapshotScope {
    /// Returns the programs for which the snapshot can search for inputs that reach a change.
    pub fn searched_programs(&self) -> Vec<InstrumentedProgram> {
        let mut programs = Vec::new();
        if self.commands.is_some() || !self.cases.is_empty() {
            programs.push(InstrumentedProgram::Cli);
        }
        if self.hooks.is_some() || self.cases.iter().any(|case| case.platform.is_some()) {
            programs.push(InstrumentedProgram::Hooks);
        }
        programs
    }

    /// Returns the scenario's own files, which replace shipped ones.
    pub fn own_files(&self) -> impl Iterator<Item = &str> {
        let names = [&self.settings, &self.log, &self.payloads].into_iter();
        names.filter_map(Option::as_deref)
    }
}

/// Chooses commands or platforms by their first words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "`{}` for all, or `only` or `except` with a list"
)]
pub struct NameFilter {
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub only: Vec<String>,
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub except: Vec<String>,
}

impl NameFilter {
    pub fn includes(&self, name: &str) -> bool {
        let is_listed = |start: &String| format!("{name} ").starts_with(&format!("{start} "));
        (self.only.is_empty() || self.only.iter().any(is_listed))
            && !self.except.iter().any(is_listed)
    }
}
