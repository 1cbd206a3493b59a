//! What the rest of the program needs to know of an agent.

use serde_json::Value;

use crate::record::otlp::{Entry, Export};
use crate::record::output::{CallStart, Line};
use crate::record::sent::{Meaning, is_runtime_metric};
use crate::scenario::{Scenario, ToolCall};

/// Where one version of an agent comes from, for one architecture.
pub struct Package {
    /// Its name on npm.
    pub name: String,
    /// The program's path inside the package's archive.
    pub program: &'static str,
    /// Its hash, if we need not take a registry's word for it.
    pub integrity: Option<&'static str>,
}

/// A coding agent: how to get it, how to start it, and how to read what it prints and sends.
pub trait Agent: Sync {
    /// Its name in a sentence, such as `Claude Code`.
    fn title(&self) -> &'static str;
    /// Its `harness.name` in Beacon's log.
    fn harness(&self) -> &'static str;
    /// The version that runs unless another is asked for.
    fn pinned_version(&self) -> &'static str;
    fn package(&self, version: &str, arm: bool) -> Package;

    /// Where its program is in a guest.
    fn program(&self) -> &'static str;
    /// The arguments of a session that takes its prompt on stdin. A live model has a `budget`, in dollars.
    fn arguments(&self, scenario: &Scenario, budget: Option<f64>) -> Vec<String>;
    /// Variables that keep it from calling home, and make it repeatable.
    fn environment(&self) -> &'static [(&'static str, &'static str)];
    /// The variable that holds its API key.
    fn key_variable(&self) -> &'static str;
    /// Variables that point it at a model: at `base_url`, or else at its maker's.
    fn model_environment(&self, base_url: Option<&str>, live: bool) -> Vec<(&'static str, String)>;
    /// Variables that make it send to the reference collector. With a real build, Beacon sets its own.
    fn telemetry_environment(&self) -> &'static [(&'static str, &'static str)];
    /// Its settings files, under a home directory or a project.
    fn settings_files(&self) -> &'static [&'static str];
    /// The names of the telemetry variables, and then of Beacon's hooks, in such a file.
    fn beacon_in_settings(&self, settings: &Value) -> [Vec<String>; 2];
    /// The folder under its home directory in which it keeps a `.jsonl` journal of each session.
    fn journal_folder(&self) -> &'static str;

    /// The tool call that hands work to a subagent.
    fn subagent_call(&self, prompt: &str, description: &str) -> ToolCall;

    /// Reads a line of its output or its journal. One of an unknown type has no items, and a damaged one is `None`.
    fn read_line(&self, line: &str) -> Option<Line>;
    /// Whether a metric counts tokens or money, and so is read point by point.
    fn is_usage_metric(&self, name: &str) -> bool;
    fn read_entry(&self, entry: &Entry) -> Meaning;
    /// The attributes that together tell one of its log records from every other, in any process.
    fn key_attributes(&self) -> &'static [&'static str];
    /// The call that a result record tells of, for a run that kept no output.
    fn call_in(&self, entry: &Entry) -> Option<CallStart>;

    /// The entries of an export, each of which Beacon should log as one event.
    fn entries(&self, export: &Export) -> Vec<Entry> {
        export.entries(|name| self.is_usage_metric(name))
    }

    /// How many events Beacon should log for an export.
    fn expected_events(&self, export: &Export) -> usize {
        self.entries(export).iter().filter(|entry| !is_runtime_metric(&entry.message)).count()
    }
}
