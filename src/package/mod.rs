//! An agent's program: fetched from the user's npm registry, verified and cached.

mod npm;
mod npmrc;

pub use npm::Program;
