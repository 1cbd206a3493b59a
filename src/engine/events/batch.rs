//! A batch of runs as it is reported before it starts and after it ends.

use std::sync::Arc;

use crate::analysis::diff::RunSetDiff;
use crate::analysis::report::ChangeCoverageReport;
use crate::base::error::UserError;
use crate::beacon::coverage_counters::InstrumentedBuild;
use crate::format::coverage::{ChangedLineRange, CoverageMeasurement};
use crate::store::{JudgedRun, SkippedScenario};

/// Describes a batch that is planned and has not started.
#[derive(Clone, Debug, Default)]
pub struct BatchPlanSummary {
    pub name: String,
    /// One line that names the provider (what starts each run's disposable machine, such as
    /// Docker), the model, the agents and the Beacon build.
    pub setup_description: String,
    /// A short name for the Beacon build.
    pub beacon_label: String,
    /// Whether the batch gives Beacon the input of saved runs, instead of running agents.
    pub is_replay: bool,
    pub run_count: usize,
    /// Whether runs must be labelled with their agent to be told apart.
    pub has_several_agents: bool,
    /// Whether runs must be labelled with their collection mode (how Beacon collects) to be told
    /// apart.
    pub has_several_modes: bool,
    /// The most that the batch can cost, or `None` if it is free.
    pub max_cost_usd: Option<f64>,
    pub notes: Vec<String>,
    /// The scenarios that were asked for and cannot run.
    pub skipped: Vec<SkippedScenario>,
}

/// The runs of a batch that has ended.
#[derive(Default)]
pub struct FinishedBatch {
    /// A run that could not even be saved is listed as an ERROR with no directory.
    pub runs: Vec<JudgedRun>,
    pub skipped: Vec<SkippedScenario>,
    /// Lists the blocks of Go code that have a coverage counter in the tested build, so that blocks
    /// which never ran can be reported too. `None` unless Beacon was built with coverage.
    pub coverage_instrumentation: Option<Arc<InstrumentedBuild>>,
    /// Whether the user stopped the batch, so that some runs may be missing.
    pub was_stopped: bool,
    /// Why some guests (the runs' disposable machines) may still be up, or `None` if all went well.
    pub cleanup_error: Option<UserError>,
}

/// A finished batch, and what it shows about the user's change.
#[derive(Default)]
pub struct BatchResult {
    pub batch: FinishedBatch,
    /// How much of the change on the user's branch the batch tested.
    pub change_coverage: ChangeCoverageReport,
    /// Whether no run was made because none reaches that change, or because `--partition` gave
    /// all of them to other machines.
    pub needs_no_runs: bool,
    /// The merged coverage counters, if the build had any.
    pub measurement: Option<CoverageMeasurement>,
    /// The source of the changed lines that are not known to have run.
    pub uncovered_sources: Vec<UncoveredSource>,
    /// How each run differs from the previous saved run with the same scenario, agent and
    /// collection mode. `None` if the request did not ask for that, or if the batch was stopped.
    pub changes_since_last_run: Option<RunSetDiff>,
}

/// A range of changed lines that is not known to have run, with its text. `lines` is empty if the
/// range stands for a whole file, or if the file cannot be read.
pub struct UncoveredSource {
    pub range: ChangedLineRange,
    pub lines: Vec<String>,
}
