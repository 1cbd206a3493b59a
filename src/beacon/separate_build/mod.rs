//! Building a commit, or the work tree with coverage, in a folder of our own. The user's files are only read.

mod builder;
mod mirror;

pub use builder::{NamedCommit, SeparateBuild, SeparateBuildArtifacts};
