//! Builds Beacon in a separate copy of its sources, inside our cache.
//!
//! This is how a git commit is built, and how the work tree (the checkout's files as they are now)
//! is built with coverage counters. The user's checkout is only read.

mod builder;
mod mirror;
mod target;

pub use builder::SeparateBuildArtifacts;
pub use target::{NamedCommit, SeparateBuild};
