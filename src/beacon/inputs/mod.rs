//! Everything that decides what a build makes: the sources, the build command, and the files that it names.
//!
//! Freshness, the cache of builds and the watcher all go by this one list.

mod layout;
mod named_files;
mod snapshot;
mod sources;

pub use layout::{HOOKS_PROGRAM, OUTPUT_FOLDERS, may_be_source, source_folders};
pub use snapshot::{BuildInputs, summarize_paths};
