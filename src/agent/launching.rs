//! How an agent is started: its arguments, settings files, environment and input.

use crate::format::record::agent_output::PermissionRequest;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::scenario::Scenario;

/// How an agent is started: its arguments, settings files, environment and input.
pub trait AgentLaunching {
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

    fn session_files_location(&self) -> Option<SessionFilesLocation> {
        None
    }

    /// `None` if its shell cannot be replaced.
    fn shell_override(&self) -> Option<ShellOverride> {
        None
    }
}

/// A guest file with a root certificate that has signed nothing. Some agents will not start without one.
pub const DUMMY_ROOT_CERTIFICATE_PATH: &str = "/var/tmp/beacon-sandbox/root.pem";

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
