//! The keys of an agent file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::tools::AgentTools;
use crate::format::record::CollectionMode;
use crate::format::scenario::{Scenario, WithheldContent, lenient};

/// The item of `args` that stands for the prompt.
pub const PROMPT_PLACEHOLDER: &str = "{{prompt}}";

/// An API that the scripted model speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelApi {
    #[default]
    AnthropicMessages,
    OpenaiChat,
    OpenaiResponses,
    Gemini,
}

/// The content of one `agents/NAME.yaml`. Nothing in it is run on the host.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentFile {
    /// The file's name without its extension, which selects the agent after `--agent`.
    #[serde(skip)]
    pub name: String,
    /// Where the file is, or `None` if it is compiled into this program.
    #[serde(skip)]
    pub path: Option<PathBuf>,

    /// The name to use in a sentence, such as `Claude Code`. The default is the file's name.
    #[serde(default, deserialize_with = "lenient::text")]
    pub title: Option<String>,
    /// The value of Beacon's `--harness` flag that sets the agent up. `None` if Beacon leaves that
    /// to the user. Then set the agent up in `env` or `settings`.
    #[serde(default, deserialize_with = "lenient::text")]
    pub harness: Option<String>,
    /// The `harness.name` of the agent's events in Beacon's log.
    pub logged_as: String,
    /// The collection modes that Beacon has for the agent, with the usual one first. The default is
    /// `user` and `system`.
    #[serde(default = "install_modes", deserialize_with = "lenient::list")]
    pub via: Vec<CollectionMode>,

    /// The npm package. It may hold `{{arch}}`, which is `x64` or `arm64`.
    pub package: String,
    /// The version that runs unless the user asks for another. It must be an exact version.
    pub version: String,
    /// The package whose tags, such as `latest`, name the versions, if that is not `package`.
    pub tags_from: Option<String>,
    /// The known hash of the amd64 package of some versions, which overrides the registry's.
    #[serde(default)]
    pub integrity: BTreeMap<String, String>,
    /// Which of the package's commands is the agent, if it has several. The default is the first.
    pub command: Option<String>,
    /// The package's native programs, with the agent first. Nothing else is then installed. They
    /// may hold `{{arch}}`, or `{{cpu}}`, which is `x86_64` or `aarch64`.
    #[serde(default, deserialize_with = "lenient::list")]
    pub executables: Vec<String>,
    /// The package's Node script, if that needs none of the package's dependencies.
    pub script: Option<String>,
    /// Node's own options, which go before `script`.
    #[serde(default, deserialize_with = "lenient::list")]
    pub node_args: Vec<String>,
    /// Arguments that make the agent unpack or compile itself into `{{cache}}`, and then exit.
    #[serde(default, deserialize_with = "lenient::list")]
    pub warm_up: Vec<String>,

    /// The API that the scripted model must speak.
    pub api: ModelApi,
    /// The variable from which the agent reads its key, if that is not the API's usual one.
    pub key_variable: Option<String>,
    /// The agent's environment variables.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The variables that make the agent send content, each with what is withheld if it is off.
    #[serde(default)]
    pub content_variables: BTreeMap<String, Vec<WithheldContent>>,
    /// The user's settings, by their paths under the home directory. A mapping is written as JSON.
    /// Text is written as it is.
    #[serde(default)]
    pub settings: BTreeMap<String, Value>,
    /// The form of one server in `{{mcp_servers}}`, if it is not `command` and `args`.
    /// `{{program}}` is the server's program, `{{args}}` its arguments, and `{{command}}` both in
    /// one list.
    pub mcp_server: Option<Value>,
    /// A shell script that runs in the guest once the settings are written. It is run by bash, with
    /// the agent on its `PATH`.
    #[serde(default, deserialize_with = "lenient::text")]
    pub setup: Option<String>,
    /// The agent's arguments. Without [`PROMPT_PLACEHOLDER`], the prompt is its standard input.
    /// They must start a session that asks no questions. An item `{{prompt}}` is replaced by the
    /// prompt.
    #[serde(default, deserialize_with = "lenient::list")]
    pub args: Vec<String>,
    /// The further arguments that continue the latest session.
    #[serde(default, deserialize_with = "lenient::list")]
    pub resume: Vec<String>,

    /// The call for each kind of step. `shell` is required.
    #[serde(default)]
    pub tools: AgentTools,
    /// A regular expression for the result of a call that failed. A group in it is the exit code.
    /// It is matched against the result as the model receives it.
    pub failure: Option<String>,
}

fn install_modes() -> Vec<CollectionMode> {
    vec![CollectionMode::User, CollectionMode::System]
}

impl AgentFile {
    /// Returns what a scenario tells the agent not to send, by its key `withheld` or by its `env`.
    pub fn content_withheld_by(&self, scenario: &Scenario) -> Vec<WithheldContent> {
        let mut withheld = scenario.withheld.clone();
        for (variable, contents) in &self.content_variables {
            if scenario
                .env
                .get(variable)
                .is_some_and(|value| is_off_value(value))
            {
                withheld.extend(contents);
            }
        }
        withheld
    }

    /// Returns the variable from which the agent reads its API key.
    pub fn key_variable(&self) -> &str {
        let usual_variable = match self.api {
            ModelApi::AnthropicMessages => "ANTHROPIC_API_KEY",
            ModelApi::OpenaiChat | ModelApi::OpenaiResponses => "OPENAI_API_KEY",
            ModelApi::Gemini => "GEMINI_API_KEY",
        };
        self.key_variable.as_deref().unwrap_or(usual_variable)
    }
}

/// Whether an environment variable with this value turns its feature off.
fn is_off_value(value: &str) -> bool {
    let value = value.trim().to_lowercase();
    ["", "0", "false", "no", "off"].contains(&value.as_str())
}
