//! The runs directory: saved runs read as evidence, and verdicts written beside them.

mod archive;
pub mod capability;
pub mod clean;
mod evidence;
pub mod export;
mod files;
pub mod fingerprint;
pub mod history;
mod json_file;
mod judged_run;
mod masker;
pub mod meta;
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
