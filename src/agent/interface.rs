//! What the rest of the program needs to know of an agent.

use std::collections::HashMap;

use crate::format::record::CollectionMode;
use crate::format::record::agent_output::{
    AgentOutputItem, AgentOutputLine, PermissionRequest, ToolCallStart,
};
use crate::format::record::hook::{HookPayload, HookRun};
use crate::format::record::otlp::{OtlpEntry, OtlpExport};
use crate::format::record::sent::{InterpretedEntry, is_runtime_metric};
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::record::user_action::{PermissionAnswer, SessionUserAction};
use crate::format::scenario::{AgentFeature, NativeToolCall, Scenario, ScriptAction, ScriptCall};

/// A guest file with a root certificate that has signed nothing. Some agents will not start without one.
pub const DUMMY_ROOT_CERTIFICATE_PATH: &str = "/var/tmp/beacon-sandbox/root.pem";

/// Where one version of an agent comes from, for one architecture.
pub struct AgentNpmPackage {
    /// Its name on npm, and its version there.
    pub name: String,
    pub version: String,
    pub contents: NpmPackageContents,
    /// Its hash, if we need not take a registry's word for it.
    pub integrity: Option<&'static str>,
}

/// What is taken from a package's archive.
pub enum NpmPackageContents {
    /// One executable, by its path there.
    Executable(String),
    /// All of it, to be run by Node from this script.
    NodeScript(&'static str),
}

/// What a process of an agent is started for.
pub struct AgentLaunchOptions<'a> {
    pub scenario: &'a Scenario,
    /// The most that a live model may cost, in dollars. The scripted one has none.
    pub budget_usd: Option<f64>,
    /// The command line of each MCP server, by its name.
    pub mcp_servers: Vec<(&'a str, Vec<String>)>,
    /// Where the scripted model listens.
    pub model_url: String,
    /// How often it tries a failed request again.
    pub retries: u32,
    /// It must send to the reference collector. With a real build, Beacon sees to that.
    pub uses_reference_collector: bool,
}

/// The arguments that make a process continue a session.
#[derive(Clone, Copy, Debug)]
pub enum ResumeArguments {
    /// This flag, and the session's id. Such an agent reads its input until that is closed.
    BySessionId(&'static str),
    /// These, for the latest session. Such an agent takes one prompt, and ends when it has answered.
    LatestSession(&'static [&'static str]),
}

/// Where an agent keeps a `.jsonl` file of each session.
#[derive(Clone, Copy, Debug)]
pub struct SessionFilesLocation {
    /// Its own folder under the home directory, and a variable that may name another.
    pub agent_directory: &'static str,
    pub directory_override_variable: Option<&'static str>,
    /// Inside that.
    pub sessions_subdirectory: &'static str,
}

/// How our recorder comes between an agent and Beacon's hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookWrapper {
    /// The agent hands each hook's command to the program that this variable names.
    EnvironmentVariable(&'static str),
    /// Hooks run in a login shell, which reads the user's profile first.
    LoginShell,
}

/// How an agent is made to hand its commands to a shell of ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShellOverride {
    /// This variable names the shell.
    EnvironmentVariable(&'static str),
    /// It takes the first `bash` on its `PATH`.
    FirstBashOnPath,
}

/// What the user types in a conversation.
#[derive(Clone, Copy, Debug)]
pub enum AgentStdinMessage<'a> {
    Prompt(&'a str),
    Answer(&'a PermissionRequest, PermissionAnswer),
    Interrupt,
}

/// What the scripted model sees of a request, in any API.
pub struct ModelRequestSummary<'a> {
    pub header: &'a dyn Fn(&str) -> Option<String>,
    pub offers_tools: bool,
    /// The answer must be JSON.
    pub wants_json: bool,
    /// What the user's side has said since the model last spoke, without the results of tools.
    pub latest_user_text: &'a str,
}

impl ModelRequestSummary<'_> {
    /// A request that offers no tools is for no turn.
    pub fn as_side_request(&self) -> Option<ModelRequestPurpose> {
        (!self.offers_tools).then_some(ModelRequestPurpose::SideRequest(if self.wants_json {
            "{}"
        } else {
            "Scripted."
        }))
    }
}

/// Why an agent makes a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModelRequestPurpose {
    /// For the next turn of a session, or of one of its subagents.
    Turn {
        session: String,
        subagent: Option<String>,
    },
    /// For something of its own, such as a title or a summary, which these words will do for.
    SideRequest(&'static str),
}

