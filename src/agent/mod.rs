//! All that is particular to one coding agent, behind one trait. Nothing here touches the outside world.
//!
//! A new agent is a folder with an [`Agent`], and a variant of [`AgentName`].

mod claude;
mod contract;
mod release;

pub use contract::{Agent, Input, InstalledHook, Launch, ModelRequest, Package, Purpose};
pub use release::{AgentName, HOST_SETTINGS, Release, Version};
