//! Lists the inputs of a build of Beacon: its source files, its build command, and the scripts and
//! other files that the command names.
//!
//! The check for stale (out-of-date) binaries, the cache of built commits and the file watcher all
//! use this one list, so they agree on which changes matter.

mod layout;
mod named_files;
mod snapshot;
mod sources;

pub use layout::{HOOKS_PROGRAM, OUTPUT_FOLDERS, may_be_source, source_folders};
pub use snapshot::{BuildInputs, summarize_paths};
