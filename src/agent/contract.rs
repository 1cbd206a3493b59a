//! What the rest of the program needs to know of an agent.

use std::collections::HashMap;

use crate::format::record::Via;
use crate::format::record::habits::Habits;
use crate::format::record::hook::{HookMeaning, HookRun};
use crate::format::record::otlp::{Entry, Export};
use crate::format::record::output::{CallStart, Item, Line, Question};
use crate::format::record::sent::{Meaning, is_runtime_metric};
use crate::format::record::user::{Act, Answer};
use crate::format::scenario::{Action, Call, Feature, Scenario, ToolCall};

/// A guest file with a root certificate that has signed nothing. Some agents will not start without one.
pub const ROOT_CERTIFICATE: &str = "/var/tmp/beacon-sandbox/root.pem";

/// Where one version of an agent comes from, for one architecture.
pub struct Package {
    /// Its name on npm, and its version there.
    pub name: String,
    pub version: String,
    pub contents: Contents,
    /// Its hash, if we need not take a registry's word for it.
    pub integrity: Option<&'static str>,
}

/// What is taken from a package's archive.
pub enum Contents {
    /// One executable, by its path there.
    Program(String),
    /// All of it, to be run by Node from this script.
    NodeScript(&'static str),
}

/// What a process of an agent is started for.
pub struct Launch<'a> {
    pub scenario: &'a Scenario,
    /// The most that a live model may cost, in dollars. The scripted one has none.
    pub budget: Option<f64>,
    /// The command line of each MCP server, by its name.
    pub mcp_servers: Vec<(&'a str, Vec<String>)>,
    /// Where the scripted model listens.
    pub model_url: String,
    /// How often it tries a failed request again.
    pub retries: u32,
    /// It must send to the reference collector. With a real build, Beacon sees to that.
    pub for_reference: bool,
}

/// The arguments that make a process continue a session.
#[derive(Clone, Copy, Debug)]
pub enum Resume {
    /// This flag, and the session's id. Such an agent reads its input until that is closed.
    ById(&'static str),
    /// These, for the latest session. Such an agent takes one prompt, and ends when it has answered.
    Latest(&'static [&'static str]),
}

/// Where an agent keeps a `.jsonl` file of each session.
#[derive(Clone, Copy, Debug)]
pub struct Journal {
    /// Its own folder under the home directory, and a variable that may name another.
    pub home: &'static str,
    pub moved_by: Option<&'static str>,
    /// Inside that.
    pub folder: &'static str,
}

/// How our recorder comes between an agent and Beacon's hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookWrapper {
    /// The agent hands each hook's command to the program that this variable names.
    Variable(&'static str),
    /// Hooks run in a login shell, which reads the user's profile first.
    LoginShell,
}

/// How an agent is made to hand its commands to a shell of ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShellChoice {
    /// This variable names the shell.
    Variable(&'static str),
    /// It takes the first `bash` on its `PATH`.
    FirstOnPath,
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

impl ModelRequest<'_> {
    /// A request that offers no tools is for no turn.
    pub fn aside(&self) -> Option<Purpose> {
        (!self.offers_tools).then_some(Purpose::Aside(if self.wants_json {
            "{}"
        } else {
            "Scripted."
        }))
    }
}

/// Why an agent makes a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// For the next turn of a session, or of one of its subagents.
    Turn {
        session: String,
        subagent: Option<String>,
    },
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
///
/// The defaults are those of an agent that takes one prompt in each process, and has no hooks.
pub trait Agent: Sync {
    /// Its word after `--agent`.
    fn name(&self) -> &'static str;
    /// Its name in a sentence, such as `Claude Code`.
    fn title(&self) -> &'static str;
    /// Its `harness.name` in Beacon's log.
    fn harness(&self) -> &'static str;
    /// Beacon's word for it after `--harness`; `None` if Beacon leaves its settings to the user.
    fn beacon_word(&self) -> Option<&'static str> {
        Some(self.name())
    }
    /// The paths by which Beacon can collect from it, the usual one first.
    fn paths(&self) -> &'static [Via] {
        &[Via::User, Via::System]
    }
    fn habits(&self) -> &'static Habits;
    /// Why it cannot do something that a scenario may ask; `None` if it can.
    fn lack_of(&self, feature: Feature) -> Option<&'static str> {
        usual_lack(feature)
    }
    /// The version that runs unless another is asked for.
    fn pinned_version(&self) -> &'static str;
    fn package(&self, version: &str, arm: bool) -> Package;

    /// The arguments of a process that reads stdin: one prompt, or in a conversation an [`Self::input_line`] at a time.
    fn arguments(&self, launch: &Launch<'_>) -> Vec<String>;
    /// The user's own settings, by their paths under the home directory. They are there before Beacon is.
    fn files(&self, _launch: &Launch<'_>) -> Vec<(&'static str, String)> {
        Vec::new()
    }
    fn resume(&self) -> Resume;
    fn input_line(&self, input: Input<'_>) -> String {
        if let Input::Prompt(text) = input {
            text.to_owned()
        } else {
            String::new()
        }
    }
    /// Variables that keep it from calling home, and make it repeatable.
    fn environment(&self, scenario: &Scenario) -> Vec<(&'static str, String)>;
    /// The variable that holds its API key.
    fn key_variable(&self) -> &'static str;
    /// Variables that point it at a model: at `base_url`, or else at its maker's. It tries a failed request again
    /// `retries` times.
    fn model_environment(
        &self,
        _base_url: Option<&str>,
        _retries: u32,
    ) -> Vec<(&'static str, String)> {
        Vec::new()
    }
    /// Variables that make it send to the reference collector. With a real build, Beacon sets its own.
    fn telemetry_environment(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }
    /// The files in which Beacon configures it, under a home directory or a project.
    fn settings_files(&self) -> &'static [&'static str] {
        &[]
    }
    /// The names of the telemetry settings in the text of such a file, or why it cannot be read.
    fn telemetry_in_settings(&self, _settings: &str) -> Result<Vec<String>, String> {
        Ok(Vec::new())
    }
    /// Beacon's hooks in such a file.
    fn hooks_in_settings(&self, _settings: &str) -> Vec<InstalledHook> {
        Vec::new()
    }
    fn hook_wrapper(&self) -> HookWrapper {
        HookWrapper::LoginShell
    }
    /// Whether it would run this hook with the input of that call.
    fn would_run(&self, _hook: &InstalledHook, _call: &HookRun) -> bool {
        true
    }
    fn read_hook(&self, _run: &HookRun) -> HookMeaning {
        HookMeaning::default()
    }
    fn journal(&self) -> Option<Journal> {
        None
    }

    /// `None` if its shell cannot be replaced.
    fn shell_choice(&self) -> Option<ShellChoice> {
        None
    }
    /// The call of its own tool for a step of a script, which it has the feature for.
    fn tool_call(&self, call: &Call) -> ToolCall;
    /// Fills in what a script cannot know, from the `results` of the calls of the last turn.
    fn complete(&self, call: ToolCall, _results: &HashMap<String, String>) -> ToolCall {
        call
    }
    /// The step of a script for a call of this tool: a portable one, if that makes the same call.
    fn step_of(&self, call: &CallStart) -> Call {
        let own = ToolCall::new(&call.tool.name, call.input.clone());
        let makes_it = |portable: &Call| self.tool_call(portable) == own;
        Call::likely_for(&call.tool, &call.input)
            .into_iter()
            .find(makes_it)
            .unwrap_or_else(|| Action::Tool(own).into())
    }
    /// The call that must come first, if the `result` of this one says that it lacked it.
    fn prerequisite(&self, _call: &ToolCall, _result: &str) -> Option<ToolCall> {
        None
    }
    fn purpose(&self, request: &ModelRequest<'_>, _scenario: &Scenario) -> Purpose {
        request.aside().unwrap_or(Purpose::Turn {
            session: String::new(),
            subagent: None,
        })
    }

    /// Reads a line that it printed, or kept in its journal. One of an unknown type has no items, and a damaged one
    /// is `None`.
    fn read_own_line(&self, line: &str) -> Option<Line>;
    /// Whether a metric counts tokens or money, and so is read point by point.
    fn is_usage_metric(&self, _name: &str) -> bool {
        false
    }
    fn read_entry(&self, entry: &Entry) -> Meaning;
    /// The attributes that together tell one of its log records from every other, in any process, if any do.
    fn key_attributes(&self) -> &'static [&'static str] {
        &[]
    }
    /// The call that a result record tells of, for a run that kept no output.
    fn call_in(&self, _entry: &Entry) -> Option<CallStart> {
        None
    }

    /// Reads a line of a transcript, which also has the user's acts.
    fn read_line(&self, line: &str) -> Option<Line> {
        let users = Act::of_line(line).map(|act| Line {
            items: vec![Item::User(act)],
            ..Line::default()
        });
        users.or_else(|| self.read_own_line(line))
    }

    /// The entries of an export, each of which Beacon should log as one event.
    fn entries(&self, export: &Export) -> Vec<Entry> {
        export.entries(|name| self.is_usage_metric(name))
    }

    /// How many events Beacon should log for an export.
    fn expected_events(&self, export: &Export) -> usize {
        let is_logged = |entry: &&Entry| {
            !is_runtime_metric(&entry.message) && !self.read_entry(entry).is_chatter
        };
        self.entries(export).iter().filter(is_logged).count()
    }
}

/// What an agent lacks that takes one prompt in each process.
pub fn usual_lack(feature: Feature) -> Option<&'static str> {
    match feature {
        Feature::Read | Feature::InertShell => None,
        Feature::User => Some("run headless, it takes one prompt in each process"),
        Feature::Answer | Feature::Plan => Some("run headless, it asks no questions"),
        Feature::InterruptWhen | Feature::Background => {
            Some("run headless, it takes no input after its prompt")
        }
        Feature::Subagent => Some("the scripted model cannot tell its subagents from it"),
        Feature::Compact => Some("the scripted model does not drive its compaction"),
        Feature::Tools | Feature::DisallowedTools => Some("that key names another agent's tools"),
    }
}
