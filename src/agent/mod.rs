//! Everything that is specific to one coding agent, behind the [`Agent`] trait. The code here only
//! builds and parses data: it starts no process and opens no file or connection.
//!
//! Every agent is a file in `scenarios/agents`, or in a user's own scenario folder. Five also have a
//! folder here, with a reader of their output and telemetry, which `registry` attaches to the file.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;

mod beacon_integration;
mod compatibility;
mod declared;
mod description;
mod interface;
mod json_settings;
mod launching;
mod parse_helpers;
mod record_parsing;
mod registry;
mod release;
mod script_translation;
mod scripted_calls;

pub use beacon_integration::{HookWrapper, InstalledHook};
pub use compatibility::ScenarioCompatibility;
pub use description::{AgentNpmPackage, NpmPackageContents, npm_architecture};
pub use interface::Agent;
pub use json_settings::parse_commented_json;
pub use launching::{
    AGENT_CACHE_FOLDER, AgentLaunchOptions, AgentStdinMessage, DUMMY_ROOT_CERTIFICATE_PATH,
    ResumeArguments, SessionFilesLocation, ShellOverride,
};
pub use release::{
    AgentChoice, AgentName, AgentRelease, AgentVersion, HOST_AGENT_SETTINGS_PATHS, format_releases,
};
pub use script_translation::{ModelRequestPurpose, ModelRequestSummary};
pub use scripted_calls::{ScriptedCalls, normalize_tool_name};
