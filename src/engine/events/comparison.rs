//! The result of comparing two builds.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::analysis::diff::RunSetDiff;
use crate::analysis::report::DiffReportContext;

/// How the logs of two builds differ for the same input.
#[derive(Default)]
pub struct ComparisonResult {
    pub diff: RunSetDiff,
    /// What was left out of the comparison, and which changed lines it ran.
    pub context: DiffReportContext,
    /// The folders of all the runs of the changed build that passed or failed.
    pub changed_run_dirs: Vec<PathBuf>,
    /// The lines of each changed Go file as it was tested, by its path in the checkout.
    pub changed_sources: BTreeMap<String, Vec<String>>,
}
