//! Each thing that a user can ask for, once, for both the command line and the dashboard.

pub mod bisect;
pub mod changed;
pub mod compare;
mod draft;
pub mod exercise;
pub mod expectation;
pub mod explore;
pub mod gaps;
mod generated;
pub mod launch;
pub mod matrix;
mod reached;
mod retell;
pub mod rules;
pub mod saved;
pub mod scenarios;
pub mod select;
mod verify;
pub mod watch;

pub use verify::Verifier;
