//! An agent's program: fetched from the user's npm registry, verified and cached.

mod node;
mod npm;
mod npmrc;

pub use npm::AgentProgram;
