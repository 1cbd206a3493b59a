//! Building a commit, or the work tree with coverage, in a folder of our own. The user's files are only read.

mod mirror;
mod proof;
mod workshop;

pub use workshop::{Apart, Commit, Made};
