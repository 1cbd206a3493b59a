//! Downloads an agent's program from the user's npm registry, verifies it and caches it. Nothing
//! that is downloaded runs on the host.

mod bundle;
mod dependencies;
pub mod folder;
mod node;
mod npmrc;
mod program;
mod registry;

pub use program::AgentProgram;
