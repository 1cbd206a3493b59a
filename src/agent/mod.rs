//! Everything that is specific to one coding agent, behind the [`Agent`] trait. The code here only
//! builds and parses data: it starts no process and opens no file or connection.
//!
//! To add an agent, make a folder with a type that implements the five supertraits of [`Agent`],
//! and list that type in `SUPPORTED_AGENTS`.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;

mod beacon_integration;
mod compatibility;
mod description;
mod interface;
mod json_settings;
mod launching;
mod parse_helpers;
mod record_parsing;
mod release;
mod script_translation;

pub use beacon_integration::{HookWrapper, InstalledHook};
pub use compatibility::ScenarioCompatibility;
pub use description::{AgentNpmPackage, NpmPackageContents};
pub use interface::Agent;
pub use launching::{
    AgentLaunchOptions, AgentStdinMessage, DUMMY_ROOT_CERTIFICATE_PATH, ResumeArguments,
    SessionFilesLocation, ShellOverride,
};
pub use release::{
    AgentChoice, AgentName, AgentRelease, AgentVersion, HOST_AGENT_SETTINGS_PATHS, format_releases,
};
pub use script_translation::{ModelRequestPurpose, ModelRequestSummary};

/// Every agent that can be run. The first is the default.
const SUPPORTED_AGENTS: &[&dyn Agent] = &[
    &claude::ClaudeAgent,
    &codex::CodexAgent,
    &opencode::OpenCodeAgent,
    &gemini::GeminiAgent,
    &copilot::CopilotAgent,
];
