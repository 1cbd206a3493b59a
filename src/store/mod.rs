//! The runs directory: saved runs read as evidence, and verdicts written beside them.

mod archive;
pub mod capability;
pub mod clean;
pub mod echo;
mod evidence;
pub mod export;
mod files;
pub mod fingerprint;
pub mod history;
mod identity;
mod json_file;
mod judged;
mod masker;
pub mod meta;
mod new_run;
mod saved_run;
pub mod verdict;

pub use evidence::Evidence;
pub use files::*;
pub use judged::{Judged, Skipped};
pub use masker::holds_stand_in;
pub use new_run::{NewRun, new_batch_name};
pub use saved_run::SavedRun;
