//! How a coding agent is started in the guest (the disposable Linux machine): its arguments,
//! settings files, environment variables and standard input.

use serde_json::{Map, Value, json};

use super::description::AgentDescription;
use crate::format::record::agent_output::PermissionRequest;
use crate::format::record::otlp::value_to_text;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::scenario::Scenario;
use crate::format::scenario::agent_file::AgentFile;
use crate::format::scenario::agent_file::template::{fill_json, fill_text};

/// The path in the guest of a root certificate that has signed nothing. Some agents refuse to start
/// unless they find a root certificate. `engine::runner::launcher` writes the file if one of the
/// agent's environment variables names this path.
pub const DUMMY_ROOT_CERTIFICATE_PATH: &str = "/var/tmp/beacon-sandbox/root.pem";

/// The folder that `{{cache}}` stands for, in which an agent keeps what it unpacks or compiles.
pub const AGENT_CACHE_FOLDER: &str = "/var/tmp/beacon-sandbox-cache";

/// Provides everything that is needed to start an agent and write to its standard input.
///
/// Environment variables are returned as pairs of name and value.
pub trait AgentLaunching: AgentDescription {
    /// Returns the arguments of a process that reads its input from stdin. That input is a single
    /// prompt, or in an interactive scenario a series of [`AgentStdinMessage`]s.
    fn launch_arguments(&self, options: &AgentLaunchOptions<'_>) -> Vec<String> {
        options.arguments_of(self.file())
    }

    /// Returns the user's own settings files, which are written before Beacon is set up. Each is a
    /// path relative to the home directory, and the content of that file.
    fn initial_settings_files(
        &self,
        options: &AgentLaunchOptions<'_>,
    ) -> Vec<(&'static str, String)> {
        let file = self.file();
        let values = options.placeholder_values(file);
        let mut files = Vec::new();
        for (path, content) in &file.settings {
            files.push((path.as_str(), value_to_text(&fill_json(content, &values))));
        }
        if options.uses_reference_collector {
            files.extend(self.reference_settings_file());
        }
        files
    }

    /// Returns the shell script that completes the agent's settings in the guest, if it has one.
    fn setup_script(&self, options: &AgentLaunchOptions<'_>) -> Option<String> {
        let file = self.file();
        Some(fill_text(
            file.setup.as_ref()?,
            &options.placeholder_values(file),
        ))
    }

    /// Returns the extra arguments that make a new process continue an earlier session.
    fn resume_arguments(&self) -> ResumeArguments {
        ResumeArguments::LatestSession(&self.file().resume)
    }

    /// Returns the text to write to the agent's stdin for `message`. It is empty if the agent does
    /// not accept that kind of message.
    fn encode_stdin_message(&self, message: AgentStdinMessage<'_>) -> String {
        match message {
            AgentStdinMessage::Prompt(text) => text.to_owned(),
            AgentStdinMessage::Answer(..) | AgentStdinMessage::Interrupt => String::new(),
        }
    }

    /// Returns the variables that are always set. They keep the agent from contacting its vendor,
    /// and make its behaviour repeatable.
    fn base_environment(&self) -> Vec<(&'static str, String)> {
        let values = json!({ "cache": AGENT_CACHE_FOLDER });
        let mut variables = Vec::new();
        for (name, value) in &self.file().env {
            if !value.contains("{{model_url}}") && !value.contains("{{retries}}") {
                variables.push((name.as_str(), fill_text(value, &values)));
            }
        }
        variables
    }

    /// Returns the further variables that this scenario needs.
    fn scenario_environment(&self, _scenario: &Scenario) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Returns the name of the variable from which the agent reads its API key.
    fn api_key_variable(&self) -> &'static str {
        self.file().key_variable()
    }

    /// Returns the variables that choose the model's server and the number of retries of a failed
    /// request. If `base_url` is `None`, the agent uses its vendor's server.
    fn model_environment(
        &self,
        base_url: Option<&str>,
        retries: u32,
    ) -> Vec<(&'static str, String)> {
        let values =
            json!({ "model_url": base_url, "retries": retries, "cache": AGENT_CACHE_FOLDER });
        let mut variables = Vec::new();
        for (name, value) in &self.file().env {
            let is_set = if value.contains("{{model_url}}") {
                base_url.is_some()
            } else {
                value.contains("{{retries}}")
            };
            if is_set {
                variables.push((name.as_str(), fill_text(value, &values)));
            }
        }
        variables
    }

    /// Returns the path and the content of a file that makes the agent report to the reference
    /// collector, our own substitute for Beacon.
    fn reference_settings_file(&self) -> Option<(&'static str, String)> {
        None
    }

    /// Returns the variables that make the agent send its telemetry to the reference collector, our
    /// own substitute for Beacon. A real build of Beacon configures the agent itself.
    fn reference_telemetry_environment(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Returns where the agent saves its sessions, or `None` if it keeps no files that we can read.
    fn session_files_location(&self) -> Option<SessionFilesLocation> {
        None
    }

    /// Returns how to replace the agent's shell, or `None` if it cannot be replaced.
    fn shell_override(&self) -> Option<ShellOverride> {
        None
    }
}

