//! Looks up an agent by its name: one that has Rust code, one that is a shipped file, or one from a
//! file of the user's.
//!
//! Names are parsed before any suite is loaded, and a saved run may name an agent whose file is
//! gone. So every well-formed name can be looked up, and a name without a file gets an empty one.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use super::declared::DeclaredAgent;
use super::interface::Agent;
use super::{claude, codex, copilot, gemini, opencode};
use crate::format::scenario::agent_file::{AgentFile, BUILT_IN_AGENTS, shipped_agent_files};

/// The shipped agents by name.
static SHIPPED_AGENTS: LazyLock<BTreeMap<&'static str, &'static dyn Agent>> = LazyLock::new(|| {
    let agents = shipped_agent_files().into_iter().map(create_agent);
    agents.map(|agent| (&*agent.file().name, agent)).collect()
});

/// The agents of the user's files, and a placeholder for each other name that was looked up.
static OTHER_AGENTS: Mutex<BTreeMap<&'static str, &'static dyn Agent>> =
    Mutex::new(BTreeMap::new());

/// An agent lives as long as the program, so that its name can be copied freely. One is created
/// only when a file is new or has changed.
fn create_agent(file: AgentFile) -> &'static dyn Agent {
    let file = &*Box::leak(Box::new(file));
    let agent: Box<dyn Agent> = match file.name.as_str() {
        "claude" => Box::new(claude::ClaudeAgent(file)),
        "codex" => Box::new(codex::CodexAgent(file)),
        "opencode" => Box::new(opencode::OpenCodeAgent(file)),
        "gemini" => Box::new(gemini::GeminiAgent(file)),
        "copilot" => Box::new(copilot::CopilotAgent(file)),
        _ => Box::new(DeclaredAgent(file)),
    };
    Box::leak(agent)
}

fn lock_other_agents() -> MutexGuard<'static, BTreeMap<&'static str, &'static dyn Agent>> {
    OTHER_AGENTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the agent with this name. A user's file replaces a shipped one.
pub fn find_agent(name: &str) -> &'static dyn Agent {
    if BUILT_IN_AGENTS.contains(&name)
        && let Some(&agent) = SHIPPED_AGENTS.get(name)
    {
        return agent;
    }

    let mut other_agents = lock_other_agents();
    if let Some(&agent) = other_agents.get(name).or(SHIPPED_AGENTS.get(name)) {
        return agent;
    }
    let placeholder = create_agent(AgentFile {
        name: name.to_owned(),
        ..AgentFile::default()
    });
    other_agents.insert(&placeholder.file().name, placeholder);
    placeholder
}

/// Returns the names of the agents that have a file, possibly twice.
pub fn known_names() -> Vec<&'static str> {
    let mut names = Vec::from_iter(SHIPPED_AGENTS.keys().copied());
    for (&name, agent) in lock_other_agents().iter() {
        if agent.file().path.is_some() {
            names.push(name);
        }
    }
    names
}

/// Makes the agents of these files known, and forgets those whose files have been deleted.
pub fn register_files(files: &[AgentFile]) {
    let mut other_agents = lock_other_agents();
    other_agents.retain(|_, agent| agent.file().path.as_ref().is_none_or(|path| path.exists()));
    for file in files {
        let known_agent = other_agents.get(file.name.as_str());
        if known_agent.is_none_or(|agent| agent.file() != file) {
            let agent = create_agent(file.clone());
            other_agents.insert(&agent.file().name, agent);
        }
    }
}
