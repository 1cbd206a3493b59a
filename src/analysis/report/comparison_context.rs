//! What a report on two builds says besides the differences between their runs.

use serde::Serialize;

use super::change_coverage::ChangeCoverageReport;
use crate::format::coverage::ChangedLineRange;

/// What the `compare` command adds to a report besides the diff. It is empty for `diff`.
#[derive(Clone, Debug, Default)]
pub struct DiffReportContext {
    /// Sentences on what was skipped or not tested.
    pub notes: Vec<String>,
    /// How much of the user's change to Beacon the runs exercised.
    pub change_coverage: ChangeCoverageReport,
    /// The changed code that ran, but in no run that differs.
    pub invisible_changes: Vec<ChangedLineRange>,
    pub uncompared: Vec<UncomparedRun>,
    /// The ids of the scenarios that the branch adds assertions to, and that could not be run.
    pub unchecked_scenarios: Vec<String>,
    /// The flags with which `compare` would choose the same builds again. `None` for `diff`.
    pub compare_flags: Option<Vec<String>>,
}

/// A run that only one build could make, or that could not be judged.
#[derive(Clone, Debug, Serialize)]
pub struct UncomparedRun {
    pub name: String,
    pub reason: String,
    /// Whether it may hide a regression, and so fails the command.
    #[serde(rename = "fails")]
    pub is_failure: bool,
    /// What failed in it, if it is new: the base cannot make it, as for an agent that the change adds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub new_faults: Vec<String>,
    /// Whether it was made with the base, and whether with the changed build.
    #[serde(skip)]
    pub sides_that_ran: [bool; 2],
}

impl DiffReportContext {
    /// Returns the runs that the base cannot make, and that fail with the change.
    pub fn failed_new_runs(&self) -> impl Iterator<Item = &UncomparedRun> {
        let runs = self.uncompared.iter();
        runs.filter(|run| !run.new_faults.is_empty())
    }

    pub fn failed_uncompared_count(&self) -> usize {
        self.uncompared.iter().filter(|run| run.is_failure).count()
    }
}