/// One of Beacon's hooks in an agent's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstalledHook {
    /// The agent's name for the moment at which it runs.
    pub event_name: String,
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
    fn display_name(&self) -> &'static str;
    /// Its `harness.name` in Beacon's log.
    fn logged_harness_name(&self) -> &'static str;
    /// Beacon's word for it after `--harness`; `None` if Beacon leaves its settings to the user.
    fn harness_flag_value(&self) -> Option<&'static str> {
        Some(self.name())
    }
    /// The paths by which Beacon can collect from it, the usual one first.
    fn collection_modes(&self) -> &'static [CollectionMode] {
        &[CollectionMode::User, CollectionMode::System]
    }
    fn telemetry_profile(&self) -> &'static TelemetryProfile;
    /// Why it cannot do something that a scenario may ask; `None` if it can.
    fn unsupported_reason(&self, feature: AgentFeature) -> Option<&'static str> {
        default_unsupported_reason(feature)
    }
    /// The version that runs unless another is asked for.
    fn pinned_version(&self) -> &'static str;
    fn npm_package(&self, version: &str, arm: bool) -> AgentNpmPackage;

    /// The arguments of a process that reads stdin: one prompt, or in a conversation an [`Self::input_line`] at a time.
    fn launch_arguments(&self, launch: &AgentLaunchOptions<'_>) -> Vec<String>;
    /// The user's own settings, by their paths under the home directory. They are there before Beacon is.
    fn initial_settings_files(
        &self,
        _launch: &AgentLaunchOptions<'_>,
    ) -> Vec<(&'static str, String)> {
        Vec::new()
    }
    fn resume_arguments(&self) -> ResumeArguments;
    fn encode_stdin_message(&self, input: AgentStdinMessage<'_>) -> String {
        if let AgentStdinMessage::Prompt(text) = input {
            text.to_owned()
        } else {
            String::new()
        }
    }
    /// Variables that keep it from calling home, and make it repeatable.
    fn base_environment(&self, scenario: &Scenario) -> Vec<(&'static str, String)>;
    /// The variable that holds its API key.
    fn api_key_variable(&self) -> &'static str;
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
    fn reference_telemetry_environment(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }
    /// The files in which Beacon configures it, under a home directory or a project.
    fn beacon_settings_paths(&self) -> &'static [&'static str] {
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
    fn would_run_hook(&self, _hook: &InstalledHook, _call: &HookRun) -> bool {
        true
    }
    fn parse_hook_run(&self, _run: &HookRun) -> HookPayload {
        HookPayload::default()
    }
    fn session_files_location(&self) -> Option<SessionFilesLocation> {
        None
    }

    /// `None` if its shell cannot be replaced.
    fn shell_override(&self) -> Option<ShellOverride> {
        None
    }
    /// The call of its own tool for a step of a script, which it has the feature for.
    fn to_native_call(&self, call: &ScriptCall) -> NativeToolCall;
    /// Fills in what a script cannot know, from the `results` of the calls of the last turn.
    fn fill_runtime_arguments(
        &self,
        call: NativeToolCall,
        _results: &HashMap<String, String>,
    ) -> NativeToolCall {
        call
    }
    /// The step of a script for a call of this tool: a portable one, if that makes the same call.
    fn to_script_call(&self, call: &ToolCallStart) -> ScriptCall {
        let own = NativeToolCall::new(&call.tool.name, call.input.clone());
        let makes_it = |portable: &ScriptCall| self.to_native_call(portable) == own;
        ScriptCall::portable_candidates(&call.tool, &call.input)
            .into_iter()
            .find(makes_it)
            .unwrap_or_else(|| ScriptAction::Tool(own).into())
    }
    /// The call that must come first, if the `result` of this one says that it lacked it.
    fn prerequisite_call(&self, _call: &NativeToolCall, _result: &str) -> Option<NativeToolCall> {
        None
    }
    fn classify_request(
        &self,
        request: &ModelRequestSummary<'_>,
        _scenario: &Scenario,
    ) -> ModelRequestPurpose {
        request
            .as_side_request()
            .unwrap_or(ModelRequestPurpose::Turn {
                session: String::new(),
                subagent: None,
            })
    }

    /// Reads a line that it printed, or kept in its journal. One of an unknown type has no items, and a damaged one
    /// is `None`.
    fn parse_output_line(&self, line: &str) -> Option<AgentOutputLine>;
    /// Whether a metric counts tokens or money, and so is read point by point.
    fn is_usage_metric(&self, _name: &str) -> bool {
        false
    }
    fn interpret_otlp_entry(&self, entry: &OtlpEntry) -> InterpretedEntry;
    /// The attributes that together tell one of its log records from every other, in any process, if any do.
    fn record_key_attributes(&self) -> &'static [&'static str] {
        &[]
    }
    /// The call that a result record tells of, for a run that kept no output.
    fn call_from_otlp_entry(&self, _entry: &OtlpEntry) -> Option<ToolCallStart> {
        None
    }

    /// Reads a line of a transcript, which also has the user's acts.
    fn parse_transcript_line(&self, line: &str) -> Option<AgentOutputLine> {
        let users = SessionUserAction::from_transcript_line(line).map(|act| AgentOutputLine {
            items: vec![AgentOutputItem::UserAction(act)],
            ..AgentOutputLine::default()
        });
        users.or_else(|| self.parse_output_line(line))
    }

    /// The entries of an export, each of which Beacon should log as one event.
    fn otlp_entries(&self, export: &OtlpExport) -> Vec<OtlpEntry> {
        export.entries(|name| self.is_usage_metric(name))
    }

    /// How many events Beacon should log for an export.
    fn expected_event_count(&self, export: &OtlpExport) -> usize {
        let is_logged = |entry: &&OtlpEntry| {
            !is_runtime_metric(&entry.message)
                && !self.interpret_otlp_entry(entry).is_agent_internal
        };
        self.otlp_entries(export).iter().filter(is_logged).count()
    }
}

/// What an agent lacks that takes one prompt in each process.
pub fn default_unsupported_reason(feature: AgentFeature) -> Option<&'static str> {
    match feature {
        AgentFeature::Read | AgentFeature::InertShell => None,
        AgentFeature::User => Some("run headless, it takes one prompt in each process"),
        AgentFeature::Answer | AgentFeature::Plan => Some("run headless, it asks no questions"),
        AgentFeature::InterruptWhen | AgentFeature::Background => {
            Some("run headless, it takes no input after its prompt")
        }
        AgentFeature::Subagent => Some("the scripted model cannot tell its subagents from it"),
        AgentFeature::Compact => Some("the scripted model does not drive its compaction"),
        AgentFeature::Tools | AgentFeature::DisallowedTools => {
            Some("that key names another agent's tools")
        }
    }
}
