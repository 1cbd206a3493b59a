//! What the rest of the program needs to know of an agent.

use serde_json::Value;

use crate::record::hook::{HookMeaning, HookRun};
use crate::record::otlp::{Entry, Export};
use crate::record::output::{CallStart, Item, Line, Question};
use crate::record::sent::{Meaning, is_runtime_metric};
use crate::record::user::{Act, Answer};
use crate::scenario::{Call, Scenario, ToolCall};

/// Where one version of an agent comes from, for one architecture.
pub struct Package {
    /// Its name on npm.
    pub name: String,
    /// The program's path inside the package's archive.
    pub program: &'static str,
    /// Its hash, if we need not take a registry's word for it.
    pub integrity: Option<&'static str>,
}

/// What a process of an agent is started for.
pub struct Launch<'a> {
    pub scenario: &'a Scenario,
    /// The most that a live model may cost, in dollars. The scripted one has none.
    pub budget: Option<f64>,
    /// The command line of each MCP server, by its name.
    pub mcp_servers: Vec<(&'a str, Vec<String>)>,
}

/// What the user types in a conversation.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    Prompt(&'a str),
    Answer(&'a Question, Answer),
    Interrupt,
}

/// What the scripted model sees of a request, in any API.
pub struct ModelRequest<'a> {
    pub header: &'a dyn Fn(&str) -> Option<String>,
    pub offers_tools: bool,
    /// The answer must be JSON.
    pub wants_json: bool,
    /// What the user's side has said since the model last spoke, without the results of tools.
    pub latest_words: &'a str,
}

/// Why an agent makes a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// For the next turn of a session, or of one of its subagents.
    Turn { session: String, subagent: Option<String> },
    /// For something of its own, such as a title or a summary, which these words will do for.
    Aside(&'static str),
}

/// One of Beacon's hooks in an agent's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstalledHook {
    /// The agent's name for the moment at which it runs.
    pub name: String,
    /// Which tools it runs for; all, if it has none.
    pub matcher: Option<String>,
    pub command: String,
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
    /// The arguments of a process that reads stdin: one prompt, or in a conversation an [`Self::input_line`] at a time.
    fn arguments(&self, launch: &Launch<'_>) -> Vec<String>;
    /// The flag that, followed by a session's id, makes a process continue that session.
    fn resume_flag(&self) -> &'static str;
    fn input_line(&self, input: Input<'_>) -> String;
    /// Variables that keep it from calling home, and make it repeatable.
    fn environment(&self, scenario: &Scenario) -> Vec<(&'static str, String)>;
    /// The variable that holds its API key.
    fn key_variable(&self) -> &'static str;
    /// Variables that point it at a model: at `base_url`, or else at its maker's. It tries a failed request again
    /// `retries` times.
    fn model_environment(&self, base_url: Option<&str>, retries: u32) -> Vec<(&'static str, String)>;
    /// Variables that make it send to the reference collector. With a real build, Beacon sets its own.
    fn telemetry_environment(&self) -> &'static [(&'static str, &'static str)];
    /// Its settings files, under a home directory or a project.
    fn settings_files(&self) -> &'static [&'static str];
    /// The names of the telemetry variables in such a file.
    fn telemetry_in_settings(&self, settings: &Value) -> Vec<String>;
    /// Beacon's hooks in such a file.
    fn hooks_in_settings(&self, settings: &Value) -> Vec<InstalledHook>;
    /// The variable that names a program to which it hands each hook's command, to be run.
    fn hook_wrapper_variable(&self) -> &'static str;
    /// Whether it would run this hook with the input of that call.
    fn would_run(&self, hook: &InstalledHook, call: &HookRun) -> bool;
    fn read_hook(&self, run: &HookRun) -> HookMeaning;
    /// The folder under its home directory in which it keeps a `.jsonl` journal of each session.
    fn journal_folder(&self) -> &'static str;

    /// The call of its own tool for a step of a script.
    fn tool_call(&self, call: &Call) -> ToolCall;
    /// The step of a script for a call of this tool: a portable one, if that makes the same call.
    fn step_of(&self, call: &CallStart) -> Call;
    /// The call that must come first, if the `result` of this one says that it lacked it.
    fn prerequisite(&self, call: &ToolCall, result: &str) -> Option<ToolCall>;
    fn purpose(&self, request: &ModelRequest<'_>, scenario: &Scenario) -> Purpose;

    /// Reads a line that it printed, or kept in its journal. One of an unknown type has no items, and a damaged one
    /// is `None`.
    fn read_own_line(&self, line: &str) -> Option<Line>;
    /// Whether a metric counts tokens or money, and so is read point by point.
    fn is_usage_metric(&self, name: &str) -> bool;
    fn read_entry(&self, entry: &Entry) -> Meaning;
    /// The attributes that together tell one of its log records from every other, in any process.
    fn key_attributes(&self) -> &'static [&'static str];
    /// The call that a result record tells of, for a run that kept no output.
    fn call_in(&self, entry: &Entry) -> Option<CallStart>;

    /// Reads a line of a transcript, which also has the user's acts.
    fn read_line(&self, line: &str) -> Option<Line> {
        let users = Act::of_line(line).map(|act| Line { items: vec![Item::User(act)], ..Line::default() });
        users.or_else(|| self.read_own_line(line))
    }

    /// The entries of an export, each of which Beacon should log as one event.
    fn entries(&self, export: &Export) -> Vec<Entry> {
        export.entries(|name| self.is_usage_metric(name))
    }

    /// How many events Beacon should log for an export.
    fn expected_events(&self, export: &Export) -> usize {
        self.entries(export).iter().filter(|entry| !is_runtime_metric(&entry.message)).count()
    }
}