/// The inputs from which an agent's arguments and settings files are built.
pub struct AgentLaunchOptions<'a> {
    pub scenario: &'a Scenario,
    /// The most that a live (real) model may cost, in dollars. It is `None` with the scripted
    /// model, our free substitute for the model's API.
    pub budget_usd: Option<f64>,
    /// The name and the command line of each MCP server that the agent must start.
    pub mcp_servers: Vec<(&'a str, Vec<String>)>,
    /// The base URL of the scripted model.
    pub model_url: String,
    /// How many times the agent retries a failed request to the model.
    pub retries: u32,
    /// Whether the agent must be configured to send to the reference collector. A real build of
    /// Beacon configures the agent itself.
    pub uses_reference_collector: bool,
}

/// An MCP server's name, with its command line split into the program and its arguments, as most
/// agents' settings want it.
pub(super) struct McpServerCommand<'a> {
    pub name: &'a str,
    pub program: &'a str,
    pub arguments: &'a [String],
}

impl AgentLaunchOptions<'_> {
    /// Returns the `args` of an agent's file, with their placeholders filled in.
    pub(super) fn arguments_of(&self, file: &AgentFile) -> Vec<String> {
        let values = self.placeholder_values(file);
        let arguments = file.args.iter();
        arguments.map(|item| fill_text(item, &values)).collect()
    }

    /// Returns the value of each placeholder that the settings and the arguments of `file` may use.
    fn placeholder_values(&self, file: &AgentFile) -> Value {
        let usual_server = json!({ "command": "{{program}}", "args": "{{args}}" });
        let server_template = file.mcp_server.as_ref().unwrap_or(&usual_server);
        let mut servers = Map::new();
        for (name, command_line) in &self.mcp_servers {
            let values = json!({
                "command": command_line,
                "program": command_line.first(),
                "args": command_line.get(1..),
            });
            servers.insert((*name).to_owned(), fill_json(server_template, &values));
        }

        json!({
            "model_url": self.model_url,
            "retries": self.retries,
            // The first request is an attempt too.
            "attempts": self.retries + 1,
            "cache": AGENT_CACHE_FOLDER,
            "mcp_servers": servers,
        })
    }

    /// Returns the command of each MCP server, skipping any whose command line is empty.
    pub(super) fn mcp_server_commands(&self) -> impl Iterator<Item = McpServerCommand<'_>> {
        self.mcp_servers.iter().filter_map(|(name, command_line)| {
            let (program, arguments) = command_line.split_first()?;
            Some(McpServerCommand {
                name,
                program,
                arguments,
            })
        })
    }
}

/// The arguments that make a new process of an agent continue an earlier session.
#[derive(Clone, Copy, Debug)]
pub enum ResumeArguments {
    /// This flag, followed by the session's id. Such an agent reads stdin until it is closed.
    BySessionId(&'static str),
    /// These arguments, which select the latest session. Such an agent takes one prompt, and exits
    /// when it has answered.
    LatestSession(&'static [String]),
}

/// Where an agent saves a `.jsonl` file for each session.
#[derive(Clone, Copy, Debug)]
pub struct SessionFilesLocation {
    /// The agent's own directory, relative to the home directory.
    pub agent_directory: &'static str,
    /// An environment variable that, when set, names a directory to use instead.
    pub directory_override_variable: Option<&'static str>,
    /// The directory with the session files, relative to the agent's directory.
    pub sessions_subdirectory: &'static str,
}

/// How to make an agent run its commands through a shell of ours, such as the inert shell, which
/// executes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShellOverride {
    /// The agent uses the shell that this variable names.
    EnvironmentVariable(&'static str),
    /// The agent uses the first `bash` on its `PATH`.
    FirstBashOnPath,
}

/// Something that the simulated user sends to a running agent.
#[derive(Clone, Copy, Debug)]
pub enum AgentStdinMessage<'a> {
    Prompt(&'a str),
    /// The user's decision on the agent's request for permission to make a tool call.
    Answer(&'a PermissionRequest, PermissionAnswer),
    /// An order to stop the work in progress.
    Interrupt,
}
