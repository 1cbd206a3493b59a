//! All that is particular to one coding agent, behind one trait. Nothing here touches the outside world.
//!
//! A new agent is a folder with an [`Agent`], and a line in the list below.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;

mod compatibility;
mod interface;
mod parse_helpers;
mod release;

pub use compatibility::ScenarioCompatibility;
pub use interface::{
    Agent, AgentLaunchOptions, AgentNpmPackage, AgentStdinMessage, DUMMY_ROOT_CERTIFICATE_PATH,
    HookWrapper, InstalledHook, ModelRequestPurpose, ModelRequestSummary, NpmPackageContents,
    ResumeArguments, SessionFilesLocation, ShellOverride,
};
pub use release::{
    AgentChoice, AgentName, AgentRelease, AgentVersion, HOST_AGENT_SETTINGS_PATHS, format_releases,
};

/// The first is the default.
const LIST: &[&dyn Agent] = &[
    &claude::ClaudeAgent,
    &codex::CodexAgent,
    &opencode::OpenCodeAgent,
    &gemini::GeminiAgent,
    &copilot::CopilotAgent,
];
