//! Downloads an agent's program from the user's npm registry, verifies it and caches it.

mod node;
mod npm;
mod npmrc;

pub use npm::AgentProgram;
