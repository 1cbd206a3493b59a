//! All that is particular to one coding agent, behind one trait. Nothing here touches the outside world.
//!
//! A new agent is a folder with an [`Agent`], and a line in the list below.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;

mod beacon_integration;
mod compatibility;
mod description;
mod interface;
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

/// The first is the default.
const LIST: &[&dyn Agent] = &[
    &claude::ClaudeAgent,
    &codex::CodexAgent,
    &opencode::OpenCodeAgent,
    &gemini::GeminiAgent,
    &copilot::CopilotAgent,
];
