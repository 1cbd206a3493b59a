//! All that is particular to one coding agent, behind one trait. Nothing here touches the outside world.
//!
//! A new agent is a folder with an [`Agent`], and a line in the list below.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;

mod contract;
mod fitness;
mod reading;
mod release;

pub use contract::{
    Agent, Contents, HookWrapper, Input, InstalledHook, Journal, Launch, ModelRequest, Package,
    Purpose, ROOT_CERTIFICATE, Resume, ShellChoice,
};
pub use fitness::Fitness;
pub use release::{AgentChoice, AgentName, HOST_SETTINGS, Release, Version, releases_in_words};

/// The first is the default.
const LIST: &[&dyn Agent] = &[
    &claude::Claude,
    &codex::Codex,
    &opencode::OpenCode,
    &gemini::Gemini,
    &copilot::Copilot,
];
