//! Reads and writes saved runs.
//!
//! A run is one scenario played once. It is saved as a directory of files (listed in `files`), or
//! shared as a `.tar.gz` archive of them. [`ActiveRunDirectory`] creates a run, [`SavedRun`] opens
//! one, and [`RunEvidence`] holds its parsed files. The judge (`analysis::judge`) checks that
//! evidence, and its verdict is saved in the same directory.

mod archive;
pub mod capability;
mod citation;
pub mod clean;
mod evidence;
mod evidence_reader;
pub mod export;
mod files;
pub mod fingerprint;
pub mod fixture_gaps;
pub mod history;
mod json_file;
mod judged_run;
mod masker;
pub mod meta;
mod meta_values;
mod new_run;
mod run_detection;
mod saved_run;
pub mod sent_from_log;
mod upgrade;
pub mod verdict;

pub use evidence::RunEvidence;
pub use files::*;
pub use judged_run::{JudgedRun, SkippedScenario};
pub use masker::has_masked_secret;
pub use new_run::{ActiveRunDirectory, new_batch_name};
pub use saved_run::SavedRun;
